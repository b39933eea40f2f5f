"""Rebuild the built-in `face`: `python -m depthsign.training.build_face --data DIR`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from depthsign.detect.files import check_output_path
from depthsign.detect.hog.model import HogModel
from depthsign.detect.hog.templates import Templates
from depthsign.detect.hog.verifier import ConvolutionalVerifier
from depthsign.detect.model import BUILT_IN_DIRECTORY, Model
from depthsign.training.build_dartboard import TRAINING_TERMS, split_negatives
from depthsign.training.hog.dataset import HogDataset
from depthsign.training.hog.pipeline import AUGMENTATION, ROLLS_DEG
from depthsign.training.hog.prefilter_training import train_prefilter
from depthsign.training.hog.template_training import (
    TemplateConfig,
    compute_augmented_windows,
    train_templates,
)
from depthsign.training.photos.examples import PhotoExamples, Positive, load_photo_examples
from depthsign.training.recipes.face_negatives import mine_canvases
from depthsign.training.recipes.face_variants import CANVAS_BOX, generate_variant

TEMPLATES = TemplateConfig((6, 6), 4, ROLLS_DEG, negatives=20_000)
TEMPLATE_AUGMENTATION = replace(
    AUGMENTATION, mirror=True, blur_px=1.2, underexposure=0.08, compression=0.25
)
VIEWS_PER_TEMPLATE = 20_000
MINED_SCENE_COUNTS, MAX_NEGATIVE_COUNTS = (2000, 3500), (400_000, 200_000)
"""For the fast and the accurate network."""
FIRST_ZOOM, SCALE_FACTOR = 1.12, 1.22
"""The pyramid starts above the photo's size, for the small faces of a crowd."""
FACE_WIDTH, FACE_HEIGHT = 0.72, 0.86
"""A crop shows the whole head with a margin. In the mean crop, the face has this relative size."""
TRAINING_DATA = (
    "real: Caltech Web Faces (Fink and Fergus; cropped by James Hays), and scenes from Wu, "
    "Brubaker, Mullin and Rehg, the SUN database and the University of Bristol's COMS30121; "
    "synthetic: variants of the crops, text pages"
)


def split_examples(data_directory: Path) -> tuple[PhotoExamples, PhotoExamples]:
    """Load the crops and scenes, and hold out a sixteenth of each for development.

    Args:
        data_directory: Contains faces/positives and faces/negatives.

    Returns:
        The training examples and the development examples.
    """
    faces = data_directory / "faces"
    examples = load_photo_examples(None, faces / "positives", [faces / "negatives"], "face")
    training, development = (
        replace(
            examples,
            # Consecutive crops often come from one photo, so they are split in runs.
            positives=[p for i, p in enumerate(examples.positives) if (i // 20 % 16 == 0) == held],
            scenes=[s for i, s in enumerate(examples.scenes) if (i % 16 == 0) == held],
        )
        for held in (False, True)
    )
    return training, development


def train_proposal_stage(
    examples: PhotoExamples, rng: np.random.Generator, threads: int
) -> Templates:
    """Train the SVM templates and their prefilter on variants of the crops."""
    dataset = HogDataset(examples, TEMPLATES.size, rng)
    variants = [
        Positive(generate_variant(crop.pixels, dataset.sample_background(rng), rng), CANVAS_BOX)
        for crop in 3 * examples.positives
    ]
    dataset = HogDataset(replace(examples, positives=variants), TEMPLATES.size, rng)
    windows = compute_augmented_windows(
        dataset, TEMPLATES, TEMPLATE_AUGMENTATION, VIEWS_PER_TEMPLATE, rng
    )
    halves = [cells[::2] for cells in windows]
    templates = train_templates(halves, dataset, TEMPLATES, rng, threads, lambda *_: None)
    return train_prefilter(templates, np.concatenate(windows), dataset, rng, threads)


def pack_face_model(
    templates: Templates, verifiers: Sequence[ConvolutionalVerifier], dataset: HogDataset, seed: int
) -> Model:
    """Assemble the trained stages into a model, with a record of `dataset` and `seed`."""
    face = HogModel(
        "face",
        FACE_WIDTH / FACE_HEIGHT,
        FACE_WIDTH,
        templates,
        FIRST_ZOOM,
        SCALE_FACTOR,
        convolutional_verifiers=tuple(verifiers),
    )
    counts = {"positives": len(dataset.positives), "scenes": len(set(dataset.scenes))}
    return face.pack_model(counts | {"seed": seed, "data": TRAINING_DATA, "terms": TRAINING_TERMS})


def build_face(
    data_directory: Path, seed: int, threads: int, report: Callable[[str], None]
) -> Model:
    """Train every stage. This needs PyTorch.

    Args:
        data_directory: Contains faces/positives, faces/negatives and darts/negatives.
        seed: The random seed.
        threads: The number of mining threads.
        report: Receives lines of progress.

    Returns:
        The model.
    """
    from depthsign.training.recipes import face_networks

    rngs = (np.random.default_rng([seed, stage]) for stage in itertools.count())
    examples = split_examples(data_directory)[0]
    report("training the templates and the prefilter")
    templates = train_proposal_stage(examples, next(rngs), threads)
    # The face scenes are more varied than the dartboard scenes, so they are sampled twice as often.
    scenes = 2 * examples.scenes + split_negatives(data_directory)[0]
    dataset = HogDataset(replace(examples, scenes=scenes), TEMPLATES.size, next(rngs))
    configs = face_networks.FAST_NETWORK, face_networks.ACCURATE_NETWORK
    verifiers: list[ConvolutionalVerifier] = []
    for config, *counts in zip(configs, MINED_SCENE_COUNTS, MAX_NEGATIVE_COUNTS, strict=True):
        report(f"mining negatives for the {config.side_px}-pixel network")
        previous = verifiers[-1] if verifiers else None
        negatives = mine_canvases(
            templates, previous, dataset, counts[0], counts[1], next(rngs), threads
        )
        verifiers.append(
            face_networks.train_patch_network(config, dataset, negatives, next(rngs), report)
        )
    verifiers = [face_networks.quantize_verifier(item, dataset, next(rngs)) for item in verifiers]
    return pack_face_model(templates, verifiers, dataset, seed)


@click.command()
@click.option("--data", type=click.Path(True, file_okay=False, path_type=Path), required=True)
@click.option("-o", "--output", type=Path, default=BUILT_IN_DIRECTORY / "face.npz")
@click.option("--seed", default=0)
@click.option("--threads", type=click.IntRange(1), default=2)
def main(data: Path, output: Path, seed: int, threads: int) -> None:
    """Train the built-in face model from DATA/faces and DATA/darts/negatives."""
    check_output_path(output)
    cv2.setNumThreads(1)
    with threadpool_limits(1, "blas"):  # Its threads would change the order of summation.
        model = build_face(data, seed, threads, lambda line: click.echo(line, err=True))
    model.save(output)


if __name__ == "__main__":
    main()
