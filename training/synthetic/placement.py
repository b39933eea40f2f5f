"""Positions a person, a camera and a room so that the camera has a specified view."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from depthsign.detect.frame import Frame
from depthsign.training.synthetic.ground_truth import INDEX_TIP, THUMB_TIP, get_box_joints
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body, get_trunk_vertex_indices
from depthsign.training.synthetic.human.pose import Pose
from depthsign.training.synthetic.room import Room, create_solid, sample_room
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import Sensor

_EMPTY_ROOM = Room([], [])


@dataclass(frozen=True)
class View:
    """The camera's view of a person. Angles are in degrees."""

    distance_m: float
    image_position: tuple[float, float]
    """The gesture's centre in normalized image coordinates."""
    roll: float = 0.0
    pitch: float = 0.0
    """Positive upwards."""
    yaw: float = 0.0
    """The person's rotation; 0 faces the camera."""


def position_body(
    body: Body, pose: Pose, shape: str, sensor: Sensor, view: View
) -> tuple[Scene, PosedBody]:
    """Position a body so that its gesture is at the view's image position and distance.

    Args:
        body: The body model.
        pose: Its pose.
        shape: "cross", "hands" or "arms".
        sensor: The camera.
        view: The target view.

    Returns:
        A scene with an empty room, and the posed body.
    """
    camera_rotation = (
        skeleton.build_rotation(np.radians(view.pitch), 0.0, np.radians(view.roll))
    ).T
    ray = (np.array(view.image_position) - 0.5) * (sensor.width, sensor.height) / sensor.focal
    target = camera_rotation.T @ np.append(ray, 1) * view.distance_m
    yaw = np.arctan2(target[0], target[2]) + np.radians(view.yaw)
    posed_body = PosedBody(body, pose, np.zeros(3), yaw)
    joints, _ = get_box_joints(shape, posed_body.starts, posed_body.ends)
    origin = target - (joints.min(axis=0) + joints.max(axis=0)) / 2
    return Scene(sensor, camera_rotation, _EMPTY_ROOM), PosedBody(body, pose, origin, yaw)


def compute_elevation_deg(posed_body: PosedBody) -> float:
    """Compute the elevation angle from the camera to the shoulders.

    Args:
        posed_body: The person.

    Returns:
        Degrees; positive if the shoulders are above the camera.
    """
    x, y, z = posed_body.origin
    return float(np.degrees(np.arctan2(-y, np.hypot(x, z))))


def compute_floor_y(posed_body: PosedBody) -> float:
    """Compute the level of the floor on which a person stands.

    Args:
        posed_body: The person.

    Returns:
        Metres below the camera.
    """
    return float(posed_body.ends[:, 1].max()) + 0.02


def is_in_view(scene: Scene, posed_body: PosedBody, shape: str, overhang: float = 0.0) -> bool:
    """Check that a gesture's box is inside the image.

    Args:
        scene: The camera and the room.
        posed_body: The person.
        shape: "cross", "hands" or "arms".
        overhang: The fraction of the box's width or height that may be outside.

    Returns:
        Whether the box fits.
    """
    x, y, width, height = scene.compute_gesture_box(posed_body, shape)
    fits_horizontally = -overhang * width <= x <= scene.sensor.width - (1 - overhang) * width
    return (
        fits_horizontally
        and -overhang * height <= y <= scene.sensor.height - (1 - overhang) * height
    )


def is_unoccluded(scene: Scene, posed_body: PosedBody, shape: str, frame: Frame) -> bool:
    """Check that no other person or object occludes a gesture.

    Args:
        scene: The camera and the room.
        posed_body: The person.
        shape: "cross", "hands" or "arms".
        frame: The rendered frame.

    Returns:
        Whether no joint of the gesture is occluded.
    """
    joints = get_box_joints(shape, posed_body.starts, posed_body.ends)[0] @ scene.camera_rotation.T
    last = np.array(frame.depth.shape[::-1]) - 1
    columns, rows = scene.project_points(joints).astype(int).clip(0, last).T
    measured_m = frame.depth[rows, columns] / 1000
    return not ((measured_m > 0) & (measured_m < joints[:, 2].min() - 0.12)).any()


def is_in_front_of_trunk(posed_body: PosedBody, shape: str) -> bool:
    """Check that a person's own trunk and head do not occlude their gesture.

    Args:
        posed_body: The person.
        shape: "cross", "hands" or "arms".

    Returns:
        Whether the forearms or fingers that form `shape` are unoccluded.
    """
    sides = np.array(skeleton.SIDES)
    elbows, wrists = (
        posed_body.starts[sides + skeleton.FOREARM],
        posed_body.ends[sides + skeleton.FOREARM],
    )
    if shape == "hands":
        tips = posed_body.ends[np.r_[sides + INDEX_TIP, sides + THUMB_TIP]]
        points = np.r_[tips, posed_body.starts[sides + skeleton.INDEX_BASE]]
    else:
        points = np.concatenate(
            [elbows + fraction * (wrists - elbows) for fraction in (0.45, 0.7, 1)]
        )
    trunk, distances_m = (
        posed_body.vertices[get_trunk_vertex_indices()],
        np.linalg.norm(points, axis=1),
    )
    along_m = trunk @ (points.T / distances_m)
    on_ray = (trunk**2).sum(axis=1)[:, None] - along_m**2 < 0.018**2
    return not (on_ray & (along_m < distances_m)).any()


def compute_ring_width_px(scene: Scene, posed_body: PosedBody) -> float:
    """Compute the projected width of a two-hand ring.

    Args:
        scene: The camera and the room.
        posed_body: The person.

    Returns:
        Pixels across the backs of the hands.
    """
    knuckles = (
        posed_body.starts[np.array(skeleton.SIDES) + skeleton.INDEX_BASE] @ scene.camera_rotation.T
    )
    width_px = np.linalg.norm(np.subtract(*scene.project_points(knuckles)))
    return float(width_px + 0.04 * scene.sensor.focal / knuckles[0, 2])


def add_room(
    rng: Generator, scene: Scene, posed_body: PosedBody, wall_close: bool, furniture_count: int
) -> Scene:
    """Sample a room around a person, with a chair and sometimes a table if they are seated.

    Args:
        rng: The random generator.
        scene: Supplies the sensor and its rotation.
        posed_body: The person.
        wall_close: Whether the rear wall is within 0.2 m of the person's back.
        furniture_count: The number of pieces of furniture.

    Returns:
        A new scene.
    """
    back = posed_body.origin + np.array([0, 0, 0.1 * posed_body.body.scale])
    room = sample_room(
        rng,
        back,
        compute_floor_y(posed_body),
        rng.uniform(0, 0.2) if wall_close else None,
        furniture_count,
    )
    if posed_body.pose.trunk[skeleton.HIP_L] > 1:
        rotation, hips = skeleton.build_rotation(0.0, posed_body.yaw, 0.0), posed_body.starts[0]
        chair_back = np.array([rng.uniform(0.2, 0.6), rng.uniform(0.2, 0.4), 0.03])
        room.solids.append(
            create_solid("box", chair_back, hips + rotation @ (0, -0.2, 0.19), rotation)
        )
        if rng.random() < 0.4 and hips[1] > 0.3:
            table = np.array([0.6, 0.015, 0.25])
            room.solids.append(
                create_solid("box", table, hips + rotation @ (0, -0.08, -0.5), rotation)
            )
    return Scene(scene.sensor, scene.camera_rotation, room)
