"""Prints an evaluation as tables or as a JSON object."""

import json
from typing import Any

import click

from depthsign.detect.person import KEYPOINT_NAMES
from depthsign.terminal.formatting import replace_control_characters
from depthsign.training.evaluation.error_report import select_worst_errors
from depthsign.training.evaluation.keypoints import KeypointEvaluation
from depthsign.training.evaluation.result import Evaluation


def print_evaluation(evaluation: Evaluation | KeypointEvaluation, as_json: bool) -> None:
    """Print an evaluation to standard output.

    Args:
        evaluation: The result of `evaluate` or `evaluate_keypoints`.
        as_json: Whether to print one JSON object instead of tables.
    """
    if not as_json:
        click.echo("\n".join(map(replace_control_characters, evaluation.format_lines())))
    elif isinstance(evaluation, Evaluation):
        click.echo(json.dumps(_summarize_detections(evaluation)))
    else:
        click.echo(json.dumps(_summarize_keypoints(evaluation)))


def _summarize_detections(evaluation: Evaluation) -> dict[str, Any]:
    def summarize_label(label: str | None) -> dict[str, Any]:
        events = evaluation.event_figures(label) if evaluation.reads_depth else None
        return {"events": events, "boxes": evaluation.box_figures(label)}

    suggestion = evaluation.suggestion()
    return summarize_label(None) | {
        "labels": {label: summarize_label(label) for label in evaluation.labels},
        "confusion": evaluation.compute_confusion_matrix(),
        "pictures": evaluation.results.image_count,
        "iou": evaluation.min_iou,
        "suggested_threshold": suggestion and suggestion["threshold"],
        "thresholds": evaluation.sweep_thresholds(),
        "mistakes": [
            {"kind": kind, **error._asdict(), "source": str(error.source)}
            for kind, error in select_worst_errors(evaluation)
        ],
        "notes": evaluation.notes,
    }


def _summarize_keypoints(evaluation: KeypointEvaluation) -> dict[str, Any]:
    return evaluation.compute_keypoint_metrics() | {
        "tolerance_m": evaluation.tolerance_m,
        "people": evaluation.get_person_metrics(),
        "keypoints": {name: evaluation.compute_keypoint_metrics(name) for name in KEYPOINT_NAMES},
    }
