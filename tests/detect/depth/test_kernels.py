"""Each depth kernel against a slow reference implementation."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import depthsign
from depthsign.detect.depth import scan
from depthsign.detect.depth.scan import Forest, PaddedDepth, compute_forest_scores
from depthsign.detect.depth.template import Geometry
from depthsign.training.depth import boosting
from depthsign.training.synthetic.raster import draw_triangles

seeds = st.integers(0, 10_000)
GEOMETRY = Geometry("X", "cross", 1.336, 0.4, (0.05, -0.02), (0.7, 0.5), 0.1, grid=8)


def make_block_frame(rng, shape=(48, 64)):
    """A wall with blocks in front of it, and some missing readings."""
    depth = np.full(shape, 3000)
    for _ in range(6):
        y, x = rng.integers(0, shape)
        depth[y : y + rng.integers(4, 14), x : x + rng.integers(4, 14)] = rng.integers(900, 2600)
    depth += rng.integers(-9, 10, shape)
    return depthsign.Frame(depth * (rng.random(shape) > 0.03), 70)


def make_random_forest(rng, trees, rejection_threshold):
    return Forest(
        rng.integers(0, 65, (trees, 7, 2)).astype(np.uint16),
        rng.integers(-60, 60, (trees, 7)).astype(np.int16),
        rng.integers(-4, 5, (trees, 8)).astype(np.float32),
        np.full(trees, rejection_threshold, np.float32),
    )


def compute_reference_score(window, forest):
    score = 0
    for pairs, thresholds, leaves, rejection_threshold in zip(*forest, strict=True):
        node = 0
        while node < len(thresholds):
            first, second = window[pairs[node]].astype(int)
            node = 2 * node + (2 if first - second > thresholds[node] else 1)
        score += leaves[node - len(thresholds)]
        if score < rejection_threshold:
            return -np.inf
    return score


@given(seeds)
def test_windows_hold_the_depth_around_their_anchor(seed):
    frame = make_block_frame(np.random.default_rng(seed))
    padded = PaddedDepth.from_frame(frame)
    anchors = padded.find_anchors(0.5, 4)[::7]
    extended = np.pad(
        np.where(frame.depth, frame.depth, 65535).astype(int), 99, constant_values=65535
    )
    for (x, y, mm, _), window in zip(
        anchors, padded.sample_windows(anchors, GEOMETRY.offsets), strict=True
    ):
        exact = (x - 1, y - 1) + GEOMETRY.probes_m * frame.focal * 1000 / mm
        is_unambiguous = (abs(exact % 1 - 0.5) > 0.02).all(
            axis=1
        )  # fixed point may round these either way
        columns, rows = np.rint(exact).astype(int).T + 99
        expected = ((extended[rows, columns] - mm + 254) // 2).clip(0, 255)
        assert (window == expected)[is_unambiguous].all()


@given(seeds)
def test_anchors_are_unique_pixels_within_the_depth_range(seed):
    frame = make_block_frame(np.random.default_rng(seed))
    x, y, mm, _ = PaddedDepth.from_frame(frame).find_anchors(1.2, 2.8).T
    assert (frame.depth[y - 1, x - 1] == mm).all()
    assert ((mm >= 1200) & (mm <= 2800)).all()
    assert len(set(zip(x, y, strict=True))) == len(x)


@pytest.mark.parametrize("distance_m", [0.6, 1.0, 2.0, 3.9])
def test_a_post_has_anchors_every_few_centimetres_and_a_slanted_wall_none(distance_m):
    wall = 1000 / np.linspace(1 / 4.4, 1 / 4.9, 640) * np.ones((480, 1))
    assert not len(PaddedDepth.from_frame(depthsign.Frame(wall, 575)).find_anchors(0.5, 6))
    side = round(0.2 * 575 / distance_m)
    wall[140 : 140 + side, 220 : 220 + side] = 1000 * distance_m
    count = len(PaddedDepth.from_frame(depthsign.Frame(wall, 575)).find_anchors(0.5, 4))
    assert 0.5 < count / (0.2 / scan.ANCHOR_STEP_M) ** 2 < 1.4


@settings(max_examples=15)
@given(seeds, st.sampled_from([5, 40, 130]))
def test_the_scan_and_training_give_a_window_one_score(seed, trees):
    rng = np.random.default_rng(seed)
    padded, forest = (
        PaddedDepth.from_frame(make_block_frame(rng)),
        make_random_forest(rng, trees, -12),
    )
    anchors = padded.find_anchors(0.5, 4)[::9]
    windows = padded.sample_windows(anchors, GEOMETRY.offsets)
    expected = np.array([compute_reference_score(window, forest) for window in windows])
    assert (compute_forest_scores(windows, forest) == expected).all()
    passed, scores = padded.scan_anchors(anchors, GEOMETRY.offsets, forest)
    is_kept = expected > -np.inf
    assert (passed == anchors[is_kept]).all()
    assert (scores == expected[is_kept]).all()


@given(seeds)
def test_selection_keeps_the_best_few_of_each_cluster(seed):
    rng = np.random.default_rng(seed)
    clusters = rng.integers(0, 40, 200)
    anchors = np.c_[clusters * 200 + rng.integers(0, 9, 200), [(50, 2000, 0)] * 200].astype(
        np.int32
    )
    scores = rng.random(200).astype(np.float32)
    expected = [
        index
        for index in np.argsort(-scores)
        if (scores[clusters == clusters[index]] > scores[index]).sum() < scan.MAX_CLUSTER_SIZE
    ]
    chosen, leaders = PaddedDepth(np.zeros((3, 3), np.uint16), 500).select_candidates(
        anchors, scores, 0.2
    )
    assert chosen.tolist() == expected
    assert leaders.tolist() == [np.argmax(scores * (clusters == clusters[i])) for i in expected]


@settings(max_examples=15)
@given(seeds)
def test_a_node_takes_the_split_with_the_least_squared_error(seed):
    rng = np.random.default_rng(seed)
    windows, signs = rng.integers(0, 256, (200, 65), np.uint8), rng.choice([-1, 1], 200)
    candidates = rng.integers(0, 65, (1, 6, 2)).astype(np.uint16)
    totals = np.c_[np.ones(200), signs].astype(np.float32)

    def compute_gain(pair, threshold):
        right = windows[:, pair[0]].astype(int) - windows[:, pair[1]] > threshold
        return sum(signs[side].sum() ** 2 / (side.sum() + 2) for side in (right, ~right))

    [pair], [threshold] = boosting.find_best_splits(windows, np.arange(200), totals, candidates)
    best = max(
        compute_gain(pair, threshold)
        for pair in candidates[0]
        for threshold in boosting.SPLIT_THRESHOLDS
    )
    assert compute_gain(pair, threshold) == pytest.approx(best)


@given(seeds)
def test_a_triangle_is_drawn_where_rays_hit_it(seed):
    corners = np.random.default_rng(seed).uniform((-1, -1, 1), (1, 1, 3), (3, 3))
    drawn = np.zeros((24, 32), np.float32)
    draw_triangles(drawn, corners, np.array([[0, 1, 2], [0, 2, 1]], np.int32), 20.0, 16.0, 12.0)
    rows, columns = np.mgrid[:24, :32] + 0.5
    rays = np.stack([(columns - 16) / 20, (rows - 12) / 20, np.ones_like(rows)], axis=-1)
    barycentric = rays @ np.linalg.inv(corners)
    expected = np.where(barycentric.min(axis=-1) > 0, barycentric.sum(axis=-1), 0)
    assert drawn == pytest.approx(expected, abs=1e-4)


def test_no_kernel_reads_out_of_bounds_on_degenerate_frames(tmp_path):
    program = """
import numpy as np, depthsign
detector, rng = depthsign.Detector(far=20, near=0), np.random.default_rng(0)
for shape in [(1, 1), (1, 300), (300, 1), (2, 2), (97, 131)]:
    for focal in (20, 100, 20_000):
        blocks = rng.integers(0, 3000, (40, 40)).repeat(8, 0).repeat(8, 1)[: shape[0], : shape[1]]
        for depth in (blocks, np.full(shape, 65535), rng.integers(0, 65536, shape)):
            detector.detect(depthsign.Frame(depth.astype(np.uint16), focal))
"""
    bounds_environment = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, "-c", program], env=os.environ | bounds_environment, check=True)
