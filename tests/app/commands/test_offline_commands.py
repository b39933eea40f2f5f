"""`replay`, `detect` and `info`, on the rendered fixtures."""

import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

import depthsign
from depthsign.stream.nodes.compilation import COMPILING_MESSAGE
from depthsign.training.labels import read_labels
from support.recording_formats import FORMATS, save_image, save_in_format, save_mcap

COMMAND = [sys.executable, "-m", "depthsign"]


@pytest.fixture
def run_command(run_cli):
    """Run a command in this process; return its parsed output lines and its error lines."""

    def run_command(*arguments, expected_status=0, parse=json.loads):
        stdout, stderr = run_cli(*arguments, expected_status=expected_status)
        errors = [line for line in stderr.splitlines() if COMPILING_MESSAGE not in line]
        return list(map(parse, stdout.splitlines())), errors

    return run_command


@pytest.fixture(scope="module")
def xo_labels(fixtures):
    """The labels of the X and the O."""
    labels = read_labels(fixtures / "labels.csv")
    return [row for row in labels if row.source.name == "xo.mcap" and row.label != "none"]


@pytest.fixture(scope="module")
def cross_frames(xo_labels):
    """Twelve frames of a held X at 25 a second."""
    held = [
        frame
        for frame in depthsign.read(xo_labels[0].source)
        if xo_labels[0].covers_frame(frame.number)
    ]
    return [
        depthsign.Frame(held[len(held) // 2 + n % 3].depth, held[0].focal, n / 25, number=n)
        for n in range(12)
    ]


def select_starts(lines):
    """The start events, each of which must have one end."""
    starts = [line for line in lines if line["event"] == "start"]
    ended_ids = sorted(line["id"] for line in lines if line["event"] == "end")
    assert [line["id"] for line in starts] == ended_ids == list(range(1, len(starts) + 1))
    return starts


def test_replay_is_the_python_loop_with_ids_unique_in_the_run(run_command, fixtures):
    source = f"{fixtures}/./xo.mcap"
    detector, aggregator = depthsign.Detector(), depthsign.Aggregator()
    events = [e for f in depthsign.read(source) for e in aggregator.update(detector.detect(f), f)]
    expected = [event.to_dict() for event in events + aggregator.close()]
    lines, errors = run_command("replay", source, source, "--threads", 3)
    assert lines == expected + [line | {"id": line["id"] + 2, "person": 2} for line in expected]
    assert [(x["source"], x["label"]) for x in select_starts(lines)] == [
        (source, "X"),
        (source, "O"),
    ] * 2
    assert not errors


@pytest.mark.parametrize("format_name", FORMATS)
def test_one_clip_gives_the_same_events_in_every_format(
    format_name, run_command, cross_frames, tmp_path
):
    def replay_events(*arguments):
        lines, _ = run_command("replay", *arguments)
        assert len(select_starts(lines)) == 1
        return [line | {"source": None, "stamp_ns": None} for line in lines]

    clip = cross_frames[:11] if format_name == "ros2 split" else cross_frames[:5]
    path, read_options = save_in_format(format_name, tmp_path, clip)
    options = [f"--{name}={value}" for name, value in read_options.items()]
    assert replay_events(path, *options) == replay_events(
        save_mcap(tmp_path / "reference.mcap", clip)
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_a_damaged_recording_ends_its_event_and_the_others_still_run(
    threads, run_command, cross_frames, tmp_path
):
    data = bytearray(save_mcap(tmp_path / "b.mcap", cross_frames).read_bytes())
    data[len(data) * 4 // 5] ^= 1
    (tmp_path / "a.mcap").write_bytes(data)
    lines, errors = run_command("replay", ".", "--threads", threads, expected_status=2)
    assert [line["source"] for line in select_starts(lines)] == ["./a.mcap", "./b.mcap"]
    assert len(errors) == 1 and "./a.mcap: damaged after frame" in errors[0]


@pytest.fixture(scope="module")
def long_cross_path(cross_frames, tmp_path_factory):
    """A held X whose updates overfill a pipe, so that replay cannot finish unread."""
    frames = (cross_frames[0].replace(time=number / 25) for number in range(600))
    return save_mcap(tmp_path_factory.mktemp("long") / "long.mcap", frames)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("number", "threads"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_a_signal_ends_the_open_event(number, threads, long_cross_path):
    arguments = [*COMMAND, "replay", long_cross_path, long_cross_path, f"--threads={threads}"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        first = process.stdout.readline()
        process.send_signal(number)
        lines = [json.loads(line) for line in [first, *process.stdout]]
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 1 and len(select_starts(lines)) == 1


def test_replay_keeps_its_memory_flat_and_stops_at_a_closed_pipe(long_cross_path):
    arguments = [
        *COMMAND,
        "replay",
        long_cross_path,
        long_cross_path,
        long_cross_path,
        "--threads=1",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        sizes = []
        for count in (100, 900):
            assert all(process.stdout.readline() for _ in range(count))
            sizes.append(psutil.Process(process.pid).memory_info().rss)
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert sizes[1] < 1.05 * sizes[0]


def test_detect_draws_every_frame_and_finds_the_same(run_command, cross_frames, tmp_path):
    (tmp_path / "other").mkdir()
    paths = [save_mcap(tmp_path / name, cross_frames[:2]) for name in ("a.mcap", "other/a.mcap")]
    lines, _ = run_command("detect", *paths, "--draw", "drawn")
    assert [(line["frame"], line["label"]) for line in lines] == [(0, "X"), (1, "X")] * 2
    assert lines == run_command("detect", *paths)[0]
    names = {f"{stem}.00000{n}.boxes.png" for stem in ("a", "a-2") for n in (0, 1)}
    assert {path.name for path in (tmp_path / "drawn").iterdir()} == names


def test_draw_replaces_its_own_images_and_no_others(run_command, cross_frames, tmp_path):
    save_mcap(tmp_path / "a.mcap", cross_frames[:2])
    own_path, users_path = (tmp_path / f"a.00000{index}.boxes.png" for index in (0, 1))
    save_image(users_path, np.zeros((4, 4), np.uint8))
    original = users_path.read_bytes()
    for _ in range(2):
        run_command("detect", "a.mcap", "--draw", ".")
    assert users_path.read_bytes() == original
    assert cv2.imread(own_path).shape == (240, 320, 3)
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_the_wrong_kind_of_input_gets_one_line(run_command, fixtures, tmp_path):
    save_image(tmp_path / "a.jpg", np.zeros((50, 50, 3), np.uint8))
    for arguments, cause in [
        (["detect", "a.jpg"], "--model face"),
        (["detect", fixtures / "xo.mcap", "--model", "dartboard"], "use a depth model"),
        (["replay", "a.jpg", "--model", "dartboard"], "depthsign detect"),
        (["replay", fixtures / "xo.mcap", "absent"], "absent: no such file"),
        (["detect", fixtures / "xo.mcap", "--draw", "a.jpg"], "cannot write to the directory"),
        (["info", "a.jpg"], "not a depthsign model"),
    ]:
        lines, errors = run_command(*arguments, expected_status=2)
        assert not lines and len(errors) == 1 and cause in errors[0]


def test_photos_and_videos_are_detected_drawn_and_evaluated(run_command, shared, tmp_path):
    board = cv2.resize(cv2.imread(str(shared / "darts/dart.bmp")), (120, 120), interpolation=3)
    photo = np.pad(board, ((60, 60), (100, 100), (0, 0)), constant_values=128)
    save_image(tmp_path / "in/board.JPG", photo)
    save_image(tmp_path / "in/wall.png", photo * 0)
    video = cv2.VideoWriter("in/film.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 240))
    video.write(photo * 0), video.write(photo), video.release()
    for _ in range(2):  # the second run must not scan the first one's output images
        lines, _ = run_command("detect", "./in", "--model", "dartboard", "--draw", "in/drawn")
        found = [(line["source"], line["frame"]) for line in lines]
        assert found == [("./in/board.JPG", 0), ("./in/film.avi", 1)]
    assert len(list(tmp_path.glob("in/drawn/*"))) == 4
    run_command(
        "detect", "in/board.JPG", "--model", "dartboard", "--draw", "checked", "--draw-checks"
    )
    assert cv2.imread("checked/board.checks.png").std() > 0

    (tmp_path / "l.csv").write_text(
        "source,label,x,y,w,h\nin/board.JPG,Dartboard,110,70,100,100\nin/wall.png,dartboard,9,9,50,50"
    )
    arguments = "evaluate l.csv --model dartboard --negatives in/film.avi --json --no-pictures"
    (report,), _ = run_command(*arguments.split())
    assert [report["boxes"][key] for key in ("found", "missed", "false", "f1")] == [1, 1, 1, 0.5]
    assert report["events"] is None and not (tmp_path / "evaluation").exists()


def test_info_shows_each_shape_with_its_ratio_and_size(run_command):
    (description,), _ = run_command("info", "--json")
    lines, _ = run_command("info", "xo", parse=str.split)
    for shape in description["templates"]:
        arguments = [
            shape["label"],
            shape["shape"],
            f"{shape['aspect']:.4g}",
            f"{shape['width_m']:.2f}",
        ]
        assert arguments in [line[:4] for line in lines]
    assert len(description["templates"]) == 3
    assert ["method", "cascade"] in run_command("info", "dartboard", parse=str.split)[0]


def test_one_config_with_a_depth_scale_serves_to_record_and_to_replay(
    run_command, cross_frames, tmp_path
):
    depth_mm, focal = np.array([frame.depth for frame in cross_frames]), cross_frames[0].focal
    np.save(tmp_path / "half_mm.npy", 2 * depth_mm)
    (tmp_path / "site.toml").write_text(f"depth-scale = 0.5\nfocal = {focal}\n")
    run_command("record", "a.mcap", "half_mm.npy", "--config", "site.toml")
    frames = depthsign.read(tmp_path / "a.mcap", depth_scale=0.5)
    assert np.array_equal([frame.depth for frame in frames], depth_mm)
    original, recorded = (
        [line["position"] for line in run_command("replay", source, "--config", "site.toml")[0]]
        for source in ("half_mm.npy", "a.mcap")
    )
    assert original and recorded == original
