"""`Tracker` beside MediaPipe Pose and one dlib filter, on the same 640x480 frames.

    python benchmarks/bodies/speed.py --data DIR --peers PYTHON --mediapipe PYTHON

The second PYTHON is a Python 3.12 with mediapipe==0.10.14, which includes its model. Times are
mean CPU time for a frame at 30 fps, with the finder and the floor included.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from depthsign import Frame, Tracker

HARNESS = Path(__file__).parents[1] / "harness"
CLIP = "depth/negatives-train/utd_a03_s7_t1.npz"


def build_frames(data_directory, person_count):
    """Paste copies of a real person side by side, in front of a real room."""
    clip = np.load(data_directory / CLIP)
    room_mm = np.load(data_directory / "depth/negatives-train/room_kitchen.npz")["depth"][0]
    person_mm = clip["depth"].repeat(2, axis=1).repeat(2, axis=2)
    depth_mm = np.where(room_mm > 0, room_mm + 2400, 0)
    for index in range(person_count):
        shifted_mm = np.roll(person_mm, round(150 * (index - (person_count - 1) / 2)), axis=2)
        depth_mm = np.where(shifted_mm > 0, shifted_mm, depth_mm)
    return [Frame(image, 2 * float(clip["focal"]), n / 30) for n, image in enumerate(depth_mm)]


def time_tracker(frames):
    """Return the seconds for a frame in the fastest of five passes, and the mean person count."""
    durations_s = []
    for _ in range(5):
        tracker, start_s = Tracker(), time.process_time()
        counts = [len(tracker.update(frame)) for frame in frames]
        durations_s.append((time.process_time() - start_s) / len(frames))
    return min(durations_s), np.mean(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("--data", "--peers", "--mediapipe"):
        parser.add_argument(name, type=Path, required=True)
    arguments = parser.parse_args()
    frames = build_frames(arguments.data, 1)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "frames.npz")
        np.savez(path, frames=[frame.depth for frame in frames])
        dlib_s, (mediapipe_s, found_fraction) = (
            json.loads(subprocess.check_output([python, HARNESS / script, path]))["frames"]
            for python, script in (
                (arguments.peers, "dlib_depth.py"),
                (arguments.mediapipe, "mediapipe_pose.py"),
            )
        )
    print(f"MediaPipe Pose: {1000 * mediapipe_s:.1f} ms, with a person in {found_fraction:.0%}")
    print(f"dlib, one filter: {1000 * dlib_s:.1f} ms\n")
    print("| people | tracked | ms | against MediaPipe | against dlib |\n" + "|---" * 5 + "|")
    for person_count in (1, 2, 4):
        duration_s, tracked_count = time_tracker(build_frames(arguments.data, person_count))
        print(
            f"| {person_count} | {tracked_count:.1f} | {1000 * duration_s:.2f} "
            f"| {mediapipe_s / duration_s:.1f}x | {dlib_s / duration_s:.1f}x |"
        )


if __name__ == "__main__":
    main()
