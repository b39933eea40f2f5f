"""Generated arm activities that are no gesture. Each function appends one to a `HandPath`."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import HANDS, REST_POSE, Array
from depthsign.training.gestures.hand_path import HandPath

type Activity = Callable[[Generator, HandPath], None]


def sample_log_uniform(rng: Generator, minimum: float, maximum: float) -> float:
    """Sample a value whose logarithm is uniform between those of `minimum` and `maximum`."""
    return minimum * (maximum / minimum) ** rng.random()


def sample_rest_position(rng: Generator) -> Array:
    """Sample the (3,) position of an idle hand: hanging, or sometimes in front of the waist."""
    if rng.random() < 0.15:
        return rng.uniform((0.03, -0.48, 0.12), (0.27, -0.3, 0.3))
    return REST_POSE[HANDS[0]] + rng.normal(0, (0.025, 0.012, 0.04))


def append_rest(rng: Generator, path: HandPath) -> None:
    """Lower the hand, and pause."""
    arch = rng.normal((0.02, 0, 0.03), (0.05, 0, 0.03)) * (path.target[1] > -0.25)
    path.move_to(sample_rest_position(rng), sample_log_uniform(rng, 0.4, 1.2), arch)
    path.wait(rng.exponential(0.45))


def append_approach(rng: Generator, path: HandPath, target: Array) -> None:
    """Move to `target`: at any speed from below, but slower than a swipe or push once raised."""
    x, _, z = abs(target - path.target)
    if path.target[1] < -0.28:
        path.move_to(target, sample_log_uniform(rng, 0.3, 1.0), rng.normal(0, (0.04, 0, 0.02)))
    else:
        path.move_to(target, max(0.35, x / 0.3 * (x > 0.17), z / 0.15 * (z > 0.14)))


def _append_hold(rng: Generator, path: HandPath, target: Array) -> None:
    append_approach(rng, path, target)
    path.wait(rng.exponential(0.5) - 0.05)


def _append_reach(rng: Generator, path: HandPath) -> None:
    _append_hold(rng, path, rng.uniform((-0.25, -0.45, 0.05), (0.75, 0.55, 0.55)))


def _append_raise(rng: Generator, path: HandPath) -> None:
    _append_hold(rng, path, rng.uniform((0.1, 0.15, -0.05), (0.5, 0.58, 0.3)))


def _append_face_touch(rng: Generator, path: HandPath) -> None:
    _append_hold(rng, path, rng.uniform((-0.05, 0.03, -0.08), (0.14, 0.33, 0.18)))
    if rng.random() < 0.4:
        _append_fidgeting(rng, path, (0.012, 0.025, 0.015))


def _append_fidgeting(rng: Generator, path: HandPath, deviations_m: tuple[float, ...]) -> None:
    centre = path.target
    for _ in range(rng.integers(2, 7)):
        path.move_to(centre + rng.normal(0, deviations_m), rng.uniform(0.2, 0.6))
        path.wait(rng.uniform(-0.1, 0.25))


def _append_talking(rng: Generator, path: HandPath) -> None:
    append_approach(rng, path, rng.uniform((0.05, -0.4, 0.2), (0.4, -0.15, 0.38)))
    _append_fidgeting(rng, path, (0.06, 0.06, 0.04))


def _append_pointing(rng: Generator, path: HandPath) -> None:
    _append_hold(rng, path, rng.uniform((0, -0.2, 0.33), (0.42, 0.25, 0.56)))
    for _ in range(rng.integers(1, 5)):
        target = path.target + rng.normal(0, (0.15, 0.12, 0.02))
        _append_hold(rng, path, np.clip(target, (-0.12, -0.24, 0.3), (0.5, 0.3, 0.56)))
        if rng.random() < 0.3:  # a press
            start, duration_s = path.target, rng.uniform(0.2, 0.45)
            path.move_to(np.add(start, (0, 0, rng.uniform(0.06, 0.14))), duration_s)
            path.wait(rng.exponential(0.2))
            path.move_to(start, duration_s)


def _append_repeated(
    rng: Generator, path: HandPath, first: Array, second: Array, stroke_s: float
) -> None:
    append_approach(rng, path, first)
    path.wait(rng.uniform(-0.15, 0.15))
    for index in range(rng.integers(1, 7)):
        path.move_to((first if index % 2 else second) + rng.normal(0, 0.012, 3), 1.2 * stroke_s)
        path.wait(-0.2 * stroke_s)


def _append_vertical_strokes(rng: Generator, path: HandPath) -> None:
    first = rng.uniform((0.05, -0.15, 0.2), (0.45, 0.4, 0.45))
    second = first + rng.normal((0, -0.22, 0.03), (0.015, 0.1, 0.04))
    _append_repeated(rng, path, first, second, rng.uniform(0.15, 0.5))


def _append_curl(rng: Generator, path: HandPath) -> None:
    append_approach(rng, path, sample_rest_position(rng))
    path.move_to(
        rng.uniform((0.08, -0.05, 0.08), (0.28, 0.2, 0.24)), rng.uniform(0.35, 0.9), (0, 0, 0.2)
    )
    path.wait(rng.exponential(0.3))
    path.move_to(sample_rest_position(rng), rng.uniform(0.35, 0.9), (0, 0, 0.2))


def _append_hip_hold(rng: Generator, path: HandPath) -> None:
    _append_hold(rng, path, rng.uniform((0.12, -0.45, -0.08), (0.22, -0.33, 0.1)))


def _append_clap(rng: Generator, path: HandPath) -> None:
    together = rng.uniform((0.01, -0.25, 0.22), (0.05, 0.2, 0.45))
    apart = np.add(together, (sample_log_uniform(rng, 0.05, 0.45), 0, -0.02))
    _append_repeated(rng, path, apart, together, sample_log_uniform(rng, 0.12, 0.4))


def _append_crossing(rng: Generator, path: HandPath) -> None:
    if rng.random() < 0.4:
        append_approach(rng, path, rng.uniform((0.2, -0.3, 0.2), (0.5, 0.1, 0.45)))
        path.wait(-0.15)
    path.move_to(rng.uniform((-0.24, -0.3, 0.1), (0.06, 0.22, 0.4)), rng.uniform(0.35, 0.9))
    path.wait(rng.exponential(0.6))


def _append_opening(rng: Generator, path: HandPath) -> None:
    inner = rng.uniform((0.03, -0.25, 0.2), (0.15, 0.2, 0.5))
    outer = np.array([rng.uniform(0.4, 0.75), inner[1] + rng.normal(0, 0.08), rng.uniform(0, 0.3)])
    for target in rng.permutation([inner, outer]):
        path.move_to(target, rng.uniform(0.35, 0.9))
        path.wait(rng.exponential(0.3))


def _append_forward_lift(rng: Generator, path: HandPath) -> None:
    append_approach(rng, path, sample_rest_position(rng))
    target = rng.uniform((0.08, -0.25, 0.54), (0.28, 0.08, 0.58))
    path.move_to(target, rng.uniform(0.45, 1.1), (0, -0.1, 0.1))
    path.wait(rng.exponential(0.7))


_ANY_ARM_ACTIVITIES = (
    *(_append_reach, _append_raise, _append_face_touch, _append_talking),
    *(_append_vertical_strokes, _append_curl, _append_forward_lift, _append_hip_hold),
)
ONE_ARM_ACTIVITIES: tuple[Activity, ...] = (
    *_ANY_ARM_ACTIVITIES,
    *(_append_reach, _append_pointing, _append_pointing, _append_pointing),
)
SYMMETRIC_ACTIVITIES: tuple[Activity, ...] = (
    *_ANY_ARM_ACTIVITIES,
    *(_append_clap, _append_clap, _append_crossing, _append_crossing, _append_opening),
)
"""Activities that are no gesture when the other arm performs their mirror image."""
IDLE_ACTIVITIES: tuple[Activity, ...] = (
    append_rest,
    append_rest,
    _append_talking,
    _append_hip_hold,
)


def sample_activity_path(
    rng: Generator, times: Array, activities: tuple[Activity, ...]
) -> HandPath:
    """Sample a path of random activities, most of them followed by a rest.

    Args:
        rng: The random generator.
        times: (samples,) seconds from 0.
        activities: The activities to choose from.

    Returns:
        A path that lasts at least until `times[-1]`.
    """
    path = HandPath(times, sample_rest_position(rng))
    path.wait(rng.uniform(0, 1))
    while path.end_s < times[-1]:
        activities[rng.integers(len(activities))](rng, path)
        if rng.random() < 0.75:
            append_rest(rng, path)
    return path


def sample_follower_path(rng: Generator, path: HandPath, is_parallel: bool = False) -> HandPath:
    """Derive the other hand's path in a two-handed activity.

    Args:
        rng: The random generator.
        path: The first hand's path.
        is_parallel: Whether raised hands move in the same direction, rather than symmetrically.

    Returns:
        A slightly delayed or advanced, and displaced, copy.
    """
    count = len(path.times)
    indices = np.clip(np.arange(count) + rng.choice([-1, 0, 0, 0, 1]), 0, count - 1)
    follower = HandPath(path.times, path.target)
    follower.positions = path.positions[indices] + rng.normal(0, (0.02, 0.025, 0.025))
    follower.forearm_offsets, follower.radii_m = (
        path.forearm_offsets[indices],
        path.radii_m[indices],
    )
    if is_parallel:
        x, y, _ = follower.positions.T
        x += np.clip((y + 0.5) / 0.25, 0, 1) * (rng.uniform(0.2, 0.45) - 2 * x)
        follower.forearm_offsets[:, 0] *= -1
    return follower
