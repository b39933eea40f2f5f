"""Rendered sequences that test whether people keep their ids."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.body.camera import Array
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person
from depthsign.training.synthetic.crowds import Crowd, sample_camera
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import sample_rest_pose, sample_trunk
from depthsign.training.synthetic.room import Room, create_solid
from depthsign.training.synthetic.scene import PosedBody

_MATCH_M = 0.3


class Walker(NamedTuple):
    """A body that walks in a straight line."""

    standing: PosedBody
    midpoint: Array
    """(3,) level coordinates of the floor below it, halfway through the sequence."""
    velocity: Array
    """(3,) metres a second."""

    def compute_posed_body(self, offset_s: float) -> PosedBody:
        """Pose the walker `offset_s` seconds after the middle of the sequence."""
        pose, speed = self.standing.pose, float(np.linalg.norm(self.velocity))
        swing = min(speed, 1) * np.sin(5.5 * offset_s + self.midpoint[2]) * np.array([1, -1])
        trunk, arms = pose.trunk.copy(), pose.arms.copy()
        trunk[[skeleton.HIP_L, skeleton.HIP_R]] += 0.35 * swing
        trunk[[skeleton.KNEE_L, skeleton.KNEE_R]] += 0.3 * abs(swing)
        arms[:, skeleton.WRIST.stop - 1] -= 0.12 * swing
        position = self.midpoint + self.velocity * offset_s
        yaw = float(np.arctan2(-self.velocity[0], -self.velocity[2])) if speed else 0.0
        pose = replace(pose, trunk=trunk, arms=arms)
        return PosedBody(self.standing.body, pose, position, yaw).place_on_floor(position)


class Walk(NamedTuple):
    """Walkers in front of a camera."""

    crowd: Crowd
    walkers: list[Walker]
    duration_s: float

    def render_frames(self, rng: Generator, fps: float) -> Iterator[tuple[Frame, Array]]:
        """Yield each frame, with the walkers' (n, 3) necks in the camera's frame."""
        scene = self.crowd.scene
        for number in range(round(self.duration_s * fps)):
            bodies = [
                w.compute_posed_body(number / fps - self.duration_s / 2) for w in self.walkers
            ]
            necks = np.array([body.keypoints[1] for body in bodies]) @ scene.camera_rotation.T
            yield scene.render(rng, bodies, number / fps, number), necks


def sample_crossing(rng: Generator) -> Walk:
    """Sample two people who pass each other 0.45 to 1 m apart, so that one hides the other."""
    crowd, midpoint = _sample_view(rng)
    heading = rng.normal(0, 0.3)
    direction = np.array([np.cos(heading), 0, np.sin(heading)]) * rng.choice([-1, 1])
    gap = np.array([-np.sin(heading), 0, np.cos(heading)]) * rng.uniform(0.45, 1.0)
    walkers = [
        _sample_walker(rng, midpoint + side * gap / 2, side * direction * rng.uniform(0.5, 1.3))
        for side in (-1, 1)
    ]
    return Walk(crowd, walkers, 2.0)


def sample_occlusion(rng: Generator) -> Walk:
    """Sample a person who is behind a screen for two seconds."""
    crowd, midpoint = _sample_view(rng)
    speed = rng.uniform(0.35, 0.55)
    half_sizes = np.array([(speed + 0.1) * (1 - 0.6 / midpoint[2]), 1.3, 0.03])
    screen = create_solid("box", half_sizes, midpoint - (0, 1.3, 0.6))
    scene = replace(crowd.scene, room=Room(crowd.scene.room.planes, [screen]))
    walker = _sample_walker(rng, midpoint, np.array([speed * rng.choice([-1, 1]), 0, 0]))
    return Walk(crowd._replace(scene=scene), [walker], 4.4)


def collect_ids(results: Iterable[tuple[list[Person], Array]]) -> dict[int, set[int]]:
    """Match tracked people with the truth.

    Args:
        results: For each frame, the tracker's people and the walkers' (n, 3) necks.

    Returns:
        For each walker's index, every id that it was given.
    """
    ids: dict[int, set[int]] = {}
    for people, necks in results:
        for person in people:
            distances_m = np.linalg.norm(necks - person.keypoints["neck"][:3], axis=1)
            if distances_m.min() < _MATCH_M:
                ids.setdefault(int(distances_m.argmin()), set()).add(person.id)
    return ids


def _sample_view(rng: Generator) -> tuple[Crowd, Array]:
    """Sample a camera, and a floor position at which it sees children's and adults' heads."""
    while True:
        crowd = sample_camera(rng)
        scene, midpoint = crowd.scene, np.array([0, crowd.height_m, rng.uniform(2.2, 3.6)])
        points = (midpoint - np.array([[0, 0.8, 0.5], [0, 1.8, -0.5]])) @ scene.camera_rotation.T
        rows = scene.project_points(points)[:, 1]
        if ((rows > 0) & (rows < scene.sensor.height)).all():
            room = Room([*scene.room.planes, np.array([0, 0, 1 / 5.5])], [])
            return crowd._replace(scene=replace(scene, room=room)), midpoint


def _sample_walker(rng: Generator, midpoint: Array, velocity: Array) -> Walker:
    body = sample_body(rng)
    pose = sample_rest_pose(rng, body, sample_trunk(rng))
    return Walker(PosedBody(body, pose, midpoint, 0.0), midpoint, velocity)
