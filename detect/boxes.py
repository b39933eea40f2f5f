"""Box geometry. A box is x, y, width and height, and every function broadcasts over many."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def compute_box_centre(box: ArrayLike) -> NDArray[np.float64]:
    """Return the (..., 2) centres of (..., 4) boxes."""
    box = np.asarray(box, float)
    return box[..., :2] + box[..., 2:] / 2


def compute_iou(first: ArrayLike, second: ArrayLike) -> Any:
    """Return the (...) intersection over union of two (..., 4) arrays of boxes."""
    intersection, first_area, second_area = _compute_areas(first, second)
    return intersection / np.maximum(first_area + second_area - intersection, 1e-9)


def compute_coverage(first: ArrayLike, second: ArrayLike) -> Any:
    """Return the (...) fraction of the smaller box that lies inside the other."""
    intersection, first_area, second_area = _compute_areas(first, second)
    return intersection / np.maximum(np.minimum(first_area, second_area), 1e-9)


def _compute_areas(first: ArrayLike, second: ArrayLike) -> tuple[Any, Any, Any]:
    a, b = np.asarray(first, float), np.asarray(second, float)
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    sides = np.maximum(ends - np.maximum(a[..., :2], b[..., :2]), 0)
    return sides[..., 0] * sides[..., 1], a[..., 2] * a[..., 3], b[..., 2] * b[..., 3]
