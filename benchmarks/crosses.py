"""A model on the real X clips with simulated sensor faults, and its worst scores in real rooms.

    python benchmarks/crosses.py [--data ../shared] [--model xo]

These clips are for reporting: choose nothing on them.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import depthsign
from depthsign.detect.body.camera import Camera
from depthsign.training.labels import read_labels
from depthsign.training.matching import match_events
from depthsign.training.synthetic.sensor import orbit_camera, remove_patches, sample_smooth_noise

ROOMS = (
    "negatives-test/book.npz",
    "negatives-test/room_lab_queue.npz",
    "negatives-train/room_lab_crowd.npz",
    "negatives-train/room_kitchen.npz",
)
CELL_PX = 8
"""The size of patches and waves: 8 cm on these clips."""


def add_patches(rng, frame, _):
    return remove_patches(rng, frame.depth, 0.2, CELL_PX)


def add_waves(rng, frame, _):
    waves_mm = 40 * sample_smooth_noise(rng, frame.depth.shape, CELL_PX)
    return np.where(frame.depth > 0, frame.depth + waves_mm, 0)


def view_from_above(_, frame, pivot):
    rotation = cv2.Rodrigues(np.radians([40.0, 0, 0]))[0]
    return orbit_camera(frame.depth, Camera.from_frame(frame), np.array(pivot), rotation)


CONDITIONS = {
    "as recorded": lambda _, frame, __: frame.depth,
    "20% of the readings removed in patches": add_patches,
    "40 mm of wavy noise": add_waves,
    "reprojected from 40° above": view_from_above,
}


def match_clip(detector, label, degrade):
    frames, rng = list(depthsign.read(label.source)), np.random.default_rng(0)
    x, y, width, height = map(int, label.box)
    box_mm = frames[label.first].depth[y : y + height, x : x + width]
    pivot = frames[0].position(x + width / 2, y + height / 2, np.median(box_mm[box_mm > 0]) / 1000)
    degraded = (frame.replace(depth_mm=degrade(rng, frame, pivot)) for frame in frames)
    aggregator = depthsign.Aggregator()
    results = detector.copy().detect_all(degraded)
    events = [e for frame, detections in results for e in aggregator.update(detections, frame)]
    return match_events([label], events, lambda number: frames[number].time)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--model", default="xo")
    arguments = parser.parse_args()
    labels = [row for row in read_labels(arguments.data / "depth/labels.csv") if row.label == "X"]
    detector = depthsign.Detector(arguments.model)
    print("| real X clips | found | other events |\n|---|---|---|")
    for name, degrade in CONDITIONS.items():
        matches = [match_clip(detector, label, degrade) for label in labels]
        found_count = sum(len(match.found) for match in matches)
        other_count = sum(len(match.false) + len(match.repeated) for match in matches)
        print(f"| {name} | {found_count} of {len(labels)} | {other_count} |", flush=True)
    detector.update_tuning(min_score=0.01)
    print("\n| real recording without a gesture | highest score |\n|---|---|")
    for room in ROOMS:
        results = detector.copy().detect_all(depthsign.read(arguments.data / "depth" / room))
        scores = [detection.score for _, detections in results for detection in detections]
        print(f"| {room} | {max(scores, default=0):.2f} |", flush=True)


if __name__ == "__main__":
    main()
