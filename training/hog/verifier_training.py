"""Trains the cell verifier in rounds, on fresh positives and its own false positives."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import compute_tile_cells
from depthsign.detect.hog.pyramid import Pyramid
from depthsign.detect.hog.templates import Templates
from depthsign.detect.hog.verifier import OUTPUT_COUNT, CellVerifier, invert_corrections
from depthsign.training.hog.dataset import (
    SCALE_FACTOR,
    HogDataset,
    SceneSample,
    augment_scene,
    find_negative_windows,
    require_negatives,
)
from depthsign.training.hog.network import BATCH_NEGATIVES, BATCH_POSITIVES, Floats, NetworkTrainer
from depthsign.training.mining import MinedExamples, mine_hard_negatives
from depthsign.training.photos.augmentation import Augmentation
from depthsign.training.settings import ProgressCallback

Patches = NDArray[np.uint8]
"""(count, rows, columns)."""

PATCH_CELL_RATIO = 5 / 3
"""The number of cells along a side of the patch, relative to the templates' window."""
HIDDEN_COUNT = 120
ROUNDS = 6
VIEWS_PER_SCENE = 12
PATCHES_PER_VIEW = 4
VIEW_BATCH_SIZE = 128
MINED_PER_VIEW = 8
HARD_LOG_ODDS = -4.0
"""A false positive that scores more is also mined at the pose that the verifier corrects it to."""


def train_verifier(
    templates: Templates,
    dataset: HogDataset,
    augmentation: Augmentation,
    view_count: int,
    rng: np.random.Generator,
    threads: int,
    progress: ProgressCallback,
) -> CellVerifier:
    """Train a verifier for the proposals of `templates`.

    Args:
        templates: The trained proposal stage.
        dataset: The positives and scenes.
        augmentation: The ranges of the positives' random changes.
        view_count: Positive views per round. All other counts are proportional to it.
        rng: The random generator.
        threads: The number of mining threads.
        progress: Receives a description and the fraction done.

    Returns:
        The verifier.
    """
    cell_px = templates.cell_px
    _, rows, columns, channels = templates.weights.shape
    grid = (round(rows * PATCH_CELL_RATIO), round(columns * PATCH_CELL_RATIO), channels)
    patch_scale = (0.9 if dataset.has_crops else 1.1) * (grid[1] / columns) / PATCH_CELL_RATIO
    # A placeholder that defines the shape.
    trainer = NetworkTrainer(np.zeros((1, *grid), np.uint8), 1, OUTPUT_COUNT, rng)
    verifier = CellVerifier(trainer.export_network(), cell_px, patch_scale)
    negatives = np.empty((0, *verifier.size[::-1]), np.uint8)
    for round_index in range(ROUNDS):
        progress("augmenting the positives", round_index / ROUNDS)
        positives, corrections = _generate_positives(
            verifier, templates, dataset, augmentation, view_count, rng
        )
        progress("mining hard negatives", (round_index + 0.3) / ROUNDS)
        mined = _mine_patches(
            verifier, round_index > 0, templates, dataset, view_count, rng, threads
        )
        if not round_index:
            sample = compute_tile_cells(positives[:2000].transpose(1, 0, 2), cell_px)
            trainer = NetworkTrainer(sample, HIDDEN_COUNT, OUTPUT_COUNT, rng)
        negatives = np.concatenate([negatives, mined])
        require_negatives(negatives)
        progress("fitting the verifier", (round_index + 0.6) / ROUNDS)
        step_count = 2 * len(positives) // BATCH_POSITIVES
        for step in range(step_count):
            indices = rng.integers(len(positives), size=BATCH_POSITIVES)
            negative_batch = negatives[rng.integers(len(negatives), size=BATCH_NEGATIVES)]
            negative_batch[::2] = negative_batch[::2, :, ::-1]
            patches = np.concatenate([positives[indices], negative_batch])
            fraction = (round_index + (step + 1) / step_count) / ROUNDS
            trainer.train_step(
                compute_tile_cells(patches.transpose(1, 0, 2), cell_px),
                corrections[indices],
                fraction,
            )
        verifier = CellVerifier(trainer.export_network(), cell_px, patch_scale)
    return verifier


def _generate_positives(
    verifier: CellVerifier,
    templates: Templates,
    dataset: HogDataset,
    augmentation: Augmentation,
    view_count: int,
    rng: np.random.Generator,
) -> tuple[Patches, Floats]:
    """Return patches that are misaligned as proposals are, and their corrections."""
    patches, corrections = [], []
    upright = replace(augmentation, roll_deg=0, zoom=0, shift=0)
    for _ in range(math.ceil(view_count / VIEW_BATCH_SIZE)):
        # Small objects reach the verifier enlarged, so train at low resolution too.
        zoom = min(rng.uniform(0.7, 1.9), 1.5)
        width, height = (round(side * zoom) for side in templates.size)
        margin = round(0.2 * max(width, height))
        # Keep some detail.
        view_augmentation = upright if zoom > 1 else replace(upright, blur_px=0, binarization=0)
        stack = dataset.generate_views(
            VIEW_BATCH_SIZE, (width, height), margin, view_augmentation, rng
        )
        targets = np.zeros((VIEW_BATCH_SIZE, 4), np.float32)
        targets[:, 0], targets[:, 2] = stack.shape[2] / 2, width
        targets[:, 1] = (np.arange(VIEW_BATCH_SIZE) + 0.5) * stack.shape[1]
        targets = targets.repeat(PATCHES_PER_VIEW, 0)
        errors = rng.standard_normal(targets.shape) * rng.uniform(0.3, 1.2, (len(targets), 1))
        errors = errors.clip(-2.5, 2.5).astype(np.float32)
        column = Pyramid(np.concatenate(stack), [1.0])
        patches.append(
            verifier.extract_patches(column, invert_corrections(targets, errors)).transpose(1, 0, 2)
        )
        corrections.append(errors)
    return np.concatenate(patches), np.concatenate(corrections)


def _mine_patches(
    verifier: CellVerifier,
    is_trained: bool,
    templates: Templates,
    dataset: HogDataset,
    view_count: int,
    rng: np.random.Generator,
    threads: int,
) -> Patches:
    def find_false_positives(sample: SceneSample) -> MinedExamples:
        pixels, boxes = augment_scene(*sample)
        pyramid = Pyramid(pixels, templates.compute_zooms(pixels.shape, 1.0, SCALE_FACTOR))
        poses, margins, _ = templates.propose_windows(pyramid)
        if is_trained:
            log_odds, corrected = verifier.refine_poses(pyramid, poses)
            hard_poses = corrected[log_odds > HARD_LOG_ODDS]
            poses = np.concatenate([poses, hard_poses])
            margins = np.concatenate([log_odds, verifier.refine_poses(pyramid, hard_poses)[0]])
        is_negative = find_negative_windows(poses, dataset.aspect, boxes)
        patches = verifier.extract_patches(pyramid, poses[is_negative])
        return patches.transpose(1, 0, 2), margins[is_negative]

    max_count, stop_after = (
        (2 * view_count, MINED_PER_VIEW * view_count)
        if is_trained
        else (3 * view_count, 3 * view_count)
    )
    # Uniform scenes may never yield enough, so their number is bounded.
    samples = islice(dataset.sample_scenes_and_collages(rng), view_count // VIEWS_PER_SCENE)
    return mine_hard_negatives(
        samples, find_false_positives, max_count, threads=threads, stop_after=stop_after
    )[0]
