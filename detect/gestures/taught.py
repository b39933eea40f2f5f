"""Taught poses and movements, for one person: linear classifiers on fixed random filters."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from depthsign.detect.body.estimator import GESTURE_SHAPES
from depthsign.detect.gestures.alignment import (
    ALIGNMENT_CONTEXT_LENGTH,
    ReferenceSet,
    compute_alignment_features,
    convert_distances_to_log_odds,
    is_still,
)
from depthsign.detect.gestures.coordinates import Array
from depthsign.detect.gestures.history import KeypointHistory
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.detect.gestures.observation import Observation, compute_log_odds, convert_to_score
from depthsign.detect.gestures.taught_features import (
    CONTEXT_LENGTH,
    MOVEMENT_FEATURE_COUNT,
    POSE_FEATURE_COUNT,
    compute_mean_score,
    compute_movement_features,
    compute_pose_features,
    pool_responses,
    turn_to_camera,
)
from depthsign.detect.model import Model
from depthsign.detect.person import KEYPOINT_INDEX

MAXIMUM_WINDOW_LENGTH = 5 * SAMPLE_RATE_HZ
_POSE_SAMPLE_COUNT, _POSE_WINDOW_RANGE_S = 5, (0.14, 0.28)
"""A pose is the median of this many samples over 70% of the shortest hold, within this range."""
_MAXIMUM_POSE_SPEED = 0.9
"""Metres per second. A limb that is faster than this is passing through a pose."""
_MINIMUM_SHAPE_LOG_ODDS, _SHAPE_DELAY_S = -2.0, 0.35
"""A pose with a `body_shape` is reported once the body network gives that shape these log odds, or
else once its keypoints have matched for this long."""
_MAXIMUM_MATCH_GAP_S = 0.15
_PEAK_WAIT_S, _MINIMUM_RISE = 0.15, 0.7
"""A movement is reported once its log odds have risen by less than this for this long."""
_RIVAL_DISTANCE_RATIO, _RIVAL_TIMEOUT_S = 1.5, 2.5
"""A report waits while the beginning of a longer movement is within this ratio of its distance."""
_ABANDONED_DISTANCE_RATIO, _ABANDONED_LOG_ODDS = 0.7, -6.0
"""Motion that matched a take's beginning this much better than it matches a whole take is probably
an abandoned movement, and these log odds are added."""
_REPORT_S = 0.25
_MINIMUM_PEAK_MARGIN = -3.0


class Classifier:
    """The arrays and templates of a model's poses, or of its movements."""

    def __init__(self, model: Model, gesture_type: str, feature_count: int) -> None:
        templates = [item for item in model.meta["templates"] if item["type"] == gesture_type]
        self.labels = [template["label"] for template in templates]
        self.rows = [[KEYPOINT_INDEX[name] for name in item["keypoints"]] for item in templates]
        self.thresholds = np.array([template["threshold"] for template in templates], float)
        self.minimum_hold_s = min(float(template["hold_s"]) for template in templates)
        self.minimum_scores = np.array(
            [item.get("minimum_mean_score", 0) for item in templates], float
        )
        shapes = [template.get("body_shape") for template in templates]
        self.shape_indices = [GESTURE_SHAPES.index(shape) if shape else None for shape in shapes]
        self.filters, self.weights = (
            model.arrays[f"{gesture_type}.{name}"].astype(np.float32)
            for name in ("filters", "weights")
        )
        filter_count = self.filters.shape[-1]
        actual = self.filters.shape, self.weights.shape
        expected = (feature_count + 1, filter_count), (filter_count + 1, len(templates) + 1)
        if actual != expected:
            raise ValueError(f"its {gesture_type} arrays have shapes {actual}, expected {expected}")
        values = self.filters, self.weights, self.thresholds, self.minimum_scores
        if not all(np.isfinite(array).all() for array in values) or not all(self.rows):
            raise ValueError(f"a {gesture_type} has no keypoints, or a number that is not finite")

    def find_best_class(self, activations: Array, offsets: Array | float = 0) -> tuple[int, float]:
        """Return the best label's index and margin, with `offsets` added to the log odds."""
        log_odds = compute_log_odds(apply_affine(activations, self.weights)) + offsets
        index = int(log_odds.argmax())
        return index, float(log_odds[index] - self.thresholds[index])


def apply_affine(values: Array, matrix: Array) -> Array:
    """Multiply (..., inputs) values by an (inputs + 1, outputs) matrix whose last row is a bias."""
    return values @ matrix[:-1] + matrix[-1]


class TaughtModel:
    """The classifiers of a taught model, which all people share."""

    def __init__(self, model: Model) -> None:
        types = {template["type"] for template in model.meta["templates"]}
        if not types <= {"pose", "movement"}:
            raise ValueError(f"its template types are {sorted(types)}, expected pose or movement")
        self._poses = Classifier(model, "pose", POSE_FEATURE_COUNT) if "pose" in types else None
        self._movements = None
        if "movement" in types:
            self._movements = Classifier(model, "movement", MOVEMENT_FEATURE_COUNT)
            self._window_lengths = lengths = model.arrays["movement.windows"].astype(
                int, casting="safe"
            )
            pool_responses(self._movements.filters, lengths)  # raises unless the groups are equal
            if lengths.min() < 1 or lengths.max() > MAXIMUM_WINDOW_LENGTH:
                raise ValueError(f"its window lengths {lengths} are out of range")
            arrays, label_count = model.arrays, len(self._movements.labels)
            self._references = ReferenceSet(
                arrays["movement.references"], arrays["movement.lengths"]
            )
            if (actual := self._references.label_count) != label_count:
                raise ValueError(f"it has references of {actual} labels, not {label_count}")

    def create_recognizers(self) -> list:
        """Create the recognizers for one more person."""
        recognizers: list = [PoseRecognizer(self._poses)] if self._poses else []
        if self._movements:
            recognizers.append(
                TaughtMovementRecognizer(self._movements, self._window_lengths, self._references)
            )
        return recognizers


class PoseRecognizer:
    """Reports the most likely pose in each frame."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        window_s = np.clip(0.7 * classifier.minimum_hold_s, *_POSE_WINDOW_RANGE_S)
        self._offsets_s = np.linspace(-window_s, 0, _POSE_SAMPLE_COUNT)
        self._index, self._start_s, self._matched_s = -1, -math.inf, -math.inf
        """The latest run of matches: its label's index, and its first and last time."""
        self._shape_s = np.full(len(GESTURE_SHAPES), -np.inf)
        """When the body network last reported each shape."""

    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]:
        """Process the latest frame of `history`, whose (17,) keypoint scores are `scores`."""
        classifier = self._classifier
        recent = turn_to_camera(history.resample(history.time_s + self._offsets_s))
        median = np.sort(recent, axis=0)[len(recent) // 2]
        features = compute_pose_features(median)
        activations = np.maximum(apply_affine(features, classifier.filters), 0)
        index, margin = classifier.find_best_class(activations)
        if not self._confirm_shape(history, index, margin):
            return []
        rows = classifier.rows[index]
        # Jitter reverses from step to step, so the median step is the limb's true motion.
        step_m = np.linalg.norm(np.median(np.diff(recent[:, rows], axis=0), axis=0), axis=1).max()
        is_passing = step_m / (self._offsets_s[1] - self._offsets_s[0]) > _MAXIMUM_POSE_SPEED
        is_hidden = compute_mean_score(median, scores, rows) < classifier.minimum_scores[index]
        if is_passing or is_hidden:
            return []
        return [Observation(classifier.labels[index], convert_to_score(margin), rows)]

    def _confirm_shape(self, history: KeypointHistory, index: int, margin: float) -> bool:
        """Check whether the current run of matches may be reported; see `_SHAPE_DELAY_S`."""
        if (shape_index := self._classifier.shape_indices[index]) is None:
            return True
        if index != self._index or history.time_s - self._matched_s > _MAXIMUM_MATCH_GAP_S:
            self._index, self._start_s = index, history.time_s
        if margin >= 0:
            self._matched_s = history.time_s
        self._shape_s[history.gesture_log_odds > _MINIMUM_SHAPE_LOG_ODDS] = history.time_s
        # A shape is often clearest just before the arms settle on the chest.
        has_shape = self._shape_s[shape_index] >= self._start_s - _SHAPE_DELAY_S
        return has_shape or self._matched_s - self._start_s >= _SHAPE_DELAY_S


class _Peak(NamedTuple):
    """The best sample that has not been reported."""

    margin: float
    label_index: int
    distance: float
    """From the nearest take of that label."""


class TaughtMovementRecognizer:
    """Reports a movement at the peak of its score, then forgets the motion that produced it."""

    def __init__(
        self, classifier: Classifier, window_lengths: Array, references: ReferenceSet
    ) -> None:
        self._classifier, self._window_lengths = classifier, window_lengths
        self._references = references
        self._sample_s = self._moving_s = self._reported_s = -math.inf
        self._reported: list[Observation] = []
        self._peak: _Peak | None = None
        self._rise_s = self._rise_margin = -math.inf
        """The time and margin at which `_peak` last rose by `_MINIMUM_RISE`."""
        self._reset_motion()

    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]:
        """Process the latest frame of `history`; the keypoint `scores` are not used."""
        period_s, time_s = 1 / SAMPLE_RATE_HZ, history.time_s
        self._sample_s = max(self._sample_s, time_s - 1.0)
        if count := int((time_s - self._sample_s) / period_s + 1e-6):
            times = self._sample_s + np.arange(1 - CONTEXT_LENGTH, count + 1) * period_s
            coordinates = history.resample(times)
            responses = apply_affine(
                compute_movement_features(coordinates), self._classifier.filters
            )
            features = compute_alignment_features(coordinates[-count - ALIGNMENT_CONTEXT_LENGTH :])
            for index in range(count):
                self._sample_s += period_s
                self._update_peak(responses[index, None], features[index, None])
                if self._peak and self._is_peak_final(self._peak):
                    self._report_peak(self._peak, time_s)
        return self._reported if time_s - self._reported_s <= _REPORT_S else []

    def _reset_motion(self) -> None:
        self._responses = np.empty((0, self._classifier.filters.shape[1]), np.float32)
        self._costs = self._references.create_costs()
        self._recent_costs: deque[Array] = deque(maxlen=3 * SAMPLE_RATE_HZ // 2)

    def _update_peak(self, response: Array, features: Array) -> None:
        retained = self._responses[-self._window_lengths.max() :]
        self._responses = np.concatenate([retained, response])
        pooled = pool_responses(self._responses, self._window_lengths)
        if not is_still(features):
            self._moving_s = self._sample_s
        distances = self._references.advance_costs(self._costs, features)[0]
        offsets = convert_distances_to_log_odds(distances)
        self._recent_costs.append(self._costs[1].copy())
        index, margin = self._classifier.find_best_class(pooled, offsets)
        if margin > (self._peak.margin if self._peak else _MINIMUM_PEAK_MARGIN):
            if margin > self._rise_margin + _MINIMUM_RISE:
                self._rise_s, self._rise_margin = self._sample_s, margin
            self._peak = _Peak(margin, index, distances[index])

    def _is_peak_final(self, peak: _Peak) -> bool:
        """Check that the score has stopped rising, and that no longer movement is in progress."""
        waited_s = self._sample_s - self._rise_s + 1e-6
        if waited_s < _PEAK_WAIT_S:
            return False
        has_stopped = self._sample_s - self._moving_s > _PEAK_WAIT_S + 1e-6
        if has_stopped or waited_s >= _RIVAL_TIMEOUT_S:
            return True
        rival_distance = self._references.compute_rival_distance(self._costs, peak.label_index)
        return rival_distance > _RIVAL_DISTANCE_RATIO * peak.distance

    def _report_peak(self, peak: _Peak, time_s: float) -> None:
        classifier, (margin, index, distance) = self._classifier, peak
        row_costs = np.min(self._recent_costs, axis=0)
        prefix_distance = self._references.compute_prefix_distance(row_costs, index)
        if prefix_distance < _ABANDONED_DISTANCE_RATIO * distance:
            margin += _ABANDONED_LOG_ODDS
        # The score is compressed, so that confident movements can still be ranked.
        score = convert_to_score(margin / 2)
        self._reported = [Observation(classifier.labels[index], score, classifier.rows[index])]
        self._reported_s, self._peak, self._rise_margin = time_s, None, -math.inf
        if peak.margin >= 0:
            self._reset_motion()
