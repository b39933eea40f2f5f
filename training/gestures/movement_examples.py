"""Builds the training set of taught movements from a few takes.

An example is the pooled filter responses at one moment. The end of a take is a positive. Its
beginning alone and its end alone are negatives, so that one movement produces one event; so is
a take with a part left out.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from depthsign.detect.gestures.coordinates import HANDS, NECK, Array, resample_sequence
from depthsign.detect.gestures.taught import MAXIMUM_WINDOW_LENGTH, apply_affine
from depthsign.detect.gestures.taught_features import (
    CONTEXT_LENGTH,
    compute_movement_features,
    pool_responses,
)
from depthsign.training.gestures.augmentation import (
    add_tracker_noise,
    replace_unused_limbs,
    vary_amplitude,
    vary_arm_style,
    vary_view,
    warp_time,
)
from depthsign.training.gestures.classifier import (
    EVERYDAY,
    TAKE,
    USER_NEGATIVE,
    VARIATION,
    ExampleCollector,
    Examples,
    sample_filters,
)
from depthsign.training.gestures.references import HeldOutAligner, build_reference_arrays
from depthsign.training.gestures.takes import Take

_FILTER_COUNT = 1280
_WINDOW_FRACTIONS = (1, 1, 0.7, 0.35)
"""The pooling windows, as fractions of the longest movement's duration plus a margin."""
_VARIATION_COUNT = 120
_INCOMPLETE_PROGRESS, _COMPLETE_PROGRESS = 0.62, 0.85
"""Before the first, a take is a negative; after the second, a positive."""
_INSTANCE_QUANTILE = 0.6
"""Everyday motion that is nearer to a label's mean than this fraction of its own examples is an
instance of the label, and not a negative."""
_LEAD_LENGTH, _TAIL_LENGTH, _BLEND_LENGTH = 30, 5, 10
_NEGATIVE_STRIDE = 7
_MINIMUM_SHORTCUT_M = 0.28


class _FeatureExtractor:
    """Computes what `TaughtMovementRecognizer` computes, for chosen samples of a sequence."""

    def __init__(self, rng: Generator, takes_by_label: Sequence[Sequence[Take]]) -> None:
        lengths = [
            np.median([len(t.progress[t.active_span]) for t in takes]) for takes in takes_by_label
        ]
        length = np.clip(1.25 * np.quantile(lengths, 0.9), 20, MAXIMUM_WINDOW_LENGTH)
        self.window_lengths = np.rint(length * np.array(_WINDOW_FRACTIONS)).astype(int)
        features = self._compute_features(takes_by_label[0][0].coordinates)
        self.filters = sample_filters(rng, features, _FILTER_COUNT, 0.12)

    def pool_windows(self, coordinates: Array, windows: Iterable[tuple[int, int]]) -> Array:
        """Pool each window (first, last): the samples since the previous event, both inclusive."""
        responses = apply_affine(self._compute_features(coordinates), self.filters)
        return np.array(
            [
                pool_responses(responses[first : last + 1], self.window_lengths)
                for first, last in windows
            ]
        )

    def pool_sequence(self, coordinates: Array) -> Array:
        """Pool at regular intervals of a sequence in which no event occurs."""
        last = len(coordinates) - 1
        ends = range(last, min(10, last - 1), -_NEGATIVE_STRIDE)
        return self.pool_windows(coordinates, [(0, int(end)) for end in ends])

    @staticmethod
    def _compute_features(coordinates: Array) -> Array:
        indices = np.arange(-CONTEXT_LENGTH, len(coordinates)).clip(0)
        return compute_movement_features(coordinates[indices])


def build_movement_examples(
    rng: Generator,
    takes_by_label: Sequence[Sequence[Take]],
    everyday: Array,
    negatives: Sequence[Array],
) -> tuple[Examples, dict[str, Array], Array]:
    """Vary the takes, and collect the negatives.

    Args:
        rng: The random generator.
        takes_by_label: The takes of each movement.
        everyday: (sequences, samples, 17, 3) everyday motion.
        negatives: The user's negative sequences.

    Returns:
        The examples; the model's arrays; and for each label, the fraction of `everyday` sequences
        that contain it, which are left out of the examples.
    """
    extractor, aligner = _FeatureExtractor(rng, takes_by_label), HeldOutAligner(takes_by_label)
    collector = ExampleCollector(len(takes_by_label))
    positives = [
        _add_takes(rng, extractor, aligner, collector, takes, index + 1, everyday)
        for index, takes in enumerate(takes_by_label)
    ]
    centres = np.array([features.mean(axis=0) for features in positives])
    radii = [
        np.quantile(cdist(features, centre[None]), _INSTANCE_QUANTILE)
        for features, centre in zip(positives, centres, strict=True)
    ]
    instance_counts = np.zeros(len(centres))
    for fold, window in enumerate(everyday):
        variant = _vary_recording(rng, window)
        features = extractor.pool_sequence(variant)
        is_instance = (cdist(features, centres) < radii).any(axis=0)
        instance_counts += is_instance
        if not is_instance.any():
            collector.add_sequence(
                features, 0, fold, EVERYDAY, aligner.score_sequence(variant, fold)
            )
    for fold, window in enumerate(negatives):
        variants = window, _vary_recording(rng, window)
        features = np.concatenate([extractor.pool_sequence(variant) for variant in variants])
        collector.add_sequence(
            features, 0, fold, USER_NEGATIVE, aligner.score_sequence(window, fold)
        )
    arrays = {"filters": extractor.filters.astype(np.float16), "windows": extractor.window_lengths}
    arrays |= build_reference_arrays(takes_by_label)
    return collector.build_examples(), arrays, instance_counts / len(everyday)


def _add_takes(
    rng: Generator,
    extractor: _FeatureExtractor,
    aligner: HeldOutAligner,
    collector: ExampleCollector,
    takes: Sequence[Take],
    class_index: int,
    everyday: Array,
) -> Array:
    """Add one label's takes and their variations; return the features of the positives."""
    positives = []
    for index in range(len(takes) + _VARIATION_COUNT):
        fold, source = index % len(takes), TAKE if index < len(takes) else VARIATION
        take = takes[fold]
        clean, progress = _pad_take(take) if source == TAKE else _vary_take(rng, take, everyday)
        coordinates = clean if source == TAKE else _vary_recording(rng, clean)
        complete, partial = _sample_windows(rng, progress, extractor.window_lengths.max())
        features = extractor.pool_windows(coordinates, complete + partial)
        classes = np.repeat([class_index, 0], [len(complete), len(partial)])
        offsets = aligner.score_sequence(coordinates, fold)
        collector.add_sequence(features, classes, fold, source, offsets)
        positives.append(features[: len(complete)])
        if rng.random() < 0.8 and (bounds := _sample_shortcut_bounds(rng, take)):
            shortcut = _apply_shortcut(rng, clean, *np.searchsorted(progress, bounds))
            collector.add_sequence(extractor.pool_windows(shortcut, complete), 0, fold, VARIATION)
        if rng.random() < 0.1 and np.ptp(take.coordinates[:, NECK, 1]) < 0.12:
            # The same arm motion during a squat or a bow is a by-product of that.
            profile = abs(np.sin(np.pi * progress)) ** rng.uniform(1, 6)
            coordinates[:, NECK, 1] -= rng.uniform(0.25, 0.5) * profile
            collector.add_sequence(
                extractor.pool_windows(coordinates, complete), 0, fold, VARIATION
            )
    return np.concatenate(positives)


def _sample_shortcut_bounds(rng: Generator, take: Take) -> tuple[float, float] | None:
    """Sample the progress that bounds about half of a take; None if it is nearly straight."""
    fraction = rng.uniform(0.4, 0.7)
    # A third of the parts reach an end of the take, as when the movement is abandoned.
    start = float(np.clip(rng.uniform(-0.25, 1.25) * (1 - fraction), 0.01, 0.99 - fraction))
    first, last = np.searchsorted(take.progress, (start, start + fraction))
    hands = take.coordinates[first : last + 1, HANDS].reshape(-1, 6)
    deviation_m = cdist(hands, np.linspace(hands[0], hands[-1], 20)).min(axis=1).max()
    return (start, start + fraction) if deviation_m >= _MINIMUM_SHORTCUT_M else None


def _apply_shortcut(rng: Generator, coordinates: Array, first: int, last: int) -> Array:
    """Replace the samples from `first` to `last` by a straight line, and vary the recording."""
    count = max(round((last - first) * rng.uniform(0.35, 1)), 3)
    line = np.linspace(coordinates[first], coordinates[last], count)
    shortcut = np.concatenate([coordinates[:first], line, coordinates[last + 1 :]])
    indices = np.arange(len(shortcut) - len(coordinates), len(shortcut)).clip(0)
    return _vary_recording(rng, gaussian_filter1d(shortcut[indices], 0.8, axis=0, mode="nearest"))


def _vary_recording(rng: Generator, coordinates: Array) -> Array:
    """Vary the view and the tracker's errors, identically for positives and negatives."""
    return add_tracker_noise(rng, vary_view(rng, coordinates, rng.normal(0, 0.25)), 0.8)


def _pad_take(take: Take, positions: Array | None = None) -> tuple[Array, Array]:
    """Read the take at `positions`, with a still lead and tail; return coordinates and progress."""
    indices = np.arange(len(take.progress))
    positions = indices[take.active_span] if positions is None else positions
    positions = positions[
        np.arange(-_LEAD_LENGTH, len(positions) + _TAIL_LENGTH).clip(0, len(positions) - 1)
    ]
    progress = np.interp(positions, indices, take.progress)
    return resample_sequence(indices, take.coordinates, positions), progress / progress[-1]


def _vary_take(rng: Generator, take: Take, everyday: Array) -> tuple[Array, Array]:
    first, stop = take.active_span.start, take.active_span.stop
    coordinates, progress = _pad_take(take, first + warp_time(rng, stop - first, 0.2))
    replace_unused_limbs(rng, coordinates, take.moving_rows, everyday, 0.25)
    vary_amplitude(rng, coordinates)
    vary_arm_style(rng, coordinates, 1.15)
    neck = coordinates[:, NECK]
    neck[:] = (neck - neck[0]) * np.exp(rng.normal(0, 0.25))
    if rng.random() < 0.25:  # other motion precedes the take
        window = everyday[rng.integers(len(everyday)), -_LEAD_LENGTH:].copy()
        window[:, NECK] -= window[-1, NECK]
        weights = np.clip(np.arange(_LEAD_LENGTH)[::-1] / _BLEND_LENGTH, 0, 1)[:, None, None]
        coordinates[:_LEAD_LENGTH] += weights * (window - coordinates[:_LEAD_LENGTH])
    return coordinates, progress


def _sample_windows(
    rng: Generator, progress: Array, window_length: int
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Sample windows (first, last) that cover a padded take completely, and partially."""
    last = len(progress) - 1
    begun, incomplete, complete = np.searchsorted(
        progress, (0.15, _INCOMPLETE_PROGRESS, _COMPLETE_PROGRESS)
    ).clip(1, last)
    positives = [
        (int(rng.integers(begun)) * (rng.random() < 0.3), int(end))
        for end in rng.integers(complete, last + 1, 4)
    ]
    prefixes = [(0, int(end)) for end in rng.integers(min(begun, incomplete - 1), incomplete, 3)]
    suffix_start = max(incomplete, last - window_length // 3)
    suffix = int(rng.integers(suffix_start, last + 1)), last
    return positives, [*prefixes, suffix]
