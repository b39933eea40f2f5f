"""Keypoint tracks of a stick figure, for tests that need no frames."""

import numpy as np

from depthsign.detect.person import KEYPOINT_INDEX, KEYPOINT_NAMES
from depthsign.training.recordings.tracks import Track

FPS = 15
REST, RAISED, OUT, ACROSS = (-0.22, 0.6, 0), (-0.3, -0.55, 0), (-0.75, 0, 0), (0.2, 0, -0.45)
"""Positions of the right hand relative to the neck, in metres with y down."""
_LEFT_SIDE = {
    "head": (0, -0.2),
    "neck": (0, 0),
    "pelvis": (0, 0.5),
    "shoulder": (0.18, 0),
    "elbow": (0.2, 0.3),
    "wrist": (0.22, 0.53),
    "hand": (0.22, 0.6),
    "hip": (0.1, 0.5),
    "knee": (0.1, 0.95),
    "ankle": (0.1, 1.35),
}


def create_track(keyframes, x_m=0.0, z_m=2.5):
    """`keyframes` are (seconds, right hand position); the hand moves linearly between them."""
    key_times, hands = zip(*keyframes, strict=True)
    numbers = np.arange(round(key_times[-1] * FPS) + 1)
    times, count = numbers / FPS, len(numbers)
    body = np.array([(*_LEFT_SIDE[name.rpartition("_")[2]], 0) for name in KEYPOINT_NAMES])
    body[[name.startswith("right") for name in KEYPOINT_NAMES], 0] *= -1
    points = np.tile(body, (count, 1, 1))
    hand = np.stack([np.interp(times, key_times, axis) for axis in np.transpose(hands)], axis=1)
    shoulder = body[KEYPOINT_INDEX["right_shoulder"]]
    for joint, fraction in {"elbow": 0.5, "wrist": 0.88, "hand": 1}.items():
        points[:, KEYPOINT_INDEX[f"right_{joint}"]] = shoulder + fraction * (hand - shoulder)
    points += np.random.default_rng(0).normal(0, 0.008, points.shape) + np.array([x_m, 0, z_m])
    boxes = np.tile([320 + 500 * (x_m - 0.4) / z_m, 0, 400 / z_m, 480], (count, 1))
    scores = np.ones((count, len(KEYPOINT_NAMES)))
    log_odds, focals = np.full((count, 3), -9.0), np.full(count, 500.0)
    return Track(numbers, times, points, scores, log_odds, boxes, focals, np.zeros(count))


def create_hold(hand, **position):
    """A track that holds `hand` in frames 30 to 60, and ends at frame 90."""
    times, hands = (0, 1.5, 2, 4, 4.5, 6), (REST, REST, hand, hand, REST, REST)
    return create_track(list(zip(times, hands, strict=True)), **position)
