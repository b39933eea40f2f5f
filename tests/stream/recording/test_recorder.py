import shutil
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from depthsign import Frame, InputError, read
from depthsign.stream.frame_iterator import iterate_live_frames
from depthsign.stream.recording.recorder import (
    Recorder,
    RecorderOutput,
    RecordingStoppedError,
    StorageOptions,
)
from support.live_runs import (
    XO,
    BackgroundCommand,
    assert_events_paired,
    posix_only,
    wait_until,
)
from support.recording_formats import save_mcap


def generate_noise(count):
    """Incompressible frames of about 8 kB, at 10 fps."""
    rng = np.random.default_rng(0)
    for number in range(count):
        yield Frame(rng.integers(500, 9000, (64, 64), np.uint16), 60, number / 10, number=number)


def record_noise(path, count, sources=(), **storage):
    with closing(
        Recorder(path, StorageOptions(**{"min_free_gb": 0} | storage), sources)
    ) as recorder:
        for frame in generate_noise(count):
            recorder.write(frame)


def read_pixels(*paths):
    return [frame.depth.tobytes() for path in paths for frame in read(path)]


def list_segments(directory):
    return sorted(directory.glob("depthsign-2*"))


def count_bytes(directory):
    return sum(path.stat().st_size for path in list_segments(directory))


@pytest.fixture
def limit_disk(tmp_path, monkeypatch):
    """Simulate a disk whose free space is 1 GB plus a budget, less the segments."""

    def limit_disk(budget_bytes, frees_space=True):
        def get_usage(_):
            used_bytes = count_bytes(tmp_path) if frees_space else 0
            return SimpleNamespace(free=10**9 + budget_bytes - used_bytes)

        monkeypatch.setattr(shutil, "disk_usage", get_usage)

    return limit_disk


def test_segments_together_hold_every_frame(tmp_path):
    record_noise(tmp_path / "new", 25, segment_s=1)
    segments = list_segments(tmp_path / "new")
    assert [len(read_pixels(segment)) for segment in segments] == [10, 10, 5]
    assert read_pixels(*segments) == [frame.depth.tobytes() for frame in generate_noise(25)]


def test_size_limit_stops_the_recording_and_counts_earlier_runs(tmp_path):
    with pytest.raises(RecordingStoppedError, match="--max-gb"):
        record_noise(tmp_path, 100, max_gb=2e-4)
    segments = list_segments(tmp_path)
    assert 200_000 <= count_bytes(tmp_path) < 215_000
    with pytest.raises(RecordingStoppedError, match="at frame 0"):
        record_noise(tmp_path, 1, max_gb=2e-4)
    assert list_segments(tmp_path) == segments


@pytest.mark.parametrize("limit", [{"max_gb": 2e-4}, {"min_free_gb": 1}])
def test_delete_oldest_keeps_the_newest_frames(limit, limit_disk, tmp_path):
    limit_disk(200_000)
    record_noise(tmp_path, 100, delete_oldest=True, **limit)
    assert 150_000 < count_bytes(tmp_path) < 215_000
    kept = read_pixels(*list_segments(tmp_path))
    assert kept == [frame.depth.tobytes() for frame in generate_noise(100)][-len(kept) :]


def test_delete_oldest_spares_inputs_and_foreign_files(tmp_path):
    record_noise(tmp_path, 3)
    (source,) = list_segments(tmp_path)
    foreign = [tmp_path / "a.mcap", tmp_path / "depthsign-20000101T000000.000000Z.mcap"]
    for path in foreign:
        path.write_text("foreign")
    record_noise(tmp_path, 50, [str(source)], max_gb=1e-4, delete_oldest=True)
    assert all(path.read_text() == "foreign" for path in foreign)
    assert len(read_pixels(source)) == 3


def test_nothing_is_deleted_if_that_cannot_free_enough(limit_disk, tmp_path):
    record_noise(tmp_path, 30, segment_s=1)
    segments = list_segments(tmp_path)
    limit_disk(-1)
    for delete_oldest in (False, True):
        with pytest.raises(RecordingStoppedError, match="--min-free-gb 1"):
            record_noise(tmp_path, 1, min_free_gb=1, delete_oldest=delete_oldest)
    assert list_segments(tmp_path) == segments


def test_deletion_stops_if_it_frees_no_space(limit_disk, tmp_path):
    record_noise(tmp_path, 30, segment_s=1)
    segments = list_segments(tmp_path)
    limit_disk(-1, frees_space=False)  # As when a snapshot holds the deleted files.
    with pytest.raises(RecordingStoppedError, match="at frame 601"):
        record_noise(tmp_path, 700, min_free_gb=1, delete_oldest=True)
    assert list_segments(tmp_path)[:2] == segments[1:]


def test_nothing_is_overwritten_without_request_or_before_a_frame(tmp_path, run_cli):
    (tmp_path / "bag").mkdir()
    record_noise(path := tmp_path / "bag/a.mcap", 3)
    (tmp_path / "link.mcap").symlink_to(path)
    with pytest.raises(InputError, match="--overwrite"):
        record_noise(path, 1)
    for output, source, cause in (
        (path, path, "source itself"),
        ("bag", "bag/.", "source itself"),
        ("bag/a.mcap", "bag", "also an input"),
        ("link.mcap", "bag", "also an input"),
        ("bag/a.mcap", "bag/metadata.yaml", "also an input"),
        (path, "absent.mcap", "no such file"),
    ):
        (tmp_path / "bag/metadata.yaml").touch()
        assert cause in run_cli("record", output, source, "--overwrite", expected_status=2).stderr
    assert len(read_pixels(path)) == 3
    record_noise(tmp_path / "link.mcap", 1, overwrite=True)
    assert len(read_pixels(path)) == 1


def test_each_source_gets_a_file_and_lost_frames_are_reported(tmp_path):
    notices = []
    output = RecorderOutput(tmp_path / "a.mcap", StorageOptions(), ["one", "two"], notices.append)
    for frame in generate_noise(5):
        output.on_frame(0, frame)
        if frame.number not in (2, 3):
            output.on_frame(1, frame)
    output.close()
    assert [len(read_pixels(tmp_path / f"a-{camera}.mcap")) for camera in (0, 1)] == [5, 3]
    assert len(notices) == 1 and "lost 2 frames" in notices[0]


def test_record_converts_and_keeps_the_stamps(shared, tmp_path, run_cli):
    source = shared / "formats" / "realsense.bag"
    run_cli("record", "a.mcap", source)
    assert read_pixels(tmp_path / "a.mcap") == read_pixels(source)
    assert [f.stamp_ns for f in read(tmp_path / "a.mcap")] == [f.stamp_ns for f in read(source)]


def test_run_does_not_wait_between_files(tmp_path):
    for day in range(2):
        frames = [f.replace(stamp_ns=(day + 1) * 86_400 * 10**9) for f in generate_noise(2)]
        save_mcap(tmp_path / f"{day}.mcap", frames)
    frames = iterate_live_frames(tmp_path)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 86_400, 86_400.1])


def test_one_config_serves_recording_and_replay(tmp_path, run_cli):
    (tmp_path / "site.toml").write_text("mirror = true\nrotate = 90\n")
    record_noise(tmp_path / "0.mcap", 2)
    run_cli("record", "1.mcap", "0.mcap", "--config", "site.toml")
    run_cli("record", "2.mcap", "1.mcap", "--config", "site.toml")
    assert read_pixels(tmp_path / "2.mcap") == [f.depth.T.tobytes() for f in generate_noise(2)]


@posix_only
def test_every_frame_is_kept_while_the_detector_restarts_and_after_a_kill(tmp_path):
    path = tmp_path / "a.mcap"
    with BackgroundCommand("run", XO, "--loop", "--mirror", "--record", path) as run:
        wait_until(path.exists)
        run.get_children()["detector"].kill()
        wait_until(lambda: run.count_notices("working again") and run.lines)
        frame_number = run.lines[-1]["frame"]
        wait_until(lambda: run.lines[-1]["frame"] > frame_number + 10)
        run.process.kill()
        run.wait()
    kept, loop = ([f.depth.tobytes() for f in read(file, mirror=True)] for file in (path, XO))
    assert len(kept) > frame_number
    assert kept == [loop[number % len(loop)] for number in range(len(kept))]


@pytest.mark.skipif(sys.platform != "linux", reason="mounts a small disk in a namespace")
def test_full_disk_stops_the_recording_but_not_the_recognition(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=160k none "$0" && "$@" && cp "$0"/*.mcap "$0"/..'
    prefix = ["unshare", "-rm", "sh", "-c", script, disk]
    if not shutil.which("unshare") or subprocess.run([*prefix[:2], "true"]).returncode:
        pytest.skip("needs user namespaces")
    arguments = "run", XO, "--unpaced", "--record", disk / "a.mcap"
    with BackgroundCommand(*arguments, prefix=prefix) as run:
        assert run.wait() == 0
    assert run.count_notices("No space left") == 1
    assert run.count_events("start") == 2
    assert_events_paired(run.lines)
    kept, source = read_pixels(tmp_path / "a.mcap"), read_pixels(XO)
    assert 0 < len(kept) < len(source) and kept == source[: len(kept)]
