"""Matches the detections of one recording, photo or video to its labels, image by image."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.aggregation.aggregator import Aggregator
from depthsign.detect.boxes import compute_coverage, compute_iou
from depthsign.detect.detection import Box, Detection, Event
from depthsign.detect.detector import InputImage
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.tuning import Tuning
from depthsign.training.labels import NEGATIVE_LABEL, Label, check_box_bounds
from depthsign.training.labels.targets import Target, get_frame_span, group_targets
from depthsign.training.matching import (
    TOLERANCE_FRAMES,
    ConfusionCounts,
    EventMatches,
    match_boxes,
    match_events,
)

EVENT_THRESHOLDS = tuple(step / 20 for step in range(1, 20))
MIN_IGNORED_COVERAGE = 0.5
MAX_FRAME_DURATION_S = 1.0
"""A longer gap in a recording is not labelled time."""


class ScoredBox(NamedTuple):
    """A box in one image. A labelled box has the score of its detection, or 0."""

    source: Path
    frame: int
    label: str
    box: Box | None
    score: float


@dataclass
class MatchResults:
    """The matches of one or more sources. Sum with `+=`."""

    events: EventMatches = field(default_factory=EventMatches)
    sweep: NDArray[np.int64] = field(
        default_factory=lambda: np.zeros((len(EVENT_THRESHOLDS), 3), int)
    )
    """Counts of found gestures, false events and repeated events at each of EVENT_THRESHOLDS."""
    labelled_s: float = 0.0
    image_count: int = 0
    ground_truth_counts: Counter[str] = field(default_factory=Counter)
    """The number of labelled boxes, by label."""
    boxes: list[tuple[ScoredBox, bool, float]] = field(default_factory=list)
    """Each detection in a labelled image, whether it is a true positive, and its threshold."""
    missed_boxes: list[ScoredBox] = field(default_factory=list)
    box_confusions: ConfusionCounts = field(default_factory=Counter)

    def __iadd__(self, other: MatchResults) -> Self:
        for name, value in vars(other).items():
            vars(self)[name] += value
        return self


class SourceEvaluator:
    """Accumulates matches at every threshold from detections that include low scores."""

    def __init__(
        self,
        rows: Sequence[Label],
        tuning: Tuning,
        aggregator_options: Mapping[str, Any],
        min_iou: float,
    ) -> None:
        """Start at the first image of the source that all of `rows` label."""
        self._rows, self._tuning, self._min_iou = rows, tuning, min_iou
        self._source = rows[0].source
        self._pending_rows = sorted(rows, key=get_frame_span, reverse=True)
        self._pending_targets = group_targets(rows)[::-1]
        self._active_rows: list[Label] = []
        self._active_targets: list[Target] = []
        self._frame_times = array("d")
        self._is_first_frame_labelled = any(row.covers_frame(0) for row in rows)
        self._image_count = 0
        self._runs: list[tuple[float | None, Aggregator, list[Event]]] = [
            (threshold, Aggregator(**aggregator_options), [])
            for threshold in (None, *EVENT_THRESHOLDS)  # None is the tuning's own thresholds
        ]
        self._results = MatchResults()

    def add_image(self, image: InputImage, candidates: list[Detection]) -> None:
        """Add the next image.

        Args:
            image: A depth frame, or a grey or BGR image.
            candidates: Its detections at a threshold near 0.
        """
        index = self._image_count
        self._image_count += 1
        height, width = (image.depth if isinstance(image, Frame) else image).shape[:2]
        while self._pending_rows and self._pending_rows[-1].covers_frame(index):
            self._active_rows.append(self._pending_rows.pop())
            check_box_bounds(self._active_rows[-1], width, height, require_centre=False)
        while self._pending_targets and self._pending_targets[-1].first - TOLERANCE_FRAMES <= index:
            self._active_targets.append(self._pending_targets.pop())
        self._active_rows = [row for row in self._active_rows if row.covers_frame(index)]
        self._active_targets = [
            target for target in self._active_targets if index <= target.last + TOLERANCE_FRAMES
        ]
        if self._active_rows:
            self._match_boxes(index, candidates)
        if isinstance(image, Frame):
            self._update_events(image, candidates)

    def compute_results(self) -> MatchResults:
        """Return the matches, after the last image.

        Raises:
            InputError: A row starts after the last image.
        """
        if self._pending_rows:
            row = self._pending_rows[-1]
            raise InputError(
                f"{row.format_location()}: first is {row.first}, past the end of {row.source}, "
                f"which has {self._image_count} frames; frames count from 0"
            )
        if self._frame_times:
            matches, *sweep = (
                match_events(self._rows, events, self._frame_times.__getitem__)
                for _, _, events in self._runs
            )
            for target in matches.missed:  # its span may be open, or extend past the end
                target.last = min(target.last, self._image_count - 1)
            self._results.events = matches
            self._results.sweep += [(len(m.found), len(m.false), len(m.repeated)) for m in sweep]
        return self._results

    def _match_boxes(self, index: int, candidates: list[Detection]) -> None:
        ground_truth, unscored_labels = [], set()
        for target in self._active_targets:
            if target.first <= index <= target.last and (box := target.get_box(index)):
                ground_truth.append((target.label, box))
            else:  # the gesture has no box, or is within the tolerance of its span
                unscored_labels.add(target.label)
        results = self._results
        results.image_count += 1
        results.ground_truth_counts.update(label for label, _ in ground_truth)
        matched_scores, found, confused = {}, set(), set()
        matched_indices = match_boxes(ground_truth, candidates, self._min_iou)
        for detection, matched in zip(candidates, matched_indices, strict=True):
            label, score = detection.label, detection.score
            if matched is None and (label in unscored_labels or self._is_ignored(detection)):
                continue
            threshold = self._tuning.get_threshold(label, detection.shape)
            scored_box = ScoredBox(self._source, index, label, detection.box, score)
            results.boxes.append((scored_box, matched is not None, threshold))
            matched_scores[matched] = score
            if score < threshold:
                continue
            if matched is None:
                confused.add(matched := self._find_confused_box(ground_truth, detection))
            else:
                found.add(matched)
            true_label = NEGATIVE_LABEL if matched is None else ground_truth[matched][0]
            results.box_confusions[true_label, label] += 1
        for box_index, (label, box) in enumerate(ground_truth):
            if box_index not in found:
                score = matched_scores.get(box_index, 0.0)
                results.missed_boxes.append(ScoredBox(self._source, index, label, box, score))
                results.box_confusions[label, NEGATIVE_LABEL] += box_index not in confused

    def _is_ignored(self, detection: Detection) -> bool:
        return any(
            row.box is None or compute_coverage(row.box, detection.box) >= MIN_IGNORED_COVERAGE
            for row in self._active_rows
            if row.is_ignored and row.label == detection.label
        )

    def _find_confused_box(
        self, ground_truth: list[tuple[str, Box]], detection: Detection
    ) -> int | None:
        """Return the index of a box with another label that `detection` overlaps."""
        for index, (label, box) in enumerate(ground_truth):
            if label != detection.label and compute_iou(box, detection.box) >= self._min_iou:
                return index
        return None

    def _update_events(self, frame: Frame, candidates: list[Detection]) -> None:
        is_labelled, times = bool(self._active_rows), self._frame_times
        if times:  # a frame lasts as long as the preceding interval; the first, as the second
            frame_count = is_labelled + (len(times) == 1 and self._is_first_frame_labelled)
            duration_s = min(frame.time - times[-1], MAX_FRAME_DURATION_S)
            self._results.labelled_s += frame_count * duration_s
        times.append(frame.time)
        get_threshold = self._tuning.get_threshold
        for threshold, aggregator, events in self._runs:
            accepted = [
                item
                for item in candidates
                if item.score >= (threshold or get_threshold(item.label, item.shape))
            ]
            events += [
                event
                for event in aggregator.update(accepted, frame)
                if event.event == "start" or (is_labelled and self._active_targets)
            ]
