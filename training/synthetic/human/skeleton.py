"""Inverse kinematics and skinning. Bones are in the order of `mesh.BONES`.

An arm is a parameter vector (see the slices below), always defined as a left arm, in the chest's
frame: metres from between the shoulders, x outwards, y up, z forward.
"""

import numpy as np

from depthsign.detect.jit import compile_kernel
from depthsign.training.synthetic.human.mesh import Array

SHRUG, WRIST, ELBOW, HAND_DIRECTION, PALM_NORMAL, CURL, THUMB = (
    slice(i, i + 3) for i in range(0, 21, 3)
)
"""The shoulder's offset; the wrist's position; the elbow's pole target; the hand's direction; the
palm's normal; the flexion of the three finger joints; the thumb's direction, as (along the hand,
away from the fingers, out of the palm)."""
SPREAD, OTHER_FINGERS = 21, 22
"""The abduction of the fingers; the extra flexion of the middle, ring and little fingers."""
ARM_PARAMETER_COUNT = 23

LEAN, SWAY, TWIST, LOOK, NOD, HIP_L, HIP_R, KNEE_L, KNEE_R, SPLAY = range(10)
"""Indices of the trunk angles, which are in radians."""

PELVIS, WAIST, CHEST, NECK, HEAD, SIDES = 0, 2, 3, 4, 5, (6, 28)
CLAVICLE, UPPER_ARM, FOREARM, HAND, THUMB_BASE, INDEX_BASE, THIGH = 0, 1, 2, 3, 4, 7, 19
"""Offsets from a side's first bone. Each finger has three bones."""


@compile_kernel
def solve_arm(heads: Array, tails: Array, arm: Array) -> tuple[Array, Array, Array]:
    """Solve the inverse kinematics of the left arm.

    Args:
        heads: (bones, 3) bone heads in the rest pose, in metres.
        tails: (bones, 3) bone tails in the rest pose, in metres.
        arm: (ARM_PARAMETER_COUNT,) arm parameters.

    Returns:
        Rotations (19, 3, 3), heads (19, 3) and tails (19, 3) of its bones, in the chest's frame.
    """
    heads, tails = heads[SIDES[0] : SIDES[0] + THIGH], tails[SIDES[0] : SIDES[0] + THIGH]
    rest = tails - heads
    rotations, starts, ends = np.empty((THIGH, 3, 3)), np.empty((THIGH, 3)), np.empty((THIGH, 3))

    shoulder = heads[UPPER_ARM] + arm[0:3]
    upper_arm_m, forearm_m = _compute_norm(rest[UPPER_ARM]), _compute_norm(rest[FOREARM])
    axis = _normalize(arm[3:6] - shoulder)
    reach = min(
        max(_compute_norm(arm[3:6] - shoulder), 0.25 * upper_arm_m),
        0.995 * (upper_arm_m + forearm_m),
    )
    outward = _orthonormalize(arm[6:9] - shoulder, axis)
    elbow_distance = (upper_arm_m**2 - forearm_m**2 + reach**2) / (2 * reach)
    elbow = (
        shoulder
        + axis * elbow_distance
        + outward * np.sqrt(max(upper_arm_m**2 - elbow_distance**2, 0.0))
    )
    wrist = shoulder + axis * reach

    rest_hinge, hinge = (
        _compute_cross(rest[UPPER_ARM], rest[FOREARM]),
        _compute_cross(outward, axis),
    )
    rest_direction = _normalize(heads[INDEX_BASE + 3] - heads[HAND])
    rest_side = _orthonormalize(heads[INDEX_BASE] - heads[INDEX_BASE + 9], rest_direction)
    hand_direction = _normalize(arm[9:12])
    palm = _orthonormalize(arm[12:15], hand_direction)
    side = _compute_cross(palm, hand_direction)
    rotations[CLAVICLE] = _rotate_between(rest[CLAVICLE], shoulder - heads[CLAVICLE])
    rotations[UPPER_ARM] = align_axes(rest[UPPER_ARM], rest_hinge, elbow - shoulder, hinge)
    rotations[HAND] = align_axes(rest_direction, rest_side, hand_direction, side)
    # The forearm takes most of the hand's twist; otherwise skinning collapses the wrist.
    untwisted = _rotate_vector(
        align_axes(rest[FOREARM], rest_hinge, wrist - elbow, hinge), rest_side
    )
    rotations[FOREARM] = align_axes(rest[FOREARM], rest_side, wrist - elbow, side + 0.6 * untwisted)
    starts[CLAVICLE], starts[UPPER_ARM] = heads[CLAVICLE], shoulder
    starts[FOREARM], starts[HAND] = elbow, wrist

    for bone in range(THUMB_BASE, THIGH):
        finger, joint = divmod(bone - THUMB_BASE, 3)
        parent = bone - 1 if joint else HAND
        if finger == 0:
            direction = (
                hand_direction * (arm[18] + 0.35 - 0.25 * joint) + side * arm[19] + palm * arm[20]
            )
        else:
            bend = arm[15 : 16 + joint].sum() + (arm[22] * (joint + 1) if finger > 1 else 0.0)
            direction = (hand_direction + side * arm[21] * (2.2 - finger)) * np.cos(
                bend
            ) + palm * np.sin(bend)
        rotations[bone] = _multiply_matrices(
            _rotate_between(_rotate_vector(rotations[parent], rest[bone]), direction),
            rotations[parent],
        )
        starts[bone] = starts[parent] + _rotate_vector(
            rotations[parent], heads[bone] - heads[parent]
        )
    for bone in range(THIGH):
        ends[bone] = starts[bone] + _rotate_vector(rotations[bone], rest[bone])
    return rotations, starts, ends


@compile_kernel
def compute_trunk_rotations(trunk: Array) -> Array:
    """Convert trunk angles to bone rotations.

    Args:
        trunk: (10,) trunk angles in radians.

    Returns:
        (12, 3, 3): the six bones from pelvis to head, then thigh, calf and foot of each side.
    """
    rotations = np.empty((HEAD + 7, 3, 3))
    for bone in range(HEAD + 1):
        spine_fraction, neck_fraction = min(bone, CHEST) / CHEST, max(bone - CHEST, 0) / 2
        rotations[bone] = build_rotation(
            trunk[LEAN] * (0.5 + 0.5 * spine_fraction) + trunk[NOD] * neck_fraction,
            trunk[TWIST] * spine_fraction + trunk[LOOK] * neck_fraction,
            trunk[SWAY] * spine_fraction,
        )
    for side in range(2):
        for joint in range(3):
            pitch = (trunk[KNEE_L + side] if joint else 0.0) - trunk[HIP_L + side]
            roll = trunk[SPLAY] * (1 - 2 * side)
            rotations[HEAD + 1 + 3 * side + joint] = build_rotation(pitch, 0.0, roll)
    return rotations


@compile_kernel
def solve_skeleton(
    heads: Array, tails: Array, arms: Array, trunk_rotations: Array
) -> tuple[Array, Array, Array]:
    """Pose the whole skeleton around a fixed pelvis.

    Args:
        heads: (bones, 3) bone heads in the rest pose, in metres.
        tails: (bones, 3) bone tails in the rest pose, in metres.
        arms: (2, ARM_PARAMETER_COUNT) parameters of the left and the right arm.
        trunk_rotations: (12, 3, 3), ordered as by `compute_trunk_rotations`.

    Returns:
        Rotations (bones, 3, 3), heads (bones, 3) and tails (bones, 3).
    """
    rotations, starts, ends = np.empty((len(heads), 3, 3)), heads.copy(), heads.copy()
    for bone in range(HEAD + 1):
        rotations[bone] = trunk_rotations[bone]
        if bone:
            starts[bone] = starts[bone - 1] + _rotate_vector(
                rotations[bone - 1], heads[bone] - heads[bone - 1]
            )
    for side in range(2):
        first, flip = SIDES[side], np.array([1.0 - 2 * side, 1.0, 1.0])
        arm_rotations, arm_starts, _ = solve_arm(heads, tails, arms[side])
        for bone in range(THIGH):
            rotations[first + bone] = _multiply_matrices(
                rotations[CHEST], arm_rotations[bone] * np.outer(flip, flip)
            )
            offset = arm_starts[bone] * flip - heads[CHEST]
            starts[first + bone] = starts[CHEST] + _rotate_vector(rotations[CHEST], offset)
        for joint in range(3):
            bone, parent = first + THIGH + joint, first + THIGH + joint - 1 if joint else 0
            rotations[bone] = trunk_rotations[HEAD + 1 + 3 * side + joint]
            starts[bone] = starts[parent] + _rotate_vector(
                rotations[parent], heads[bone] - heads[parent]
            )
    for bone in range(len(heads)):
        ends[bone] = starts[bone] + _rotate_vector(rotations[bone], tails[bone] - heads[bone])
    return rotations, starts, ends


@compile_kernel
def skin_vertices(
    vertices: Array, bones: Array, weights: Array, rotations: Array, translations: Array
) -> Array:
    """Apply linear blend skinning.

    Args:
        vertices: (count, 3) in the rest pose, in metres.
        bones: (count, 3) bone indices.
        weights: (count, 3) skinning weights.
        rotations: (bones, 3, 3).
        translations: (bones, 3) in metres, applied after `rotations`.

    Returns:
        (count, 3) posed vertices.
    """
    skinned = np.zeros(vertices.shape)
    for vertex in range(len(vertices)):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        for slot in range(3):
            bone, weight = bones[vertex, slot], weights[vertex, slot]
            for i in range(3):
                rotated = (
                    rotations[bone, i, 0] * x
                    + rotations[bone, i, 1] * y
                    + rotations[bone, i, 2] * z
                )
                skinned[vertex, i] += weight * (rotated + translations[bone, i])
    return skinned


@compile_kernel
def build_rotation(pitch: float, yaw: float, roll: float) -> Array:
    """Build a rotation matrix from Euler angles in radians.

    Args:
        pitch: About x, applied second.
        yaw: About y, applied last.
        roll: About z, applied first.

    Returns:
        The (3, 3) matrix.
    """
    rotation = np.eye(3)
    for i, j, angle in ((0, 1, roll), (1, 2, pitch), (2, 0, yaw)):
        step = np.eye(3)
        step[i, i] = step[j, j] = np.cos(angle)
        step[j, i], step[i, j] = np.sin(angle), -np.sin(angle)
        rotation = _multiply_matrices(step, rotation)
    return rotation


@compile_kernel
def align_axes(first: Array, second: Array, new_first: Array, new_second: Array) -> Array:
    """Build the (3, 3) rotation of `first` onto `new_first`, and `second` towards `new_second`."""
    a, new_a = _normalize(first), _normalize(new_first)
    b, new_b = _orthonormalize(second, a), _orthonormalize(new_second, new_a)
    return (
        np.outer(new_a, a)
        + np.outer(new_b, b)
        + np.outer(_compute_cross(new_a, new_b), _compute_cross(a, b))
    )


@compile_kernel
def _rotate_between(start: Array, end: Array) -> Array:
    axis = _compute_cross(start, end) + 1e-9
    return align_axes(start, axis, end, axis)


@compile_kernel
def _orthonormalize(vector: Array, axis: Array) -> Array:
    return _normalize(vector - axis * (vector * axis).sum())


@compile_kernel
def _normalize(vector: Array) -> Array:
    return vector / max(_compute_norm(vector), 1e-15)


@compile_kernel
def _compute_norm(v: Array) -> float:
    return np.sqrt(v[0] ** 2 + v[1] ** 2 + v[2] ** 2)


@compile_kernel
def _compute_cross(a: Array, b: Array) -> Array:
    x, y, z = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
    return np.array((x, y, z))


@compile_kernel
def _rotate_vector(rotation: Array, v: Array) -> Array:
    rotated = np.empty(3)
    for i in range(3):
        rotated[i] = rotation[i, 0] * v[0] + rotation[i, 1] * v[1] + rotation[i, 2] * v[2]
    return rotated


@compile_kernel
def _multiply_matrices(a: Array, b: Array) -> Array:
    product = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            product[i, j] = a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j]
    return product
