"""Rejects keypoints that jump further between two frames than a limb can move.

When the body network loses a hand, it briefly reports another plausible position, typically the
hanging one. A low-pass filter would smear such a jump into a movement.
"""

import math

import numpy as np

from depthsign.detect.gestures.coordinates import NECK, Array

_JUMP_M, _MAXIMUM_SPEED = 0.12, 4.5
"""A keypoint may move this many metres, plus this many metres per second."""
_TIMEOUT_S = 0.15


class OutlierFilter:
    """Holds a keypoint that jumps while its score falls, for at most `_TIMEOUT_S`."""

    def __init__(self) -> None:
        self._time_s = -math.inf
        self._coordinates = np.zeros((17, 3), np.float32)
        self._scores = np.zeros(17, np.float32)
        self._accepted_s = np.full(17, -math.inf)

    def update(self, time_s: float, coordinates: Array, scores: Array) -> Array:
        """Filter the next frame.

        Args:
            time_s: The frame's time.
            coordinates: (17, 3) body coordinates.
            scores: (17,) keypoint scores.

        Returns:
            (17, 3) body coordinates, as a new array.
        """
        steps, ages_s = coordinates - self._coordinates, time_s - self._accepted_s
        limits_m = _JUMP_M + _MAXIMUM_SPEED * (time_s - self._time_s) + ages_s
        is_outlier = (steps * steps).sum(axis=1) > limits_m * limits_m
        is_outlier &= (ages_s < _TIMEOUT_S) & (scores < self._scores)
        is_outlier[NECK] = False
        self._coordinates = np.where(is_outlier[:, None], self._coordinates, coordinates)
        self._scores = np.where(is_outlier, self._scores, scores)
        self._accepted_s[~is_outlier] = self._time_s = time_s
        return self._coordinates
