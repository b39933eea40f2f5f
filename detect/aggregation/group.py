"""The recent detections of one gesture."""

import math
from collections import deque

from depthsign.detect.aggregation.fusion import fuse_detections
from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.detection import Detection

FUSION_WINDOW_S = 0.31
"""Detections this recent are fused: ten frames at 30 fps."""
MAX_DEPTH_DIFFERENCE_M = 0.45
"""Detections further apart in depth than this are two people, one behind the other."""
MIN_OCCLUDED_FRACTION = 0.12
"""A box is occluded when this much more of it is covered than in its clearest frame."""
_MAX_ID_CHANGE_GAP_S = 0.15


class DetectionGroup:
    """A gesture that may be starting, or has started and not yet ended."""

    def __init__(self, detection: Detection, time_s: float) -> None:
        self.fused = detection
        self.person = detection.person
        self.held_s = 0.0
        self.occluded_s = 0.0
        """How long it has been occluded since it was last detected."""
        self.event_id: int | None = None
        self._history = deque([(time_s, detection)])
        self._baseline_occlusion = 1.0

    @property
    def last_detected_s(self) -> float:
        """The time of the latest detection."""
        return self._history[-1][0]

    def compute_distance(self, detection: Detection, time_s: float) -> float:
        """Compute the cost of matching a detection to this group.

        Args:
            detection: A detection in the current frame.
            time_s: That frame's time.

        Returns:
            The distance in box widths: at most 1 for the same person's gesture wherever it is,
            and infinity for another label, hand or person.
        """
        if (detection.label, detection.hand) != (self.fused.label, self.fused.hand):
            return math.inf
        distance = min(
            _compute_box_distance(detection, other) for other in (self.fused, self._history[-1][1])
        )
        if detection.person is None or self.person is None:
            return distance
        if detection.person == self.person:
            return min(distance, 1.0)
        # Two people cannot swap positions this fast, so the tracker has changed one person's id.
        is_continuous = distance < 0.25 and time_s - self.last_detected_s < _MAX_ID_CHANGE_GAP_S
        return distance if is_continuous and not detection.keypoints else math.inf

    def add_detection(self, detection: Detection, time_s: float) -> None:
        """Append the detection of the frame at `time_s`, and update `fused`."""
        self._history.append((time_s, detection))
        while time_s - self._history[0][0] > FUSION_WINDOW_S:
            self._history.popleft()
        # Keypoint models smooth their own output, so fusing it would only add lag.
        is_smoothed = detection.hand or detection.keypoints
        recent = [item for _, item in self._history]
        self.fused = detection if is_smoothed else fuse_detections(recent)
        self.person, self.occluded_s = detection.person or self.person, 0.0

    def update_occlusion(self, occluded_fraction: float, time_s: float, step_s: float) -> None:
        """Account for one frame. A static occluder, such as a desk, is part of the baseline.

        Args:
            occluded_fraction: From `compute_occluded_fraction`.
            time_s: The frame's time.
            step_s: The time since the previous frame.
        """
        if time_s == self.last_detected_s:
            self._baseline_occlusion = min(self._baseline_occlusion, occluded_fraction)
        elif occluded_fraction >= self._baseline_occlusion + MIN_OCCLUDED_FRACTION:
            self.occluded_s += step_s


def _compute_box_distance(first: Detection, second: Detection) -> float:
    if (
        first.position
        and second.position
        and abs(first.position[2] - second.position[2]) > MAX_DEPTH_DIFFERENCE_M
    ):
        return math.inf
    distance_px = math.dist(compute_box_centre(first.box), compute_box_centre(second.box))
    return distance_px / max(first.box[2], second.box[2], 1)
