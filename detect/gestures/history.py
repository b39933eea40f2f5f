"""The recent body coordinates of one person."""

import numpy as np

from depthsign.detect.gestures.coordinates import (
    Array,
    convert_to_body_coordinates,
    measure_body_scale,
    resample_sequence,
)
from depthsign.detect.gestures.outliers import OutlierFilter

DURATION_S = 3.5
_SCALE_TIME_CONSTANT_S = 4.0


class KeypointHistory:
    """The last `DURATION_S` of a track, which can be sampled at any rate."""

    def __init__(self) -> None:
        self.scale = 1.0
        """The running mean of `measure_body_scale`."""
        self.gesture_log_odds = np.zeros(3)
        """The latest frame's `TrackedBody.gesture_log_odds`, which the caller sets."""
        self._frame_count = 0
        self._outlier_filter = OutlierFilter()
        self._times = np.empty(0)
        self._frames = np.empty((0, 17, 3), np.float32)

    @property
    def time_s(self) -> float:
        """The time of the latest frame."""
        return float(self._times[-1])

    @property
    def latest(self) -> Array:
        """(17, 3) the body coordinates of the latest frame."""
        return self._frames[-1]

    def append(self, time_s: float, level_points: Array, scores: Array) -> None:
        """Add a frame.

        Args:
            time_s: The frame's time, later than the previous frame's.
            level_points: (17, 3) as in `TrackedBody`.
            scores: (17,) keypoint scores from 0 to 1.
        """
        step_s = time_s - self.time_s if self._frame_count else 0.0
        self._frame_count += 1
        weight = max(1 / self._frame_count, min(step_s / _SCALE_TIME_CONSTANT_S, 1))
        self.scale += weight * (float(measure_body_scale(level_points)) - self.scale)
        coordinates = convert_to_body_coordinates(level_points, scores, self.scale)
        coordinates = self._outlier_filter.update(time_s, coordinates, scores)
        first = np.searchsorted(self._times, time_s - DURATION_S)
        self._times = np.append(self._times[first:], time_s)
        self._frames = np.concatenate([self._frames[first:], coordinates[None]])

    def resample(self, sample_times: Array) -> Array:
        """Interpolate the history; times before its start get its first frame.

        Args:
            sample_times: (samples,) seconds.

        Returns:
            (samples, 17, 3) body coordinates.
        """
        return resample_sequence(self._times, self._frames, sample_times)
