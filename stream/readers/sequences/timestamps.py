"""Capture times in file names, with any prefix, suffix and unit."""

import re
import statistics
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

_MIN_STEP_NS = 2_000_000
"""Shorter steps come from a frame counter, not from a clock."""
_EPOCH_UNITS_NS = {10: 10**9, 13: 10**6, 16: 10**3, 19: 1}
"""By the digit count of a Unix time."""
_NAMED_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "µs": 10**3, "μs": 10**3, "ns": 1}

_DATE = re.compile(
    r"(?<![0-9])(20[0-9]{2})\D?([01][0-9])\D?([0-3][0-9])\D{0,2}"
    r"([0-2][0-9])\D?([0-5][0-9])\D?([0-5][0-9])(?:\D?([0-9]{1,9}))?(?![0-9])"
)
_SPLIT_EPOCH = re.compile(r"(?<![0-9])(1[0-9]{9})[_,-]([0-9]{1,9})(?![0-9])")
_EPOCH = re.compile(r"(?<![0-9])[12][0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?(?![0-9])")
_WITH_UNIT = re.compile(r"([0-9]+(?:\.[0-9]+)?)[ _-]?([mnuµμ]?s)(?![a-z0-9])")
_DECIMAL = re.compile(r"(?<![a-z0-9])[0-9]+\.[0-9]+|[0-9]+\.[0-9]{3,}")
_INTEGER = re.compile(r"[0-9]{5,}|(?<![0-9])0(?![0-9])")

type _Matches = list[re.Match[str]]


class Timestamps(NamedTuple):
    """The times in a list of names."""

    times_ns: list[int]
    is_absolute: bool
    """Whether they count from the Unix epoch."""
    remainders: list[str]
    """Each name without its time."""


def parse_epoch_ns(number: str) -> int:
    """Convert a time to nanoseconds. It is in seconds unless it is a Unix time in a finer unit."""
    return int(Decimal(number) * _EPOCH_UNITS_NS.get(len(number.partition(".")[0]), 10**9))


def parse_timestamps(stems: list[str]) -> Timestamps | None:
    """Find a field that gives each frame a distinct time, at a plausible frame rate.

    Args:
        stems: The file names without suffixes, in any order.

    Returns:
        The times in the order of `stems`, or None if the names hold none.
    """
    stems = [stem.casefold() for stem in stems]
    for pattern, convert, is_absolute in _PARSERS:
        if not pattern.search(stems[0]):
            continue
        # A name may also hold the constant start time of its recording, so try each match.
        for matches in zip(*(pattern.finditer(stem) for stem in stems), strict=False):
            try:
                times_ns = convert(list(matches))
            except ValueError:
                continue
            if len(set(times_ns)) == len(stems) and _compute_median_step(times_ns) >= _MIN_STEP_NS:
                remainders = [m.string[: m.start()] + "*" + m.string[m.end() :] for m in matches]
                return Timestamps(times_ns, is_absolute, remainders)
    return None


def _compute_median_step(times: list[int]) -> float:
    steps = [later - earlier for earlier, later in pairwise(sorted(times))]
    return statistics.median(steps) if steps else _MIN_STEP_NS


def _convert_dates(matches: _Matches) -> list[int]:
    dates = (datetime(*map(int, match.groups()[:6])) for match in matches)  # type: ignore[arg-type]
    seconds = [(date - datetime.min) // timedelta(seconds=1) for date in dates]
    return _add_fractions(seconds, [match[7] or "0" for match in matches])


def _convert_split_epochs(matches: _Matches) -> list[int]:
    return _add_fractions([int(match[1]) for match in matches], [match[2] for match in matches])


def _add_fractions(seconds: list[int], fractions: list[str]) -> list[int]:
    """Add a field of milli-, micro- or nanoseconds, which may lack its leading zeros."""
    values = [int(fraction) for fraction in fractions]
    if 2 * sum(later - earlier == 1 for earlier, later in pairwise(values)) >= len(values):
        raise ValueError("the field after the seconds is a frame counter")
    unit_ns = 10 ** (9 - max(map(len, fractions)))
    return [whole * 10**9 + value * unit_ns for whole, value in zip(seconds, values, strict=True)]


def _convert_epochs(matches: _Matches) -> list[int]:
    return [parse_epoch_ns(match[0]) for match in matches]


def _convert_with_units(matches: _Matches) -> list[int]:
    return [int(Decimal(match[1]) * _NAMED_UNITS_NS[match[2]]) for match in matches]


def _convert_decimals(matches: _Matches) -> list[int]:
    """Seconds, or milliseconds if the frames would otherwise be over 2 s apart."""
    times_ns = [int(Decimal(match[0]) * 10**9) for match in matches]
    is_seconds = _compute_median_step(times_ns) < 1000 * _MIN_STEP_NS
    return times_ns if is_seconds else [time_ns // 1000 for time_ns in times_ns]


def _convert_integers(matches: _Matches) -> list[int]:
    """A device's clock, whose steps are too large for a counter's."""
    ticks = [int(match[0]) for match in matches]
    if len(ticks) < 3 or not 5000 <= (step := _compute_median_step(ticks)) < 2e9:
        raise ValueError("the field is a frame counter")
    if len(matches[0][0]) == 18:  # Windows and .NET count 100 ns ticks.
        return [tick * 100 for tick in ticks]
    return ticks if step >= _MIN_STEP_NS else [tick * 1000 for tick in ticks]


_PARSERS: tuple[tuple[re.Pattern[str], Callable[[_Matches], list[int]], bool], ...] = (
    (_DATE, _convert_dates, False),  # The time zone is unknown.
    (_SPLIT_EPOCH, _convert_split_epochs, True),
    (_EPOCH, _convert_epochs, True),
    (_WITH_UNIT, _convert_with_units, False),
    (_DECIMAL, _convert_decimals, False),
    (_INTEGER, _convert_integers, False),
)
