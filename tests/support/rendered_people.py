"""Rendered people who stand in front of a camera with a known mount."""

from functools import cache

import numpy as np

from depthsign.detect.person import KEYPOINT_NAMES
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import sample_arm, sample_rest_pose
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import sample_sensor


def create_scene(height_m=1.1, pitch_deg=0.0, camera="320x240", has_floor=True, solids=()):
    planes = [np.array([0, 0, 1 / 5.5]), *[np.array([0, 1 / height_m, 0])] * has_floor]
    rotation = skeleton.build_rotation(-np.radians(pitch_deg), 0.0, 0.0).T
    sensor = sample_sensor(np.random.default_rng(0), camera)
    return Scene(sensor, rotation, Room(planes, list(solids)))


@cache
def _sample_adult(seed):
    return sample_body(np.random.default_rng(seed), "medium", "sleeves")


def create_person(x, z, height_m=1.1, seed=0, raises_right_hand=False):
    """An adult who faces the camera, `height_m` below it."""
    rng, body = np.random.default_rng(seed), _sample_adult(seed)
    pose = sample_rest_pose(rng, body, np.zeros(10))
    if raises_right_hand:
        pose.arms[1] = sample_arm(rng, body, np.array([0.35, 0.35, 0.1]), grip="flat")
    position = np.array([x, height_m, z], float)
    return PosedBody(body, pose, position, 0.0).place_on_floor(position)


def get_points(person):
    return np.array([person.keypoints[name][:3] for name in KEYPOINT_NAMES])
