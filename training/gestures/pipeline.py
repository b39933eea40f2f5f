"""Trains a keypoint model of poses and movements from labelled spans, without PyTorch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from depthsign.detect.body.estimator import GESTURE_SHAPES
from depthsign.detect.errors import InputError
from depthsign.detect.gestures.coordinates import NECK, Array
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.detect.gestures.taught_features import compute_mean_score
from depthsign.detect.model import Model
from depthsign.detect.person import KEYPOINT_NAMES, MIRRORED_INDICES
from depthsign.training.gestures.classifier import (
    EVERYDAY,
    FOLD_COUNT,
    TAKE,
    USER_NEGATIVE,
    Validation,
    choose_thresholds,
    cross_validate,
    fit_classifier,
)
from depthsign.training.gestures.everyday_motion import sample_everyday_motion
from depthsign.training.gestures.movement_examples import build_movement_examples
from depthsign.training.gestures.pose_examples import build_pose_examples
from depthsign.training.gestures.segments import TrackSegment
from depthsign.training.gestures.takes import Take, is_pose_label
from depthsign.training.gestures.visualization import encode_example

_NEGATIVE_WINDOW_LENGTH = 5 * SAMPLE_RATE_HZ
_MAXIMUM_NEGATIVE_WINDOWS = 500
_MINIMUM_SHAPE_LOG_ODDS = -1.0
_MINIMUM_SCORE_RATIO, _MINIMUM_SHAPE_SCORE_RATIO = 0.6, 0.7
"""Of the takes' keypoint scores. For arms that are hidden, as behind an object, the body network
guesses a pose and even a shape."""
_CONFUSION_WARNING_FRACTION = 0.25
_EVERYDAY_WARNING_FRACTION = 0.05
"""The clips are selected for active arms: even a raised hand occurs in 2% of them."""


@threadpool_limits.wrap(limits=1)  # the matrices are too small to gain from threads
def train_keypoint_model(
    takes: Sequence[TrackSegment],
    negatives: Sequence[TrackSegment] = (),
    *,
    flip: bool = True,
    seed: int = 0,
    progress: Callable[[str, float], None] = lambda text, fraction: None,
    notify: Callable[[str], None] = lambda text: None,
) -> Model:
    """Train one model for all labels. Each label is a pose or a movement; see `is_pose_label`.

    Args:
        takes: At least two labelled spans of each label.
        negatives: Spans without a gesture, in addition to the bundled everyday motion.
        flip: Whether the mirror image of a pose is the same pose. Movements are never mirrored.
        seed: The same seed gives the same model.
        progress: Receives the current step, and the fraction of the work that is done.
        notify: Receives warnings about labels that are confused or occur in everyday motion.

    Returns:
        A model of kind "keypoints".

    Raises:
        InputError: A label has fewer than two takes.
    """
    groups = _group_takes(takes)
    rng = np.random.default_rng(seed)
    progress("generating everyday motion", 0)
    everyday = sample_everyday_motion(rng)
    negative_windows = list(_split_negatives(negatives))
    selection = rng.permutation(len(negative_windows))[:_MAXIMUM_NEGATIVE_WINDOWS]
    negative_windows = [negative_windows[index] for index in selection]
    templates: list[dict[str, Any]] = []
    arrays: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    for index, (gesture_type, takes_by_label) in enumerate(groups.items()):
        progress(f"varying the {gesture_type}s", (index + 0.1) / len(groups))
        if gesture_type == "pose":
            result = build_pose_examples(rng, takes_by_label, everyday, negative_windows, flip)
        else:
            result = build_movement_examples(rng, takes_by_label, everyday, negative_windows)
        examples, type_arrays, everyday_fractions = result
        progress(f"fitting the {gesture_type}s", (index + 0.6) / len(groups))
        validation = cross_validate(rng, examples)
        thresholds = choose_thresholds(validation)
        type_arrays["weights"] = fit_classifier(rng, examples)
        arrays |= {f"{gesture_type}.{name}": array for name, array in type_arrays.items()}
        labels = [label_takes[0].label for label_takes in takes_by_label]
        predictions = _predict_classes(validation, thresholds)
        figures |= _compute_figures(gesture_type, validation, predictions, everyday.shape[1])
        for warning in _find_warnings(labels, validation, predictions, everyday_fractions):
            notify(warning)
        for label_takes, threshold in zip(takes_by_label, thresholds.tolist(), strict=True):
            template, example = _describe_label(gesture_type, label_takes, flip)
            arrays[f"example.{len(templates)}"] = encode_example(example)
            templates.append(template | {"threshold": round(threshold, 3)})
    negative_s = sum(map(len, negative_windows)) / SAMPLE_RATE_HZ
    training = {
        "takes": len(takes),
        "negatives": f"{negative_s:.0f} s supplied, and the bundled model of everyday motion",
        "credit": "everyday motion is modelled on the CMU Motion Capture Database",
        "seed": seed,
    }
    meta = {"templates": templates, "training": training, "figures": figures}
    return Model("keypoints", meta, arrays)


def _group_takes(segments: Sequence[TrackSegment]) -> dict[str, list[list[Take]]]:
    """Group the takes by gesture type, then by label."""
    takes_by_label = defaultdict(list)
    for segment in segments:
        takes_by_label[segment.label].append(Take(segment))
    if not takes_by_label:
        raise InputError(f"takes is empty; give at least {FOLD_COUNT} takes of each label")
    groups = defaultdict(list)
    for label, takes in takes_by_label.items():
        if len(takes) < FOLD_COUNT:
            raise InputError(
                f"label {label!r} has only 1 take ({takes[0].name}); keypoint training needs "
                f"at least {FOLD_COUNT}, and 5 work well"
            )
        groups["pose" if is_pose_label(takes) else "movement"].append(takes)
    return groups


def _split_negatives(segments: Sequence[TrackSegment]) -> Iterator[Array]:
    for segment in segments:
        coordinates, span = segment.resample_coordinates(SAMPLE_RATE_HZ)
        window_count = -(-len(coordinates[span]) // _NEGATIVE_WINDOW_LENGTH)
        yield from np.array_split(coordinates[span], window_count)


def _describe_label(
    gesture_type: str, takes: list[Take], flip: bool
) -> tuple[dict[str, Any], Array]:
    """Build a label's template, and select (samples, 17, 3) coordinates that illustrate it."""
    take = sorted(takes, key=lambda take: len(take.coordinates))[len(takes) // 2]
    if gesture_type == "pose":
        rows, example = set(take.pose_rows), take.pose[None]
        rows |= {MIRRORED_INDICES[row] for row in rows if flip}
        held_s = np.median([t.is_held.sum() for t in takes]) / SAMPLE_RATE_HZ
        # Keypoints barely tell crossed forearms from a clap, but the body network does. With its
        # confirmation, a shorter hold is safe.
        log_odds = np.median([t.shape_log_odds for t in takes], axis=0)
        has_shape = log_odds.max() > _MINIMUM_SHAPE_LOG_ODDS
        hold_s = np.clip((0.15 if has_shape else 0.4) * held_s, 0.12, 0.4)
        fields: dict[str, Any] = {"hold_s": round(float(hold_s), 2)}
        if has_shape:
            fields["body_shape"] = GESTURE_SHAPES[log_odds.argmax()]
        mean_score = np.median([compute_mean_score(t.pose, t.scores, t.pose_rows) for t in takes])
        ratio = _MINIMUM_SHAPE_SCORE_RATIO if has_shape else _MINIMUM_SCORE_RATIO
        fields["minimum_mean_score"] = round(ratio * float(mean_score), 2)
    else:
        rows, example = set(take.moving_rows) | {NECK}, take.coordinates[take.active_span]
        fields = {"hold_s": 0.0, "release_s": 0.0}
    keypoints = [KEYPOINT_NAMES[row] for row in sorted(rows)]
    template = {"label": take.label, "shape": take.label, "type": gesture_type}
    return template | fields | {"keypoints": keypoints}, example


def _predict_classes(validation: Validation, thresholds: Array) -> Array:
    best = validation.log_odds.argmax(axis=1)
    return np.where(validation.log_odds.max(axis=1) >= thresholds[best], best + 1, 0)


def _compute_figures(
    gesture_type: str, validation: Validation, predictions: Array, sequence_length: int
) -> dict[str, str]:
    is_take, figures = validation.sources == TAKE, {}
    correct_count = (predictions == validation.classes)[is_take].sum()
    figures[f"held-out {gesture_type} takes recognized"] = f"{correct_count} of {is_take.sum()}"
    for source, name in ((EVERYDAY, "everyday"), (USER_NEGATIVE, "supplied negative")):
        if count := (validation.sources == source).sum():
            false_count = (predictions[validation.sources == source] > 0).sum()
            figures[f"held-out {name} clips with a false {gesture_type}"] = (
                f"{false_count} of {count}"
            )
    return figures


def _find_warnings(
    labels: list[str], validation: Validation, predictions: Array, everyday_fractions: Array
) -> Iterator[str]:
    best_classes = validation.log_odds.argmax(axis=1) + 1
    confusion = np.array(
        [
            np.bincount(best_classes[is_own], minlength=len(labels) + 1)[1:] / is_own.sum()
            for is_own in validation.classes == np.arange(1, len(labels) + 1)[:, None]
        ]
    )
    confusion = np.triu(confusion + confusion.T, 1) / 2
    for first, second in np.argwhere(confusion > _CONFUSION_WARNING_FRACTION):
        yield (
            f"labels {labels[first]!r} and {labels[second]!r} are too alike: "
            f"{confusion[first, second]:.0%} of their held-out variations are confused; "
            "make them more distinct, or add takes"
        )
    for index, label in enumerate(labels):
        is_false = predictions[validation.sources == EVERYDAY] == index + 1
        if (fraction := everyday_fractions[index] + is_false.mean()) > _EVERYDAY_WARNING_FRACTION:
            yield (
                f"label {label!r} is too like everyday motion: it occurs in {fraction:.0%} of "
                "short everyday clips; expect unintended events, or choose a more distinct gesture"
            )
