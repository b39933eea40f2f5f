"""A rendered person whose hand follows a `HandPath`, and the demo recording of `controls`."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import REST_POSE, WRISTS, Array
from depthsign.training.gestures.hand_path import SHOULDER, HandPath
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body, sample_body
from depthsign.training.synthetic.human.pose import (
    Pose,
    compute_shoulder_offset,
    normalize_vectors,
    sample_rest_pose,
    sample_trunk,
)
from depthsign.training.synthetic.motion import Actor, Clip
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import sample_sensor

REST_WRIST = REST_POSE[WRISTS[0]]
_WALK_SPEED = 1.3


@dataclass(kw_only=True)
class HandPathActor(Actor):
    """An actor whose wrist follows `path`, scaled to the body."""

    path: HandPath
    side: int = 1
    """0 for the left hand, or 1 for the right hand, which follows the path's mirror image."""
    entry_offset_m: Array = field(default_factory=lambda: np.zeros(3))
    """(3,) where the actor starts, relative to `origin`, to which they walk."""
    has_sway: bool = True

    def interpolate_pose(self, time: float) -> Pose:
        """Return the rest pose, with one arm at the path's position at `time` seconds."""
        rest = self.keyframes[0][1]
        wrist = np.array([np.interp(time, self.path.times, v) for v in self.path.positions.T])
        lift = np.clip((wrist[1] + 0.45) / 0.35, 0, 1)
        arms = rest.arms.copy()
        arm = arms[self.side]
        arm[skeleton.WRIST] = self.body.shoulder + (wrist - SHOULDER) * self.body.scale
        arm[skeleton.SHRUG] = compute_shoulder_offset(self.body, arm[skeleton.WRIST])
        for columns, raised in (
            (skeleton.ELBOW, (0.6, -0.8, 0)),
            (skeleton.HAND_DIRECTION, normalize_vectors(wrist - (0.25, -0.45, 0.1))),
            (skeleton.PALM_NORMAL, (0, -0.3, 1)),
            (skeleton.CURL, (0.05, 0.1, 0.05)),
        ):
            arm[columns] += lift * (raised - arm[columns])
        return replace(rest, arms=arms)

    def compute_posed_body(self, time: float) -> PosedBody:
        """Pose the actor at `time` seconds."""
        pose = (
            super().compute_posed_body(time).pose if self.has_sway else self.interpolate_pose(time)
        )
        distance_m = np.linalg.norm(self.entry_offset_m)
        remaining = max(1 - time * _WALK_SPEED / distance_m, 0) if distance_m else 0.0
        stride, trunk = min(5 * remaining, 1), pose.trunk.copy()
        trunk[[skeleton.HIP_L, skeleton.HIP_R]] += stride * np.sin(6 * time) * np.array([0.4, -0.4])
        yaw = self.yaw + stride * np.sign(self.entry_offset_m[0])
        origin = self.origin + remaining * self.entry_offset_m
        return PosedBody(self.body, replace(pose, trunk=trunk), origin, yaw)


def create_path_actor(rng: Generator, body: Body, origin: Array, path: HandPath) -> HandPathActor:
    """Create a standing actor who faces along the camera's axis.

    Args:
        rng: The random generator.
        body: The body model.
        origin: (3,) the neck's level coordinates in metres.
        path: The wrist's trajectory.

    Returns:
        An actor who uses the right hand.
    """
    rest = sample_rest_pose(rng, body, sample_trunk(rng) / 2)
    return HandPathActor(body, origin, 0.0, [(0.0, rest)], rng.uniform(0, 7, 7), path=path)


def build_demo_clip() -> Clip:
    """Build a clip in which a person enters, raises a hand, swipes both ways, points and presses.

    Returns:
        About 13 s at 320x240 and 15 fps, with little noise, so that the recording is small.
    """
    path = HandPath(np.arange(0, 20, 1 / 60), REST_WRIST)
    path.wait(1.9)
    for target, move_s, hold_s in (
        *(((0.28, 0.43, 0.1), 0.6, 0.8), (REST_WRIST, 0.6, 0.1)),
        *(((0.48, -0.02, 0.3), 0.5, -0.05), ((-0.16, 0, 0.32), 0.55, 0.1), (REST_WRIST, 0.5, 0.5)),
        *(((-0.14, -0.03, 0.3), 0.55, -0.05), ((0.5, 0, 0.3), 0.55, 0.1), (REST_WRIST, 0.5, 0.3)),
        *(((0.1, -0.08, 0.33), 0.6, 0.6), ((0.26, 0.05, 0.32), 0.9, 0.4)),
        *(((0.26, 0.05, 0.43), 0.3, 0.3), ((0.26, 0.05, 0.32), 0.3, 0.3), (REST_WRIST, 0.6, 0.4)),
    ):
        is_vertical = abs(target[1] - path.target[1]) > 0.3
        path.move_to(target, move_s, (0, 0, 0.13 * is_vertical))
        path.wait(hold_s)
    rng = np.random.default_rng(3)
    sensor = sample_sensor(rng, "320x240")
    sensor = replace(sensor, noise=0, dropout_threshold=6, edge_jitter_px=0.25)
    room = Room([np.array([0, 0, 1 / 3.8]), np.array([0, 1 / 1.15, 0])], [])
    actor = create_path_actor(rng, sample_body(rng, "medium", "sleeves"), np.zeros(3), path)
    actor.origin = (
        PosedBody(actor.body, actor.keyframes[0][1], np.zeros(3), 0.0)
        .place_on_floor(np.array([0, 1.15, 2.5]))
        .origin
    )
    actor.entry_offset_m = np.array([-2.1, 0, 0])
    return Clip(Scene(sensor, np.eye(3), room), [actor], 15, path.end_s, 3)
