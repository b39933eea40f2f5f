"""Random rooms with people in any pose, seen by any camera, with their true keypoints."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.clutter import sample_clutter, sample_desk, sample_seat
from depthsign.training.synthetic.gestures import LOCATIONS, STYLES, sample_gesture
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.accessories import ACCESSORY_KINDS, add_accessory
from depthsign.training.synthetic.human.body import Body, sample_body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import (
    Pose,
    normalize_vectors,
    sample_arm,
    sample_hanging_arm,
    sample_rest_pose,
    sample_trunk,
)
from depthsign.training.synthetic.mocap import MocapClip, retarget_pose
from depthsign.training.synthetic.negative_poses import NEAR_MISSES, sample_activity
from depthsign.training.synthetic.room import Room, Solid
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import SENSOR_KINDS, sample_sensor_of_kind

_ARM_SOURCES = {
    "mocap": 0.3,
    "reach": 0.18,
    "activity": 0.17,
    "frequent": 0.13,
    "rest": 0.04,
    "cross": 0.1,
    "hands": 0.04,
    "arms": 0.04,
}
"""The probability of each source of arm poses."""
_FREQUENT_ACTIVITIES = (
    *NEAR_MISSES["cross"],
    *("opened cross", "opened arms", "opened hands", "hold", "arms out", "hands on hips", "wave"),
)
"""Near misses of X and O, and the poses that users teach first."""
_BODY_POOL_SIZE = 400
_SURFACE_OFFSETS_M = np.array([0.17, 0.28, 0.28, *np.repeat([13, 11, 8, 8, 19, 13, 13], 2) / 100])
"""For each keypoint, the farthest that its own body surface may lie in front of it."""


class Crowd(NamedTuple):
    """A scene and the people in it."""

    scene: Scene
    people: list[PosedBody]
    sensor_kind: str
    height_m: float
    """The camera's height above the floor."""
    pitch_deg: float
    """The camera's downward pitch."""


def sample_camera(rng: Generator) -> Crowd:
    """Sample a sensor and its mount, from level to 45° above, over an empty floor."""
    kind = str(rng.choice(SENSOR_KINDS, p=(0.5, 0.27, 0.23)))
    if rng.random() < 0.6:
        height_m = rng.uniform(0.6, 2.0)
        pitch_deg = rng.normal(14 * (height_m - 1.15), 6)
    else:
        pitch_deg = rng.uniform(10, 47)
        height_m = rng.uniform(1.5, 2.3) + pitch_deg / 55
    roll = np.radians(rng.normal(0, 2) if rng.random() < 0.85 else rng.uniform(-20, 20))
    rotation = skeleton.build_rotation(-np.radians(pitch_deg), 0.0, roll).T
    scene = Scene(
        sample_sensor_of_kind(rng, kind), rotation, Room([np.array([0, 1 / height_m, 0])], [])
    )
    return Crowd(scene, [], kind, height_m, pitch_deg)


def sample_crowd(
    rng: Generator, clips: Sequence[MocapClip], person_count: int, body_seed: int
) -> Crowd:
    """Sample a furnished room with people 0.6 to 4.5 m from the camera.

    Args:
        rng: The random generator.
        clips: The motion capture to draw poses from.
        person_count: How many people to place; one who fits nowhere is left out.
        body_seed: Selects the pool of body models.

    Returns:
        The crowd. People may hide each other, and be cut by the image's edge.
    """
    crowd = sample_camera(rng)
    for _ in range(person_count):
        body = _get_pooled_body(body_seed, int(rng.integers(_BODY_POOL_SIZE)))
        for kind in rng.choice(ACCESSORY_KINDS, rng.choice(3, p=(0.5, 0.35, 0.15)), replace=False):
            body = add_accessory(rng, body, kind)
        source = str(rng.choice(list(_ARM_SOURCES), p=list(_ARM_SOURCES.values())))
        frontal_probability = {"mocap": 0.3, "rest": 0.25}.get(
            source, 0.9 if source in STYLES else 0.7
        )
        yaw = (
            rng.normal(0, 0.4) if rng.random() < frontal_probability else rng.uniform(-np.pi, np.pi)
        )
        person = PosedBody(body, _sample_pose(rng, body, clips, source), np.zeros(3), yaw)
        if placed := _place_person(rng, crowd, person):
            crowd.people.append(placed)
    return furnish_room(rng, crowd)


def classify_posture(person: PosedBody) -> str:
    """Classify a body as "standing", "seated" or "crouched" by its thighs and spine."""
    neck, pelvis = person.keypoints[1:3]
    knees, ankles = person.keypoints[13:15], person.keypoints[15:17]
    thigh_drop = normalize_vectors(knees - person.keypoints[11:13])[:, 1]
    calf_drop = normalize_vectors(ankles - knees)[:, 1]
    is_upright = normalize_vectors(pelvis - neck)[1] > 0.75
    if is_upright and thigh_drop.max() > 0.7:
        return "standing"
    return "seated" if is_upright and calf_drop.max() > 0.85 else "crouched"


def find_visible_keypoints(scene: Scene, inverse_depth: Array, points: Array) -> Array:
    """Test keypoints against the exact image.

    Args:
        scene: The scene that was rendered.
        inverse_depth: (height, width) in 1 / metres, without sensor noise.
        points: (17, 3) keypoints in metres in the camera's frame.

    Returns:
        (17,) True where a keypoint is in the image, in the sensor's range, and not occluded.
    """
    size = np.array(inverse_depth.shape[::-1])
    pixels = scene.project_points(np.c_[points[:, :2], np.maximum(points[:, 2], 0.01)])
    columns, rows = pixels.clip(0, size - 1).astype(int).T
    is_unoccluded = inverse_depth[rows, columns] * (points[:, 2] - _SURFACE_OFFSETS_M) < 1
    return ((pixels >= 0) & (pixels < size)).all(axis=1) & (points[:, 2] > 0.5) & is_unoccluded


def furnish_room(rng: Generator, crowd: Crowd) -> Crowd:
    """Add walls, clutter, and seats for those who sit; nothing intersects a person."""
    positions = np.array([person.keypoints[2] for person in crowd.people]).reshape(-1, 3)
    planes, solids = list(crowd.scene.room.planes), []
    for direction in (0.0, -np.pi / 2, np.pi / 2):
        if rng.random() < (0.35 if direction else 0.85):
            normal = skeleton.build_rotation(0.0, direction + rng.normal(0, 0.3), 0.0)[:, 2]
            gap_m = rng.uniform(0.14, 0.3) if rng.random() < 0.25 else rng.uniform(0.3, 3.5)
            planes.append(normal / ((positions @ normal).max(initial=0.8) + gap_m))
    for _ in range(rng.integers(0, 13)):
        distance_m = rng.uniform(0.8, 5.5)
        position = np.array([distance_m * rng.uniform(-0.7, 0.7), crowd.height_m, distance_m])
        clearance_m = np.hypot(*(positions - position).T[::2]).min(initial=9)
        is_behind_people = distance_m > positions[:, 2].max(initial=0) - 0.3
        if clearance_m > 0.6 and (is_behind_people or rng.random() < 0.25):
            solids += sample_clutter(rng, position)
    for person in crowd.people:
        if classify_posture(person) == "seated":
            solids += _sample_workplace(rng, person, crowd.height_m)
    return crowd._replace(scene=replace(crowd.scene, room=Room(planes, solids)))


def _sample_workplace(rng: Generator, person: PosedBody, floor_y: float) -> list[Solid]:
    x, y, z = person.keypoints[2]
    back = skeleton.build_rotation(0.0, person.yaw, 0.0)[:, 2]
    position = np.array([x, floor_y, z]) - 0.08 * back
    solids = sample_seat(rng, position, person.yaw, max(floor_y - y - 0.09, 0.1))
    if rng.random() < 0.4:
        solids += sample_desk(rng, position - 0.6 * back, person.yaw)
    return solids


@lru_cache(2 * _BODY_POOL_SIZE)
def _get_pooled_body(seed: int, index: int) -> Body:
    return sample_body(np.random.default_rng([seed, index]))


def _sample_pose(rng: Generator, body: Body, clips: Sequence[MocapClip], source: str) -> Pose:
    trunk = sample_trunk(rng, seated=rng.random() < 0.22)
    if rng.random() < 0.2:
        trunk[: skeleton.LOOK] += rng.normal((0.1, 0, 0), (0.25, 0.15, 0.3))
    if trunk[skeleton.HIP_L] < 1 and rng.random() < 0.08:
        knee_flexion = rng.uniform(1.3, 2.4)
        trunk[[skeleton.HIP_L, skeleton.HIP_R]] += knee_flexion * rng.uniform(0.3, 0.75)
        trunk[[skeleton.KNEE_L, skeleton.KNEE_R]] += knee_flexion
        trunk[[skeleton.LEAN, skeleton.SPLAY]] += rng.uniform(0, (0.8, 0.4))
    pose = _sample_arms(rng, body, trunk, source)
    if source != "mocap" and rng.random() < 0.75:
        return pose
    while True:
        clip = clips[int(rng.integers(len(clips)))]
        if rng.random() * 20 > clip.duration_s + 3:  # most short clips are plain walks
            continue
        captured = retarget_pose(
            body, clip.interpolate_points(rng.uniform(0, clip.duration_s)), pose
        )
        assert captured.trunk_rotations is not None
        if captured.trunk_rotations[skeleton.WAIST, 1, 1] > 0.1:  # neither lying nor inverted
            return (
                captured
                if source == "mocap"
                else replace(pose, trunk_rotations=captured.trunk_rotations)
            )


def _sample_arms(rng: Generator, body: Body, trunk: Array, source: str) -> Pose:
    if source in STYLES:
        style, location = rng.choice(STYLES[source]), rng.choice([*LOCATIONS, "chest"])
        if pose := sample_gesture(rng, body, trunk, source, str(style), str(location)):
            if rng.random() < 0.8:
                return pose
            return pose.interpolate_to(sample_rest_pose(rng, body, trunk), rng.uniform(0.05, 0.6))
    if source in ("activity", "frequent"):
        kind = str(rng.choice(_FREQUENT_ACTIVITIES)) if source == "frequent" else None
        _, first, second = sample_activity(rng, body, trunk, kind)
        return first.interpolate_to(second, rng.random() ** 2)
    if source != "reach":
        return sample_rest_pose(rng, body, trunk)
    other = _sample_reach(rng, body) if rng.random() < 0.5 else sample_hanging_arm(rng, body)
    return Pose(rng.permutation([_sample_reach(rng, body), other]), trunk)


def _sample_reach(rng: Generator, body: Body) -> Array:
    direction = normalize_vectors(rng.normal((0.1, 0.15, 0.7), (0.8, 0.8, 0.55)))
    wrist = body.shoulder + direction * body.scale * min(rng.uniform(0.2, 0.68), 0.56)
    elbow = (body.shoulder + wrist) / 2 + rng.normal((0.5, -0.5, -0.05), 0.3)
    return sample_arm(rng, body, wrist, elbow)


def _place_person(rng: Generator, crowd: Crowd, person: PosedBody) -> PosedBody | None:
    scene, neck_height_m = crowd.scene, person.ends[:, 1].max() - person.keypoints[1, 1]
    size = np.array([scene.sensor.width, scene.sensor.height])
    others = np.array([other.origin for other in crowd.people]).reshape(-1, 3)
    for _ in range(30):
        distance_m = rng.uniform(0.5, 4.7) if rng.random() < 0.75 else rng.uniform(0.6, 2.5)
        position = np.array([distance_m * rng.uniform(-1.1, 1.1), crowd.height_m, distance_m])
        if len(others) and rng.random() < 0.2:
            position[::2] = others[-1, ::2] + rng.normal(0, 0.5, 2)
        neck = scene.camera_rotation @ (position - (0, neck_height_m, 0))
        if not 0.6 < neck[2] < 4.8 or np.hypot(*(others - position).T[::2]).min(initial=9) < 0.45:
            continue
        margin_px = rng.uniform(-0.2, 0.2) * scene.sensor.focal / neck[2]
        if (abs(scene.project_points(neck) - size / 2) < size / 2 + margin_px).all():
            yaw = person.yaw + np.arctan2(position[0], position[2]) * rng.random()
            return PosedBody(person.body, person.pose, position, yaw).place_on_floor(position)
    return None
