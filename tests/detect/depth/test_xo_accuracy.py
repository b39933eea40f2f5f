"""The built-in model may not fall below these figures. Raise them when it improves."""

from itertools import islice

import numpy as np
import pytest

import depthsign
from depthsign.detect.boxes import compute_coverage
from depthsign.training.evaluation import evaluate
from depthsign.training.labels import read_labels
from support.paths import FIXTURES

MIN_RENDERED_FOUND = 28
MIN_REAL_FOUND = 16


@pytest.fixture(scope="module")
def detector():
    return depthsign.Detector()


@pytest.fixture(scope="module")
def cross_frame():
    return next(islice(depthsign.read(FIXTURES / "xo.mcap"), 35, None))


def find_starts(detector, frames):
    aggregator, results = depthsign.Aggregator(), detector.copy().detect_all(frames)
    events = [e for frame, detections in results for e in aggregator.update(detections, frame)]
    return [event for event in events if event.event == "start"]


def repeat_frame(frame, depths):
    return [frame.replace(depth_mm=depth, time=index / 30) for index, depth in enumerate(depths)]


def test_rendered_gestures_are_found(detector):
    events = evaluate(detector, read_labels(FIXTURES / "labels.csv")).results.events
    assert len(events.found) >= MIN_RENDERED_FOUND
    assert not events.false and not events.repeated
    assert np.median([match.iou for match in events.found]) >= 0.7


def test_real_crosses_are_found_with_their_person(detector, shared):
    labels = [row for row in read_labels(shared / "depth/labels.csv") if row.label == "X"]
    events = evaluate(detector, labels).results.events
    assert len(events.found) >= MIN_REAL_FOUND
    assert not events.false and not events.repeated
    assert {match.event.person for match in events.found} == {1}


def test_real_rings_are_found(detector, shared):
    labels = [row for row in read_labels(shared / "depth/labels.csv") if row.label == "O"]
    assert len(labels) == 29
    for label in labels:
        frame = next(islice(depthsign.read(label.source), label.first, None))
        assert [detection.shape for detection in detector.copy().detect(frame)] == ["arms"]


@pytest.mark.parametrize(
    ("name", "focal"),
    [("room_lab_queue", None), ("arm_poses", None), ("book", None), ("book", 525)],
)
def test_real_rooms_that_were_not_trained_on_are_silent(detector, shared, name, focal):
    frames = list(depthsign.read(shared / f"depth/negatives-test/{name}.npz", focal=focal))
    assert len(frames) > 30
    assert find_starts(detector, frames) == []


@pytest.mark.parametrize("name", ["book", "room_lab_queue"])
def test_real_rooms_score_at_most_0_35(shared, name):
    frames = depthsign.read(shared / f"depth/negatives-test/{name}.npz")
    results = depthsign.Detector(min_score=0.1).detect_all(frames)
    assert max(d.score for _, detections in results for d in detections) <= 0.35


def test_a_real_basketball_shot_is_not_an_arm_ring(detector, shared):
    frames = depthsign.read(shared / "depth/negatives-train/utd_a07_s7_t1.npz")
    assert find_starts(detector, frames) == []


def test_boxes_have_the_aspect_ratios_of_the_model_file(cross_frame):
    [model] = depthsign.Detector().models
    templates = model.meta["templates"]
    aspects = {template["shape"]: template["aspect"] for template in templates}
    assert (aspects["cross"], aspects["hands"]) == (1.336, 1.848)
    for aspect in (1.336, 2.0):
        templates[0]["aspect"] = aspect
        [detection] = depthsign.Detector(model).detect(cross_frame)
        assert detection.box[2] / detection.box[3] == pytest.approx(aspect)


@pytest.mark.parametrize("count", [2, 12, 20])
def test_every_signer_in_a_crowd_gets_an_event(detector, cross_frame, count):
    # A long focal length and a greater depth keep the row's ends in front of the camera.
    depth = cross_frame.depth[:, 100:220]
    row = np.tile(np.where(depth > 0, depth + 1800, 0), count)
    frame = depthsign.Frame(row, 2 * cross_frame.focal)
    starts = find_starts(detector, repeat_frame(frame, [row] * 7))
    assert sorted(int(event.centre[0] * count) for event in starts) == list(range(count))


def test_a_passer_by_does_not_split_an_event(detector, cross_frame):
    depths = [cross_frame.depth.copy() for _ in range(45)]
    for step, depth in enumerate(depths[10:34]):
        depth[:, 10 * step : 10 * step + 150] = 1100
    frames = repeat_frame(cross_frame, depths)
    assert sum(not detections for _, detections in detector.copy().detect_all(frames)) > 10
    assert [event.label for event in find_starts(detector, frames)] == ["X"]


def test_a_signer_is_found_without_the_head_and_most_of_the_trunk(detector, cross_frame):
    x, y, width, height = map(round, detector.copy().detect(cross_frame)[0].box)
    crop = cross_frame.depth[y - 6 : y + height + 6, x - 12 : x + width + 12]
    frames = repeat_frame(depthsign.Frame(crop, cross_frame.focal), [crop] * 7)
    assert [event.label for event in find_starts(detector, frames)] == ["X"]


def test_range_shapes_and_thresholds_can_be_chosen(detector, cross_frame):
    def detect(**tuning):
        tuned = detector.copy()
        tuned.update_tuning(**tuning)
        return tuned.detect(cross_frame)

    [detection] = detect()
    above = (1 + detection.score) / 2
    for tuning in [{"only": "O"}, {"far": 1.5}, {"near": 2.6}, {"shape_scores": {"cross": above}}]:
        assert detect(**tuning) == []
    assert detect(only="X", shape_scores={"arms": 1}) == [detection]


def test_a_box_that_is_largely_outside_the_image_is_not_reported(cross_frame):
    detector = depthsign.Detector(min_score=0.01)
    x, _, width, _ = detector.detect(cross_frame)[0].box
    fractions = []
    for left in range(int(x), int(x + width / 2)):
        cropped = cross_frame.replace(depth_mm=cross_frame.depth[:, left:])
        image_box = (0, 0, *cropped.depth.shape[::-1])
        fractions += [compute_coverage(d.box, image_box) for d in detector.detect(cropped)]
    assert 0.7 <= min(fractions) < 0.9
