import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from depthsign import InputError, read
from depthsign.stream.mcap_writer import McapWriter
from support.paths import ROOT
from support.recording_formats import EPOCH_NS, list_frame_fields, make_ramp_frames, save_mcap

CLIP = make_ramp_frames()
VARIED = [  # The wall clock steps back halfway, and the orientation changes with every frame.
    frame.replace(
        stamp_ns=EPOCH_NS + (frame.number % 6) * 10**7, centre=(30.25, 20), focal=60 + frame.number
    ).apply_orientation(frame.number % 4 * 90, frame.number % 3 == 0)
    for frame in CLIP
]


@pytest.mark.parametrize("clip", [CLIP, VARIED])
def test_recording_keeps_every_field(clip, tmp_path):
    assert list_frame_fields(read(save_mcap(tmp_path / "a.mcap", clip))) == list_frame_fields(clip)


@pytest.mark.parametrize("options", [{}, {"mirror": True}, {"rotate": 90, "mirror": True}])
def test_orientation_is_applied_exactly_once(options, tmp_path):
    original = save_mcap(tmp_path / "a.mcap", CLIP)
    oriented = save_mcap(tmp_path / "b.mcap", read(original, rotate=90, mirror=True))
    assert np.array_equal(next(read(oriented, **options)).depth, CLIP[0].depth.T)


def test_rosbags_reads_the_recording(tmp_path):
    with AnyReader([save_mcap(tmp_path / "a.mcap", VARIED)]) as bag:
        messages = [bag.deserialize(data, c.msgtype) for c, _, data in bag.messages()]
    images = [message for message in messages if hasattr(message, "encoding")]
    infos = [message for message in messages if hasattr(message, "k")]
    for frame, image, info in zip(VARIED, images, infos, strict=True):
        width, (x, y) = frame.depth.shape[1], frame.centre
        assert (image.encoding, image.width, image.step) == ("16UC1", width, 2 * width)
        assert image.data.tobytes() == frame.depth.tobytes()
        assert image.header.stamp.sec * 10**9 + image.header.stamp.nanosec == frame.stamp_ns
        assert info.k[[0, 2, 4, 5]].tolist() == [frame.focal, x - 0.5, frame.focal, y - 0.5]


def test_other_tools_can_seek_in_the_recording(tmp_path):
    with save_mcap(tmp_path / "a.mcap", CLIP).open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        assert len(reader.get_summary().chunk_indexes) == len(CLIP)
        messages = reader.iter_messages(["/camera/depth/image_raw"], reverse=True)
        assert [message.sequence for _, _, message in messages] == list(range(12))[::-1]


def test_existing_file_is_replaced_only_on_request_and_at_the_first_frame(tmp_path):
    path = save_mcap(tmp_path / "a.mcap", CLIP)
    path.chmod(0o600)
    with pytest.raises(InputError, match="already exists"):
        McapWriter(path)
    McapWriter(path, overwrite=True).close()
    with McapWriter(path, overwrite=True) as writer:
        for frame in read(path, mirror=True):
            writer.write(frame)
    expected = [frame.flip_horizontally() for frame in CLIP]
    assert list_frame_fields(read(path)) == list_frame_fields(expected)
    assert path.stat().st_mode & 0o777 == 0o600


def test_stamp_outside_the_ros_range_is_rejected(tmp_path):
    with pytest.raises(InputError, match="stamp_ns must be"):
        save_mcap(tmp_path / "a.mcap", [CLIP[0].replace(stamp_ns=EPOCH_NS * 1000)])


def start_writer_process(path, statements):
    lines = [
        "import sys; from support.recording_formats import McapWriter, make_ramp_frames",
        "writer, frames = McapWriter(sys.argv[1]), make_ramp_frames()",
        *statements,
    ]
    command = [sys.executable, "-c", "\n".join(lines), path]
    return subprocess.Popen(
        command, cwd=ROOT / "tests", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def test_killed_writer_loses_no_written_frame(tmp_path, caplog):
    statements = ["for frame in frames: writer.write(frame)", "print(flush=True)", "input()"]
    with start_writer_process(tmp_path / "a.mcap", statements) as process:
        process.stdout.readline()
        process.kill()
    assert list_frame_fields(read(tmp_path / "a.mcap")) == list_frame_fields(CLIP)
    assert caplog.text.count("ends early") == 1


def test_full_disk_keeps_the_earlier_frames(tmp_path):
    pytest.importorskip("resource")
    statements = [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))",
        "try: [writer.write(frame) for frame in frames]",
        "except OSError: writer.close(); print(writer.frame_count)",
    ]
    with start_writer_process(tmp_path / "a.mcap", statements) as process:
        frame_count = int(process.stdout.read())
    assert 0 < frame_count < len(CLIP)
    assert list_frame_fields(read(tmp_path / "a.mcap")) == list_frame_fields(CLIP[:frame_count])


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_frame_count(tmp_path):
    def measure_peaks(count):
        path = tmp_path / f"{count}.mcap"
        with McapWriter(path) as writer:
            write_bytes = measure_peak_bytes(
                lambda: any(writer.write(CLIP[0]) for _ in range(count))
            )
        return np.array([write_bytes, measure_peak_bytes(lambda: all(read(path)))])

    measure_peaks(1)  # Imports the reader.
    assert (measure_peaks(1000) < 1.1 * measure_peaks(100)).all()
