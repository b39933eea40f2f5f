"""`depthsign train --method cascade` beside `opencv_traincascade`, on one thread.

    micromamba create -p opencv3 -c conda-forge libopencv=3.4.9
    python benchmarks/cascade_training.py --opencv opencv3/bin [--data DIR]

Both get the recipe of the Bristol course: one image, 500 positives and 500 negatives a stage,
three stages, a 20x20 window. Both cascades are then tried on OpenCV's own fresh views of the
image and on negatives that neither has seen.
"""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from harness.photo_timing import create_parser, run_process, time_children, time_command

from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.downscaling import downscale_image
from depthsign.detect.cascade.search import CascadeSearch
from depthsign.detect.model import load_model
from depthsign.training.build_dartboard import split_negatives
from depthsign.training.cascade.pipeline import train_cascade
from depthsign.training.photos.examples import load_photo_examples

SIDE_PX, SAMPLES, STAGES, HIT_RATE, FALSE_ALARM_RATE = 20, 500, 3, 0.999, 0.05
WINDOW = f"-w {SIDE_PX} -h {SIDE_PX}"


def create_views(directory: Path, tools: Path, template: Path, name: str, seed: int) -> None:
    flags = f"-num {SAMPLES} {WINDOW} -maxidev 80 -maxxangle 0.8 -maxyangle 0.8 -maxzangle 0.2"
    tool = tools / "opencv_createsamples"
    run_process(
        tool, "-img", template, "-vec", name, "-rngseed", seed, *flags.split(), cwd=directory
    )


def time_api(template: Path, directory: Path) -> float:
    """Time the second run in one process, which excludes numba's start-up."""
    goals = {"samples": SAMPLES, "hit_rate": HIT_RATE, "false_alarm_rate": FALSE_ALARM_RATE}
    for _ in range(2):
        start = time.process_time()
        examples = load_photo_examples(None, template, [directory / "negatives"])
        model = train_cascade(examples, stages=STAGES, window=SIDE_PX, tilted=True, **goals)
        model.save(directory / "api.npz")
    return time.process_time() - start


def format_rates(model: Path, views: np.ndarray, scenes: list) -> str:
    cascade = Cascade.from_model(load_model(model))
    search = CascadeSearch(cascade)
    hit_rate = np.mean([len(search.find_level_hits(view, 1)) for view in views])
    levels = [
        downscale_image(scene.read_background(), np.float32(scale))
        for scene in scenes
        for scale in (2, 5)
    ]
    windows = sum(np.prod(np.array(level.shape) - SIDE_PX + 1) for level in levels)
    false_rate = sum(len(search.find_level_hits(level, 1)) for level in levels) / windows
    return f"{cascade.find_roots().sum()} | {hit_rate:.1%} | {false_rate:.3%}"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--opencv", type=Path, required=True, help="the directory of its tools")
    arguments = parser.parse_args()
    tools, template = arguments.opencv.resolve(), arguments.data.resolve() / "darts" / "dart.bmp"
    negatives, held_out = split_negatives(arguments.data.resolve())
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "negatives").mkdir()
        for scene in negatives:
            (directory / "negatives" / scene.path.name).write_bytes(scene.path.read_bytes())
        (directory / "list").write_text("".join(f"negatives/{s.path.name}\n" for s in negatives))
        create_views(directory, tools, template, "train.vec", 1)
        create_views(directory, tools, template, "test.vec", 2)
        sample = np.dtype([("gap", "u1"), ("pixels", "<i2", (SIDE_PX, SIDE_PX))])
        views = np.fromfile(directory / "test.vec", sample, offset=12)["pixels"].astype(np.uint8)

        opencv_flags = (
            f"-data . -vec train.vec -bg list -numPos {SAMPLES} -numNeg {SAMPLES} {WINDOW} "
            f"-numStages {STAGES} -maxDepth 1 -minHitRate {HIT_RATE} "
            f"-maxFalseAlarmRate {FALSE_ALARM_RATE} -mode ALL -numThreads 1"
        )
        our_flags = (
            f"--method cascade --negatives negatives -o ours.npz --samples {SAMPLES} "
            f"--window {SIDE_PX} --stages {STAGES} --hit-rate {HIT_RATE} --tilted "
            f"--false-alarm-rate {FALSE_ALARM_RATE}"
        )
        train = ["train", "--positives", template, *our_flags.split()]
        cv2.setNumThreads(1)
        api_s, our_s = time_api(template, directory), time_command(*train, cwd=directory)
        command = tools / "opencv_traincascade", *opencv_flags.split()
        peer_s = time_children(lambda: run_process(*command, cwd=directory))
        print("| trainer | CPU seconds | stumps | fresh views passed | negative windows passed |")
        print("|---|---|---|---|---|")
        for trainer, seconds, model in (
            ("opencv_traincascade 3.4", f"{peer_s:.1f}", "cascade.xml"),
            ("`depthsign train`", f"{our_s:.1f} ({peer_s / our_s:.1f}x)", "ours.npz"),
            ("`train_cascade`", f"{api_s:.1f} ({peer_s / api_s:.1f}x)", "api.npz"),
        ):
            print(f"| {trainer} | {seconds} | {format_rates(directory / model, views, held_out)} |")


if __name__ == "__main__":
    main()
