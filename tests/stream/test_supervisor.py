"""Recordings through the three real processes."""

from contextlib import closing
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import psutil
import pytest
import zmq

import depthsign
from depthsign.stream.recording.playback import PlaybackClock, read_playback_frames
from depthsign.stream.source import Source
from depthsign.stream.supervisor import Supervisor
from depthsign.stream.transport.sockets import Receiver
from support.live_runs import (
    XO,
    SpyOutput,
    assert_events_paired,
    get_cross_frame,
    remove_latency,
    replay_in_process,
    wait_until,
    write_held_cross,
)


@pytest.fixture(scope="module")
def held_cross(tmp_path_factory):
    return write_held_cross(tmp_path_factory.mktemp("held") / "held.mcap")


def test_several_sources_share_one_id_sequence_and_end_mid_gesture(held_cross):
    supervisor = Supervisor([XO, held_cross], unpaced=True)
    supervisor.outputs.append(spy := SpyOutput())
    supervisor.run()
    assert_events_paired([event.to_dict() for event in spy.events])
    for path, health in zip((XO, held_cross), spy.healths[-1], strict=True):
        events = [replace(e, id=0, person=None) for e in spy.events if e.source == str(path)]
        expected = [replace(e, id=0, person=None) for e in replay_in_process(path)]
        assert remove_latency(events) == expected
        assert (health.frames, health.skipped) == (len(list(depthsign.read(path))), 0)


def test_an_occlusion_does_not_split_an_event_across_processes():
    frame = get_cross_frame()
    occluded = frame.replace(depth_mm=np.full_like(frame.depth, 700))
    images = [frame] * 10 + [occluded] * 20 + [frame] * 10
    frames = [image.replace(time=number / 30) for number, image in enumerate(images)]
    events = [e for e in depthsign.watch(frames, unpaced=True) if e.event != "update"]
    assert [(event.event, event.id) for event in events] == [("start", 1), ("end", 1)]


def test_a_recording_plays_in_real_time_with_health_once_a_second(held_cross):
    supervisor = Supervisor([held_cross], loop=True)
    supervisor.outputs.append(spy := SpyOutput(requires_frames=True))
    with supervisor.run_in_background():
        wait_until(lambda: sum(sources[0].ok for sources in spy.healths) >= 3 and spy.events)
    running = [sources[0] for sources in spy.healths if sources[0].ok]
    assert all(health.fps < 40 for health in running) and any(h.latency_ms for h in running)
    assert [frame.number for frame in spy.frames] == list(range(spy.healths[-1][0].frames))


def test_concurrent_recordings_are_out_of_phase(monkeypatch):
    frame, due_s = depthsign.Frame([[1000]], focal=100, time=7.0), []
    for phase, now_s in ((0, 100.004), (0.25, 100.02), (0.5, 100.001)):
        monkeypatch.setattr("time.perf_counter", lambda now_s=now_s: now_s)
        due_s.append(now_s + PlaybackClock(phase).compute_delay_s(frame))
    assert due_s == pytest.approx([100 + 1 / 30, 100 + 1.25 / 30, 100 + 0.5 / 30])


def test_numbers_times_and_stamps_increase_across_a_loop(shared):
    source = Source(str(shared / "formats" / "realsense.bag"), loop=True)
    for a, b in pairwise(islice(read_playback_frames(source, after=(9, 5.0)), 7)):
        assert b.number == a.number + 1 > 10 and b.time > a.time > 5
        assert b.stamp_ns - a.stamp_ns == pytest.approx((b.time - a.time) * 1e9, abs=1e6)


def test_a_camera_name_is_case_insensitive_unless_it_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "KINECT").mkdir()
    sources = [Source.from_options(name, {}) for name in ("RealSense:F0aB", "Kinect", "KINECT")]
    assert [(source.name, source.is_live) for source in sources] == [
        ("realsense:F0aB", True),
        ("kinect", True),
        ("KINECT", False),
    ]


def test_option_types_are_checked_before_any_process_starts():
    supervisor = Supervisor([XO], far=np.float32(3), area=np.array([0, 0, 0.5, 1]), only=["X"])
    settings = supervisor.settings
    assert (settings.tuning.far, settings.area, settings.tuning.only) == (3, (0, 0, 0.5, 1), ("X",))
    with pytest.raises(depthsign.InputError, match="mirror"):
        supervisor.change(mirror="left")
    with pytest.raises(depthsign.InputError, match="fps"):
        Supervisor([XO], fps="fast")
    assert supervisor.settings is settings


def test_settings_change_live_and_survive_a_restart(held_cross):
    supervisor = Supervisor([held_cross], loop=True, unpaced=True, only="O")
    supervisor.outputs.append(spy := SpyOutput(requires_scans=True, requires_frames=True))
    with supervisor.run_in_background():
        wait_until(lambda: len(spy.scans) > 15)
        assert not spy.events
        with pytest.raises(depthsign.InputError, match="wave"):
            supervisor.change(only="wave")
        supervisor.change(only="X", mirror=True, area=(0, 0, 0.01, 0.01))
        wait_until(lambda: spy.events)
        for pid in supervisor.get_pids().values():
            psutil.Process(pid).kill()
        wait_until(lambda: spy.healths[-1][0].restarts == 3)
        restart_index = len(spy.events)
        wait_until(lambda: any(event.event == "start" for event in spy.events[restart_index:]))
    assert spy.events[-1].cell is None
    assert (spy.frames[0].mirrored, spy.frames[-1].mirrored) == (False, True)
    assert (spy.frames[-1].depth == spy.frames[0].depth[:, ::-1]).all()
    assert all(a.number < b.number and a.time < b.time for a, b in pairwise(spy.frames))


def test_an_output_gets_low_scoring_boxes_that_the_aggregator_does_not():
    supervisor = Supervisor([XO], unpaced=True, min_score=0.999)
    supervisor.outputs.append(spy := SpyOutput(requires_scans=True))
    supervisor.run()
    detector = depthsign.Detector("xo", min_score=0.05)
    assert spy.scans == [(frame.number, detector.detect(frame)) for frame in depthsign.read(XO)]
    assert remove_latency(spy.events) == replay_in_process(XO, min_score=0.999)


def test_without_ipc_it_runs_over_tcp_that_needs_the_keys(held_cross, monkeypatch):
    monkeypatch.setattr(zmq, "has", lambda _: False)
    supervisor = Supervisor([held_cross], loop=True)
    supervisor.outputs.append(spy := SpyOutput(requires_frames=True))
    with supervisor.run_in_background():
        wait_until(lambda: spy.events and spy.frames)
        children = map(psutil.Process, supervisor.get_pids().values())
        listeners = [c.laddr for p in children for c in p.net_connections() if c.status == "LISTEN"]
        assert [address.ip for address in listeners] == ["127.0.0.1"] * 2
        for _, port in listeners:
            with closing(Receiver(f"tcp://127.0.0.1:{port}", None, bytes, 1 << 24)) as keyless:
                assert wait_until(lambda: keyless.receive(0.05) or keyless.handshake_failed) is True
        psutil.Process(supervisor.get_pids()["capture"]).kill()
        wait_until(lambda: any("working again" in notice for notice in spy.notices))
    assert_events_paired([event.to_dict() for event in spy.events])
