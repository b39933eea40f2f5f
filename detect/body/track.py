"""The state of one tracked person."""

import math
from typing import NamedTuple

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.body.estimator import NECK, BodyEstimate
from depthsign.detect.body.floor import Floor
from depthsign.detect.body.smoothing import OneEuroFilter
from depthsign.detect.person import KEYPOINT_NAMES, Person

_VELOCITY_TIME_CONSTANT_S = 0.2
_PRESENCE_TIME_CONSTANT_S = 0.3
_SIZE_TIME_CONSTANT_S = 1.5
_LEVEL_TIME_CONSTANT_S = 15.0
_MAXIMUM_PREDICTION_S = 0.4
_BOX_MARGIN_M = 0.11
_CAMERA_AXES = np.eye(3)


class TrackedBody(NamedTuple):
    """A person, with what gesture recognition needs beyond the public fields."""

    person: Person
    level_points: Array
    """(17, 3) float32 metres from the camera, neither smoothed nor mirrored: x right, y along
    gravity, z forward. Their origin follows a change of the floor slowly."""
    scores: Array
    """(17,) keypoint scores."""
    gesture_log_odds: Array
    """(3,), in the order of `estimator.GESTURE_SHAPES`."""


class Track:
    """One person over time. Positions are in the camera's frame, never mirrored."""

    def __init__(self, person_id: int, estimate: BodyEstimate, time_s: float) -> None:
        self.id, self.estimate, self.last_seen_s = person_id, estimate, time_s
        self.is_visible = True
        self.mean_presence = estimate.presence
        self._velocity = np.zeros(3)
        self._level_axes: Array | None = None
        self._level_offset_m = np.zeros(3)
        self._size_m = _measure_size(estimate)
        self._filter = OneEuroFilter(minimum_cutoff_hz=1.0, speed_gain=12.0, velocity_cutoff_hz=3.0)

    @property
    def neck(self) -> Array:
        """(3,) the neck when it was last seen."""
        return self.estimate.points[NECK]

    def predict_neck(self, time_s: float) -> Array:
        """Extrapolate the (3,) neck to a time shortly after it was last seen."""
        return self.neck + self._velocity * min(time_s - self.last_seen_s, _MAXIMUM_PREDICTION_S)

    def add_estimate(self, estimate: BodyEstimate, time_s: float) -> None:
        """Continue the track with the body that was found at `time_s`."""
        step_s = time_s - self.last_seen_s
        displacement = estimate.points[NECK] - self.neck
        self._velocity += (displacement - self._velocity * step_s) / (
            step_s + _VELOCITY_TIME_CONSTANT_S
        )
        self._size_m += (
            (_measure_size(estimate) - self._size_m) * step_s / (step_s + _SIZE_TIME_CONSTANT_S)
        )
        self._level_offset_m *= math.exp(-step_s / _LEVEL_TIME_CONSTANT_S)
        presence_weight = step_s / (step_s + _PRESENCE_TIME_CONSTANT_S)
        self.mean_presence += (estimate.presence - self.mean_presence) * presence_weight
        self.estimate, self.last_seen_s, self.is_visible = estimate, time_s, True

    def compute_match_cost(self, estimate: BodyEstimate, time_s: float) -> float:
        """Compare a newly found body with this hidden person, who may have walked on or stopped.

        Args:
            estimate: The new body.
            time_s: When it was found.

        Returns:
            A cost in metres; infinite if it cannot be the same person.
        """
        hidden_s = time_s - self.last_seen_s
        path, displacement = self._velocity * hidden_s, estimate.points[NECK] - self.neck
        progress = min(max(displacement @ path / (path @ path + 1e-9), 0), 1.3)
        size_error_m = abs(_measure_size(estimate) - self._size_m)
        cost_m = math.dist(displacement, progress * path) + 2 * size_error_m
        if cost_m > 0.75 + 0.45 * hidden_s:
            return math.inf
        return cost_m + 0.3 * math.dist(displacement, path)

    def build_body(
        self, camera: Camera, shape: tuple[int, ...], floor: Floor | None
    ) -> TrackedBody:
        """Smooth the latest estimate, and convert it to the frame's own coordinates.

        Args:
            camera: The frame's intrinsics.
            shape: The frame's height and width.
            floor: The floor, if it is known.

        Returns:
            The body. Call this once for each estimate.
        """
        raw_points, scores, presence, gesture_log_odds = self.estimate
        points = self._filter.update(raw_points, self.last_seen_s)
        pixels = camera.project_points(points)
        margin_px = _BOX_MARGIN_M * camera.focal_y / float(self.neck[2])
        xs, ys = pixels.T.tolist()
        left, right = (
            min(max(x, 0.0), shape[1]) for x in (min(xs) - margin_px, max(xs) + margin_px)
        )
        top, bottom = (
            min(max(y, 0.0), shape[0]) for y in (min(ys) - margin_px, max(ys) + margin_px)
        )
        sign = math.copysign(1, camera.focal_x)
        rows = zip(KEYPOINT_NAMES, points.tolist(), scores.tolist(), strict=True)
        keypoints = {name: (sign * x, y, z, score) for name, (x, y, z), score in rows}
        position = keypoints["pelvis"][:3]
        world = floor.to_world(position) if floor else None
        box = left, top, right - left, bottom - top
        person = Person(self.id, presence, box, position, world, keypoints)
        return TrackedBody(person, self._compute_level_points(floor), scores, gesture_log_odds)

    def _compute_level_points(self, floor: Floor | None) -> Array:
        """A new floor estimate rotates the points about the neck, or it would look like motion."""
        axes = floor.level_axes if floor else _CAMERA_AXES
        if self._level_axes is not None and axes is not self._level_axes:
            self._level_offset_m += (self._level_axes - axes) @ self.neck
        self._level_axes = axes
        return (self.estimate.points @ axes.T + self._level_offset_m).astype(np.float32)


def _measure_size(estimate: BodyEstimate) -> float:
    """Sum the lengths of the spine and the shoulder line, which vary little with the pose."""
    head, neck, pelvis, left_shoulder, right_shoulder = estimate.points[:5].tolist()
    return (
        math.dist(head, neck) + math.dist(neck, pelvis) + math.dist(left_shoulder, right_shoulder)
    )
