import json
import math

import pytest

from depthsign import InputError
from depthsign.detect.person import KEYPOINT_NAMES, Person
from depthsign.training.evaluation.keypoint_reference import (
    is_keypoint_reference,
    read_keypoint_reference,
)
from depthsign.training.evaluation.keypoints import KeypointEvaluation


def make_person(person_id, x, **keypoints):
    keypoints = dict.fromkeys(KEYPOINT_NAMES, (x, 0, 2, 1)) | keypoints
    return Person(person_id, 1, (0, 0, 1, 1), (x, 0, 2), None, keypoints)


@pytest.fixture
def load_reference(tmp_path):
    (tmp_path / "a.mcap").touch()

    def load_reference(lines):
        path = tmp_path / "reference.txt"
        text = "\r\n".join(json.dumps({"source": "a.mcap", "frame": 0} | line) for line in lines)
        path.write_text(f"\ufeff{text}\r\n\r\n", "utf-8", newline="")
        assert is_keypoint_reference(path)
        return read_keypoint_reference(path)[tmp_path / "a.mcap"]

    return load_reference


def test_errors_misses_extras_and_id_switches_are_counted(load_reference):
    reference = load_reference(
        make_person(person_id, x).to_dict("a.mcap", frame, 0)
        for frame in range(2)
        for person_id, x in [(1, -1), (2, 1)]
    )
    evaluation = KeypointEvaluation()
    evaluation.add_recording(
        [
            (reference[0], [make_person(8, 1.1), make_person(7, -1, head=(-1, 0.2, 2, 1))]),
            (reference[1], [make_person(9, -1.1), make_person(10, 3)]),
        ]
    )
    assert evaluation.get_person_metrics() == {
        "labelled": 4,
        "found": 3,
        "missed": 1,
        "extra": 1,
        "id_switches": 1,
    }
    assert evaluation.compute_keypoint_metrics() == pytest.approx(
        {"count": 68, "accuracy": 50 / 68, "median_error_m": 0.1}
    )
    assert evaluation.compute_keypoint_metrics("head")["accuracy"] == 0.5
    assert ["head", "4", "0.500", "0.100"] in [line.split() for line in evaluation.format_lines()]


def test_distant_pair_does_not_displace_a_close_one(load_reference):
    reference = load_reference(make_person(1, x).to_dict("a.mcap", 0, 0) for x in (0, 1))
    evaluation = KeypointEvaluation()
    evaluation.add_recording([(reference[0], [make_person(1, 0.1), make_person(2, -3)])])
    assert evaluation.get_person_metrics()["found"] == 1


def test_unknown_and_hidden_reference_keypoints_are_not_scored(load_reference):
    keypoints = {
        "Head": [0, 0, 2],
        "neck": [0, 0.3, 2, 0.2],
        "pelvis": None,
        "left_hand": [math.nan] * 3,
    }
    evaluation = KeypointEvaluation()
    evaluation.add_recording([(load_reference([{"keypoints": keypoints}])[0], [make_person(1, 0)])])
    assert evaluation.compute_keypoint_metrics() == {"count": 1, "accuracy": 1, "median_error_m": 0}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"keypoints": {"nose": [0, 0, 2]}}, "'nose' is not one of head"),
        ({"keypoints": {"head": [0, 0, 2000]}}, "expected metres"),
        ({"keypoints": {"head": [320, 240]}}, "length >= 3"),
        ({"keypoints": {}, "frame": -1}, "frame"),
        ({"keypoints": {}, "source": "b.mcap"}, "b.mcap does not exist"),
    ],
)
def test_invalid_line_is_rejected_with_its_cause(line, cause, load_reference):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        load_reference([{"keypoints": {}}, line])
