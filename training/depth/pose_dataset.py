"""Turns the segments of one pose into training and validation windows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from depthsign.detect.depth.scan import Array
from depthsign.training.depth.anchoring import create_anchored_example, find_anchor_offset
from depthsign.training.depth.examples import (
    Augmentation,
    Example,
    PositiveWindows,
    extract_positive_windows,
    fit_geometry,
    measure_examples,
)
from depthsign.training.depth.segments import PoseSegment
from depthsign.training.depth.template_training import DEPTH_RANGE_M, NegativeFrame, TrainingState
from depthsign.training.settings import InsufficientDataError, TrainingSettings

MINIMUM_SEGMENTS = 3
AUGMENTATION = Augmentation(
    roll_deg=18,
    zoom=(0.6, 1.15),
    stretch=0.08,
    elastic_warp=0.03,
    dilation=1.0,
    tilt_deg=22,
    gain=0.25,
    noise_mm=14,
    wall_probability=0.4,
)
TRAINING_VIEW_COUNT, VALIDATION_VIEW_COUNT = 12_000, 1500
_BOX_JITTER_FRACTION = 0.05
"""Two boxes that one labeller draws on a frame differ by this fraction of their size."""
_HOLD_RANGE_S = (0.1, 0.5)


@dataclass
class PoseDataset:
    """One shape's examples, grouped by segment."""

    held_out: list[list[Example]]
    negatives: list[NegativeFrame]
    """The frames of the other segments, as negatives for the labels that they do not show."""
    sizes_m: Array
    """(segments, 4): the median of `measure_examples` in each usable segment."""
    state: TrainingState


def build_pose_dataset(
    segments: list[PoseSegment], rng: Generator, settings: TrainingSettings
) -> PoseDataset:
    """Fit a pose's geometry and sample its windows. Every fourth segment is held out.

    Args:
        segments: The segments of one label and shape.
        rng: The random generator, which the training state keeps.
        settings: Gives `aspect` and `flip`.

    Returns:
        The dataset.

    Raises:
        InsufficientDataError: Fewer than three segments have a surface to anchor a window on.
    """
    label, shape = segments[0].pose_key
    views = [view for segment in segments for view in segment.views]
    offset = find_anchor_offset(views, settings.flip) if views else np.zeros(2)

    def create_examples(segment: PoseSegment) -> list[Example]:
        flipped = [view.flip_horizontally() for view in segment.views if settings.flip]
        examples = (create_anchored_example(view, offset) for view in segment.views + flipped)
        return [example for example in examples if example]

    examples_by_segment = {segment: create_examples(segment) for segment in segments}
    usable_segments = [segment for segment in segments if examples_by_segment[segment]]
    usable = [examples_by_segment[segment] for segment in usable_segments]
    if len(usable) < MINIMUM_SEGMENTS:
        raise InsufficientDataError(_describe_shortage(label, len(segments), len(usable)))
    # Each segment counts once, or the person who holds still the longest would set the size.
    sizes_m = np.array([np.median(measure_examples(examples), axis=0) for examples in usable])
    # A pose is intentional once it has lasted a quarter of a typical segment.
    duration_s = np.median([segment.duration_s for segment in segments])
    hold_s = round(float(np.clip(0.25 * duration_s, *_HOLD_RANGE_S)), 2)
    geometry = fit_geometry(label, shape, sizes_m, settings.aspect, hold_s)
    nearest_m = min(example.anchor_m for examples in usable for example in examples)
    geometry = replace(geometry, near_m=min(geometry.near_m, round(0.7 * nearest_m, 2)))

    anchor_radius_m = AUGMENTATION.anchor_radius_m
    if all(segment.pass_count < 2 for segment in segments):
        anchor_radius_m += _BOX_JITTER_FRACTION * geometry.width_m / geometry.aspect**0.5 / 2

    def sample_windows(groups: list[list[Example]], view_count: int) -> PositiveWindows:
        group_size = max(map(len, groups))
        balanced = [group[index % len(group)] for group in groups for index in range(group_size)]
        copies = -(-view_count // len(balanced))
        augmentation = replace(AUGMENTATION, anchor_radius_m=anchor_radius_m, copies=copies)
        return extract_positive_windows(rng, geometry, balanced, augmentation)

    training = [segment for index, segment in enumerate(usable_segments) if index % 4 != 1]
    held_out = usable[1::4]
    positives = sample_windows(
        [examples_by_segment[segment] for segment in training], TRAINING_VIEW_COUNT
    )
    validation = sample_windows(held_out, VALIDATION_VIEW_COUNT)
    negatives = [
        NegativeFrame(view.frame, segment.visible_labels)
        for segment in training
        for view in segment.views
    ]
    state = TrainingState(geometry, positives, validation, rng)
    return PoseDataset(held_out, negatives, sizes_m, state)


def _describe_shortage(label: str, segment_count: int, usable_count: int) -> str:
    if segment_count == usable_count:
        return (
            f"label {label!r} has {segment_count} take(s), and needs {MINIMUM_SEGMENTS} so that "
            "one can be held out; record it a few more times, at other distances"
        )
    return (
        f"label {label!r} is visible in {usable_count} of its {segment_count} take(s), and needs "
        f"{MINIMUM_SEGMENTS}; draw its boxes with `depthsign label`, or record it "
        f"{DEPTH_RANGE_M[0]:g} to {DEPTH_RANGE_M[1]:g} m away, clear of walls, standing still with "
        "the arms down before and after"
    )
