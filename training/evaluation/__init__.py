"""Runs a detector over labelled recordings or photos. docs/evaluating.md defines the metrics."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from depthsign.detect.batch import BatchRunner
from depthsign.detect.detector import Detector, InputImage
from depthsign.detect.errors import InputError
from depthsign.stream.readers import find_recordings, photos, read
from depthsign.training.evaluation.label_mapping import map_labels
from depthsign.training.evaluation.result import Evaluation
from depthsign.training.evaluation.source_evaluator import (
    EVENT_THRESHOLDS,
    MatchResults,
    SourceEvaluator,
)
from depthsign.training.labels import NEGATIVE_LABEL, Label, read_labels, reject_frame_transforms

MIN_DEPTH_SCORE, MIN_PHOTO_SCORE = EVENT_THRESHOLDS[0], 0.01
DEPTH_IOU, PHOTO_IOU = 0.3, 0.5
"""One box labels a whole span of moving arms, so depth has the lower default."""


def evaluate(
    detector: Detector,
    labels: Sequence[Label] | str | os.PathLike[str],
    negatives: Sequence[str | Path] = (),
    *,
    read_options: Mapping[str, Any] | None = None,
    aggregator_options: Mapping[str, Any] | None = None,
    min_iou: float | None = None,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> Evaluation:
    """Evaluate a detector at its own thresholds, and over a range of others.

    Args:
        detector: The detector. Each source gets a copy, so its state does not change.
        labels: The rows, or a path for `read_labels`.
        negatives: Files or directories that contain nothing to detect.
        read_options: The keyword arguments of `read`.
        aggregator_options: The keyword arguments of `Aggregator`.
        min_iou: The minimum overlap of a true box; `DEPTH_IOU` or `PHOTO_IOU` by default.
        progress: Called with a stage name and the completed fraction.

    Returns:
        The matches and their metrics.

    Raises:
        InputError: A source is unreadable, or the labels do not fit it or the model.
    """
    read_options = read_options or {}
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(labels)
    if any(row.box for row in labels):
        reject_frame_transforms(read_options)
    is_depth, tuning = detector.reads_depth, detector.tuning
    min_iou = min_iou or (DEPTH_IOU if is_depth else PHOTO_IOU)
    rows, scored_labels, notes = map_labels(labels, detector)
    if is_depth:
        negative_sources = find_recordings(negatives, read_options.get("topic"))
    else:
        negative_sources = photos.find_photos_and_videos(map(str, negatives))
    rows += [Label(Path(source), NEGATIVE_LABEL) for source in negative_sources]
    rows_by_file = defaultdict(list)
    for row in rows:
        rows_by_file[row.source.resolve()].append(row)
    if not rows_by_file:
        raise InputError("labels and negatives are both empty; add rows, or pass --negatives")

    # A detector's state does not depend on its thresholds, so one run serves them all.
    low_threshold_detector = detector.copy()
    min_score = min(MIN_DEPTH_SCORE if is_depth else MIN_PHOTO_SCORE, tuning.lowest_threshold)
    low_threshold_detector.update_tuning(min_score=min_score, shape_scores={})
    batch = BatchRunner(detector.threads)

    def evaluate_source(rows: list[Label]) -> Iterator[MatchResults]:
        evaluator = SourceEvaluator(rows, tuning, aggregator_options or {}, min_iou)
        images = read_images(rows[0].source, is_depth, read_options)
        for image, detections in low_threshold_detector.copy().detect_all(images, batch.map_frames):
            evaluator.add_image(image, [item for item in detections if item.label in scored_labels])
        yield evaluator.compute_results()

    total = MatchResults()
    for count, results in enumerate(
        batch.run_jobs(evaluate_source, list(rows_by_file.values())), 1
    ):
        total += results
        progress("evaluating", count / len(rows_by_file))
    lacks_negatives = is_depth and all(row.label != NEGATIVE_LABEL for row in rows)
    if lacks_negatives:
        notes.append("Few false events can be counted: add `none` spans or --negatives.")
    min_suggested_threshold = tuning.min_score if lacks_negatives else 0.0
    return Evaluation(total, is_depth, scored_labels, min_iou, notes, min_suggested_threshold)


def read_images(
    source: Path, is_depth: bool, read_options: Mapping[str, Any]
) -> Iterator[InputImage]:
    """Read a source for a detector.

    Args:
        source: A recording, a photo or a video.
        is_depth: Whether it is a depth recording.
        read_options: The keyword arguments of `read`.

    Returns:
        The recording's frames, or else grey or BGR images.
    """
    if is_depth:
        return read(source, **read_options)
    orientation = read_options.get("rotate", 0), read_options.get("mirror", False)
    return (image for _, image in photos.read_images(str(source), *orientation))
