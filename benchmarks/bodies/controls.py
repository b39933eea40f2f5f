"""The figures of docs/controls.md that the scorer does not give. It needs the body mesh.

    python benchmarks/bodies/controls.py pointer [--trials 6]
    python benchmarks/bodies/controls.py cost
    python benchmarks/bodies/controls.py delay --data DIRECTORY
    python benchmarks/bodies/controls.py mocap --data DIRECTORY [--rendered] [--minutes 60]

DIRECTORY is laid out as for rebuilding the model. Seeds below 100 are for development.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from depthsign import Aggregator, Detector, Tracker, read
from depthsign.detect.gestures.controls import MOVEMENTS, ControlsModel, MovementRecognizer
from depthsign.detect.gestures.history import KeypointHistory
from depthsign.detect.gestures.pointer import RANGE_M
from depthsign.detect.gestures.recognizer import GestureRecognizer
from depthsign.detect.model import load_model
from depthsign.detect.tuning import Tuning
from depthsign.training.gestures.augmentation import add_tracker_noise, vary_view
from depthsign.training.gestures.controls.rendered_user import REST_WRIST, create_path_actor
from depthsign.training.gestures.controls.sequences import select_negative_clips
from depthsign.training.gestures.controls.tracked_renders import ROOM, render_motion
from depthsign.training.gestures.hand_path import HandPath
from depthsign.training.gestures.mocap_keypoints import convert_mocap_clip, face_camera
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.mocap import load_mocap_clips
from depthsign.training.synthetic.motion import Clip
from depthsign.training.synthetic.scene import Scene
from depthsign.training.synthetic.sensor import sample_sensor

DEMO_PATH = Path(__file__).parents[2] / "app/data/demo-controls.mcap"


def find_events(frames, model):
    detector, aggregator = Detector(model), Aggregator()
    return [event for frame in frames for event in aggregator.update(detector.detect(frame), frame)]


def list_movements(events):
    return [event for event in events if event.event == "start" and event.label in MOVEMENTS]


def build_pointer_clip(rng):
    """A hand rests from 1.6 to 3.2 s, moves until 4.8 s, and presses from 5.4 to 6.4 s."""
    path = HandPath(np.arange(0, 7, 1 / 120), REST_WRIST)
    start = rng.uniform((0.08, -0.1, 0.3), (0.14, 0.0, 0.33))
    end = start + np.array([0.17, 0.08, 0])
    pressed = end + np.array([*rng.normal(0, 0.015, 2), 0.11])
    for target, move_s, hold_s in (
        *((start, 0.6, 2.6), (end, 0.55, 0), (start, 0.5, 0), (end, 0.55, 0.6)),
        *((pressed, 0.3, 0.3), (end, 0.3, 0.3)),
    ):
        path.move_to(target, move_s)
        path.wait(hold_s)
    body = sample_body(rng, str(rng.choice(["small", "medium", "large"])))
    actor = create_path_actor(rng, body, np.array([rng.normal(0, 0.2), -0.2, 2.5]), path)
    actor.side, actor.has_sway = int(rng.integers(2)), False
    scene = Scene(sample_sensor(rng, "640x480"), np.eye(3), ROOM)
    return Clip(scene, [actor], 30, path.end_s, int(rng.integers(1 << 31)))


def measure_pointer_trial(clip, events):
    """Return jitter and press shift in % of the range, lag in ms, and the number of presses."""
    events = [event for event in events if event.label == "pointer"]
    times, pointers = np.array([e.time for e in events]), np.array([e.pointer for e in events])
    if len(events) < 140:
        return np.nan, np.nan, np.nan, 0
    jitter = pointers[(times > 1.6) & (times < 3.2)].std(axis=0).max()
    shift = abs(pointers[times > 5.4] - pointers[(times > 5.2) & (times <= 5.4)].mean(axis=0)).max()
    path, is_moving = clip.actors[0].path, (times > 3.1) & (times < 5.2)
    lags_s = np.arange(-0.05, 0.3, 0.002)
    expected = [np.interp(times[is_moving] - s, path.times, path.positions[:, 0]) for s in lags_s]
    correlations = [abs(np.corrcoef(x, pointers[is_moving, 0])[0, 1]) for x in expected]
    press_count = (np.diff([0, *(event.pressed for event in events)]) == 1).sum()
    return 100 * jitter, 100 * shift, 1000 * lags_s[np.argmax(correlations)], press_count


def measure_pointer(arguments):
    results = []
    for index in range(arguments.trials):
        clip = build_pointer_clip(np.random.default_rng([arguments.seed, index]))
        results.append(
            measure_pointer_trial(clip, find_events(clip.render_frames(), arguments.model))
        )
    print(
        f"Rendered at 2.5 m, 640x480, 30 fps; the range is {RANGE_M} m. One column for each trial."
    )
    names = "jitter, %", "shift in a press, %", "lag, ms", "presses of 1"
    for name, values in zip(names, np.array(results).T, strict=True):
        print(f"{name}: median {np.median(values):.2f} of {values.round(2)}")


def measure_cost(arguments):
    tracker, frames = Tracker(), list(read(DEMO_PATH))
    tracked = [(bodies, frame) for frame in frames if (bodies := tracker.update_bodies(frame))]
    recognizer, tuning = GestureRecognizer(load_model(arguments.model)), Tuning()
    start_s = time.process_time()
    for bodies, frame in 5 * tracked:
        recognizer.update(bodies, frame, tuning)
    print(f"{200 * (time.process_time() - start_s) / len(tracked):.3f} ms of CPU for one person")


def measure_delay(arguments):
    """A stroke ends when the tracked hand is within 2 cm of its extreme position."""
    delays_ms = []
    for path in sorted(arguments.data.glob("depth/movements/utd_a0[12]_*.npz")):
        frames = [frame.replace(depth_mm=frame.depth[:, ::-1]) for frame in read(path)]
        events = find_events(frames, arguments.model)
        label, sign = ("swipe_left", 1) if "_a01_" in path.name else ("swipe_right", -1)
        people = [event for event in events if event.label == "person"]
        x = sign * np.array([event.keypoints["right_hand"][0] for event in people])
        end_s = people[np.argmax(x > x.max() - 0.02)].time
        delays_ms += [1000 * (e.time - end_s) for e in list_movements(events) if e.label == label]
    print(f"{len(delays_ms)} real swipes start after {np.sort(delays_ms).round()} ms")
    print(
        f"median {np.median(delays_ms):.0f} ms; {np.mean(np.array(delays_ms) <= 250):.0%} in 250 ms"
    )


def find_rendered_movements(rng, mocap_clip, model):
    frames = render_motion(rng, mocap_clip, 0.5)
    return [(event.label, event.time) for event in list_movements(find_events(frames, model))]


def find_keypoint_movements(rng, mocap_clip, model):
    coordinates = face_camera(convert_mocap_clip(mocap_clip, 15))
    coordinates = add_tracker_noise(rng, vary_view(rng, coordinates, rng.normal(0, 0.5)))
    necks = coordinates[:, 1:2] - coordinates[0, 1] - (0, 0, 50)  # far away, to keep the heading
    coordinates[:, 1] = 0
    history, recognizer, scores = (
        KeypointHistory(),
        MovementRecognizer(ControlsModel(model)),
        np.ones(17),
    )
    movements, was_active = [], False
    for index, points in enumerate((coordinates + necks) * (1, -1, -1)):
        history.append(index / 15, points, scores)
        labels = [item.label for item in recognizer.update(history, scores) if item.score >= 0.5]
        movements += [(label, index / 15) for label in labels if not was_active]
        was_active = bool(labels)
    return movements


def measure_mocap(arguments):
    rng, model = np.random.default_rng(arguments.seed), load_model(arguments.model)
    clips = select_negative_clips(load_mocap_clips(arguments.data / "mocap/cmu.npz"), True)
    find_movements = find_rendered_movements if arguments.rendered else find_keypoint_movements
    total_s, count = 0.0, 0
    for index in rng.permutation(len(clips)):
        if total_s < 60 * arguments.minutes:
            total_s += clips[index].duration_s
            for label, time_s in find_movements(rng, clips[index], model):
                print(
                    f"{clips[index].name} ({clips[index].description}): {label} at {time_s:.1f} s"
                )
                count += 1
    kind = "rendered" if arguments.rendered else "noisy keypoints of"
    print(f"{count} movements in {total_s / 60:.1f} minutes of {kind} held-out motion capture")


def main():
    jobs = {
        "pointer": measure_pointer,
        "cost": measure_cost,
        "delay": measure_delay,
        "mocap": measure_mocap,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--model", default="controls")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rendered", action="store_true")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
