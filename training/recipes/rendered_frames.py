"""Single rendered frames to train `xo` on, cropped to the region around the arms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from depthsign.detect.body.camera import Camera
from depthsign.detect.frame import Frame
from depthsign.training.depth.examples import Example
from depthsign.training.synthetic.crowds import sample_crowd
from depthsign.training.synthetic.gestures import LOCATIONS, STYLES, sample_gesture
from depthsign.training.synthetic.ground_truth import (
    classify_pose,
    compute_anchor_points,
    is_gesture_visible,
)
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.accessories import ACCESSORY_KINDS, add_accessory
from depthsign.training.synthetic.human.body import Body, sample_body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import Pose, sample_rest_pose, sample_trunk
from depthsign.training.synthetic.mocap import MocapClip, retarget_pose
from depthsign.training.synthetic.negative_poses import sample_activity
from depthsign.training.synthetic.placement import (
    View,
    add_room,
    compute_elevation_deg,
    compute_ring_width_px,
    is_in_front_of_trunk,
    is_in_view,
    is_unoccluded,
    position_body,
)
from depthsign.training.synthetic.scene import PosedBody, Scene, Viewport
from depthsign.training.synthetic.sensor import (
    SENSOR_KINDS,
    Sensor,
    orbit_camera,
    sample_sensor_of_kind,
)

_CROP_RADII_M = {"cross": 0.5, "hands": 0.38, "arms": 0.62}
"""How far to each side of a gesture the scene is rendered."""
_MIN_RING_PX = 44
_BODY_SEED, _BODY_POOL_SIZE = 0xB0D1, 1000
_STEEP_VIEW_PROBABILITY = 0.3
_WORN_ACCESSORIES = tuple(kind for kind in ACCESSORY_KINDS if kind != "held object")


def render_gesture_examples(rng: Generator, shape: str) -> list[Example]:
    """Render a person who makes a gesture, somewhat beyond the documented limits.

    Args:
        rng: The random generator.
        shape: "cross", "hands" or "arms".

    Returns:
        The example and its mirror image.
    """
    is_steep = rng.random() < _STEEP_VIEW_PROBABILITY
    while True:
        body = _sample_dressed_body(rng, _WORN_ACCESSORIES)
        trunk = sample_trunk(rng, seated=rng.random() < 0.2)
        style, location = str(rng.choice(STYLES[shape])), str(rng.choice([*LOCATIONS, "chest"]))
        pose = sample_gesture(rng, body, trunk, shape, style, location)
        if pose and (positioned := _position_gesture(rng, body, pose, shape, is_steep)):
            break
    scene, person = positioned
    to_camera = scene.camera_rotation.T
    anchors = compute_anchor_points(shape, person.starts @ to_camera, person.ends @ to_camera)
    top_px = 0
    if shape == "arms" and rng.random() < 0.3:  # raised hands often touch the top of the image
        _, y, _, height = scene.compute_gesture_box(person, shape)
        top_px = int(y + rng.uniform(-0.03, 0.12) * height)
    radius_m = _CROP_RADII_M[shape]
    scene, frame = _render_crop(rng, scene, person, anchors.mean(axis=0), radius_m, top_px)
    if not is_unoccluded(scene, person, shape, frame):
        return render_gesture_examples(rng, shape)
    box = scene.compute_gesture_box(person, shape)
    plain, mirrored = (
        Example(frame, box, tuple(scene.project_points(anchor)), anchor[2]) for anchor in anchors
    )
    return [plain, mirrored.flip_horizontally()]


def sample_negative_pose(rng: Generator, body: Body, kind: str | None = None) -> Pose:
    """Sample a moment of an activity, or of a transition between two.

    Args:
        rng: The random generator.
        body: The body model.
        kind: The activity; random if None.

    Returns:
        A pose that is not a gesture.
    """
    trunk = sample_trunk(rng, seated=rng.random() < 0.2)
    if rng.random() < 0.15:
        trunk[: skeleton.LOOK] += rng.normal((0.3, 0, 0), (0.3, 0.2, 0.3))
    _, first, second = sample_activity(rng, body, trunk, kind)
    pose = first.interpolate_to(second, rng.random() ** 2)
    if rng.random() < 0.2:
        pose = pose.interpolate_to(sample_activity(rng, body, trunk)[1], rng.uniform(0, 0.5))
    elif rng.random() < 0.15:
        pose = _sample_gesture_exit(rng, body, pose)
    return first if classify_pose(body, pose) else pose


def render_negative_frame(
    rng: Generator,
    kind: str | None = None,
    clips: Sequence[MocapClip] = (),
    is_holding: bool = False,
) -> Frame:
    """Render a person who makes no gesture, from any side, and often at the image's edge.

    Args:
        rng: The random generator.
        kind: The activity; random if None.
        clips: If given, the pose is a frame of this motion capture.
        is_holding: Whether the person always has an object in one hand, rather than sometimes.

    Returns:
        The frame.
    """
    body = _sample_dressed_body(rng, ACCESSORY_KINDS)
    if is_holding or rng.random() < 0.15:
        body = add_accessory(rng, body, "held object")
    pose = sample_negative_pose(rng, body, kind)
    if clips:
        durations_s = np.array([clip.duration_s for clip in clips])
        clip = clips[rng.choice(len(clips), p=durations_s / durations_s.sum())]
        pose = retarget_pose(body, clip.interpolate_points(rng.uniform(0, clip.duration_s)), pose)
    distance_m = rng.uniform(0.7, 2.2) if rng.random() < 0.4 else rng.uniform(0.8, 4)
    view = _sample_view(rng, distance_m, rng.random() < _STEEP_VIEW_PROBABILITY)
    yaw = rng.uniform(-180, 180) if rng.random() < 0.2 else 1.4 * view.yaw
    view = replace(view, yaw=yaw, image_position=tuple(rng.beta(0.75, 0.75, 2)))
    scene, person = position_body(body, pose, "cross", _sample_sensor(rng), view)
    if _resembles_gesture(person):
        return render_negative_frame(rng, kind, clips, is_holding)
    hands = person.starts[np.array(skeleton.SIDES) + skeleton.HAND].mean(axis=0)
    centre = scene.camera_rotation @ (person.origin + hands) / 2
    return _render_crop(rng, scene, person, centre, 0.66)[1]


def render_crowd_frame(rng: Generator, clips: Sequence[MocapClip]) -> Frame:
    """Render a whole furnished room with up to four people, of whom none makes a gesture."""
    scene, people, *_ = sample_crowd(rng, clips, int(rng.integers(5)), _BODY_SEED)
    return scene.render(rng, [person for person in people if not _resembles_gesture(person)])


def _resembles_gesture(person: PosedBody) -> bool:
    """Forearms that are not crossed can still project as an X."""
    is_projected_cross = is_gesture_visible("cross", person.starts, person.ends, tolerance_deg=6)
    return is_projected_cross or classify_pose(person.body, person.pose) is not None


def _sample_gesture_exit(rng: Generator, body: Body, target: Pose) -> Pose:
    """Sample a pose between a gesture and `target`, just after it ceases to be the gesture."""
    shape = str(rng.choice(["cross", "cross", "cross", "hands", "arms"]))
    style, location = str(rng.choice(STYLES[shape])), str(rng.choice(list(LOCATIONS)))
    if start := sample_gesture(rng, body, target.trunk, shape, style, location):
        for fraction in (0.15, 0.3, 0.5):
            if not classify_pose(body, start.interpolate_to(target, fraction)):
                return start.interpolate_to(target, fraction + rng.uniform(0.05, 0.2))
    return target


def _sample_dressed_body(rng: Generator, accessory_kinds: Sequence[str]) -> Body:
    body = _get_pooled_body(int(rng.integers(_BODY_POOL_SIZE)))
    if rng.random() < 0.25:
        body = add_accessory(rng, body, str(rng.choice(accessory_kinds)))
    return body


@lru_cache(_BODY_POOL_SIZE)
def _get_pooled_body(index: int) -> Body:
    return sample_body(np.random.default_rng([_BODY_SEED, index]))


def _sample_sensor(rng: Generator) -> Sensor:
    """Any technology. A fifth get severe patches or waves, whatever is typical of theirs."""
    sensor = sample_sensor_of_kind(rng, str(rng.choice(SENSOR_KINDS, p=(0.6, 0.22, 0.18))))
    if rng.random() < 0.12:
        sensor = replace(sensor, patch_fraction=rng.uniform(0.1, 0.25))
    if rng.random() < 0.08:
        sensor = replace(sensor, wave_noise=rng.uniform(0.002, 0.007))
    return sensor


def _sample_view(rng: Generator, distance_m: float, is_steep: bool) -> View:
    roll, pitch, yaw = rng.uniform(-1, 1, 3) * (24, 24, 36) * rng.choice([0.3, 1, 1], 3)
    if is_steep:
        roll, pitch = roll / 3, rng.uniform(-50, -25)
    x, y = rng.uniform(0.08, 0.92, 2)
    return View(distance_m, (x, y), roll, pitch, yaw)


def _position_gesture(
    rng: Generator, body: Body, pose: Pose, shape: str, is_steep: bool
) -> tuple[Scene, PosedBody] | None:
    for _ in range(20):
        sensor = _sample_sensor(rng)
        far_m = sensor.focal / 240 if shape == "hands" else 3.8
        view = _sample_view(rng, rng.uniform(0.6, far_m), is_steep)
        scene, person = position_body(body, pose, shape, sensor, view)
        if (
            -50 <= compute_elevation_deg(person) <= 32
            and is_in_view(scene, person, shape, 0.06)
            and (shape != "hands" or compute_ring_width_px(scene, person) >= _MIN_RING_PX)
            and is_gesture_visible(shape, person.starts, person.ends, 12 if is_steep else 6)
            and is_in_front_of_trunk(person, shape)
        ):
            return scene, person
    return None


def _render_crop(
    rng: Generator, scene: Scene, person: PosedBody, centre: Array, radius_m: float, top_px: int = 0
) -> tuple[Scene, Frame]:
    """Render around a point in the camera's frame, with a room and sometimes a bystander."""
    if has_room := rng.random() < 0.7:  # the rest simulate cameras that remove the background
        scene = add_room(rng, scene, person, rng.random() < 0.35, 1)
    people = [person]
    if rng.random() < 0.22:
        body, trunk = _sample_dressed_body(rng, ACCESSORY_KINDS), sample_trunk(rng)
        offset = rng.uniform((0.25, -0.4, -0.4), (0.8, 0.4, 0.6)) * (int(rng.choice([-1, 1])), 1, 1)
        is_resting = rng.random() < 0.2
        pose = (
            sample_rest_pose(rng, body, trunk)
            if is_resting
            else sample_activity(rng, body, trunk)[1]
        )
        people.append(PosedBody(body, pose, person.origin + offset, rng.normal(person.yaw, 0.7)))
    size = np.array([scene.sensor.width, scene.sensor.height])
    centre_px = scene.project_points(centre)
    radius_px = radius_m * scene.sensor.focal / max(centre[2], 0.5)
    start = (centre_px - radius_px).clip((0, max(top_px, 0)), size - 16).astype(int)
    end = (centre_px + radius_px).clip(start + 16, size).astype(int)
    scene = replace(scene, crop=Viewport(*start.tolist(), *(end - start).tolist()))
    frame = scene.render(rng, people)
    pitch = np.arcsin(scene.camera_rotation[2, 1])
    if not has_room and pitch > np.radians(24) and rng.random() < 0.8:
        frame = _remove_upward_surfaces(frame, centre, pitch)
    return scene, frame


def _remove_upward_surfaces(frame: Frame, pivot: Array, pitch: float) -> Frame:
    """Keep what a level camera would also see, as in depth that was reprojected from one."""
    camera, rotation = Camera.from_frame(frame), skeleton.build_rotation(-pitch, 0.0, 0.0)
    level_mm = orbit_camera(frame.depth, camera, pivot, rotation)
    return frame.replace(depth_mm=orbit_camera(level_mm, camera, pivot, rotation.T))
