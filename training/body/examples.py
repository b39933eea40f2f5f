"""Labelled depth frames for body training: renders, real frames, and composites of both."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.body.estimator import GESTURE_SHAPES
from depthsign.training.body.real_frames import (
    AnnotatedFrame,
    load_annotated_frames,
    load_empty_rooms,
)
from depthsign.training.synthetic.crowds import find_visible_keypoints, sample_crowd
from depthsign.training.synthetic.ground_truth import classify_pose, is_gesture_visible
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.pose import normalize_vectors
from depthsign.training.synthetic.mocap import MocapClip, load_mocap_clips
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody
from depthsign.training.synthetic.sensor import orbit_camera, sample_sensor, simulate_sensor

LEVEL_DOWN = np.array([0.0, 1.0, 0.0])
_PERSON_COUNT_PROBABILITIES = (0.04, 0.14, 0.27, 0.3, 0.25)


class PersonLabel(NamedTuple):
    """The targets for one person. NaN means that a value counts neither way."""

    points: Array
    """(17, 3) metres in the camera's frame."""
    visibility: Array
    """(17,) 1 or 0."""
    presence: float
    """1 if enough of the upper body shows, and 0 if none of it does."""
    gestures: Array
    """(3,) 1 or 0, in the order of `GESTURE_SHAPES`."""


class LabelledFrame(NamedTuple):
    """A depth image with everyone in it."""

    depth_mm: Array
    camera: Camera
    down: Array
    """(3,) the direction of gravity in the camera's frame."""
    people: list[PersonLabel]
    object_points: Array
    """(n, 3) points on furniture, in the camera's frame."""


@cache
def _load_sources(directory: Path) -> tuple[list[MocapClip], list[Array], list[AnnotatedFrame]]:
    clips = [clip for clip in load_mocap_clips(directory / "mocap/cmu.npz") if not clip.is_held_out]
    return clips, load_empty_rooms(directory), load_annotated_frames(directory)


def sample_labelled_frame(rng: Generator, data_directory: Path, body_seed: int) -> LabelledFrame:
    """Sample one training frame.

    Args:
        rng: The random generator.
        data_directory: The root of the public data.
        body_seed: Selects the pool of body models.

    Returns:
        A rendered room (70%), rendered people in a real room (14%) or without a background (8%),
        or a real person (8%).
    """
    clips, rooms, annotated_frames = _load_sources(data_directory)
    source = rng.choice(
        ["rendered", "real room", "no room", "real person"], p=(0.7, 0.14, 0.08, 0.08)
    )
    room_mm = rooms[rng.integers(len(rooms))][:, :: rng.choice([-1, 1])]
    if source == "real person":
        annotated = annotated_frames[rng.integers(len(annotated_frames))]
        frame = _label_real_person(annotated)
        if rng.random() < 0.15:
            return _view_from_above(rng, frame)
        return _add_real_room(rng, frame, room_mm) if rng.random() < 0.6 else frame
    person_count = rng.choice(5, p=_PERSON_COUNT_PROBABILITIES) // (1 + (source == "real room"))
    scene, people, *_ = sample_crowd(rng, clips, person_count, body_seed)
    if source != "rendered":
        scene = replace(scene, room=Room([], []))
    if source == "real room":
        scene = replace(scene, sensor=sample_sensor(rng, "640x480"))
    inverse_depth = scene.render_inverse_depth(people)
    depth_mm = simulate_sensor(rng, scene.sensor, inverse_depth)
    if source == "real room":
        room_mm = _move_room(room_mm, rng.uniform(0.8, 1.5), rng.exponential(400))
        room_inverse_depth = np.where(room_mm > 0, 1000 / np.maximum(room_mm, 1), 0)
        depth_mm = np.where(inverse_depth > room_inverse_depth, depth_mm, room_mm)
        inverse_depth = np.maximum(inverse_depth, room_inverse_depth)
    labels = []
    for person in people:
        points = person.keypoints @ scene.camera_rotation.T
        labels.append(
            _label_person(person, points, find_visible_keypoints(scene, inverse_depth, points))
        )
    centres = np.array([solid.vertices.mean(axis=0) for solid in scene.room.solids]).reshape(-1, 3)
    camera = Camera(scene.sensor.focal, scene.sensor.focal, *scene.centre)
    down = scene.camera_rotation @ LEVEL_DOWN
    frame = LabelledFrame(
        np.ascontiguousarray(depth_mm), camera, down, labels, centres @ scene.camera_rotation.T
    )
    if source == "no room" and labels and down[2] < 0.15 and rng.random() < 0.5:
        return _view_from_above(rng, frame)
    return frame


def _view_from_above(rng: Generator, frame: LabelledFrame) -> LabelledFrame:
    """Reproject a level view about the first neck, which leaves upward surfaces missing."""
    pivot = frame.people[0].points[1]
    rotation = skeleton.build_rotation(-np.radians(rng.uniform(15, 45)), 0.0, 0.0).T
    return frame._replace(
        depth_mm=orbit_camera(frame.depth_mm, frame.camera, pivot, rotation),
        down=rotation @ frame.down,
        people=[
            person._replace(points=(person.points - pivot) @ rotation.T + pivot)
            for person in frame.people
        ],
    )


def _move_room(room_mm: Array, scale: float, offset_mm: float) -> Array:
    return ((room_mm * np.float32(scale) + np.float32(offset_mm)) * (room_mm > 0)).astype(np.uint16)


def _label_real_person(frame: AnnotatedFrame) -> LabelledFrame:
    height, width = frame.depth_mm.shape
    # No real frame shows a gesture. As negatives they would teach that real people make none.
    visibility, gestures = np.full(len(frame.points), np.nan), np.full(len(GESTURE_SHAPES), np.nan)
    label = PersonLabel(frame.points, visibility, 1.0, gestures)
    camera = Camera(frame.focal, frame.focal, width / 2, height / 2)
    return LabelledFrame(frame.depth_mm, camera, LEVEL_DOWN, [label], np.empty((0, 3)))


def _add_real_room(rng: Generator, frame: LabelledFrame, room_mm: Array) -> LabelledFrame:
    nearest_mm = np.percentile(room_mm[::8, ::8][room_mm[::8, ::8] > 0], 5)
    offset_mm = 1000 * frame.people[0].points[1, 2] + rng.uniform(200, 900) - nearest_mm
    room_mm = _move_room(room_mm[::2, ::2], 1, offset_mm)
    return frame._replace(depth_mm=np.where(frame.depth_mm > 0, frame.depth_mm, room_mm))


def _label_person(person: PosedBody, points: Array, is_visible: Array) -> PersonLabel:
    head_and_shoulder_count, upper_body_count = (
        is_visible[[0, 1, 3, 4]].sum(),
        is_visible[:11].sum(),
    )
    presence = np.nan if upper_body_count else 0.0
    if head_and_shoulder_count >= 2 or upper_body_count >= 5:
        presence = 1.0
    gestures = np.zeros(len(GESTURE_SHAPES))
    if pose_class := classify_pose(person.body, person.pose):
        facing = -person.rotations[skeleton.CHEST][:, 2] @ normalize_vectors(
            person.keypoints[1] * (1, 0, 1)
        )
        is_clear = pose_class.unambiguous and facing > 0.6 and is_visible[7:11].sum() >= 3
        gestures[GESTURE_SHAPES.index(pose_class.shape)] = 1.0 if is_clear else np.nan
    elif is_gesture_visible("cross", person.starts, person.ends, 6):
        gestures[GESTURE_SHAPES.index("cross")] = np.nan  # the arms cross only in projection
    return PersonLabel(points, is_visible.astype(float), presence, gestures)
