"""An image pyramid, and upright patches sampled from it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy import float32, int32, uint32
from numpy.typing import NDArray

from depthsign.detect.jit import compile_inline, compile_kernel
from depthsign.detect.photo import GrayImage

Poses = NDArray[np.float32]
"""(count, 4) windows: centre x, centre y and width in image pixels, and roll in radians."""

MIN_RESOLUTION = 0.95
"""A patch is sampled from the smallest level with at least this many pixels per patch pixel."""


def convert_poses_to_boxes(poses: Poses, aspect: float) -> NDArray[np.float64]:
    """Return the (count, 4) axis-aligned boxes of `poses`; `aspect` is width over height."""
    sides = poses[:, 2:3] * [1, 1 / aspect]
    return np.hstack([poses[:, :2] - sides / 2, sides])


def scale_poses(poses: Poses, factor: float) -> Poses:
    """Return `poses` with each window scaled by `factor` about its centre."""
    return poses * np.array([1, 1, factor, 1], np.float32)


class Pyramid:
    """`levels[i]` is the image scaled by `zooms[i]`. The zooms must decrease."""

    def __init__(self, pixels: GrayImage, zooms: Sequence[float]) -> None:
        self.zooms = np.array(zooms, float)
        self.size = pixels.shape[::-1]
        self._sizes = np.maximum(np.rint(np.outer(self.zooms, self.size)), 1).astype(np.int64)
        # All levels share one buffer, so that one kernel call can sample from any of them.
        self._starts = np.concatenate([[0], self._sizes.prod(1).cumsum()])
        self._buffer = np.zeros(self._starts[-1] + 1, np.uint8)  # Pixels are read in pairs.
        self._pairs = np.ndarray(len(self._buffer) - 1, "<u2", self._buffer, strides=1)
        self.levels: list[GrayImage] = []
        for (width, height), start in zip(self._sizes.tolist(), self._starts, strict=False):
            # Bilinear scaling is fast, and does not alias for a factor under 2.
            while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
                half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
                pixels = np.asarray(cv2.resize(pixels, half))
            level = self._buffer[start : start + width * height].reshape(height, width)
            cv2.resize(pixels, (width, height), level)
            self.levels.append(level)

    def extract_patches(self, poses: Poses, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Resample windows upright.

        Args:
            poses: (count, 4) windows.
            size: The patch's width and height in pixels.

        Returns:
            uint8 (height, count, width).
        """
        required_zooms = MIN_RESOLUTION * size[0] / poses[:, 2]
        level = np.maximum(np.searchsorted(-self.zooms, -required_zooms, side="right") - 1, 0)
        tiles = np.empty((size[1], len(poses), size[0]), np.uint8)
        _sample_patches(
            self._pairs, self._starts[level], self._sizes[level], self.size, poses, tiles
        )
        return tiles


@compile_kernel
def _sample_patches(
    pairs: NDArray[np.uint16],
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
    image_size: tuple[int, int],
    poses: Poses,
    tiles: NDArray[np.uint8],
) -> None:
    """Sample bilinearly, replicating the border. Only the middle loop is scalar.

    `pairs` holds each pixel with its right neighbour, so that two loads fetch four pixels.
    """
    rows, count, columns = tiles.shape
    area = rows * columns
    offsets_x = (np.arange(area) % columns - (columns - 1) / 2).astype(float32)
    offsets_y = (np.arange(area) // columns - (rows - 1) / 2).astype(float32)
    indices, corners = np.empty(area, uint32), np.empty(area, uint32)
    weights_x, weights_y = np.empty(area, float32), np.empty(area, float32)
    patch = np.empty(area, np.uint8)
    for tile in range(count):
        width, height = sizes[tile, 0], sizes[tile, 1]
        scale_x, scale_y = width / image_size[0], height / image_size[1]
        step, roll = poses[tile, 2] / columns * scale_x, poses[tile, 3]
        cos, sin = float32(step * math.cos(roll)), float32(step * math.sin(roll))
        centre_x, centre_y = (
            float32(poses[tile, 0] * scale_x - 0.5),
            float32(poses[tile, 1] * scale_y - 0.5),
        )
        last_x, last_y = float32(width - 1), float32(height - 1)
        last_left, last_top = int32(max(width - 2, 0)), int32(max(height - 2, 0))
        for i in range(area):
            x = centre_x + cos * offsets_x[i] - sin * offsets_y[i]
            y = centre_y + sin * offsets_x[i] + cos * offsets_y[i]
            x = min(x, last_x) if x > 0 else float32(0)  # NaN becomes 0 too.
            y = min(y, last_y) if y > 0 else float32(0)
            left, top = min(int32(x), last_left), min(int32(y), last_top)
            indices[i] = top * width + left
            weights_x[i], weights_y[i] = x - float32(left), y - float32(top)
        level = pairs[starts[tile] :]
        next_row = level[width * min(height - 1, 1) :]
        for i in range(area):
            corners[i] = level[indices[i]] | next_row[indices[i]] << 16
        for i in range(area):
            packed, weight = int32(corners[i]), weights_x[i]
            upper = _interpolate_linearly(
                _extract_byte(packed, 0), _extract_byte(packed, 1), weight
            )
            lower = _interpolate_linearly(
                _extract_byte(packed, 2), _extract_byte(packed, 3), weight
            )
            patch[i] = int32(_interpolate_linearly(upper, lower, weights_y[i]) + float32(0.5))
        for row in range(rows):
            output, line = tiles[row, tile], patch[row * columns :]
            for column in range(columns):
                output[column] = line[column]


@compile_inline
def _extract_byte(packed: int32, index: int) -> float32:
    return float32(int32(packed >> 8 * index & 255))


@compile_inline
def _interpolate_linearly(first: float32, second: float32, weight: float32) -> float32:
    return first + (second - first) * weight
