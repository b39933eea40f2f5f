"""A tracked person in one frame."""

from dataclasses import dataclass
from typing import Any

from depthsign.detect.detection import Box, Keypoint, Position, round_keypoints

_PAIRED_JOINTS = ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle")
KEYPOINT_NAMES = (
    "head",
    "neck",
    "pelvis",
    *(f"{side}_{joint}" for joint in _PAIRED_JOINTS for side in ("left", "right")),
)
"""The row order of every keypoint array. Left and right are the person's own."""
KEYPOINT_INDEX = {name: index for index, name in enumerate(KEYPOINT_NAMES)}
MIRRORED_INDICES = (0, 1, 2, *(index + 1 if index % 2 else index - 1 for index in range(3, 17)))
"""The row order that swaps left and right."""
SKELETON_EDGES = (
    ("head", "neck"),
    ("neck", "pelvis"),
    *(
        edge
        for side in ("left", "right")
        for edge in (
            ("neck", f"{side}_shoulder"),
            (f"{side}_shoulder", f"{side}_elbow"),
            (f"{side}_elbow", f"{side}_wrist"),
            (f"{side}_wrist", f"{side}_hand"),
            ("pelvis", f"{side}_hip"),
            (f"{side}_hip", f"{side}_knee"),
            (f"{side}_knee", f"{side}_ankle"),
        )
    ),
)


@dataclass(frozen=True, slots=True)
class Person:
    """One person in one frame."""

    id: int
    """Counts from 1, and is never reused in a run."""
    score: float
    """The probability that this is a person."""
    box: Box
    position: Position
    """The pelvis, in metres in the camera's frame."""
    world: Position | None
    """The pelvis in metres from the floor below the camera: x forward, y left, z up.

    None while the floor is unknown.
    """
    keypoints: dict[str, Keypoint]
    """All of `KEYPOINT_NAMES`. A hidden keypoint is still estimated, with a low score."""

    def to_dict(self, source: str, frame_number: int, time_s: float) -> dict[str, Any]:
        """Build the JSON object that `depthsign track` prints.

        Args:
            source: The recording's path or the camera's name.
            frame_number: The frame's number.
            time_s: The frame's time in seconds.

        Returns:
            The fields, rounded to millimetres and whole pixels.
        """
        return {
            "source": source,
            "frame": frame_number,
            "time": round(time_s, 3),
            "person": self.id,
            "score": round(self.score, 3),
            "box": [round(value) for value in self.box],
            "position": [round(value, 3) for value in self.position],
            "world": self.world and [round(value, 3) for value in self.world],
            "keypoints": round_keypoints(self.keypoints),
        }
