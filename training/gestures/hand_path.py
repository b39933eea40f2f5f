"""Hand trajectories as sums of minimum-jerk submovements, and arms that follow them.

A path describes a left hand in body coordinates, so x points outwards.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    FOREARM_M,
    HAND_M,
    HANDS,
    MIRROR,
    REST_POSE,
    SHOULDERS,
    UPPER_ARM_M,
    WRISTS,
    Array,
)

SHOULDER = REST_POSE[SHOULDERS[0]]
REACH_M = UPPER_ARM_M + FOREARM_M + HAND_M


class HandPath:
    """A trajectory under construction. Submovements that overlap in time blend into curves."""

    def __init__(self, times: Array, start: ArrayLike) -> None:
        """Start with a stationary hand.

        Args:
            times: (samples,) seconds from 0.
            start: (3,) the initial position in metres.
        """
        self.times = times
        self.target = np.array(start, float)
        """The position at the end of the last submovement."""
        self.end_s = 0.0
        """The time at which the next submovement starts, unless it overlaps."""
        self.positions = np.tile(self.target, (len(times), 1))
        self.forearm_offsets = np.zeros((len(times), 3))
        """The part of `positions` that the forearm produces without moving the elbow."""
        self.radii_m = np.full(len(times), np.linalg.norm(self.target - SHOULDER))
        """The distance from the shoulder at which the hand would move on an arc."""

    def wait(self, duration_s: float) -> None:
        """Delay the next submovement by `duration_s`; a negative value makes it overlap."""
        self.end_s += duration_s

    def advance(self, duration_s: float) -> Array:
        """Reserve the next `duration_s`, and return (samples,) its linear progress from 0 to 1."""
        self.end_s += duration_s
        return np.minimum(np.maximum((self.times - self.end_s) / duration_s + 1, 0), 1)

    def move_to(self, target: ArrayLike, duration_s: float, arch: ArrayLike = (0, 0, 0)) -> None:
        """Append a minimum-jerk submovement.

        Args:
            target: (3,) the end position in metres.
            duration_s: Its duration.
            arch: (3,) the displacement of its midpoint from the straight line, in metres.
        """
        target, t = np.array(target, float), self.advance(duration_s)
        progress = t**3 * (10 - 15 * t + 6 * t * t)
        self.positions += progress[:, None] * (target - self.target)
        self.positions += (4 * progress * (1 - progress))[:, None] * arch
        before_m, after_m = np.linalg.norm([self.target - SHOULDER, target - SHOULDER], axis=1)
        self.radii_m += progress * (after_m - before_m)
        self.target = target

    def add_offsets(self, offsets: Array, forearm_fraction: float) -> None:
        """Add a curve to the trajectory.

        Args:
            offsets: (samples, 3) metres; zero before the curve, and constant after it.
            forearm_fraction: The fraction of the curve that leaves the elbow stationary.
        """
        self.positions += offsets
        trend = gaussian_filter1d(offsets, 0.3 / self.times[1], axis=0, mode="nearest")
        self.forearm_offsets += forearm_fraction * (offsets - trend)
        self.target = self.target + offsets[-1]


def sample_smooth_noise(rng: Generator, shape: tuple[int, ...], period: float) -> Array:
    """Sample Gaussian noise that is correlated along the first axis.

    Args:
        rng: The random generator.
        shape: The shape of the result.
        period: The number of samples between independent values.

    Returns:
        float32 noise of approximately unit variance.
    """
    positions = np.arange(shape[0]) / period + rng.random()
    knots = rng.standard_normal((int(positions[-1]) + 2, *shape[1:]), np.float32)
    indices = positions.astype(int)
    t = (positions - indices).astype(np.float32).reshape(-1, *[1] * (len(shape) - 1))
    return knots[indices] + t * t * (3 - 2 * t) * (knots[indices + 1] - knots[indices])


def apply_hand_path(
    rng: Generator, coordinates: Array, side: int, path: HandPath, tremor_m: float = 0.018
) -> None:
    """Replace one arm by two-bone inverse kinematics, with a random elbow swivel.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates, updated in place.
        side: 0 for the left arm, or 1 for the right arm, which follows the path's mirror image.
        path: The hand's trajectory.
        tremor_m: The maximum standard deviation of a slow deviation from the path.
    """
    count, sign = len(coordinates), MIRROR if side else 1
    offsets = path.positions - SHOULDER
    offsets += rng.uniform(0, tremor_m) * sample_smooth_noise(rng, (count, 3), rng.uniform(4, 14))
    arc_z = np.sqrt(np.maximum(path.radii_m**2 - (offsets[:, :2] ** 2).sum(axis=1), 0))
    is_in_front = np.clip(offsets[:, 2] / 0.15, 0, 1)
    offsets[:, 2] += rng.uniform(0.1, 0.9) * is_in_front * np.maximum(arc_z - offsets[:, 2], 0)
    maximum_z = np.sqrt(np.maximum(REACH_M**2 - (offsets[:, :2] ** 2).sum(axis=1), 0.03))
    offsets[:, 2] = np.minimum(offsets[:, 2], maximum_z)
    offsets *= np.minimum(REACH_M / np.linalg.norm(offsets, axis=1, keepdims=True), 1)

    elbow_targets = offsets - path.forearm_offsets
    distances_m = np.clip(
        np.linalg.norm(elbow_targets, axis=1, keepdims=True), 0.1, REACH_M - 0.003
    )
    axes = _normalize(elbow_targets)
    poles = rng.uniform((0.1, -1, -0.5), (1, -0.5, -0.1))
    poles = poles + 0.15 * sample_smooth_noise(rng, (count, 3), 20)
    poles = _normalize(poles - axes * (poles * axes).sum(axis=1, keepdims=True))
    along_m = (UPPER_ARM_M**2 - (FOREARM_M + HAND_M) ** 2 + distances_m**2) / (2 * distances_m)
    elbows = axes * along_m + poles * np.sqrt(np.maximum(UPPER_ARM_M**2 - along_m**2, 0))

    x, y, z = offsets.T
    adduction_m = np.maximum(-x, 0)
    shrug = np.c_[-0.08 * adduction_m, 0.12 * np.maximum(y + 0.1, 0), 0.1 * z + 0.15 * adduction_m]
    shrug *= rng.uniform(0, 1.3) * sign
    coordinates[:, SHOULDERS[side]] += shrug / 2
    coordinates[:, SHOULDERS[1 - side]] -= shrug / 2
    shoulders = coordinates[:, SHOULDERS[side]]
    wrists = elbows + (offsets - elbows) * FOREARM_M / (FOREARM_M + HAND_M)
    for rows, joints in ((ELBOWS, elbows), (WRISTS, wrists), (HANDS, offsets)):
        coordinates[:, rows[side]] = shoulders + joints * sign


def _normalize(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
