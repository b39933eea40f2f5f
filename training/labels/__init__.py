"""Reads and writes label files. docs/labels.md describes the formats."""

import os
from collections.abc import Iterable
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.files import write_atomically
from depthsign.training.labels import formats
from depthsign.training.labels.document import LabelDocument, edit_text
from depthsign.training.labels.formats.label_directories import read_label_directories
from depthsign.training.labels.label import (
    FIRST_PASS,
    NEGATIVE_LABEL,
    UNNAMED_LABEL,
    Label,
    check_box_bounds,
    group_by_source,
    reject_frame_transforms,
    unify_spellings,
)
from depthsign.training.labels.source_paths import SourceResolver

__all__ = [
    "FIRST_PASS",
    "NEGATIVE_LABEL",
    "UNNAMED_LABEL",
    "Label",
    "LabelDocument",
    "check_box_bounds",
    "group_by_source",
    "is_csv_file",
    "is_label_source",
    "read_labels",
    "reject_frame_transforms",
    "write_labels",
]


def read_labels(path: str | os.PathLike[str], *, check_sources: bool = True) -> list[Label]:
    """Read labels in any supported format.

    Args:
        path: A label file, a directory of annotations, or a directory with one subdirectory of
            recordings for each label.
        check_sources: Whether a row whose recording or photo is missing is an error.

    Returns:
        One label for each gesture, object or negative.

    Raises:
        InputError: The labels are unreadable or invalid. The message names the file and line.
    """
    path = Path(path)
    found = formats.find_label_files(path)
    if found is None:
        if not path.is_dir():
            raise InputError(f"{path}: no YOLO text files are in or below {path.parent}")
        return unify_spellings(read_label_directories(path))
    labels = formats.read_label_files(*found, SourceResolver(check_sources=check_sources))
    if not labels and found[0] is not formats.CSV_FORMAT:
        raise InputError(f"{path}: contains no annotation in a supported format")
    return unify_spellings(labels)


def is_label_source(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` has a label file's suffix, or is a directory with label files."""
    path = Path(path)
    if path.is_dir():
        return formats.find_label_files(path) is not None
    return path.suffix.lower() in formats.SUFFIXES


def is_csv_file(path: str | os.PathLike[str]) -> bool:
    """Return whether `LabelDocument` can edit or create `path`, as it is in no other format."""
    found = formats.find_label_files(Path(path))
    return found == (formats.CSV_FORMAT, [Path(path)])


def write_labels(path: str | os.PathLike[str], labels: Iterable[Label]) -> None:
    """Write a new CSV file atomically. To edit an existing one, use `LabelDocument`.

    Args:
        path: The file, which is replaced if it exists.
        labels: The rows. An optional column is written only if a row uses it.
    """
    text = edit_text(Path(path), "", {}, (), list(labels))
    with write_atomically(Path(path)) as file:
        file.write(text.encode())
