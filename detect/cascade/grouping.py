"""Merges a cascade's windows into boxes, as OpenCV's `groupRectangles` does."""

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.jit import compile_inline, compile_kernel

TOLERANCE = 0.2
"""Windows are neighbours if their sides are all within this fraction of the smaller size."""


def group_windows(windows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Merge each connected component of neighbouring windows.

    Args:
        windows: (count, 4): x, y, width and height in pixels.

    Returns:
        The (groups, 4) mean boxes, and the (groups,) number of windows in each.
    """
    windows = windows[np.lexsort((windows[:, 0], windows[:, 1]))]
    _, group, counts = np.unique(
        _label_components(windows), return_inverse=True, return_counts=True
    )
    sums = np.stack([np.bincount(group, column) for column in windows.T], 1).astype(np.float32)
    return np.rint(sums * (1 / counts.astype(np.float32))[:, None]).astype(np.int64), counts


@compile_kernel
def _label_components(windows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return each window's component label. `windows` is sorted by y, then x."""
    parents = np.arange(len(windows))
    keys = (windows[:, 1] << 32) + windows[:, 0]
    for index in range(len(windows)):
        x, y, width, height = windows[index]
        max_gap = int(TOLERANCE * (width + height) * 0.5)
        other = index + 1
        while other < len(windows) and windows[other, 1] <= y + max_gap:
            x2, y2, width2, height2 = windows[other]
            if abs(x2 - x) > max_gap:  # Skip to the next window in range, in this row or the next.
                other = _search_sorted(keys, other, ((y2 + (x2 > x)) << 32) + x - max_gap)
                continue
            gap = max(
                abs(x2 - x), y2 - y, abs(x2 + width2 - x - width), abs(y2 + height2 - y - height)
            )
            if gap <= TOLERANCE * (min(width, width2) + min(height, height2)) * 0.5:
                parents[_find_root(parents, other)] = _find_root(parents, index)
            other += 1
    for index in range(len(windows)):
        parents[index] = _find_root(parents, index)
    return parents


@compile_inline
def _search_sorted(keys: NDArray[np.int64], low: int, key: int) -> int:
    high = len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@compile_inline
def _find_root(parents: NDArray[np.int64], index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@compile_kernel
def select_outer_boxes(
    boxes: NDArray[np.int64], counts: NDArray[np.int64], min_neighbors: int
) -> NDArray[np.bool_]:
    """Drop each group that lies inside a better supported one.

    Args:
        boxes: (groups, 4), from `group_windows`.
        counts: (groups,) window counts.
        min_neighbors: Only a group of more windows than this can drop another.

    Returns:
        A (groups,) mask of the groups to keep.
    """
    kept = np.ones(len(boxes), np.bool_)
    for outer in range(len(boxes)):
        if counts[outer] <= min_neighbors:
            continue
        x, y, width, height = boxes[outer]
        dx, dy = round(width * TOLERANCE), round(height * TOLERANCE)
        for inner in range(len(boxes)):
            left, top = boxes[inner, 0], boxes[inner, 1]
            if (
                y - dy <= top <= y + height + dy - boxes[inner, 3]
                and x - dx <= left <= x + width + dx - boxes[inner, 2]
                and inner != outer
                and (counts[outer] > max(3, counts[inner]) or counts[inner] < 3)
            ):
                kept[inner] = False
    return kept
