"""Reads reference keypoints: JSON Lines in the format that `depthsign track` prints."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.person import KEYPOINT_INDEX, KEYPOINT_NAMES
from depthsign.training.labels.source_paths import SourceResolver

MIN_REFERENCE_SCORE = 0.5
"""A keypoint with a lower score is hidden and only estimated, so it is not scored."""
MAX_COORDINATE_M = 50.0
MAX_LINE_LENGTH = 1 << 20


class ReferencePerson(NamedTuple):
    """One person in one frame."""

    id: int | str | None
    points: NDArray[np.float32]
    """Shape (17, 3), in metres in the camera's frame; NaN where unknown."""
    is_scored: NDArray[np.bool_]
    """Shape (17,): whether the point is known and has at least `MIN_REFERENCE_SCORE`."""


type Reference = dict[Path, dict[int, list[ReferencePerson]]]
"""The people by recording and frame index."""


class _Line(msgspec.Struct):
    source: str
    frame: Annotated[int, msgspec.Meta(ge=0)]
    keypoints: dict[
        str, Annotated[list[float | None], msgspec.Meta(min_length=3, max_length=4)] | None
    ]
    person: int | str | None = None


def is_keypoint_reference(path: Path) -> bool:
    """Return whether `path` is a file whose first line is a JSON object with `keypoints`."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            first_line = file.read(MAX_LINE_LENGTH).lstrip().partition("\n")[0]
        return path.suffix.lower() == ".jsonl" or {"frame", "keypoints"} <= {
            *json.loads(first_line)
        }
    except OSError, ValueError, TypeError, RecursionError:
        return False


def read_keypoint_reference(path: Path) -> Reference:
    """Read a reference file.

    Args:
        path: The file. A line needs `source`, `frame` and any subset of the `keypoints`. A source
            is relative to the file, or else to the working directory.

    Returns:
        The people in each frame that has a line.

    Raises:
        InputError: The file is unreadable or empty, or a line is invalid.
    """
    resolver = SourceResolver(check_sources=True)

    @cache
    def resolve_source(text: str) -> Path:
        if not (path.parent / text).exists() and Path(text).exists():
            return Path(text).resolve()
        return resolver.resolve_source(path, text).resolve()

    reference: Reference = defaultdict(lambda: defaultdict(list))
    line_number = 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line_number, text in enumerate(file, 1):  # noqa: B007
                if text.strip():
                    # Python's json module accepts the NaN that it writes; msgspec's does not.
                    line = msgspec.convert(json.loads(text), _Line, strict=False)
                    reference[resolve_source(line.source)][line.frame].append(_parse_person(line))
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}); check the path") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (InputError, ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {line_number}: {error}") from error
    if not reference:
        raise InputError(f"{path}: is empty; expected lines as `depthsign track` prints them")
    return reference


def _parse_person(line: _Line) -> ReferencePerson:
    rows = np.full((len(KEYPOINT_NAMES), 4), np.nan)
    for name, values in line.keypoints.items():
        if name.casefold() not in KEYPOINT_INDEX:
            raise InputError(f"keypoint '{name}' is not one of {', '.join(KEYPOINT_NAMES)}")
        row = rows[KEYPOINT_INDEX[name.casefold()]]
        row[: len(values or ())] = np.array(values or (), float)
        if (abs(row[:3]) > MAX_COORDINATE_M).any():
            raise InputError(f"keypoint '{name}' is {values}; expected metres")
    points, scores = rows[:, :3].astype(np.float32), np.nan_to_num(rows[:, 3], nan=1.0)
    is_scored = np.isfinite(points).all(1) & (scores >= MIN_REFERENCE_SCORE)
    return ReferencePerson(line.person, points, is_scored)
