"""`depthsign train` and `depthsign.train` on recordings."""

import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import depthsign
from depthsign.detect.model import BUILT_IN_DIRECTORY
from depthsign.training.labels import NEGATIVE_LABEL, Label, write_labels
from support.block_figures import (
    FOCAL,
    create_frames,
    draw_figure,
    draw_three_takes,
    write_recording,
)
from support.live_runs import COMMAND, assert_input_error, posix_only, run_command
from support.quick_training import shorten_depth_training


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """The rows of labels.csv in the working directory: three takes in a.mcap."""
    monkeypatch.chdir(tmp_path)
    shorten_depth_training(monkeypatch)
    path = write_recording(Path("a.mcap"), create_frames(draw_three_takes()))
    rows = [Label(path, "T", first=first, last=first + 9) for first in (10, 40, 70)]
    write_labels("labels.csv", rows)
    return rows


def detect_labels(model, depth):
    return [hit.label for hit in depthsign.Detector(model).detect(depthsign.Frame(depth, FOCAL))]


@pytest.mark.parametrize(
    ("edit", "pattern"),
    [
        (lambda rows: rows[:2], r"labels.csv.*2 take\(s\).*more times"),
        (lambda rows: [replace(r, label=NEGATIVE_LABEL) for r in rows], "labels.csv.*no row marks"),
        (lambda rows: [*rows, replace(rows[0], first=500, last=510)], "line 5.*90 frames"),
        (lambda rows: [replace(r, box=(900, 0, 9, 9)) for r in rows], "line 2.*outside"),
    ],
)
def test_unusable_labels_are_explained_and_give_no_model(rows, edit, pattern):
    write_labels("labels.csv", edit(rows))
    with pytest.raises(depthsign.InputError, match=pattern):
        depthsign.train("labels.csv", "t.npz", method="depth")
    assert not Path("t.npz").exists()


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"method": "svm"}, "method='svm'"),
        ({"stages": 3}, "--stages is not for --method auto"),
        ({"focl": 3}, "focl=3"),
        ({"threads": 0}, "threads 0"),
        ({"output": "t.onnx"}, "must end in .npz"),
        ({"output": "missing/t.npz"}, "cannot write"),
    ],
)
def test_invalid_arguments_are_named(rows, arguments, pattern):
    with pytest.raises(depthsign.InputError, match=pattern):
        depthsign.train("labels.csv", **arguments)


def test_a_recording_is_never_replaced_by_a_model(rows):
    np.savez("clip.npz", depth=[draw_figure()], fps=30, focal=FOCAL)
    assert_input_error(run_command("train", "labels.csv", "-o", "clip.npz"), "already exists")
    assert np.load("clip.npz")["fps"] == 30


def test_a_poses_frames_are_no_negatives_under_another_spelling_of_its_path(rows, tmp_path):
    Path("link.mcap").hardlink_to("a.mcap")
    expected = depthsign.train("labels.csv", method="depth", negatives="a.mcap", threads=1)
    actual = depthsign.train(
        "labels.csv", "t.npz", method="depth", negatives=[tmp_path / "a.mcap", "link.mcap"]
    )
    assert all(np.array_equal(actual.arrays[key], array) for key, array in expected.arrays.items())
    assert detect_labels("t.npz", draw_figure(True)) == ["T"]
    assert detect_labels("t.npz", draw_figure()) == []


def test_a_directory_of_clips_needs_no_label_file(rows):
    depths = [draw_figure(10 <= index % 25 < 20) for index in range(55)]
    for name in ("1.mcap", "2.mcap"):
        write_recording(Path("clips/arms", name), create_frames(depths))
    write_recording(Path("clips/none/1.mcap"), create_frames([draw_figure()] * 5))
    model = depthsign.train("clips", method="depth")
    assert model.meta["training"]["takes"] == 4
    assert model.meta["templates"][0]["width_m"] == pytest.approx(0.76, abs=0.03)
    assert detect_labels(model, draw_figure(True)) == ["arms"]


def test_keypoints_need_a_body(rows):
    write_recording(Path("empty.mcap"), create_frames([np.full((60, 80), 3000)] * 90))
    write_labels("labels.csv", [replace(row, source=Path("empty.mcap")) for row in rows])
    with pytest.raises(depthsign.InputError, match="no body was found in any take of 'T'"):
        depthsign.train("labels.csv", method="keypoints")


@posix_only
def test_an_interrupted_run_leaves_the_previous_model_intact(rows):
    expected = shutil.copy(BUILT_IN_DIRECTORY / "xo.npz", Path("t.npz")).read_bytes()
    command = [*COMMAND, "train", "labels.csv", "--method", "DEPTH", "-o", "t.npz"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("boxes" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert Path("t.npz").read_bytes() == expected
