"""Samples poses that show an X or an O, in many styles.

The style and location are sampled first, and only the remaining parameters are rejection-sampled.
Styles with a low acceptance rate, such as arms held far forward, are therefore as frequent as the
others.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.ground_truth import INDEX_TIP, THUMB_TIP, PoseClass, classify_pose
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import (
    MIRROR,
    Pose,
    compute_shoulder_offset,
    normalize_vectors,
    sample_arm,
)

STYLES = {
    "cross": tuple(
        f"{crossing_part}, {reach}"
        for crossing_part in ("forearms", "wrists")
        for reach in ("on the chest", "in front", "at arm's length")
    ),
    "hands": ("round", "flat", "wide", "palms forward", "fingers fanned"),
    "arms": ("round", "tall"),
}
LOCATIONS = {
    # Ranges of sideways and upward offset from between the shoulders, for an adult, in metres.
    "chest": ((0.0, 0.07), (-0.22, 0.02)),
    "side": ((0.1, 0.28), (-0.2, 0.15)),
    "head": ((0.0, 0.12), (0.03, 0.26)),
}


def sample_gesture(
    rng: Generator, body: Body, trunk: Array, shape: str, style: str, location: str
) -> Pose | None:
    """Sample a pose that shows a shape unambiguously.

    Args:
        rng: The random generator.
        body: The body model.
        trunk: (10,) trunk angles in radians; see `skeleton`.
        shape: "cross", "hands" or "arms".
        style: One of `STYLES[shape]`.
        location: A key of `LOCATIONS`.

    Returns:
        The pose, or None after 25 rejected samples.
    """
    x_range, up = LOCATIONS[location]
    for _ in range(25):
        position = body.scale * np.array([rng.uniform(*x_range), rng.uniform(*up), 0.0])
        if (pose := sample_gesture_at(rng, body, trunk, shape, style, position)) is not None:
            return pose.swap_arms() if rng.random() < 0.5 else pose
    return None


def sample_gesture_at(
    rng: Generator, body: Body, trunk: Array, shape: str, style: str, position: Array
) -> Pose | None:
    """Make one attempt to sample a shape in front of a point on the body.

    Args:
        rng: The random generator.
        body: The body model.
        trunk: (10,) trunk angles in radians; see `skeleton`.
        shape: "cross", "hands" or "arms".
        style: One of `STYLES[shape]`.
        position: (3,) metres in the chest's frame.

    Returns:
        The pose, or None if the sample does not show `shape` unambiguously.
    """
    arms = _ARM_SAMPLERS[shape](rng, body, style, position)
    pose = None if arms is None else Pose(np.array(arms), trunk)
    return pose if pose and classify_pose(body, pose) == PoseClass(shape, True) else None


def _sample_cross(rng: Generator, body: Body, style: str, position: Array) -> list[Array] | None:
    crossing_part, reach = style.split(", ")
    clearance_range_m = {"on the chest": (0.02, 0.06), "in front": (0.06, 0.17)}.get(
        reach, (0.17, 0.36)
    )
    chest_z = body.get_front_surface_z(
        np.array([(0.0, min(position[1], -0.08)), position[:2]])
    ).max()
    position = position + np.array([0, 0, chest_z + rng.uniform(*clearance_range_m) * body.scale])
    fraction = rng.uniform(0.45, 0.8) if crossing_part == "forearms" else rng.uniform(0.8, 1.02)
    slope = rng.uniform(22, 63)
    grip = str(rng.choice(["flat", "flat", "relaxed", "fist", "fist"]))
    palm = [(0, 0, -1), (0, 0, -1), (0, 0, 1), (-0.7, -0.7, 0), None][rng.integers(5)]
    if reach == "on the chest":
        palm = (0, 0, -1)
    separation_m = rng.uniform(0.035, 0.065) + rng.exponential(0.008)
    arms = []
    for point, offset_m in zip(
        (position, position * MIRROR), rng.permutation([0, separation_m]), strict=True
    ):
        point = point + np.array([0, 0, offset_m])
        forearm = _sample_forearm(
            rng, body, point, fraction + rng.normal(0, 0.06), slope + rng.normal(0, 6), reach
        )
        if forearm is None:
            return None
        elbow, wrist = forearm
        hand_direction = normalize_vectors(wrist - elbow)
        if reach == "on the chest":
            hand_direction[2] = rng.uniform(-0.45, 0.0)  # the hands lie back against the shoulders
        else:
            hand_direction += (0, rng.uniform(0, 0.3), -rng.uniform(0, 0.5) * hand_direction[2])
        arms.append(
            sample_arm(
                rng, body, wrist, elbow, hand_direction=hand_direction, palm_normal=palm, grip=grip
            )
        )
    return arms


def _sample_forearm(
    rng: Generator, body: Body, point: Array, fraction: float, slope_deg: float, reach: str
) -> tuple[Array, Array] | None:
    """Sample an elbow and a wrist whose forearm passes through `point` at about `slope_deg`."""
    shoulder = body.shoulder + compute_shoulder_offset(body, point)
    slopes = np.radians(slope_deg + rng.normal(0, 6, 96))
    forward = rng.uniform(-0.25, 0.75 if reach == "on the chest" else 1.05, 96)
    planar_lengths = np.cos(forward)
    directions = np.stack(
        [-np.cos(slopes) * planar_lengths, np.sin(slopes) * planar_lengths, np.sin(forward)], axis=1
    )
    elbows = point - directions * fraction * body.forearm_m
    wrists = elbows + directions * body.forearm_m
    error_m = abs(np.linalg.norm(elbows - shoulder, axis=1) - body.upper_arm_m)
    for points in (elbows, (elbows + wrists) / 2, wrists):
        error_m += np.maximum(body.get_front_surface_z(points) + 0.005 - points[:, 2], 0)
    best = error_m.argmin()
    return (elbows[best], wrists[best]) if error_m[best] < 0.012 else None


def _sample_hand_ring(
    rng: Generator, body: Body, style: str, position: Array
) -> list[Array] | None:
    position = position + np.array(
        [0, 0, body.get_front_surface_z(np.array([0, -0.1])) + rng.uniform(0.1, 0.36) * body.scale]
    )
    curl, thumb, extra_flexion = {
        "round": ((0.28, 0.62, 0.45), (0.15, 0.3, 0.95), 0.0),
        "flat": ((0.45, 0.35, 0.25), (0.4, 0.3, 0.85), 0.0),
        "wide": ((0.62, 0.22, 0.15), (0.55, 0.25, 0.8), 0.0),
        "palms forward": ((0.12, 0.25, 0.18), (0.25, 0.85, 0.4), 0.0),
        "fingers fanned": ((0.3, 0.55, 0.4), (0.25, 0.55, 0.8), -0.16),
    }[style]
    hand = sample_arm(rng, body, position, grip="flat")
    hand[skeleton.CURL] = curl + rng.normal(0, 0.12, 3)
    hand[skeleton.THUMB] = thumb + rng.normal(0, 0.13, 3)
    hand[skeleton.OTHER_FINGERS] = extra_flexion + rng.normal(0, 0.04)
    hand[skeleton.SPREAD] = rng.uniform(0.05, 0.25) if extra_flexion else rng.uniform(-0.05, 0.1)
    tilt = skeleton.build_rotation(rng.normal(0, 0.16), 0.0, 0.0)
    arms = []
    for point in (position, position * MIRROR):
        parameters = hand + rng.normal(0, 0.025, len(hand))
        _, starts, ends = skeleton.solve_arm(body.heads, body.tails, parameters)
        # Rotate the hand until its fingertip is above its thumb tip and its knuckle is outermost.
        ring_centre = (ends[INDEX_TIP] + ends[THUMB_TIP]) / 2
        up = normalize_vectors(ends[INDEX_TIP] - ends[THUMB_TIP])
        outward = starts[skeleton.INDEX_BASE] - ring_centre
        outward = normalize_vectors(outward - up * (outward @ up))
        rotation = (
            tilt
            @ skeleton.build_rotation(0.0, rng.normal(0.1, 0.16), 0.0)
            @ [outward, up, np.cross(outward, up)]
        )
        wrist = (
            point
            + rotation @ (starts[skeleton.HAND] - ring_centre)
            + (rng.uniform(0.002, 0.011), 0, 0)
        )
        parameters[skeleton.WRIST], parameters[skeleton.SHRUG] = (
            wrist,
            compute_shoulder_offset(body, wrist),
        )
        parameters[skeleton.HAND_DIRECTION], parameters[skeleton.PALM_NORMAL] = (
            rotation @ parameters[skeleton.HAND_DIRECTION],
            rotation @ parameters[skeleton.PALM_NORMAL],
        )
        parameters[skeleton.ELBOW] = (
            wrist - 0.25 * parameters[skeleton.HAND_DIRECTION] + rng.normal((0.12, -0.05, 0), 0.09)
        )
        if wrist[2] < body.get_front_surface_z(wrist) + 0.03:
            return None
        arms.append(parameters)
    return arms


def _sample_arm_ring(rng: Generator, body: Body, style: str, position: Array) -> list[Array] | None:
    tall = style == "tall"
    rise = rng.uniform(0.5, 1.25) if tall else rng.uniform(-0.1, 0.6)
    grip = str(rng.choice(["flat", "flat", "relaxed", "relaxed", "cupped", "fist"]))
    hand_m = {"flat": 0.18, "relaxed": 0.16, "cupped": 0.13, "fist": 0.1}[grip] * body.scale
    half_m = hand_m * np.cos(rise) + rng.uniform(-0.1, 0.06)
    height_m = body.scale * (rng.uniform(0.42, 0.6) if tall else rng.uniform(0.33, 0.48))
    shift_m, forward_m = rng.normal(0, 0.03), rng.uniform(-0.05, 0.32) * body.scale
    palm = [(-np.sin(rise), -np.cos(rise), 0), (0, 0, 1), (-0.4, -0.5, 0.7), (0, 1, 0)]
    palm_normal = palm[rng.choice(4, p=(0.4, 0.3, 0.25, 0.05))]
    return [
        sample_arm(
            rng,
            body,
            rng.normal((half_m + side * shift_m, height_m, forward_m), (0.015, 0.025, 0.035)),
            (1.0, 0.2, rng.uniform(-0.1, 0.9)),
            hand_direction=(-np.cos(rise), np.sin(rise), 0),
            palm_normal=palm_normal,
            grip=grip,
        )
        for side in (1, -1)
    ]


_ARM_SAMPLERS: dict[str, Callable[[Generator, Body, str, Array], list[Array] | None]] = {
    "cross": _sample_cross,
    "hands": _sample_hand_ring,
    "arms": _sample_arm_ring,
}
