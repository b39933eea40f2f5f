"""The features of taught poses and movements. Training and detection both compute them here."""

import numpy as np

from depthsign.detect.gestures.coordinates import (
    ANKLES,
    ELBOWS,
    HANDS,
    HEAD,
    KNEES,
    NECK,
    PELVIS,
    REST_POSE,
    SHOULDERS,
    Array,
    compute_yaw,
    rotate_about_vertical,
)
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ

LAGS = (0, 3, 6, 10)
"""A movement filter reads the features of the samples that are this many steps old."""
CONTEXT_LENGTH = LAGS[-1] + 2
"""The number of earlier samples that the features of a sample depend on."""

_DOWN = np.array([0, -1, 0], np.float32)
_ARM_ROWS = np.array([*HANDS, *ELBOWS, *SHOULDERS])
_BODY_ROWS = np.array([HEAD, PELVIS, *KNEES, *ANKLES])
_BODY_WEIGHTS = np.array([0.5, 0.7, 0.5, 0.5, 0.3, 0.3], np.float32)[:, None]
_DIRECTION_WEIGHT = 0.3
_POSITION_ROWS = np.array([*HANDS, *ELBOWS, PELVIS, *KNEES])
_POSITION_WEIGHTS = np.array([1, 1, 1, 1, 0.7, 0.7, 0.7], np.float32)[:, None]
_VELOCITY_ROWS = np.array([*HANDS, *ELBOWS, NECK, *KNEES])
_VELOCITY_WEIGHTS = 0.3 * np.array([1, 1, 0.5, 0.5, 1.5, 0.5, 0.5], np.float32)[:, None]
POSE_FEATURE_COUNT = 3 * (2 * len(HANDS + ELBOWS) + len(_BODY_ROWS) + 1)
MOVEMENT_FEATURE_COUNT = 3 * (len(_POSITION_ROWS) + len(_VELOCITY_ROWS)) * len(LAGS)


def turn_to_camera(coordinates: Array) -> Array:
    """Rotate each back view by 180°. The tracker may take a symmetric pose for a back view.

    Args:
        coordinates: (samples, 17, 3) body coordinates.

    Returns:
        The same poses, all facing within 90° of the camera.
    """
    is_back_view = np.cos(compute_yaw(coordinates)) < 0
    return rotate_about_vertical(coordinates, np.pi * is_back_view[:, None])


def compute_pose_features(coordinates: Array) -> Array:
    """Compute the arms' bone directions and positions, other positions, and the hands' offset.

    The arms are relative to the spine. Their directions do not depend on the body's proportions.

    Args:
        coordinates: (..., 17, 3) body coordinates.

    Returns:
        (..., POSE_FEATURE_COUNT) float32. The offset saturates at 0.2 m, so that it mainly
        distinguishes crossed hands from touching ones.
    """
    arms = _remove_lean(coordinates.take(_ARM_ROWS, axis=-2), coordinates[..., [PELVIS], :])
    bones = arms[..., :4, :] - arms[..., 2:, :]
    bones *= _DIRECTION_WEIGHT / (np.linalg.norm(bones, axis=-1, keepdims=True) + 0.02)
    body = coordinates.take(_BODY_ROWS, axis=-2) * _BODY_WEIGHTS
    offsets = 0.3 * np.tanh((arms[..., :1, :] - arms[..., 1:2, :]) / 0.2)
    features = np.concatenate([bones, arms[..., :4, :], body, offsets], axis=-2)
    return features.reshape(*features.shape[:-2], POSE_FEATURE_COUNT)


def compute_mean_score(pose: Array, scores: Array, rows: list[int]) -> float:
    """Average keypoint scores, weighted so that a resting limb may be hidden.

    Args:
        pose: (17, 3) body coordinates.
        scores: (17,) keypoint scores.
        rows: The keypoints to average, each weighted by its squared distance from rest.

    Returns:
        The mean, from 0 to 1.
    """
    weights = ((pose[rows] - REST_POSE[rows]) ** 2).sum(axis=1) + 1e-6
    return float(weights @ scores[rows] / weights.sum())


def _remove_lean(points: Array, pelvis: Array) -> Array:
    """Rotate points about the neck by the rotation that makes the spine vertical.

    This cancels the person's lean, and the camera's tilt while the floor is unknown.
    """
    spine = pelvis / (np.linalg.norm(pelvis, axis=-1, keepdims=True) + 1e-6)
    axis, cosine = np.cross(spine, _DOWN), -spine[..., 1:2]
    moment = np.cross(axis, points)
    return points + moment + np.cross(axis, moment) / np.maximum(1 + cosine, 1e-3)


def compute_movement_features(coordinates: Array) -> Array:
    """Compute positions and compressed velocities, stacked over `LAGS`.

    Args:
        coordinates: (CONTEXT_LENGTH + samples, 17, 3) body coordinates at `SAMPLE_RATE_HZ`.

    Returns:
        (samples, MOVEMENT_FEATURE_COUNT) float32.
    """
    positions, moving = (
        coordinates.take(rows, axis=1) for rows in (_POSITION_ROWS, _VELOCITY_ROWS)
    )
    positions = (positions[:-2] + 2 * positions[1:-1] + positions[2:]) * (_POSITION_WEIGHTS / 4)
    velocities = (moving[2:] - moving[:-2]) * (SAMPLE_RATE_HZ / 2)
    speeds = np.sqrt(np.einsum("ijk,ijk->ij", velocities, velocities))[..., None]
    velocities *= _VELOCITY_WEIGHTS / np.sqrt(speeds + 0.3)
    features = np.concatenate([positions, velocities], axis=1).reshape(len(positions), -1)
    return np.concatenate([features[LAGS[-1] - lag : len(features) - lag] for lag in LAGS], axis=1)


def pool_responses(responses: Array, window_lengths: Array) -> Array:
    """Take each filter's maximum response over its own window, which ends at the last sample.

    Args:
        responses: (samples, filters). The filters form equal groups, one for each window.
        window_lengths: (groups,) in samples.

    Returns:
        (filters,) maxima.
    """
    groups = responses.reshape(len(responses), len(window_lengths), -1)
    return np.concatenate(
        [groups[-length:, index].max(axis=0) for index, length in enumerate(window_lengths)]
    )
