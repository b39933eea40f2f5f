"""Standalone nodes, on one machine and across two network namespaces."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from itertools import pairwise

import pytest

from depthsign.stream.transport.keys import write_keys
from support.live_runs import (
    BackgroundCommand,
    assert_events_paired,
    posix_only,
    wait_until,
    write_held_cross,
)

pytestmark = posix_only


@pytest.fixture(scope="module")
def held_cross(tmp_path_factory):
    return write_held_cross(tmp_path_factory.mktemp("held") / "held.mcap")


@pytest.fixture
def env():
    """A home directory whose path is short enough for ipc sockets."""
    with tempfile.TemporaryDirectory() as home:
        yield os.environ | {"XDG_CONFIG_HOME": home, "HOME": home}


@pytest.fixture
def machines():
    """Two network namespaces joined by a veth pair, as a command prefix for each."""
    has_tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    if not has_tools or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs user namespaces and iproute2")
    with ExitStack() as stack:

        def create_namespace(*command):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen([*command, "sh", "-c", "echo; cat"], **pipes)
            )
            assert process.stdout.readline()
            return process.pid, [
                "nsenter",
                "--preserve-credentials",
                "-U",
                "-n",
                "-t",
                str(process.pid),
            ]

        _, first = create_namespace("unshare", "-rn")
        second_pid, second = create_namespace(*first, "unshare", "-n")
        veth_command = f"ip link add name left type veth peer name right netns {second_pid}"
        subprocess.run([*first, *veth_command.split()], check=True)
        for prefix, name, host in ((first, "left", 1), (second, "right", 2)):
            script = f"ip addr add 10.0.0.{host}/24 dev {name} && ip link set dev {name} up"
            subprocess.run([*prefix, "sh", "-c", script], check=True)
        yield first, second


def test_three_nodes_connect_by_default_and_survive_a_capture_restart(held_cross, env):
    with (
        BackgroundCommand("node", "detector", env=env) as detector,
        BackgroundCommand("node", "aggregator", env=env) as aggregator,
    ):
        for attempt in (1, 2):
            with BackgroundCommand("node", "capture", held_cross, "--loop", env=env) as capture:
                wait_until(lambda attempt=attempt: aggregator.count_events("start") >= attempt)
                assert capture.stop() == 0
            wait_until(lambda: aggregator.count_events("end") == aggregator.count_events("start"))
        assert (detector.stop(), aggregator.stop()) == (0, 0)
    assert_events_paired(aggregator.lines)
    assert {(line["source"], line["label"]) for line in aggregator.lines} == {
        (str(held_cross), "X")
    }


def test_across_two_namespaces_only_the_right_key_gets_frames(held_cross, env, machines, tmp_path):
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    write_keys(right)
    write_keys(wrong)
    shutil.copy(right / "server.key", wrong)
    camera, other = ({"prefix": prefix, "env": env} for prefix in machines)
    endpoint = "tcp://10.0.0.1:5600"
    capture_arguments = ("node", "capture", held_cross, "--loop", "--to", endpoint, "--keys", right)
    with (
        BackgroundCommand(*capture_arguments, **camera) as capture,
        BackgroundCommand("node", "detector", "--from", endpoint, "--keys", right, **other),
        BackgroundCommand("node", "aggregator", **other) as aggregator,
        BackgroundCommand("run", endpoint, "--keys", right, **other) as authorized,
        BackgroundCommand(
            "run", endpoint, "--keys", wrong, "--record", tmp_path / "a.mcap", **other
        ) as unauthorized,
    ):
        wait_until(
            lambda: (
                aggregator.lines and authorized.lines and unauthorized.count_notices("same --keys")
            )
        )
        capture.stop()
        wait_until(lambda: authorized.count_notices("no messages are arriving"))
        start_count = authorized.count_events("start")
        with BackgroundCommand(*capture_arguments, **camera):
            wait_until(lambda: authorized.count_events("start") > start_count)
        assert (aggregator.stop(), authorized.stop(), unauthorized.stop()) == (0, 0, 0)
    assert not unauthorized.lines and not (tmp_path / "a.mcap").exists()
    assert_events_paired(aggregator.lines)
    assert_events_paired(authorized.lines)
    assert all(a["time"] <= b["time"] for a, b in pairwise(authorized.lines))
