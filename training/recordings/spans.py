"""Finds when a gesture occurs in a clip, from the displacement from rest over time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from depthsign.detect.depth.scan import Array
from depthsign.training.labels import Label
from depthsign.training.recordings.activity import Activity

_ACTIVE_FRACTION = 0.3
"""A gesture lasts while the displacement exceeds this fraction of its peak."""
_MIN_PEAK_FRACTION = 0.6
"""Activity with a lower peak than this fraction of the clip's is not a gesture."""
_MIN_REST_S = 0.4
"""Shorter rests lie within one movement."""
_MIN_HOLD_S = 0.5


class Occurrence(NamedTuple):
    """One gesture, as inclusive (first, last) frame numbers."""

    span: tuple[int, int]
    """From leaving rest until returning to it."""
    hold: tuple[int, int] | None
    """The part in which it is held still, if there is one."""


def find_occurrences(activity: Activity) -> list[Occurrence]:
    """Segment a clip into gestures.

    Args:
        activity: The clip's activity.

    Returns:
        The gestures in order. Activity that the clip's start or end cuts off, such as reaching for
        the keyboard, counts only if there is no other.
    """
    numbers, times, displacements_m, is_still = activity
    peak_m = displacements_m.max()
    runs: list[slice] = []
    for run in find_runs(displacements_m > _ACTIVE_FRACTION * peak_m):
        if runs and times[run.start] - times[runs[-1].stop - 1] < _MIN_REST_S:
            run = slice(runs.pop().start, run.stop)
        runs.append(run)
    runs = [run for run in runs if displacements_m[run].max() >= _MIN_PEAK_FRACTION * peak_m]
    runs = [run for run in runs if run.start > 0 and run.stop < len(times)] or runs

    def create_occurrence(run: slice) -> Occurrence:
        is_extended = displacements_m[run] > 0.7 * displacements_m[run].max()
        holds = find_runs(is_still[run] & is_extended)
        hold = max(holds, key=lambda part: np.ptp(times[run][part]), default=None)
        # The threshold is crossed after the movement has begun, so add one sample on each side.
        span = int(numbers[max(run.start - 1, 0)]), int(numbers[min(run.stop, len(numbers) - 1)])
        # A hold that is a small part of the activity is a pause in a movement.
        if hold is None or np.ptp(times[run][hold]) < max(_MIN_HOLD_S, 0.3 * np.ptp(times[run])):
            return Occurrence(span, None)
        return Occurrence(span, (int(numbers[run][hold][0]), int(numbers[run][hold][-1])))

    return list(map(create_occurrence, runs))


def narrow_rows(
    occurrences: Mapping[Label, list[Occurrence]], *, only_longest: bool
) -> dict[Label, list[Label]]:
    """Replace rows by the spans of the gestures in them.

    A label is a pose if at least half of its gestures are held. Its spans are then the holds.

    Args:
        occurrences: The gestures in each row.
        only_longest: Each row has one gesture, so any other activity in it is ignored.

    Returns:
        One row for each gesture of each row.
    """
    if only_longest:
        occurrences = {
            row: [max(found, key=lambda occurrence: np.ptp(occurrence.span))]
            for row, found in occurrences.items()
        }
    is_held: dict[str, list[bool]] = defaultdict(list)
    for row, found in occurrences.items():
        is_held[row.label] += [occurrence.hold is not None for occurrence in found]
    narrowed = {}
    for row, found in occurrences.items():
        is_pose = 2 * sum(is_held[row.label]) >= len(is_held[row.label])
        spans = [(is_pose and occurrence.hold) or occurrence.span for occurrence in found]
        narrowed[row] = [replace(row, first=first, last=last) for first, last in spans]
    return narrowed


def find_runs(mask: Array) -> list[slice]:
    """Find the runs of True.

    Args:
        mask: (n,) bool.

    Returns:
        A slice for each run, in order.
    """
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]
