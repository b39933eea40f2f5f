"""Analyses a labelled take: whether it is a held pose, when it moves, and which limbs it uses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from depthsign.detect.body.estimator import GESTURE_SHAPES
from depthsign.detect.gestures.coordinates import (
    ANKLES,
    ELBOWS,
    HANDS,
    HEAD,
    KNEES,
    NECK,
    PELVIS,
    REST_POSE,
    WRISTS,
    Array,
    compute_yaw,
    rotate_about_vertical,
)
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.detect.gestures.taught_features import turn_to_camera
from depthsign.training.gestures.segments import TrackSegment

ARM_ROWS = [list(rows) for rows in zip(ELBOWS, WRISTS, HANDS, strict=True)]
LEG_ROWS = KNEES + ANKLES
_MOBILE_ROWS = [NECK, *HANDS, *KNEES]
_HOLD_RADIUS_M = 0.09
_MINIMUM_HOLD_FRACTION = 0.7
_MINIMUM_POSE_FRACTION = 0.4
_OSCILLATION_SPEED = 0.25
"""Metres per second. A hand that is faster than this within `_HOLD_RADIUS_M` is waving."""
_MAXIMUM_SETTLING_PATH_M = 0.25
"""In a brief hold, the hands only settle and leave again, so they are never slow."""


class Take:
    """One labelled span, in body coordinates at `SAMPLE_RATE_HZ`."""

    def __init__(self, segment: TrackSegment) -> None:
        self.label, self.name = segment.label, segment.name
        self.context, span = segment.resample_coordinates(SAMPLE_RATE_HZ)
        self.coordinates = self.context[span]
        self.shape_log_odds = np.full(len(GESTURE_SHAPES), -np.inf)
        """The peak log odds that the body network gives each of `GESTURE_SHAPES`."""
        if segment.gesture_log_odds is not None:
            self.shape_log_odds = segment.gesture_log_odds[segment.first : segment.last + 1].max(0)
        self.scores = np.median(segment.scores[segment.first : segment.last + 1], axis=0)
        """(17,) the median keypoint scores."""
        self._smoothed = median_filter(self.coordinates, 3, axes=0, mode="nearest")
        self.frontal = turn_to_camera(self.coordinates)
        self._smoothed_frontal = median_filter(self.frontal, 3, axes=0, mode="nearest")
        self._median = np.median(self.frontal, axis=0)

    @cached_property
    def is_held(self) -> Array:
        """(samples,) whether each sample is close to the take's median pose."""
        offsets = (self._smoothed_frontal - self._median)[:, _MOBILE_ROWS]
        offsets[:, 0, [0, 2]] = 0  # a pose may be held while the person shifts their position
        distances_m = np.linalg.norm(offsets, axis=2).max(axis=1)
        return distances_m <= max(_HOLD_RADIUS_M, distances_m.min())

    @property
    def is_pose(self) -> bool:
        """Whether most of the take holds one pose, which is not the rest around a movement."""
        distances_m = np.linalg.norm(self._smoothed_frontal - REST_POSE, axis=2)[:, HANDS].max(
            axis=1
        )
        has_excursion = distances_m.max() > np.median(distances_m) + 0.25
        hands = gaussian_filter1d(self._smoothed_frontal[:, HANDS], 0.7, axis=0, mode="nearest")
        steps_m = np.linalg.norm(np.diff(hands, axis=0, prepend=hands[:1]), axis=2).max(axis=1)
        is_slow = np.median(steps_m) * SAMPLE_RATE_HZ < _OSCILLATION_SPEED
        is_still = is_slow or steps_m.sum() < _MAXIMUM_SETTLING_PATH_M
        return bool(
            self.is_held.mean() >= _MINIMUM_HOLD_FRACTION and is_still and not has_excursion
        )

    @cached_property
    def pose(self) -> Array:
        """(17, 3) the median pose, facing the camera."""
        return remove_yaw(self._median)

    @cached_property
    def pose_rows(self) -> list[int]:
        """The keypoints of the limbs that distinguish `pose` from rest."""
        distances_m = np.linalg.norm(self.pose - REST_POSE, axis=1)
        arm_distances_m = [float(distances_m[rows].max()) for rows in ARM_ROWS]
        minimum_m = max(0.11, 0.4 * max(arm_distances_m))
        rows = [row for arm in ARM_ROWS if distances_m[arm].max() > minimum_m for row in arm]
        # The legs of someone who is seated throughout are not part of their arm pose.
        legs_move = np.ptp(turn_to_camera(self.context)[:, KNEES], axis=0).max() > 0.2
        if distances_m[KNEES].max() > 0.2 and (legs_move or not rows):
            rows += LEG_ROWS
        return rows or [HEAD, PELVIS, *ELBOWS, *HANDS]

    @cached_property
    def progress(self) -> Array:
        """(samples,) the fraction of the take's path length that is complete at each sample."""
        points = gaussian_filter1d(self._smoothed[:, _MOBILE_ROWS], 1, axis=0, mode="nearest")
        steps_m = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=2).max(axis=1)
        # The square root keeps slow parts from being dwarfed by fast ones.
        lengths = (np.sqrt(np.maximum(steps_m - 0.12 * steps_m.max(), 0)) + 1e-9).cumsum()
        return lengths / lengths[-1]

    @cached_property
    def active_span(self) -> slice:
        """The samples in which the take moves, with a margin."""
        first, last = np.searchsorted(self.progress, (0.01, 0.99)).tolist()
        return slice(max(first - 3, 0), min(last + 3, len(self.progress)))

    @cached_property
    def moving_rows(self) -> list[int]:
        """The keypoints of the limbs that move."""
        extents_m = np.ptp(self._smoothed, axis=0).max(axis=1)
        minimum_m = 0.3 * extents_m[HANDS + KNEES].max()
        limbs = [*ARM_ROWS, LEG_ROWS]
        return [row for limb in limbs if extents_m[limb].max() >= minimum_m for row in limb]


def is_pose_label(takes: Sequence[Take]) -> bool:
    """Check whether the takes of one label show a pose.

    A minority suffices: tracker jitter can make a hold look like a movement, but not the reverse.
    """
    return bool(np.mean([take.is_pose for take in takes]) >= _MINIMUM_POSE_FRACTION)


def remove_yaw(coordinates: Array) -> Array:
    """Rotate each frame of (..., 17, 3) body coordinates so that its shoulders face the camera."""
    return rotate_about_vertical(coordinates, -compute_yaw(coordinates)[..., None])
