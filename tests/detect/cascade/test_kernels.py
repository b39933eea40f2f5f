"""Each cascade kernel against a plain reference implementation."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse.csgraph import connected_components

from depthsign import InputError
from depthsign.detect.cascade.downscaling import downscale_image
from depthsign.detect.cascade.grouping import group_windows, select_outer_boxes
from depthsign.detect.cascade.search import CascadeSearch
from depthsign.training.cascade.haar_features import IntegralImages, sample_features
from depthsign.training.cascade.stage import BINS, _find_best_split
from support.random_cascades import (
    compute_reference_features,
    compute_reference_passes,
    generate_cascade,
)

generators = st.integers(0, 2**32).map(np.random.default_rng)


def find_reference_hits(cascade, level, step):
    windows = sliding_window_view(level, cascade.window[::-1])[::step, ::step]
    passes = compute_reference_passes(cascade, windows.reshape(-1, *windows.shape[2:]))
    passes = passes.reshape(-1, *windows.shape[:2])
    flat, hits = windows[..., 1:-1, 1:-1].std((2, 3)) <= 10, []
    for row in range(len(windows)):
        column = 0
        while column < windows.shape[1]:
            if not flat[row, column]:
                if passes[:, row, column].all():
                    hits.append([column * step, row * step])
                column += not passes[0, row, column]  # OpenCV skips the next window.
            column += 1
    return hits


@settings(max_examples=40)
@given(generators, st.sampled_from([1, 2]), st.sampled_from([(12, 12), (170, 29), (15, 1101)]))
def test_scan_matches_the_reference(rng, step, shape):
    cascade = generate_cascade(rng, depth=rng.integers(1, 5), tilted=bool(rng.integers(2)))
    level = rng.integers(256, size=shape, dtype=np.uint8)
    level[:, 14:27] = 100 + level[:, 14:27] // 8  # Near the flatness threshold.
    assert CascadeSearch(cascade).find_level_hits(level, step).tolist() == find_reference_hits(
        cascade, level, step
    )


@given(generators, st.sampled_from([1, 1.1, 2, 4, 1.1**7]) | st.floats(1, 9))
def test_downscaling_matches_opencv_exactly(rng, scale):
    image = rng.integers(256, size=rng.integers(9, 700, 2), dtype=np.uint8)
    level = downscale_image(image, np.float32(scale))
    expected = cv2.resize(image, level.shape[::-1], interpolation=cv2.INTER_LINEAR_EXACT)
    assert np.array_equal(level, expected)


def test_integral_overflow_in_a_large_image_is_harmless():
    rng = np.random.default_rng(0)
    search, level = CascadeSearch(generate_cascade(rng)), np.full((3000, 3000), 255, np.uint8)
    level[-40:, -40:] = rng.integers(256, size=(40, 40))
    crop_hits = search.find_level_hits(level[-60:, -60:].copy(), 2)
    assert len(crop_hits) and np.array_equal(search.find_level_hits(level, 2), crop_hits + 2940)


def test_too_many_hits_are_rejected():
    rng = np.random.default_rng(0)
    cascade = generate_cascade(rng)
    search = CascadeSearch(replace(cascade, stage_thresholds=cascade.stage_thresholds - 99))
    noise = rng.integers(256, size=(3000, 3000), dtype=np.uint8)
    with pytest.raises(InputError, match="--min-size"):
        search.find_windows(noise, 1.1)


@given(generators)
def test_groups_are_connected_components(rng):
    count = rng.integers(1, 80)
    windows = np.hstack([rng.integers(-5, 40, (count, 2)), rng.integers(18, 30, (count, 2))])
    sides = np.hstack([windows[:, :2], windows[:, :2] + windows[:, 2:]])
    max_gap = 0.2 * np.minimum(windows[:, None, 2:], windows[:, 2:]).sum(2) * 0.5
    groups, group = connected_components(abs(sides[:, None] - sides).max(2) <= max_gap)
    boxes, counts = group_windows(windows)
    assert len(boxes) == groups
    for members in (windows[group == number] for number in range(groups)):
        assert ((abs(boxes - members.mean(0)).max(1) <= 0.5) & (counts == len(members))).any()


def test_a_group_within_a_better_supported_one_is_dropped():
    boxes = np.array([[0, 0, 100, 100], [10, 10, 30, 30], [60, 60, 30, 30], [110, 0, 30, 30]])
    assert select_outer_boxes(boxes, np.array([9, 5, 12, 4]), 3).tolist() == [
        True,
        False,
        True,
        True,
    ]
    assert select_outer_boxes(boxes, np.array([3, 2, 2, 2]), 3).all()


@settings(max_examples=10)
@given(generators)
def test_training_features_match_the_reference(rng):
    windows = rng.integers(256, size=(9, 7, 12), dtype=np.uint8)
    features = sample_features((12, 7), 50, True, rng)
    assert IntegralImages.from_windows(windows).compute_features(features) == pytest.approx(
        compute_reference_features(features, windows), abs=1e-5
    )


@settings(max_examples=20)
@given(generators)
def test_best_split_minimizes_squared_error(rng):
    bin_indices, signs = rng.integers(BINS, size=(rng.integers(1, 8), 40)), rng.choice([1, -1], 40)
    weights = rng.random(40, np.float32)

    def compute_error(row, edge):
        sides = [side for side in (bin_indices[row] < edge, bin_indices[row] >= edge) if side.any()]
        means = [np.average(signs[side], weights=weights[side]) for side in sides]
        return sum(weights[s] @ (signs[s] - m) ** 2 for s, m in zip(sides, means, strict=True))

    bins = (bin_indices + BINS * (signs < 0)).astype(np.uint8)
    _, row, edge = _find_best_split(bins, np.arange(40, dtype=np.uint32), weights)
    min_error = min(compute_error(*choice) for choice in np.ndindex(len(bin_indices), BINS))
    assert compute_error(row, edge) == pytest.approx(min_error, rel=1e-4)


def test_a_cascade_without_stages_passes_each_window_once():
    cascade = generate_cascade(np.random.default_rng(0), depth=1, tilted=False)
    search = CascadeSearch(cascade)
    search._stages = search._stages[:0]  # as in the first round of training
    level = np.random.default_rng(0).integers(256, size=(170, 29), dtype=np.uint8)
    (width, height), hits = cascade.window, search.find_level_hits(level, 1)
    assert hits.tolist() == [[x, y] for y in range(171 - height) for x in range(30 - width)]
