"""`xo`, with its body checks, against dlib scanning the same frames with one HOG filter.

    python benchmarks/depth.py [--data ../shared] [--peers PYTHON]

PYTHON has dlib-bin and opencv-contrib-python-headless. Times are CPU time on one thread, without
decoding. The rendered row needs the body mesh.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from harness import photo_timing as timing

import depthsign
from depthsign.training.synthetic.trials import sample_gesture_trial

ROOMS = (
    "depth/negatives-train/room_lab_crowd.npz",
    "depth/negatives-train/room_kitchen.npz",
    "depth/negatives-test/room_lab_queue.npz",
    "formats/tum",
    "formats/fakenect",
)
PERSON_CLIP = "depth/negatives-test/utd_a03_s1_t2.npz"


def create_sequence(depths, focal):
    return [depthsign.Frame(depth, focal, index / 30) for index, depth in enumerate(depths)]


def resize_frames(frames, scale):
    depths = (
        cv2.resize(frame.depth, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
        for frame in frames
    )
    return create_sequence(depths, frames[0].focal * scale)


def render_signers(rng):
    """Render four people near the camera, of whom at least two make a gesture."""
    while True:
        clip, attributes = sample_gesture_trial(rng, "cross")
        signer_count = sum(bool(actor.holds) for actor in clip.actors)
        is_near = clip.scene.sensor.width == 640 and attributes["distance_m"] < 2.6
        if is_near and len(clip.actors) == 4 and signer_count > 1:
            return list(clip.render_frames())


def load_sequences(data):
    rng = np.random.default_rng(0)
    rooms = {f"{Path(room).stem}, real": list(depthsign.read(data / room)) for room in ROOMS}
    queue = rooms["room_lab_queue, real"]
    return rooms | {
        "room_lab_queue at 320x240, real": resize_frames(queue, 0.5),
        "one person waving at 320x240, real": list(depthsign.read(data / PERSON_CLIP)),
        "room_lab_queue at 2048x1536, real": resize_frames(queue[:8], 3.2),
        "four people, two or more signing, rendered": render_signers(rng),
        "noise, synthetic": create_sequence(rng.integers(500, 4000, (10, 480, 640)), 575.8),
    }


def measure_frames_ms(detector, frames):
    """Return each frame's time, as the minimum over three passes through the sequence."""

    def measure_frame_ms(sequence_detector, frame):
        start_s = time.thread_time()
        sequence_detector.detect(frame)
        return 1000 * (time.thread_time() - start_s)

    passes = [detector.copy() for _ in range(3)]
    return np.min([[measure_frame_ms(copy, frame) for frame in frames] for copy in passes], axis=0)


def measure_dlib_ms(peer_python, sequences):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "frames.npz"
        np.savez(
            path, **{name: [f.depth for f in frames[::4]] for name, frames in sequences.items()}
        )
        script = timing.HARNESS_DIRECTORY / "dlib_depth.py"
        seconds = json.loads(subprocess.check_output([peer_python, script, path]))
    return {name: 1000 * value for name, value in seconds.items()}


def main():
    arguments = timing.create_parser(__doc__, needs_peers=True).parse_args()
    sequences, detector = load_sequences(arguments.data), depthsign.Detector()
    detector.warm_up()
    dlib_ms = measure_dlib_ms(arguments.peers, sequences)
    print("| frames | dlib, ms | ours | ratio | our slowest frame |\n" + "|---" * 5 + "|")
    for name, frames in sequences.items():
        times_ms = measure_frames_ms(detector, frames)
        cells = f"{times_ms.mean():.2f} | {dlib_ms[name] / times_ms.mean():.1f}x"
        print(f"| {name} | {dlib_ms[name]:.1f} | {cells} | {times_ms.max():.1f} |", flush=True)


if __name__ == "__main__":
    main()
