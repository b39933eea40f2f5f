"""Trains one depth template for each pose of a user's labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, permutations
from typing import Any

import numpy as np
from numpy.random import Generator

from depthsign.detect.depth.template import Template, build_depth_model
from depthsign.detect.errors import InputError
from depthsign.detect.model import Model
from depthsign.detect.parallel import map_in_order
from depthsign.training.depth.bundled_negatives import PERSON_COUNT, generate_bundled_batches
from depthsign.training.depth.calibration import calibrate_pose, detect_examples, score_negatives
from depthsign.training.depth.pose_dataset import PoseDataset, build_pose_dataset
from depthsign.training.depth.pose_negatives import NegativeSpans
from depthsign.training.depth.segments import PoseSegment
from depthsign.training.depth.template_training import (
    NegativeBatch,
    NegativeFrame,
    TrainingConfig,
    TrainingRound,
    train_templates,
)
from depthsign.training.settings import TrainingSettings

MAXIMUM_POSES = 12
TRAINING_CONFIG = TrainingConfig(
    rounds=(
        TrainingRound(16, 16),
        TrainingRound(48, 10),
        TrainingRound(96, 8),
        TrainingRound(192, 6),
        TrainingRound(256, 4),
    ),
    tree_depth=5,
    learning_rate=0.3,
    sample_count=5000,
    candidate_count=128,
    maximum_negatives=60_000,
    rejection_quantile=0.002,
    rejection_margin=1.5,
    minimum_rejection_threshold=-4.0,
)
BUNDLED_FRAME_COUNTS = (600, 1200, 2400, 3600, 4800)
"""The number of bundled negatives that each round mines."""
HELD_OUT_BUNDLED_COUNT = 600
_USER_FRAME_STEPS = (None, 7, None, 5, 2)
"""Each round mines every nth of the user's negative frames, or none."""
_OVERSAMPLED_FRAME_COUNTS = (0, 300, 600, 900, 1500)
"""If the user has fewer negative frames than the last of these, each round instead repeats them up
to about its count. They are the only near misses that are known not to be the pose."""
_MAX_COPIES = 10
_OTHER_POSE_FRAME_COUNT = 150
"""The frames of each pose that each round mines as negatives for the other labels."""


def train_poses(
    segments: Sequence[PoseSegment],
    negatives: tuple[NegativeSpans, NegativeSpans],
    settings: TrainingSettings,
) -> Model:
    """Train a template for each label and shape. Each label is a negative for the others.

    Args:
        segments: The labelled poses.
        negatives: The user's negatives to train on, and those that are held out.
        settings: How to train.

    Returns:
        The depth model.

    Raises:
        InputError: There are too many poses, or too few usable segments of one.
    """
    rng, threads = np.random.default_rng(settings.seed), settings.threads
    groups = _group_by_pose(segments)
    jobs = zip(groups, rng.spawn(len(groups)), strict=True)
    datasets = list(map_in_order(lambda job: build_pose_dataset(*job, settings), jobs, threads))
    geometries = [dataset.state.geometry for dataset in datasets]
    training_spans, held_out_spans = negatives
    user_frames = chain.from_iterable(training_spans.read_recordings())
    user_frame_count = sum(1 for _ in islice(user_frames, _OVERSAMPLED_FRAME_COUNTS[-1]))
    has_several_labels = len({segment.row.label for segment in segments}) > 1

    def generate_negatives(round_index: int) -> Iterator[NegativeBatch]:
        step, copies = _USER_FRAME_STEPS[round_index], 1.0
        target_count = _OVERSAMPLED_FRAME_COUNTS[round_index]
        if target_count and 0 < user_frame_count < _OVERSAMPLED_FRAME_COUNTS[-1]:
            step, copies = 1, min(target_count / user_frame_count, _MAX_COPIES)
        for frames in training_spans.read_recordings(step) if step else ():
            yield _augment_negatives(
                rng.spawn(1)[0], map(NegativeFrame, frames), copies, settings.flip
            )
        for dataset in datasets if has_several_labels else ():
            copies = _OTHER_POSE_FRAME_COUNT / len(dataset.negatives)
            yield _augment_negatives(rng.spawn(1)[0], dataset.negatives, copies, settings.flip)
        people = rng.permutation(np.arange(HELD_OUT_BUNDLED_COUNT, PERSON_COUNT))
        people = np.resize(people, BUNDLED_FRAME_COUNTS[round_index])
        yield from generate_bundled_batches(rng, people.tolist(), geometries)

    states = [dataset.state for dataset in datasets]
    progress = settings.select_stage(0, 0.9).progress
    templates = train_templates(states, generate_negatives, TRAINING_CONFIG, threads, progress)

    settings.progress("setting thresholds on the held-out takes", 0.9)
    batches = (map(NegativeFrame, frames) for frames in held_out_spans.read_recordings())
    user_runs = score_negatives(templates, batches, threads)
    bundled_batches = generate_bundled_batches(
        rng, 3 * [*range(HELD_OUT_BUNDLED_COUNT)], geometries
    )
    bundled_scores = np.concatenate(score_negatives(templates, bundled_batches, threads))
    figures: dict[str, Any] = {}
    for index, dataset in enumerate(datasets):
        templates[index], pose_figures = calibrate_pose(
            dataset,
            templates[index],
            [run[:, index] for run in user_runs],
            bundled_scores[:, index],
        )
        shape = geometries[index].shape
        figures |= {f"{shape}: {name}": text for name, text in pose_figures.items()}
    settings.notify_all(list(_generate_warnings(templates, datasets)))
    training = {
        "recordings": len({segment.row.source for segment in segments}),
        "takes": len(segments),
        "own negatives": f"{len(training_spans.spans) + len(held_out_spans.spans)} spans",
        "rendered negatives": f"{PERSON_COUNT} people",
        "mirrored": settings.flip,
        "seed": settings.seed,
    }
    return build_depth_model(templates, training=training, figures=figures)


def _group_by_pose(segments: Iterable[PoseSegment]) -> list[list[PoseSegment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[segment.pose_key].append(segment)
    if len(groups) > MAXIMUM_POSES:
        raise InputError(
            f"the labels have {len(groups)} poses, and a depth model holds at most "
            f"{MAXIMUM_POSES}; divide them among several models, which can run together"
        )
    return list(groups.values())


def _augment_negatives(
    rng: Generator, negatives: Iterable[NegativeFrame], copies: float, flip: bool
) -> Iterator[NegativeFrame]:
    """Yield `copies` of each frame on average, rescaled to simulate other body sizes."""
    for negative in negatives:
        for _ in range(int(copies + rng.random())):
            frame = negative.frame.replace(focal=negative.frame.focal * rng.uniform(0.9, 1.4))
            is_flipped = flip and rng.random() < 0.5
            yield negative._replace(frame=frame.flip_horizontally() if is_flipped else frame)


def _generate_warnings(templates: list[Template], datasets: list[PoseDataset]) -> Iterator[str]:
    for (template, _), (other, dataset) in permutations(zip(templates, datasets, strict=True), 2):
        labels = template.geometry.label, other.geometry.label
        examples = chain.from_iterable(dataset.held_out)
        if labels[0] != labels[1] and np.mean(detect_examples(template, examples)) >= 0.5:
            yield (
                f"{labels[0]!r} also fires on {labels[1]!r}; make them more distinct, or pass "
                "--no-flip if they are mirror images"
            )
