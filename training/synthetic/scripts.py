"""Short scripted clips of one adult in front of a level camera."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.boxes import compute_box_centre
from depthsign.training.synthetic.gestures import sample_gesture_at
from depthsign.training.synthetic.ground_truth import is_gesture_visible
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import Pose, sample_rest_pose, sample_trunk
from depthsign.training.synthetic.motion import Actor, Clip
from depthsign.training.synthetic.placement import is_in_front_of_trunk
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import sample_sensor

_STYLES = {
    "cross": ("forearms, in front", "wrists, in front", "wrists, on the chest"),
    "hands": ("round", "palms forward"),
    "arms": ("round",),
}


class ScriptedGesture(NamedTuple):
    """One gesture of a scripted clip."""

    shape: str
    right_m: float = 0.0
    down_m: float = 0.0
    """Offsets from the top of the sternum, in the camera's directions."""


def build_scripted_clip(
    seed: int,
    gestures: Sequence[ScriptedGesture],
    camera: str,
    fps: float,
    distance_m: float,
    *,
    hold_s: float = 1.3,
    camera_above_shoulders_m: float = 0.0,
    room: Room | None = None,
) -> Clip:
    """Build a clip of gestures made from one position, with the arms lowered between them.

    The sensor noise is low, so that the recording compresses well.

    Args:
        seed: The seed of the body, poses and noise.
        gestures: The gestures in order.
        camera: A key of `sensor.CAMERAS`.
        fps: The frame rate.
        distance_m: From the camera to the person.
        hold_s: How long each gesture is held.
        camera_above_shoulders_m: The camera's height relative to the shoulders.
        room: The background; empty if None.

    Returns:
        The clip.
    """
    rng = np.random.default_rng(seed)
    sensor = sample_sensor(rng, camera)
    sensor = replace(
        sensor,
        noise=0.1 * sensor.disparity_step,
        dropout_threshold=6,
        edge_jitter_px=0.5 * sensor.width / 640,
    )
    scene = Scene(sensor, np.eye(3), room or Room([], []))
    body = sample_body(rng, "medium", "sleeves")
    rest = sample_rest_pose(rng, body, sample_trunk(rng) / 2)
    posed_body = PosedBody(body, rest, np.array([0, camera_above_shoulders_m, distance_m]), 0.0)
    actor = Actor.from_posed_body(rng, posed_body, rest)
    actor.append_move(rest, 0.2)
    for gesture in gestures:
        actor.append_move(
            _sample_closest_pose(rng, scene, posed_body, gesture), 0.5, hold_s, gesture.shape
        )
        actor.append_move(rest, 0.45, 0.1)
    return Clip(scene, [actor], fps, actor.end_s + 0.2, seed)


def _sample_closest_pose(
    rng: Generator, scene: Scene, posed_body: PosedBody, gesture: ScriptedGesture
) -> Pose:
    """Sample 300 poses, and select the one whose box is closest to the gesture's position."""
    target_px = scene.project_points(
        posed_body.origin + np.array([gesture.right_m, gesture.down_m, -0.3])
    )

    def compute_error_px(pose: Pose) -> float:
        box = scene.compute_gesture_box(
            PosedBody(posed_body.body, pose, posed_body.origin, 0.0), gesture.shape
        )
        return float(np.linalg.norm(compute_box_centre(box) - target_px))

    trunk = posed_body.pose.trunk.copy()  # the trunk twists and leans towards the gesture
    trunk[[skeleton.TWIST, skeleton.SWAY]] += gesture.right_m * np.array([0.8, -0.3])
    candidates = (
        sample_gesture_at(
            rng,
            posed_body.body,
            trunk,
            gesture.shape,
            str(rng.choice(_STYLES[gesture.shape])),
            rng.normal((0.6 * gesture.right_m, -gesture.down_m, 0), (0.04, 0.04, 0)),
        )
        for _ in range(300)
    )
    posed_bodies = (
        PosedBody(posed_body.body, pose, posed_body.origin, 0.0) for pose in candidates if pose
    )
    visible = [
        candidate
        for candidate in posed_bodies
        if is_gesture_visible(gesture.shape, candidate.starts, candidate.ends, -5)
    ]
    poses = [
        candidate.pose for candidate in visible if is_in_front_of_trunk(candidate, gesture.shape)
    ]
    return poses[0] if gesture.shape == "arms" else min(poses, key=compute_error_px)
