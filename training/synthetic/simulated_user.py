"""Gestures other than X and O, and a rendered user who follows the prompts of `teach`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from depthsign.detect.person import KEYPOINT_INDEX
from depthsign.training.labels import NEGATIVE_LABEL
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body, sample_body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import (
    Pose,
    compute_shoulder_offset,
    normalize_vectors,
    sample_arm,
    sample_hanging_arm,
    sample_rest_pose,
    sample_trunk,
)
from depthsign.training.synthetic.motion import Actor, Clip
from depthsign.training.synthetic.negative_poses import sample_activity
from depthsign.training.synthetic.placement import View, add_room, is_in_view, position_body
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody, Scene
from depthsign.training.synthetic.sensor import sample_sensor

POSE_NAMES = ("T", "raised", "hips")
"""The held poses. The one movement is "swipe", with the right hand towards the left."""
FPS = 15
_ARM_DIRECTIONS: dict[str, list[tuple[float, float, float]]] = {
    "T": [(1, 0, 0.05), (1, 0, 0.05)],
    "raised": [(0.15, 1, 0.1)],
}
"""The direction of each straight arm: outwards, up and forward. Any other arm hangs."""
_SWIPE_DIRECTIONS = ((0.7, 0, 0.6), (-0.6, 0, 0.8))
_NEAR_ANGLE_DEG, _NEAR_HIP_M = 25, 0.1
_NEAR_MISSES = ("cheer", "two-arm wave", "wave", "point", "hands on the head", "arms out")
_POSITIONS_M = ((0, 2.3), (0.3, 2.3), (0.1, 2.0), (-0.3, 2.2), (-0.2, 3.0), (0, 2.6))
_REACTION_S = 0.5
_WRISTS = [KEYPOINT_INDEX["left_wrist"], KEYPOINT_INDEX["right_wrist"]]


def simulate_teaching_session(
    rng: Generator, name: str, prompts: Sequence[tuple[str, float, str]], camera: str = "640x480"
) -> Clip:
    """Animate an adult who follows the prompts half a second late.

    Args:
        rng: The random generator.
        name: One of `POSE_NAMES`, or "swipe".
        prompts: The text, seconds and label of each prompt of `teach`.
        camera: The sensor's resolution.

    Returns:
        The clip.
    """
    body, trunk = sample_body(rng, "medium", "sleeves"), sample_trunk(rng)
    start = PosedBody(body, sample_rest_pose(rng, body, trunk), np.array([0, -0.1, 2.4]), 0.0)
    furthest = PosedBody(body, start.pose, np.array([0, -0.1, 3.2]), 0.0)
    scene = Scene(sample_sensor(rng, camera), np.eye(3), Room([], []))
    scene = add_room(rng, scene, furthest, False, 5)
    actor = Actor.from_posed_body(rng, start, start.pose)
    user = _WalkingActor(**vars(actor), waypoints=[(0, 0, 2.4, 0)])

    def wait_until(time_s: float) -> None:
        user.append_move(user.keyframes[-1][1], max(time_s - user.end_s, 0.01))

    now_s = 0.0
    for index, (text, seconds, label) in enumerate(prompts):
        precedes_take = [prompt[2] for prompt in prompts[index + 2 : index + 3]] == [name]
        if precedes_take or label == NEGATIVE_LABEL:
            position_m = _POSITIONS_M[len(user.waypoints) // 2 % len(_POSITIONS_M)]
            user.waypoints.append((now_s + _REACTION_S, *user.waypoints[-1][1:]))
            user.waypoints.append((now_s + seconds, *position_m, rng.normal(0, 0.15)))
        if label == name:
            wait_until(now_s + _REACTION_S)
            _append_gesture(rng, user, name, sample_trunk(rng), 0.7, seconds - 0.7)
            user.append_move(sample_rest_pose(rng, body, trunk), 0.7, 0.1)
        if label == NEGATIVE_LABEL:
            wait_until(now_s)
        while label == NEGATIVE_LABEL and user.end_s < now_s + seconds:
            kind = str(rng.choice(_NEAR_MISSES)) if "nearly" in text else None
            poses = sample_activity(rng, body, trunk, kind)[1:]
            moves = pairwise([user.keyframes[-1][1], *poses])
            visited = (a.interpolate_to(b, t) for a, b in moves for t in (0.25, 0.5, 0.75, 1))
            if not any(_resembles_pose(body, pose, name) for pose in visited):
                for pose in poses:
                    user.append_move(pose, 0.5)
        now_s += seconds
    return Clip(scene, [user], FPS, now_s + 0.2, int(rng.integers(1 << 31)))


def simulate_pose_trial(rng: Generator, name: str) -> Clip:
    """Animate a child or an adult who holds a pose for a second, 1.2 to 3.5 m away.

    The wrists are inside the image, and no wall or furniture hides them.

    Args:
        rng: The random generator.
        name: One of `POSE_NAMES`.

    Returns:
        The clip.
    """
    while True:
        body = sample_body(rng)
        pose = _sample_held_pose(rng, body, sample_trunk(rng), name)
        angles_deg = rng.uniform(-1, 1, 3) * (8, 10, 15)
        view = View(rng.uniform(1.2, 3.5), tuple(rng.uniform(0.25, 0.75, 2)), *angles_deg)
        scene, posed_body = position_body(body, pose, "cross", sample_sensor(rng), view)
        scene = add_room(rng, scene, posed_body, rng.random() < 0.25, int(rng.integers(2, 9)))
        if is_in_view(scene, posed_body, "cross") and _are_arms_visible(scene, posed_body):
            break
    actor = Actor.from_posed_body(rng, posed_body, sample_rest_pose(rng, body, pose.trunk))
    actor.append_move(pose, 0.3, 1.0)
    return Clip(scene, [actor], FPS, actor.end_s, int(rng.integers(1 << 31)))


def is_near_pose(clip: Clip, name: str, time_s: float) -> bool:
    """Check whether an event at `time_s` is justified.

    Args:
        clip: Any clip.
        name: One of `POSE_NAMES`.
        time_s: A time in the clip.

    Returns:
        Whether, in the last 0.4 s, anyone had the pose's arms within 25° of it, or for "hips" both
        wrists within 0.1 m of it.
    """
    return any(
        _resembles_pose(actor.body, actor.compute_posed_body(max(time_s - delay_s, 0)).pose, name)
        for delay_s in (0, 0.2, 0.4)
        for actor in clip.actors
    )


@dataclass
class _WalkingActor(Actor):
    waypoints: list[tuple[float, ...]] = field(default_factory=list)
    """(time, x, z, yaw), in order of time."""

    def compute_posed_body(self, time: float) -> PosedBody:
        times, *columns = np.array(self.waypoints).T
        x, z, yaw = (float(np.interp(time, times, column)) for column in columns)
        pose = super().compute_posed_body(time).pose
        return PosedBody(self.body, pose, np.r_[x, self.origin[1], z], yaw)


def _are_arms_visible(scene: Scene, posed_body: PosedBody) -> bool:
    wrists = posed_body.keypoints[_WRISTS] @ scene.camera_rotation.T
    columns, rows = scene.project_points(wrists).astype(int).T
    room = scene.render_inverse_depth([])
    is_inside = (rows >= 0) & (rows < room.shape[0]) & (columns >= 0) & (columns < room.shape[1])
    return bool(is_inside.all() and (room[rows, columns] < 1 / wrists[:, 2]).all())


def _append_gesture(
    rng: Generator, actor: Actor, name: str, trunk: Array, move_s: float, hold_s: float
) -> None:
    if name in POSE_NAMES:
        actor.append_move(_sample_held_pose(rng, actor.body, trunk, name), move_s, hold_s)
        return
    left_arm = actor.keyframes[-1][1].arms[0]
    for direction in _SWIPE_DIRECTIONS:
        right_arm = _sample_straight_arm(rng, actor.body, direction)
        actor.append_move(Pose(np.array([left_arm, right_arm]), trunk), rng.uniform(0.45, move_s))


def _sample_held_pose(rng: Generator, body: Body, trunk: Array, name: str) -> Pose:
    if name == "hips":
        return sample_activity(rng, body, trunk, "hands on hips")[1]
    arms = [_sample_straight_arm(rng, body, direction) for direction in _ARM_DIRECTIONS[name]]
    arms += [sample_hanging_arm(rng, body) for _ in range(2 - len(arms))]
    return Pose(rng.permutation(arms), trunk)


def _sample_straight_arm(rng: Generator, body: Body, direction: Sequence[float]) -> Array:
    length_m = (body.upper_arm_m + body.forearm_m) * rng.uniform(0.96, 1)
    wrist = body.shoulder + length_m * normalize_vectors(direction + rng.normal(0, 0.08, 3))
    return sample_arm(rng, body, wrist + compute_shoulder_offset(body, wrist), grip="flat")


def _resembles_pose(body: Body, pose: Pose, name: str) -> bool:
    """Compare only the arms that the pose specifies. No static pose resembles a movement."""
    wrists = pose.arms[:, skeleton.WRIST]
    if name == "hips":
        distances_m = np.linalg.norm(wrists - body.find_hip_wrist(), axis=1)
        return bool(distances_m.max() < _NEAR_HIP_M * body.scale)
    if not (directions := _ARM_DIRECTIONS.get(name)):
        return False
    cosines = normalize_vectors(wrists - body.shoulder) @ normalize_vectors(directions[0])
    return bool((cosines >= np.cos(np.radians(_NEAR_ANGLE_DEG))).sum() >= len(directions))
