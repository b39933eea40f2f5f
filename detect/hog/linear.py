"""Dot products of weights and cell windows, for the templates and the cell networks.

The sums are in integers. That is twice as fast as floats, and a window gets exactly the same
score whether it is extracted or scanned in place.
"""

import numpy as np
from numpy import int32
from numpy.typing import NDArray

from depthsign.detect.hog.cells import FEATURE_SCALE, Cells
from depthsign.detect.intrinsics import (
    DOT_BLOCK_SIZE,
    WIDENED_BYTES,
    compute_dot_block,
    widen_bytes,
)
from depthsign.detect.jit import compile_inline, compile_kernel

CELL_BYTES = WIDENED_BYTES
BLOCK_WINDOWS = BLOCK_FILTERS = DOT_BLOCK_SIZE


class FilterBank:
    """Linear functions of a window of cells; `weights` is (filters, rows, columns, CHANNELS)."""

    def __init__(self, weights: NDArray[np.floating], biases: NDArray[np.floating]) -> None:
        self.count, self.rows, self.columns, _ = weights.shape
        # Column by column, as the kernels arrange the cells.
        flattened = weights.transpose(0, 2, 1, 3).reshape(self.count, -1).astype(float)
        scales = (
            np.maximum(abs(flattened).max(1) / 32_000, abs(flattened).sum(1) * 255 / 2e9) + 1e-30
        )
        padding = -self.count % BLOCK_FILTERS
        self._weights = np.pad(np.rint(flattened / scales[:, None]), ((0, padding), (0, 0))).astype(
            np.int16
        )
        self._scales = (scales / FEATURE_SCALE).astype(np.float32)
        self._biases = biases.astype(np.float32)

    def correlate(self, cells: Cells) -> NDArray[np.float32]:
        """Apply each filter at every position.

        Args:
            cells: (rows, columns, CHANNELS).

        Returns:
            float32 (filters, window rows, window columns).
        """
        rows, columns = cells.shape[0] - self.rows + 1, cells.shape[1] - self.columns + 1
        sums = np.empty((self.count, max(rows, 0), max(columns, 0)), np.float32)
        if sums.size:
            _correlate_filters(
                np.ascontiguousarray(cells), self._weights, self._scales, self._biases, sums
            )
        return sums

    def score_windows(self, cells: Cells, corners: NDArray[np.int64]) -> NDArray[np.float32]:
        """Apply each filter at some positions.

        Args:
            cells: (rows, columns, CHANNELS).
            corners: (count, 2): the top row and left column of windows that lie inside `cells`.

        Returns:
            float32 (count, filters).
        """
        sums = np.empty((len(corners), self.count), np.float32)
        cells, corners = np.ascontiguousarray(cells), np.ascontiguousarray(corners)
        _score_corners(cells, corners, self.rows, self._weights, self._scales, self._biases, sums)
        return sums


@compile_kernel
def _correlate_filters(
    cells: Cells,
    weights: NDArray[np.int16],
    scales: NDArray[np.float32],
    biases: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    filter_count, rows, position_count = sums.shape
    columns, window_rows = cells.shape[1], len(cells) - rows + 1
    column_stride = window_rows * CELL_BYTES
    # In a strip one window high, stored column by column, every window is contiguous.
    # Each row is written once: moving the strip's start by a cell moves every column up by one.
    strip = np.zeros((columns + BLOCK_WINDOWS) * column_stride + len(cells) * CELL_BYTES, np.int16)
    block = np.empty((BLOCK_FILTERS, BLOCK_WINDOWS), int32)
    for last_row in range(len(cells)):
        _copy_cells(cells, last_row, 0, columns, strip, last_row * CELL_BYTES, column_stride)
        row = last_row - window_rows + 1
        for position in range(0, position_count if row >= 0 else 0, BLOCK_WINDOWS):
            for first_filter in range(0, filter_count, BLOCK_FILTERS):
                start = row * CELL_BYTES + position * column_stride
                compute_dot_block(
                    strip, start, column_stride, weights[first_filter:], weights.shape[1], block
                )
                for filter_index in range(
                    first_filter, min(first_filter + BLOCK_FILTERS, filter_count)
                ):
                    for offset in range(min(BLOCK_WINDOWS, position_count - position)):
                        total = np.float32(block[filter_index - first_filter, offset])
                        sums[filter_index, row, position + offset] = (
                            total * scales[filter_index] + biases[filter_index]
                        )


@compile_kernel
def _score_corners(
    cells: Cells,
    corners: NDArray[np.int64],
    window_rows: int,
    weights: NDArray[np.int16],
    scales: NDArray[np.float32],
    biases: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    (windows, filter_count), length = sums.shape, weights.shape[1]
    column_stride = window_rows * CELL_BYTES
    strip = np.zeros(BLOCK_WINDOWS * length, np.int16)
    block = np.empty((BLOCK_FILTERS, BLOCK_WINDOWS), int32)
    for window in range(0, windows, BLOCK_WINDOWS):
        batch_size = min(BLOCK_WINDOWS, windows - window)
        for offset in range(batch_size):
            top, left = corners[window + offset, 0], corners[window + offset, 1]
            for y in range(window_rows):
                destination = offset * length + y * CELL_BYTES
                _copy_cells(
                    cells, top + y, left, length // column_stride, strip, destination, column_stride
                )
        for first_filter in range(0, filter_count, BLOCK_FILTERS):
            compute_dot_block(strip, 0, length, weights[first_filter:], length, block)
            for filter_index in range(
                first_filter, min(first_filter + BLOCK_FILTERS, filter_count)
            ):
                for offset in range(batch_size):
                    total = np.float32(block[filter_index - first_filter, offset])
                    sums[window + offset, filter_index] = (
                        total * scales[filter_index] + biases[filter_index]
                    )


@compile_inline
def _copy_cells(
    cells: Cells,
    row: int,
    left: int,
    count: int,
    strip: NDArray[np.int16],
    destination: int,
    column_stride: int,
) -> None:
    for x in range(count):
        widen_bytes(
            cells,
            (row * cells.shape[1] + left + x) * CELL_BYTES,
            strip,
            destination + x * column_stride,
        )
