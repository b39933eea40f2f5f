"""What a per-person recognizer reports for one frame."""

import math
from typing import NamedTuple

import numpy as np

from depthsign.detect.detection import Hand
from depthsign.detect.gestures.coordinates import Array


class Observation(NamedTuple):
    """A gesture of one person, before it is located in the image."""

    label: str
    score: float
    rows: list[int]
    """The keypoints that the detection's box encloses."""
    hand: Hand | None = None
    pointer: tuple[float, float] | None = None
    pressed: bool | None = None


def convert_to_score(log_odds: float) -> float:
    """Map log odds relative to a threshold to a score from 0 to 1, with 0.5 at the threshold."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def compute_log_odds(logits: Array) -> Array:
    """Compute each class's log odds against all other classes.

    Args:
        logits: (..., classes) softmax inputs. Class 0 is "no gesture".

    Returns:
        (..., classes - 1) log odds of the classes after the first, within about 30 of zero.
    """
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=float) + 1e-13
    return np.log(weights / (weights.sum(axis=-1, keepdims=True) - weights))[..., 1:]
