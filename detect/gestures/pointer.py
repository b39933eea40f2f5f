"""A cursor that follows a hand held out in front, and is pressed by a short forward stroke."""

import math
from collections import deque

import numpy as np

from depthsign.detect.body.smoothing import OneEuroFilter
from depthsign.detect.gestures.coordinates import (
    HANDS,
    NECK,
    SHOULDER_WIDTH_M,
    SIDE_NAMES,
    WRISTS,
    Array,
    compute_yaw,
    rotate_about_vertical,
)
from depthsign.detect.gestures.history import KeypointHistory
from depthsign.detect.gestures.observation import Observation

RANGE_M = np.array([0.56, 0.42])
"""The width and height that map to 0 to 1, for an average adult; centred on the shoulder."""
_ACTIVATION_S = 0.35
_DEAD_ZONE_M = 0.008
_PRESS_M, _RELEASE_M, _PRESS_WINDOW_S = 0.065, 0.04, 0.7
_MAXIMUM_YAW = math.radians(60)
_YAW_TIME_CONSTANTS_S = 0.5, 4.0
"""With both hands down, and with one held out, which brings its shoulder forward."""


class PointerRecognizer:
    """Decides which hand of one person points, if any."""

    def __init__(self) -> None:
        self._yaw = 0.0
        self._time_s = -math.inf
        self._pointer: _ActivePointer | None = None
        self._candidate: tuple[int, float, Array] | None = None
        """A hand that is held out, since when, and its position and the neck's at that time."""

    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]:
        """Process the latest frame.

        Args:
            history: The person's keypoints.
            scores: (17,) the latest keypoint scores.

        Returns:
            The pointer, or nothing.
        """
        time_s, coordinates = history.time_s, history.latest
        yaw_error = math.remainder(compute_yaw(coordinates) - self._yaw, math.tau)
        is_reaching = abs(yaw_error) < 0.5 and bool(coordinates[HANDS, 2].max() > 0.22)
        self._yaw += yaw_error * min(
            (time_s - self._time_s) / _YAW_TIME_CONSTANTS_S[is_reaching], 1
        )
        self._yaw, self._time_s = math.remainder(self._yaw, math.tau), time_s
        hands = rotate_about_vertical(coordinates[HANDS], -self._yaw)
        if self._pointer:
            _, y, z = hands[self._pointer.side]
            has_turned = abs(self._yaw - self._pointer.yaw) > 0.7
            if has_turned or z < 0.17 or not -0.38 < y < 0.45:
                self._pointer = None
        elif (side := self._find_steady_hand(history, hands, scores)) is not None:
            self._pointer, self._candidate = _ActivePointer(side, self._yaw, history.scale), None
        return [self._pointer.update(history)] if self._pointer else []

    def _find_steady_hand(
        self, history: KeypointHistory, hands: Array, scores: Array
    ) -> int | None:
        """Return the side of a hand that alone has been held out for `_ACTIVATION_S`."""
        side = int(hands[:, 2].argmax())
        (x, y, z), (_, other_y, other_z) = hands[side], hands[1 - side]
        is_in_range = abs(x - (0.5 - side) * SHOULDER_WIDTH_M) < RANGE_M[0] / 2 and -0.22 < y < 0.3
        is_held_out = is_in_range and z > 0.29 and scores[HANDS[side]] > 0.2
        is_alone = other_z < z - 0.15 or other_y < y - 0.25  # both hands out are carrying something
        if not (is_held_out and is_alone and abs(self._yaw) < _MAXIMUM_YAW):
            self._candidate = None
            return None
        positions = history.latest[[HANDS[side], NECK]]
        if self._candidate:
            candidate_side, start_s, start_positions = self._candidate
            if candidate_side == side and abs(positions - start_positions).max() < 0.07:
                return side if history.time_s - start_s >= _ACTIVATION_S else None
        self._candidate = side, history.time_s, positions
        return None


class _ActivePointer:
    """The heading and body size are fixed at activation, because their drift would move it."""

    def __init__(self, side: int, yaw: float, scale: float) -> None:
        self.side, self.yaw, self._scale = side, yaw, scale
        self._hand_filter = OneEuroFilter(0.1, 12)
        self._neck_filter = OneEuroFilter(0.03, 2)
        self._recent: deque[tuple[float, Array]] = deque()
        self._correction = np.zeros(2)
        """Cancels the sideways motion of the hand during presses."""
        self._cursor: Array | None = None
        self._pressed_reach_m: float | None = None

    def update(self, history: KeypointHistory) -> Observation:
        time_s, coordinates = history.time_s, history.latest
        rows = [WRISTS[self.side], HANDS[self.side]]
        neck = coordinates[NECK]
        bearing = math.atan2(neck[0], -neck[2])
        # The hand and the neck are filtered separately, so the neck's noise can be smoothed more.
        hand = (
            neck + rotate_about_vertical(coordinates[rows].mean(axis=0), -bearing) * history.scale
        )
        hand, neck = self._hand_filter.update(hand, time_s), self._neck_filter.update(neck, time_s)
        position, velocity = rotate_about_vertical(
            np.array([hand - neck, self._hand_filter.velocity]) / self._scale,
            math.atan2(neck[0], -neck[2]) - self.yaw,
        )
        position[0] -= (0.5 - self.side) * SHOULDER_WIDTH_M
        if self._recent:
            self._update_correction(position, velocity)
        self._recent.append((time_s, position))
        while time_s - self._recent[0][0] > _PRESS_WINDOW_S:
            self._recent.popleft()
        self._update_press(position)
        target = position[:2] + self._correction
        cursor = target if self._cursor is None else self._cursor
        self._cursor = np.clip(cursor, target - _DEAD_ZONE_M, target + _DEAD_ZONE_M)
        x, y = np.clip(0.5 - self._cursor / RANGE_M, 0, 1).tolist()
        is_pressed = self._pressed_reach_m is not None
        return Observation("pointer", 1.0, rows, SIDE_NAMES[self.side], (x, y), is_pressed)

    def _update_correction(self, position: Array, velocity: Array) -> None:
        """Hold the cursor while the arm extends or retracts; undo that gradually as it aims."""
        step = (position - self._recent[-1][1])[:2]
        radial_speed = velocity @ position / np.linalg.norm(position)
        speed = min(abs(velocity[2]), abs(radial_speed))
        ratio = speed / (math.hypot(*velocity[:2]) + 1e-6)
        hold = min(max((speed - 0.03) / 0.05, 0), 1) * min(max((ratio - 0.5) / 0.4, 0), 1)
        self._correction *= math.exp(-(1 - hold) * math.hypot(*step) / 0.15)
        self._correction -= hold * step

    def _update_press(self, position: Array) -> None:
        reach_m = float(np.linalg.norm(position))
        if self._pressed_reach_m is None:
            earlier = np.array([recent for _, recent in self._recent])
            offsets = position - earlier
            advances_m = np.minimum(offsets[:, 2], reach_m - np.linalg.norm(earlier, axis=1))
            if (advances_m > np.maximum(np.hypot(*offsets[:, :2].T), _PRESS_M)).any():
                self._pressed_reach_m = reach_m
        elif reach_m < self._pressed_reach_m - _RELEASE_M:
            self._pressed_reach_m = None
            self._recent = deque([self._recent[-1]])
        else:
            self._pressed_reach_m = max(self._pressed_reach_m, reach_m)
