"""One stage of a cascade, by Gentle AdaBoost (Friedman, Hastie and Tibshirani, 2000).

Viola and Jones sort every feature's values. Here a stage draws a sample of the features and puts
their values in bins once, so that each split costs one addition for each feature and window.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.jit import compile_kernel
from depthsign.detect.parallel import map_in_order
from depthsign.training.cascade.haar_features import Features, IntegralImages, sample_features
from depthsign.training.ranges import check_range

BINS = 64
BINNED_DEVIATIONS = 2.5
"""The bins span this many standard deviations on each side of a feature's mean."""
KEPT_WEIGHT_FRACTION = 0.98
"""A split is chosen on the heaviest windows, which hold this fraction of the weight."""
MAX_TREES = 100
CHUNK_FEATURES = 500


@dataclass(frozen=True)
class StageGoals:
    """The targets and settings of each stage. The field names are keys in a model file."""

    hit_rate: float = 0.995
    false_alarm_rate: float = 0.5
    """The minimum fraction of positives, and the maximum of negatives, that the stage passes."""
    samples: int = 2000
    """The number of positives, and of negatives, that it is trained on."""
    tree_depth: int = 1
    features: int = 10_000
    tilted: bool = False

    def __post_init__(self) -> None:
        check_range("--hit-rate", self.hit_rate, 0.5, 1)
        check_range("--false-alarm-rate", self.false_alarm_rate, 0.01, 0.9)
        check_range("--samples", self.samples, 20, 20_000)
        check_range("--tree-depth", self.tree_depth, 1, 4)
        check_range("--features", self.features, 100, 50_000)


class Node(NamedTuple):
    """One row of a `Cascade`'s arrays."""

    feature: Features
    threshold: np.float32
    children: list[int]
    leaves: list[float]


class Stage(NamedTuple):
    """A trained stage, and its results on its training windows."""

    nodes: list[Node]
    threshold: np.float32
    passed: NDArray[np.intp]
    """The positives that pass."""
    false_alarm_rate: float


def train_stage(
    positives: IntegralImages,
    negatives: IntegralImages,
    goals: StageGoals,
    rng: np.random.Generator,
    threads: int,
) -> Stage:
    """Add trees until the goals are met.

    The trees are fitted to a sample of the positives, but the threshold is set on all of them, so
    that the hit rate also holds for unseen views.

    Args:
        positives: The positive windows.
        negatives: The negative windows.
        goals: The targets and settings.
        rng: The random generator.
        threads: The number of threads.

    Returns:
        The stage.
    """
    indices = rng.permutation(len(positives.scales))[: goals.samples]
    features = sample_features(positives.window, goals.features, goals.tilted, rng)
    builder = _TreeBuilder(positives.select_windows(indices), negatives, features, threads)
    nodes: list[Node] = []
    sums = np.zeros(len(builder.signs), np.float32)
    positive_sums = np.zeros(len(positives.scales), np.float32)
    allowed_misses = int((1 - goals.hit_rate) * len(positive_sums))
    for _ in range(MAX_TREES):
        tree = builder.build_tree(sums, goals.tree_depth)
        nodes += tree
        sums += evaluate_tree(tree, builder.windows)
        positive_sums += evaluate_tree(tree, positives)
        threshold = np.partition(positive_sums, allowed_misses)[allowed_misses]
        false_alarm_rate = float(np.mean(sums[len(indices) :] >= threshold))
        if false_alarm_rate <= goals.false_alarm_rate:
            break
    return Stage(nodes, threshold, np.flatnonzero(positive_sums >= threshold), false_alarm_rate)


def evaluate_tree(tree: list[Node], windows: IntegralImages, index: int = 0) -> NDArray[np.float32]:
    """Return the (count,) leaf values that `windows` reach from node `index` of `tree`."""
    node = tree[index]
    first, second = (
        evaluate_tree(tree, windows, index + child) if child else np.float32(leaf)
        for child, leaf in zip(node.children, node.leaves, strict=True)
    )
    return np.where(windows.compute_features(node.feature)[0] < node.threshold, first, second)


class _TreeBuilder:
    """Grows regression trees on the windows of one stage."""

    def __init__(
        self, positives: IntegralImages, negatives: IntegralImages, features: Features, threads: int
    ) -> None:
        self.windows, self.features, self.threads = (
            positives.concatenate_windows(negatives),
            features,
            threads,
        )
        counts = [len(positives.scales), len(negatives.scales)]
        self.signs, self.priors = np.repeat([1.0, -1.0], counts), np.repeat(counts[::-1], counts)
        self.bins = np.empty((len(features.rects), len(self.signs)), np.uint8)
        self.edges = np.empty((len(features.rects), 2), np.float32)

        def quantize_chunk(first: int) -> None:
            rows = slice(first, first + 50)  # Few enough that the values stay in the cache.
            values = self.windows.compute_features(features.select_rows(rows))
            _quantize_values(values, counts[0], self.bins[rows], self.edges[rows])

        list(map_in_order(quantize_chunk, range(0, len(self.bins), 50), threads))

    def build_tree(self, sums: NDArray[np.float32], depth: int) -> list[Node]:
        """Fit a tree of at most `depth` levels, given the `sums` of the previous trees."""
        weights = self.priors * np.exp(-self.signs * sums)
        return self._build_subtree(np.arange(len(sums)), weights / weights.sum(), depth)

    def _build_subtree(
        self, members: NDArray[np.intp], weights: NDArray[np.float64], depth: int
    ) -> list[Node]:
        row, threshold = self._find_split(members, weights)
        node = Node(self.features.select_rows([row]), threshold, [0, 0], [0.0, 0.0])
        below = self.windows.compute_features(node.feature)[0, members] < threshold
        nodes = [node]
        for branch, part in enumerate((members[below], members[~below])):
            mean = (weights[part] * self.signs[part]).sum() / max(weights[part].sum(), 1e-30)
            if depth > 1 and abs(mean) < 0.9 and len(part) >= 20:
                node.children[branch] = len(nodes)
                nodes += self._build_subtree(part, weights, depth - 1)
            else:
                node.leaves[branch] = mean
        return nodes

    def _find_split(
        self, members: NDArray[np.intp], weights: NDArray[np.float64]
    ) -> tuple[int, np.float32]:
        by_weight = members[np.argsort(-weights[members], kind="stable")]
        cumulative = np.cumsum(weights[by_weight])
        kept = np.sort(
            by_weight[: np.searchsorted(cumulative, KEPT_WEIGHT_FRACTION * cumulative[-1]) + 1]
        )
        columns, fractions = (
            kept.astype(np.uint32),
            (weights[kept] / cumulative[-1]).astype(np.float32),
        )

        def search_chunk(first: int) -> tuple[float, int, int]:
            gain, row, edge = _find_best_split(
                self.bins[first : first + CHUNK_FEATURES], columns, fractions
            )
            return gain, first + row, edge

        starts = range(0, len(self.bins), CHUNK_FEATURES)
        _, row, edge = max(map_in_order(search_chunk, starts, self.threads))
        return row, self.edges[row, 0] + np.float32(edge) * self.edges[row, 1]


@compile_kernel
def _quantize_values(
    values: NDArray[np.float32], positives: int, bins: NDArray[np.uint8], edges: NDArray[np.float32]
) -> None:
    """Bin each row, adding BINS for a negative. `edges` gets its lowest edge and bin width."""
    for row in range(len(values)):
        line, output, total, squares, count = values[row], bins[row], 0.0, 0.0, 0
        for index in range(0, len(line), len(line) // 200 + 1):
            total, squares, count = total + line[index], squares + line[index] ** 2, count + 1
        mean = total / count
        half_range = BINNED_DEVIATIONS * np.sqrt(max(squares / count - mean * mean, 1e-12))
        edges[row, 0], edges[row, 1] = mean - half_range, 2 * half_range / BINS
        low, per_unit = edges[row, 0], np.float32(1 / edges[row, 1])
        for index in range(len(line)):
            position = min(max((line[index] - low) * per_unit, np.float32(0)), np.float32(BINS - 1))
            output[index] = np.int32(position) + np.int32(BINS if index >= positives else 0)


@compile_kernel
def _find_best_split(
    bins: NDArray[np.uint8], columns: NDArray[np.uint32], weights: NDArray[np.float32]
) -> tuple[float, int, int]:
    """Return the gain, row and first upper bin of the split with the least squared error."""
    best, sums = (-1.0, 0, 1), np.empty((4, 2 * BINS), np.float32)
    last = len(bins) - 1
    for first in range(0, len(bins), 4):
        # Four features at once, so that additions to one bin do not stall each other.
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        sums[:] = 0
        for index in range(len(columns)):
            column, weight = columns[index], weights[index]
            sums[0, bins[first, column]] += weight
            sums[1, bins[second, column]] += weight
            sums[2, bins[third, column]] += weight
            sums[3, bins[fourth, column]] += weight
        for row in range(min(4, len(bins) - first)):
            balance = mass = low_balance = low_mass = 0.0
            for edge in range(BINS):
                balance += sums[row, edge] - sums[row, BINS + edge]
                mass += sums[row, edge] + sums[row, BINS + edge]
            for edge in range(BINS - 1):
                low_balance += sums[row, edge] - sums[row, BINS + edge]
                low_mass += sums[row, edge] + sums[row, BINS + edge]
                gain = low_balance**2 / (low_mass + 1e-6)
                gain += (balance - low_balance) ** 2 / (mass - low_mass + 1e-6)
                if gain > best[0]:
                    best = (gain, first + row, edge + 1)
    return best
