"""The inputs and outputs of the network that recognizes the built-in movements.

The network classifies the left arm only. The right arm is classified as the left arm of the mirror
image, so both hands behave identically.
"""

import numpy as np

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    HANDS,
    HEAD,
    NECK,
    PELVIS,
    SHOULDERS,
    Array,
)

SAMPLE_RATE_HZ = 20
WINDOW_LENGTH = 63
"""The receptive field, in samples."""
CLASSES = ("none", "swipe_left", "swipe_right", "wave", "circle_cw", "circle_ccw", "push")
MIRRORED_CLASSES = (0, 2, 1, 3, 5, 4, 6)
"""For each class, the index of its mirror image."""

_POSITION_ROWS = np.array([HEAD, PELVIS, *SHOULDERS, *ELBOWS, *HANDS])
_VELOCITY_ROWS = np.array([NECK, ELBOWS[0], *HANDS])
INPUT_COUNT = 3 * (len(_POSITION_ROWS) + len(_VELOCITY_ROWS))


def compute_network_inputs(coordinates: Array) -> Array:
    """Compute the positions and velocities that the network reads.

    Args:
        coordinates: (batch, samples + 1, 17, 3) body coordinates at `SAMPLE_RATE_HZ`.

    Returns:
        (batch, samples, INPUT_COUNT) float32, of about unit size.
    """
    moving = coordinates.take(_VELOCITY_ROWS, axis=2)
    velocities = np.clip((moving[:, 1:] - moving[:, :-1]) * SAMPLE_RATE_HZ, -6, 6)
    inputs = np.concatenate([3 * coordinates[:, 1:].take(_POSITION_ROWS, axis=2), velocities], 2)
    return inputs.reshape(*inputs.shape[:2], INPUT_COUNT)
