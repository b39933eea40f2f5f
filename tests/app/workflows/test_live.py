"""The `run` command: its outputs, its errors and its terminal."""

import errno
import json
import os
import select
import socket
import subprocess
import sys
import threading
from itertools import groupby
from pathlib import Path
from unittest.mock import ANY

import pytest
import zmq

from depthsign.terminal import console
from depthsign.terminal.formatting import is_broken_pipe
from support.live_runs import (
    COMMAND,
    TIMEOUT_S,
    XO,
    BackgroundCommand,
    assert_events_paired,
    assert_input_error,
    find_free_port,
    make_event,
    posix_only,
    run_command,
    wait_until,
    write_held_cross,
)
from support.osc_receiver import OscReceiver


@pytest.fixture(scope="module")
def held_cross(tmp_path_factory):
    return write_held_cross(tmp_path_factory.mktemp("held") / "held.mcap")


def test_osc_and_publish_carry_every_event_of_a_run():
    endpoint, published = f"tcp://127.0.0.1:{find_free_port()}", []
    with OscReceiver() as osc, zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.connect(endpoint)
        subscriber.subscribe("")
        outputs = "--osc", f"localhost:{osc.port}", "--publish", endpoint
        with BackgroundCommand("run", XO, *outputs) as run:
            wait_until(lambda: osc.read_messages() is None or run.process.poll() is not None)
            assert run.wait() == 0
        while sum(topic != b"health" for topic, _ in published) < len(run.lines):
            assert subscriber.poll(TIMEOUT_S * 1000)
            topic, body = subscriber.recv_multipart()
            published.append((topic, json.loads(body)))
        messages = osc.read_messages(("/start", "/update", "/end"))
        for address in ("/depthsign/X/active", "/depthsign/O/active", "/depthsign/camera/ok"):
            states = osc.read_values(address)
            assert [state for state, _ in groupby(states)] == [[0], [1], [0]]
            assert len(states) > 5

    edges = [(line["label"], line["event"]) for line in run.lines if line["event"] != "update"]
    assert edges == [("X", "start"), ("X", "end"), ("O", "start"), ("O", "end")]
    events = [(topic.decode(), line) for topic, line in published if topic != b"health"]
    assert events == [(line["label"], line | {"latency_ms": ANY}) for line in run.lines]
    assert any(line["ok"] for topic, line in published if topic == b"health")
    for (address, type_tags, values), line in zip(messages, run.lines, strict=True):
        assert (address, type_tags) == (f"/depthsign/{line['label']}/{line['event']}", "iifffffiif")
        expected = [0, line["id"], *line["centre"], *line["position"], *line["cell"], line["score"]]
        assert values == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.mcap"], "missing.mcap"),
        ([XO, "missing.mcap", "--loop"], "missing.mcap"),
        ([XO, "--only", "wave"], "wave"),
        ([XO, "--near", 5], "near"),
        ([XO, "--record", "out.avi"], "MCAP"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    assert_input_error(run_command("run", *arguments), message)


def test_a_publish_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        endpoint = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        assert_input_error(run_command("run", XO, "--publish", endpoint), endpoint)


def test_a_damaged_recording_ends_its_events_and_is_reported(held_cross, tmp_path):
    data = bytearray(held_cross.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    (tmp_path / "bad.mcap").write_bytes(data)
    result = run_command("run", tmp_path / "bad.mcap", "--unpaced")
    assert_input_error(result, "bad.mcap", "damaged")
    assert_events_paired([json.loads(line) for line in result.stdout.splitlines()])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["replay", XO], ["run", XO, "--unpaced"]])
def test_standard_output_on_a_full_disk_gets_one_line(arguments):
    with Path("/dev/full").open("w") as full_device:
        result = subprocess.run(
            [*COMMAND, *arguments], stdout=full_device, stderr=subprocess.PIPE, text=True
        )
    assert_input_error(result, os.strerror(errno.ENOSPC))


@posix_only
def test_a_full_temporary_directory_gets_one_line():
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run_command("run", XO, preexec_fn=limit_file_size, env=env)
    assert_input_error(result, "model-0.npz", os.strerror(errno.EFBIG))


@posix_only
def test_a_terminal_gets_short_lines_and_a_status_line(held_cross):
    reader, terminal = os.openpty()
    command = [*COMMAND, "run", held_cross, "--loop"]
    process, screen = subprocess.Popen(command, stdout=terminal, stderr=terminal), bytearray()
    try:
        wait_until(
            lambda: screen.extend(os.read(reader, 999)) or (b"score" in screen and b"fps" in screen)
        )
    finally:
        process.terminate()
        assert process.wait(TIMEOUT_S) == 0
        os.close(reader)
        os.close(terminal)
    assert b"X (cross)" in screen and b"{" not in screen and b"update" not in screen


@posix_only
def test_a_terminal_is_never_polled_because_that_fails_on_macos(monkeypatch):
    def fail_poll():
        raise OSError(errno.EINVAL, "poll does not support devices")

    reader, terminal = os.openpty()
    stopped = threading.Event()
    with os.fdopen(reader, "rb", 0) as screen, os.fdopen(terminal, "w") as stream:
        monkeypatch.setattr(select, "poll", fail_poll)
        monkeypatch.setattr(sys, "stdout", stream)
        output = console.ConsoleOutput(stopped.set)
        assert not stopped.wait(3 * console.POLL_INTERVAL_S)
        output.event(0, make_event())
        output.flush_and_close(lambda: False)
        assert b"start" in screen.read(999)


@pytest.mark.parametrize("platform, expected", [("win32", True), ("linux", False)])
def test_einval_from_a_stream_is_a_closed_pipe_on_windows(monkeypatch, platform, expected):
    monkeypatch.setattr(sys, "platform", platform)
    assert is_broken_pipe(OSError(errno.EINVAL, "Invalid argument")) is expected
    assert not is_broken_pipe(OSError(errno.EINVAL, "Invalid argument", "a?.mcap"))
