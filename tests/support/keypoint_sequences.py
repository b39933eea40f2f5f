"""Scripted keypoint sequences, and the events that a keypoint model finds in them."""

import numpy as np

from depthsign import Aggregator, Frame
from depthsign.detect.body.track import TrackedBody
from depthsign.detect.gestures.coordinates import HANDS, REST_POSE, resample_sequence
from depthsign.detect.gestures.recognizer import GestureRecognizer
from depthsign.detect.person import KEYPOINT_NAMES, Person
from depthsign.detect.tuning import Tuning
from depthsign.training.gestures.hand_path import HandPath, apply_hand_path
from depthsign.training.gestures.segments import TrackSegment

RATE_HZ = 60
REST = REST_POSE[HANDS[0]]
LEFT, RIGHT, BOTH = (0,), (1,), (0, 1)
EMPTY_FRAME = Frame(np.zeros((240, 320), np.uint16), 285.6)


def script_hands(steps, sides=RIGHT, seed=0):
    """Return body coordinates at `RATE_HZ` for steps of (target, move_s, hold_s); x is outwards."""
    duration_s = 1.3 + sum(move_s + hold_s for _, move_s, hold_s in steps)
    path = HandPath(np.arange(0, duration_s, 1 / RATE_HZ), REST)
    path.wait(0.5)
    for target, move_s, hold_s in steps:
        path.move_to(target, move_s)
        path.wait(hold_s)
    coordinates = np.tile(REST_POSE, (len(path.times), 1, 1))
    for side in sides:
        apply_hand_path(np.random.default_rng(seed), coordinates, side, path, tremor_m=0)
    return coordinates


def create_track(coordinates, label="", fps=30, scale=1.0, neck=(0, -0.2, 2.5), noise_m=0.003):
    """Convert body coordinates to the noisy level points of a person who faces the camera."""
    times = np.arange(0, len(coordinates) / RATE_HZ, 1 / fps)
    points = resample_sequence(np.arange(len(coordinates)) / RATE_HZ, coordinates, times)
    points = points * (scale, -scale, -scale) + neck
    points += np.random.default_rng(len(times)).normal(0, noise_m, points.shape)
    scores = np.ones((len(times), 17), np.float32)
    return TrackSegment(label, times, points.astype(np.float32), scores, 0, len(times) - 1, label)


def create_body(person_id, points, scores, gesture_log_odds=(0, 0, 0)):
    keypoints = {
        name: (*point, 1.0) for name, point in zip(KEYPOINT_NAMES, points.tolist(), strict=True)
    }
    x, y, z = position = keypoints["pelvis"][:3]
    person = Person(person_id, 0.99, (100, 20, 120, 200), position, (z, -x, 1.2 - y), keypoints)
    return TrackedBody(person, points, scores, np.array(gesture_log_odds))


def get_log_odds(track, index):
    return (0, 0, 0) if track.gesture_log_odds is None else track.gesture_log_odds[index]


def find_events(model, *tracks, skipped=(), **tuning):
    """Run simultaneous tracks, whose person ids count from 1, without the `skipped` frames."""
    recognizer, aggregator, events = GestureRecognizer(model), Aggregator(), []
    for index, time in enumerate(max((track.times for track in tracks), key=len)):
        if index not in skipped:
            frame = EMPTY_FRAME.replace(time=time, number=index)
            bodies = [
                create_body(
                    person_id,
                    track.level_points[index],
                    track.scores[index],
                    get_log_odds(track, index),
                )
                for person_id, track in enumerate(tracks, 1)
                if index < len(track.times)
            ]
            events += aggregator.update(recognizer.update(bodies, frame, Tuning(**tuning)), frame)
    return events + aggregator.close()


def list_starts(events, ignored=("person", "pointer")):
    return [event for event in events if event.event == "start" and event.label not in ignored]
