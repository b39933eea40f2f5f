"""The keypoints of one person over time: the input of keypoint training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.body.tracker import Tracker
from depthsign.detect.frame import Frame
from depthsign.detect.gestures.coordinates import (
    Array,
    convert_to_body_coordinates,
    measure_body_scale,
    resample_sequence,
)
from depthsign.detect.gestures.outliers import OutlierFilter


@dataclass(frozen=True)
class TrackSegment:
    """A labelled span of one track, with the frames around it as context."""

    label: str
    times: NDArray[np.float64]
    """(frames,) seconds, increasing. Frames may be missing."""
    level_points: NDArray[np.float32]
    """(frames, 17, 3) the `TrackedBody.level_points` of each frame."""
    scores: NDArray[np.float32]
    """(frames, 17) keypoint scores from 0 to 1."""
    first: int
    last: int
    """The indices of the labelled span, both inclusive."""
    name: str
    """Identifies the segment in messages."""
    gesture_log_odds: NDArray[np.float32] | None = None
    """(frames, 3) the `TrackedBody.gesture_log_odds` of each frame, if known."""

    def resample_coordinates(self, sample_rate_hz: float) -> tuple[Array, slice]:
        """Convert the segment to body coordinates at a constant rate.

        Args:
            sample_rate_hz: The rate of the result.

        Returns:
            (samples, 17, 3) body coordinates, and the labelled span: at least one of the samples.
        """
        scale = float(np.median(measure_body_scale(self.level_points)))
        coordinates = convert_to_body_coordinates(self.level_points, self.scores, scale)
        frames = map(OutlierFilter().update, self.times, coordinates, self.scores, strict=True)
        coordinates = np.array(list(frames))
        positions = (self.times - self.times[0]) * sample_rate_hz
        first, last = np.rint(positions[[self.first, self.last]]).astype(int).tolist()
        sample_positions = np.arange(round(positions[-1]) + 1)
        return resample_sequence(positions, coordinates, sample_positions), slice(first, last + 1)


def track_frames(
    frames: Iterable[Frame], label: str = "", name: str = ""
) -> Iterator[TrackSegment]:
    """Track everyone in `frames`.

    Args:
        frames: One whole recording.
        label: The label of every segment.
        name: The name of every segment.

    Yields:
        Each track that lasts over a second.
    """
    tracker, rows_by_person = Tracker(), defaultdict(list)
    for frame in frames:
        for body in tracker.update_bodies(frame):
            rows_by_person[body.person.id].append((frame.time, body.level_points, body.scores))
    for rows in rows_by_person.values():
        times, points, scores = map(np.array, zip(*rows, strict=True))
        if np.ptp(times) > 1:
            yield TrackSegment(label, times, points, scores, 0, len(times) - 1, name)
