"""Metrics of matched events and boxes. No I/O. A metric without data is None."""

from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthsign.training.matching import EventMatches

type Metrics = dict[str, float | None]


class PrecisionRecallCurve(NamedTuple):
    """Cumulative values after each detection, by descending score; each has shape (n,)."""

    score: NDArray[np.float64]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    false_count: NDArray[np.int64]


def compute_precision_recall_curve(
    scores: ArrayLike, is_true: ArrayLike, total: int
) -> PrecisionRecallCurve:
    """Compute precision and recall at every score.

    Args:
        scores: The detections' scores, shape (n,).
        is_true: Whether each detection is a true positive, shape (n,).
        total: The number of labelled boxes.

    Returns:
        The curve.
    """
    scores = np.asarray(scores, float)
    order = np.argsort(-scores, kind="stable")
    true_count = np.asarray(is_true, bool)[order].cumsum()
    count = np.arange(1, len(order) + 1)
    return PrecisionRecallCurve(
        scores[order], true_count / count, true_count / max(total, 1), count - true_count
    )


def compute_average_precision(scores: ArrayLike, is_true: ArrayLike, total: int) -> float:
    """Compute the area under the precision envelope, as in PASCAL VOC since 2010.

    Args:
        scores: The detections' scores, shape (n,).
        is_true: Whether each detection is a true positive, shape (n,).
        total: The number of labelled boxes.

    Returns:
        The average precision, 0 to 1.
    """
    curve = compute_precision_recall_curve(scores, is_true, total)
    envelope = np.maximum.accumulate(curve.precision[::-1])[::-1]
    return float(envelope @ np.diff(curve.recall, prepend=0))


def compute_poisson_upper_bound(count: int, confidence: float = 0.95) -> float:
    """Compute the one-sided upper confidence bound on a Poisson mean.

    Args:
        count: The observed number of events.
        confidence: The confidence level.

    Returns:
        The bound, which is 3.0 for a count of 0 at 95%.
    """
    from scipy.special import gammaincinv

    return float(gammaincinv(count + 1, confidence))


def compute_f1_score(true_count: int, false_count: int, total: int) -> float | None:
    """Compute the harmonic mean of precision and recall.

    Args:
        true_count: The number of true positives.
        false_count: The number of false positives.
        total: The number of labelled objects.

    Returns:
        The F1 score, or None if all three are 0.
    """
    return compute_ratio(2 * true_count, total + true_count + false_count)


def compute_box_metrics(
    scores: ArrayLike, is_true: ArrayLike, total: int, threshold: ArrayLike = 0.5
) -> Metrics:
    """Compute the counts at a threshold, and average precision over all scores.

    Args:
        scores: The detections' scores, shape (n,).
        is_true: Whether each detection is a true positive, shape (n,).
        total: The number of labelled boxes.
        threshold: The minimum score: a scalar, or shape (n,).

    Returns:
        The metrics, under the JSON keys of docs/evaluating.md.
    """
    accepted = np.asarray(is_true, bool)[np.asarray(scores, float) >= np.asarray(threshold)]
    true_count, false_count = int(accepted.sum()), int((~accepted).sum())
    return {
        "labelled": total,
        "found": true_count,
        "missed": total - true_count,
        "false": false_count,
        "precision": compute_ratio(true_count, true_count + false_count),
        "recall": compute_ratio(true_count, total),
        "f1": compute_f1_score(true_count, false_count, total),
        "ap": compute_average_precision(scores, is_true, total) if total else None,
    }


def compute_event_metrics(matches: EventMatches, labelled_s: float) -> Metrics:
    """Compute the counts, rates and median errors of events.

    Args:
        matches: The result of `match_events`, or a sum of them.
        labelled_s: The duration in seconds in which a false event would have been counted.

    Returns:
        The metrics, under the JSON keys of docs/evaluating.md.
    """
    found, false_count, hours = matches.found, len(matches.false), labelled_s / 3600
    total = len(found) + len(matches.missed)
    return {
        "gestures": total,
        "found": len(found),
        "missed": len(matches.missed),
        "recall": compute_ratio(len(found), total),
        "repeated": len(matches.repeated),
        "false": false_count,
        "confused": len(matches.confused),
        "labelled_minutes": labelled_s / 60,
        "false_per_hour": compute_ratio(false_count, hours),
        "false_per_hour_upper_95": compute_ratio(compute_poisson_upper_bound(false_count), hours),
        "median_delay_ms": compute_median(1000 * match.delay_s for match in found),
        "median_centre_error_px": compute_median(match.centre_error_px for match in found),
        "median_iou": compute_median(match.iou for match in found),
    }


def select_best_threshold(thresholds: ArrayLike, objective: ArrayLike) -> float:
    """Select the middle of the longest run of thresholds that maximize an objective.

    One end of the run borders on a miss and the other on a false positive, so the middle has the
    largest margin to both.

    Args:
        thresholds: Ascending thresholds, shape (n,).
        objective: The value to maximize at each threshold, shape (n,).

    Returns:
        The threshold.
    """
    objective = np.asarray(objective, float)
    best = np.flatnonzero(objective >= objective.max() - 1e-12)
    run = max(np.split(best, np.flatnonzero(np.diff(best) > 1) + 1), key=len)
    return float(np.asarray(thresholds)[run[len(run) // 2]])


def compute_ratio(numerator: float, denominator: float) -> float | None:
    """Return `numerator / denominator`, or None if `denominator` is 0."""
    return numerator / denominator if denominator else None


def compute_median(values: Iterable[float | None]) -> float | None:
    """Return the median of the `values` that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return median(known) if known else None
