"""Pose parameters that can be interpolated, and samplers for arms and the trunk."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array

MIRROR = np.array([-1.0, 1.0, 1.0])
GRIPS = {
    # The flexion of each finger joint, the thumb's direction, and `skeleton.OTHER_FINGERS`.
    "flat": ((0.0, 0.05, 0.05), (0.8, 0.45, 0.15), 0.0),
    "relaxed": ((0.3, 0.45, 0.3), (0.7, 0.4, 0.5), 0.08),
    "cupped": ((0.55, 0.7, 0.45), (0.5, 0.3, 0.8), 0.0),
    "fist": ((1.35, 1.6, 0.9), (0.8, 0.0, 0.6), 0.0),
    "pointing": ((0.1, 0.05, 0.05), (0.7, 0.3, 0.5), 1.25),
}


@dataclass(frozen=True)
class Pose:
    """The parameters of one pose."""

    arms: Array
    """(2, ARM_PARAMETER_COUNT) the left and the right arm; see `skeleton`."""
    trunk: Array
    prop: tuple[str, Array] | None = None
    """The kind and half sizes of the solid held between the hands."""
    trunk_rotations: Array | None = None
    """(12, 3, 3) bone rotations from motion capture, which replace `trunk`. Not interpolated."""

    def interpolate_to(self, other: Pose, fraction: float) -> Pose:
        """Interpolate towards another pose.

        Args:
            other: The target pose.
            fraction: 0 gives this pose and 1 gives `other`.

        Returns:
            The intermediate pose.
        """
        arms = self.arms + fraction * (other.arms - self.arms)
        # Hands travel on an arc in front of the body, not through it.
        distances_m = np.linalg.norm((other.arms - self.arms)[:, skeleton.WRIST], axis=1)
        arms[:, skeleton.WRIST.stop - 1] += (
            np.minimum(distances_m, 0.6) * fraction * (1 - fraction) * 1.6
        )
        trunk = self.trunk + fraction * (other.trunk - self.trunk)
        return Pose(arms, trunk, self.prop if self.prop is other.prop else None)

    def swap_arms(self) -> Pose:
        """Exchange the left and right arm.

        Returns:
            The new pose.
        """
        return replace(self, arms=self.arms[::-1].copy())


def normalize_vectors(vector: Any) -> Array:
    """Scale vectors to unit length.

    Args:
        vector: (..., size) array-like.

    Returns:
        Unit vectors along the last axis; a zero vector remains zero.
    """
    vector = np.asarray(vector, float)
    return vector / np.sqrt((vector * vector).sum(axis=-1, keepdims=True) + 1e-18)


def compute_shoulder_offset(body: Body, wrist: Array) -> Array:
    """Compute how far the shoulder follows a wrist that reaches up, forward or across.

    Args:
        body: The body model.
        wrist: (3,) metres in the chest's frame.

    Returns:
        (3,) offset in metres.
    """
    x, y, z = wrist / body.scale
    adduction = min(max(0.15 - x, 0), 0.35)
    return body.scale * np.array(
        [-0.07 * adduction, 0.1 * max(y, 0), 0.08 * max(z, 0) + 0.1 * adduction]
    )


def sample_arm(
    rng: Generator,
    body: Body,
    wrist: Any,
    elbow: Any = None,
    *,
    hand_direction: Any = None,
    palm_normal: Any = None,
    grip: str | None = None,
) -> Array:
    """Sample the parameters of an arm with a given wrist position.

    Args:
        rng: The random generator.
        body: The body model.
        wrist: (3,) metres in the chest's frame; moved forward if it is inside the body.
        elbow: (3,) pole target; random if None.
        hand_direction: (3,); along the forearm if None.
        palm_normal: (3,); random if None.
        grip: A key of `GRIPS`; random if None.

    Returns:
        (ARM_PARAMETER_COUNT,) arm parameters.
    """
    parameters = np.zeros(skeleton.ARM_PARAMETER_COUNT)
    parameters[skeleton.WRIST] = wrist
    parameters[skeleton.WRIST.stop - 1] = max(
        wrist[2], body.get_front_surface_z(parameters[skeleton.WRIST]) + 0.025
    )
    parameters[skeleton.SHRUG] = compute_shoulder_offset(body, parameters[skeleton.WRIST])
    if elbow is None:
        elbow = (body.shoulder + wrist) / 2 + (rng.uniform(0.1, 0.9), rng.uniform(-0.9, -0.1), -0.1)
    parameters[skeleton.ELBOW] = elbow
    curl, thumb, parameters[skeleton.OTHER_FINGERS] = GRIPS[
        grip or list(GRIPS)[rng.integers(len(GRIPS))]
    ]
    parameters[skeleton.CURL] = curl + rng.normal(0, 0.08, 3)
    parameters[skeleton.THUMB] = thumb + rng.normal(0, 0.15, 3)
    parameters[skeleton.SPREAD] = rng.uniform(-0.04, 0.22)
    if hand_direction is None:
        parameters[skeleton.HAND_DIRECTION], parameters[skeleton.PALM_NORMAL] = (1, 0, 0), (0, 1, 0)
        _, starts, ends = skeleton.solve_arm(body.heads, body.tails, parameters)
        hand_direction = normalize_vectors(ends[skeleton.FOREARM] - starts[skeleton.FOREARM])
    parameters[skeleton.HAND_DIRECTION] = normalize_vectors(
        normalize_vectors(hand_direction) + rng.normal(0, 0.13, 3)
    )
    parameters[skeleton.PALM_NORMAL] = normalize_vectors(
        rng.normal(0, 1, 3) if palm_normal is None else palm_normal + rng.normal(0, 0.2, 3)
    )
    return parameters


def sample_trunk(rng: Generator, seated: bool = False) -> Array:
    """Sample a relaxed trunk and legs.

    Args:
        rng: The random generator.
        seated: Whether the hips and knees are flexed.

    Returns:
        (10,) trunk angles in radians.
    """
    trunk = rng.normal(0, (0.06, 0.04, 0.06, 0.25, 0.15, 0.08, 0.08, 0.05, 0.05, 0.04))
    trunk[skeleton.SPLAY] -= 0.07
    if seated:
        trunk[skeleton.HIP_L : skeleton.KNEE_R + 1] += rng.uniform(1.3, 1.6)
    return trunk


def sample_hanging_arm(rng: Generator, body: Body) -> Array:
    """Sample an arm that hangs at the side.

    Args:
        rng: The random generator.
        body: The body model.

    Returns:
        (ARM_PARAMETER_COUNT,) arm parameters.
    """
    wrist = body.shoulder + body.scale * rng.normal((0.07, -0.49, 0.07), (0.02, 0.01, 0.04))
    return sample_arm(
        rng, body, wrist, (0.4, -0.2, -0.6), palm_normal=(-1, 0, -0.4), grip="relaxed"
    )


def sample_rest_pose(rng: Generator, body: Body, trunk: Array) -> Pose:
    """Sample a pose with both arms hanging.

    Args:
        rng: The random generator.
        body: The body model.
        trunk: (10,) trunk angles in radians; see `skeleton`.

    Returns:
        The pose.
    """
    return Pose(np.array([sample_hanging_arm(rng, body), sample_hanging_arm(rng, body)]), trunk)
