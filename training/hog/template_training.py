"""Trains the linear templates: an SVM on random negatives, then on its false positives."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import CHANNELS, FEATURE_SCALE, Cells, compute_tile_cells
from depthsign.detect.hog.pyramid import Pyramid
from depthsign.detect.hog.templates import Templates
from depthsign.training.hog.dataset import HogDataset, find_negative_windows, require_negatives
from depthsign.training.hog.svm import fit_svm
from depthsign.training.mining import MinedExamples, mine_hard_negatives
from depthsign.training.photos.augmentation import Augmentation
from depthsign.training.photos.examples import Scene
from depthsign.training.settings import ProgressCallback

MARGIN_CELLS = 2
"""A cell depends on the pixels up to this many cells away."""
MAX_ORIGINAL_POSITIVES = 20_000
ROLL_DEG = 12
"""The range of roll around its own that each template is trained on."""
MINING_SCALE_FACTOR = 1.3
MAX_MINED_SCENES = 500


@dataclass(frozen=True)
class TemplateConfig:
    """The geometry of the templates, and their training settings."""

    grid: tuple[int, int]
    """Columns and rows of cells."""
    cell_px: int
    rolls_deg: tuple[float, ...] = (0.0,)
    regularisation: float = 0.0001
    negatives: int = 20_000
    """The number of random negatives. Each round of mining adds up to half as many."""
    mining_rounds: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """The window's width and height in pixels."""
        return self.grid[0] * self.cell_px, self.grid[1] * self.cell_px


def compute_original_windows(
    dataset: HogDataset, config: TemplateConfig, flip: bool, rng: np.random.Generator
) -> Cells:
    """Return the cells of the unaugmented positives and, if `flip`, of their mirror images."""
    count = min(len(dataset.positives), MAX_ORIGINAL_POSITIVES)
    views = dataset.generate_views(
        count, config.size, MARGIN_CELLS * config.cell_px, Augmentation(), rng
    )
    if flip:
        views = np.concatenate([views, views[:, :, ::-1]])
    return _compute_inner_cells(views, config.cell_px)


def compute_augmented_windows(
    dataset: HogDataset,
    config: TemplateConfig,
    augmentation: Augmentation,
    count: int,
    rng: np.random.Generator,
) -> list[Cells]:
    """Return (count, rows, columns, CHANNELS) augmented positives for each roll in `config`."""
    augmentation = replace(augmentation, roll_deg=ROLL_DEG, occlusion=0)
    margin_px = MARGIN_CELLS * config.cell_px
    return [
        _compute_inner_cells(
            dataset.generate_views(count, config.size, margin_px, augmentation, rng, roll),
            config.cell_px,
        )
        for roll in config.rolls_deg
    ]


def _compute_inner_cells(views: NDArray[np.uint8], cell_px: int) -> Cells:
    inner = slice(MARGIN_CELLS, -MARGIN_CELLS)
    batches = np.array_split(views, len(views) // 64 + 1)
    return np.concatenate(
        [
            compute_tile_cells(batch.transpose(1, 0, 2), cell_px)[:, inner, inner]
            for batch in batches
        ]
    )


def train_templates(
    positives: list[Cells],
    dataset: HogDataset,
    config: TemplateConfig,
    rng: np.random.Generator,
    threads: int,
    progress: ProgressCallback,
) -> Templates:
    """Train one SVM for each roll, with hard-negative mining.

    Args:
        positives: For each roll, (count, rows, columns, CHANNELS) windows.
        dataset: The scenes.
        config: The settings.
        rng: The random generator.
        threads: The number of mining threads.
        progress: Receives a description and the fraction done.

    Returns:
        The templates, without a prefilter.
    """
    progress("sampling negatives", 0)
    negatives = sample_random_windows(dataset, config, rng, threads)
    require_negatives(negatives)
    for round_index in range(config.mining_rounds + 1):
        progress("fitting the SVM", (round_index + 0.3) / (config.mining_rounds + 1))
        fits = [
            fit_svm(windows, negatives, FEATURE_SCALE, config.regularisation, rng)
            for windows in positives
        ]
        weights, biases = (np.array(column, np.float32) for column in zip(*fits, strict=True))
        templates = Templates(
            weights, biases, np.radians(config.rolls_deg, dtype=np.float32), config.cell_px
        )
        if round_index < config.mining_rounds:
            progress("mining hard negatives", (round_index + 0.7) / (config.mining_rounds + 1))
            hard_negatives = _mine_windows(
                replace(templates, min_margin=-1),
                dataset,
                config.negatives // 2,
                False,
                rng,
                threads,
            )
            negatives = np.concatenate([negatives, hard_negatives])
    return templates


def sample_random_windows(
    dataset: HogDataset, config: TemplateConfig, rng: np.random.Generator, threads: int
) -> Cells:
    """Return windows at random positions and scales: the peaks of a random template."""
    noise = rng.standard_normal((1, *config.grid[::-1], CHANNELS), np.float32)
    zero = np.zeros(1, np.float32)
    templates = Templates(noise, zero, zero, config.cell_px)
    return _mine_windows(templates, dataset, config.negatives, True, rng, threads)


def _mine_windows(
    templates: Templates,
    dataset: HogDataset,
    max_count: int,
    is_random: bool,
    rng: np.random.Generator,
    threads: int,
) -> Cells:
    scene_count = min(len(dataset.scenes), MAX_MINED_SCENES)
    shape = templates.weights.shape[1:]

    def find_false_positives(sample: tuple[Scene, np.random.Generator]) -> MinedExamples:
        (pixels, boxes), scene_rng = sample[0].read_image(), sample[1]
        first_zoom = scene_rng.uniform(1, MINING_SCALE_FACTOR)
        pyramid = Pyramid(
            pixels, templates.compute_zooms(pixels.shape, first_zoom, MINING_SCALE_FACTOR)
        )
        batches: list[MinedExamples] = [(np.empty((0, *shape), np.uint8), np.empty(0))]
        for peaks in templates.find_peaks(pyramid):
            priorities = scene_rng.random(len(peaks.poses)) if is_random else peaks.margins
            candidates = np.flatnonzero(find_negative_windows(peaks.poses, dataset.aspect, boxes))
            best = candidates[
                np.argsort(-priorities[candidates])[: 2 * max_count // scene_count + 1]
            ]
            batches.append((peaks.extract_windows(best, shape), priorities[best]))
        examples, all_priorities = zip(*batches, strict=True)
        return np.concatenate(examples), np.concatenate(all_priorities)

    return mine_hard_negatives(
        islice(dataset.sample_scenes(rng), scene_count),
        find_false_positives,
        max_count,
        threads=threads,
    )[0]
