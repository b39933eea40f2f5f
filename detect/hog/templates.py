"""The proposal stage: linear templates correlated with every level of a pyramid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from depthsign.detect.hog.cells import Cells, compute_cells
from depthsign.detect.hog.linear import FilterBank
from depthsign.detect.hog.network import CellNetwork
from depthsign.detect.hog.pyramid import Poses, Pyramid
from depthsign.detect.jit import compile_kernel
from depthsign.detect.photo import GrayImage

MAX_TRUNCATION = 1 / 3
"""A window may extend past the image by this fraction of its shorter side."""
MAX_WINDOW_SCALE = 1.9
"""The largest window relative to the image, which an object may overfill."""


class Proposals(NamedTuple):
    """The peaks of all levels."""

    poses: Poses
    margins: NDArray[np.float32]
    prefilter_log_odds: NDArray[np.float32]


@dataclass(frozen=True)
class Peaks:
    """The windows of one level whose margin is a local maximum."""

    poses: Poses
    margins: NDArray[np.float32]
    prefilter_log_odds: NDArray[np.float32]
    """Relative to the prefilter's threshold; 0 without a prefilter."""
    corners: NDArray[np.int64]
    """Row and column in `cells`."""
    cells: Cells

    def extract_windows(self, indices: NDArray[np.intp], shape: tuple[int, ...]) -> Cells:
        """Return the (len(indices), *shape) cell windows of the peaks at `indices`."""
        if not len(indices):
            return np.empty((0, *shape), np.uint8)
        rows, columns = self.corners[indices].T
        return sliding_window_view(self.cells, shape)[rows, columns, 0]


@dataclass(frozen=True)
class Templates:
    """Linear SVMs of one size, each for the object at one roll."""

    weights: NDArray[np.float32]
    """(templates, rows, columns, CHANNELS)."""
    biases: NDArray[np.float32]
    rolls: NDArray[np.float32]
    """Radians, clockwise."""
    cell_px: int
    min_margin: float = -math.inf
    """A window with a lower margin is not a peak."""
    prefilter: CellNetwork | None = None
    """Reads the same cells as the templates. A peak that it scores under 0 is dropped."""

    @cached_property
    def filters(self) -> FilterBank:
        """The templates, quantized for the integer kernels."""
        return FilterBank(self.weights, self.biases)

    @property
    def size(self) -> tuple[int, int]:
        """The window's width and height in pixels."""
        return self.weights.shape[2] * self.cell_px, self.weights.shape[1] * self.cell_px

    def compute_zooms(
        self, shape: tuple[int, ...], first_zoom: float, scale_factor: float
    ) -> list[float]:
        """List the pyramid's zooms, down to the one with the largest window.

        Args:
            shape: The image's rows and columns.
            first_zoom: The zoom of the largest level.
            scale_factor: The ratio between consecutive levels.

        Returns:
            The zooms, in decreasing order.
        """
        last_zoom = max(self.size[0] / shape[1], self.size[1] / shape[0]) / MAX_WINDOW_SCALE
        level_count = math.floor(math.log(first_zoom / last_zoom, scale_factor)) + 1
        return [first_zoom / scale_factor**step for step in range(level_count)]

    def find_peaks(self, pyramid: Pyramid, first_level: int = 0) -> Iterator[Peaks]:
        """Yield the peaks of each level of `pyramid`, from `first_level` on."""
        for level in pyramid.levels[first_level:]:
            grid = compute_cells(self._pad_level(level), self.cell_px)
            positions, margins = _find_local_maxima(self.filters.correlate(grid), self.min_margin)
            log_odds = np.zeros_like(margins)
            if self.prefilter:
                log_odds = self.prefilter.predict_at_corners(grid, positions[:, 1:])[:, 0]
                passed = log_odds >= 0
                positions, margins, log_odds = positions[passed], margins[passed], log_odds[passed]
            scale_x, scale_y = pyramid.size[0] / level.shape[1], pyramid.size[1] / level.shape[0]
            poses = _compute_poses(
                positions, self.rolls, self.cell_px, self.size, self._border_px, (scale_x, scale_y)
            )
            yield Peaks(poses, margins, log_odds, positions[:, 1:], grid)

    def propose_windows(self, pyramid: Pyramid, first_level: int = 0) -> Proposals:
        """Return the peaks of all levels from `first_level` on, without their cells."""
        no_poses = np.empty((0, 4), np.float32)
        levels = [(no_poses, no_poses[:, 0], no_poses[:, 0])]
        levels += [
            (p.poses, p.margins, p.prefilter_log_odds)
            for p in self.find_peaks(pyramid, first_level)
        ]
        return Proposals(*map(np.concatenate, zip(*levels, strict=True)))

    @cached_property
    def _border_px(self) -> int:
        return round(min(self.weights.shape[1:3]) * MAX_TRUNCATION) * self.cell_px

    def _pad_level(self, level: GrayImage) -> GrayImage:
        padding = self._border_px
        bottom, right = (padding + -side % self.cell_px for side in level.shape)
        return np.asarray(
            cv2.copyMakeBorder(level, padding, bottom, padding, right, cv2.BORDER_REPLICATE)
        )


@compile_kernel
def _compute_poses(
    positions: NDArray[np.int64],
    rolls: NDArray[np.float32],
    cell_px: int,
    size: tuple[int, int],
    border_px: int,
    scales: tuple[float, float],
) -> Poses:
    """Convert (count, 3) templates, rows and columns of a padded level to poses in the image."""
    poses = np.empty((len(positions), 4), np.float32)
    for index in range(len(positions)):
        poses[index, 0] = (positions[index, 2] * cell_px + size[0] / 2 - border_px) * scales[0]
        poses[index, 1] = (positions[index, 1] * cell_px + size[1] / 2 - border_px) * scales[1]
        poses[index, 2], poses[index, 3] = size[0] * scales[0], rolls[positions[index, 0]]
    return poses


@compile_kernel
def _find_local_maxima(
    margins: NDArray[np.float32], min_margin: float
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Find each template's 3x3 maxima. Of equal neighbours, only the first can be one."""
    templates, rows, columns = margins.shape
    max_count = templates * ((rows + 1) // 2) * ((columns + 1) // 2)
    positions, peak_margins = np.empty((max_count, 3), np.int64), np.empty(max_count, np.float32)
    # Three rows with a border, so that the comparisons have no branches and vectorize.
    lines = np.empty((3, columns + 2), np.float32)
    is_peak = np.zeros(columns + -columns % 8, np.uint8)
    words, threshold, count = is_peak.view(np.uint64), np.float32(min_margin), 0
    for template in range(templates):
        lines[:] = -np.inf
        for row in range(-1, rows):
            above, line, below = lines[(row + 2) % 3], lines[(row + 3) % 3], lines[(row + 1) % 3]
            source = margins[template, min(row + 1, rows - 1)]
            for x in range(columns):
                below[x + 1] = source[x] if row + 1 < rows else np.float32(-np.inf)
            if row < 0:
                continue
            for x in range(columns):
                earlier = max(max(above[x], above[x + 1]), max(above[x + 2], line[x]))
                later = max(max(below[x], below[x + 1]), max(below[x + 2], line[x + 2]))
                is_peak[x] = (line[x + 1] > earlier) & (line[x + 1] >= max(later, threshold))
            for word in range(len(words)):
                flags = words[word]
                while flags:
                    column = 8 * word + np.int64(trailing_zeros(flags)) // 8
                    positions[count, 0], positions[count, 1] = template, row
                    positions[count, 2], peak_margins[count] = column, line[column + 1]
                    count, flags = count + 1, flags & flags - np.uint64(1)
    return positions[:count].copy(), peak_margins[:count].copy()
