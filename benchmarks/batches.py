"""Two threads against one, and ten times the input against a baseline, for recordings and photos.

    python benchmarks/batches.py [--data ../shared] [--only recordings|photos]

The inputs are real: a crowded room at 640x480, and scenes without faces. A command's time includes
its start-up, which is measured by timing one frame or photo alone. The second table leaves it out.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import depthsign
from depthsign.stream.mcap_writer import McapWriter
from depthsign.stream.readers.photos import find_photos, read_photo

TENFOLD_SIZE = (2024, 1518)
Timer = Callable[[list[Path], int], float]
"""Gives the seconds that a list of files takes with a number of threads."""


def measure_wall_s(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def create_command_timer(*arguments: str) -> Timer:
    def measure_s(paths: list[Path], threads: int) -> float:
        command_line = [
            sys.executable,
            "-m",
            "depthsign",
            *arguments,
            f"--threads={threads}",
            *map(str, paths),
        ]
        return measure_wall_s(
            lambda: subprocess.run(command_line, check=True, stdout=subprocess.DEVNULL)
        )

    return measure_s


def create_api_timer(model: str, read_images: Callable[[list[Path]], Iterator]) -> Timer:
    def measure_s(paths: list[Path], threads: int) -> float:
        detector = depthsign.Detector(model, threads=threads)
        detector.detect(next(read_images(paths)))
        return min(
            measure_wall_s(lambda: deque(detector.detect_all(read_images(paths)), 0))
            for _ in range(2)
        )

    return measure_s


def write_recording(path: Path, frames: list[depthsign.Frame], count: int) -> list[Path]:
    with McapWriter(path) as writer:
        for number, frame in zip(range(count), itertools.cycle(frames)):
            writer.write(frame.replace(time=number / 30))
    return [path]


def format_scaling_row(
    name: str, timer: Timer, *inputs: list[Path], startup_paths: list[Path] | None = None
) -> str:
    start_s = min(timer(startup_paths, 1) for _ in range(2)) if startup_paths else 0.0
    baseline_s = min(timer(inputs[0], 1) for _ in range(2)) - start_s
    ratios = " | ".join(f"{(timer(paths, 1) - start_s) / baseline_s:.1f}x" for paths in inputs[1:])
    return f"| {name} | {start_s:.2f} s | {baseline_s:.2f} s | {ratios} |"


def format_threading_row(
    name: str, timer: Timer, paths: list[Path], startup_paths: list[Path] | None = None
) -> str:
    start_s, one_s, two_s = (
        timer(startup_paths, 1) if startup_paths else 0.0,
        timer(paths, 1),
        timer(paths, 2),
    )
    gains = f"{one_s / two_s:.2f}x | {(one_s - start_s) / (two_s - start_s):.2f}x"
    return f"| {name} | {one_s:.2f} s | {two_s:.2f} s | {gains} |"


def measure_recordings(data: Path, directory: Path) -> tuple[list[str], list[str]]:
    clip = data / "depth/negatives-train/room_lab_crowd.npz"
    room = list(depthsign.read(clip))
    zoom = TENFOLD_SIZE[0] / 640
    enlarged = [
        depthsign.Frame(
            cv2.resize(frame.depth, TENFOLD_SIZE, interpolation=cv2.INTER_NEAREST),
            frame.focal * zoom,
        )
        for frame in room[::5]
    ]
    baseline = write_recording(directory / "baseline.mcap", room[::5], 75)
    long = write_recording(directory / "long.mcap", room[::5], 750)
    longest = write_recording(directory / "longest.mcap", room, 3000)
    large = write_recording(directory / "large.mcap", enlarged, 75)
    one = write_recording(directory / "one.mcap", room, 1)
    replay = create_command_timer("replay")
    api = create_api_timer(
        "xo", lambda paths: itertools.chain.from_iterable(map(depthsign.read, paths))
    )
    sizes = [
        format_scaling_row("`replay`, 75 frames", replay, baseline, long, large, startup_paths=one),
        format_scaling_row("`detect_all(read(...))`, 75 frames", api, baseline, long, large),
    ]
    return [
        format_threading_row("`replay`, 32 MCAP files of 75 frames", replay, baseline * 32, one),
        format_threading_row("`replay`, one MCAP file of 3,000 frames", replay, longest, one),
        format_threading_row("`replay`, 16 .npz files of 75 frames", replay, [clip] * 16, one),
        format_threading_row("`detect_all(read(...))`, one MCAP file of 750 frames", api, long),
    ], sizes


def measure_photos(data: Path, directory: Path) -> tuple[list[str], list[str]]:
    def write_resized_photos(size: tuple[int, int]) -> list[Path]:
        paths = [directory / f"{size[0]}-{number}.jpg" for number in range(len(scenes))]
        for path, scene in zip(paths, scenes, strict=True):
            cv2.imwrite(str(path), cv2.resize(scene, size, interpolation=cv2.INTER_CUBIC))
        return paths

    scenes: list[np.ndarray] = list(map(read_photo, find_photos([data / "faces/negatives"])[::20]))
    baseline, large = write_resized_photos((640, 480)), write_resized_photos(TENFOLD_SIZE)
    detect, api = (
        create_command_timer("detect", "--model=face"),
        create_api_timer("face", lambda p: map(read_photo, p)),
    )
    count = len(baseline)
    sizes = [
        format_scaling_row(
            f"`detect`, {count} photos",
            detect,
            baseline,
            baseline * 10,
            large,
            startup_paths=baseline[:1],
        ),
        format_scaling_row(f"`detect_all`, {count} photos", api, baseline, baseline * 10, large),
    ]
    return [
        format_threading_row(
            f"`detect --model face`, {30 * count} JPEG photos", detect, baseline * 30, baseline[:1]
        ),
        format_threading_row(
            f"`detect_all(map(read_photo, ...))`, {10 * count} photos", api, baseline * 10
        ),
    ], sizes


def main() -> None:
    parts = {"recordings": measure_recordings, "photos": measure_photos}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    by_threads = ["| batch | 1 thread | 2 threads | gain | without start-up |", "|---" * 5 + "|"]
    by_size = [
        "| input | start-up | baseline | 10x the images | 10x the pixels |",
        "|---" * 5 + "|",
    ]
    with tempfile.TemporaryDirectory() as directory:
        for name in [arguments.only] if arguments.only else parts:
            threads, sizes = parts[name](arguments.data, Path(directory))
            by_threads += threads
            by_size += sizes
    print(*by_threads, "", *by_size, sep="\n")


if __name__ == "__main__":
    main()
