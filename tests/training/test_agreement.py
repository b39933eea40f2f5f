from pathlib import Path

import pytest

from depthsign.training.agreement import agreement
from depthsign.training.labels import Label


def make_label(pass_, first, last, box, label="X", **fields):
    return Label(Path("a.mcap"), label, "", first, last, box, pass_, **fields)


def test_agreement_measures_the_boxes_and_lists_the_frames():
    result = agreement(
        [
            make_label("1", 10, 20, (0, 0, 100, 100)),
            make_label("1", 10, 20, (300, 0, 100, 100)),
            make_label("2", 10, 20, (295, -5, 110, 110)),
            make_label("2", 12, 20, (10, 0, 100, 100)),
            make_label("1", 30, 40, None),
            make_label("2", 30, 40, None, label="O"),
        ]
    )
    assert (result.pairs, result.iou, result.shift, result.size) == pytest.approx(
        (2, (90 / 110 + 1 / 1.21) / 2, 0.05, 10 / 105 / 2)
    )
    assert list(map(str, result.disagreements)) == [
        "a.mcap, frames 10 to 11: X only in pass 1",
        "a.mcap, frames 30 to 40: X in pass 1, but O in pass 2",
    ]


def test_object_name_pairs_boxes_without_overlap():
    rows = [
        make_label("1", 5, 5, (0, 0, 9, 9), object="a"),
        make_label("2", 5, 5, (50, 0, 9, 9), object="a"),
    ]
    assert agreement(rows).iou == 0
    assert "frame 5: the X boxes overlap by less" in str(*agreement(rows).disagreements)
    assert agreement(rows[:1]) is None
