"""Selects the takes that a model of movements stores, and aligns held-out sequences with them."""

from collections.abc import Sequence

import numpy as np

from depthsign.detect.gestures.alignment import (
    ALIGNMENT_CONTEXT_LENGTH,
    ReferenceSet,
    compute_alignment_features,
    convert_distances_to_log_odds,
)
from depthsign.detect.gestures.coordinates import Array
from depthsign.detect.gestures.taught import MAXIMUM_WINDOW_LENGTH
from depthsign.training.gestures.classifier import FOLD_COUNT
from depthsign.training.gestures.takes import Take

_MAXIMUM_TAKE_COUNT = 8
"""For each label. It bounds the cost of a frame."""
_TRIM_LENGTH = 2
"""The samples that are cut from each end of a take's active span, which has a still margin."""


def build_reference_arrays(takes_by_label: Sequence[Sequence[Take]]) -> dict[str, Array]:
    """Build the arguments of a `ReferenceSet`. Takes repeat so that all labels have equally many.

    Args:
        takes_by_label: The takes of each movement.

    Returns:
        The model's arrays "references" and "lengths".
    """
    take_count = min(max(map(len, takes_by_label)), _MAXIMUM_TAKE_COUNT)
    features = [
        _compute_take_features(takes[index * len(takes) // take_count])
        for takes in takes_by_label
        for index in range(take_count)
    ]
    lengths = np.reshape(list(map(len, features)), (-1, take_count))
    return {"references": np.concatenate(features, dtype=np.float16), "lengths": lengths}


class HeldOutAligner:
    """Aligns each sequence with the takes outside its cross-validation fold."""

    def __init__(self, takes_by_label: Sequence[Sequence[Take]]) -> None:
        self._reference_sets = []
        for fold in range(FOLD_COUNT):
            training_takes = [
                [take for index, take in enumerate(takes) if index % FOLD_COUNT != fold]
                for takes in takes_by_label
            ]
            arrays = build_reference_arrays(training_takes)
            self._reference_sets.append(ReferenceSet(arrays["references"], arrays["lengths"]))

    def score_sequence(self, coordinates: Array, fold: int) -> Array:
        """Return the (labels,) log odds of the best alignment within (samples, 17, 3)."""
        references = self._reference_sets[fold % FOLD_COUNT]
        indices = np.arange(-ALIGNMENT_CONTEXT_LENGTH, len(coordinates)).clip(0)
        features = compute_alignment_features(coordinates[indices])
        distances = references.advance_costs(references.create_costs(), features)
        return convert_distances_to_log_odds(distances.min(axis=0))


def _compute_take_features(take: Take) -> Array:
    span, margin = take.active_span, ALIGNMENT_CONTEXT_LENGTH // 2
    trim_length = min(_TRIM_LENGTH, (span.stop - span.start) // 4)
    indices = np.arange(span.start + trim_length - margin, span.stop - trim_length + margin)
    features = compute_alignment_features(take.coordinates.take(indices, axis=0, mode="clip"))
    return features[-MAXIMUM_WINDOW_LENGTH:]
