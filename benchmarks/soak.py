"""Memory over a long unpaced run of the three processes: python benchmarks/soak.py

The rendered `controls` demo is looped through both depth models, with OSC and TUIO outputs, so
people keep arriving, gesturing and leaving. 100,000 frames take about 20 minutes. It fails if any
process grows by 5% after the first tenth of the frames.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from collections import Counter

import psutil
from live import COMMAND, measure_resident_mb

MAX_GROWTH = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    frame_count = parser.parse_args().frames
    warm_mb, final_mb, was_restarted = {}, {}, True
    event_counts, person_count, start_s = Counter(), 0, time.perf_counter()
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{sink.getsockname()[1]}"
        command = [*COMMAND, "demo", "--model", "controls", "--model", "xo", "--loop", "--unpaced"]
        command += ["--osc", target, "--tuio", target]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            for line in map(json.loads, process.stdout):
                event_counts[line["event"]] += 1
                person_count = max(person_count, line["person"] or 0)
                if not warm_mb and line["frame"] >= frame_count / 10:
                    warm_mb, children = measure_resident_mb(process), set(process.children())
                if not final_mb and line["frame"] >= frame_count:
                    final_mb = measure_resident_mb(process)
                    was_restarted = children != set(process.children())
                    process.terminate()
    if was_restarted:
        sys.exit("a process was restarted, so its memory cannot be compared")

    print("| process | MB after warm-up | MB at the end | growth |\n|---|---|---|---|")
    growth = {role: final_mb[role] / warm_mb[role] - 1 for role in warm_mb}
    for role in warm_mb:
        print(f"| {role} | {warm_mb[role]:.1f} | {final_mb[role]:.1f} | {growth[role]:+.1%} |")
    print(
        f"\n{frame_count} frames in {time.perf_counter() - start_s:.0f} s; {person_count} people, "
        f"{event_counts['start']} starts, {event_counts['end']} ends"
    )
    return max(growth.values()) >= MAX_GROWTH or event_counts["start"] != event_counts["end"]


if __name__ == "__main__":
    sys.exit(main())
