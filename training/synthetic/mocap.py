"""Motion capture, retargeted to the rendered bodies.

The file is an `.npz` of `points` (frames, 21, 3; int16 millimetres; y up; a body that faces +z has
its left at +x), `fps`, and for each clip `clip_names`, `frame_counts` and `descriptions`.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import (
    MIRROR,
    Pose,
    compute_shoulder_offset,
    normalize_vectors,
    sample_rest_pose,
)
from depthsign.training.synthetic.scene import PosedBody

_CHEST, _NECK, _HEAD, _HEAD_TOP = range(1, 5)
_SIDES = np.array([5, 13])
_SHOULDER, _ELBOW, _WRIST, _HAND, _HIP, _KNEE, _ANKLE, _TOE = range(8)
"""Offsets from a side's first joint."""
_LEFT, _UP = np.array([1.0, 0.0, 0.0]), np.array([0.0, 1.0, 0.0])
_HOLD_OUT_PERIOD = 10


@dataclass(frozen=True)
class MocapClip:
    """One recorded motion."""

    name: str
    description: str
    points_mm: Array
    """(frames, 21, 3)."""
    fps: float
    is_held_out: bool
    """True for every tenth clip, which the body network is not trained on."""

    @property
    def duration_s(self) -> float:
        """The time of the last frame."""
        return (len(self.points_mm) - 1) / self.fps

    def interpolate_points(self, time_s: float) -> Array:
        """Interpolate the joints with a Catmull-Rom spline.

        Args:
            time_s: Seconds from the first frame; clipped to the clip.

        Returns:
            (21, 3) metres.
        """
        index, t = divmod(min(max(time_s, 0), self.duration_s) * self.fps, 1)
        a, b, c, d = self.points_mm.take(np.arange(-1, 3) + int(index), 0, mode="clip") / 1000
        cubic, quadratic = 3 * (b - c) + d - a, 2 * a - 5 * b + 4 * c - d
        return b + 0.5 * t * (c - a + t * (quadratic + t * cubic))


def load_mocap_clips(path: Path) -> list[MocapClip]:
    """Load a motion capture file.

    Args:
        path: The `.npz` file.

    Returns:
        Its clips, in order.
    """
    with np.load(path) as stored:
        sequences = np.split(stored["points"], stored["frame_counts"].cumsum()[:-1])
        rows = zip(stored["clip_names"], stored["descriptions"], sequences, strict=True)
        fps = float(stored["fps"])
    return [
        MocapClip(str(name), str(description), points, fps, index % _HOLD_OUT_PERIOD == 0)
        for index, (name, description, points) in enumerate(rows)
    ]


def compute_heading(points: Array) -> float:
    """Compute the direction that the hips face, in radians about y, from (21, 3) joints."""
    x, _, z = np.subtract(*points[_SIDES + _HIP])
    return float(np.arctan2(-z, x))


def retarget_pose(body: Body, points: Array, hands: Pose) -> Pose:
    """Give a body the bone directions of one motion capture frame.

    Args:
        body: The body model.
        points: (21, 3) joints in metres.
        hands: A pose that supplies the fingers and palms, which the capture lacks.

    Returns:
        The pose, with the hips facing forward.
    """
    points = points @ skeleton.build_rotation(0.0, compute_heading(points), 0.0)
    hips, shoulders = points[_SIDES + _HIP], points[_SIDES + _SHOULDER]
    hip_axis = normalize_vectors(hips[0] - hips[1])
    shoulder_axis = normalize_vectors(shoulders[0] - shoulders[1])
    spine = normalize_vectors(points[_NECK] - hips.mean(axis=0))
    lower = normalize_vectors(points[_CHEST] - hips.mean(axis=0))
    upper = spine + 0.4 * normalize_vectors(points[_NECK] - points[_CHEST])
    head = normalize_vectors(points[_HEAD_TOP] - points[_NECK])
    directions = [
        *(
            (lower + t * (upper - lower), hip_axis + t * (shoulder_axis - hip_axis))
            for t in np.arange(4) / 3
        ),
        (upper + head, shoulder_axis),
        (head, shoulder_axis),
    ]
    rotations = [skeleton.align_axes(_UP, _LEFT, up, left) for up, left in directions]
    arms = hands.arms.copy()
    for side, (first_joint, first_bone) in enumerate(zip(_SIDES, skeleton.SIDES, strict=True)):
        joints = points[first_joint : first_joint + 8]
        thigh, calf = normalize_vectors(np.diff(joints[_HIP:_TOE], axis=0))
        knee_axis = np.cross(thigh, calf) + 0.4 * hip_axis
        rest = np.diff(body.heads[first_bone + skeleton.THIGH :][:3], axis=0)
        rotations.append(skeleton.align_axes(rest[0], _LEFT, thigh, knee_axis))
        rotations += [skeleton.align_axes(rest[1], _LEFT, calf, knee_axis)] * 2
        segments = normalize_vectors(np.diff(joints[:_HIP], axis=0)) @ rotations[skeleton.CHEST]
        _aim_arm(body, arms[side], segments * (MIRROR if side else 1))
    return Pose(arms, np.zeros(10), trunk_rotations=np.array(rotations))


def _aim_arm(body: Body, arm: Array, directions: Array) -> None:
    """Set `arm` from the (3, 3) unit directions of its upper arm, forearm and hand."""
    elbow = body.shoulder + directions[0] * body.upper_arm_m
    wrist = elbow + directions[1] * body.forearm_m
    arm[skeleton.SHRUG] = offset = compute_shoulder_offset(body, wrist)
    if wrist[2] > 0:  # a wider body than the actor's would swallow the hand
        wrist[2] = max(wrist[2], body.get_front_surface_z(wrist) + 0.02 - offset[2])
    arm[skeleton.WRIST] = wrist + offset
    arm[skeleton.ELBOW] = elbow + offset + (0.004, 0, -0.004)  # a straight arm needs a pole too
    arm[skeleton.HAND_DIRECTION] = directions[1] + directions[2]


@dataclass
class MocapActor:
    """A body that performs a clip. It can replace an `Actor` in a `Clip`."""

    body: Body
    clip: MocapClip
    floor_position: Array
    """(3,) level coordinates of the floor below the actor at `start_s`."""
    yaw: float
    """The direction faced at `start_s`, in radians; 0 faces the camera."""
    hands: Pose
    start_s: float = 0.0
    """The time in the clip at which the performance begins."""
    travel_scale: float = 1.0
    """Scales the horizontal path; 0 keeps the actor on one spot."""
    holds: list = field(default_factory=list)

    def compute_posed_body(self, time: float) -> PosedBody:
        """Pose the actor.

        Args:
            time: Seconds since `start_s`.

        Returns:
            The body in level coordinates.
        """
        first, points = (self.clip.interpolate_points(self.start_s + t) for t in (0, time))
        yaw = self.yaw + compute_heading(first)
        path = (points[0] - first[0]) * (1, 0, -1) * self.travel_scale
        position = self.floor_position + skeleton.build_rotation(0.0, yaw, 0.0) @ path
        pose = retarget_pose(self.body, points, self.hands)
        posed_body = PosedBody(self.body, pose, position, yaw - compute_heading(points))
        return posed_body.place_on_floor(position)


def sample_mocap_actor(
    rng: Generator, body: Body, clip: MocapClip, floor_position: Array, yaw: float
) -> MocapActor:
    """Create an actor with random relaxed hands; the arguments are `MocapActor`'s fields."""
    return MocapActor(body, clip, floor_position, yaw, sample_rest_pose(rng, body, np.zeros(10)))
