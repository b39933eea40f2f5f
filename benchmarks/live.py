"""Latency and memory of the live processes: python benchmarks/live.py

Latency is each event's own `latency_ms`, from capture until the event is written or yielded. All
clips are 640x480 at 30 fps. `xo` gets a rendered X, and `controls` two real people, in front of a
real room. Without ../shared the rooms are empty and there is no `controls` row.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import zmq

import depthsign
from depthsign.stream.mcap_writer import McapWriter

ROOT = Path(__file__).resolve().parents[1]
DEPTH_DATA = ROOT.parent / "shared/depth/negatives-train"
COMMAND = [sys.executable, "-m", "depthsign"]
SCAN_DELAY_MS = 100

# Delays the real detector process, through Python's start-up hook.
SLOW_DETECTOR = f"""
import sys, time
if "detector" in sys.orig_argv:
    from depthsign.detect.detector import Detector
    detect = Detector.detect
    Detector.detect = lambda *given: (time.sleep({SCAN_DELAY_MS} / 1000), detect(*given))[1]
"""


def write_composite(
    path: Path, seconds: float, foregrounds: Iterable[np.ndarray], focal: float, room_name: str
) -> Path:
    """Write the foreground images cyclically, with a room moved to 0.5 m behind them."""
    foregrounds, room_path = list(foregrounds), DEPTH_DATA / f"{room_name}.npz"
    rooms = np.zeros((1, 480, 640), np.uint16)
    if room_path.exists():
        rooms = np.load(room_path)["depth"]
        foreground_mm = np.median(foregrounds[0][foregrounds[0] > 0])
        offset_mm = int(max(foreground_mm + 500 - np.percentile(rooms[rooms > 0], 5), 0))
        rooms = np.where(rooms > 0, rooms + offset_mm, 0)
    with McapWriter(path) as writer:
        for number, front, room in zip(
            range(round(30 * seconds)), cycle(foregrounds), cycle(rooms)
        ):
            depth = np.where(front > 0, front, room)
            writer.write(depthsign.Frame(depth, focal, number / 30, number=number))
    return path


def write_clip(path: Path, seconds: float, room_name: str = "room_lab_crowd") -> Path:
    """Write the fixture's frames that contain an X, so that every frame produces an event."""
    detector, foregrounds = depthsign.Detector("xo", only="cross"), []
    for frame in depthsign.read(ROOT / "fixtures/xo.mcap"):
        if detections := detector.detect(frame):
            depth = cv2.resize(frame.depth, (640, 480), interpolation=cv2.INTER_NEAREST)
            foregrounds.append(depth * (depth < 1000 * detections[0].position[2] + 500))
    focal = frame.focal * 640 / frame.depth.shape[1]
    return write_composite(path, seconds, foregrounds, focal, room_name)


def write_two_people_clip(path: Path, seconds: float) -> Path:
    """Write two UTD-MHAD subjects side by side, one waving and one swiping."""
    clips = [np.load(DEPTH_DATA / f"utd_{name}_t1.npz") for name in ("a03_s1", "a01_s3")]
    left, right = (np.roll(c["depth"], shift, 2) for c, shift in zip(clips, (-65, 65), strict=True))
    foregrounds = (np.maximum(*pair).repeat(2, 0).repeat(2, 1) for pair in zip(left, cycle(right)))
    return write_composite(path, seconds, foregrounds, 2 * float(clips[0]["focal"]), "room_kitchen")


def measure_resident_mb(supervisor: psutil.Process) -> dict[str, float]:
    processes = {"supervisor": supervisor} | {c.cmdline()[-2]: c for c in supervisor.children()}
    return {role: process.memory_info().rss / 1e6 for role, process in processes.items()}


def measure_command(
    clips: list[Path], model: str = "xo", **popen_options: Any
) -> tuple[np.ndarray, str, dict[str, float]]:
    """Return each event's latency in ms, the skipped frames, and each process's memory."""
    endpoint = f"ipc://{clips[0].with_suffix('.socket')}"
    latencies_ms, memory_mb, health = [], {}, {}
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.connect(endpoint)
        subscriber.subscribe("health")
        command = [*COMMAND, "run", *clips, "--model", model, "--publish", endpoint]
        with psutil.Popen(command, stdout=subprocess.PIPE, **popen_options) as process:
            for line in map(json.loads, process.stdout):
                if line["event"] != "end":
                    latencies_ms.append(line["latency_ms"])
                if not memory_mb and line["time"] > 3:
                    memory_mb = measure_resident_mb(process)
        while subscriber.poll(100):
            line = json.loads(subscriber.recv_multipart()[1])
            health[line["camera"]] = line
    skipped, frames = (sum(line[key] for line in health.values()) for key in ("skipped", "frames"))
    # The last frame stays the newest however old it gets.
    return np.array(latencies_ms[:-1]), f"{skipped} of {frames}", memory_mb


def simulate_camera(frames: list[depthsign.Frame]) -> Iterator[depthsign.Frame]:
    start_s = time.perf_counter()
    for frame in frames:
        time.sleep(max(start_s + frame.time - time.perf_counter(), 0))
        yield frame


def measure_watch(source: Any) -> tuple[np.ndarray, str]:
    """Return each event's latency in ms, and the frames that produced none."""
    events = [event for event in depthsign.watch(source) if event.event != "end"]
    frame_count = events[-1].frame - events[0].frame + 1
    skipped = frame_count - len({event.frame for event in events})
    return np.array([event.latency_ms for event in events]), f"{skipped} of {frame_count}"


def print_row(name: str, latencies_ms: np.ndarray, skipped: str) -> None:
    if not latencies_ms.size:
        sys.exit(f"{name}: no event, with {skipped} frames skipped; is the machine idle?")
    cells = " | ".join(f"{ms:.1f}" for ms in np.percentile(latencies_ms, [50, 95, 100]))
    print(f"| {name} | {cells} | {skipped} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="length of each run, over 3")
    seconds, memory_mb = parser.parse_args().seconds, {}
    print("| capture to event | median ms | p95 ms | worst ms | frames skipped |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        kitchen = write_clip(directory / "kitchen.mcap", seconds, "room_kitchen")
        crowd = write_clip(directory / "crowd.mcap", seconds)
        *result, memory_mb["xo"] = measure_command([kitchen])
        print_row("`xo`, one stream", *result)
        print_row("`xo`, four streams", *measure_command([kitchen] * 4)[:2])
        print_row("`xo`, one stream of a crowd", *measure_command([crowd])[:2])
        print_row("`xo`, four streams of a crowd", *measure_command([crowd] * 4)[:2])
        if DEPTH_DATA.exists():
            people = write_two_people_clip(directory / "people.mcap", seconds)
            *result, memory_mb["controls"] = measure_command([people], "controls")
            print_row("`controls`, two people", *result)
        print_row("`watch(path)`", *measure_watch(kitchen))
        print_row("`watch(frames)`", *measure_watch(simulate_camera(list(depthsign.read(kitchen)))))
        (directory / "sitecustomize.py").write_text(SLOW_DETECTOR)
        latencies_ms, skipped, _ = measure_command([kitchen], env=os.environ | {"PYTHONPATH": name})
    row_name = f"detector delayed by {SCAN_DELAY_MS} ms, not counting that delay"
    print_row(row_name, latencies_ms - SCAN_DELAY_MS, skipped)
    for model, sizes in memory_mb.items():
        print(f"\nResident MB, `{model}`:", ", ".join(f"{k} {mb:.0f}" for k, mb in sizes.items()))


if __name__ == "__main__":
    main()
