"""The options, test images and timers that the photo benchmarks share.

Unless stated, a time is CPU time on one thread, and excludes decoding except for a command.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import depthsign
from depthsign.training.build_dartboard import split_negatives

HARNESS_DIRECTORY = Path(__file__).resolve().parent
PROJECT_DIRECTORY = HARNESS_DIRECTORY.parents[1]
WARM_UP_PHOTO_COUNT = 12
"""Some kernels load only once a photo has a candidate."""


def create_parser(description: str, needs_peers: bool = False) -> argparse.ArgumentParser:
    """Create a parser with `--data` and, if `needs_peers`, `--peers`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=PROJECT_DIRECTORY.parent / "shared")
    if needs_peers:
        python = os.environ.get("DEPTHSIGN_PEER_PYTHON")
        parser.add_argument("--peers", metavar="PYTHON", default=python, required=not python)
    return parser


def list_held_out_scenes(data_directory: Path) -> list[Path]:
    """List the 100 real scenes that no built-in model was trained on."""
    return [scene.path for scene in split_negatives(data_directory)[1]]


def write_sized_photos(data_directory: Path, output_directory: Path) -> dict[str, list[Path]]:
    """Write 12 held-out scenes at half size, at full size, and tiled into one image."""
    images = (cv2.imread(str(path)) for path in list_held_out_scenes(data_directory)[1::8])
    scenes = [image for image in images if image.shape[:2] == (480, 640)][:12]
    tiles = np.resize(scenes, (3, 4, 480, 640, 3))
    images_by_size = {
        "320x240": [cv2.pyrDown(scene) for scene in scenes],
        "640x480": scenes,
        "2560x1440": [np.vstack([np.hstack(row) for row in tiles])],
    }
    paths = {}
    for size, images in images_by_size.items():
        paths[size] = [output_directory / f"{size}-{index}.png" for index in range(len(images))]
        for path, image in zip(paths[size], images, strict=True):
            cv2.imwrite(str(path), image)
    return paths


def time_detector(model: str | Path, paths: list[Path], tuning: dict) -> tuple[list, float]:
    """Return the detections in each photo, and the total seconds of `Detector.detect`."""
    cv2.setNumThreads(1)
    detector, detections, seconds = depthsign.Detector(model, **tuning), [], 0.0
    for path in paths[:WARM_UP_PHOTO_COUNT]:
        detector.detect(cv2.imread(str(path)))
    for path in paths:
        image, start = cv2.imread(str(path)), time.process_time()
        detections.append(detector.detect(image))
        seconds += time.process_time() - start
    return detections, seconds


def time_children(run: Callable[[], object]) -> float:
    """Return the CPU seconds of the processes that `run` waits for, start-up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_process(*command: object, **options) -> None:
    """Run a command to completion and discard its output. `options` go to `subprocess.run`."""
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def time_command(*arguments: object, **options) -> float:
    """Return the CPU seconds of `depthsign ARGUMENTS --threads=1`."""
    command = sys.executable, "-m", "depthsign", *arguments, "--threads=1"
    return time_children(lambda: run_process(*command, **options))


def print_header(peer: str) -> None:
    """Start a Markdown table for `print_row`."""
    print(f"| model | photos | {peer}, ms a photo | ours | ratio |\n" + "|---" * 5 + "|")


def print_row(model: str, photos: str, count: int, peer_s: float, our_s: float) -> None:
    """Print the total times for `count` photos as milliseconds per photo."""
    times = f"{1000 * peer_s / count:.1f} | {1000 * our_s / count:.1f}"
    print(f"| {model} | {photos} | {times} | {peer_s / our_s:.1f}x |", flush=True)
