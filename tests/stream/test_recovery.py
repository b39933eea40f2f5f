"""Killing, suspending and stalling each part of a real run."""

import json
import os
import signal
import time
from itertools import pairwise

import pytest

import depthsign
from depthsign.stream.nodes import child_process, control
from depthsign.stream.nodes.node import STALL_TIMEOUT_S
from depthsign.stream.nodes.pipeline import ChildStartError
from support.live_runs import (
    XO,
    BackgroundCommand,
    assert_events_paired,
    has_exited,
    posix_only,
    run_command,
    wait_until,
    write_held_cross,
)

pytestmark = posix_only
ROLES = ("capture", "detector", "aggregator")


@pytest.fixture(scope="module")
def held_cross(tmp_path_factory):
    return write_held_cross(tmp_path_factory.mktemp("held") / "held.mcap")


@pytest.fixture
def delay_aggregator(tmp_path, monkeypatch):
    """Runs a statement in each aggregator process before depthsign is imported."""

    def delay_aggregator(statement):
        source = f"import sys, time\nif 'aggregator' in sys.orig_argv:\n    {statement}\n"
        (tmp_path / "sitecustomize.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(child_process, "BUSY_STALL_TIMEOUT_S", 0.4)

    return delay_aggregator


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_events_resume_after_a_fault_in_each_child(held_cross, fault):
    with BackgroundCommand("run", held_cross, "--loop") as run:
        wait_until(lambda: run.lines)
        for count, role in enumerate(ROLES, 1):
            before = run.get_children()
            getattr(before[role], fault)()
            wait_until(lambda count=count: run.count_notices("working again") == count)
            expected_count = run.count_events("update") + 3
            wait_until(lambda count=expected_count: run.count_events("update") > count)
            assert has_exited(before[role])
            assert [r for r in ROLES if run.get_children()[r] != before[r]] == [role]
            assert run.count_notices(f"the {role} {'died' if fault == 'kill' else 'stopped'}") == 1
        assert run.stop() == 0
    assert_events_paired(run.lines)
    assert run.count_events("start") >= 2
    assert all(a["frame"] <= b["frame"] and a["time"] <= b["time"] for a, b in pairwise(run.lines))


def test_a_recording_resumes_where_its_capture_died(tmp_path):
    path = write_held_cross(tmp_path / "a.mcap", frames=75)
    with BackgroundCommand("run", path, "--record", tmp_path / "b.mcap") as run:
        wait_until(lambda: run.lines)
        run.get_children()["capture"].kill()
        assert run.wait() == 0
    assert_events_paired(run.lines)
    assert run.count_notices("capture died") and not run.count_notices("lost")
    assert all(a["frame"] <= b["frame"] for a, b in pairwise(run.lines))
    assert run.lines[-1]["frame"] == 74


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_no_process_and_no_file(held_cross, tmp_path_factory, name):
    temporary_directory = tmp_path_factory.mktemp("t")
    env = os.environ | {"TMPDIR": str(temporary_directory)}
    with BackgroundCommand("run", held_cross, "--loop", env=env, start_new_session=True) as run:
        wait_until(lambda: run.lines)
        children = run.get_children()
        assert sorted(children) == sorted(ROLES)
        if name == "SIGKILL":
            children["detector"].suspend()
            wait_until(lambda: children["detector"].status() == "stopped")
        os.killpg(run.process.pid, getattr(signal, name))  # as a terminal sends Ctrl-C
        status = run.wait()
        wait_until(lambda: all(map(has_exited, children.values())))
    assert not list(temporary_directory.iterdir())
    if name != "SIGKILL":
        assert (status, run.errors) == (0, [])
        assert_events_paired(run.lines)


def test_a_closed_pipe_ends_the_run_even_when_nothing_is_printed(held_cross):
    with BackgroundCommand("run", held_cross, "--loop", "--only", "O", read=False) as run:
        children = wait_until(lambda: len(found := run.get_children()) == 3 and found)
        run.process.stdout.close()
        assert (run.wait(), run.errors) == (0, [])
        assert all(map(has_exited, children.values()))


def test_a_stalled_reader_blocks_nothing_and_loses_only_updates(held_cross, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(  # a short queue, which fills ten times sooner
        "from depthsign.stream.outputs import event_queue; event_queue.CAPACITY = 50"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    arguments = "run", held_cross, "--loop", "--unpaced", "--only", "X"
    with BackgroundCommand(*arguments, read=False, env=env) as run:
        wait_until(lambda: run.count_notices("too slow"))
        run.process.terminate()
        lines = [json.loads(line) for line in run.process.stdout]
        assert run.wait() == 0
    assert_events_paired(lines)
    assert len(lines) < lines[-1]["frame"] - lines[0]["frame"] + 2


def test_a_suspended_supervisor_restarts_no_child(held_cross):
    with BackgroundCommand("run", held_cross, "--loop") as run:
        wait_until(lambda: run.lines)
        processes = [run.process, *run.get_children().values()]
        for process in processes:
            process.suspend()
        time.sleep(STALL_TIMEOUT_S + 0.3)
        for process in processes:
            process.resume()
        line_count = len(run.lines)
        wait_until(lambda: len(run.lines) > line_count + 15)
        assert (run.stop(), run.errors) == (0, [])


def test_a_child_that_cannot_start_is_reported_with_its_last_error_line(tmp_path):
    (tmp_path / "numba.py").write_text("raise OSError('no LLVM here')")
    result = run_command("run", XO, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1
    assert "no LLVM here" in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr


def test_a_slow_start_that_uses_cpu_time_is_awaited(held_cross, delay_aggregator):
    delay_aggregator("while time.process_time() < 1.3: pass")
    events = list(depthsign.watch(held_cross, unpaced=True))
    assert (events[0].event, events[-1].frame) == ("start", 29)


def test_a_start_that_uses_no_cpu_time_times_out(held_cross, delay_aggregator):
    delay_aggregator("time.sleep(600)")
    with pytest.raises(ChildStartError, match="aggregator stopped making progress"):
        next(depthsign.watch(held_cross))


def test_heartbeats_do_not_excuse_pending_frames_and_restarts_back_off():
    child = child_process.ChildProcess("detector", post_report=None)
    child.is_running = True
    child.handle_report(control.Ready())
    for has_input in (False, True):
        assert not child.stalled
        for _ in range(90):
            child.handle_report(control.Heartbeat())
            child.pending_frame_count += has_input
            child.advance_time(1 / 30)
    assert child.stalled
    delays_s = []
    for _ in range(7):
        child.handle_exit(failed=True)
        delays_s.append(0)
        while not child.is_start_due:
            child.advance_time(0.25)
            delays_s[-1] += 0.25
    assert delays_s == [0, 0.25, 0.5, 1, 2, 2, 2]
