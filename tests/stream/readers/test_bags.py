import gc
import shutil
import sqlite3
import struct
from contextlib import closing

import cv2
import numpy as np
import pytest

from depthsign import read
from support.recording_formats import (
    DEPTH_INFO_TOPIC,
    DEPTH_TOPIC,
    EPOCH_NS,
    BagWriter,
    get_read_error,
    make_ramp_frames,
    save_in_format,
    stack_depth,
)

CLIP = make_ramp_frames()
DEPTH = CLIP[0].depth


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.bag"


def test_compressed_topics_are_depth_only_with_16_bits(path):
    with BagWriter(path, "ros1") as bag:
        for topic, format_name, suffix, pixels in (
            ("/depth/a/compressed", "png", ".png", DEPTH.astype(np.uint8)),
            ("/depth/b/compressed", "16UC1; jpeg compressed", ".jpg", DEPTH.astype(np.uint8)),
            ("/depth/c/compressed", "png", ".png", DEPTH),
        ):
            data = cv2.imencode(suffix, pixels)[1].ravel()
            bag.write_stamped_message(topic, "CompressedImage", 0, format_name, data)
    assert np.array_equal(next(read(path, focal=60)).depth, DEPTH)


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_several_depth_topics_need_a_choice_even_if_one_starts_late(storage, tmp_path):
    path = tmp_path / ("a.bag" if storage == "ros1" else "a")
    with BagWriter(path, storage) as bag:
        for time, name, focal in ((0, "left", 50.0), (1, "left", 50.0), (60, "right", 70.0)):
            bag.write_camera_info(f"/{name}/depth/camera_info", time, DEPTH.shape, focal)
            bag.write_image(f"/{name}/depth/image_raw", time, DEPTH, "16UC1")
    assert "--topic /left/depth/image_raw or /right/depth/image_raw" in get_read_error(path)
    assert [frame.focal for frame in read(path, topic="right/depth/image_raw")] == [70]
    assert "/left/depth/image_raw" in get_read_error(path, topic="/middle")


def test_colour_intrinsics_are_never_used_for_depth(path):
    with BagWriter(path, "ros1") as bag:
        bag.write_camera_info("/camera/color/camera_info", 0, DEPTH.shape, 900.0, frame_id="colour")
        bag.write_image(DEPTH_TOPIC, 0, DEPTH, "16UC1", frame_id="depth")
        bag.write_image("/camera/ir/image_raw", 0, DEPTH, "mono16")
    assert "--focal" in get_read_error(path)


def test_infrared_alone_is_rejected(path):
    with BagWriter(path, "ros1") as bag:
        bag.write_image("/depth_camera/ir/image_raw", 0, DEPTH, "mono16")
    assert "holds no depth" in get_read_error(path, focal=60)


def test_decimation_scales_the_intrinsics_and_zero_stamps_use_the_log_time(tmp_path):
    with BagWriter(tmp_path / "a", "mcap") as bag:
        bag.write_camera_info(DEPTH_INFO_TOPIC, 0, (96, 128), 120.0)
        for time in (0, 0.5, 0.5):
            bag.write_image(DEPTH_TOPIC, time, DEPTH, "16UC1", stamped=False)
    frames = list(read(tmp_path / "a"))
    assert {(f.focal, f.centre, f.stamp_ns) for f in frames} == {(60, (32, 24), None)}
    assert [frame.time for frame in frames] == pytest.approx([0, 0.5, 0.5 + 1 / 30])


@pytest.mark.parametrize(
    ("name", "focal", "x"), [("image_raw", 60, 32), ("image_rect_raw", 55, 34), ("direct", 60, 32)]
)
def test_projection_matrix_applies_to_rectified_topics(name, focal, x, path):
    with BagWriter(path, "ros1") as bag:
        bag.write_camera_info(DEPTH_INFO_TOPIC, 0, DEPTH.shape, 60.0, projection=55.0)
        bag.write_image(f"/camera/depth/{name}", 0, DEPTH, "16UC1")
    assert [(frame.focal, frame.centre) for frame in read(path)] == [(focal, (x, 24))]


@pytest.mark.parametrize(("info_shape", "fy"), [((48, 128), 120.0), ((48, 64), 240.0)])
def test_binning_and_fy_give_square_pixels(info_shape, fy, path):
    with BagWriter(path, "ros1") as bag:
        bag.write_camera_info(DEPTH_INFO_TOPIC, 0, info_shape, 120.0, fy)
        bag.write_image(DEPTH_TOPIC, 0, DEPTH, "16UC1")
    (frame,) = read(path)
    assert np.array_equal(frame.depth, DEPTH.repeat(2, 1))
    assert (frame.focal, frame.centre) == (fy, (64, 24))


def test_region_of_interest_moves_the_principal_point(path):
    with BagWriter(path, "ros1") as bag:
        bag.write_camera_info(DEPTH_INFO_TOPIC, 0, (96, 128), 120.0, roi=(40, 10, 48, 64))
        bag.write_image(DEPTH_TOPIC, 0, DEPTH, "16UC1")
    assert [(frame.focal, frame.centre) for frame in read(path)] == [(120, (24, 38))]


@pytest.mark.parametrize("depth_mm", [250, 900, 20_000, 45_000])
@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_rep_118_units_are_not_inferred(depth_mm, encoding, path):
    with BagWriter(path, "ros1") as bag:
        bag.write_depth(CLIP[0].replace(depth_mm=np.full((6, 8), depth_mm)), encoding)
    assert (next(read(path, focal=60)).depth == depth_mm).all()


def test_float_millimetres_are_rejected_with_their_option(path):
    with BagWriter(path, "ros1") as bag:
        bag.write_image(DEPTH_TOPIC, 0, DEPTH.astype(np.float32), "32FC1")
    assert "--depth-scale" in get_read_error(path, focal=60)
    assert np.array_equal(next(read(path, focal=60, depth_scale=1)).depth, DEPTH)


@pytest.mark.parametrize(
    ("option", "option_m", "image_m"),
    [("Depth Units", 1e-4, 0), ("Depth_Units", 1e-4, 0), ("Depth_Units", 1e-3, 1e-4)],
)
def test_realsense_unit_comes_from_the_image_or_the_option(option, option_m, image_m, path):
    sensor, trailer = "/device_0/sensor_0", struct.pack("<f", image_m)
    with BagWriter(path, "ros1") as bag:
        bag.write_message(f"{sensor}/option/{option}/value", "std_msgs/msg/Float32", 1, option_m)
        bag.write_camera_info(f"{sensor}/Depth_0/info/camera_info", 0, DEPTH.shape, 60.0)
        bag.write_image(f"{sensor}/Depth_0/image/data", 0, DEPTH * 10, "mono16", trailer=trailer)
    (frame,) = read(path)
    assert np.array_equal(frame.depth, DEPTH) and (frame.focal, frame.stamp_ns) == (60, EPOCH_NS)


def record_with_realsense_sdk(path, compress):
    """Record `CLIP` from the SDK's software device, in units of 0.25 mm."""
    rs = pytest.importorskip("pyrealsense2")
    device, intrinsics, stream = rs.software_device(), rs.intrinsics(), rs.video_stream()
    values = {"width": 64, "height": 48, "fx": 60, "fy": 60, "ppx": 31.5, "ppy": 23.5}
    for name, value in values.items():
        setattr(intrinsics, name, value)
    stream.type, stream.fmt, stream.intrinsics = rs.stream.depth, rs.format.z16, intrinsics
    stream.width, stream.height, stream.fps, stream.bpp = 64, 48, 25, 2
    sensor = device.add_sensor("Stereo Module")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, 0.00025)
    recorder = rs.recorder(str(path), device, compress)
    sensor.open(profile)
    sensor.start(rs.frame_queue(len(CLIP)))
    for source in CLIP[:3]:
        frame = rs.software_video_frame()
        frame.pixels, frame.stride, frame.bpp = source.depth * np.uint16(4), 128, 2
        frame.timestamp, frame.frame_number = EPOCH_NS / 1e6 + source.time * 1e3, source.number
        frame.profile, frame.depth_units = profile.as_video_stream_profile(), 0.00025
        sensor.on_video_frame(frame)
    sensor.stop()
    sensor.close()
    del recorder  # Its destructor finishes the file.
    gc.collect()


@pytest.mark.parametrize("compress", [False, True])
def test_db3_from_the_realsense_sdk(compress, tmp_path):
    record_with_realsense_sdk(path := tmp_path / "a.db3", compress)
    for _ in range(2):
        frames = list(read(path))
        assert np.array_equal(stack_depth(frames), stack_depth(CLIP[:3]))
        assert [(f.time, f.focal, f.centre) for f in frames] == [
            (f.time, 60, (32, 24)) for f in CLIP[:3]
        ]
        assert frames[0].stamp_ns == EPOCH_NS
        with closing(sqlite3.connect(path)) as database, database:  # Leave only the String form.
            database.execute("DELETE FROM topics WHERE type LIKE '%CameraInfo'")


def test_compressed_floats_are_inverse_depth(path):
    gain = 100 * 101
    offset = 1 - gain / 10
    inverse = np.where(DEPTH, gain / (np.maximum(DEPTH, 500) / 1000) + offset, 0).astype(np.uint16)
    data = struct.pack("<i2f", 0, gain, offset) + cv2.imencode(".png", inverse)[1].tobytes()
    with BagWriter(path, "ros1") as bag:
        fields = "32FC1; compressedDepth", np.frombuffer(data, np.uint8)
        bag.write_stamped_message(f"{DEPTH_TOPIC}/compressedDepth", "CompressedImage", 0, *fields)
    assert next(read(path, focal=60)).depth == pytest.approx(DEPTH.astype(int), abs=1)


def test_split_bag_with_a_missing_part_is_rejected(tmp_path):
    path, _ = save_in_format("ros2 split", tmp_path, CLIP)
    (path / "bag_3.mcap").unlink()
    assert "bag_3.mcap is missing" in get_read_error(path)


def test_write_ahead_log_is_read_without_touching_the_bag(tmp_path):
    original, _ = save_in_format("ros2 db3 alone", tmp_path, CLIP)
    (directory := tmp_path / "take #2 100%25").mkdir()
    with closing(sqlite3.connect(original, autocommit=True)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 20").fetchall()
        database.execute("DELETE FROM messages WHERE id > 20")
        shutil.copy(original, directory / "first#4.db3")
        database.execute("PRAGMA journal_mode=WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        for suffix in ("", "-wal"):  # As the files are after a power cut.
            shutil.copy(f"{original}{suffix}", directory / f"a.db3{suffix}")
    contents = {file: file.read_bytes() for file in directory.iterdir()}
    assert len(list(read(directory / "first#4.db3"))) == 4
    assert np.array_equal(stack_depth(read(directory / "a.db3")), stack_depth(CLIP))
    assert {file: file.read_bytes() for file in directory.iterdir()} == contents
