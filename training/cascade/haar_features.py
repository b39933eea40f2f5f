"""Candidate Haar features, and their values on training windows."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.cascade.classifier import compute_corners
from depthsign.detect.cascade.kernel import MIN_DEVIATION
from depthsign.detect.jit import compile_kernel

# Each pattern is a grid of equal cells (columns, rows), whose whole has weight -1, and the blocks
# of cells (column, row, columns, rows, weight) that balance it.
_PATTERNS = (
    ((2, 1), [(1, 0, 1, 1, 2)]),
    ((1, 2), [(0, 1, 1, 1, 2)]),
    ((3, 1), [(1, 0, 1, 1, 3)]),
    ((1, 3), [(0, 1, 1, 1, 3)]),
    ((2, 2), [(0, 0, 1, 1, 2), (1, 1, 1, 1, 2)]),
)


class Features(NamedTuple):
    """Rows of the `Cascade` arrays of the same names."""

    rects: NDArray[np.int64]
    weights: NDArray[np.float32]
    tilted: NDArray[np.bool_]

    def select_rows(self, rows: Any) -> Features:
        """Return the features at `rows`."""
        return Features(self.rects[rows], self.weights[rows], self.tilted[rows])


def sample_features(
    window: tuple[int, int], count: int, tilted: bool, rng: np.random.Generator
) -> Features:
    """Sample edge, line and diagonal features uniformly from those that fit in a window.

    Args:
        window: The width and height in pixels.
        count: The number of features.
        tilted: Whether to include features rotated by 45°.
        rng: The random generator.

    Returns:
        The features.
    """
    shapes, spans, probabilities = _enumerate_shapes(window, tilted)
    indices = rng.choice(len(spans), count, p=probabilities)
    features = shapes.select_rows(indices)
    features.rects[:, :, :2] += rng.integers(spans[indices])[:, None]
    features.rects[features.weights == 0] = 0
    return features


@cache
def _enumerate_shapes(
    window: tuple[int, int], tilted: bool
) -> tuple[Features, NDArray[np.int64], NDArray[np.float64]]:
    """Return each pattern at each size at the origin, its range of positions, and its weight."""
    rects, weights, tilted_flags, spans = [], [], [], []
    for is_tilted in range(1 + tilted):
        for (columns, rows), blocks in _PATTERNS:
            cells = [(0, 0, columns, rows, -1), *blocks, (0, 0, 0, 0, 0)][:3]
            for extra_width, extra_height in np.ndindex(window[0] // columns, window[1] // rows):
                parts = np.array(cells)[:, :4] * np.tile([extra_width + 1, extra_height + 1], 2)
                width, height = parts[0, 2:]
                if is_tilted:  # The pattern's x axis points down right, and its y axis down left.
                    x, y = parts[:, :2].T
                    parts[:, 0], parts[:, 1] = height + x - y, x + y
                    width = height = width + height
                if width <= window[0] and height <= window[1]:
                    rects.append(parts)
                    weights.append([cell[4] for cell in cells])
                    tilted_flags.append(bool(is_tilted))
                    spans.append((window[0] - width + 1, window[1] - height + 1))
    position_counts = np.prod(spans, axis=1)
    shapes = Features(np.array(rects), np.array(weights, np.float32), np.array(tilted_flags))
    return shapes, np.array(spans), position_counts / position_counts.sum()


def compute_deviations(windows: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Return the (count,) standard deviations of windows, without their border pixels."""
    return np.asarray(windows[:, 1:-1, 1:-1].std(axis=(1, 2)))


def drop_flat_windows(windows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return those of the (count, height, width) windows that the scan does not skip as flat."""
    return windows[compute_deviations(windows) > MIN_DEVIATION]


@dataclass(frozen=True)
class IntegralImages:
    """Integral images, one window to a column, so that a feature is a weighted sum of rows."""

    window: tuple[int, int]
    cells: NDArray[np.int32]
    scales: NDArray[np.float32]

    @classmethod
    def from_windows(cls, windows: NDArray[np.uint8]) -> Self:
        """Integrate uint8 (count, height, width) windows."""
        count, height, width = windows.shape
        cells = np.empty((count, 2, height + 1, width + 1), np.int32)
        for index, pixels in enumerate(windows):
            cells[index, 0], _, cells[index, 1] = cv2.integral3(pixels)
        scales = 1 / ((width - 2) * (height - 2) * compute_deviations(windows))
        return cls((width, height), cells.reshape(count, -1).T.copy(), scales.astype(np.float32))

    def select_windows(self, columns: NDArray[np.intp]) -> IntegralImages:
        """Return the windows at the indices `columns`."""
        return IntegralImages(self.window, self.cells.take(columns, axis=1), self.scales[columns])

    def concatenate_windows(self, other: IntegralImages) -> IntegralImages:
        """Return these windows followed by those of `other`."""
        cells = np.hstack([self.cells, other.cells])
        return IntegralImages(self.window, cells, np.concatenate([self.scales, other.scales]))

    def compute_features(self, features: Features) -> NDArray[np.float32]:
        """Return the (features, windows) values that the scan compares with a node's threshold."""
        x, y = np.moveaxis(compute_corners(features.rects, features.tilted), -1, 0)
        y = y + features.tilted[:, None, None] * (self.window[1] + 1)
        rows = np.ascontiguousarray(y * (self.window[0] + 1) + x)
        return _evaluate_features(self.cells, self.scales, rows, features.weights)


@compile_kernel
def _evaluate_features(
    cells: NDArray[np.int32],
    scales: NDArray[np.float32],
    rows: NDArray[np.int64],
    weights: NDArray[np.float32],
) -> NDArray[np.float32]:
    values = np.zeros((len(rows), len(scales)), np.float32)
    for feature in range(len(rows)):
        line = values[feature]
        for rect in range(3 if weights[feature, 2] else 2):
            corners, weight = rows[feature, rect], weights[feature, rect]
            a, b, c, d = cells[corners[0]], cells[corners[1]], cells[corners[2]], cells[corners[3]]
            for index in range(len(line)):
                line[index] += weight * np.float32(
                    np.int32(a[index] - b[index] - c[index] + d[index])
                )
        for index in range(len(line)):
            line[index] *= scales[index]
    return values
