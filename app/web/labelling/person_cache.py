"""The tracked people in every frame of a recording, for the labeller's skeletons and timeline."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.body.tracker import Tracker
from depthsign.detect.frame import Frame
from depthsign.detect.person import KEYPOINT_INDEX, KEYPOINT_NAMES

TRAIL_FRAME_COUNT = 20
MAX_SPEED_BIN_COUNT = 1000
MIN_VISIBLE_SCORE = 0.5
_HAND_INDICES = [KEYPOINT_INDEX["left_hand"], KEYPOINT_INDEX["right_hand"]]

type _Poses = dict[int, NDArray[np.float16]]
"""(17, 4) keypoints by person id. Half precision saves memory, and is within 2 mm."""


class PersonCache:
    """One thread may track frames while others read the results."""

    def __init__(self) -> None:
        self._poses: list[_Poses] = []
        self._hand_speeds: list[float] = []

    def track_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Yield `frames`, a whole recording in order, and store each one's people first."""
        tracker, previous_time_s = Tracker(), 0.0
        for frame in frames:
            poses = {
                person.id: np.array([person.keypoints[name] for name in KEYPOINT_NAMES], np.float16)
                for person in tracker.update(frame)
            }
            step_m = _measure_hand_step(self._poses[-1], poses) if self._poses else 0.0
            self._hand_speeds.append(step_m / max(frame.time - previous_time_s, 1e-3))
            self._poses.append(poses)
            previous_time_s = frame.time
            yield frame

    def get_people(self, index: int) -> list[dict[str, Any]]:
        """Describe the people in one frame.

        Args:
            index: The frame. One that has not been tracked has no people.

        Returns:
            For each person: `id`, `keypoints` by name, and `trails`, which are the keypoints of
            each hand over the last `TRAIL_FRAME_COUNT` frames.
        """
        if index >= len(self._poses):
            return []
        history = self._poses[max(index - TRAIL_FRAME_COUNT, 0) : index + 1]
        return [
            {
                "id": person_id,
                "keypoints": dict(zip(KEYPOINT_NAMES, keypoints.tolist(), strict=True)),
                "trails": [
                    [poses[person_id][hand].tolist() for poses in history if person_id in poses]
                    for hand in _HAND_INDICES
                ],
            }
            for person_id, keypoints in self._poses[index].items()
        ]

    def compute_hand_speeds(self, frame_count: int) -> list[float]:
        """Return the fastest hand's mean speed, in m/s, in equal bins of the first frames."""
        edges = np.linspace(0, frame_count, min(frame_count, MAX_SPEED_BIN_COUNT) + 1).astype(int)
        sums = np.add.reduceat(self._hand_speeds[:frame_count], edges[:-1])
        return (sums / np.diff(edges)).round(2).tolist()


def _measure_hand_step(before: _Poses, after: _Poses) -> float:
    """Return the largest displacement of a visible hand relative to the neck, in metres."""
    steps_m = [0.0]
    for person_id in before.keys() & after.keys():
        pair = np.array([before[person_id], after[person_id]], np.float32)
        hands = pair[:, _HAND_INDICES, :3] - pair[:, [KEYPOINT_INDEX["neck"]], :3]
        is_visible = pair[:, _HAND_INDICES, 3].min(axis=0) >= MIN_VISIBLE_SCORE
        steps_m += np.linalg.norm(hands[1] - hands[0], axis=1)[is_visible].tolist()
    return max(steps_m)
