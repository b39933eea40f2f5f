"""Rebuilds the built-in model `controls`, and the bundled model of everyday motion, from a seed.

    python -m depthsign.training.build_controls --data DIRECTORY --work DIRECTORY

It needs PyTorch and the body mesh. docs/controls.md describes the data directory.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from depthsign.detect.files import write_atomically
from depthsign.detect.gestures.controls import LABELS, MOVEMENTS
from depthsign.detect.gestures.coordinates import REST_POSE, Array
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.detect.model import BUILT_IN_DIRECTORY, Model
from depthsign.stream.readers import read
from depthsign.training.gestures.controls.dataset import (
    ControlsDataset,
    RealClip,
)
from depthsign.training.gestures.controls.sequences import SequenceSource, select_negative_clips
from depthsign.training.gestures.controls.tracked_renders import build_tracked_renders
from depthsign.training.gestures.everyday_motion import (
    CODEBOOK_PATH,
    CODEBOOK_RATE_HZ,
    fit_codebook,
)
from depthsign.training.gestures.hand_path import HandPath, apply_hand_path
from depthsign.training.gestures.mocap_keypoints import convert_mocap_clip
from depthsign.training.gestures.segments import TrackSegment, track_frames
from depthsign.training.gestures.visualization import encode_example
from depthsign.training.synthetic.mocap import load_mocap_clips

THRESHOLDS = dict.fromkeys(MOVEMENTS, 3.5) | {"wave": 2.0, "push": 5.0}
"""The log odds that become a score of 0.5; chosen on people and motion that were left out."""
ACTION_LABELS = {
    "utd": {
        1: "swipe_left",
        2: "swipe_right",
        3: "wave",
        9: "circle_cw",
        10: "circle_ccw",
        18: "push",
    }
    | dict.fromkeys((4, 5, 6, 7, 12, 13, 14, 16, 17, *range(19, 28)), "none"),
    "msr": dict.fromkeys((3, 4, 6, 10, *range(13, 17), 18, 19, 20), "none"),
}
"""The other actions, such as drawing a triangle, are too like a movement to be negatives. MSR's
two-arm wave is no positive: its clips have no time labels, so one sweep would become a wave."""
_TIMINGS = {
    "person": {"hold_s": 0.1, "release_s": 1.0},
    "raise_hand": {"hold_s": 0.4, "release_s": 0.2},
    "pointer": {"hold_s": 0.0, "release_s": 0.2},
    **{label: {"hold_s": 0.0, "release_s": 0.0} for label in MOVEMENTS},
}


def track_recording(path: Path, label: str) -> Iterator[TrackSegment]:
    """Track each person in `path`. UTD-MHAD stores mirror images."""
    step = -1 if "utd" in path.name else 1
    frames = (frame.replace(depth_mm=frame.depth[:, ::step]) for frame in read(path))
    return track_frames(frames, label, path.stem)


def find_label(name: str) -> str | None:
    """Look up the label of a recording by the action number in `name`; None if it is not used."""
    match = re.match(r"(utd|msr)_a(\d+)", name)
    return ACTION_LABELS[match[1]].get(int(match[2])) if match else "none"


def label_segment(segment: TrackSegment) -> RealClip:
    """Convert a track of `track_recording` to a training clip."""
    coordinates = segment.resample_coordinates(SAMPLE_RATE_HZ)[0]
    return RealClip(coordinates, segment.label, is_two_handed=segment.label == "push")


def build_examples() -> dict[str, Array]:
    """Build the right-handed example of each label that `info --picture` draws."""
    t = np.linspace(0, 1, 40)
    swipe = np.c_[0.5 - 0.7 * t, 0.05 + 0 * t, 0.35 + 0 * t]
    circle = np.c_[0.2 + 0.22 * np.sin(5.8 * t), 0.05 + 0.22 * np.cos(5.8 * t), 0.4 + 0 * t]
    hand_positions: dict[str, Any] = {
        "raise_hand": [(0.28, 0.52, 0.05)],
        "pointer": [(0.33, 0.05, 0.45)],
        "swipe_left": swipe,
        "swipe_right": swipe[::-1],
        "wave": np.c_[0.38 + 0.14 * np.sin(14 * t), 0.34 - 0.14 * t, 0.2 + 0 * t],
        "circle_cw": circle,
        "circle_ccw": circle[::-1],
        "push": np.c_[0.2 + 0 * t, 0.03 * t, 0.2 + 0.37 * t],
    }
    examples = {"example.0": encode_example(REST_POSE[None])}
    for label, positions in hand_positions.items():
        path = HandPath(t[: len(positions)], positions[0])
        path.positions, coordinates = (
            np.array(positions),
            np.tile(REST_POSE, (len(positions), 1, 1)),
        )
        apply_hand_path(np.random.default_rng(3), coordinates, 1, path, tremor_m=0)
        examples[f"example.{LABELS.index(label)}"] = encode_example(coordinates)
    return examples


def build_controls_model(network: bytes, seed: int) -> Model:
    """Assemble the model around the ONNX `network`, which was trained from `seed`."""
    templates: list[dict[str, Any]] = [
        {"label": label, "shape": label, **_TIMINGS[label]} for label in LABELS
    ]
    for label, threshold in THRESHOLDS.items():
        templates[LABELS.index(label)]["threshold"] = threshold
    training = {
        "generated": "swipes, waves, circles, pushes and other arm activities",
        "motion capture": "CMU Motion Capture Database (NSF EIA-0196217); free to use with credit",
        "real clips": "take 1 of four people in UTD-MHAD and MSR Action3D, and a lab recording of "
        "Instituto Superior Técnico, Lisbon; published for research, with no stated licence",
        "seed": seed,
    }
    arrays = {"network": np.frombuffer(network, np.uint8), **build_examples()}
    return Model("keypoints", {"templates": templates, "training": training, "figures": {}}, arrays)


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="contains mocap/ and depth/")
    parser.add_argument("--work", type=Path, required=True, help="a cache of the tracked renders")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN_DIRECTORY / "controls.npz")
    parser.add_argument("--codebook", type=Path, default=CODEBOOK_PATH, help="the second output")
    arguments = parser.parse_args()

    from depthsign.training.gestures.controls.network import train_movement_network

    threadpool_limits(1)
    mocap_clips = select_negative_clips(load_mocap_clips(arguments.data / "mocap/cmu.npz"))
    sequences = [convert_mocap_clip(clip, CODEBOOK_RATE_HZ) for clip in mocap_clips]
    codebook = fit_codebook(np.random.default_rng(arguments.seed), sequences)
    with write_atomically(arguments.codebook) as file:
        np.savez_compressed(file, differences=codebook)
    patterns = "depth/*/utd_*_t1.npz", "depth/*/msr_*_t1.npz", "depth/negatives-train/room_lab_*"
    paths = [path for pattern in patterns for path in sorted(arguments.data.glob(pattern))]
    if not paths:
        parser.error(f"--data {arguments.data} has no recording that matches {patterns[0]}")
    segments = [
        segment
        for path in paths
        if (label := find_label(path.stem))
        for segment in track_recording(path, label)
    ]
    real_clips = list(map(label_segment, segments))
    source = SequenceSource(mocap_clips)
    renders = build_tracked_renders(arguments.work, arguments.seed, mocap_clips, source)
    dataset = ControlsDataset(np.random.default_rng(arguments.seed), source, renders, real_clips)
    network = train_movement_network(
        dataset, arguments.steps, arguments.seed, lambda text: print(text, file=sys.stderr)
    )
    build_controls_model(network, arguments.seed).save(arguments.output)


if __name__ == "__main__":
    main()
