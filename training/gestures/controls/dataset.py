"""Training batches for the movement network: generated, captured, rendered and real motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    HANDS,
    Array,
    mirror_coordinates,
    resample_sequence,
)
from depthsign.detect.gestures.movement_network import (
    CLASSES,
    MIRRORED_CLASSES,
    compute_network_inputs,
)
from depthsign.training.gestures.augmentation import (
    add_tracker_noise,
    vary_arm_style,
    vary_view,
    warp_time,
)
from depthsign.training.gestures.controls.generated_movements import (
    build_targets,
)
from depthsign.training.gestures.controls.sequences import (
    SEQUENCE_LENGTH,
    SequenceSource,
    split_windows,
)
from depthsign.training.gestures.controls.tracked_renders import TrackedRenders
from depthsign.training.gestures.hand_path import sample_smooth_noise

_SOURCE_COUNTS = {
    "mocap": 5,
    "tracked mocap": 10,
    "generated": 7,
    "tracked generated": 3,
    "real": 3,
}
_GENERATED_REUSE_COUNT = 3
_SWIPE_DIRECTIONS = {"swipe_left": 1, "swipe_right": -1}
_REQUIRED_SWIPE_SAMPLES = (2, 6)
"""After a real swipe's stroke. Without this, the network would wait for the hand to drop."""


class RealClip(NamedTuple):
    """A tracked recording with one label for the whole clip."""

    coordinates: Array
    """(samples, 17, 3) body coordinates at `SAMPLE_RATE_HZ`."""
    label: str
    """One of `CLASSES`, made by the right hand."""
    is_two_handed: bool


class Batch(NamedTuple):
    """Sequences with their targets for the left hand."""

    inputs: Array
    """(batch, SEQUENCE_LENGTH, INPUT_COUNT)."""
    targets: Array
    """(batch, SEQUENCE_LENGTH, classes) booleans: the acceptable classes at each sample."""
    clip_classes: Array
    """(batch,) a class that must be output at some time in the sequence, or 0."""


class _WindowPool:
    """Windows without a movement. Those with a high loss are sampled more often."""

    def __init__(self, windows: list[Array]) -> None:
        self._windows, self._indices = windows, np.empty(0, int)
        heights = [window[:, HANDS, 1].max() for window in windows]
        self._priorities = np.where(np.array(heights) > -0.25, 1.0, 0.15)

    def sample_windows(self, rng: Generator, count: int) -> list[Array]:
        probabilities = self._priorities / self._priorities.sum()
        self._indices = rng.choice(len(self._windows), count, p=probabilities)
        return [self._windows[index] for index in self._indices]

    def update_priorities(self, losses: Array) -> None:
        self._priorities[self._indices] *= 0.6
        self._priorities[self._indices] += 0.06 + 4 * np.minimum(losses[: len(self._indices)], 1)


class ControlsDataset:
    """Samples batches, with as many sequences from each source as `_SOURCE_COUNTS` gives."""

    def __init__(
        self,
        rng: Generator,
        source: SequenceSource,
        renders: TrackedRenders,
        real_clips: Sequence[RealClip],
    ) -> None:
        self._rng, self._source, self._real_clips = rng, source, real_clips
        weights = np.array([1 if clip.label == "none" else 5 for clip in real_clips])
        self._real_probabilities = weights / weights.sum()
        self._mocap = _WindowPool(source.mocap_windows)
        self._tracked_mocap = _WindowPool(
            [window for track in renders.mocap for window in split_windows(track)]
        )
        self._tracked_generated = renders.generated
        self._generated: list[tuple[Array, Array]] = []

    def sample_batch(self) -> Batch:
        """Sample sequences in the order of `_SOURCE_COUNTS`."""
        rng, counts = self._rng, _SOURCE_COUNTS
        for _ in range(counts["generated"] // _GENERATED_REUSE_COUNT):
            self._generated.append(self._source.generate_movements(rng))
        del self._generated[:-3000]
        real_indices = rng.choice(len(self._real_clips), counts["real"], p=self._real_probabilities)
        tracked_windows = self._tracked_mocap.sample_windows(rng, counts["tracked mocap"])
        examples = [
            *map(self._sample_mocap, self._mocap.sample_windows(rng, counts["mocap"])),
            *map(self._sample_tracked_mocap, tracked_windows),
            *(self._sample_generated() for _ in range(counts["generated"])),
            *(self._sample_tracked_generated() for _ in range(counts["tracked generated"])),
            *(self._sample_real(self._real_clips[index]) for index in real_indices),
        ]
        coordinates, targets, clip_classes = map(np.array, zip(*examples, strict=True))
        return Batch(compute_network_inputs(coordinates), targets[:, 1:], clip_classes)

    def update_priorities(self, peak_losses: Array) -> None:
        """Record (batch,) the highest loss in each sequence of the latest batch."""
        self._mocap.update_priorities(peak_losses)
        self._tracked_mocap.update_priorities(peak_losses[_SOURCE_COUNTS["mocap"] :])

    def _sample_generated(self) -> tuple[Array, Array, int]:
        rng = self._rng
        coordinates, targets = self._generated[rng.integers(len(self._generated))]
        yaw = np.clip(rng.normal(0, 0.35), -0.9, 0.9)
        if rng.random() < 0.04:  # a person with their back to the camera is not addressing it
            yaw, targets = rng.uniform(1.8, 2 * np.pi - 1.8), _build_negative_targets()
        return add_tracker_noise(rng, vary_view(rng, coordinates, yaw)), targets, 0

    def _sample_tracked_generated(self) -> tuple[Array, Array, int]:
        index = self._rng.integers(len(self._tracked_generated))
        coordinates, targets = self._tracked_generated[index]
        return self._vary_track(coordinates), targets, 0

    def _sample_tracked_mocap(self, window: Array) -> tuple[Array, Array, int]:
        return self._vary_track(self._vary_negative(window)), _build_negative_targets(), 0

    def _vary_track(self, coordinates: Array) -> Array:
        rotated = vary_view(self._rng, coordinates, self._rng.normal(0, 0.2))
        return add_tracker_noise(self._rng, rotated, 0.5, has_faults=False)

    def _vary_negative(self, window: Array) -> Array:
        coordinates = self._warp_sequence(window, 0.18)
        coordinates = mirror_coordinates(coordinates) if self._rng.random() < 0.5 else coordinates
        vary_arm_style(self._rng, coordinates, self._rng.uniform(0, 0.7))
        return coordinates

    def _sample_mocap(self, window: Array) -> tuple[Array, Array, int]:
        rng, coordinates = self._rng, self._vary_negative(window)
        yaw = rng.normal(0, 0.5) if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
        coordinates = vary_view(rng, coordinates, yaw)
        if rng.random() < 0.15:  # the estimate of a hidden arm jumps between plausible positions
            side, noise = rng.integers(2), sample_smooth_noise(rng, (len(coordinates), 3), 2)
            coordinates[:, HANDS[side]] += rng.uniform(0.02, 0.07) * noise
            coordinates[:, ELBOWS[side]] += rng.uniform(0, 0.04) * noise
        return add_tracker_noise(rng, coordinates), _build_negative_targets(), 0

    def _sample_real(self, clip: RealClip) -> tuple[Array, Array, int]:
        rng = self._rng
        is_mirrored = rng.random() < (0.5 if clip.is_two_handed else 0.88)
        coordinates = self._warp_sequence(clip.coordinates, 0.17, rng.uniform(0.65, 1.1))
        class_index = CLASSES.index(clip.label) if is_mirrored or clip.is_two_handed else 0
        if is_mirrored:
            coordinates, class_index = (
                mirror_coordinates(coordinates),
                MIRRORED_CLASSES[class_index],
            )
        vary_arm_style(rng, coordinates, rng.uniform(0.2, 0.8))
        targets = _build_negative_targets()
        targets[:, class_index] = True
        if direction := _SWIPE_DIRECTIONS.get(CLASSES[class_index]):
            end = _find_stroke_end(coordinates, direction)
            targets[end + _REQUIRED_SWIPE_SAMPLES[0] : end + _REQUIRED_SWIPE_SAMPLES[1], 0] = False
        coordinates = add_tracker_noise(rng, vary_view(rng, coordinates, rng.normal(0, 0.25)), 0.7)
        return coordinates, targets, class_index

    def _warp_sequence(self, coordinates: Array, deviation: float, speed: float = 1.0) -> Array:
        positions = warp_time(self._rng, round(len(coordinates) / speed), deviation) * speed
        indices = np.arange(SEQUENCE_LENGTH + 1)
        if (spare_count := len(indices) - len(positions)) > 0:
            indices -= self._rng.integers(spare_count + 1)
        positions = positions.take(indices, mode="clip")
        return resample_sequence(np.arange(len(coordinates)), coordinates, positions)


def _find_stroke_end(coordinates: Array, direction: int) -> int:
    """Find the first sample at which the raised left hand is within 2 cm of its extreme x."""
    x, y, _ = coordinates[:, HANDS[0]].T
    progress_m = np.where(y > -0.3, direction * x, -np.inf)
    return int(np.argmax(progress_m > progress_m.max() - 0.02))


def _build_negative_targets() -> Array:
    return build_targets([], SEQUENCE_LENGTH + 1)
