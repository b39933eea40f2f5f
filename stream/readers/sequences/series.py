"""Separates the file series in one directory: colour from depth, and one camera from another."""

import logging
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers.listing import group_by_pattern
from depthsign.stream.readers.sequences.timestamps import parse_timestamps
from depthsign.stream.readers.units import NOT_DEPTH_MESSAGE

_MAX_CAMERA_COUNT = 16
_NUMBER = re.compile(r"[0-9]+")
_CAMERA_LABEL = re.compile(r"(cam(era)?|kinect|sensor|dev(ice)?|view)[ _-]?$")


class _AmbiguousSeriesError(InputError):
    pass


def select_depth_series(
    files: list[Path], topic: str | None, is_depth: Callable[[Path], bool]
) -> list[Path]:
    """Select the frames of one depth camera.

    Args:
        files: A directory's candidate frames, in natural order.
        topic: A glob pattern or a part of the names. It is used only if the files are ambiguous,
            as one run may also read bags.
        is_depth: Tests one file of each series.

    Returns:
        The selected files, in their original order.

    Raises:
        InputError: There is no depth series, or there are several.
    """
    try:
        series = _select_by_pattern(files, is_depth)
        _reject_multiple_cameras(series)
    except _AmbiguousSeriesError:
        pattern = (topic or "").casefold()
        pattern = pattern if "*" in pattern else f"*{pattern}*"
        matching = [file for file in files if fnmatchcase(file.name.casefold(), pattern)]
        if not (topic and matching):
            raise
        series = _select_by_pattern(matching, is_depth)
        if topic != "*":  # This states that the numbered files are one series.
            _reject_multiple_cameras(series)
    return series


def _select_by_pattern(files: list[Path], is_depth: Callable[[Path], bool]) -> list[Path]:
    groups = group_by_pattern(files)
    if len(groups) == 1:
        return files
    groups = {pattern: group for pattern, group in groups.items() if is_depth(group[0])}
    if not groups:
        raise InputError(NOT_DEPTH_MESSAGE)
    max_length = max(map(len, groups.values()))
    patterns = [pattern for pattern, group in groups.items() if 2 * len(group) > max_length]
    patterns = [pattern for pattern in patterns if "depth" in pattern] or patterns
    if max_length == 1:
        return [groups[pattern][0] for pattern in patterns]
    if len(patterns) > 1:
        raise _make_ambiguity_error(patterns)
    series = groups.pop(patterns[0])
    if skipped := [file for group in groups.values() for file in group]:
        logging.getLogger("depthsign").warning(
            "%s and %d more files: skipped, because the frames are named %s",
            *(skipped[0], len(skipped) - 1, patterns[0]),
        )
    return series


def _reject_multiple_cameras(files: list[Path]) -> None:
    """Look for a numeric field with few values that divides the files into concurrent series."""
    names = [file.stem.casefold() for file in files]
    if timestamps := parse_timestamps(names):
        names = [name for _, name in sorted(zip(*timestamps[::2], strict=True))]
    rows = [_NUMBER.findall(name) for name in names]
    if len({len(row) for row in rows}) > 1:
        return
    for index, field in enumerate(_NUMBER.finditer(names[0])):
        values = [row[index] for row in rows]
        distinct = list(dict.fromkeys(values))
        if not 2 <= len(distinct) <= min(_MAX_CAMERA_COUNT, len(files) // 2):
            continue
        if timestamps:
            is_concurrent = sum(a != b for a, b in pairwise(values)) >= len(distinct) + 1
        else:
            other_fields = {(*row[:index], *row[index + 1 :]) for row in rows}
            is_concurrent = len(other_fields) <= 0.75 * len(files)
            # In a grid such as 0000_cam0, both fields repeat; the camera's has fewer values.
            is_concurrent &= len(distinct) <= len(other_fields)
        before, after = names[0][: field.start()], names[0][field.end() :]
        if is_concurrent or _CAMERA_LABEL.search(before):
            before, after = (re.sub(r"[0-9]+(\.[0-9]+)?", "*", part) for part in (before, after))
            suffix = files[0].suffix.casefold()
            raise _make_ambiguity_error([before + value + after + suffix for value in distinct])


def _make_ambiguity_error(patterns: list[str]) -> _AmbiguousSeriesError:
    return _AmbiguousSeriesError(
        f"holds several series of frames ({', '.join(patterns[:4])}), as from several cameras; "
        f"choose one with --topic '{patterns[0]}', or put each in its own directory"
    )
