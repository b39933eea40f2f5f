"""CPU time and memory of `depthsign.read` for each format, at one and at ten times the length.

    python benchmarks/readers.py [--data ../shared] [--frames 20] [FORMAT...]

The frames are a real 640x480 room, saved by the tests' writers. Memory is the peak of Python's
and NumPy's allocations.
"""

import argparse
import itertools
import sys
import tempfile
import time
import tracemalloc
from collections import deque
from pathlib import Path
from typing import Any

import depthsign

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.recording_formats import FORMATS, save_in_format

DEFAULT_FORMATS = (
    *("native mcap", "ros1 16UC1", "ros2 db3 alone", "ros2 mcap 32FC1", "ros2 db3 zstd alone"),
    *("npz", "npy", "npy frames last", "npy per frame", "mat", "realsense raw", "png unpadded"),
    *("tum", "pgm", "tiff", "ffv1"),
)


def measure_read(path: Path, options: dict[str, Any]) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of reading every frame."""
    tracemalloc.start()  # This pass also imports the reader and fills the page cache.
    deque(depthsign.read(path, **options), 0)
    tracemalloc.reset_peak()
    baseline_bytes = tracemalloc.get_traced_memory()[0]
    deque(depthsign.read(path, **options), 0)
    peak_bytes = tracemalloc.get_traced_memory()[1] - baseline_bytes
    tracemalloc.stop()
    start_s = time.process_time()
    deque(depthsign.read(path, **options), 0)
    return time.process_time() - start_s, peak_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("formats", metavar="FORMAT", nargs="*", choices=FORMATS)
    arguments = parser.parse_args()
    room = min((arguments.data / "depth/negatives-train").glob("room_lab*.npz"))
    counts = arguments.frames, 10 * arguments.frames
    frames = [
        frame.replace(number=number, time=number / 25)
        for number, frame in zip(range(counts[1]), itertools.cycle(depthsign.read(room)))
    ]
    print("| format | ms per frame | at 10x | peak MB | at 10x |\n|---|---|---|---|---|")
    for name in arguments.formats or DEFAULT_FORMATS:
        times_ms, peaks_mb = [], []
        for count in counts:
            with tempfile.TemporaryDirectory() as directory:
                cpu_s, peak_mb = measure_read(
                    *save_in_format(name, Path(directory), frames[:count])
                )
            times_ms.append(f"{1000 * cpu_s / count:.2f}")
            peaks_mb.append(f"{peak_mb:.0f}")
        print(f"| {' | '.join([name, *times_ms, *peaks_mb])} |", flush=True)


if __name__ == "__main__":
    main()
