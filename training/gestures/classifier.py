"""Fits a softmax classifier to random features, and chooses its thresholds by cross-validation."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import Array
from depthsign.detect.gestures.observation import compute_log_odds
from depthsign.detect.gestures.taught import apply_affine

FOLD_COUNT = 2
TAKE, VARIATION, EVERYDAY, USER_NEGATIVE = range(4)
"""The sources of examples. A variation is derived from a take, and may be a negative."""
_BATCH_SIZE, _STEP_COUNT, _LEARNING_RATE, _WEIGHT_DECAY = 128, 700, 0.0025, 0.5
_POSITIVE_MARGIN, _MINIMUM_THRESHOLD = 3.0, -6.0
"""Log odds. Other people are expected to score this much less than the held-out takes."""
_MAXIMUM_NEGATIVE_MARGIN = 2.0
"""Log odds. Untaught gestures are expected to score this much more than everyday motion."""


class Examples(NamedTuple):
    """Feature vectors. Each array has one row for each example."""

    features: Array
    classes: Array
    """0 for no gesture, or 1 plus the label's index."""
    sequences: Array
    """Examples with the same value come from one sequence, which can produce only one event."""
    folds: Array
    """The cross-validation fold. All variations of one take are in the same fold."""
    sources: Array
    offsets: Array
    """(examples, labels) held-out evidence from outside the classifier, added to its log odds."""


class ExampleCollector:
    """Accumulates `Examples`, one sequence at a time."""

    def __init__(self, label_count: int) -> None:
        self._label_count = label_count
        self._parts: list[tuple[Array, ...]] = []

    def add_sequence(
        self,
        features: Array,
        classes: Array | int,
        fold: int,
        source: int,
        offsets: Array | float = 0.0,
    ) -> None:
        """Add (examples, features) of one sequence; the other arguments are as in `Examples`."""
        columns = classes, len(self._parts), fold % FOLD_COUNT, source
        offsets = np.broadcast_to(offsets, (len(features), self._label_count))
        self._parts.append(
            (features, *(np.broadcast_to(c, len(features)) for c in columns), offsets)
        )

    def build_examples(self) -> Examples:
        """Concatenate the sequences."""
        return Examples(*map(np.concatenate, zip(*self._parts, strict=True)))


class Validation(NamedTuple):
    """Held-out results. Each array has one row for each sequence."""

    log_odds: Array
    """(sequences, labels) the maximum over the sequence; for a take, over its positive examples."""
    classes: Array
    sources: Array


def sample_filters(rng: Generator, features: Array, count: int, density: float) -> Array:
    """Sample sparse random filters of unit length, each of which is zero at some example.

    Args:
        rng: The random generator.
        features: (examples, features) typical inputs.
        count: The number of filters.
        density: The fraction of nonzero weights.

    Returns:
        (features + 1, count) float32 for `apply_affine`, exactly representable in float16.
    """
    shape = features.shape[1], count
    weights = rng.standard_normal(shape) * (rng.random(shape) < density)
    weights /= np.linalg.norm(weights, axis=0) + 1e-9
    biases = -(features[rng.integers(len(features), size=count)] * weights.T).sum(axis=1)
    return np.vstack([weights, biases]).astype(np.float16).astype(np.float32)


def fit_classifier(rng: Generator, examples: Examples, is_used: Array | None = None) -> Array:
    """Fit multinomial logistic regression with AdamW.

    Args:
        rng: The random generator.
        examples: The training set.
        is_used: (examples,) selects a subset.

    Returns:
        (features + 1, classes) float32 for `apply_affine`.
    """
    features, classes = examples.features, examples.classes
    class_count = classes.max() + 1
    sampling_weights = np.where(examples.sources == USER_NEGATIVE, 3.0, 1.0)
    sampling_weights *= True if is_used is None else is_used
    step_count = round(_STEP_COUNT * max(class_count / 7, 1) ** 0.5)
    batches = rng.choice(
        len(classes), (step_count, _BATCH_SIZE), p=sampling_weights / sampling_weights.sum()
    )
    sample = features[batches[:8].ravel()]
    mean = sample.mean(axis=0)
    scale = 1 / (sample.std(axis=0) + 0.3 * sample.std(axis=0).mean() + 1e-6)
    weights, momentum, variance = np.zeros((3, len(mean), class_count), np.float32)
    biases = np.zeros(class_count, np.float32)
    for step, batch in enumerate(batches):
        inputs = (features[batch] - mean) * scale
        logits = inputs @ weights + biases
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(_BATCH_SIZE), classes[batch]] -= 1
        gradient, decay = inputs.T @ errors, 1 - step / step_count
        momentum += 0.1 * (gradient - momentum)
        variance += max(0.01, 1 / (step + 1)) * (gradient * gradient - variance)
        weights -= (
            _LEARNING_RATE
            * decay
            * (momentum / (np.sqrt(variance) + 1e-4) + _WEIGHT_DECAY * weights)
        )
        biases -= decay * errors.mean(axis=0)
    weights *= scale[:, None]
    return np.vstack([weights, biases - mean @ weights])


def cross_validate(rng: Generator, examples: Examples) -> Validation:
    """Score each sequence with a classifier that was fitted without its fold.

    Args:
        rng: The random generator.
        examples: The training set, in the order of its sequences.

    Returns:
        The peak log odds of the takes, their variations and the negatives.
    """
    log_odds = np.empty((len(examples.classes), examples.classes.max()))
    for fold in range(FOLD_COUNT):
        is_held_out = examples.folds == fold
        weights = fit_classifier(rng, examples, ~is_held_out)
        logits = apply_affine(examples.features, weights)[is_held_out]
        log_odds[is_held_out] = compute_log_odds(logits) + examples.offsets[is_held_out]
    is_scored = (examples.classes > 0) | (examples.sources >= EVERYDAY)
    starts = np.unique(examples.sequences[is_scored], return_index=True)[1]
    return Validation(
        np.maximum.reduceat(log_odds[is_scored], starts),
        examples.classes[is_scored][starts],
        examples.sources[is_scored][starts],
    )


def choose_thresholds(validation: Validation) -> Array:
    """Choose each label's threshold: above nearly all everyday motion, and the user's negatives.

    The negatives are only a sample, so takes that score far higher raise the threshold further. A
    user's negative that scores like a take is probably one, and does not count in full.

    Args:
        validation: The held-out results.

    Returns:
        (labels,) log odds.
    """
    thresholds = []
    for index, log_odds in enumerate(validation.log_odds.T):
        everyday = np.quantile(log_odds[validation.sources == EVERYDAY], 0.995)
        user = log_odds[validation.sources == USER_NEGATIVE].max(initial=everyday)
        weak, typical = np.quantile(log_odds[validation.classes == index + 1], (0.1, 0.25))
        margin = np.clip((weak - everyday) / 2, 0, _MAXIMUM_NEGATIVE_MARGIN)
        minimum = np.clip(weak - _POSITIVE_MARGIN, _MINIMUM_THRESHOLD, 0)
        thresholds.append(max(everyday + margin, min(user, typical), minimum))
    return np.array(thresholds)
