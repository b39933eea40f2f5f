"""Non-maximum suppression, for every kind of model."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthsign.detect.jit import compile_kernel

Indices = NDArray[np.intp]


def suppress_overlaps(
    boxes: ArrayLike, scores: ArrayLike, max_iou: float = 0.3, max_coverage: float = 0.7
) -> list[Indices]:
    """Apply greedy non-maximum suppression.

    Args:
        boxes: (count, 4) x, y, width and height.
        scores: (count,) scores.
        max_iou: A box with a higher IoU with a better box is suppressed.
        max_coverage: The same for the fraction of the smaller box that lies inside the other.

    Returns:
        Groups of indices, best first. Each is a box that is kept, then those that it suppressed.
    """
    order = np.argsort(-np.asarray(scores), kind="stable")
    boxes = np.array(boxes, float, order="C").reshape(-1, 4)
    grouped, starts = _group_boxes(boxes, order, float(max_iou), float(max_coverage))
    return [grouped[start:end] for start, end in pairwise(starts.tolist())]


@compile_kernel
def _group_boxes(
    boxes: NDArray[np.float64], remaining: Indices, max_iou: float, max_coverage: float
) -> tuple[Indices, Indices]:
    """Return the indices in group order, and each group's start. Overwrites `remaining`."""
    grouped, starts = np.empty(len(remaining), np.intp), np.zeros(len(remaining) + 1, np.intp)
    group_count = grouped_count = 0
    while grouped_count < len(grouped):
        best, remaining_count = remaining[0], 0
        x, y, width, height = boxes[best, 0], boxes[best, 1], boxes[best, 2], boxes[best, 3]
        for index in remaining[: len(grouped) - grouped_count]:
            box = boxes[index]
            overlap_width = max(min(x + width, box[0] + box[2]) - max(x, box[0]), 0)
            overlap = overlap_width * max(min(y + height, box[1] + box[3]) - max(y, box[1]), 0)
            union = width * height + box[2] * box[3] - overlap
            smaller_area = min(width * height, box[2] * box[3])
            if index == best or overlap > max_iou * union or overlap > max_coverage * smaller_area:
                grouped[grouped_count], grouped_count = index, grouped_count + 1
            else:
                remaining[remaining_count], remaining_count = index, remaining_count + 1
        group_count += 1
        starts[group_count] = grouped_count
    return grouped, starts[: group_count + 1]
