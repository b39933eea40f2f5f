"""`teach`, driven by rendered users, then tried on other rendered people. It needs the body mesh.

    python benchmarks/teaching.py [--poses T raised hips] [--seed 1] [--teachers 5]
                                  [--trials 200] [--minutes 10] [--method auto]

Seeds below 100 are for development. All models run in one detector, so each trial is rendered and
tracked once.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from depthsign import Aggregator, Detector
from depthsign.stream.mcap_writer import McapWriter
from depthsign.training.synthetic.simulated_user import (
    POSE_NAMES,
    is_near_pose,
    simulate_pose_trial,
    simulate_teaching_session,
)
from depthsign.training.synthetic.trials import NEGATIVE_CLIP_S, sample_negative_clip
from depthsign.workflows.prompts import build_prompts


def teach_pose(directory, pose, seed, method):
    """Run `teach` on one rendered user; return the model's label and the command's seconds."""
    rng, label = np.random.default_rng([1, seed, *pose.encode()]), f"{pose}-{seed}"
    with McapWriter(directory / "session.mcap", overwrite=True) as writer:
        for frame in simulate_teaching_session(rng, pose, build_prompts(pose, 5)).render_frames():
            writer.write(frame)
    arguments = ["teach", label, "session.mcap", "--unpaced", "--no-try", "--method", method]
    start_s = time.monotonic()
    command = [sys.executable, "-m", "depthsign", *arguments]
    result = subprocess.run(command, cwd=directory, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return label, time.monotonic() - start_s


def find_starts(detector, clip):
    detector, aggregator = detector.copy(), Aggregator()
    return [
        event
        for frame in clip.render_frames()
        for event in aggregator.update(detector.detect(frame), frame)
        if event.event == "start"
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--poses", nargs="+", choices=POSE_NAMES, default=POSE_NAMES)
    parser.add_argument("--seed", type=int, default=1, help="the first teacher's")
    parser.add_argument("--teachers", type=int, default=5, help="for each pose")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--method", choices=["auto", "keypoints", "depth"], default="auto")
    args = parser.parse_args()

    poses, durations_s = {}, {}
    found, repeated, false, justified = Counter(), Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for pose in args.poses:
            for seed in range(args.seed, args.seed + args.teachers):
                label, duration_s = teach_pose(directory, pose, seed, args.method)
                poses[label], durations_s[label] = pose, duration_s
            detector = Detector(sorted(directory.glob(f"{pose}-*.npz")))
            rng = np.random.default_rng([2, args.seed, *pose.encode()])
            for _ in range(args.trials):
                starts = find_starts(detector, simulate_pose_trial(rng, pose))
                counts = Counter(event.label for event in starts)
                found.update(counts.keys())
                repeated.update(label for label, count in counts.items() if count > 1)
        detector = Detector(sorted(directory.glob("*.npz")))
    rng = np.random.default_rng([3, args.seed])
    for _ in range(round(args.minutes * 60 / NEGATIVE_CLIP_S)):
        clip = sample_negative_clip(rng)
        for event in find_starts(detector, clip):
            is_justified = is_near_pose(clip, poses[event.label], event.time)
            (justified if is_justified else false)[event.label] += 1

    print(f"| model | found of {args.trials} | repeated | false in {args.minutes:g} min", end="")
    print(" | on someone near the pose | `teach`, s |\n" + "|---" * 6 + "|")
    for label in poses:
        counts = (counter[label] for counter in (found, repeated, false, justified))
        print(f"| {label} | {' | '.join(map(str, counts))} | {durations_s[label]:.0f} |")


if __name__ == "__main__":
    main()
