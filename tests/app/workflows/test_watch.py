"""`depthsign.watch`: its sources, its keywords, and every way to stop it."""

import asyncio
import inspect
import itertools
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest

import depthsign
from depthsign import options
from depthsign.stream.supervisor import Supervisor
from support.live_runs import (
    TIMEOUT_S,
    XO,
    assert_events_paired,
    get_cross_frame,
    posix_only,
    remove_latency,
    replay_in_process,
    run_coroutine,
    write_held_cross,
)
from support.osc_receiver import OscReceiver


@pytest.fixture(scope="module")
def held_cross(tmp_path_factory):
    return write_held_cross(tmp_path_factory.mktemp("held") / "held.mcap")


@contextmanager
def assert_no_leak():
    process = psutil.Process()
    children, threads = set(process.children()), set(threading.enumerate())
    descriptor_count = process.num_fds()
    yield
    assert set(process.children()) <= children
    assert set(threading.enumerate()) <= threads
    assert process.num_fds() <= descriptor_count


def test_a_path_and_its_frames_give_the_events_of_one_process():
    expected = replay_in_process(XO)
    assert [event.label for event in expected if event.event == "start"] == ["X", "O"]
    for source in (XO, depthsign.read(XO)):
        events = list(depthsign.watch(source, unpaced=True))
        assert all(event.latency_ms > 0 for event in events)
        assert remove_latency(events) == expected


def test_frames_take_a_config_and_the_output_keywords(tmp_path):
    config, recording = tmp_path / "a.toml", tmp_path / "a.mcap"
    config.write_text("source = 'kinect'\nmirror = true\nonly = 'O'\n")
    # A long frame interval, so that even a loaded machine is faster than real time.
    frames = [get_cross_frame().replace(time=100 + 0.25 * n, source="") for n in range(40)]
    with OscReceiver() as osc:
        keywords = {"osc": osc.target, "record": str(recording), "only": "X"}
        events = list(depthsign.watch(frames, config=config, **keywords))
        assert len(osc.read_messages(("/start", "/update", "/end"))) == len(events)
    assert {(event.source, event.label) for event in events} == {("frames", "X")}
    assert (events[-1].event, events[-1].frame, events[-1].time) == ("end", 39, 9.75)
    assert len(events) >= 39
    assert [frame.mirrored for frame in depthsign.read(recording)] == [True] * 40


def test_an_error_in_the_iterable_is_raised_after_the_ends():
    def read_camera():
        for _ in range(20):
            threading.Event().wait(1 / 30)
            yield depthsign.Frame(get_cross_frame().depth, get_cross_frame().focal)  # no time
        raise ConnectionError("unplugged")

    lines = []
    with pytest.raises(ConnectionError, match="unplugged"):
        lines.extend(event.to_dict() for event in depthsign.watch(read_camera()))
    assert_events_paired(lines)


def test_an_iterable_of_arrays_is_an_input_error():
    with pytest.raises(depthsign.InputError, match="Frame objects, got ndarray"):
        next(depthsign.watch([get_cross_frame().depth]))


def test_the_keywords_are_explicit_and_cover_every_option():
    renamed = {"scores": "min_score", "models": "model", "segment_s": "segment"}
    expected = {renamed.get(name, name) for name in options.live.names}
    expected |= {"sources", "shape_scores", "view", "config"}
    assert set(inspect.signature(depthsign.watch).parameters) == expected
    expected = {*options.supervisor.names, "sources", "min_score", "shape_scores"} - {"scores"}
    assert set(inspect.signature(Supervisor).parameters) == expected


@posix_only
def test_leaving_the_loop_stops_the_processes(held_cross):
    children = set(psutil.Process().children())
    with assert_no_leak():
        for _ in depthsign.watch(held_cross, loop=True, model="xo"):
            assert len(set(psutil.Process().children()) - children) == 3
            break


@posix_only
def test_close_from_another_thread_ends_the_loop_and_the_generator():
    camera_closed, lines = threading.Event(), []

    def read_camera():
        try:
            for number in itertools.count():
                yield get_cross_frame().replace(time=number / 30)
        finally:
            camera_closed.set()

    with assert_no_leak(), depthsign.watch(read_camera()) as events:
        closer = threading.Thread(target=events.close)
        for event in events:
            lines.append(event.to_dict())
            if event.event == "start":
                closer.start()
        closer.join()
    assert camera_closed.is_set()
    assert_events_paired(lines)


@posix_only
def test_100_cancelled_async_loops_leave_no_process_thread_or_socket(held_cross):
    async def consume_events(stream, received):
        async for _ in stream:
            received.set()

    async def cancel_loops():
        streams = []  # kept, so that garbage collection cannot do the closing
        with assert_no_leak():
            for attempt in range(100):
                streams.append(depthsign.watch(held_cross, loop=True))
                task = asyncio.create_task(consume_events(streams[-1], received := asyncio.Event()))
                await (received.wait() if attempt == 50 else asyncio.sleep(attempt / 4000))
                task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task

    run_coroutine(cancel_loops())


def test_async_iteration_raises_the_error_of_the_run():
    async def collect_events():
        async with depthsign.watch("missing.mcap") as events:
            return [event async for event in events]

    with pytest.raises(depthsign.InputError, match=r"missing\.mcap"):
        run_coroutine(collect_events())


def test_a_script_that_never_closes_its_stream_still_exits(held_cross):
    script = f"import depthsign; s = depthsign.watch({str(held_cross)!r}, loop=True); next(s)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=TIMEOUT_S)
    assert (result.returncode, result.stderr) == (0, b"")
