"""Runs the real command, and observes its output and its child processes."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache

import psutil
import pytest

import depthsign
from depthsign.stream.mcap_writer import McapWriter
from depthsign.stream.output import Output
from support.paths import FIXTURES

COMMAND = [sys.executable, "-m", "depthsign"]
TIMEOUT_S = 120
TRAINING_TIMEOUT_S = 400
XO = FIXTURES / "xo.mcap"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def wait_until(condition, timeout_s=TIMEOUT_S):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def run_command(*arguments, timeout=TIMEOUT_S, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def assert_input_error(result, *words):
    assert result.returncode == 2, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def assert_events_paired(lines):
    """Each id is started once, updated only while open, and ended once."""
    seen_ids, open_ids = set(), set()
    for line in lines:
        if line["event"] == "start":
            assert line["id"] not in seen_ids
            seen_ids.add(line["id"])
            open_ids.add(line["id"])
        assert line["id"] in open_ids
        if line["event"] == "end":
            open_ids.remove(line["id"])
    assert seen_ids and not open_ids


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def make_event(kind="start", event_id=1, label="X", **fields):
    defaults = {"source": "a", "shape": label, "frame": 0, "time": 0.0, "box": (0, 0, 1, 1)}
    defaults |= {"centre": (0.25, 0.5), "position": (1, 2, 3), "cell": None, "score": 0.75}
    return depthsign.Event(event=kind, id=event_id, label=label, **defaults | fields)


def replay_in_process(path, model="xo", **tuning):
    """Return the events of the documented single-process loop."""
    detector, aggregator = depthsign.Detector(model, **tuning), depthsign.Aggregator()
    events = [e for f in depthsign.read(path) for e in aggregator.update(detector.detect(f), f)]
    return events + aggregator.close()


def remove_latency(events):
    return [replace(event, latency_ms=None) for event in events]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


@cache
def get_cross_frame():
    """Return the fixture's frame with the highest-scoring X."""
    detector = depthsign.Detector("xo", only="cross")
    scored = ((box.score, f) for f in depthsign.read(XO) for box in detector.detect(f))
    return max(scored, key=lambda pair: pair[0])[1].replace(stamp_ns=None)


def write_held_cross(path, frames=30):
    with McapWriter(path) as writer:
        for number in range(frames):
            writer.write(get_cross_frame().replace(number=number, time=number / 30))
    return path


class BackgroundCommand:
    """A command in the background. Leaving the block kills its remaining processes."""

    def __init__(self, *arguments, prefix=(), read=True, **options):
        self.process = psutil.Popen(
            [*map(str, prefix), *COMMAND, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.lines, self.errors, self._known_children = [], [], set()
        streams = [(self.errors, self.process.stderr)]
        if read:
            streams.append((self.lines, map(json.loads, self.process.stdout)))
        self._readers = [threading.Thread(target=a.extend, args=[b]) for a, b in streams]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.process, *self._known_children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()
        self.process.stdout.close()
        self.process.stderr.close()
        print(*self.errors, sep="")

    def get_children(self):
        children = {}
        for child in self.process.children():
            with suppress(psutil.Error, IndexError):
                children[child.cmdline()[-2]] = child
                self._known_children.add(child)
        return children

    def count_events(self, kind):
        return sum(line["event"] == kind for line in self.lines)

    def count_notices(self, words):
        return sum(words in line for line in self.errors)

    def wait(self):
        status = self.process.wait(TIMEOUT_S)
        for reader in self._readers:
            reader.join()
        return status

    def stop(self):
        self.process.terminate()
        return self.wait()


class SpyOutput(Output):
    """Records every call from a supervisor."""

    def __init__(self, requires_frames=False, requires_scans=False, requires_people=False):
        self.requires_frames, self.requires_scans = requires_frames, requires_scans
        self.requires_people, self.people = requires_people, []
        self.events, self.healths, self.notices, self.scans, self.frames = [], [], [], [], []

    def event(self, camera, event):
        self.events.append(event)

    def on_health(self, sources):
        self.healths.append(sources)

    def on_notice(self, text):
        self.notices.append(text)

    def on_scan(self, camera, number, time, detections):
        self.scans.append((number, detections))

    def on_people(self, camera, people):
        self.people.append(people)

    def on_frame(self, camera, frame):
        self.frames.append(frame)


def run_coroutine(coroutine):
    """Run on a new thread, since Playwright keeps an event loop running on the main one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
