"""The result of an evaluation: its metrics, threshold sweep and confusion matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from depthsign.training import figures
from depthsign.training.evaluation.source_evaluator import EVENT_THRESHOLDS, MatchResults
from depthsign.training.evaluation.tables import MetricSpecs, Report, Table, build_metric_table
from depthsign.training.figures import Metrics, PrecisionRecallCurve
from depthsign.training.labels import NEGATIVE_LABEL

EVENT_METRICS: MetricSpecs = {
    "gestures": ("gestures", "d", "labelled; one that is labelled twice counts once"),
    "found": ("found", "d", "an event of its label started on it"),
    "missed": ("missed", "d", "no such event started"),
    "repeated": ("repeated", "d", "further starts on a gesture already found"),
    "false": ("false", "d", "other starts in labelled frames or negatives"),
    "confused": ("  confused", "d", "those on a gesture of another label"),
    "labelled_minutes": ("minutes", ".1f", "labelled and negative time; the rest is not scored"),
    "false_per_hour": ("false per hour", ".1f", "false events over that time"),
    "false_per_hour_upper_95": ("  upper bound", ".1f", "95% confidence; more negatives lower it"),
    "median_delay_ms": ("delay, ms", ".0f", "median, from a span's first frame to the start"),
    "median_centre_error_px": ("centre error, px", ".1f", "median, from the labelled box's centre"),
    "median_iou": ("IoU", ".2f", "median overlap with the labelled box, 0 to 1"),
}
BOX_METRICS: MetricSpecs = {
    "labelled": ("labelled", "d", "ground-truth boxes, counted in each image"),
    "found": ("found", "d", "overlapped by a detection of their label"),
    "missed": ("missed", "d", "not overlapped"),
    "false": ("false", "d", "detections of nothing, or of a box already found"),
    "precision": ("precision", ".3f", "the fraction of detections that are correct"),
    "recall": ("recall", ".3f", "the fraction of labelled boxes that are found"),
    "f1": ("F1", ".3f", "the harmonic mean of precision and recall"),
    "ap": ("AP", ".3f", "precision averaged over recall, at all thresholds"),
}
MAX_LABEL_COLUMNS = 6


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    """The matches on every source, and the metrics that follow from them."""

    results: MatchResults
    reads_depth: bool
    labels: list[str]
    """The model's labels that were scored."""
    min_iou: float
    notes: list[str]
    min_suggested_threshold: float
    """Without negatives, the cost of a lower threshold is not measured, so none is suggested."""

    def event_figures(self, label: str | None = None) -> Metrics:
        """Return the event metrics of `label`, or of all labels."""
        events = self.results.events.select_label(label) if label else self.results.events
        return figures.compute_event_metrics(events, self.results.labelled_s)

    def box_figures(self, label: str | None = None) -> Metrics:
        """Return the box metrics of `label`, or of all labels."""
        return figures.compute_box_metrics(*self._select_boxes(label))

    def suggestion(self) -> dict[str, float] | None:
        """Return the row of `sweep_thresholds` with the best F1; None if nothing is ever found."""
        sweep = [
            row
            for row in self.sweep_thresholds()
            if row["threshold"] >= self.min_suggested_threshold
        ]
        if not any(row["found"] for row in sweep):
            return None
        events, box_count = self.results.events, self.results.ground_truth_counts.total()
        total = len(events.found) + len(events.missed) if self.reads_depth else box_count
        f1_scores = [
            figures.compute_f1_score(
                int(row["found"]), int(row["false"] + row.get("repeated", 0)), total
            )
            for row in sweep
        ]
        best = figures.select_best_threshold(
            [row["threshold"] for row in sweep], [score or 0 for score in f1_scores]
        )
        return next(row for row in sweep if row["threshold"] == best)

    def sweep_thresholds(self) -> list[dict[str, float]]:
        """Return the counts at each threshold: of events for depth, and of boxes for photos."""
        if self.reads_depth:
            return [
                {"threshold": threshold, "found": found, "false": false, "repeated": repeated}
                for threshold, (found, false, repeated) in zip(
                    EVENT_THRESHOLDS, self.results.sweep.tolist(), strict=True
                )
            ]
        scores, is_true, _, _ = self._select_boxes(None)
        return [
            {
                "threshold": step / 100,
                "found": int((is_true & (scores >= step / 100)).sum()),
                "false": int((~is_true & (scores >= step / 100)).sum()),
            }
            for step in range(1, 100)
        ]

    def compute_curves(self) -> dict[str, PrecisionRecallCurve]:
        """Return the precision-recall curve of each label that has labelled boxes."""
        return {
            label: figures.compute_precision_recall_curve(*self._select_boxes(label)[:3])
            for label in self.labels
            if self.results.ground_truth_counts[label]
        }

    def compute_confusion_matrix(self) -> dict[str, dict[str, int]]:
        """Count the outcomes of events for depth, and of boxes for photos.

        Returns:
            `matrix[true label][predicted label]`. The row `none` holds the false positives on no
            labelled object, and the column `none` the objects without any detection.
        """
        results, names = self.results, [*self.labels, NEGATIVE_LABEL]
        counts = results.events.count_confusions() if self.reads_depth else results.box_confusions
        return {true: {predicted: counts[true, predicted] for predicted in names} for true in names}

    def build_sections(self) -> list[Table | str]:
        """Return the metric tables, the confusion matrix, the suggestion and the notes."""
        columns = [None, *self.labels] if 1 < len(self.labels) <= MAX_LABEL_COLUMNS else [None]
        sections: list[Table | str] = []
        if self.reads_depth:
            metrics = [(label or "all", self.event_figures(label)) for label in columns]
            sections.append(build_metric_table("Events", EVENT_METRICS, metrics))
        if self.results.ground_truth_counts or not self.reads_depth:
            metrics = [(label or "all", self.box_figures(label)) for label in columns]
            sections.append(
                build_metric_table(f"Boxes, IoU {self.min_iou:g}", BOX_METRICS, metrics)
            )
        if len(self.labels) > 1:
            sections.append(self._build_confusion_table())
        if best := self.suggestion():
            sections.append(
                f"Suggested: --min-score {best['threshold']:g} ({best['found']} found, "
                f"{best['false']} false). It is fitted to this data, so validate it on other data."
            )
        return [*sections, *self.notes]

    def __repr__(self) -> str:
        metrics = self.event_figures() if self.reads_depth else self.box_figures()
        counts = ", ".join(f"{key}={metrics[key]}" for key in ("found", "missed", "false"))
        return f"<Evaluation of {'events' if self.reads_depth else 'boxes'}: {counts}>"

    def _build_confusion_table(self) -> Table:
        matrix = self.compute_confusion_matrix()
        columns = headings = list(matrix)
        if len(self.labels) > MAX_LABEL_COLUMNS:  # numbers keep the table within a terminal's width
            columns = [*map(str, range(1, len(matrix))), NEGATIVE_LABEL]
            headings = [*(f"{n} {label}" for n, label in enumerate(self.labels, 1)), NEGATIVE_LABEL]
        rows = [
            (heading, [str(count or ".") for count in counts.values()], "")
            for heading, counts in zip(headings, matrix.values(), strict=True)
        ]
        return Table("True \\ predicted", columns, rows)

    def _select_boxes(
        self, label: str | None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_], int, NDArray[np.float64]]:
        """Return the arguments of `compute_box_metrics` for `label`, or for all labels."""
        rows = [
            (box.score, is_true, threshold)
            for box, is_true, threshold in self.results.boxes
            if label in (None, box.label)
        ]
        scores, is_true, thresholds = np.array(rows, float).reshape(-1, 3).T
        counts = self.results.ground_truth_counts
        return scores, is_true.astype(bool), counts[label] if label else counts.total(), thresholds
