"""The negatives, boosting and thresholds of depth training."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import depthsign
from depthsign.detect.boxes import compute_iou
from depthsign.detect.depth.scan import compute_forest_scores
from depthsign.detect.depth.template import load_templates
from depthsign.training.depth.boosting import disable_early_rejection
from depthsign.training.depth.calibration import (
    calibrate_pose,
    compute_sustained_score,
    score_negatives,
)
from depthsign.training.depth.examples import Example, extract_positive_windows, fit_geometry
from depthsign.training.depth.pipeline import train_depth_model
from depthsign.training.depth.pose_dataset import AUGMENTATION, PoseDataset
from depthsign.training.depth.pose_negatives import split_negatives
from depthsign.training.depth.pose_training import TRAINING_CONFIG
from depthsign.training.depth.template_training import (
    NegativeFrame,
    TrainingRound,
    TrainingState,
    compute_maximum_score,
    compute_positive_quantiles,
    train_templates,
)
from depthsign.training.labels import NEGATIVE_LABEL, Label
from depthsign.training.settings import TrainingSettings
from support.block_figures import (
    ARMS_BOX,
    FOCAL,
    create_frames,
    draw_close_ring,
    draw_figure,
    draw_three_takes,
)
from support.quick_training import shorten_depth_training

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def trained():
    """A state whose validation positives lack the pose, and its template."""
    rng = np.random.default_rng(0)
    geometry = fit_geometry("T", "T", np.array([[0.8, 0.08, 0, 0]]), None, 0.2)

    def sample_windows(arms):
        example = Example(depthsign.Frame(draw_figure(arms), FOCAL), ARMS_BOX, (80, 48), 2.0)
        return extract_positive_windows(rng, geometry, [example], replace(AUGMENTATION, copies=200))

    state = TrainingState(geometry, sample_windows(True), sample_windows(False), rng)
    frames = create_frames([draw_figure(leg_shift_px=shift) for shift in range(8)])
    batches = [[], list(map(NegativeFrame, frames)), []]
    rounds = (TrainingRound(8, 200), TrainingRound(24, 200))
    config = replace(TRAINING_CONFIG, rounds=rounds, sample_count=500)
    [template] = train_templates([state], lambda _: batches, config, 1, lambda *_: None)
    return state, template


def test_a_mislabelled_held_out_segment_does_not_lower_the_thresholds(trained):
    state, template = trained
    frames = create_frames([draw_figure(True), draw_figure()])
    posed, at_rest = (compute_maximum_score(template, frame) for frame in frames)
    assert at_rest < min(compute_positive_quantiles(state, [0.03, 0.5])) < posed


def test_cached_scores_equal_a_new_scan(trained):
    state, template = trained
    trees = disable_early_rejection(template.trees)
    for cached, windows in (
        (state.positive_scores, state.positives.windows),
        (state.validation_scores, state.validation.windows),
    ):
        np.testing.assert_array_equal(cached, compute_forest_scores(windows, trees))


def test_only_a_sustained_negative_raises_the_threshold():
    scores = np.array([0, 20, 19, 1, 6, 7, 8, 5, 9, 0], float)
    actual = [compute_sustained_score([scores], hold_s) for hold_s in (0.05, 0.34, 1)]
    assert actual == [20, 5, -np.inf]


def test_the_threshold_rises_above_a_held_out_negative_but_not_above_most_positives(trained):
    state, template = trained
    example = Example(*create_frames([draw_figure(True)]), ARMS_BOX, (80, 48), 2.0)
    dataset = PoseDataset([[example]], [], np.array([[0.8, 0.08, 0, 0]]), state)
    low, quartile = compute_positive_quantiles(state, (0.04, 0.25))

    def compute_threshold(negative_score):
        runs = [np.full(9, negative_score)]
        leaves = calibrate_pose(dataset, template, runs, np.full(9, -np.inf))[0].trees.leaf_values
        scale = abs(template.trees.leaf_values[1]).max() / abs(leaves[1]).max()
        return template.trees.leaf_values[0, 0] - scale * leaves[0, 0]

    scores = (-np.inf, (low + quartile) / 2, 1000)
    expected = [low, (low + quartile) / 2 + 0.1, quartile]
    assert list(map(compute_threshold, scores)) == pytest.approx(expected, abs=1e-3)


def test_a_score_is_not_sustained_across_the_gap_between_spans(trained):
    _, template = trained
    frames = list(map(NegativeFrame, create_frames([draw_figure(True)] * 9)))
    runs = score_negatives([template], [frames[:3] + frames[4:7], [], frames[7:]], threads=1)
    assert [len(run) for run in runs] == [3, 3, 2]
    columns = [run[:, 0] for run in runs]
    assert compute_sustained_score(columns, 0.21) == runs[0][0, 0] > 0
    assert compute_sustained_score(columns, 0.34) == -np.inf


def test_negatives_come_only_from_none_spans_and_whole_recordings(tmp_path):
    rows = [Label(tmp_path, NEGATIVE_LABEL, first=2, last=9), Label(tmp_path, "T", "", 6, 12)]
    training, _ = split_negatives(rows, [Path("a")], lambda _: create_frames([draw_figure()] * 20))
    numbers = [[frame.number for frame in frames] for frames in training.read_recordings()]
    assert sorted(numbers) == [[*range(20)], [2, 3, 4, 5]]


@pytest.mark.parametrize(("recording_count", "held_out_count"), [(3, 1), (10, 3)])
def test_every_false_alarm_is_trained_on(recording_count, held_out_count):
    spans = [Label(Path("take"), NEGATIVE_LABEL, first=n, last=n) for n in range(5)]
    false_alarms = [Label(Path(f"false-alarm-{n}"), NEGATIVE_LABEL) for n in range(12)]
    recordings = [Path(f"room-{n}") for n in range(recording_count)]
    training, held_out = split_negatives(spans + false_alarms, recordings, None)
    assert set(false_alarms) <= set(training.spans)
    assert len(held_out.spans) == held_out_count
    assert len({*training.spans, *held_out.spans}) == 17 + recording_count


def test_each_pose_is_a_negative_for_the_others(monkeypatch):
    """The second pose contains the first."""
    shorten_depth_training(monkeypatch)
    plain, extended = draw_figure(True), draw_figure(True)
    extended[56:72, 30:130] = 1800
    recordings = {Path("plain"): plain, Path("extended"): extended}
    rows = [Label(path, path.name, "", n, n, ARMS_BOX) for path in recordings for n in (0, 2, 4)]
    model = train_depth_model(
        rows, [], lambda path: create_frames([recordings[path]] * 5), TrainingSettings()
    )
    templates = load_templates(model)
    frames = create_frames([plain, extended])
    fires = [[compute_maximum_score(t, frame) >= 0 for frame in frames] for t in templates]
    assert fires == [[True, False], [False, True]]
    assert not any("negatives" in name for name in model.meta["figures"])


def test_a_pose_that_is_taught_close_to_the_camera_is_detected_there(monkeypatch):
    shorten_depth_training(monkeypatch)
    frame, box = draw_close_ring(340)
    frames = create_frames([frame.depth] * 5)
    rows = [Label(Path("clip"), "ring", "", number, number, box) for number in (0, 2, 4)]
    model = train_depth_model(rows, [], lambda _: frames, TrainingSettings())
    detection = depthsign.Detector(model).detect(frames[0])[0]
    assert compute_iou(detection.box, box) > 0.5
    assert model.meta["templates"][0]["width_m"] == pytest.approx(0.1, rel=0.03)


def test_a_model_taught_by_version_0_1_gives_the_same_events():
    """Version 0.1 trained the model on `draw_three_takes`, and printed the events with `replay`."""
    detector, aggregator = depthsign.Detector(DATA / "taught-0.1.npz"), depthsign.Aggregator()
    frames = create_frames(draw_three_takes())
    events = [e for frame in frames for e in aggregator.update(detector.detect(frame), frame)]
    expected = list(map(json.loads, (DATA / "taught-0.1.jsonl").read_text().splitlines()))
    assert len(events) == len(expected) > 20
    for event, line in zip(events, expected, strict=True):
        del line["source"]
        assert json.loads(json.dumps(event.to_dict())).items() >= line.items()
