"""Fuses the detections of one gesture in successive frames into one."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.detection import Detection

HALF_WEIGHT_DISTANCE = 0.1
"""The distance from the mean, in box widths, at which a detection's weight has halved."""
ITERATION_COUNT = 4


def compute_fusion_weights(
    centres: NDArray[np.float64], scores: NDArray[np.float64], box_width: float
) -> NDArray[np.float64]:
    """Compute weights that fall with a detection's distance from the weighted mean.

    Args:
        centres: (count, 2) box centres.
        scores: (count,) detection scores.
        box_width: The typical box width, in the units of `centres`.

    Returns:
        (count,) weights that sum to 1.
    """
    scores = np.maximum(scores, 1e-6)
    weights = scores / scores.sum()
    for _ in range(ITERATION_COUNT):
        distance_squared = ((centres - weights @ centres) ** 2).sum(axis=1)
        weights = scores / (1 + distance_squared / (HALF_WEIGHT_DISTANCE * box_width) ** 2)
        weights /= weights.sum()
    return weights


def fuse_detections(detections: list[Detection]) -> Detection:
    """Average the boxes, scores and positions of one gesture's detections.

    Args:
        detections: At least one, oldest first. Two shapes of one label have different boxes, so
            only those of the most frequent shape are averaged.

    Returns:
        The latest detection of that shape, with the weighted means.
    """
    shape = Counter(detection.shape for detection in detections).most_common(1)[0][0]
    detections = [detection for detection in detections if detection.shape == shape]
    rows = np.array(
        [(*item.box, item.score, *(item.position or (0, 0, 0))) for item in detections], float
    )
    centres, mean_width = compute_box_centre(rows[:, :4]), max(rows[:, 2].mean(), 1)
    weights = compute_fusion_weights(centres, rows[:, 4], mean_width)
    x, y, width, height, score, right, down, forward = (weights @ rows).tolist()
    latest, world_positions = detections[-1], [detection.world for detection in detections]
    return replace(
        latest,
        box=(x, y, width, height),
        score=score,
        position=latest.position and (right, down, forward),
        world=tuple((weights @ np.array(world_positions)).tolist())
        if all(world_positions)
        else latest.world,
    )
