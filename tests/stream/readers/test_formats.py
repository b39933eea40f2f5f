"""Every format gives the same frames, and is found in a directory tree."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from depthsign import InputError, read
from depthsign.stream.readers import find_recordings
from support.paths import ROOT
from support.recording_formats import (
    FORMATS,
    UNCALIBRATED_FORMATS,
    BagWriter,
    get_read_error,
    make_ramp_frames,
    save_bag,
    save_image,
    save_in_format,
    save_mcap,
    save_video,
    stack_depth,
)

CLIP = make_ramp_frames()


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gives_the_same_frames(format_name, tmp_path):
    path, options = save_in_format(format_name, tmp_path, CLIP)
    frames = list(read(path, **options, threads=2))
    assert np.array_equal(stack_depth(frames), stack_depth(CLIP))
    assert [f.time for f in frames] == pytest.approx([f.time for f in CLIP], abs=2e-6)
    assert [f.number for f in frames] == list(range(len(CLIP)))
    assert {(f.focal, f.centre, f.source) for f in frames} == {(60, (32, 24), str(path))}
    assert find_recordings([path]) == [str(path)]
    if format_name in UNCALIBRATED_FORMATS:
        assert "--focal" in get_read_error(path)


def test_real_recordings_read_as_millimetres(shared):
    directory = shared / "formats"
    dump = list(read(directory / "fakenect"))
    data = min(directory.glob("fakenect/d-*")).read_bytes()
    raw = np.frombuffer(data[17:], "<u2").reshape(480, 640)
    valid = (raw > 0) & (raw < 1000)
    shift = ((raw[valid] - 800.0) / 4 - 0.375) * 0.1042
    assert dump[0].depth[valid] == pytest.approx(10 * (shift * 120 / (7.5 - shift) + 120), abs=0.51)
    assert not dump[0].depth[raw == 2047].any()
    assert (len(dump), dump[0].focal, dump[0].stamp_ns) == (12, 575.8, 1318125161635159000)
    assert np.diff([frame.time for frame in dump]) == pytest.approx(1 / 29.97, abs=1e-4)

    image = min(directory.glob("tum/depth/*"))
    for path in ("tum", "tum/depth", "tum/depth.txt", image):
        frame = next(read(directory / path))
        assert np.array_equal(frame.depth, np.rint(np.asarray(Image.open(image)) / 5))
        assert (frame.focal, frame.stamp_ns) == (517.3, 1305031229528784000)

    first, second = read(directory / "realsense.bag")
    assert (first.focal, second.time) == pytest.approx((390.43, 1 / 6), abs=0.01)
    assert np.median(second.depth[second.depth > 0]) == 1478
    assert len(find_recordings([directory])) == 3


@pytest.mark.parametrize("name", ["stamped", "unstamped"])
def test_recordings_of_release_0_1_open_unchanged(name):
    """That release wrote these after rotating and mirroring, and stored no orientation."""
    frames = list(read(ROOT / f"tests/data/release-0.1/{name}.mcap"))
    assert len(frames) == 3
    for number, frame in enumerate(frames):
        assert np.array_equal(frame.depth, 1000 + 10 * number + np.arange(48).reshape(6, 8).T)
        assert (frame.focal, frame.centre, frame.time) == (60.5, (2.5, 3.25), number / 25)
        stamp_ns = 1_700_000_000 * 10**9 + number * 40_000_001
        assert frame.stamp_ns == (stamp_ns if name == "stamped" else None)
        assert (frame.rotation, frame.mirrored) == (0, False)


def test_other_files_are_rejected_with_their_cause(tmp_path):
    assert "no such file" in get_read_error(tmp_path / "absent.mcap")
    assert "holds no recording" in get_read_error(tmp_path)
    for suffix in "mcap bag db3 db3.zstd npz npy mat png tif raw txt mp4 mkv".split():  # noqa: SIM905
        for content in (b"", b"another format" * 9):
            (tmp_path / f"a.{suffix}").write_bytes(content)
            get_read_error(tmp_path / f"a.{suffix}", focal=60)
    np.savez(tmp_path / "b.npz", depth=np.array([{}], object), focal=60)
    assert "object" in get_read_error(tmp_path / "b.npz")
    assert "no depth frames" in get_read_error(save_mcap(tmp_path / "b.mcap", []))
    pages = [Image.fromarray(frame.depth) for frame in CLIP]
    pages[0].save(tmp_path / "b.tif", save_all=True, append_images=pages[1:])
    assert "stack" in get_read_error(tmp_path / "b.tif", focal=60)


@pytest.mark.parametrize("options", [{"fps": 0}, {"depth_scale": -1}, {"focal": np.inf}])
def test_invalid_options_are_rejected_before_iteration(options, tmp_path):
    with pytest.raises(InputError, match="must be above 0, got"):
        read(tmp_path, **options)


def test_missing_extra_is_named_with_its_install_command(tmp_path, monkeypatch):
    path = save_video(tmp_path / "a.mkv", CLIP)
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in get_read_error(path, focal=60)


def test_discovery_keeps_the_spelling_and_skips_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = tmp_path / "all"
    (directory / "day 2").mkdir(parents=True)
    for name in ("take10.mcap", "take2.MCAP", "day 2/a.mcap"):
        save_mcap(directory / name, CLIP)
    save_bag(directory / "bag", CLIP, "db3")
    save_video(directory / "take3.mkv", CLIP)
    save_image(directory / "evaluation/curves.png", np.ones((4, 4, 3), np.uint8))
    np.savez(directory / "model-1.npz", meta=np.zeros(9, np.uint8), weights=np.ones((20, 20)))
    np.save(directory / "intrinsics.npy", np.eye(3))
    names = ["take2.MCAP", "take3.mkv", "take10.mcap", "bag", "day 2/a.mcap"]
    assert find_recordings(["./all/"]) == [f"./all/{name}" for name in names]


def test_discovery_keeps_one_frame_clips_separate(tmp_path):
    for name in ("take1.npz", "take2.npz"):
        np.savez(tmp_path / name, depth=stack_depth(CLIP[:1]), fps=30, focal=60)
    assert len(find_recordings([tmp_path])) == 2


def test_discovery_skips_the_bags_of_other_cameras(tmp_path):
    for name in ("front", "rear"):
        with BagWriter(tmp_path / f"{name}.bag", "ros1") as bag:
            bag.write_image(f"/{name}/depth", 0, CLIP[0].depth, "16UC1")
    assert find_recordings([tmp_path], topic="rear/depth") == [str(tmp_path / "rear.bag")]
    assert len(find_recordings([tmp_path], topic="/absent")) == 2


def test_importing_and_reading_change_no_process_wide_setting(tmp_path):
    save_image(tmp_path / "a.png", CLIP[0].depth)
    script = """
import os, sys, warnings, cv2, PIL.Image
def get_state():
    return dict(os.environ), list(warnings.filters), cv2.utils.logging.getLogLevel()
initial_state = get_state()
from depthsign.stream.readers import photos, read
list(read(sys.argv[1], focal=60)), photos.read_photo(sys.argv[1]), list(photos.read_video(sys.argv[1]))
assert get_state() == initial_state
"""  # noqa: E501
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENCV")}
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.png"], check=True, env=environment)
