"""The real bindings: freenect over libfreenect's fake, and librealsense playing a bag."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from importlib.util import find_spec
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

from depthsign import read
from depthsign.stream.cameras.realsense import select_serial
from depthsign.stream.frame_iterator import iterate_live_frames
from depthsign.stream.readers.kinect_values import convert_raw_to_mm
from support.live_runs import (
    BackgroundCommand,
    assert_events_paired,
    assert_input_error,
    get_cross_frame,
    run_command,
    wait_until,
)

# The fake serves only 11-bit, so this lets the millimetre path run on unconverted values. It
# also simulates a driver that overwrites its buffer as soon as the callback has returned.
SHIM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <libfreenect.h>

freenect_frame_mode freenect_find_depth_mode(freenect_resolution r, freenect_depth_format f) {
    __typeof__(&freenect_find_depth_mode) next = dlsym(RTLD_NEXT, __func__);
    return next(r, FREENECT_DEPTH_11BIT);
}

int freenect_set_depth_mode(freenect_device *device, freenect_frame_mode mode) { return 0; }

static freenect_depth_cb user_callback;
static void overwrite_buffer(freenect_device *device, void *depth, uint32_t ticks) {
    static uint16_t buffer[640 * 480];
    user_callback(device, memcpy(buffer, depth, sizeof buffer), ticks);
    memset(buffer, 3, sizeof buffer);
}

void freenect_set_depth_callback(freenect_device *device, freenect_depth_cb callback) {
    __typeof__(&freenect_set_depth_callback) next = dlsym(RTLD_NEXT, __func__);
    user_callback = callback;
    next(device, overwrite_buffer);
}
"""


@pytest.fixture(scope="module")
def fakenect():
    """Return a function that makes the environment in which the binding plays a dump."""
    fake = next(Path("/usr/lib").glob("*/fakenect/libfreenect.so.0.5"), None)
    if not fake or not find_spec("freenect"):
        pytest.skip("needs Debian's libfreenect and the freenect binding")

    def make_environment(dump, *first):
        preload = ":".join(map(str, (*first, fake, fake.parents[1] / fake.name)))
        return os.environ | {"FAKENECT_PATH": str(dump), "LD_PRELOAD": preload}

    return make_environment


@pytest.fixture(scope="module")
def shim(fakenect, tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    path = tmp_path_factory.mktemp("shim") / "shim.so"
    command = ["cc", "-shared", "-fPIC", "-o", path, "-x", "c", "-", "-ldl"]
    subprocess.run(command, input=SHIM, text=True, check=True)
    return path


def write_dump(directory, values, seconds):
    """A dump that shows one frame at each of these times."""
    directory.mkdir()
    names = [f"d-{1000 + second:f}-{index}.pgm" for index, second in enumerate(seconds)]
    (directory / "frame").write_bytes(b"P5 640 480 65535\n" + values.astype("<u2").tobytes())
    for name in names:
        os.link(directory / "frame", directory / name)
    (directory / "INDEX.txt").write_text("".join(f"{name}\n" for name in names))
    return directory


def make_kinect_cross():
    """The X at a Kinect's size, and its focal length."""
    frame = get_cross_frame()
    zoom = 640 // frame.depth.shape[1]
    return frame.depth.repeat(zoom, 0).repeat(zoom, 1), frame.focal * zoom


def convert_to_raw(depth_mm):
    table = convert_raw_to_mm(np.arange(1050, dtype=np.uint16))
    return np.where(depth_mm > 0, np.searchsorted(table, depth_mm), 2047)


def test_raw_values_match_the_dump_reader(fakenect, shared, tmp_path):
    dump, output = shared / "formats" / "fakenect", tmp_path / "a.mcap"
    assert (
        run_command(
            "record", output, "--kinect-raw", "--seconds", 0.2, env=fakenect(dump)
        ).returncode
        == 0
    )
    expected = {frame.depth.tobytes() for frame in read(dump)}
    frames = list(read(output))
    assert frames and all(frame.depth.tobytes() in expected for frame in frames)
    assert all(frame.focal == 575.8 and frame.stamp_ns for frame in frames)


def test_millimetres_survive_a_driver_that_overwrites_its_buffer(fakenect, shim, tmp_path):
    values = np.random.default_rng(0).integers(0, 10_001, (480, 640))
    env = fakenect(write_dump(tmp_path / "d", values, np.arange(30) / 30), shim)
    assert run_command("record", tmp_path / "a.mcap", "--seconds", 0.2, env=env).returncode == 0
    frames = list(read(tmp_path / "a.mcap"))
    assert frames and all(np.array_equal(f.depth, values % 10_000) for f in frames)
    result = run_command("doctor", env=env)
    assert (
        result.returncode == 0 and "640x480" in json.loads(result.stdout.splitlines()[-1])["detail"]
    )


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "millimetres"])
def test_a_dump_that_ends_mid_gesture_ends_the_event_and_capture_restarts(
    fakenect, shim, tmp_path, raw
):
    depth_mm, focal = make_kinect_cross()
    # The second dump stalls, as an unplugged Kinect does, with the driver ignoring signals.
    seconds = [*np.arange(30) / 30] + ([] if raw else [500])
    dump = write_dump(tmp_path / "d", convert_to_raw(depth_mm) if raw else depth_mm, seconds)
    flag, env = (
        ("--kinect-raw", fakenect(dump)) if raw else ("--no-kinect-raw", fakenect(dump, shim))
    )
    with BackgroundCommand("run", flag, "--focal", focal, "--release", 0.1, env=env) as run:
        wait_until(
            lambda: (
                run.count_events("end")
                and run.count_events("start") >= 2
                and run.count_notices("working again")
            )
        )
        assert run.stop() == 0
    assert_events_paired(run.lines)
    assert {(line["source"], line["label"]) for line in run.lines} == {("kinect", "X")}
    assert all(a["frame"] <= b["frame"] and a["time"] <= b["time"] for a, b in pairwise(run.lines))


def test_an_unplugged_camera_is_waited_for(fakenect, tmp_path):
    dump, output = tmp_path / "d", tmp_path / "a.mcap"
    with BackgroundCommand(
        "record", output, "--kinect-raw", "--wait", "--seconds", 0.1, env=fakenect(dump)
    ) as run:
        wait_until(lambda: run.count_notices("waiting for it"))
        write_dump(tmp_path / "new", np.full((480, 640), 900), np.arange(30) / 30).rename(dump)
        assert run.wait() == 0
    assert next(read(output)).depth[0, 0] == 1824


def test_no_camera_and_no_binding_each_give_one_line(fakenect, tmp_path):
    assert_input_error(run_command("run", "kinect:99"), "no Kinect found", "doctor")
    (tmp_path / "freenect.py").write_text("raise ImportError('libfreenect.so: not found')")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert_input_error(run_command("run", "--wait", env=env), "pip install freenect")


def test_realsense_matches_the_bag_reader(shared):
    pytest.importorskip("pyrealsense2")
    bag = shared / "formats" / "realsense.bag"
    expected = list(read(bag))
    with closing(iterate_live_frames(f"realsense:{bag}")) as frames:
        live = list(islice(frames, 3))
    assert [frame.number for frame in live] == [0, 1, 2]
    for frame in live:
        assert any(np.array_equal(frame.depth, other.depth) for other in expected)
        assert frame.focal == pytest.approx(expected[0].focal, rel=1e-3)
        assert frame.centre == pytest.approx(expected[0].centre, abs=0.01)
    assert_input_error(run_command("run", "realsense:f0352212"), "no RealSense found")


def test_realsense_is_selected_by_index_or_serial():
    serials = ["f0352212", "041512070234"]
    for selector, index in (("0", 1), ("1", 0), ("F0352212", 0), ("041512070234", 1)):
        assert select_serial(selector, serials) == serials[index]
    with pytest.raises(RuntimeError, match="only 041512070234, f0352212"):
        select_serial("2", serials)
