"""Measures how much of a gesture's box is covered by something nearer to the camera."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Detection
from depthsign.detect.frame import Frame

GRID_SHAPE = (48, 64)
OCCLUDER_MARGIN_M = 0.3
"""An occluder is at least this much nearer than the gesture, which excludes the signer's arms."""


def sample_depth_grid(frame: Frame) -> NDArray[np.uint16]:
    """Subsample a frame to the few pixels that the aggregator needs.

    Args:
        frame: A frame of any size.

    Returns:
        Millimetres at the centres of a `GRID_SHAPE` grid of cells.
    """
    return frame.depth.take(_compute_grid_indices(frame.depth.shape))


@lru_cache(8)
def _compute_grid_indices(frame_shape: tuple[int, int]) -> NDArray[np.intp]:
    rows, columns = (
        (2 * np.arange(count) + 1) * size // (2 * count)
        for count, size in zip(GRID_SHAPE, frame_shape, strict=True)
    )
    return rows[:, None] * frame_shape[1] + columns


def compute_occluded_fraction(
    detection: Detection, depth_grid: NDArray[np.uint16], frame_shape: tuple[int, ...]
) -> float:
    """Compute the fraction of a detection's box that shows an occluder.

    Args:
        detection: The gesture as it was last detected.
        depth_grid: The current frame, from `sample_depth_grid`.
        frame_shape: That frame's (height, width) in pixels.

    Returns:
        0 to 1. Pixels without a reading are not occluders.
    """
    x, y, width, height = detection.box
    rows, columns = (
        slice(max(int(start * count / size), 0), max(math.ceil(end * count / size), 0))
        for start, end, count, size in zip(
            (y, x), (y + height, x + width), GRID_SHAPE, frame_shape, strict=True
        )
    )
    depths_mm = depth_grid[rows, columns]
    if detection.position is None or not depths_mm.size:
        return 0.0
    limit_mm = 1000 * (detection.position[2] - OCCLUDER_MARGIN_M)
    return int(np.count_nonzero((depths_mm > 0) & (depths_mm < limit_mm))) / depths_mm.size
