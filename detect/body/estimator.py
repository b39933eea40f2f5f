"""Runs the body network on one window, and decodes its outputs.

The network returns maps and logits. The maps have one cell for each 4x4 window cells, and four
groups of 17 channels: a keypoint's heat map logit, then the offset from the cell's centre to that
keypoint, right, down and behind. The logits are indexed by the constants below.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from depthsign.detect.body import window
from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.body.decoding import find_candidates, select_skeleton
from depthsign.detect.model import BUILT_IN_DIRECTORY
from depthsign.detect.person import KEYPOINT_INDEX
from depthsign.detect.runtime import Network

MODEL_PATH = BUILT_IN_DIRECTORY / "body.onnx"
NECK = KEYPOINT_INDEX["neck"]
GESTURE_SHAPES = ("cross", "hands", "arms")
PRESENCE_LOGIT, GESTURE_LOGITS, VISIBILITY_LOGITS, LOGIT_COUNT = 0, slice(1, 4), slice(4, 21), 21
MAP_CELL_M = 4 * window.CELL_M
MAP_OFFSET_UNITS_M = np.array([0.1, 0.1, 0.25])

_UNKNOWN_POINTS = np.full((len(KEYPOINT_INDEX), 3), np.nan)
_rows, _columns = np.mgrid[: window.HEIGHT // 4, : window.WIDTH // 4] + 0.5
MAP_CENTRES_M = np.stack(
    [
        _columns * MAP_CELL_M - window.NECK_COLUMN * window.CELL_M,
        _rows * MAP_CELL_M - window.NECK_ROW * window.CELL_M,
        np.zeros_like(_rows),
    ]
)
"""(3, rows, columns): the window coordinates of each map cell."""


class BodyEstimate(NamedTuple):
    """The body network's result for one window."""

    points: Array
    """(17, 3) metres in the camera's frame, never mirrored."""
    scores: Array
    """(17,) probabilities that each keypoint is visible and correctly located."""
    presence: float
    """The probability that a person's neck is near the window's origin."""
    gesture_log_odds: Array
    """(3,), in the order of `GESTURE_SHAPES`."""


@cache
def _load_network() -> Network:
    return Network(MODEL_PATH.read_bytes())


def estimate_body(
    depth_mm: Array, camera: Camera, neck: Array, down: Array, previous: BodyEstimate | None = None
) -> BodyEstimate:
    """Estimate the keypoints of the person whose neck is near a point.

    Args:
        depth_mm: (height, width) uint16 depth image.
        camera: The image's intrinsics.
        neck: (3,) expected neck in metres, within about 0.3 m of the true one.
        down: (3,) unit direction of gravity in the camera's frame.
        previous: The same person a moment earlier, who decides between similar heat map peaks.

    Returns:
        The estimate; its `presence` is low if nobody is there.
    """
    pose = window.Window.from_neck(neck, down)
    maps, logits = _load_network().compute_outputs(pose.sample_codes(depth_mm, camera)[None, None])
    coordinates, masses = find_candidates(maps[0], MAP_CENTRES_M, MAP_OFFSET_UNITS_M)
    candidates = pose.to_camera_coordinates(coordinates.reshape(-1, 3)).reshape(coordinates.shape)
    expected = previous.points + (neck - previous.points[NECK]) if previous else _UNKNOWN_POINTS
    points, peak_masses = select_skeleton(candidates, masses, expected)
    probabilities = 0.5 + 0.5 * np.tanh(0.5 * logits[0])
    return BodyEstimate(
        points,
        peak_masses * probabilities[VISIBILITY_LOGITS],
        float(probabilities[PRESENCE_LOGIT]),
        logits[0, GESTURE_LOGITS],
    )
