"""Converts between motion capture and the body coordinates of an average adult."""

import numpy as np
from scipy.interpolate import CubicSpline

from depthsign.detect.gestures.coordinates import (
    HEAD,
    NECK,
    PELVIS,
    REST_POSE,
    Array,
    compute_yaw,
    rotate_about_vertical,
)
from depthsign.detect.person import KEYPOINT_INDEX, SKELETON_EDGES
from depthsign.training.synthetic.mocap import MocapClip

_MOCAP_ROWS = np.array([3, 2, 0, 5, 13, 6, 14, 7, 15, 8, 16, 9, 17, 10, 18, 11, 19])
"""The motion capture joint of each keypoint."""
_CHEST_ROW, _HEAD_TOP_ROW, _TOE_ROWS = 1, 4, np.array([12, 20])


def convert_mocap_clip(clip: MocapClip, sample_rate_hz: float) -> Array:
    """Resample a clip, and retarget it to the bone lengths of `REST_POSE`.

    Args:
        clip: At least two frames of motion capture.
        sample_rate_hz: The rate of the result.

    Returns:
        (samples, 17, 3) float32 body coordinates, in the capture's own heading.
    """
    points = clip.points_mm[:, _MOCAP_ROWS] / 1000
    points[:, 0] = clip.points_mm[:, 3:5].mean(axis=1) / 1000
    points[:, 1], points[:, 2] = points[:, 3:5].mean(axis=1), points[:, 11:13].mean(axis=1)
    spline = CubicSpline(np.arange(len(points)) / clip.fps, points)
    points = spline(np.arange(0, clip.duration_s, 1 / sample_rate_hz))
    coordinates = np.zeros(points.shape, np.float32)
    for edge in SKELETON_EDGES:
        parent, child = (KEYPOINT_INDEX[name] for name in sorted(edge, key="neck".__ne__))
        bones = points[:, child] - points[:, parent]
        bones /= np.linalg.norm(bones, axis=1, keepdims=True) + 1e-9
        length_m = np.linalg.norm(REST_POSE[child] - REST_POSE[parent])
        coordinates[:, child] = coordinates[:, parent] + length_m * bones
    coordinates[:, NECK] = points[:, NECK]
    return coordinates


def convert_to_mocap_clip(coordinates: Array, sample_rate_hz: float) -> MocapClip:
    """Convert body coordinates to a clip that a rendered body can perform.

    Args:
        coordinates: (samples, 17, 3) body coordinates.
        sample_rate_hz: Their rate.

    Returns:
        The clip, with a straight spine.
    """
    points = np.zeros((len(coordinates), 21, 3))
    points[:, _MOCAP_ROWS] = coordinates
    points[:, _MOCAP_ROWS[NECK]] = 0
    points[:, _CHEST_ROW] = coordinates[:, PELVIS] / 2
    points[:, _HEAD_TOP_ROW] = 1.5 * coordinates[:, HEAD]
    points[:, _TOE_ROWS] = points[:, _TOE_ROWS - 1]
    return MocapClip("", "", 1000 * (points + coordinates[:, NECK, None]), sample_rate_hz, False)


def face_camera(coordinates: Array) -> Array:
    """Rotate a sequence so that its mean heading faces the camera.

    Args:
        coordinates: (samples, 17, 3) body coordinates.

    Returns:
        The rotated sequence, as a new array.
    """
    heading = np.angle(np.exp(1j * compute_yaw(coordinates)).sum())
    return rotate_about_vertical(coordinates, -float(heading))
