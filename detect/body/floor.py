"""The floor: the origin of `world`, and the direction of gravity."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.body.estimator import NECK, BodyEstimate
from depthsign.detect.body.floor_plane import fit_floor_plane
from depthsign.detect.detection import Position
from depthsign.detect.person import KEYPOINT_INDEX

_FIT_PERIOD_S = 0.5
_MAXIMUM_FAILED_FITS = 20
"""A plane that is hidden for longer is forgotten, as the camera may have moved."""
_SAMPLE_PERIOD_S = 0.1
_MINIMUM_SAMPLE_COUNT, _MAXIMUM_SAMPLE_COUNT = 3, 100
_ANKLE_HEIGHT_M = 0.075
_MAXIMUM_SINKING_M = 0.35
"""A plane that is farther than this above people's feet is a table."""
_MINIMUM_POSTURE_COSINE = math.cos(math.radians(15))
"""A plane that people do not stand upright on is a slope, a bed or a wrong fit."""
_PELVIS = KEYPOINT_INDEX["pelvis"]
_KNEES, _ANKLES = (
    [KEYPOINT_INDEX[f"{side}_{joint}"] for side in ("left", "right")] for joint in ("knee", "ankle")
)


@dataclass(frozen=True, eq=False)
class Floor:
    """The floor as one camera sees it."""

    down: Array
    """(3,) unit direction of gravity in the camera's frame, never mirrored."""
    height_m: float
    """The camera's height."""
    mirrored: bool = False
    """Whether the positions given to `to_world` come from mirrored frames."""

    @classmethod
    def from_mount(cls, height_m: float, pitch_deg: float, mirrored: bool = False) -> Self:
        """Create the floor of a camera without roll, pitched downwards by `pitch_deg`."""
        pitch = math.radians(pitch_deg)
        return cls(np.array([0, math.cos(pitch), math.sin(pitch)]), height_m, mirrored)

    @property
    def pitch_deg(self) -> float:
        """The camera's downward pitch."""
        return math.degrees(math.asin(self.down[2]))

    @cached_property
    def level_axes(self) -> Array:
        """(3, 3) unit rows in the camera's frame: right, down, and forward along the floor."""
        x, y, _ = self.down
        right = np.array([y, -x, 0]) / math.hypot(x, y)
        return np.array([right, self.down, np.cross(right, self.down)])

    def to_world(self, position: Position) -> Position:
        """Convert a camera-frame position to the floor's frame (REP 103).

        Args:
            position: Metres right, down and forward, as in `Detection.position`.

        Returns:
            Metres forward, left and up from the floor below the camera; never mirrored.
        """
        x, y, z = position
        right, down, forward = (self.level_axes @ (-x if self.mirrored else x, y, z)).tolist()
        return forward, -right, self.height_m - down


class FloorEstimator:
    """Estimates the floor from the depth or, where it is out of view, from people who stand."""

    def __init__(self) -> None:
        self._plane: Array | None = None
        self._unconfirmed_plane: Array | None = None
        self._failed_fit_count = 0
        self._fit_s = self._sample_s = -math.inf
        self._samples: deque[Array] = deque(maxlen=_MAXIMUM_SAMPLE_COUNT)
        self.floor: Floor | None = None

    def add_depth(self, depth_mm: Array, camera: Camera, time_s: float) -> None:
        """Update `floor` from a (height, width) uint16 depth image, twice a second at most."""
        if 0 < time_s - self._fit_s < _FIT_PERIOD_S:
            return
        self._fit_s, plane = time_s, fit_floor_plane(depth_mm, camera)
        self._failed_fit_count = self._failed_fit_count + 1 if plane is None else 0
        if plane is None:
            if self._failed_fit_count > _MAXIMUM_FAILED_FITS:
                self._plane = None
        elif self._plane is not None and _are_similar(plane, self._plane):
            self._plane += 0.3 * (plane - self._plane)
        elif self._plane is None or _are_similar(plane, self._unconfirmed_plane):
            if self._plane is not None:  # the camera has moved
                self._samples.clear()
            self._plane = plane.copy()
        self._unconfirmed_plane = plane
        self._update_floor(camera)

    @property
    def needs_verification(self) -> bool:
        """Whether the floor is tilted, and nobody has stood upright on it yet."""
        is_tilted = self.floor is not None and self.floor.down[1] < _MINIMUM_POSTURE_COSINE
        return is_tilted and len(self._samples) < _MINIMUM_SAMPLE_COUNT

    def reject_plane(self, camera: Camera) -> None:
        """Discard the fitted plane. The next fit may find it again."""
        self._plane = None
        self._update_floor(camera)

    def add_bodies(self, bodies: Sequence[BodyEstimate], camera: Camera, time_s: float) -> None:
        """Collect the posture of those who stand upright, ten times a second at most."""
        if 0 < time_s - self._sample_s < _SAMPLE_PERIOD_S:
            return
        self._sample_s = time_s
        for points, scores, *_ in bodies:
            ankles = points[_ANKLES].mean(axis=0)
            chain = [points[NECK], points[_PELVIS], points[_KNEES].mean(axis=0), ankles]
            length_m = math.dist(points[NECK], ankles)
            is_straight = length_m > 0.988 * sum(map(math.dist, chain, chain[1:], strict=False))
            if is_straight and scores[_PELVIS] > 0.5:
                self._samples.append(np.array([(ankles - points[NECK]) / length_m, ankles]))
        if len(self._samples) < 4 * _MINIMUM_SAMPLE_COUNT:  # later, twice a second is enough
            self._update_floor(camera)

    def _update_floor(self, camera: Camera) -> None:
        down, height_m = None, 0.0
        if self._plane is not None:
            height_m = 1 / math.hypot(*self._plane)
            down = self._plane * height_m
        if len(self._samples) >= _MINIMUM_SAMPLE_COUNT:
            directions, ankles = np.array(self._samples).swapaxes(0, 1)
            posture = directions.mean(axis=0)
            posture /= math.hypot(*posture)
            if down is None or down @ posture < _MINIMUM_POSTURE_COSINE:
                down, height_m = posture, -math.inf
            feet_m = sorted(ankles @ down)[len(ankles) // 2] + _ANKLE_HEIGHT_M
            if feet_m > height_m + _MAXIMUM_SINKING_M:
                height_m = float(feet_m)
        self.floor = None if down is None else Floor(down, height_m, camera.focal_x < 0)


def _are_similar(plane: Array, other: Array | None) -> bool:
    """Within about 4° and 7% of the height."""
    return other is not None and math.dist(plane, other) < 0.07 * math.hypot(*plane)
