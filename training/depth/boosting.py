"""Gentle boosting of decision trees on the difference between two probes of a window."""

import numpy as np
from numpy.random import Generator

from depthsign.detect.depth.scan import Array, Forest, accumulate_scores, compute_forest_scores
from depthsign.detect.jit import compile_kernel

_STEPS = np.array([1, 3, 6, 10, 15, 21, 29, 39, 52, 68, 88, 110, 126, 160, 210])
SPLIT_THRESHOLDS = np.concatenate([-_STEPS[::-1] - 1, [0], _STEPS]).astype(np.int16)
"""The thresholds tried on a difference. They are dense near 0, to resolve a forearm on a chest."""
_BIN_INDICES = np.searchsorted(SPLIT_THRESHOLDS, np.arange(-255, 256)).astype(np.uint8)
_BATCH_SIZE = 16
"""Trees fitted to one weighted sample of the examples, before all examples are scored again."""


def create_empty_forest(tree_depth: int) -> Forest:
    """Create a forest without trees.

    Args:
        tree_depth: The depth of the trees that will be appended.

    Returns:
        A forest that scores every window 0.
    """
    node_count = 2**tree_depth - 1
    return Forest(
        np.empty((0, node_count, 2), np.uint16),
        np.empty((0, node_count), np.int16),
        np.empty((0, node_count + 1), np.float32),
        np.empty(0, np.float32),
    )


def _concatenate_forests(forests: list[Forest]) -> Forest:
    return Forest(*(np.concatenate(parts) for parts in zip(*forests, strict=True)))


def disable_early_rejection(forest: Forest) -> Forest:
    """Remove the rejection thresholds.

    Args:
        forest: Any forest.

    Returns:
        The same trees, which give every window a finite score.
    """
    return forest._replace(rejection_thresholds=np.full_like(forest.rejection_thresholds, -np.inf))


def boost_forest(
    rng: Generator,
    forest: Forest,
    classes: tuple[Array, Array],
    tree_count: int,
    *,
    learning_rate: float,
    sample_count: int,
    candidate_count: int,
) -> tuple[Forest, Array]:
    """Append trees that separate the positive windows from the negative ones.

    An example's weight is the logistic function of its error rather than the exponential, so that
    a few mislabelled examples cannot dominate.

    Args:
        rng: The random generator.
        forest: The trees so far.
        classes: The positive and the negative windows, each (n, probes) uint8.
        tree_count: The number of trees to append.
        learning_rate: The factor on each leaf value.
        sample_count: Examples, drawn by weight, that choose a tree's splits. About three times as
            many of each class set its leaves.
        candidate_count: Probe pairs tried at each node.

    Returns:
        The extended forest, whose new trees reject nothing, and the (n,) score of each positive
        window without early rejection.
    """
    forests = [forest]
    scores = [compute_forest_scores(w, disable_early_rejection(forest)) for w in classes]
    for fitted_count in range(0, tree_count, _BATCH_SIZE):
        samples = [
            _sample_rows(rng, _compute_logistic(-sign * class_scores), 3 * sample_count)
            for sign, class_scores in zip((1, -1), scores, strict=True)
        ]
        (positive_rows, _), (negative_rows, _) = samples
        windows = np.concatenate([classes[0][positive_rows], classes[1][negative_rows]])
        batch_scores = np.concatenate([scores[0][positive_rows], scores[1][negative_rows]])
        importance = np.concatenate([weights for _, weights in samples])
        signs = np.repeat([1.0, -1.0], [len(positive_rows), len(negative_rows)])
        batch = []
        for _ in range(min(_BATCH_SIZE, tree_count - fitted_count)):
            weights = importance * _compute_logistic(-signs * batch_scores)
            weights[signs > 0] *= weights[signs < 0].sum() / weights[signs > 0].sum()
            candidates_shape = forest.split_thresholds.shape[1], candidate_count
            tree = _fit_tree(
                rng, windows, signs, weights, learning_rate, sample_count, candidates_shape
            )
            accumulate_scores(windows, batch_scores, tree)
            batch.append(tree)
        forests.append(_concatenate_forests(batch))
        for class_windows, class_scores in zip(classes, scores, strict=True):
            accumulate_scores(class_windows, class_scores, forests[-1])
    return _concatenate_forests(forests), scores[0]


def _compute_logistic(values: Array) -> Array:
    return 1 / (1 + np.exp(-values.astype(float).clip(-60, 60)))


def _sample_rows(rng: Generator, weights: Array, count: int) -> tuple[Array, Array]:
    """Draw about `count` rows by weight; return their indices and inverse probabilities."""
    scale = count / weights.sum()
    for _ in range(3):  # probabilities saturate at 1, so rescale to keep the expected count
        scale *= count / np.minimum(weights * scale, 1).sum()
    probabilities = np.minimum(weights * scale, 1)
    rows = np.flatnonzero(rng.random(len(weights)) < probabilities)
    return rows, 1 / probabilities[rows]


def _fit_tree(
    rng: Generator,
    windows: Array,
    targets: Array,
    weights: Array,
    learning_rate: float,
    sample_count: int,
    candidates_shape: tuple[int, int],
) -> Forest:
    """Fit one regression tree. `candidates_shape` is (nodes, candidate pairs per node)."""
    leaf_count = candidates_shape[0] + 1
    rows, importance = _sample_rows(rng, weights, sample_count)
    row_weights = weights[rows] * importance
    totals = np.stack([row_weights, row_weights * targets[rows]], axis=1) / row_weights.mean()
    candidates = _sample_probe_pairs(rng, windows.shape[1] - 1, candidates_shape)
    pairs, cuts = find_best_splits(windows, rows, totals.astype(np.float32), candidates)
    # With each leaf's index as its value, scoring a window gives the leaf that it reaches.
    index_leaves = np.arange(leaf_count, dtype=np.float32)[None]
    tree = Forest(pairs[None], cuts[None], index_leaves, np.full(1, -np.inf, np.float32))
    leaf_indices = compute_forest_scores(windows, tree).astype(np.intp)
    # The added constant shrinks the value of a leaf with little weight towards zero.
    leaf_weights = np.bincount(leaf_indices, weights, leaf_count) + weights.sum() / 2000
    values = learning_rate * np.bincount(leaf_indices, weights * targets, leaf_count) / leaf_weights
    return tree._replace(leaf_values=values[None].astype(np.float16).astype(np.float32))


def _sample_probe_pairs(rng: Generator, probe_count: int, shape: tuple[int, int]) -> Array:
    """Pair grid probes, mostly central, with near probes, distant probes or the anchor."""
    side = round(probe_count**0.5)
    first = (side * rng.beta(1.6, 1.6, (*shape, 2))).astype(int).clip(0, side - 1)
    spread = rng.choice([1.5, 3, 6, 12], (*shape, 1)) * side / 32
    second = np.rint(first + spread * rng.standard_normal(first.shape)).clip(0, side - 1)
    pairs = np.stack([first, second], axis=2) @ (side, 1)
    pairs[rng.random(shape) < 0.15, 1] = probe_count
    return pairs.astype(np.uint16)


@compile_kernel
def find_best_splits(
    windows: Array, rows: Array, totals: Array, candidates: Array
) -> tuple[Array, Array]:
    """Choose the split with the least weighted squared error at each node of one tree.

    Args:
        windows: (n, probes) uint8.
        rows: (m,) indices of the windows to use.
        totals: (m, 2) float32: each row's weight, and its weight times its target.
        candidates: (nodes, candidates, 2) uint16 probe pairs.

    Returns:
        The (nodes, 2) pairs and the (nodes,) thresholds.
    """
    node_count, candidate_count, _ = candidates.shape
    pairs, cuts = np.zeros((node_count, 2), np.uint16), np.zeros(node_count, np.int16)
    row_nodes = np.zeros(len(rows), np.int32)
    histogram = np.empty((candidate_count, len(SPLIT_THRESHOLDS) + 1, 2), np.float32)
    for node in range(node_count):
        members, probes = np.flatnonzero(row_nodes == node), candidates[node]
        histogram[:] = 0
        for member in members:
            window, weight, moment = windows[rows[member]], totals[member, 0], totals[member, 1]
            for index in range(candidate_count):
                difference = np.int32(window[probes[index, 0]]) - np.int32(window[probes[index, 1]])
                bin_index = _BIN_INDICES[np.uint64(difference + 255)]
                histogram[index, bin_index, 0] += weight
                histogram[index, bin_index, 1] += moment
        total_weight, total_moment = histogram[0, :, 0].sum(), histogram[0, :, 1].sum()
        best_gain = -1.0
        for index in range(candidate_count):
            left_weight = left_moment = 0.0
            for bin_index in range(len(SPLIT_THRESHOLDS)):
                left_weight += histogram[index, bin_index, 0]
                left_moment += histogram[index, bin_index, 1]
                gain = left_moment**2 / (left_weight + 2)
                gain += (total_moment - left_moment) ** 2 / (total_weight - left_weight + 2)
                if gain > best_gain:
                    best_gain, cuts[node] = gain, SPLIT_THRESHOLDS[bin_index]
                    pairs[node, 0], pairs[node, 1] = probes[index, 0], probes[index, 1]
        for member in members:
            window = windows[rows[member]]
            difference = np.int32(window[pairs[node, 0]]) - np.int32(window[pairs[node, 1]])
            row_nodes[member] = 2 * node + 1 + (difference > cuts[node])
    return pairs, cuts
