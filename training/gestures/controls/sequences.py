"""Noise-free training sequences: windows of motion capture, and generated arms on idle bodies."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import (
    NECK,
    PELVIS,
    REST_POSE,
    Array,
    compute_yaw,
    resample_sequence,
)
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.training.gestures.controls.generated_movements import (
    build_targets,
    generate_sequence,
)
from depthsign.training.gestures.hand_path import sample_smooth_noise
from depthsign.training.gestures.mocap_keypoints import convert_mocap_clip, face_camera
from depthsign.training.synthetic.mocap import MocapClip

SEQUENCE_LENGTH = 140
_GESTURE_DESCRIPTIONS = re.compile(r"wav(e|ing)|signal|traffic|wash.* window|wipe", re.IGNORECASE)
"""Motion capture with such a description contains real waves and swipes, so it is no negative."""


class SequenceSource:
    """Cuts motion capture into `mocap_windows`, and generates movements on the idle ones."""

    def __init__(self, clips: Sequence[MocapClip]) -> None:
        self.mocap_windows = [
            face_camera(window)
            for clip in clips
            for window in split_windows(convert_mocap_clip(clip, SAMPLE_RATE_HZ))
        ]
        self._idle_windows = list(filter(_is_idle, self.mocap_windows))

    def generate_movements(self, rng: Generator) -> tuple[Array, Array]:
        """Return (SEQUENCE_LENGTH + 1, 17, 3) body coordinates, and their `build_targets`."""
        window = self._idle_windows[rng.integers(len(self._idle_windows))]
        coordinates = _sample_idle_body(rng, window, SEQUENCE_LENGTH + 1)
        return coordinates, build_targets(generate_sequence(rng, coordinates), len(coordinates))


def split_windows(sequence: Array) -> list[Array]:
    """Cut (samples, 17, 3) into overlapping views, a little longer than `SEQUENCE_LENGTH`."""
    starts = range(0, max(len(sequence) - 60, 1), SEQUENCE_LENGTH // 2)
    return [sequence[first : first + SEQUENCE_LENGTH + 20] for first in starts]


def select_negative_clips(clips: Sequence[MocapClip], is_held_out: bool = False) -> list[MocapClip]:
    """Select the motion capture that contains no gesture, by its descriptions.

    Args:
        clips: All clips.
        is_held_out: Whether to select the clips for evaluation, rather than those for training.

    Returns:
        The selected clips that are over a second long.
    """
    return [
        clip
        for clip in clips
        if clip.is_held_out == is_held_out
        and clip.duration_s > 1
        and not _GESTURE_DESCRIPTIONS.search(clip.description)
    ]


def _is_idle(coordinates: Array) -> bool:
    """Check that (samples, 17, 3) show an upright person who keeps their position and heading."""
    extent_m = np.ptp(coordinates[:, NECK], axis=0)
    return bool(
        len(coordinates) >= 60
        and (extent_m < (0.7, 0.12, 0.7)).all()
        and coordinates[:, PELVIS, 1].max() < -0.42
        and abs(compute_yaw(coordinates)).max() < 0.5
    )


def _sample_idle_body(rng: Generator, window: Array, sample_count: int) -> Array:
    """Sample a body on which to generate arm movements.

    Args:
        rng: The random generator.
        window: (samples, 17, 3) body coordinates for which `_is_idle` holds.
        sample_count: The length of the result.

    Returns:
        (sample_count, 17, 3) a slowed part of `window`, blended towards `REST_POSE`.
    """
    start, end = rng.uniform(0, len(window) - 1, 2)
    positions = np.linspace(start, end, sample_count)
    coordinates = resample_sequence(np.arange(len(window)), window, positions)
    coordinates += rng.random() ** 0.5 * (REST_POSE - coordinates)
    coordinates[:, NECK] += rng.uniform(0, (0.04, 0.005, 0.04)) * sample_smooth_noise(
        rng, (sample_count, 3), 15
    )
    return coordinates
