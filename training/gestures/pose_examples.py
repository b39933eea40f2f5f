"""Builds the training set of taught poses from a few takes."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import (
    HANDS,
    LEGS,
    REST_POSE,
    Array,
    compute_yaw,
    mirror_coordinates,
)
from depthsign.detect.gestures.taught import apply_affine
from depthsign.detect.gestures.taught_features import compute_pose_features
from depthsign.detect.person import MIRRORED_INDICES
from depthsign.training.gestures.augmentation import (
    add_tracker_noise,
    replace_unused_limbs,
    vary_arm_style,
    vary_view,
)
from depthsign.training.gestures.classifier import (
    EVERYDAY,
    TAKE,
    USER_NEGATIVE,
    VARIATION,
    ExampleCollector,
    Examples,
    sample_filters,
)
from depthsign.training.gestures.takes import ARM_ROWS, Take, remove_yaw

_FILTER_COUNT = 768
_VARIATION_COUNT, _FRAMES_PER_VARIATION = 400, 5
_NEAR_MISS_COUNT = 16
_ARM_DEVIATIONS_M = (0.025, 0.05)
"""Of an elbow and of a hand, between people who hold one pose."""
_TOLERANCE_M = 0.2
"""Within this distance of a take, a pose is an instance of the gesture and not a negative."""


class _PoseRegion:
    """The poses that count as the gesture of one take."""

    def __init__(self, pose: Array, rows: list[int]) -> None:
        self.pose, self.rows = pose, rows
        rest_distance_m = self.compute_distances_m(REST_POSE)
        self.radius_m = float(np.clip(0.8 * rest_distance_m, 0.06, _TOLERANCE_M))

    def compute_distances_m(self, poses: Array) -> Array:
        offsets = poses[..., self.rows, :] - self.pose[self.rows]
        distances_m = np.linalg.norm(offsets, axis=-1).max(axis=-1)
        if set(HANDS) <= set(self.rows):
            separations = compute_pose_features(poses) - compute_pose_features(self.pose)
            distances_m = np.maximum(distances_m, abs(separations[..., -3]))
        return distances_m

    def contains_poses(self, poses: Array) -> Array:
        return self.compute_distances_m(poses) < self.radius_m

    def mirror_region(self) -> _PoseRegion:
        return _PoseRegion(mirror_coordinates(self.pose), [MIRRORED_INDICES[r] for r in self.rows])


def build_pose_examples(
    rng: Generator,
    takes_by_label: Sequence[Sequence[Take]],
    everyday: Array,
    negatives: Sequence[Array],
    flip: bool,
) -> tuple[Examples, dict[str, Array], Array]:
    """Vary the takes, and collect the negatives.

    Args:
        rng: The random generator.
        takes_by_label: The takes of each pose.
        everyday: (sequences, samples, 17, 3) everyday motion.
        negatives: The user's negative sequences.
        flip: Whether a pose's mirror image is the same pose, unless it is another label.

    Returns:
        The examples; the model's arrays; and for each label, the fraction of `everyday` sequences
        that contain it, which are left out of the examples.
    """
    regions = [
        [_PoseRegion(take.pose, take.pose_rows) for take in takes] for takes in takes_by_label
    ]
    is_flipped = [flip and not _is_mirror_labelled(regions, own) for own in regions]
    for own, has_mirror_image in zip(regions, is_flipped, strict=True):
        own += [region.mirror_region() for region in own if has_mirror_image]

    def find_instances(poses: Array) -> Array:
        return np.array([np.any([r.contains_poses(poses) for r in own], axis=0) for own in regions])

    sequences: list[tuple[Array, int, int, int]] = []
    for index, takes in enumerate(takes_by_label):
        sequences += [(t.frontal[t.is_held], index + 1, n, TAKE) for n, t in enumerate(takes)]
        for count in range(_VARIATION_COUNT):
            fold = count % len(takes)
            take = takes[fold]
            frames = remove_yaw(rng.choice(take.frontal[take.is_held], _FRAMES_PER_VARIATION))
            replace_unused_limbs(rng, frames, take.pose_rows, everyday, 0.5)
            vary_arm_style(rng, frames, 0.75)
            _displace_arms(rng, frames)
            near_misses = _sample_near_misses(rng, frames[0], take.pose_rows)
            frames = np.concatenate([frames, near_misses[~find_instances(near_misses).any(axis=0)]])
            if is_flipped[index] and rng.random() < 0.5:
                frames = mirror_coordinates(frames)
            yaw = rng.random() * compute_yaw(take.frontal[0]) + rng.normal(0, 0.27)
            frames = add_tracker_noise(
                rng, vary_view(rng, frames, float(yaw)), 0.8, has_faults=False
            )
            sequences.append((frames[:_FRAMES_PER_VARIATION], index + 1, fold, VARIATION))
            sequences.append((frames[_FRAMES_PER_VARIATION:], 0, fold, VARIATION))
    frames = remove_yaw(everyday[:, 4::8])
    is_instance = find_instances(frames)
    for fold, (window, is_negative) in enumerate(
        zip(frames, ~is_instance.any(axis=0), strict=True)
    ):
        window = add_tracker_noise(
            rng, vary_view(rng, window, rng.normal(0, 0.5)), has_faults=False
        )
        sequences.append((window[is_negative], 0, fold, EVERYDAY))
    for fold, window in enumerate(negatives):
        window = np.concatenate(
            [window[::4], mirror_coordinates(window[2::4])] if all(is_flipped) else [window[::2]]
        )
        sequences.append((window, 0, fold, USER_NEGATIVE))

    inputs = [compute_pose_features(sequence[0]) for sequence in sequences]
    variations = [
        x for x, sequence in zip(inputs, sequences, strict=True) if sequence[3] == VARIATION
    ]
    filters = sample_filters(rng, np.concatenate(variations), _FILTER_COUNT, 0.2)
    collector = ExampleCollector(len(takes_by_label))
    for features, (_, class_index, fold, source) in zip(inputs, sequences, strict=True):
        activations = np.maximum(apply_affine(features, filters), 0)
        collector.add_sequence(activations, class_index, fold, source)
    fractions = (is_instance.sum(axis=2) >= 2).mean(axis=1)
    return collector.build_examples(), {"filters": filters.astype(np.float16)}, fractions


def _is_mirror_labelled(regions: list[list[_PoseRegion]], own: list[_PoseRegion]) -> bool:
    """Check whether another label is the mirror image of the label whose regions are `own`."""
    mirrored = mirror_coordinates(np.array([region.pose for region in own]))
    return any(
        (region.compute_distances_m(mirrored) < 1.5 * region.radius_m).any()
        for other in regions
        if other is not own
        for region in other
    )


def _displace_arms(rng: Generator, frames: Array) -> None:
    """Add the differences between people that do not shrink for a pose that is close to rest."""
    for arm in ARM_ROWS:
        elbow, hand = rng.normal(0, _ARM_DEVIATIONS_M, (3, 2)).T
        frames[:, arm] += [elbow, 0.2 * elbow + 0.8 * hand, hand]


def _sample_near_misses(rng: Generator, pose: Array, rows: list[int]) -> Array:
    """Displace the limbs of a pose at random, or towards rest, so that the boundary is closed."""
    poses = np.tile(pose, (_NEAR_MISS_COUNT, 1, 1))
    offsets = rng.normal(0, 0.16, (_NEAR_MISS_COUNT, 3))
    fractions = rng.random(_NEAR_MISS_COUNT) * (np.arange(_NEAR_MISS_COUNT) % 4 == 0)
    for arm, sign in zip(ARM_ROWS, (1, -1), strict=True):
        if arm[0] in rows:
            is_moved = (rng.random(_NEAR_MISS_COUNT) < 0.7)[:, None, None]
            displacements = offsets[:, None] * (sign, 1, 1) * [[0.5], [0.9], [1]]
            towards_rest = fractions[:, None, None] * (REST_POSE - pose)[arm]
            poses[:, arm] += is_moved * np.where(
                fractions[:, None, None], towards_rest, displacements
            )
    poses[:, LEGS] += fractions[:, None, None] * (REST_POSE - pose)[LEGS]
    return poses
