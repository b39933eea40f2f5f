import math
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import Detection, Event
from depthsign.training import figures
from depthsign.training.labels import Label
from depthsign.training.labels.targets import group_targets
from depthsign.training.matching import match_boxes, match_events

LEFT_BOX, RIGHT_BOX = (100, 100, 40, 30), (300, 100, 40, 30)


def make_label(label, first=None, last=None, box=None, pass_="1", name=""):
    return Label(Path("a"), label, "", first, last, box, pass_, name)


def make_event(frame, label="X", box=LEFT_BOX, kind="start", id=None):
    return Event(
        "a", kind, id or frame, label, label, frame, frame / 10, box, (0, 0), None, None, 1
    )


def compute_metrics(rows, events):
    matches = match_events(rows, events, lambda frame: frame / 10)
    return figures.compute_event_metrics(matches, 1800)


def test_each_start_is_classified():
    rows = [
        make_label("X", 20, 50, LEFT_BOX),
        make_label("O", 100, 120),
        make_label("none", 200, 300),
        make_label("X", 400, 410),
    ]
    events = [
        make_event(23, box=(103, 104, 40, 30)),  # finds the first
        make_event(30, box=RIGHT_BOX),  # false: elsewhere in a labelled frame
        make_event(55),  # repeated, within the tolerance
        make_event(70),  # unlabelled
        make_event(110),  # false, and confused with the O
        make_event(250, "O"),  # false
    ]
    assert compute_metrics(rows, events) == pytest.approx(
        {
            "gestures": 3,
            "found": 1,
            "missed": 2,
            "recall": 1 / 3,
            "repeated": 1,
            "false": 3,
            "confused": 1,
            "labelled_minutes": 30,
            "false_per_hour": 6,
            "false_per_hour_upper_95": 15.507313,
            "median_delay_ms": 300,
            "median_centre_error_px": 5,
            "median_iou": 37 * 26 / (2400 - 37 * 26),
        }
    )


def test_event_that_starts_unlabelled_matches_a_later_span():
    events = [make_event(10), make_event(40, kind="update", id=10)]
    assert compute_metrics([make_label("X", 40, 40, LEFT_BOX)], events)["found"] == 1
    early = compute_metrics([make_label("X", 40, 40, LEFT_BOX), make_label("none", 0, 20)], events)
    assert (early["found"], early["false"]) == (0, 1)


def test_confusion_counts_each_gesture_and_false_event_once():
    rows = [
        make_label(name, 100 * n, 100 * n + 20) for n, name in enumerate(["X", "X", "O", "none"])
    ]
    events = [make_event(5), make_event(105, "O"), make_event(305)]
    assert match_events(rows, events, float).count_confusions() == {
        ("X", "X"): 1,
        ("X", "O"): 1,
        ("O", "none"): 1,
        ("none", "X"): 1,
    }


def test_ignored_box_is_neither_missed_nor_false():
    rows = [replace(make_label("X", 0, 9, LEFT_BOX), is_ignored=True)]
    metrics = compute_metrics(rows, [make_event(1), make_event(2, box=RIGHT_BOX)])
    assert (metrics["gestures"], metrics["false"]) == (0, 1)


def test_two_people_are_two_gestures_and_each_needs_its_own_event():
    for boxes in ((LEFT_BOX, RIGHT_BOX), (None, None)):
        rows = [make_label("X", 0, 9, box, pass_) for pass_ in "12" for box in boxes]
        assert compute_metrics(rows, [make_event(1)])["recall"] == 0.5
        assert compute_metrics(rows, [make_event(1), make_event(2, box=RIGHT_BOX)])["recall"] == 1


def test_propagated_boxes_and_second_passes_are_one_target():
    propagated = [make_label("X", n, n, (100 + 2 * n, 100, 40, 30)) for n in range(30)]
    (target,) = group_targets([*propagated, make_label("X", 2, 33, (130, 100, 40, 30), "2")])
    assert (target.first, target.last, target.get_box(10)) == (0, 33, (125, 100, 40, 30))
    assert (
        len(group_targets([make_label("X", 0, 9, LEFT_BOX), make_label("X", 20, 29, LEFT_BOX)]))
        == 2
    )
    assert (
        len(
            group_targets(
                [make_label("face", box=LEFT_BOX), make_label("face", box=(105, 100, 40, 30))]
            )
        )
        == 2
    )
    assert (
        len(
            group_targets(
                [
                    make_label("X", 0, 9, LEFT_BOX, "1", "a"),
                    make_label("X", 0, 9, RIGHT_BOX, "2", "a"),
                ]
            )
        )
        == 1
    )


def test_highest_score_matches_its_nearest_box():
    detections = [
        Detection("X", "", LEFT_BOX, 0.6),
        Detection("X", "", (105, 100, 40, 30), 0.9),
        Detection("O", "", RIGHT_BOX, 0.9),
        Detection("X", "", (330, 100, 40, 30), 0.9),
    ]
    assert match_boxes([("X", RIGHT_BOX), ("X", LEFT_BOX)], detections, 0.5) == [
        None,
        1,
        None,
        None,
    ]


@given(st.lists(st.booleans(), max_size=20), st.integers(1, 5))
def test_average_precision_equals_its_definition(is_true, missed):
    total = sum(is_true) + missed
    precisions = [sum(is_true[: n + 1]) / (n + 1) for n in range(len(is_true))]
    expected = sum(max(precisions[n:]) for n in range(len(is_true)) if is_true[n]) / total
    assert figures.compute_average_precision(
        range(len(is_true)), is_true[::-1], total
    ) == pytest.approx(expected)


def test_box_figures_count_at_the_threshold():
    result = figures.compute_box_metrics([0.9, 0.8, 0.5, 0.2], [True, False, True, True], 4)
    counts = {"labelled": 4, "found": 2, "missed": 2, "false": 1}
    assert result == pytest.approx(
        counts | {"precision": 2 / 3, "recall": 0.5, "f1": 4 / 7, "ap": 2.5 / 4}
    )
    assert figures.compute_box_metrics([], [], 0)["precision"] is None


@pytest.mark.parametrize("count", [0, 1, 7])
def test_upper_bound_has_a_five_percent_tail(count):
    mean = figures.compute_poisson_upper_bound(count)
    probability = sum(math.exp(-mean) * mean**n / math.factorial(n) for n in range(count + 1))
    assert probability == pytest.approx(0.05)


def test_the_suggested_threshold_is_the_middle_of_the_best_run():
    assert figures.select_best_threshold(range(8), [1, 0, 1, 1, 1, 1, 1, 0]) == 4
