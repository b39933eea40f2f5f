"""`depthsign train --method hog`: trains a model from photo examples."""

import math
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from depthsign.detect.hog.cells import MAX_CELL_PX
from depthsign.detect.hog.model import HogModel
from depthsign.detect.model import Model
from depthsign.training.hog.dataset import MANY_POSITIVES, SCALE_FACTOR, HogDataset
from depthsign.training.hog.prefilter_training import train_prefilter
from depthsign.training.hog.template_training import (
    TemplateConfig,
    compute_augmented_windows,
    compute_original_windows,
    train_templates,
)
from depthsign.training.hog.verifier_training import train_verifier
from depthsign.training.photos.augmentation import Augmentation
from depthsign.training.photos.examples import PhotoExamples
from depthsign.training.ranges import check_range
from depthsign.training.settings import ProgressCallback

PLAIN_WINDOW_PX = 36
PLAIN_FIRST_ZOOM = 1.75
PLAIN_SCALE_FACTOR = 2 ** (1 / 8)
PLAIN_MIN_MARGIN = -1.5
PLAIN_VOTE_COUNT = 3
PROPOSER_CELLS = 6
ROLLS_DEG = (0.0, -24.0, 24.0)
AUGMENTATION = Augmentation(
    yaw_deg=25,
    pitch_deg=15,
    zoom=0.09,
    shift=0.06,
    contrast=0.6,
    shading=0.3,
    blur_px=0.8,
    noise_levels=8,
    occlusion=0.28,
    truncation=0.22,
    shadow=0.85,
    binarization=0.12,
)


def train_hog(
    examples: PhotoExamples,
    *,
    seed: int = 0,
    threads: int = 1,
    progress: ProgressCallback = lambda description, fraction: None,
    plain: bool = False,
    cell_size: int = 4,
    window: int | None = None,
    flip: bool = True,
    svm_lambda: float = 0.0001,
    mining_rounds: int | None = None,
    effort: float = 1.0,
) -> Model:
    """Train three rolled templates, a prefilter and a verifier, or one plain template.

    Args:
        examples: The positives and scenes.
        seed: The same seed gives the same model on any number of threads.
        threads: The number of mining threads.
        progress: Receives a description and the fraction done.
        plain: Train one upright template and nothing else.
        cell_size: The side of a HOG cell, in pixels.
        window: The side of the square with the window's area, in pixels.
        flip: Add mirrored positives.
        svm_lambda: The SVM's regularization.
        mining_rounds: Rounds of hard-negative mining for the SVM.
        effort: Scales the numbers of views and negatives, and so the time.

    Returns:
        A model of kind "hog".
    """
    if window is None:
        window = PLAIN_WINDOW_PX if plain else PROPOSER_CELLS * cell_size
    if mining_rounds is None:
        mining_rounds = 3 if plain else 1
    check_range("--cell-size", cell_size, 2, MAX_CELL_PX)
    check_range("--window", window, 3 * cell_size, (18 if plain else 10) * cell_size)
    check_range("--svm-lambda", svm_lambda, 1e-8, 10)
    check_range("--mining-rounds", mining_rounds, 0, 10)
    check_range("--effort", effort, 0.05, 4)
    side, stretch = window / cell_size, math.sqrt(examples.aspect)
    rows = max(round(side / stretch), 2)
    grid = (max(round(side * stretch), 2), rows)
    view_count = round(effort * min(max(1.5 * len(examples.positives), 2500), 10_000))
    rolls_deg = (0.0,) if plain else ROLLS_DEG
    config = TemplateConfig(
        grid, cell_size, rolls_deg, svm_lambda, 2 * min(view_count, 10_000), mining_rounds
    )
    augmentation = replace(AUGMENTATION, mirror=flip)
    rng = np.random.default_rng(seed)
    dataset = HogDataset(examples, config.size, rng)

    def scale_progress(start: float, end: float) -> ProgressCallback:
        return lambda description, fraction: progress(description, start + fraction * (end - start))

    with threadpool_limits(1, "blas"):  # Its threads would change the order of summation.
        progress("augmenting the positives", 0)
        if plain and len(dataset.positives) >= MANY_POSITIVES:
            positives = [compute_original_windows(dataset, config, flip, rng)]
        else:
            positives = compute_augmented_windows(
                dataset, config, augmentation, min(view_count, 10_000), rng
            )
        stage_progress = scale_progress(0.05, 1 if plain else 0.15)
        templates = train_templates(positives, dataset, config, rng, threads, stage_progress)
        if plain:
            templates = replace(templates, min_margin=PLAIN_MIN_MARGIN)
            verifier, first_zoom, scale_factor = None, PLAIN_FIRST_ZOOM, PLAIN_SCALE_FACTOR
        else:
            progress("fitting the prefilter", 0.15)
            templates = train_prefilter(templates, np.concatenate(positives), dataset, rng, threads)
            stage_progress = scale_progress(0.25, 1)
            verifier = train_verifier(
                templates, dataset, augmentation, view_count, rng, threads, stage_progress
            )
            first_zoom, scale_factor = 1.0, SCALE_FACTOR
    progress("done", 1)
    # The box has the window's area and the object's aspect, which whole cells only approximate.
    box_share = math.sqrt(examples.aspect / dataset.aspect)
    hog = HogModel(
        examples.label,
        examples.aspect,
        box_share,
        templates,
        first_zoom,
        scale_factor,
        verifier,
        vote_count=PLAIN_VOTE_COUNT if plain else 1,
    )
    return hog.pack_model(
        {
            "positives": len(examples.positives),
            "scenes": len(examples.scenes),
            "plain": plain,
            "cell_size": cell_size,
            "window": "{}x{}".format(*config.size),
            "flip": flip,
            "svm_lambda": svm_lambda,
            "mining_rounds": mining_rounds,
            "effort": effort,
            "seed": seed,
        }
    )
