"""Histograms of oriented gradients: 31 channels to a cell.

The channels are those of Felzenszwalb, Girshick, McAllester and Ramanan (2010): 18 signed and 9
unsigned orientations and 4 gradient energies. Unlike there, a pixel's vote is split between the
two nearest orientations as well as the four nearest cells, and values are rounded to bytes.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64
from numpy.typing import NDArray

from depthsign.detect.intrinsics import add_scaled_quad
from depthsign.detect.jit import compile_inline, compile_kernel

Cells = NDArray[np.uint8]

SIGNED_BINS = 18
UNSIGNED_BINS = 9
CHANNELS = 32
"""31 features, and a zero that makes a cell a whole number of vector registers."""
FEATURE_SCALE = 256
"""The byte value that represents 1."""
CLIP = 0.2
NOISE_LEVELS = 1.0
"""Gradients this weak are mostly noise, so normalization does not amplify them fully."""
MAX_CELL_PX = 12
CORNERS = 4
"""A pixel votes for the cells to its upper left, lower left, upper right and lower right.
A row of votes holds the upper and the lower cell of each column in turn, so those are adjacent."""
_RUN_PX, _STRIDE_PX = 512, 8


def compute_cells(pixels: NDArray[np.uint8], cell_px: int) -> Cells:
    """Compute the HOG cells of an image. A partial cell at an edge is dropped.

    Args:
        pixels: uint8 (height, width).
        cell_px: The side of a cell.

    Returns:
        uint8 (rows, columns, CHANNELS).
    """
    return compute_tile_cells(pixels[:, None, :], cell_px)[0]


def compute_tile_cells(tiles: NDArray[np.uint8], cell_px: int) -> Cells:
    """Compute the HOG cells of many small images.

    Args:
        tiles: uint8 (height, count, width). In this order each step runs along one long row,
            however narrow the images are.
        cell_px: The side of a cell.

    Returns:
        uint8 (count, rows, columns, CHANNELS).
    """
    height, count, width = tiles.shape
    rows, columns = height // cell_px, width // cell_px
    cells = np.empty((count, rows, columns, CHANNELS), np.uint8)
    if cells.size:
        _fill_cells(np.ascontiguousarray(tiles).reshape(height, -1), cell_px, cells)
    return cells


@compile_kernel
def _fill_cells(pixels: NDArray[np.uint8], cell_px: int, cells: Cells) -> None:
    """Process the image top to bottom, keeping only the histogram rows that a cell needs."""
    tiles, rows, columns, _ = cells.shape
    height, width = pixels.shape
    # A border of cells around each tile receives the votes that fall outside it.
    row_length = tiles * (columns + 2) + 1
    slots, phases = _compute_slots(width, tiles, columns, cell_px, row_length)
    weights = _compute_weights(cell_px)
    votes = np.zeros((SIGNED_BINS + 1, 2 * row_length + 2), float32)
    histograms = np.zeros((4, SIGNED_BINS + UNSIGNED_BINS, row_length), float32)
    energies = np.zeros((4, row_length), float32)
    norms = np.zeros((2, row_length), float32)
    planes = np.zeros((CHANNELS, row_length), float32)
    words = np.empty((CHANNELS // 4, row_length), uint32)
    indices, amounts = np.empty(width, uint32), np.empty((2, width), float32)
    epsilon = float32((2 * NOISE_LEVELS * cell_px**2) ** 2)

    for row in range(rows + 2):  # Row 0 is the border.
        top = row * cell_px - (cell_px + 1) // 2
        for y in range(max(top, 1), min(top + cell_px, height - 1) if row <= rows else 0):
            _compute_gradients(pixels[y - 1 : y + 2], slots, votes.shape[1], indices, amounts)
            _accumulate_votes(indices, amounts, phases, weights[y - top], votes)
        _pool_votes(votes, histograms[row % 4], histograms[(row + 1) % 4])
        _compute_energy(histograms[row % 4], energies[row % 4])
        _compute_block_norms(energies[(row - 1) % 4], energies[row % 4], epsilon, norms[row % 2])
        if row >= 2:
            _normalize_cells(
                histograms[(row - 1) % 4], norms[(row - 1) % 2], norms[row % 2], planes
            )
            _interleave_channels(planes, words, cells, row - 2)


@compile_inline
def _compute_slots(
    width: int, tiles: int, columns: int, cell_px: int, row_length: int
) -> tuple[NDArray[uint32], NDArray[uint32]]:
    """Return each pixel column's index in a row of votes, and in a row of weights."""
    tile_px = width // tiles
    slots = np.full(width, 2 * (row_length - 1), uint32)  # Unused: edge pixels have no gradient.
    phases = np.zeros(width, uint32)
    for x in range(1, tile_px - 1):
        left, phase = divmod(x + (cell_px + 1) // 2, cell_px)
        for tile in range(tiles if left <= columns else 0):
            slots[tile * tile_px + x] = 2 * (tile * (columns + 2) + left)
            phases[tile * tile_px + x] = CORNERS * phase
    return slots, phases


@compile_inline
def _compute_weights(cell_px: int) -> NDArray[float32]:
    """Return the bilinear weights of four cells, for each pixel between their centres."""
    weights = np.empty((cell_px, CORNERS * cell_px), float32)
    for y in range(cell_px):
        for x in range(cell_px):
            lower = (2 * y + 1 - cell_px % 2) / (2 * cell_px)
            right = (2 * x + 1 - cell_px % 2) / (2 * cell_px)
            for corner in range(CORNERS):
                weight_y = lower if corner % 2 else 1 - lower
                weights[y, CORNERS * x + corner] = weight_y * (right if corner // 2 else 1 - right)
    return weights


@compile_inline
def _compute_gradients(
    lines: NDArray[np.uint8],
    slots: NDArray[uint32],
    bin_stride: int,
    indices: NDArray[uint32],
    amounts: NDArray[float32],
) -> None:
    """For each pixel of the middle line, compute its vote's index and its two bins' amounts."""
    above, middle, below, first, second = lines[0], lines[1], lines[2], amounts[0], amounts[1]
    for x in range(len(middle) - 2):
        gradient_x = float32(int32(int32(middle[x + 2]) - int32(middle[x])))
        gradient_y = float32(int32(int32(below[x + 1]) - int32(above[x + 1])))
        magnitude = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
        angle = _compute_orientation(gradient_x, gradient_y)
        orientation = int32(angle)
        next_amount = magnitude * (angle - float32(orientation))
        indices[x] = orientation * bin_stride + slots[x + 1]
        first[x], second[x] = magnitude - next_amount, next_amount


@compile_inline
def _compute_orientation(gradient_x: float32, gradient_y: float32) -> float32:
    """Approximate arctan2 in bins, from 0 to under 18, to within a third of a degree."""
    abs_x, abs_y = abs(gradient_x), abs(gradient_y)
    ratio = min(abs_x, abs_y) / max(abs_x, abs_y, float32(1))
    angle = ratio * (float32(2.25) + float32(0.782) * (float32(1) - ratio))
    angle = float32(4.5) - angle if abs_y > abs_x else angle
    angle = float32(9) - angle if gradient_x < 0 else angle
    return float32(18) - angle if gradient_y < 0 else angle


@compile_inline
def _accumulate_votes(
    indices: NDArray[uint32],
    amounts: NDArray[float32],
    phases: NDArray[uint32],
    weights: NDArray[float32],
    votes: NDArray[float32],
) -> None:
    first, second, next_bin = amounts[0], amounts[1], votes[1:]
    # Adjacent pixels update overlapping memory; a stride avoids those store-to-load dependencies.
    for run in range(0, len(indices) - 2, _RUN_PX):
        end = min(run + _RUN_PX, len(indices) - 2)
        for start in range(run, run + _STRIDE_PX):
            for x in range(uint64(start), uint64(end), uint64(_STRIDE_PX)):
                index, phase = indices[x], phases[x + uint64(1)]
                add_scaled_quad(votes, index, weights, phase, first[x])
                add_scaled_quad(next_bin, index, weights, phase, second[x])


@compile_inline
def _pool_votes(votes: NDArray[float32], upper: NDArray[float32], lower: NDArray[float32]) -> None:
    """Move the votes into two rows of cells, which completes `upper` and starts `lower`."""
    wrapped, first = votes[SIGNED_BINS], votes[0]
    for slot in range(len(first)):
        first[slot] += wrapped[slot]
    for orientation in range(SIGNED_BINS):
        pairs, completed, started = votes[orientation], upper[orientation], lower[orientation]
        for x in range(len(completed) - 1):
            completed[x] += pairs[2 * x]
            started[x] = pairs[2 * x + 1]
    votes.reshape(-1)[:] = 0


@compile_inline
def _compute_energy(histogram: NDArray[float32], energy: NDArray[float32]) -> None:
    """Fill in the unsigned orientations, and the sum of their squares."""
    energy[:] = 0
    for orientation in range(UNSIGNED_BINS):
        forward, backward = histogram[orientation], histogram[orientation + UNSIGNED_BINS]
        unsigned = histogram[SIGNED_BINS + orientation]
        for x in range(len(energy)):
            both = unsigned[x] = forward[x] + backward[x]
            energy[x] += both * both


@compile_inline
def _compute_block_norms(
    upper: NDArray[float32], lower: NDArray[float32], epsilon: float32, norms: NDArray[float32]
) -> None:
    for x in range(len(norms) - 1):
        norms[x] = float32(1) / np.sqrt(upper[x] + upper[x + 1] + lower[x] + lower[x + 1] + epsilon)


@compile_inline
def _normalize_cells(
    histogram: NDArray[float32],
    above: NDArray[float32],
    below: NDArray[float32],
    planes: NDArray[float32],
) -> None:
    """Normalize each cell by its four blocks, clip, and sum over blocks or orientations."""
    count = len(above) - 2
    clip, half, texture = (
        float32(CLIP),
        float32(FEATURE_SCALE / 2),
        float32(FEATURE_SCALE / SIGNED_BINS**0.5),
    )
    for channel in range(SIGNED_BINS + UNSIGNED_BINS):
        values, plane = histogram[channel], planes[channel]
        for x in range(count):
            value = values[x + 1]
            upper = min(value * above[x], clip) + min(value * above[x + 1], clip)
            plane[x] = half * (
                upper + min(value * below[x], clip) + min(value * below[x + 1], clip)
            )
    for block in range(4):
        norms, plane = (
            (above if block < 2 else below)[block % 2 :],
            planes[SIGNED_BINS + UNSIGNED_BINS + block],
        )
        for x in range(count):
            total = float32(0)
            for channel in range(SIGNED_BINS, SIGNED_BINS + UNSIGNED_BINS):
                total += min(histogram[channel, x + 1] * norms[x], clip)
            plane[x] = texture * total


@compile_inline
def _interleave_channels(
    planes: NDArray[float32], words: NDArray[uint32], cells: Cells, row: int
) -> None:
    tiles, _, columns, _ = cells.shape
    for word in range(CHANNELS // 4):  # Four channels to a word.
        packed = words[word]
        a, b, c, d = (
            planes[4 * word],
            planes[4 * word + 1],
            planes[4 * word + 2],
            planes[4 * word + 3],
        )
        for x in range(len(packed)):
            packed[x] = (
                _round_to_byte(a[x])
                | _round_to_byte(b[x]) << 8
                | _round_to_byte(c[x]) << 16
                | _round_to_byte(d[x]) << 24
            )
    for tile in range(tiles):
        output = cells[tile, row].reshape(-1).view(uint32)
        for x in range(columns):
            for word in range(CHANNELS // 4):
                output[x * (CHANNELS // 4) + word] = words[word, uint64(tile * (columns + 2) + x)]


@compile_inline
def _round_to_byte(value: float32) -> int32:
    return int32(value + float32(0.5))
