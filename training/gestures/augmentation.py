"""Random variations of keypoint sequences: other people's styles, other views, tracker noise."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    HANDS,
    KNEES,
    LEGS,
    NECK,
    REST_POSE,
    WRISTS,
    Array,
    resample_sequence,
)
from depthsign.training.gestures.hand_path import sample_smooth_noise

_NOISE_GAINS = np.array([0.6, 0.6, 1, *[0.7] * 2, *[1] * 4, *[1.4] * 2, *[1] * 6], np.float32)
_ARM_GAINS = np.array([[0.5], [0.9], [1]])
"""How far the elbow, wrist and hand follow a displacement of the hand."""
_ARM_ROWS = slice(ELBOWS[0], HANDS[1] + 1)


def warp_time(rng: Generator, sample_count: int, deviation: float) -> Array:
    """Sample the positions at which to read a sequence with a random, slowly varying speed.

    Args:
        rng: The random generator.
        sample_count: The sequence's length.
        deviation: The standard deviation of the logarithm of the mean speed.

    Returns:
        Increasing fractional indices that cover the sequence.
    """
    noise = sample_smooth_noise(rng, (3 * sample_count,), 9)
    speeds = np.exp(deviation * (np.clip(rng.normal(), -2.3, 2.3) + 0.9 * noise))
    positions = speeds.cumsum() - speeds[0]
    return positions[positions < sample_count]


def vary_arm_style(rng: Generator, coordinates: Array, strength: float = 1.0) -> None:
    """Stretch, shift and bend each hand's trajectory, in proportion to its distance from rest.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates, updated in place.
        strength: 1 approximates the differences between people who imitate one movement.
    """
    shared, gain = rng.normal(0, 1, (4, 3)), rng.normal()
    for side, sign in enumerate((1, -1)):
        hands = coordinates[:, HANDS[side]]
        distances_m = np.linalg.norm(hands - REST_POSE[HANDS[side]], axis=1, keepdims=True)
        activity = np.clip((distances_m - 0.05) / 0.45, 0, 1)
        centre = (hands * activity).sum(axis=0) / (activity.sum() + 1e-6)
        values = 0.85 * shared + 0.5 * rng.normal(0, 1, (4, 3))  # a person's arms are similar
        mirror = np.array([sign, 1, 1])
        offsets = ((hands - centre) * mirror) @ (0.18 * values[:3]) + 0.06 * values[3]
        offsets += 0.035 * sample_smooth_noise(rng, hands.shape, 14)
        oscillation = hands - gaussian_filter1d(hands, 3, axis=0, mode="nearest")
        offsets += oscillation * mirror * np.expm1(0.3 * gain)
        offsets *= strength * activity * mirror
        coordinates[:, HANDS[side]] += offsets
        coordinates[:, WRISTS[side]] += 0.9 * offsets
        coordinates[:, ELBOWS[side]] += offsets / 2 + strength * activity * rng.normal(0, 0.035, 3)


def vary_amplitude(rng: Generator, coordinates: Array) -> None:
    """Scale and shift the raised part of each hand's trajectory, and leave its rest unchanged.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates, updated in place.
    """
    gains = np.expm1(np.clip(rng.normal(-0.1, 0.3), -0.9, 0.4) + rng.normal(0, 0.15, 3))
    shift = rng.normal(0, (0.05, 0.07, 0.05))
    for side, sign in enumerate((1, -1)):
        hands = coordinates[:, HANDS[side]]
        distances_m = np.linalg.norm(hands - REST_POSE[HANDS[side]], axis=1, keepdims=True)
        activity = np.clip((distances_m - 0.08) / 0.35, 0, 1)
        offsets = hands - (hands * activity**2).sum(axis=0) / ((activity**2).sum() + 1e-6)
        is_below = offsets[:, 1] < 0  # mostly the way up and down, whose length does not vary
        offsets[is_below, 1] *= np.clip((distances_m[is_below, 0] - 0.2) / 0.4, 0, 1)
        offsets = activity * (offsets * gains + shift * (sign, 1, 1))
        coordinates[:, [ELBOWS[side], WRISTS[side], HANDS[side]]] += offsets[:, None] * _ARM_GAINS


def replace_unused_limbs(
    rng: Generator, coordinates: Array, used_rows: list[int], everyday: Array, probability: float
) -> None:
    """Give the limbs that are no part of a gesture other, constant positions.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates, updated in place.
        used_rows: The keypoints that make the gesture.
        everyday: (sequences, samples, 17, 3) motion that supplies the positions.
        probability: The probability of replacing each unused limb.
    """
    pose = everyday[rng.integers(len(everyday)), rng.integers(everyday.shape[1])]
    if KNEES[0] not in used_rows and rng.random() < probability:
        coordinates[:, LEGS] = pose[LEGS]
    for arm in zip(ELBOWS, WRISTS, HANDS, strict=True):
        is_lowered = pose[arm[-1], 1] < -0.15  # a raised arm would make another gesture
        if arm[-1] not in used_rows and is_lowered and rng.random() < probability:
            coordinates[:, arm] = pose[list(arm)]


def vary_view(rng: Generator, coordinates: Array, yaw: float) -> Array:
    """Rotate a sequence, with the errors of the floor and body size estimates.

    Args:
        rng: The random generator.
        coordinates: (..., 17, 3) body coordinates.
        yaw: The rotation about the vertical axis, in radians.

    Returns:
        The transformed sequence, as a new array.
    """
    rotation = cv2.Rodrigues(np.array([rng.normal(0, 0.08), yaw, rng.normal(0, 0.05)]))[0]
    transform = rotation.T * np.exp(rng.normal(0, 0.05) + rng.normal(0, 0.03, (3, 1)))
    return (coordinates.reshape(-1, 3) @ transform.astype(np.float32)).reshape(coordinates.shape)


def add_tracker_noise(
    rng: Generator, coordinates: Array, strength: float = 1.0, *, has_faults: bool = True
) -> Array:
    """Add bias, drift, jitter, outliers and a low frame rate, in random amounts.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates at 15 to 20 Hz.
        strength: Scales the amplitudes.
        has_faults: Whether to add the outliers and the dropped frames.

    Returns:
        The noisy sequence, as a new array.
    """
    count = len(coordinates)
    drift_m, jitter_m = 0.002 + rng.exponential(0.006), 0.001 + rng.exponential(0.004)
    noise = drift_m * sample_smooth_noise(rng, coordinates.shape, rng.uniform(2, 10))
    noise += jitter_m * rng.standard_normal(coordinates.shape, np.float32)
    noise += rng.normal(0, 0.017, (17, 3)).astype(np.float32)
    noise *= _NOISE_GAINS[:, None]
    for _ in range(rng.poisson(has_faults * count / 30 * rng.exponential())):
        side, first, length = rng.integers(2), rng.integers(count), rng.geometric(0.5)
        span, rows = slice(first, first + length), [WRISTS[side], HANDS[side]]
        hands = coordinates[span, HANDS[side]]
        outliers = (
            rng.normal(0, rng.uniform(0.03, 0.14), (1, 3)),
            coordinates[first - (first > 0), HANDS[side]] - hands,  # `OutlierFilter` holds it
            REST_POSE[HANDS[side]] - hands,
        )[rng.integers(5) // 2]
        noise[span, rows] += outliers[:, None]
        noise[span, ELBOWS[side]] += 0.6 * rng.random() * outliers
    # A hand that points at the camera is foreshortened, and tends to be located too far back.
    noise[:, _ARM_ROWS, 2] += rng.uniform(-0.22, 0.06) * coordinates[:, _ARM_ROWS, 2]
    neck_noise = noise[:, NECK, None].copy()
    noise -= neck_noise
    noise[:, NECK, None] = neck_noise
    noisy = coordinates + np.float32(strength) * noise
    if has_faults and rng.random() < 0.25:
        kept = np.flatnonzero((np.arange(count) % 2 == 0) ^ (rng.random(count) < 0.15))
        if len(kept):
            noisy = resample_sequence(kept, noisy[kept], np.arange(count))
    return noisy
