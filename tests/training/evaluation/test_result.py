"""Box matching over labelled photos, and the presentation of its result."""

from pathlib import Path

import numpy as np

from depthsign import Detection
from depthsign.detect.tuning import Tuning
from depthsign.training.evaluation.result import Evaluation
from depthsign.training.evaluation.source_evaluator import SourceEvaluator
from depthsign.training.labels import Label

HTML_LABEL = "<b>dog"


def make_box(index):
    return (100 * index, 0, 50, 50)


def evaluate_photo(model_labels=("cat", HTML_LABEL)):
    rows = [Label(Path("a.jpg"), "cat", box=make_box(index)) for index in range(3)]
    rows.append(Label(Path("a.jpg"), "cat", box=(500, 0, 200, 200), is_ignored=True))
    detections = [
        Detection("cat", "cat", make_box(0), 0.9),
        Detection(HTML_LABEL, HTML_LABEL, make_box(1), 0.8),
        Detection("cat", "cat", make_box(2), 0.3),  # below the threshold
        Detection("cat", "cat", make_box(3), 0.7),  # on nothing
        Detection("cat", "cat", make_box(6), 0.9),  # inside the ignored box
    ]
    evaluator = SourceEvaluator(rows, Tuning(), {}, 0.5)
    evaluator.add_image(np.zeros((200, 800), np.uint8), detections)
    return Evaluation(evaluator.compute_results(), False, list(model_labels), 0.5, [], 0.0)


def test_boxes_fill_the_confusion_matrix():
    evaluation = evaluate_photo()
    assert evaluation.compute_confusion_matrix() == {
        "cat": {"cat": 1, HTML_LABEL: 1, "none": 1},
        HTML_LABEL: {"cat": 0, HTML_LABEL: 0, "none": 0},
        "none": {"cat": 1, HTML_LABEL: 0, "none": 0},
    }
    assert [box.score for box in evaluation.results.missed_boxes] == [0, 0.3]
    assert ["cat", "1", "1", "1"] in [line.split() for line in str(evaluation).splitlines()]


def test_detections_within_the_tolerance_of_a_span_are_not_false():
    source = Path("a.mp4")
    rows = [Label(source, "none"), Label(source, "cat", first=10, last=10, box=make_box(0))]
    evaluator = SourceEvaluator(rows, Tuning(), {}, 0.5)
    for _ in range(21):
        evaluator.add_image(np.zeros((99, 99), np.uint8), [Detection("cat", "", make_box(0), 0.9)])
    scored = [(box.frame, is_true) for box, is_true, _ in evaluator.compute_results().boxes]
    assert scored == [(0, False), (1, False), (10, True), (19, False), (20, False)]


def test_notebook_shows_escaped_tables_and_a_short_repr():
    evaluation = evaluate_photo()
    assert repr(evaluation) == "<Evaluation of boxes: found=1, missed=2, false=2>"
    html = evaluation._repr_html_()
    assert html.count("<table>") == 2
    assert "<th>recall</th><td>0.333</td><td>0.333</td><td>-</td>" in html
    assert "&lt;b&gt;dog" in html and HTML_LABEL not in html


def test_confusion_table_of_many_labels_fits_a_terminal():
    lines = evaluate_photo(
        ["cat", HTML_LABEL, *(f"long_name_{n}" for n in range(15))]
    ).format_lines()
    assert ["1", "cat", "1", "1", *"." * 15, "1"] in [line.split() for line in lines]
    assert max(len(line) for line in lines if "long_name" in line) <= 100
