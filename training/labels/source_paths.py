"""Converts between the source paths in label files and the files on disk."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers.photos import PHOTO_SUFFIXES

_IMAGE_DIRECTORIES = ("", "images", "JPEGImages", "data")


def fold_name(text: str) -> str:
    """Return a key that is equal for names that differ only in case or Unicode normalization."""
    return unicodedata.normalize("NFC", text).casefold()


class SourceResolver:
    """Finds files that were named on a system that ignores letter case or uses backslashes."""

    def __init__(self, *, check_sources: bool) -> None:
        """Create a resolver. With `check_sources`, a missing source raises `InputError`."""
        self.check_sources = check_sources
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._image_directories: dict[tuple[Path, tuple[str, ...]], list[Path]] = {}

    def resolve_source(self, label_path: Path, text: str, *, search: bool = False) -> Path:
        """Find the file that a label file names.

        Args:
            label_path: The label file.
            text: The source as written, relative to the label file.
            search: Whether to try the usual image directories of data sets too. Other tools
                write bare file names, or absolute paths from another machine.

        Returns:
            The file, or the path as written if it is missing and `check_sources` is False.
        """
        relative = Path(text.replace("\\", "/"))
        expected = label_path.parent / relative
        found = self.find_path(expected)
        if search and not found:
            splits = re.split(r"[\W_]+", label_path.stem)  # as in val_labels.csv
            candidates = (
                self.find_path(directory / name)
                for name in (relative, relative.name)
                for directory in self.list_image_directories(label_path.parent, *splits)
            )
            found = next(filter(None, candidates), None)
        if self.check_sources and not found:
            raise InputError(
                f"source {expected} does not exist; paths are relative to the label file"
            )
        return found or expected

    def find_path(self, path: Path) -> Path | None:
        """Return `path` as it is spelled on disk, or None unless exactly one file matches."""
        if path.exists():
            return path
        parent = self.find_path(path.parent) if path.name else None
        if parent is None:
            return None
        matches = self._list_directory(parent).get(fold_name(path.name), [])
        return matches[0] if len(matches) == 1 else None

    def list_image_directories(self, directory: Path, *splits: str) -> list[Path]:
        """List the directories in which data sets keep their images.

        Args:
            directory: The directory of the label file.
            *splits: Possible names of the subdirectory of its split, such as `train`.

        Returns:
            The candidates that exist, nearest first.
        """
        if (key := (directory, splits)) not in self._image_directories:
            candidates = (
                self.find_path(Path(os.path.normpath(directory / parent), name, split))
                for parent in (".", "..", "../..")
                for name in _IMAGE_DIRECTORIES
                for split in (*splits, "")
            )
            self._image_directories[key] = list(filter(None, candidates))
        return self._image_directories[key]

    def find_photo(self, directories: Iterable[Path], stem: str) -> Path | None:
        """Return the first image in `directories` with the name `stem` and any photo suffix."""
        names = [fold_name(stem) + suffix for suffix in sorted(PHOTO_SUFFIXES)]
        for directory in directories:
            listing = self._list_directory(directory)
            if matches := [path for name in names for path in listing.get(name, ())]:
                return max(matches, key=lambda path: path.stem == stem)
        return None

    def _list_directory(self, directory: Path) -> dict[str, list[Path]]:
        if directory not in self._listings:
            self._listings[directory] = defaultdict(list)
            found = self.find_path(directory)
            for path in found.glob("*") if found else ():
                self._listings[directory][fold_name(path.name)].append(path)
        return self._listings[directory]


def format_source(source: Path, directory: Path) -> str:
    """Format a source for a label file.

    Args:
        source: The recording or photo.
        directory: The label file's directory.

    Returns:
        The path relative to `directory` with forward slashes, or absolute on another drive.
    """
    if source.is_relative_to(directory) and not source.relative_to(directory).is_absolute():
        return source.relative_to(directory).as_posix()
    source = source.absolute().parent.resolve() / source.name
    try:
        return source.relative_to(directory.resolve(), walk_up=True).as_posix()
    except ValueError:
        return source.as_posix()
