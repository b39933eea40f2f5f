"""Measures how far a performer is from rest over time: from keypoints, or from depth alone."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from depthsign.detect.depth.scan import NO_READING, Array
from depthsign.detect.frame import Frame
from depthsign.detect.gestures.coordinates import ANKLES, HANDS, NECK, PELVIS
from depthsign.training.depth.foreground import compute_foreground_mask, compute_median_depth

_MIN_KEYPOINT_SCORE = 0.5
_MIN_BODY_DISPLACEMENT_M = 0.13
"""Less than this is sway or tracking noise."""
_STILL_WINDOW_S, _STILL_RADIUS_M = 0.3, 0.07
"""A body is still while each keypoint stays within this distance over this time."""
_MAX_STANDING_SPEED_M_S = 0.6
_MIN_FOREGROUND_SIZE_M = 0.06
_THUMBNAIL_WIDTH_PX = 160


class Activity(NamedTuple):
    """How far a person is from rest in each sampled frame. All arrays are (frames,)."""

    numbers: Array
    times: Array
    displacements_m: Array
    is_still: Array


def compute_displacements_m(level_points: Array, scores: Array) -> Array:
    """Measure each frame's distance from the person's rest pose, whichever way they face.

    The rest pose is the median of the frames in which the hands and feet are lowest.

    Args:
        level_points: (frames, 17, 3) metres, with y down.
        scores: (frames, 17). Keypoints with a low score are ignored.

    Returns:
        (frames,) the largest displacement of any keypoint.
    """
    points = _compute_relative_points(level_points, PELVIS)
    cylindrical = np.stack([np.hypot(points[..., 0], points[..., 2]), points[..., 1]], axis=-1)
    is_visible = _find_visible_keypoints(scores)
    extremities = [index for index in HANDS + ANKLES if is_visible[index]] or HANDS
    extensions_m = (points[:, extremities, 1] - points[:, [NECK], 1]).sum(axis=1)
    rest = np.median(cylindrical[extensions_m >= np.quantile(extensions_m, 0.85)], axis=0)
    return (np.linalg.norm(cylindrical - rest, axis=2) * is_visible).max(axis=1)


def measure_body_activity(
    numbers: Array, times: Array, level_points: Array, scores: Array
) -> Activity | None:
    """Measure activity from one person's keypoints. Walking counts as rest.

    Args:
        numbers: (frames,) frame numbers.
        times: (frames,) seconds.
        level_points: (frames, 17, 3) metres, with y down.
        scores: (frames, 17).

    Returns:
        The activity, or None if the body stays in one pose.
    """
    earlier, later = (
        np.searchsorted(times, times + sign * _STILL_WINDOW_S / 2).clip(0, len(times) - 1)
        for sign in (-1, 1)
    )
    points = _compute_relative_points(level_points, NECK)[:, _find_visible_keypoints(scores)]
    changes_m = np.linalg.norm(points[later] - points[earlier], axis=2).max(axis=1, initial=0)
    travel_m = np.linalg.norm((level_points[later] - level_points[earlier])[:, PELVIS, ::2], axis=1)
    is_standing = travel_m <= _MAX_STANDING_SPEED_M_S * (times[later] - times[earlier])
    displacements_m = compute_displacements_m(level_points, scores) * is_standing
    if displacements_m.max() < _MIN_BODY_DISPLACEMENT_M:
        return None
    is_still = ndimage.median_filter(changes_m, 7, mode="nearest") < _STILL_RADIUS_M
    return Activity(numbers, times, displacements_m, is_still)


def measure_depth_activity(frames: Iterable[Frame]) -> Activity | None:
    """Measure activity without a body: the size of what is nearer than in the first frames.

    Args:
        frames: Frames of one size, about 15 a second, that start at rest.

    Returns:
        The activity, or None if nothing the size of a hand appears.
    """
    thumbnails = map(_shrink_frame, frames)
    recent = list(islice(thumbnails, 3))
    if not recent:
        return None
    background = compute_median_depth(recent)

    def measure_foreground_m(depth: Array, reference: Array, focal: float) -> float:
        mask = compute_foreground_mask(depth, reference, 1) > 0
        return float(np.sqrt(np.sum((depth[mask] / 1000 / focal) ** 2)))

    rows, history = [], [background] * 3
    for frame in chain(recent, thumbnails):
        depth = np.where(frame.depth > 0, frame.depth, NO_READING)
        size_m = measure_foreground_m(depth, background, frame.focal)
        is_still = measure_foreground_m(depth, history.pop(0), frame.focal) < 0.3 * size_m
        history.append(depth)
        rows.append((frame.number, frame.time, size_m, is_still))
    activity = Activity(*map(np.array, zip(*rows, strict=True)))
    # Sway and sensor noise give every frame some foreground.
    sizes_m = ndimage.median_filter(activity.displacements_m, 3, mode="nearest")
    sizes_m = (sizes_m - np.quantile(sizes_m, 0.15)).clip(0)
    if sizes_m.max() < _MIN_FOREGROUND_SIZE_M:
        return None
    return activity._replace(displacements_m=sizes_m)


def _shrink_frame(frame: Frame) -> Frame:
    step = max(frame.depth.shape[1] // _THUMBNAIL_WIDTH_PX, 1)
    return Frame(frame.depth[::step, ::step], frame.focal / step, frame.time, number=frame.number)


def _compute_relative_points(level_points: Array, origin_index: int) -> Array:
    """Return the points relative to one keypoint, without single-frame outliers."""
    points = level_points - level_points[:, [origin_index]]
    return ndimage.median_filter(points, (3, 1, 1), mode="nearest")


def _find_visible_keypoints(scores: Array) -> Array:
    """Return (17,) bool. A hand always counts, because it may be out of view only at rest."""
    is_visible = np.median(scores, axis=0) >= _MIN_KEYPOINT_SCORE
    is_visible[HANDS] = True
    return is_visible
