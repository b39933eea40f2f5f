"""The table of recording formats. Readers are imported on demand, as some load large libraries."""

import os
import re
from collections.abc import Callable, Generator
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from depthsign.detect.errors import InputError
from depthsign.stream.readers.arrays import ARRAY_SUFFIXES, count_frames
from depthsign.stream.readers.listing import (
    DEPTH_DIRECTORY_PATTERN,
    filter_by_suffix,
    group_by_pattern,
    list_directory,
)
from depthsign.stream.readers.raw_frame import RawFrame, ReadRequest
from depthsign.stream.readers.units import NOT_DEPTH_MESSAGE

BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".zst")
IMAGE_SUFFIXES = (".png", ".pgm", ".tif", ".tiff")
FRAME_SUFFIXES = (*IMAGE_SUFFIXES, ".raw")
DEPTH_VIDEO_SUFFIXES = (".mkv", ".nut")
INDEX_NAMES = ("depth.txt", "index.txt", "metadata.yaml")
"""A path to one of these stands for its directory."""
FAKENECT_NAME_PATTERN = re.compile(r"d-([0-9]+\.?[0-9]*)-([0-9]+)\.pgm", re.IGNORECASE)


class Format(NamedTuple):
    """One row of `FORMATS`."""

    name: str
    select_files: Callable[[Path, list[Path]], list[Path]]
    """From a path and its entries, the files for the reader; none if the format does not match."""
    reader: str
    """`module:function` below this package."""

    def read_frames(self, request: ReadRequest) -> Generator[RawFrame]:
        """Import the reader and run it. Its errors leave it to the caller to name the path."""
        yield from resolve_name(f"{__package__}.{self.reader}")(request)


def select_frame_files(files: list[Path]) -> list[Path]:
    """Return those of a directory's entries that may hold one depth frame each."""
    selected = set(filter_by_suffix(files, FRAME_SUFFIXES))
    for pattern, group in group_by_pattern(filter_by_suffix(files, ARRAY_SUFFIXES)).items():
        samples = {group[0], group[len(group) // 2], group[-1]}
        is_series = len(group) > 1 or pattern.endswith(".npy")
        if is_series and {count_frames(path) for path in samples} - {None} == {1}:
            selected.update(group)
    return [file for file in files if file in selected]


def select_bag_files(files: list[Path]) -> list[Path]:
    """Return the ROS storage files, without the compressed copy of one that is also plain."""
    plain = set(filter_by_suffix(files, BAG_SUFFIXES[:3]))
    return [
        file
        for file in filter_by_suffix(files, BAG_SUFFIXES)
        if file in plain
        or (file.stem.lower().endswith(BAG_SUFFIXES[:3]) and file.with_suffix("") not in plain)
    ]


def find_depth_directory(files: list[Path]) -> Path | None:
    """Return the subdirectory of depth frames that many tools export beside one of colour."""
    named = (p for p in files if DEPTH_DIRECTORY_PATTERN.fullmatch(p.name) and p.is_dir())
    return next((path for path in named if select_frame_files(list_directory(path))), None)


def _select_single_file(*suffixes: str) -> Callable[[Path, list[Path]], list[Path]]:
    return lambda path, files: [] if path.is_dir() else filter_by_suffix(files, suffixes)


def _select_fakenect_files(_: Path, files: list[Path]) -> list[Path]:
    return [file for file in files if FAKENECT_NAME_PATTERN.fullmatch(file.name)]


def _select_tum_index(path: Path, files: list[Path]) -> list[Path]:
    """Find `depth.txt` from its directory, from the image directory, or from one image."""
    if indexes := [file for file in files if file.name.lower() == "depth.txt"]:
        return indexes
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return []
    directory = path.resolve() if path.is_dir() else path.absolute().parent.resolve()
    index = directory.parent / "depth.txt"
    reference = rb"[\s,;](\./)?%s[/\\]" % re.escape(os.fsencode(directory.name))
    return [index] if index.is_file() and re.search(reference, index.read_bytes()) else []


def _select_frame_sequence(_: Path, files: list[Path]) -> list[Path]:
    directory = find_depth_directory(files)
    return select_frame_files(list_directory(directory) if directory else files)


FORMATS = (
    Format("array file", _select_single_file(*ARRAY_SUFFIXES), "arrays:read_array_file"),
    Format("16-bit video", _select_single_file(*DEPTH_VIDEO_SUFFIXES), "video:read_depth_video"),
    Format("fakenect dump", _select_fakenect_files, "sequences.fakenect:read_fakenect"),
    Format("TUM RGB-D layout", _select_tum_index, "sequences.tum:read_tum"),
    Format("MCAP or ROS bag", lambda _, files: select_bag_files(files), "ros.bags:read_bag"),
    Format("one file per frame", _select_frame_sequence, "sequences.frame_files:read_frame_files"),
)
"""The first that matches is used."""


def identify_recording(
    path: Path, topic: str | None = None, threads: int = 1
) -> tuple[Format, ReadRequest]:
    """Determine a recording's format.

    Args:
        path: An existing file or directory.
        topic: Passed to the reader.
        threads: Passed to the reader.

    Returns:
        The format, and the request for its `read_frames`.

    Raises:
        InputError: No format matches. The message does not name `path`.
    """
    if path.name.lower() in INDEX_NAMES:
        path = path.parent
    files = list_directory(path) if path.is_dir() else [path]
    for candidate in FORMATS:
        if selected := candidate.select_files(path, files):
            return candidate, ReadRequest(path, selected, topic, threads)

    from depthsign.stream.readers.photos import PHOTO_SUFFIXES, VIDEO_SUFFIXES

    if clips := filter_by_suffix(files, (*ARRAY_SUFFIXES, *DEPTH_VIDEO_SUFFIXES)):
        raise InputError(f"holds separate recordings; give one, such as {clips[0]}")
    if filter_by_suffix(files, PHOTO_SUFFIXES | VIDEO_SUFFIXES):
        raise InputError(NOT_DEPTH_MESSAGE)
    if (path / "metadata.yaml").is_file():
        raise InputError("holds no .mcap or .db3 file; copy the whole bag")
    raise InputError(
        f"{'holds no recording' if path.is_dir() else 'not a recording'}; give MCAP, a ROS bag, "
        ".npz, .npy, .mat, .mkv, or a directory of 16-bit images"
    )
