"""Trains depth templates by alternating hard-negative mining and boosting."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.depth.scan import (
    MIN_DEPTH_MM,
    Array,
    Forest,
    PaddedDepth,
    accumulate_scores,
    compute_forest_scores,
)
from depthsign.detect.depth.scanner import find_candidates
from depthsign.detect.depth.template import Geometry, Template
from depthsign.detect.frame import Frame
from depthsign.detect.parallel import map_in_order
from depthsign.training.depth.boosting import boost_forest, create_empty_forest
from depthsign.training.depth.examples import PositiveWindows
from depthsign.training.mining import MinedExamples, mine_hard_negatives

DEPTH_RANGE_M = (MIN_DEPTH_MM / 1000, 4.5)
"""The depths of the anchors that training uses."""
_AMBIGUITY_QUANTILE = 0.35
"""An unverified frame that scores above this quantile of the positives is taken to be the pose."""
_MIN_TRAINING_SCORE_FRACTION = 0.4


class NegativeFrame(NamedTuple):
    """A frame to mine for false positives."""

    frame: Frame
    excluded_labels: tuple[str, ...] = ()
    """Labels that the frame does or may contain, for which it is not a negative."""
    unverified: bool = False
    """The frame may contain any pose, so a template that scores it as a positive skips it."""


type NegativeBatch = Iterable[NegativeFrame]
"""One thread consumes a whole batch, so a generator reads or renders on that thread."""


class TrainingRound(NamedTuple):
    """One pass of mining, and the trees that are then added."""

    tree_count: int
    windows_per_frame: int
    """The maximum number of a frame's false positives that each template keeps."""


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of `train_templates`; see also `boost_forest`."""

    rounds: tuple[TrainingRound, ...]
    tree_depth: int
    learning_rate: float
    sample_count: int
    candidate_count: int
    maximum_negatives: int
    """For each template. This bounds memory, at 1 kB a window."""
    rejection_quantile: float
    rejection_margin: float
    """Each tree's rejection threshold lies this far below `rejection_quantile` of the validation
    positives' cumulative scores."""
    minimum_rejection_threshold: float = -np.inf
    """Without it, one unrecognizable segment among a few would lower every threshold."""


@dataclass
class TrainingState:
    """One template during training."""

    geometry: Geometry
    positives: PositiveWindows
    validation: PositiveWindows
    """Held-out positives, which set the rejection thresholds: training scores are optimistic."""
    rng: Generator
    trees: Forest = field(init=False)
    negatives: Array = field(init=False)
    positive_scores: Array = field(init=False)
    validation_scores: Array = field(init=False)
    """Each window's score under `trees`, without early rejection."""
    ambiguity_threshold: float = field(init=False, default=np.inf)
    """An unverified frame with a higher score is skipped."""


def train_templates(
    states: Sequence[TrainingState],
    generate_negatives: Callable[[int], Iterable[NegativeBatch]],
    config: TrainingConfig,
    threads: int,
    progress: Callable[[str, float], None],
) -> list[Template]:
    """Train several templates on the same negatives.

    Args:
        states: One for each template; updated in place.
        generate_negatives: Gives the frames to mine in a round, from the round's index.
        config: The hyperparameters.
        threads: The number of threads. The result does not depend on it.
        progress: Called with a description and the completed fraction.

    Returns:
        The templates, before `calibrate_template`.
    """
    for state in states:
        state.trees = create_empty_forest(config.tree_depth)
        state.negatives = state.positives.windows[:0]
        state.validation_scores = np.zeros(len(state.validation.windows), np.float32)
    round_count = len(config.rounds)
    for index, (tree_count, windows_per_frame) in enumerate(config.rounds):
        name = f"round {index + 1} of {round_count}"
        progress(f"{name}: mining false positives", (index / round_count) ** 2)
        _mine_negatives(states, generate_negatives(index), windows_per_frame, config, threads)
        progress(f"{name}: fitting trees", ((index + 0.5) / round_count) ** 2)
        list(map_in_order(partial(_add_trees, tree_count, config), states, threads))
    return [Template(state.geometry, state.trees) for state in states]


def compute_maximum_score(template: Template, frame: Frame) -> float:
    """Scan a frame with a template's trees.

    Args:
        template: The template.
        frame: The frame.

    Returns:
        The highest score of any window, or minus infinity if all are rejected early.
    """
    depth = PaddedDepth.from_frame(frame)
    anchors = depth.find_anchors(*DEPTH_RANGE_M)
    _, scores = find_candidates(template.geometry, template.trees, depth, anchors)
    return float(scores.max(initial=-np.inf))


def compute_positive_quantiles(state: TrainingState, quantiles: Sequence[float]) -> list[float]:
    """Compute quantiles of the validation positives' scores.

    Each is at least a fraction of the same quantile of the training positives, so that a
    mislabelled validation segment cannot lower a threshold to the level of the background.

    Args:
        state: A template after at least one round.
        quantiles: From 0 to 1.

    Returns:
        One score for each quantile.
    """
    validation = _compute_group_maxima(state.validation_scores, state.validation.group_ids)
    training = _compute_group_maxima(state.positive_scores, state.positives.group_ids)
    lower_bounds = np.quantile(training, quantiles) * _MIN_TRAINING_SCORE_FRACTION
    return np.maximum(np.quantile(validation, quantiles), lower_bounds).tolist()


def calibrate_template(template: Template, threshold: float, unit: float) -> Template:
    """Shift and scale a template's scores.

    Args:
        template: The trained template.
        threshold: The score that becomes 0.
        unit: The score difference that becomes about 1.

    Returns:
        The calibrated template.
    """
    leaves = template.trees.leaf_values.copy()
    rejection_thresholds = template.trees.rejection_thresholds - threshold
    leaves[0] -= threshold
    unit = 2.0 ** round(np.log2(unit))  # a power of two keeps the leaves compressible
    trees = template.trees._replace(
        leaf_values=leaves / unit, rejection_thresholds=rejection_thresholds / unit
    )
    return replace(template, trees=trees)


def _compute_group_maxima(scores: Array, group_ids: Array) -> Array:
    """Return each view's best score: a view is detected if any of its windows is."""
    return np.maximum.reduceat(scores, np.flatnonzero(np.diff(group_ids, prepend=-1)))


def _mine_negatives(
    states: Sequence[TrainingState],
    batches: Iterable[NegativeBatch],
    windows_per_frame: int,
    config: TrainingConfig,
    threads: int,
) -> None:
    """Merge the hardest windows of `batches` into each state's negatives."""
    maximum_count = config.maximum_negatives * len(states)

    def find_false_positives(rng: Generator, negative: NegativeFrame) -> MinedExamples:
        """Return rows of a window followed by its template's index."""
        depth = PaddedDepth.from_frame(negative.frame)
        all_anchors = depth.find_anchors(*DEPTH_RANGE_M)
        rows, priorities = [], []
        for index, state in enumerate(states):
            is_excluded = state.geometry.label in negative.excluded_labels
            anchors = all_anchors[:0] if is_excluded else all_anchors
            if not len(state.trees.split_thresholds):
                anchors = anchors[rng.permutation(len(anchors))[:windows_per_frame]]
            anchors, scores = find_candidates(state.geometry, state.trees, depth, anchors)
            if negative.unverified and scores.max(initial=-np.inf) > state.ambiguity_threshold:
                scores = scores[:0]
            # Gumbel noise makes the top windows a sample by boosting weight, not one cluster.
            scores = scores + rng.gumbel(size=len(scores))
            hardest = np.argsort(-scores)[:windows_per_frame]
            windows = depth.sample_windows(anchors[hardest], state.geometry.offsets)
            rows.append(np.c_[windows, np.full(len(hardest), index, np.uint8)])
            priorities.append(scores[hardest])
        return np.concatenate(rows), np.concatenate(priorities)

    def mine_batch(indexed_batch: tuple[int, NegativeBatch]) -> MinedExamples:
        seed, batch = indexed_batch
        find = partial(find_false_positives, np.random.default_rng(seed))
        return mine_hard_negatives(batch, find, maximum_count)

    rows, _ = mine_hard_negatives(enumerate(batches), mine_batch, maximum_count, threads=threads)
    for index, state in enumerate(states):
        windows = np.concatenate([state.negatives, rows[rows[:, -1] == index, :-1]])
        scores = compute_forest_scores(windows, state.trees)
        hardest = np.argsort(-scores, kind="stable")[: config.maximum_negatives]
        # Windows that are rejected early need no more trees, unless too few others remain.
        state.negatives = windows[hardest[: max(np.isfinite(scores).sum(), config.sample_count)]]


def _add_trees(tree_count: int, config: TrainingConfig, state: TrainingState) -> None:
    """Boost `tree_count` more trees, and set their rejection thresholds."""
    previous_count = len(state.trees.split_thresholds)
    state.trees, state.positive_scores = boost_forest(
        state.rng,
        state.trees,
        (state.positives.windows, state.negatives),
        tree_count,
        # Strong first trees reject most windows sooner.
        learning_rate=config.learning_rate if previous_count else 1.0,
        sample_count=config.sample_count,
        candidate_count=config.candidate_count * (1 if previous_count else 4),
    )
    # Earlier thresholds stay: the new trees were not trained on the negatives that those reject.
    for index in range(previous_count, len(state.trees.split_thresholds)):
        tree = Forest(*(array[index : index + 1] for array in state.trees))
        accumulate_scores(state.validation.windows, state.validation_scores, tree)
        view_scores = _compute_group_maxima(state.validation_scores, state.validation.group_ids)
        threshold = np.quantile(view_scores, config.rejection_quantile) - config.rejection_margin
        state.trees.rejection_thresholds[index] = max(threshold, config.minimum_rejection_threshold)
    [state.ambiguity_threshold] = compute_positive_quantiles(state, [_AMBIGUITY_QUANTILE])
