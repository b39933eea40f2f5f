"""Trains the prefilter, which rejects most of the templates' peaks before the verifier."""

from dataclasses import replace
from itertools import islice

import numpy as np

from depthsign.detect.hog.cells import Cells
from depthsign.detect.hog.pyramid import Pyramid
from depthsign.detect.hog.templates import Templates
from depthsign.training.hog.dataset import (
    SCALE_FACTOR,
    HogDataset,
    augment_scene,
    find_negative_windows,
    require_negatives,
)
from depthsign.training.hog.network import BATCH_NEGATIVES, BATCH_POSITIVES, NetworkTrainer
from depthsign.training.mining import MinedExamples, mine_hard_negatives
from depthsign.training.photos.examples import Scene

PEAKS_PER_MEGAPIXEL = 8000
LOWEST_MARGIN = -1.5
PASSED_FRACTION = 0.08
"""The fraction of the scenes' peaks that the prefilter passes."""
HIDDEN_COUNT = 24
EPOCHS = 10
NEGATIVES_PER_POSITIVE = 5


def train_prefilter(
    templates: Templates,
    positives: Cells,
    dataset: HogDataset,
    rng: np.random.Generator,
    threads: int,
) -> Templates:
    """Train a prefilter, and set the thresholds that bound the work of each stage.

    Args:
        templates: The trained templates.
        positives: (count, rows, columns, CHANNELS) windows.
        dataset: The scenes.
        rng: The random generator.
        threads: The number of mining threads.

    Returns:
        `templates`, with a prefilter and a minimum margin.
    """
    templates = replace(templates, min_margin=_choose_min_margin(templates, dataset, rng))
    negatives = _sample_peak_windows(
        templates, dataset, NEGATIVES_PER_POSITIVE * len(positives), rng, threads
    )
    require_negatives(negatives)
    trainer = NetworkTrainer(positives, HIDDEN_COUNT, 1, rng)
    step_count = EPOCHS * len(positives) // BATCH_POSITIVES
    for step in range(1, step_count + 1):
        batch = [
            positives[rng.integers(len(positives), size=BATCH_POSITIVES)],
            negatives[rng.integers(len(negatives), size=BATCH_NEGATIVES)],
        ]
        trainer.train_step(
            np.concatenate(batch), np.empty((BATCH_POSITIVES, 0), np.float32), step / step_count
        )
    prefilter = trainer.export_network()
    threshold = np.quantile(prefilter.predict_windows(negatives), 1 - PASSED_FRACTION)
    return replace(
        templates, prefilter=replace(prefilter, output_biases=prefilter.output_biases - threshold)
    )


def _choose_min_margin(
    templates: Templates, dataset: HogDataset, rng: np.random.Generator
) -> float:
    templates = replace(templates, min_margin=LOWEST_MARGIN)
    margins, megapixels = [], 0.0
    for scene, _ in islice(dataset.sample_scenes(rng), min(len(dataset.scenes), 100)):
        pixels = scene.read_background()
        pyramid = Pyramid(pixels, templates.compute_zooms(pixels.shape, 1.0, SCALE_FACTOR))
        margins.append(templates.propose_windows(pyramid).margins)
        megapixels += pixels.size / 1e6
    ranked = np.sort(np.concatenate(margins))[::-1][round(megapixels * PEAKS_PER_MEGAPIXEL) :]
    return min(float(ranked.max(initial=LOWEST_MARGIN)), 0.0)


def _sample_peak_windows(
    templates: Templates, dataset: HogDataset, count: int, rng: np.random.Generator, threads: int
) -> Cells:
    shape = templates.weights.shape[1:]

    def find_peak_windows(sample: tuple[Scene, np.random.Generator]) -> MinedExamples:
        pixels, boxes = augment_scene(*sample)
        pyramid = Pyramid(pixels, templates.compute_zooms(pixels.shape, 1.0, SCALE_FACTOR))
        batches = [np.empty((0, *shape), np.uint8)]
        for peaks in templates.find_peaks(pyramid):
            batches.append(
                peaks.extract_windows(
                    np.flatnonzero(find_negative_windows(peaks.poses, dataset.aspect, boxes)),
                    shape,
                )
            )
        windows = np.concatenate(batches)
        return windows, sample[1].random(len(windows))

    samples = islice(dataset.sample_scenes(rng), count // 100)
    return mine_hard_negatives(
        samples, find_peak_windows, count, threads=threads, stop_after=3 * count
    )[0]
