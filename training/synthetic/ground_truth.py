"""Classifies a posed skeleton by the geometric definition of each gesture."""

from typing import NamedTuple

import numpy as np

from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import MIRROR, Pose, normalize_vectors

LABELS = {"cross": "X", "hands": "O", "arms": "O"}
INDEX_TIP, THUMB_TIP = skeleton.INDEX_BASE + 2, skeleton.THUMB_BASE + 2
_WRIST_RADIUS_M = 0.03


class PoseClass(NamedTuple):
    """The ground-truth class of a pose."""

    shape: str
    unambiguous: bool
    """False for a borderline pose, which is neither a positive nor a negative."""


def classify_pose(body: Body, pose: Pose) -> PoseClass | None:
    """Classify a pose by its geometry.

    Args:
        body: The body model.
        pose: The pose.

    Returns:
        The shape that it shows or approximates, or None if it is a clear negative.
    """
    _, left_starts, left = skeleton.solve_arm(body.heads, body.tails, pose.arms[0])
    _, right_starts, right = skeleton.solve_arm(body.heads, body.tails, pose.arms[1])
    starts, ends = np.array([left_starts, right_starts * MIRROR]), np.array([left, right * MIRROR])
    for shape, check_shape in (
        ("arms", _check_arm_ring),
        ("cross", _check_cross),
        ("hands", _check_hand_ring),
    ):
        if (unambiguous := check_shape(body, starts, ends)) is not None:
            return PoseClass(shape, unambiguous)
    return None


def intersect_forearms(elbows: Array, wrists: Array) -> Array:
    """Intersect the lines of two forearms in the xy plane.

    Args:
        elbows: (2, 3) positions.
        wrists: (2, 3) positions.

    Returns:
        (2,) the intersection along each forearm: 0 at the elbow and 1 at the wrist.
    """
    (ax, ay), (bx, by) = (wrists - elbows)[:, :2]
    dx, dy = (elbows[1] - elbows[0])[:2]
    return np.array([dx * by - dy * bx, dx * ay - dy * ax]) / (ax * by - ay * bx + 1e-12)


def _check_cross(body: Body, starts: Array, ends: Array) -> bool | None:
    elbows, wrists = starts[:, skeleton.FOREARM], ends[:, skeleton.FOREARM]
    intersection, slopes = intersect_forearms(elbows, wrists), _compute_slopes_deg(wrists - elbows)
    knuckles = starts[:, skeleton.INDEX_BASE + 3]
    hands_crossed = knuckles[1, 0] - knuckles[0, 0] > 0.03 * body.scale
    limit = 1.35 if hands_crossed else 1.13
    if intersection.min() < 0 or intersection.max() > limit + 0.17 or intersection.mean() > limit:
        return None
    if slopes.max() < 12 or slopes.min() < 0 or slopes.sum() > 165:
        return None
    unambiguous = (
        intersection.min() > 0.25
        and intersection.max() < 1.05
        and slopes.min() >= 20
        and slopes.max() <= 65
    )
    return bool(unambiguous)


def _check_hand_ring(body: Body, starts: Array, ends: Array) -> bool | None:
    fingers, thumbs = ends[:, INDEX_TIP], ends[:, THUMB_TIP]
    gap_m = max(_compute_distance(*fingers), _compute_distance(*thumbs)) / body.scale
    height_m = _compute_distance(fingers.mean(axis=0), thumbs.mean(axis=0)) / body.scale
    width_m = _compute_distance(*starts[:, skeleton.INDEX_BASE]) / body.scale
    if gap_m > 0.07 or height_m < 0.035 or width_m < 0.075:
        return None
    return bool(gap_m < 0.035 and height_m > 0.06 and width_m > 0.1)


def _check_arm_ring(body: Body, starts: Array, ends: Array) -> bool | None:
    hands = ends[:, skeleton.FOREARM :]
    gap_m = np.linalg.norm(hands[0, :, None, :2] - hands[1, None, :, :2], axis=2).min() / body.scale
    clearance_m = (starts[:, skeleton.INDEX_BASE + 3, 1].min() - body.head_top_m) / body.scale
    elbow_distance_m = (
        starts[0, skeleton.FOREARM, 0] - starts[1, skeleton.FOREARM, 0]
    ) / body.scale
    if gap_m > 0.2 or clearance_m < 0.035:
        return None
    return bool(gap_m < 0.09 and clearance_m > 0.075 and elbow_distance_m > 0.33)


def _compute_distance(first: Array, second: Array) -> float:
    return float(np.linalg.norm(first - second))


def is_gesture_visible(shape: str, starts: Array, ends: Array, tolerance_deg: float = 0.0) -> bool:
    """Check that a gesture retains its shape when projected from the origin.

    From above or from the side, crossed forearms can project as parallel and a ring as a line.

    Args:
        shape: "cross", "hands" or "arms".
        starts: (bones, 3) bone heads in metres.
        ends: (bones, 3) bone tails in metres.
        tolerance_deg: Relaxes the limits if positive, and tightens them if negative.

    Returns:
        Whether the projection is within the shape's limits.
    """
    sides = np.array(skeleton.SIDES)
    if shape == "hands":
        across = np.subtract(*starts[sides + skeleton.INDEX_BASE])
        up = (ends[sides + INDEX_TIP] - ends[sides + THUMB_TIP]).sum(axis=0)
        alignment = abs(
            normalize_vectors(np.cross(across, up)) @ normalize_vectors(ends[sides[0] + INDEX_TIP])
        )
        return bool(alignment >= np.cos(np.radians(40 + tolerance_deg)))
    elbows, wrists = starts[sides + skeleton.FOREARM], ends[sides + skeleton.FOREARM]
    view_direction = normalize_vectors(wrists.mean(axis=0))
    horizontal = normalize_vectors(np.cross(starts[0] - starts[skeleton.HEAD], view_direction))
    view_axes = np.array([horizontal, np.cross(horizontal, view_direction), view_direction]).T
    if shape == "arms":
        crown = ends[skeleton.HEAD]
        lateral_m = ((elbows - crown) @ view_axes)[:, 0] * (1, -1)
        vertical_m = ((ends[sides + skeleton.INDEX_BASE + 3] - crown) @ view_axes)[:, 1]
        margin_m = tolerance_deg / 400
        return bool(lateral_m.min() > 0.11 - margin_m and vertical_m.min() > 0.08 - margin_m)
    elbows, wrists = elbows @ view_axes, wrists @ view_axes
    if abs(elbows[0, 2] - elbows[1, 2]) > 0.3 or abs(wrists[0, 2] - wrists[1, 2]) > 0.2:
        return False
    elbows, wrists = elbows / elbows[:, 2:], wrists / wrists[:, 2:]
    intersection, slopes = intersect_forearms(elbows, wrists), _compute_slopes_deg(wrists - elbows)
    crossed = intersection.min() > 0.2 and intersection.max() < 1.1 + tolerance_deg / 100
    return bool(
        crossed and slopes.min() >= 20 - tolerance_deg and slopes.max() <= 65 + tolerance_deg
    )


def _compute_slopes_deg(forearms: Array) -> Array:
    """Compute the slope of the left and the right forearm, each towards the opposite side."""
    return np.degrees(np.arctan2(forearms[:, 1], forearms[:, 0] * (-1, 1)))


def get_box_joints(shape: str, starts: Array, ends: Array) -> tuple[Array, float]:
    """Select the joints that a shape's bounding box encloses.

    Args:
        shape: "cross", "hands" or "arms".
        starts: (bones, 3) bone heads in metres.
        ends: (bones, 3) bone tails in metres.

    Returns:
        (count, 3) joint positions, and the margin around them, in metres.
    """
    first = {"cross": skeleton.UPPER_ARM, "hands": skeleton.FOREARM, "arms": skeleton.CLAVICLE}[
        shape
    ]
    joints = np.concatenate([ends[side + first : side + skeleton.THIGH] for side in skeleton.SIDES])
    if shape == "hands":  # the box includes the whole wrist, not only its centre of rotation
        wrists = ends[np.array(skeleton.SIDES) + skeleton.FOREARM]
        joints = np.r_[joints, wrists + _WRIST_RADIUS_M * normalize_vectors(wrists - wrists[::-1])]
    return joints, {"cross": 0.02, "hands": 0.012, "arms": 0.03}[shape]


def compute_anchor_points(shape: str, starts: Array, ends: Array) -> Array:
    """Compute the surface points on which a shape's detection window is anchored.

    Args:
        shape: "cross", "hands" or "arms".
        starts: (bones, 3) bone heads, in metres in the camera's frame.
        ends: (bones, 3) bone tails, likewise.

    Returns:
        (2, 3) the anchor for the image, then the anchor for its mirror image.
    """
    sides = np.array(skeleton.SIDES)
    if shape == "arms":
        return np.array([0.7 * starts[skeleton.HEAD] + 0.3 * ends[skeleton.HEAD]] * 2)
    if shape == "hands":
        # The ring's centre is a hole, so use the hand on the image's left.
        hands = (
            0.25 * starts[sides + skeleton.HAND] + 0.75 * starts[sides + skeleton.INDEX_BASE + 3]
        )
        return hands[np.argsort(hands[:, 0] / hands[:, 2])]
    elbows, wrists = starts[sides + skeleton.FOREARM], ends[sides + skeleton.FOREARM]
    intersection = intersect_forearms(elbows / elbows[:, 2:], wrists / wrists[:, 2:])[:, None]
    rays = (1 - intersection) * elbows / elbows[:, 2:] + intersection * wrists / wrists[:, 2:]
    points = rays / ((1 - intersection) / elbows[:, 2:] + intersection / wrists[:, 2:])
    return points[[points[:, 2].argmin()] * 2]
