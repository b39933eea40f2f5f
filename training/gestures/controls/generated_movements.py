"""Generated swipes, waves, circles and pushes of every size and speed, with their labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import Array
from depthsign.detect.gestures.movement_network import CLASSES, SAMPLE_RATE_HZ
from depthsign.training.gestures.generated_activities import (
    IDLE_ACTIVITIES,
    ONE_ARM_ACTIVITIES,
    SYMMETRIC_ACTIVITIES,
    append_approach,
    append_rest,
    sample_activity_path,
    sample_follower_path,
    sample_log_uniform,
    sample_rest_position,
)
from depthsign.training.gestures.hand_path import HandPath, apply_hand_path, sample_smooth_noise


class Movement(NamedTuple):
    """One generated movement of the left hand."""

    label: str
    earliest_s: float
    """From this time the label is an acceptable output."""
    complete_s: float
    """From this time the label is the required output."""
    end_s: float
    """Until this time the label is the required output."""


def append_swipe(rng: Generator, path: HandPath) -> list[Movement]:
    """Append one or more swipes, each with the hand's return.

    Args:
        rng: The random generator.
        path: The path to extend.

    Returns:
        The swipes, without the returns.
    """
    direction = rng.choice([-1, 1])
    length_m, height_m = rng.uniform(0.3, 0.95), rng.uniform(-0.22, 0.28)
    centre_m = rng.uniform(0.02, 0.3) if length_m < 0.7 else rng.uniform(0.07, 0.2)
    start, end = (
        np.array([centre_m + sign * length_m / 2, height_m, rng.uniform(0.22, 0.5)])
        + rng.normal(0, (0, 0.06 * length_m, 0))
        for sign in (-direction, direction)
    )
    stroke_s = min(sample_log_uniform(rng, 0.3, 1.1), length_m / 0.5)
    overlap_s = rng.uniform(0, 0.3) * stroke_s * (rng.random() < 0.65)
    append_approach(rng, path, start)
    movements = []
    while True:
        path.wait(-1.3 * overlap_s if overlap_s else rng.exponential(0.3))
        arch = (0, length_m * rng.uniform(-0.05, 0.2), rng.uniform(0, 0.1))
        path.move_to(end + rng.normal(0, 0.02, 3), stroke_s, arch)
        end_s = path.end_s - 0.1 * stroke_s
        label = "swipe_left" if direction > 0 else "swipe_right"
        movements.append(Movement(label, end_s - 0.02, end_s + 0.09, end_s + 0.4))
        continuation = rng.random()
        if continuation < 0.65:  # the hand drops, or starts another activity
            path.wait(-overlap_s if rng.random() < 0.5 else rng.exponential(0.2))
            return movements
        if continuation < 0.73:  # a deliberate swipe in the opposite direction
            path.wait(rng.uniform(1.3, 2.0))
            start, end, direction = end, start, -direction
            continue
        path.wait(rng.uniform(0.05, 0.65))
        arch = (0, -length_m * rng.uniform(0, 0.25), -rng.uniform(0, 0.15))
        target = start + rng.uniform(0, 0.5) * (end - start) * (continuation > 0.88)
        path.move_to(target, stroke_s * rng.uniform(1.1, 2.2), arch)
        path.wait(rng.uniform(0.1, 0.5))
        if continuation > 0.88:
            return movements


def append_wave(rng: Generator, path: HandPath) -> list[Movement]:
    """Append a wave to `path`, and return it."""
    amplitude_m = sample_log_uniform(rng, 0.04, 0.3)
    height_m = rng.uniform(-0.08 if amplitude_m < 0.15 else 0.12, 0.5)
    stroke_s = sample_log_uniform(rng, 0.13, 0.33) + 0.5 * amplitude_m * rng.random()
    stroke_count = rng.choice([rng.uniform(2.7, 5), rng.uniform(3, 13)])
    append_approach(rng, path, np.array([rng.uniform(0.1, 0.45), height_m, rng.uniform(0.1, 0.42)]))
    path.wait(rng.uniform(-0.25, 0.1))
    start_s, count = path.end_s, len(path.times)
    strokes = (stroke_count + 1) * path.advance((stroke_count + 1) * stroke_s)
    envelope = np.clip(np.minimum(strokes, stroke_count + 1 - strokes) / 0.7, 0, 1)
    noise = sample_smooth_noise(rng, (count, 2), 10).T
    x = np.sin(np.pi * strokes + 0.3 * noise[0] + rng.uniform(0, 7))
    x *= amplitude_m * envelope * (1 + 0.15 * noise[1])
    slopes = rng.normal(0, (0.2, 0.25))
    offsets = np.c_[x, slopes[0] * x - x * x / rng.uniform(0.6, 1.2), slopes[1] * x]
    path.add_offsets(offsets, rng.uniform(0.3, 1.3))
    end_s = path.end_s
    path.wait(rng.uniform(-0.25, 0.15))
    return [Movement("wave", start_s + 2.3 * stroke_s, start_s + 3.4 * stroke_s, end_s + 0.05)]


def append_circle(rng: Generator, path: HandPath, is_partial: bool = False) -> list[Movement]:
    """Append a circle.

    Args:
        rng: The random generator.
        path: The path to extend.
        is_partial: Whether to stop after about half a revolution, which is no movement.

    Returns:
        The circle, or nothing if `is_partial`.
    """
    radius_m, direction = rng.uniform(0.11, 0.42), rng.choice([-1, 1])
    radii_m = radius_m * np.exp(rng.normal(0, 0.11, 2))
    centre = np.array([*rng.uniform((0.05, -0.12), (0.32, 0.2)), rng.uniform(0.28, 0.5)])
    centre[1] *= 1 - 1.5 * radius_m
    revolutions = rng.uniform(0.9, 1.35) if rng.random() < 0.75 else rng.uniform(1.35, 3)
    revolutions = rng.uniform(0.35, 0.55) if is_partial else revolutions
    period_s = sample_log_uniform(rng, 0.5, 2.1) + 0.4 * radius_m
    initial_angle = rng.normal(0, 0.7) if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    shear, slopes = rng.normal(0, 0.12), rng.normal(0, 0.15, 2)

    def compute_offsets(angles: Array) -> Array:
        x, y = -radii_m[0] * np.sin(angles), radii_m[1] * np.cos(angles)
        return np.stack([x + shear * y, y, slopes[0] * x + slopes[1] * y], axis=-1)

    start_offset = compute_offsets(np.array(initial_angle))
    append_approach(rng, path, centre + start_offset)
    path.wait(rng.uniform(-0.25, 0.05) if rng.random() < 0.6 else rng.exponential(0.25))
    start_s, duration_s = path.end_s, period_s * (revolutions + 0.25)
    t = path.advance(duration_s)
    ramp = np.clip(np.minimum(t, 1 - t) * duration_s / (rng.uniform(0.1, 0.3) * period_s), 0, 1)
    speeds = ramp * np.exp(0.15 * sample_smooth_noise(rng, t.shape, 6))
    expected_total = period_s * revolutions * SAMPLE_RATE_HZ * (t[-1] < 1)
    turns = revolutions * speeds.cumsum() / max(speeds.sum(), expected_total, 1e-9)
    offsets = compute_offsets(initial_angle + 2 * np.pi * direction * turns) - start_offset
    path.add_offsets(offsets, rng.uniform(0, 0.6) * (radius_m < 0.22))
    earliest_s, complete_s = (
        min(path.times[turns >= fraction].min(initial=path.end_s), start_s + duration_s)
        for fraction in (0.7, 0.95)
    )
    label = "circle_cw" if direction > 0 else "circle_ccw"
    movement = Movement(label, earliest_s, complete_s, path.end_s + 0.25)
    path.wait(rng.uniform(-0.25, 0.2))
    return [] if is_partial else [movement]


def append_push(rng: Generator, path: HandPath, is_two_handed: bool = False) -> list[Movement]:
    """Append a push.

    Args:
        rng: The random generator.
        path: The path to extend.
        is_two_handed: Allows a shorter stroke, which with one hand would be a pointer's press.

    Returns:
        The push.
    """
    start = rng.uniform((0.06, -0.22, 0.1), (0.32, 0.2, 0.38 if is_two_handed else 0.3))
    end = start + rng.normal((-0.01, 0.02, 0), (0.035, 0.05, 0))
    end[2] = max(rng.uniform(0.48, 0.6), start[2] + (0.17 if is_two_handed else 0.24))
    stroke_s = sample_log_uniform(rng, 0.25, 0.8)
    append_approach(rng, path, start)
    is_blended = rng.random() < 0.5
    path.wait(
        -rng.uniform(0, 0.3 if is_two_handed else 0.12) if is_blended else rng.exponential(0.3)
    )
    path.move_to(end, stroke_s)
    end_s = path.end_s
    path.wait(rng.exponential(0.25))
    if rng.random() < 0.5:
        path.move_to(start + rng.normal(0, 0.03, 3), stroke_s * rng.uniform(1, 1.6))
        path.wait(rng.uniform(-0.2, 0.2))
    return [Movement("push", end_s - 0.4 * stroke_s, end_s + 0.05, end_s + 0.35)]


_ONE_HAND_MOVEMENTS: Sequence[Callable[..., Any]] = (
    *(append_swipe, append_swipe, append_swipe, append_circle, append_circle, append_circle),
    *(append_wave, append_wave, append_wave, append_push, partial(append_circle, is_partial=True)),
)
_SYMMETRIC_MOVEMENTS: Sequence[Callable[..., Any]] = (
    append_wave,
    *[partial(append_push, is_two_handed=True)] * 2,
)


def generate_sequence(rng: Generator, coordinates: Array) -> list[Movement]:
    """Replace the arms of a sequence by random movements and non-gesture activities.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates at `SAMPLE_RATE_HZ` of a person who faces
            the camera; updated in place.

    Returns:
        The left hand's movements.
    """
    times = np.arange(len(coordinates)) / SAMPLE_RATE_HZ
    mode = rng.choice(["single", "symmetric", "parallel"], p=(0.69, 0.27, 0.04))
    is_symmetric = mode == "symmetric"
    generators = _SYMMETRIC_MOVEMENTS if is_symmetric else _ONE_HAND_MOVEMENTS
    activities = SYMMETRIC_ACTIVITIES if is_symmetric else ONE_ARM_ACTIVITIES
    path, movements = HandPath(times, sample_rest_position(rng)), []
    path.wait(rng.uniform(0, 1))
    while path.end_s < times[-1]:
        if rng.random() < (0.35 if is_symmetric else 0.6):
            movements += generators[int(rng.integers(len(generators)))](rng, path)
        else:
            activities[rng.integers(len(activities))](rng, path)
        if rng.random() < 0.75:
            append_rest(rng, path)
    apply_hand_path(rng, coordinates, 0, path)
    if mode != "single":
        apply_hand_path(rng, coordinates, 1, sample_follower_path(rng, path, mode == "parallel"))
    elif (other_arm := rng.random()) < 0.5:
        other_activities = ONE_ARM_ACTIVITIES if other_arm < 0.08 else IDLE_ACTIVITIES
        apply_hand_path(rng, coordinates, 1, sample_activity_path(rng, times, other_activities))
    return movements


def build_targets(movements: list[Movement], sample_count: int) -> Array:
    """Build partial labels: the set of acceptable classes at each sample.

    Args:
        movements: The movements of one sequence.
        sample_count: The sequence's length at `SAMPLE_RATE_HZ`.

    Returns:
        (sample_count, len(CLASSES)) booleans.
    """
    times = np.arange(sample_count) / SAMPLE_RATE_HZ
    targets = np.zeros((sample_count, len(CLASSES)), bool)
    targets[:, 0] = True
    for label, earliest_s, complete_s, end_s in movements:
        targets[(times >= earliest_s) & (times <= end_s + 0.3), CLASSES.index(label)] = True
        targets[(times >= complete_s) & (times <= end_s), 0] = False
    return targets
