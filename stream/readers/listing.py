"""Directory listings in natural order, and the patterns of numbered file names."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from decimal import Decimal
from pathlib import Path

from depthsign.detect.errors import InputError

DECIMAL_STEM_PATTERN = re.compile(r"[0-9]+\.[0-9]+")
DEPTH_DIRECTORY_PATTERN = re.compile(r"depths?([ _-]?(images?|maps?|frames|raw))?", re.IGNORECASE)
"""The name of a subdirectory for depth frames, usually beside one for colour."""


def validate_path_exists(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless `path` is an existing file or directory."""
    if not os.path.exists(path):  # noqa: PTH110 (Path("") is the working directory.)
        raise InputError(f"{path}: no such file or directory; check the path")


def list_directory(directory: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """List a directory without its hidden files, with frame2 before frame10.

    Args:
        directory: The directory.
        suffixes: Keep only names that end in one of these lower-case strings.

    Returns:
        The paths of its files and subdirectories.
    """
    try:
        names = os.listdir(directory)  # noqa: PTH208 (Paths for skipped names are slow to build.)
    except OSError as error:
        raise InputError(
            f"cannot list {directory} ({error.strerror}); check its permissions"
        ) from error
    visible = [
        directory / name
        for name in names
        if name.lower().endswith(suffixes) and not name.startswith((".", "__MACOSX"))
    ]
    return sorted(visible, key=_make_sort_key)


def filter_by_suffix(paths: Iterable[Path], suffixes: Container[str]) -> list[Path]:
    """Return the paths whose suffix, in lower case, is in `suffixes`."""
    return [path for path in paths if path.suffix.lower() in suffixes]


def group_by_pattern(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Group paths by their case-folded names, with each number replaced by `*`."""
    groups = defaultdict(list)
    for path in paths:
        groups[re.sub(r"[0-9]+(\.[0-9]+)?", "*", path.name.casefold())].append(path)
    return groups


def _make_sort_key(path: Path) -> tuple[list[str | int | Decimal], str]:
    if DECIMAL_STEM_PATTERN.fullmatch(path.stem):
        return ["", Decimal(path.stem)], path.name
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
