"""Start-up time, and recovery time after a child process fails: python benchmarks/startup.py"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import cv2
import psutil
from live import COMMAND, ROOT, write_clip

import depthsign
from depthsign.stream.mcap_writer import McapWriter

CAPTURE_STDOUT = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
BASELINE_SOURCE = """
import cv2, numba

@numba.njit(cache=True)
def add_one(value):
    return value + 1

add_one(1)
"""


def measure_command_s(*command: object) -> float:
    """Return the shortest wall time of five runs. The first may fill numba's cache."""
    durations_s = []
    for _ in range(5):
        start_s = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, **CAPTURE_STDOUT)
        durations_s.append(time.perf_counter() - start_s)
    return min(durations_s)


def report_commands(directory: Path) -> None:
    baseline, photo, recording = (directory / name for name in ("a.py", "a.jpg", "a.mcap"))
    baseline.write_text(BASELINE_SOURCE)
    frame = next(islice(depthsign.read(ROOT / "fixtures/xo.mcap"), 35, None))
    cv2.imwrite(photo, depthsign.draw(frame))
    with McapWriter(recording) as writer:
        writer.write(frame)
    baseline_s = measure_command_s(sys.executable, baseline)
    print("| command | seconds | over the baseline |\n|---|---|---|")
    print(f"| baseline: import numba and cv2, and call one cached kernel | {baseline_s:.2f} | |")
    for name, arguments in {
        "`--help`": ["--help"],
        "`detect --model face`, one 320x240 photo": ["detect", photo, "--model=face"],
        "`detect --model dartboard`, the same": ["detect", photo, "--model=dartboard"],
        "`detect`, one depth frame with an X": ["detect", recording],
        "`track`, the same frame": ["track", recording],
    }.items():
        duration_s = measure_command_s(*COMMAND, *arguments)
        print(f"| {name} | {duration_s:.2f} | {duration_s / baseline_s:.2f}x |", flush=True)


def measure_demo_delay_s(**popen_options: Any) -> float:
    """Return the time from launch to the first event, minus that event's time in the recording."""
    start_s = time.perf_counter()
    with subprocess.Popen([*COMMAND, "demo"], **CAPTURE_STDOUT, **popen_options) as process:
        first_event = json.loads(process.stdout.readline())
        duration_s = time.perf_counter() - start_s
        process.terminate()
    return duration_s - first_event["time"]


def measure_recoveries(clip: Path) -> Iterator[tuple[str, float]]:
    """Yield the longest gap in a held gesture's events when each child is killed or suspended."""
    with psutil.Popen([*COMMAND, "run", clip, "--loop"], **CAPTURE_STDOUT) as process:
        arrivals_s = (time.perf_counter() for line in process.stdout if b'"end"' not in line)
        next(arrivals_s)
        for method, fault in (("kill", "killed"), ("suspend", "suspended")):
            for role in ("capture", "detector", "aggregator"):
                child = next(child for child in process.children() if role in child.cmdline())
                getattr(child, method)()
                times_s = [time.perf_counter(), *islice(arrivals_s, 20)]
                yield f"{fault} {role}", max(end - start for start, end in pairwise(times_s))
        process.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        report_commands(Path(directory))
        environment = os.environ | {"NUMBA_CACHE_DIR": directory}
        first_s, *later_s = (measure_demo_delay_s(env=environment) for _ in range(4))
        print("\n| delay | seconds |\n|---|---|")
        print(f"| first event of `demo`, after its gesture: first run | {first_s:.1f} |")
        print(f"| the same: later runs | {statistics.median(later_s):.2f} |")
        for failure, gap_s in measure_recoveries(write_clip(Path(directory) / "clip.mcap", 2)):
            print(f"| events resume after a {failure} | {gap_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()
