"""Decides whether a 3-D array is (frames, height, width) or (height, width, frames)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SENSOR_ASPECT_RATIOS = (4 / 3, 16 / 9, 848 / 480, 16 / 10, 512 / 424, 640 / 576, 224 / 172)
_MIN_SIDE = 16
_MAX_INSPECTED_ELEMENTS = 32 << 20
"""A larger array is loaded for inspection only if its shape suggests that frames come last."""


def is_frames_last(
    shape: tuple[int, ...], load_array: Callable[[], NDArray[Any]], default: bool
) -> bool:
    """Find the time axis from the shape or, if that is inconclusive, from the values.

    Args:
        shape: The lengths of the three axes.
        load_array: Returns the array.
        default: The format's convention, used if the shape and the values are inconclusive.

    Returns:
        True for (height, width, frames).
    """
    first_score, last_score = _score_frame_size(*shape[1:]), _score_frame_size(*shape[:2])
    if min(shape[:2]) < _MIN_SIDE or (first_score == 2 > last_score and not default):
        return False
    if last_score or default or math.prod(shape) <= _MAX_INSPECTED_ELEMENTS:
        # Most of a scene is static, so values vary far less over time than across the image.
        sample = load_array()[tuple(slice(None, None, max(side // 32, 1)) for side in shape)]
        sample = np.nan_to_num(sample.astype(float), posinf=0, neginf=0)
        first, middle, last = (sample.std(axis).mean() for axis in range(3))
        if 2 * last < min(first, middle) or 2 * first < min(middle, last):
            return bool(last < first)
    return last_score - first_score + default > (0 if default else 1)


def _score_frame_size(height: int, width: int) -> int:
    """2 for a depth sensor's aspect ratio, 1 for a portrait or square version, otherwise 0."""
    ratio = max(height, width) / min(height, width)
    if any(abs(ratio / sensor_ratio - 1) < 0.004 for sensor_ratio in _SENSOR_ASPECT_RATIOS):
        return 2 if width > height else 1
    return int(height == width)
