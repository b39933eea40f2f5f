"""Directories with one file per frame."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import InputError, read
from depthsign.stream.readers.sequences.timestamps import parse_timestamps
from support.recording_formats import (
    get_read_error,
    make_ramp_frames,
    save_image,
    save_in_format,
    stack_depth,
)

CLIP = make_ramp_frames()
EPOCH_US = 1_700_000_000 * 10**6
TIME_FORMATS = {
    "seconds": lambda us: f"{(EPOCH_US + us) // 10**6}.{us % 10**6:06}",
    "milliseconds": lambda us: f"{(EPOCH_US + us) // 1000}",
    "decimal milliseconds": lambda us: f"{(EPOCH_US + us) // 1000}.{us % 1000:03}",
    "microseconds": lambda us: f"{EPOCH_US + us}",
    "nanoseconds": lambda us: f"{EPOCH_US + us}000",
    "seconds and nanoseconds": lambda us: f"{(EPOCH_US + us) // 10**6}_{us % 10**6 * 1000}",
    "date": lambda us: f"{datetime(2024, 5, 31, 23, 59, 59) + timedelta(0, 0, us):%F_%H-%M-%S.%f}",
    "compact date": lambda us: f"{datetime(2024, 1, 1) + timedelta(0, 0, us):%Y%m%d%H%M%S%f}"[:-3],
    "relative seconds": lambda us: f"{us / 1e6:.4f}",
    "device milliseconds": lambda us: f"{us / 1e3 + 360815:.8f}",
    "device microseconds": lambda us: f"{us + 215000:012}",
    "named unit": lambda us: f"{us // 1000}ms",
    "Windows ticks": lambda us: f"{133_500_000_000_000_000 + us * 10}",
}


def save_frames(directory, names):
    for name, frame in zip(names, CLIP, strict=False):
        save_image(directory / name, frame.depth)


@pytest.mark.parametrize("time_format", TIME_FORMATS)
@given(
    template=st.sampled_from(["{t}", "depth_{t}", "{t}_Depth", "cam0-{n:04}-{t}", "take 2 {t} d"]),
    start_us=st.integers(0, 999_999),
    step_us=st.integers(11_000, 900_000),
)
def test_times_in_names_are_read_with_any_prefix_and_unit(time_format, template, start_us, step_us):
    times_us = [start_us + n * step_us for n in range(15)]
    stems = [template.format(t=TIME_FORMATS[time_format](t), n=n) for n, t in enumerate(times_us)]
    times_ns = np.array(parse_timestamps(stems).times_ns, object)
    assert list((times_ns - times_ns[0]) / 1e9) == pytest.approx(
        np.arange(15) * step_us / 1e6, abs=1e-3
    )


@pytest.mark.parametrize(
    "template",
    ["{}", "frame-{:06}.depth", "1700000000_{:03}", "20240101_120000_{:02}", "v1.0_{}", "t1.{:03}"],
)
def test_frame_counters_are_not_times(template):
    assert parse_timestamps([template.format(number) for number in range(12)]) is None


def test_frames_are_ordered_by_time_and_convert_to_mcap(tmp_path, run_cli):
    save_frames(tmp_path / "in", [f"d_17000000008{end}.png" for end in ("50.25", "75.5", "99.125")])
    run_cli("record", "out.mcap", "in", "--focal", 60)
    frames = list(read(tmp_path / "out.mcap"))
    assert [frame.time for frame in frames] == [0, 0.02525, 0.048875]
    assert frames[0].stamp_ns == 1700000000850250000
    save_frames(tmp_path / "short", [f"t_{time}.png" for time in (0.05, 0.125, 0.2)])
    assert np.array_equal(stack_depth(read(tmp_path / "short", focal=60)), stack_depth(CLIP[:3]))


@pytest.mark.parametrize(
    ("template", "topic"),
    [
        ("cam{camera}_{n:04}.png", "cam1"),
        ("{n}_{camera}.png", "*_1.png"),
        ("84151207023{camera}_{n}.png", "841512070231"),
        ("kinect{camera}_{camera}0{n}.png", "KINECT1"),
        ("d{camera}_1700000000{n}{camera}0.png", "d1_"),
    ],
)
def test_two_cameras_are_rejected_until_one_is_chosen(template, topic, tmp_path):
    for index, frame in enumerate(CLIP):
        save_image(tmp_path / template.format(camera=index % 2, n=index // 2), frame.depth)
    assert "several series" in get_read_error(tmp_path, focal=60)
    frames = read(tmp_path, focal=60, topic=topic)
    assert np.array_equal(stack_depth(frames), stack_depth(CLIP[1::2]))
    assert len(list(read(tmp_path, focal=60, topic="*"))) == len(CLIP)


def test_consecutive_takes_with_times_are_one_series(tmp_path):
    save_frames(tmp_path, [f"take{n // 6}_{1700000000000 + 40 * n}.png" for n in range(12)])
    assert np.array_equal(stack_depth(read(tmp_path, focal=60)), stack_depth(CLIP))


def test_series_named_depth_is_preferred(tmp_path):
    for name in ("left", "right"):
        save_frames(tmp_path, [f"{name}{number}.png" for number in range(3)])
    assert "--topic 'left*.png'" in get_read_error(tmp_path, focal=60)
    for number in range(3):
        save_image(tmp_path / f"{number}.depth.png", CLIP[number + 5].depth)
    assert np.array_equal(stack_depth(read(tmp_path, focal=60)), stack_depth(CLIP[5:8]))


def test_changed_frame_size_is_rejected(tmp_path):
    save_frames(tmp_path, ["0.png"])
    save_image(tmp_path / "1.png", CLIP[1].depth[:24, :32])
    assert "frame 1 is 32x24" in get_read_error(tmp_path, focal=60)


def test_truncated_image_is_reported_after_the_intact_frames(tmp_path, capfd):
    path, options = save_in_format("png unpadded", tmp_path, CLIP)
    (path / "11.PNG").write_bytes((path / "11.PNG").read_bytes()[:900])
    frames = []
    with pytest.raises(InputError, match=r"11\.PNG is truncated"):
        frames.extend(read(path, **options))
    assert len(frames) == 11 and not capfd.readouterr().err


def test_fakenect_time_continues_across_the_clock_wrap(tmp_path):
    for number in range(4):
        ticks = (2**32 - 3_000_000 + 2_000_000 * number) % 2**32
        data = b"P5 8 6 65535\n" + np.full(48, 900, "<u2").tobytes()
        (tmp_path / f"d-{100 + 0.04 * number:.6f}-{ticks}.pgm").write_bytes(data)
    frames = list(read(tmp_path, focal=500))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(4) / 30)
    assert (stack_depth(frames) == 1824).all()


def test_raw_files_without_metadata_are_sized_by_their_length(tmp_path):
    for time_ms in (1700000000850.25, 1700000000950.25):
        np.full((480, 848), 2000, "<u2").tofile(tmp_path / f"out_Depth_{time_ms}.raw")
        np.ones((480, 848, 2), np.uint8).tofile(tmp_path / f"out_Color_{time_ms}.raw")
    frames = list(read(tmp_path, camera="d435"))
    assert [(f.depth.shape, f.focal, f.time) for f in frames] == [
        ((480, 848), 425, t) for t in (0, 0.1)
    ]
    assert "Color stream" in get_read_error(min(tmp_path.iterdir()), focal=60)
