"""The table of label formats, and the detection of a path's format."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers.listing import filter_by_suffix, list_directory
from depthsign.training.labels.csv_rows import has_label_header, read_csv
from depthsign.training.labels.formats import coco, imglab, opencv_list, voc, yolo
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver

DEFAULT_FILE_NAME = "labels.csv"
_SIGNATURE_BYTES = 16 << 10
_MAX_DIRECTORY_DEPTH = 4


@dataclass(frozen=True)
class LabelFormat:
    """One format, and how to recognize it."""

    suffixes: tuple[str, ...]
    matches: Callable[[str], object]
    """Tests the start of a file's text."""
    read: Callable[[Path, SourceResolver], Iterable[Label]]
    has_file_per_image: bool = False


CSV_FORMAT = LabelFormat((".csv", ".tsv", ".txt"), has_label_header, read_csv)
FORMATS = (
    LabelFormat((".xml",), re.compile(r"<annotation[\s>]").search, voc.read_voc, True),
    LabelFormat((".txt",), yolo.ROW_PATTERN.match, yolo.read_yolo, True),
    LabelFormat((".json",), coco.SIGNATURE.search, coco.read_coco),
    LabelFormat((".xml",), re.compile(r"<dataset[\s>]").search, imglab.read_imglab),
    CSV_FORMAT,
    LabelFormat(
        (".txt", ".dat", ".lst", ".info"), opencv_list.SIGNATURE.match, opencv_list.read_opencv_list
    ),
)
"""In order of precedence, for a directory that has several."""
SUFFIXES = frozenset(yolo.CONFIG_SUFFIXES).union(*(entry.suffixes for entry in FORMATS))


def detect_file_format(path: Path) -> LabelFormat:
    """Detect a label file's format from its suffix and its content.

    Args:
        path: The file.

    Returns:
        The format. If none matches, the likeliest one, whose reader will report the cause.
    """
    by_suffix = [entry for entry in FORMATS if path.suffix.lower() in entry.suffixes]
    matching = (entry for entry in by_suffix if entry.matches(_read_start(path)))
    return next(matching, CSV_FORMAT if CSV_FORMAT in by_suffix or not by_suffix else by_suffix[0])


def find_label_files(path: Path) -> tuple[LabelFormat, list[Path]] | None:
    """Find the label files that a path stands for.

    Args:
        path: A label file, a YOLO `data.yaml`, or a directory.

    Returns:
        The format and its files, or None for a directory without any.
    """
    if path.suffix.lower() in yolo.CONFIG_SUFFIXES and path.is_file():
        path = path.parent
    if not path.is_dir():
        return detect_file_format(path), [path]
    if (path / DEFAULT_FILE_NAME).is_file():
        return CSV_FORMAT, [path / DEFAULT_FILE_NAME]
    files = list(_walk_files(path, _MAX_DIRECTORY_DEPTH))
    for entry in FORMATS:
        candidates = filter_by_suffix(files, entry.suffixes)
        matching = (file for file in candidates if entry.matches(_read_start(file)))
        if entry.has_file_per_image and any(matching):
            return entry, candidates  # a damaged file must be reported, not skipped
        if label_files := list(matching):
            return entry, label_files
    return None


def read_label_files(
    label_format: LabelFormat, paths: list[Path], resolver: SourceResolver
) -> list[Label]:
    """Read the result of `find_label_files`.

    Args:
        label_format: The files' format.
        paths: The files.
        resolver: Finds the sources on disk.

    Returns:
        The labels of all files.

    Raises:
        InputError: A file is invalid, or there are several that each describe a data set. Those
            are usually a training and a test split, which must not be merged.
    """
    if len(paths) > 1 and not label_format.has_file_per_image:
        raise InputError(
            f"found {len(paths)} label files, such as {paths[0]} and {paths[1]}; specify one"
        )
    return [label for path in paths for label in label_format.read(path, resolver)]


def _walk_files(directory: Path, max_depth: int) -> Iterator[Path]:
    for path in list_directory(directory):
        if not path.is_dir():
            yield path
        elif max_depth:
            yield from _walk_files(path, max_depth - 1)


def _read_start(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_SIGNATURE_BYTES)
    except OSError:
        return ""  # the reader reports it
