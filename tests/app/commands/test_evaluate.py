"""`depthsign evaluate` on the rendered fixtures."""

import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import pytest

import depthsign
from depthsign.training.labels import Label, read_labels, write_labels
from support.paths import FIXTURES, ROOT
from support.recording_formats import save_mcap


@pytest.fixture(scope="module")
def rows():
    """The labels of one X and one O."""
    labels = read_labels(FIXTURES / "labels.csv")
    return [row for row in labels if row.source.name == "xo.mcap" and row.label != "none"]


@pytest.fixture(scope="module")
def cross_frames(rows):
    """Twelve frames of a held X at 25 fps."""
    held = [frame for frame in depthsign.read(rows[0].source) if rows[0].covers_frame(frame.number)]
    return [
        depthsign.Frame(held[len(held) // 2 + n % 3].depth, held[0].focal, n / 25, number=n)
        for n in range(12)
    ]


def test_events_equal_those_of_replay(run_cli, rows):
    write_labels("labels.csv", [*rows, *(replace(row, pass_="2") for row in rows)])
    report = json.loads(run_cli("evaluate", "labels.csv", "--json", "--no-pictures").stdout)
    assert [report["events"][key] for key in ("gestures", "found", "false")] == [2, 2, 0]
    times = [frame.time for frame in depthsign.read(rows[0].source)]
    events = map(json.loads, run_cli("replay", rows[0].source).stdout.splitlines())
    starts = [event for event in events if event["event"] == "start"]
    for row, start in zip(rows, starts, strict=True):
        delay_ms = report["labels"][start["label"]]["events"]["median_delay_ms"]
        assert delay_ms == pytest.approx(1000 * (start["time"] - times[row.first]), abs=1)
    assert report["boxes"]["ap"] > 0.5
    assert report["suggested_threshold"] >= 0.5  # there are no negatives
    assert not Path("evaluation").exists()


def test_only_labelled_frames_are_scored_and_errors_are_drawn(run_cli, cross_frames, tmp_path):
    a, b, c = (save_mcap(tmp_path / f"{name}.mcap", cross_frames) for name in "abc")
    write_labels("labels.csv", [Label(a, "O", first=10, last=99)])  # the X starts before this span
    report = json.loads(run_cli("evaluate", "labels.csv", "--negatives", b, c, "--json").stdout)
    events = report["events"]
    assert (events["found"], events["missed"], events["false"]) == (0, 1, 2)
    assert events["labelled_minutes"] * 60 == pytest.approx((2 + 12 + 12) / 25)
    assert [error["kind"] for error in report["mistakes"]] == ["missed", "false", "false"]
    assert cv2.imread("evaluation/mistakes.png").shape[1] == 3 * 246
    assert cv2.imread("evaluation/curves.png").std() > 0

    write_labels("labels.csv", [Label(a, "x")])
    table = run_cli("evaluate", "labels.csv").stdout
    assert ["found", "1", "1", "0"] in [line.split()[:4] for line in table.splitlines()]
    assert [path.name for path in Path("evaluation").iterdir()] == ["curves.png"]


@pytest.mark.parametrize("thread_count", [1, 2])
def test_label_directories_give_a_confusion_matrix(thread_count, run_cli, cross_frames, tmp_path):
    for name in ("X/a", "X/b", "O/a", "none/a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        save_mcap(tmp_path / f"{name}.mcap", cross_frames)
    output = run_cli("evaluate", ".", "--json", "--no-pictures", "--threads", thread_count)
    assert json.loads(output.stdout)["confusion"] == {
        "X": {"X": 2, "O": 0, "none": 0},
        "O": {"X": 1, "O": 0, "none": 0},
        "none": {"X": 1, "O": 0, "none": 0},
    }


def test_existing_user_images_are_neither_replaced_nor_deleted(run_cli, cross_frames, tmp_path):
    recording = save_mcap(tmp_path / "a.mcap", cross_frames)
    user_files = [tmp_path / "curves.png", tmp_path / "mistakes.png"]
    for path in user_files:
        path.write_bytes(b"the user's image")
    for label, expected in [("O", ["curves-2.png", "mistakes-2.png"]), ("X", ["curves-2.png"])]:
        write_labels("labels.csv", [Label(recording, label)])
        run_cli("evaluate", "labels.csv", "-o", ".")
        assert sorted(path.name for path in tmp_path.glob("*-*.png")) == expected
        assert [path.read_bytes() for path in user_files] == [b"the user's image"] * 2


def test_controls_are_scored_without_their_person_events(run_cli):
    demo = ROOT / "app/data/demo-controls.mcap"
    clip = save_mcap(Path("clip.mcap"), islice(depthsign.read(demo), 20, 55))
    write_labels("labels.csv", [Label(clip, "raise_hand")])
    output = run_cli("evaluate", "labels.csv", "--model", "controls", "--json", "--no-pictures")
    report = json.loads(output.stdout)
    assert (report["events"]["found"], report["events"]["false"]) == (1, 0)
    assert "person" not in report["labels"] and "person, pointer" in report["notes"][0]


def test_track_lines_are_a_keypoint_reference(run_cli, cross_frames, tmp_path):
    for name in ("a", "b"):
        save_mcap(tmp_path / f"{name}.mcap", cross_frames)
    lines = [json.loads(line) for line in run_cli("track", "a.mcap").stdout.splitlines()]
    for line in lines:
        head, neck = (line["keypoints"][name][:3] for name in ("head", "neck"))
        line["keypoints"] = {"head": [head[0] + 0.2, *head[1:]], "neck": neck}
    Path("reference.jsonl").write_text("\n".join(map(json.dumps, lines)))
    output = run_cli("evaluate", "reference.jsonl", "--negatives", "b.mcap", "--json")
    report = json.loads(output.stdout)
    assert report["people"]["found"] == report["people"]["extra"] == len(lines) > 0
    assert report["accuracy"] == 0.5
    assert report["keypoints"]["head"]["median_error_m"] == pytest.approx(0.2, abs=0.002)
    table = run_cli("evaluate", "reference.jsonl", "--tolerance", 0.25).stdout
    assert ["head", str(len(lines)), "1.000"] in [line.split()[:3] for line in table.splitlines()]

    Path("reference.jsonl").write_text(json.dumps(lines[0] | {"frame": 12}))
    assert "12 is past the end" in run_cli("evaluate", "reference.jsonl", expected_status=2).stderr


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ({"first": 12, "last": 20}, [], "line 2 of the labels: first is 12, past the end"),
        ({"box": (900, 0, 9, 9)}, [], "line 2 of the labels: box (900, 0, 9, 9) lies outside"),
        ({"box": (9, 9, 9, 9)}, ["--mirror"], "the file's own pixels"),
        ({}, ["--model", "dartboard"], "the labels are X, but the model detects dartboard"),
    ],
)
def test_invalid_input_is_one_error_line(fields, options, cause, run_cli, cross_frames, tmp_path):
    write_labels("labels.csv", [Label(save_mcap(tmp_path / "a.mcap", cross_frames), "X", **fields)])
    errors = run_cli("evaluate", "labels.csv", *options, expected_status=2).stderr
    assert cause in errors.splitlines()[-1]
