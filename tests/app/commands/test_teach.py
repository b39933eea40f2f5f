"""`depthsign teach`, driven by a rendered user."""

import json
import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner

import depthsign
from depthsign.commands.teach import teach
from depthsign.detect.model import BUILT_IN_DIRECTORY
from depthsign.training.labels import NEGATIVE_LABEL, Label, read_labels, write_labels
from depthsign.training.synthetic.simulated_user import (
    simulate_pose_trial,
    simulate_teaching_session,
)
from depthsign.workflows.prompts import build_prompts
from support.block_figures import create_frames, draw_close_ring, draw_figure, write_recording
from support.live_runs import TRAINING_TIMEOUT_S, assert_input_error, run_command
from support.paths import FIXTURES
from support.quick_training import shorten_depth_training

needs_mesh = pytest.mark.skipif(not find_spec("anny"), reason="needs the body mesh")


def test_a_missing_source_leaves_nothing_behind(tmp_path):
    assert_input_error(run_command("teach", "T", "missing.mcap", cwd=tmp_path), "missing.mcap")
    assert not list(tmp_path.iterdir())


def test_a_false_alarm_that_was_saved_oriented_is_not_oriented_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [frame] = create_frames([draw_figure(shift_px=30)])
    saved = write_recording(tmp_path / "T.takes/saved.mcap", [frame.apply_orientation(90, True)])
    write_labels("T.takes/labels.csv", [Label(saved, "T", first=0, last=0)])
    CliRunner().invoke(teach, ["T", f"--false-alarm={saved}", "--rotate=90", "--mirror"])
    [actual] = depthsign.read("T.takes/false-alarm-1.mcap")
    np.testing.assert_array_equal(actual.depth, np.rot90(frame.depth, -1)[:, ::-1])


def render_session(path, name, take_count):
    rng, prompts = np.random.default_rng(0), build_prompts(name, take_count)
    session = replace(simulate_teaching_session(rng, name, prompts, "320x240"), fps=8)
    return write_recording(path, session.render_frames()), rng


@needs_mesh
def test_a_body_pose_and_a_close_shape_each_get_their_method(run_cli, tmp_path, monkeypatch):
    shorten_depth_training(monkeypatch)
    ring, _ = draw_close_ring(340)
    ring_frames = create_frames([ring.depth * (10 <= index % 25 < 20) for index in range(80)])
    rings = write_recording(tmp_path / "raised.takes/rings.mcap", ring_frames)
    rows = [Label(rings, "ring", first=first, last=first + 20) for first in (2, 27, 52)]
    write_labels("raised.takes/labels.csv", rows)
    path, rng = render_session(tmp_path / "session.mcap", "raised", 3)
    output = run_cli("teach", "raised", path, "--takes=3", "--unpaced", "--no-try")
    assert "body keypoints describe 'raised'" in output.stderr
    assert "'ring' gets a depth template, because a body was found in 0 of 3" in output.stderr
    detector = depthsign.Detector("raised.npz")
    assert [hit.label for hit in detector.copy().detect(ring)] == ["ring"]
    assert detector.models[0].meta["templates"][0]["type"] == "pose"

    def count_starts(name):
        copy, aggregator = detector.copy(), depthsign.Aggregator()
        frames = simulate_pose_trial(rng, name).render_frames()
        events = (e for frame in frames for e in aggregator.update(copy.detect(frame), frame))
        return sum((event.event, event.label) == ("start", "raised") for event in events)

    assert [count_starts("raised") for _ in range(10)].count(1) >= 9
    assert not any(count_starts(name) for name in ("T", "hips") * 2)


@needs_mesh
def test_a_taught_depth_template_finds_other_people_beside_the_built_in_model(tmp_path):
    _, rng = render_session(tmp_path / "session.mcap", "T", 4)
    previous = shutil.copy(BUILT_IN_DIRECTORY / "xo.npz", tmp_path / "T.npz").read_bytes()
    options = "--takes=4", "--unpaced", "--method=depth", f"--false-alarm={FIXTURES}/xo.mcap"
    result = run_command(
        "teach", "T", "session.mcap", *options, cwd=tmp_path, timeout=TRAINING_TIMEOUT_S
    )
    assert result.returncode == 0, result.stderr
    assert "1 of 1 found" in result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["label"] for line in lines if line["event"] == "start"] == ["T"] * 4

    directory = tmp_path / "T.takes"
    assert (directory / "model-1.npz").read_bytes() == previous
    assert (directory / "boxes.png").exists()
    rows = [(row.source.name, row.label) for row in read_labels(directory / "labels.csv")]
    assert rows[:5] == [("false-alarm-1.mcap", NEGATIVE_LABEL), *[("take-1.mcap", "T")] * 4]

    detector, found = depthsign.Detector(["xo", tmp_path / "T.npz"]), []
    for _ in range(20):
        trial = simulate_pose_trial(rng, "T")
        frame = trial.scene.render(rng, [trial.actors[0].compute_posed_body(0.8)])
        found += [hit.label for hit in detector.copy().detect(frame)]
    assert set(found) == {"T"} and len(found) >= 16
    frames = depthsign.read(FIXTURES / "xo.mcap")
    assert {hit.label for frame in frames for hit in detector.detect(frame)} == {"X", "O"}
