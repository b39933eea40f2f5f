"""Feeds a live page in-process, as a running supervisor would, with no child processes."""

import numpy as np

from depthsign import Frame
from depthsign.detect.person import KEYPOINT_NAMES, Person
from depthsign.stream.output import Health
from support.live_runs import make_event

FRAME = Frame(np.full((120, 160), 3000, np.uint16), focal=144, time=0)
_JOINT_OFFSETS_M = {
    "head": (0, -0.7),
    "neck": (0, -0.5),
    "pelvis": (0, 0),
    "shoulder": (0.18, -0.48),
    "elbow": (0.25, -0.2),
    "wrist": (0.27, 0.02),
    "hand": (0.28, 0.1),
    "hip": (0.1, 0.03),
    "knee": (0.1, 0.45),
    "ankle": (0.1, 0.85),
}


def make_person(person_id, x_m=0.0, z_m=2.5, **keypoints):
    """A person who stands facing a level camera that is 1 m above the floor."""
    for name in KEYPOINT_NAMES:
        x, y = _JOINT_OFFSETS_M[name.rpartition("_")[2]]
        keypoints.setdefault(name, (x_m + (-x if name.startswith("right") else x), y, z_m, 0.9))
    return Person(person_id, 0.99, (60, 10, 40, 100), (x_m, 0, z_m), (z_m, -x_m, 1.0), keypoints)


def make_gesture_event(label, kind="start", event_id=1, time=0.0, z_m=1.5, **fields):
    """An event in the centre of `FRAME`."""
    defaults = {"box": (60, 40, 40, 40), "centre": (0.5, 0.5), "position": (0, 0, z_m)}
    return make_event(kind, event_id, label, time=time, **defaults | fields)


def make_health(camera=0, message=""):
    return Health("", camera, not message, message, 30.0, 1, 0, 3.0, 0, 0, 0)


def feed_frame(output, time=0.0, people=(), events=(), frame=FRAME):
    """Report one scanned frame of the first source."""
    output.on_frame(0, frame.replace(time=time))
    output.on_scan(0, 0, time, [])
    for event in events:
        output.event(0, event)
    output.on_people(0, list(people))
