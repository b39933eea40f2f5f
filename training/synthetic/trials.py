"""Seeded clips for evaluation: held gestures, and activities that contain no gesture."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.gestures import LOCATIONS, STYLES, sample_gesture
from depthsign.training.synthetic.ground_truth import classify_pose, is_gesture_visible
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.accessories import ACCESSORY_KINDS, add_accessory
from depthsign.training.synthetic.human.body import Body, sample_body
from depthsign.training.synthetic.human.pose import Pose, sample_rest_pose, sample_trunk
from depthsign.training.synthetic.mocap import MocapClip, sample_mocap_actor
from depthsign.training.synthetic.motion import Actor, Clip
from depthsign.training.synthetic.negative_poses import sample_activity
from depthsign.training.synthetic.placement import (
    View,
    add_room,
    compute_elevation_deg,
    compute_floor_y,
    compute_ring_width_px,
    is_in_front_of_trunk,
    is_in_view,
    is_unoccluded,
    position_body,
)
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import Sensor, sample_sensor, sample_sensor_of_kind

FPS = 15
HOLD_S = 1.2
NEGATIVE_CLIP_S = 12
MINIMUM_RING_PX = 55
MAXIMUM_TRANSIENT_S = {"cross": 0.1, "hands": 0.1, "arms": 0.4}
"""How long a negative clip may show or approximate each shape."""


class CameraSetup(NamedTuple):
    """The kind of camera and mount that a clip is rendered with."""

    sensor_kind: str | None = None
    """One of `SENSOR_KINDS`. None is a Kinect of either generation, without missing patches."""
    is_steep: bool = False
    """Whether the camera is pitched down by 20° to 45°, rather than within 20° of level."""


_LEVEL_KINECT = CameraSetup()


class Trial(NamedTuple):
    """A positive clip, and the attributes by which results are grouped."""

    clip: Clip
    """Its first actor makes the gesture."""
    attributes: dict[str, Any]


def sample_gesture_trial(rng: Generator, shape: str, setup: CameraSetup = _LEVEL_KINECT) -> Trial:
    """Sample a clip in which a person holds a gesture, beside up to three other people.

    Args:
        rng: The random generator.
        shape: "cross", "hands" or "arms".
        setup: The camera.

    Returns:
        The clip and its attributes.
    """
    style, location = str(rng.choice(STYLES[shape])), str(rng.choice(list(LOCATIONS)))
    seated, wall_close = rng.random() < 0.25, rng.random() < 0.25
    while True:
        body, trunk = sample_body(rng), sample_trunk(rng, seated)
        pose = sample_gesture(rng, body, trunk, shape, style, location)
        if pose and (positioned := _sample_detectable_view(rng, body, pose, shape, setup)):
            break
    scene, posed_body, view = positioned
    scene = add_room(rng, scene, posed_body, wall_close, int(rng.integers(2, 9)))
    actors = [_create_gesturing_actor(rng, posed_body, shape)]
    duration_s = actors[0].end_s
    for slot in (1, -1, 2)[: rng.choice(4, p=(0.55, 0.15, 0.15, 0.15))]:
        actors.append(_create_neighbour(rng, scene, posed_body, slot, duration_s))
    for time in (0.7, 1.1, 1.5):
        posed_bodies = [actor.compute_posed_body(time) for actor in actors]
        frame = scene.render(rng, posed_bodies)
        for actor, visible in zip(actors, posed_bodies, strict=True):
            if not all(is_unoccluded(scene, visible, hold.shape, frame) for hold in actor.holds):
                return sample_gesture_trial(rng, shape, setup)
    attributes = {"shape": shape, "style": style, "location": location, "seated": seated}
    attributes |= {"build": body.build, "clothes": body.clothes, "wall close": wall_close}
    return Trial(
        Clip(scene, actors, FPS, duration_s, int(rng.integers(1 << 31))), attributes | vars(view)
    )


def sample_negative_clip(rng: Generator, setup: CameraSetup = _LEVEL_KINECT) -> Clip:
    """Sample a clip of one to five people who make no gesture.

    Some walk, and some are truncated by the image border.

    Args:
        rng: The random generator.
        setup: The camera.

    Returns:
        A clip of `NEGATIVE_CLIP_S` seconds.
    """
    body = sample_body(rng)
    pose = sample_activity(rng, body, sample_trunk(rng, rng.random() < 0.25))[1]
    while True:
        view = replace(
            _sample_view(rng, 3.5, setup), image_position=tuple(rng.uniform((0, 0.1), (1, 0.9)))
        )
        scene, posed_body = position_body(
            body, pose, "cross", _sample_setup_sensor(rng, setup), view
        )
        if _is_viewpoint_plausible(scene, posed_body):
            break
    scene = add_room(rng, scene, posed_body, rng.random() < 0.25, int(rng.integers(2, 9)))
    actors = [_create_negative_actor(rng, posed_body, NEGATIVE_CLIP_S)]
    for slot in (1, -1, 2, -2)[: rng.choice(5, p=(0.5, 0.2, 0.1, 0.1, 0.1))]:
        other = _sample_adjacent_body(
            rng, posed_body, slot, rng.uniform(-0.5, 0.6), rng.normal(0, 0.9)
        )
        actors.append(_create_negative_actor(rng, other, NEGATIVE_CLIP_S))
        if rng.random() < 0.4:
            actors[-1].walk_amplitude_m = rng.normal(0, (1.0, 0, 0.2))
    return Clip(scene, actors, FPS, NEGATIVE_CLIP_S, int(rng.integers(1 << 31)))


def sample_mocap_clip(rng: Generator, motion: MocapClip, setup: CameraSetup) -> Clip:
    """Sample a clip in which one person performs a whole captured motion in a furnished room.

    Args:
        rng: The random generator.
        motion: The motion capture. Its travel is scaled down, so that the person stays in view.
        setup: The camera.

    Returns:
        The clip. It has no labels, although the capture may contain a gesture.
    """
    body = sample_body(rng)
    if rng.random() < 0.4:
        body = add_accessory(rng, body, str(rng.choice(ACCESSORY_KINDS)))
    pose = sample_rest_pose(rng, body, sample_trunk(rng))
    while True:
        view = replace(_sample_view(rng, 3.5, setup), image_position=(rng.uniform(0.3, 0.7), 0.6))
        scene, person = position_body(body, pose, "cross", _sample_setup_sensor(rng, setup), view)
        if view.distance_m > 1.3 and _is_viewpoint_plausible(scene, person):
            break
    scene = add_room(rng, scene, person, False, int(rng.integers(2, 9)))
    floor_position = np.array([person.origin[0], compute_floor_y(person), person.origin[2]])
    actor = sample_mocap_actor(rng, body, motion, floor_position, person.yaw)
    actor.travel_scale = 0.15
    return Clip(scene, [actor], FPS, motion.duration_s, int(rng.integers(1 << 31)))


def _sample_setup_sensor(rng: Generator, setup: CameraSetup) -> Sensor:
    kind = setup.sensor_kind
    return sample_sensor_of_kind(rng, kind) if kind else sample_sensor(rng)


def _sample_view(rng: Generator, maximum_distance_m: float, setup: CameraSetup) -> View:
    roll, pitch, yaw = rng.uniform(-1, 1, 3) * (20, 20, 30)
    if setup.is_steep:
        roll, pitch = roll / 4, rng.uniform(-45, -20)
    return View(
        rng.uniform(0.8, maximum_distance_m), tuple(rng.uniform(0.05, 0.95, 2)), roll, pitch, yaw
    )


def _is_viewpoint_plausible(scene: Scene, posed_body: PosedBody) -> bool:
    """Check that the camera is above the floor, and views the person's front rather than top."""
    is_steep = scene.camera_rotation[2, 1] > np.sin(np.radians(20))
    is_frontal = (-45 if is_steep else -28) <= compute_elevation_deg(posed_body) <= 28
    return compute_floor_y(posed_body) > 0.2 and is_frontal


def _is_detectable(scene: Scene, posed_body: PosedBody, shape: str) -> bool:
    wide_enough = shape != "hands" or compute_ring_width_px(scene, posed_body) >= MINIMUM_RING_PX
    visible = is_in_view(scene, posed_body, shape) and is_gesture_visible(
        shape, posed_body.starts, posed_body.ends
    )
    return (
        wide_enough
        and visible
        and _is_viewpoint_plausible(scene, posed_body)
        and is_in_front_of_trunk(posed_body, shape)
    )


def _sample_detectable_view(
    rng: Generator, body: Body, pose: Pose, shape: str, setup: CameraSetup
) -> tuple[Scene, PosedBody, View] | None:
    for _ in range(30):
        view = _sample_view(rng, 2.3 if shape == "hands" else 3.5, setup)
        scene, posed_body = position_body(body, pose, shape, _sample_setup_sensor(rng, setup), view)
        if _is_detectable(scene, posed_body, shape):
            return scene, posed_body, view
    return None


def _create_gesturing_actor(rng: Generator, posed_body: PosedBody, shape: str) -> Actor:
    rest = sample_rest_pose(rng, posed_body.body, posed_body.pose.trunk)
    actor = Actor.from_posed_body(rng, posed_body, rest)
    actor.append_move(posed_body.pose, rng.uniform(0.4, 0.7), HOLD_S, shape)
    actor.append_move(rest, 0.4)
    return actor


def _sample_adjacent_body(
    rng: Generator, posed_body: PosedBody, slot: int, back_m: float, yaw: float
) -> PosedBody:
    """Sample another person on the same floor, `slot` person-widths to the side."""
    body = sample_body(rng)
    pose = sample_rest_pose(rng, body, sample_trunk(rng))
    origin = posed_body.origin + np.array([slot * rng.uniform(0.75, 0.9), 0, back_m])
    origin[1] += compute_floor_y(posed_body) - compute_floor_y(PosedBody(body, pose, origin, 0.0))
    return PosedBody(body, pose, origin, np.arctan2(origin[0], origin[2]) + yaw)


def _create_neighbour(
    rng: Generator, scene: Scene, posed_body: PosedBody, slot: int, duration_s: float
) -> Actor:
    """Create an adjacent actor who gestures if that is detectable, or else is a negative."""
    other = _sample_adjacent_body(
        rng, posed_body, slot, rng.uniform(-0.05, 0.05), rng.uniform(-0.4, 0.4)
    )
    shape = str(rng.choice(list(STYLES)))
    style = str(rng.choice(STYLES[shape]))
    if pose := sample_gesture(rng, other.body, other.pose.trunk, shape, style, "chest"):
        gesturing_body = PosedBody(other.body, pose, other.origin, other.yaw)
        if (
            _is_detectable(scene, gesturing_body, shape)
            and 1 < (scene.camera_rotation @ gesturing_body.origin)[2] < 3.5
        ):
            return _create_gesturing_actor(rng, gesturing_body, shape)
    return _create_negative_actor(rng, other, duration_s)


def _create_negative_actor(rng: Generator, posed_body: PosedBody, duration_s: float) -> Actor:
    """Create an actor who performs random non-gesture activities for `duration_s`."""
    body, trunk = posed_body.body, posed_body.pose.trunk
    actor = Actor.from_posed_body(rng, posed_body, sample_activity(rng, body, trunk)[1])
    rejection_count = 0
    while actor.end_s < duration_s:
        if rejection_count > 200:  # no valid continuation exists, so restart
            return _create_negative_actor(rng, posed_body, duration_s)
        keyframe_count, start_s = len(actor.keyframes), actor.end_s
        varied_trunk = trunk + np.pad(rng.normal(0, (0.08, 0.05, 0.2, 0.3, 0.15)), (0, 5))
        first, second = sample_activity(rng, body, varied_trunk)[1:]
        if rng.random() < 0.08:
            first, second = _sample_overhead_wave(rng, body, varied_trunk) or (first, second)
        actor.append_move(first, rng.uniform(0.4, 0.9))
        stroke_s = rng.uniform(0.25, 0.7)
        for stroke_index in range(rng.integers(2, 6)):
            actor.append_move(first if stroke_index % 2 else second, stroke_s)
        if _holds_gesture(actor, start_s):
            del actor.keyframes[keyframe_count:]
            rejection_count += 1
    return actor


def _sample_overhead_wave(rng: Generator, body: Body, trunk: Any) -> tuple[Pose, Pose] | None:
    """Sample the two end poses of a two-arm wave whose hands meet overhead."""
    ring = sample_gesture(rng, body, trunk, "arms", str(rng.choice(STYLES["arms"])), "chest")
    if ring is None:
        return None
    arms = ring.arms.copy()
    arms[:, skeleton.WRIST] += body.scale * np.array(
        [rng.uniform(0.3, 0.5), rng.uniform(-0.35, -0.1), 0]
    )
    arms[:, skeleton.HAND_DIRECTION] = (0.6, 0.8, 0)
    return Pose(arms, trunk), ring


def _holds_gesture(actor: Actor, start_s: float) -> bool:
    """Check whether the actor remains in a gesture for longer than `MAXIMUM_TRANSIENT_S`."""
    run_s = 0.0
    for time in np.arange(max(start_s - 0.5, 0), actor.end_s, 1 / 30):
        posed_body = actor.compute_posed_body(float(time))
        pose_class = classify_pose(actor.body, posed_body.pose)
        shape = pose_class.shape if pose_class else "cross"
        run_s = (
            run_s + 1 / 30
            if pose_class or is_gesture_visible(shape, posed_body.starts, posed_body.ends, 6)
            else 0.0
        )
        if run_s > MAXIMUM_TRANSIENT_S[shape] + 1e-6:
            return True
    return bool(run_s)
