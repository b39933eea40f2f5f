"""Each HOG kernel against a plain reference implementation."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from depthsign.detect.hog.box_merging import merge_windows
from depthsign.detect.hog.cells import (
    FEATURE_SCALE,
    MAX_CELL_PX,
    NOISE_LEVELS,
    compute_cells,
    compute_tile_cells,
)
from depthsign.detect.hog.linear import FilterBank
from depthsign.detect.hog.pyramid import Pyramid
from depthsign.detect.hog.scanner import _verify_twice
from depthsign.detect.hog.templates import Proposals, Templates
from depthsign.detect.hog.verifier import apply_corrections, invert_corrections

generators = st.integers(0, 2**32).map(np.random.default_rng)


def compute_reference_cells(pixels, cell_px):
    pixels = pixels.astype(float)
    gradient_x, gradient_y = (
        pixels[1:-1, 2:] - pixels[1:-1, :-2],
        pixels[2:, 1:-1] - pixels[:-2, 1:-1],
    )
    angle = np.arctan2(gradient_y, gradient_x) / (2 * np.pi) * 18
    distance = abs((angle[..., None] - np.arange(18) + 9) % 18 - 9)
    votes = np.hypot(gradient_x, gradient_y)[..., None] * (1 - distance).clip(0)

    def compute_weights(length):
        centres = (np.arange(-1, length // cell_px + 1) + 0.5) * cell_px - 0.5
        weights = (1 - abs(np.arange(1, length - 1) - centres[:, None]) / cell_px).clip(0)
        weights[:, np.arange(1, length - 1) >= centres[-1]] = 0
        return weights

    signed = np.einsum("ry,cx,yxo->rco", *map(compute_weights, pixels.shape), votes, optimize=True)
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = (unsigned**2).sum(2)
    cells = np.zeros((len(signed) - 2, signed.shape[1] - 2, 32))
    for row, column, top, left in np.ndindex(*cells.shape[:2], 2, 2):
        block = energy[row + top : row + top + 2, column + left : column + left + 2].sum()
        norm = np.sqrt(block + (2 * NOISE_LEVELS * cell_px**2) ** 2)
        values = np.concatenate([signed[row + 1, column + 1], unsigned[row + 1, column + 1]])
        values = np.minimum(values / norm, 0.2)
        cells[row, column, :27] += values / 2
        cells[row, column, 27 + 2 * top + left] = values[18:].sum() / np.sqrt(18)
    return cells * FEATURE_SCALE


@given(generators, st.integers(2, MAX_CELL_PX), st.sampled_from([3, 40, 256]))
def test_cells_match_the_definition(rng, cell_px, levels):
    pixels = rng.integers(levels, size=rng.integers(cell_px + 1, 6 * cell_px, 2), dtype=np.uint8)
    errors = abs(compute_cells(pixels, cell_px) - compute_reference_cells(pixels, cell_px))
    assert errors.max() < 6 and errors.mean() < 1  # of 256; the angle is approximate


def test_the_strongest_gradients_do_not_overflow_the_largest_cell():
    stripes = (np.add.outer(np.arange(48), np.arange(48)) // 2 % 2 * 255).astype(np.uint8)
    assert (
        abs(
            compute_cells(stripes, MAX_CELL_PX) - compute_reference_cells(stripes, MAX_CELL_PX)
        ).max()
        < 2.5
    )


@given(generators, st.integers(2, 6))
def test_tiles_are_independent(rng, cell_px):
    tiles = rng.integers(256, size=rng.integers(1, 25, 3), dtype=np.uint8)
    separate = [compute_cells(tile, cell_px) for tile in tiles.transpose(1, 0, 2)]
    assert np.array_equal(compute_tile_cells(tiles, cell_px), separate)


@given(generators)
def test_correlated_and_gathered_filters_give_the_dot_product(rng):
    count, rows, columns = rng.integers(1, 8, 3)
    weights, biases = rng.normal(size=(count, rows, columns, 32)), rng.normal(size=count)
    grid = rng.integers(256, size=(rows + rng.integers(5), columns + rng.integers(9), 32))
    filters, grid = FilterBank(weights, biases), grid.astype(np.uint8)
    correlated = filters.correlate(grid)
    corners = np.array(list(np.ndindex(correlated.shape[1:])))
    expected = [(weights * grid[y : y + rows, x : x + columns]).sum((1, 2, 3)) for y, x in corners]
    gathered = filters.score_windows(grid, corners)
    assert gathered == pytest.approx(np.array(expected) / FEATURE_SCALE + biases, abs=0.02)
    assert np.array_equal(gathered, correlated.reshape(count, -1).T)


def test_filters_do_not_overflow():
    full = np.full((18, 18, 32), 255, np.uint8)
    total = FilterBank(np.ones((1, 18, 18, 32)), np.zeros(1)).correlate(full)
    assert total.item() == pytest.approx(full.sum() / FEATURE_SCALE, rel=1e-3)


@settings(max_examples=20)
@given(generators)
def test_peaks_are_the_local_maxima_and_their_cells_give_their_margin(rng):
    weights, zeros = rng.standard_normal((2, 3, 4, 32), np.float32), np.zeros(2, np.float32)
    templates = Templates(weights, zeros, zeros, 4, min_margin=-1.0)
    (peaks,) = templates.find_peaks(Pyramid(rng.integers(256, size=(40, 50), dtype=np.uint8), [1]))
    margins = np.pad(templates.filters.correlate(peaks.cells), 1, constant_values=-np.inf)[1:-1]
    expected = [
        (template, y, x)
        for template, y, x in np.ndindex(2, margins.shape[1] - 2, margins.shape[2] - 2)
        if -1 <= margins[template, y + 1, x + 1] == margins[template, y : y + 3, x : x + 3].max()
    ]
    assert peaks.corners.tolist() == [[y, x] for _, y, x in expected]
    windows = peaks.extract_windows(np.arange(len(expected)), weights.shape[1:])
    extracted = [
        templates.filters.correlate(w)[n[0]].item() for w, n in zip(windows, expected, strict=True)
    ]
    assert extracted == peaks.margins.tolist()


def test_a_plateau_has_one_peak():
    zero = np.zeros(1, np.float32)
    templates = Templates(np.ones((1, 3, 3, 32), np.float32), zero, zero, 4)
    assert len(templates.propose_windows(Pyramid(np.zeros((60, 60), np.uint8), [1]))[0]) == 1


def test_a_box_gains_from_repeats_and_from_confident_boxes_of_its_size():
    def score_first_box(*windows):
        rows = np.array(windows, float)
        boxes, scores = merge_windows(rows[:, :4], rows[:, 4], 100_000)
        return scores[boxes[:, 0].argmin()]

    weak, similar, dissimilar = (0, 0, 30, 30, 2), (99, 0, 32, 32, 9), (99, 0, 90, 90, 9)
    assert (
        score_first_box(weak)
        < score_first_box(weak, weak)
        < score_first_box(*[weak] * 3)
        == pytest.approx(2)
    )
    assert (
        score_first_box(weak, *[dissimilar] * 3)
        == score_first_box(weak)
        < score_first_box(weak, *[similar] * 3)
    )


@given(generators)
def test_patches_are_bilinear_samples_of_a_level_with_enough_detail(rng):
    pixels = rng.integers(256, size=rng.integers(1, 30, 2) * 2, dtype=np.uint8)
    pyramid = Pyramid(pixels, [1, 0.5])
    poses = rng.uniform([-9, -9, 3, -3], [70, 70, 40, 3], (4, 4)).astype(np.float32)
    patches = pyramid.extract_patches(poses, (8, 6)).transpose(1, 0, 2)
    for patch, (x, y, width, roll) in zip(patches, poses, strict=True):
        level = int(width / 2 >= 0.95 * 8)
        offsets = np.add.outer(1j * (np.arange(6) - 2.5), np.arange(8) - 3.5) * width / 8
        positions = (x + 1j * y + offsets * np.exp(1j * roll)) / 2**level - (0.5 + 0.5j)
        source = pyramid.levels[level].astype(float)
        expected = map_coordinates(
            source, [positions.imag, positions.real], order=1, mode="nearest"
        )
        assert abs(patch - expected).max() < 0.51


@given(generators)
def test_corrections_are_invertible(rng):
    targets = rng.uniform([0, 0, 20, -1], [99, 99, 90, 1], (5, 4)).astype(np.float32)
    errors = rng.normal(size=(5, 4))
    assert apply_corrections(invert_corrections(targets, errors), errors) == pytest.approx(
        targets, abs=1e-3
    )


def test_verification_penalizes_roll_by_one_log_odds_per_radian():
    verifier = SimpleNamespace(refine_poses=lambda _, poses: (np.zeros(len(poses)), poses))
    poses = np.array([[9, 9, 20, roll] for roll in (0, 0.5, -0.25)], np.float32)
    _, log_odds = _verify_twice(verifier, None, Proposals(poses, np.zeros(3), np.zeros(3)))
    assert log_odds[0] - log_odds == pytest.approx([0, 0.5, 0.25])
