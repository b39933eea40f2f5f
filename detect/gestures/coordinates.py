"""Body coordinates: keypoints normalized for a person's position and size.

A frame is a (17, 3) array in the order of `KEYPOINT_NAMES`. Its origin is the neck; y points up, z
horizontally towards the camera, and x to the left of a person who faces the camera. Lengths are in
metres at an average adult's size. The neck's own row would be zero, so it holds the neck's position
relative to the camera instead, from which whole-body motion is computed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Hand
from depthsign.detect.person import KEYPOINT_INDEX, MIRRORED_INDICES

type Array = NDArray[Any]

HEAD, NECK, PELVIS = (KEYPOINT_INDEX[name] for name in ("head", "neck", "pelvis"))
SHOULDERS, ELBOWS, WRISTS, HANDS, HIPS, KNEES, ANKLES = (
    [KEYPOINT_INDEX[f"left_{joint}"], KEYPOINT_INDEX[f"right_{joint}"]]
    for joint in ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle")
)
SIDE_NAMES: tuple[Hand, Hand] = ("left", "right")
LEGS = slice(HIPS[0], None)

UPPER_ARM_M, FOREARM_M, HAND_M, SHOULDER_WIDTH_M = 0.265, 0.245, 0.07, 0.36
REST_POSE = np.array(
    [
        *((0, 0.21, 0.02), (0, 0, 0), (0, -0.47, 0)),
        *(
            (sign * x, y, z)
            for x, y, z in (
                (SHOULDER_WIDTH_M / 2, 0, 0),
                (0.22, -0.26, -0.02),
                (0.24, -0.49, 0.05),
                (0.24, -0.56, 0.07),
                (0.1, -0.47, 0),
                (0.1, -0.89, 0.01),
                (0.1, -1.31, -0.02),
            )
            for sign in (1, -1)
        ),
    ],
    np.float32,
)
"""An average adult who stands facing the camera with hanging arms."""
MIRROR = np.array([-1, 1, 1], np.float32)

_LEVEL_TO_BODY = np.array([1, -1, -1], np.float32)
_BONE_STARTS = np.array([*SHOULDERS, *ELBOWS, SHOULDERS[0], SHOULDERS[0]])
_BONE_ENDS = np.array([*ELBOWS, *WRISTS, SHOULDERS[1], SHOULDERS[1]])


def measure_body_scale(points: Array) -> Array:
    """Measure body size from the arms and shoulders, which are in view more often than the legs.

    Args:
        points: (..., 17, 3) keypoints in metres.

    Returns:
        (...) the size relative to an average adult, limited to 0.4 to 1.5.
    """
    bones = points[..., _BONE_ENDS, :] - points[..., _BONE_STARTS, :]
    total_m = np.sqrt((bones * bones).sum(axis=-1)).sum(axis=-1)
    return np.clip(total_m / (2 * (UPPER_ARM_M + FOREARM_M + SHOULDER_WIDTH_M)), 0.4, 1.5)


def convert_to_body_coordinates(level_points: Array, scores: Array, scale: float) -> Array:
    """Normalize tracked keypoints. Leg keypoints with a low score are replaced by `REST_POSE`.

    Args:
        level_points: (..., 17, 3) as in `TrackedBody`.
        scores: (..., 17) keypoint scores from 0 to 1.
        scale: The person's size, from `measure_body_scale`.

    Returns:
        (..., 17, 3) float32 body coordinates.
    """
    points = level_points * _LEVEL_TO_BODY
    neck = points[..., NECK, :]
    bearing = np.arctan2(neck[..., 0], -neck[..., 2])
    coordinates = rotate_about_vertical((points - neck[..., None, :]) / scale, bearing[..., None])
    visibility = np.clip((scores[..., LEGS, None] - 0.15) / 0.3, 0, 1)
    legs = coordinates[..., LEGS, :]
    legs += (1 - visibility) * (REST_POSE[LEGS] - legs)
    coordinates[..., NECK, :] = neck
    return coordinates.astype(np.float32)


def rotate_about_vertical(points: Array, angle: Array | float) -> Array:
    """Rotate points about the y axis, from z towards x.

    Args:
        points: (..., 3) positions.
        angle: Radians; broadcast against `points[..., 0]`.

    Returns:
        The rotated points, as a new array.
    """
    cosine, sine, rotated = np.cos(angle), np.sin(angle), points.copy()
    rotated[..., 0] = cosine * points[..., 0] + sine * points[..., 2]
    rotated[..., 2] = cosine * points[..., 2] - sine * points[..., 0]
    return rotated


def compute_yaw(coordinates: Array) -> Array:
    """Compute the direction that the shoulders face.

    Args:
        coordinates: (..., 17, 3) body coordinates.

    Returns:
        (...) radians as for `rotate_about_vertical`; 0 faces the camera.
    """
    axis = coordinates[..., SHOULDERS[0], :] - coordinates[..., SHOULDERS[1], :]
    return np.arctan2(-axis[..., 2], axis[..., 0])


def mirror_coordinates(coordinates: Array) -> Array:
    """Reflect body coordinates, exchanging left and right.

    Args:
        coordinates: (..., 17, 3) body coordinates.

    Returns:
        The mirror image, as a new array.
    """
    return coordinates.take(MIRRORED_INDICES, axis=-2) * MIRROR


def resample_sequence(times: Array, values: Array, sample_times: Array) -> Array:
    """Interpolate a sequence linearly, repeating its first and last value outside its time range.

    Args:
        times: (frames,) seconds, increasing.
        values: (frames, ...) float32.
        sample_times: (samples,) seconds.

    Returns:
        (samples, ...) float32.
    """
    positions = np.interp(sample_times, times, np.arange(len(times)))
    indices = positions.astype(np.intp)
    fractions = (positions - indices).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    before = values[indices]
    return before + fractions * (values.take(indices + 1, axis=0, mode="clip") - before)
