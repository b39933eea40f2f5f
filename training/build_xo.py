"""Rebuilds the built-in model `xo` from a seed.

    python -m depthsign.training.build_xo --data DIRECTORY

It needs the body mesh and PyTorch; docs/training.md has the commands. All positives are rendered.
The trees are boosted first. Each shape's verifier is then trained on the windows that pass them.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from depthsign.detect.depth.template import Template, build_depth_model, load_templates
from depthsign.detect.depth.verifier import LayerVerifier, OnnxVerifier
from depthsign.detect.frame import Frame
from depthsign.detect.model import BUILT_IN_DIRECTORY, Model, load_model
from depthsign.detect.people.confirmation import BodyCheck
from depthsign.training.depth.examples import (
    extract_positive_windows,
    fit_geometry,
    measure_examples,
)
from depthsign.training.depth.template_training import (
    NegativeBatch,
    NegativeFrame,
    TrainingConfig,
    TrainingRound,
    TrainingState,
    train_templates,
)
from depthsign.training.recipes.xo_windows import (
    CHUNK_SIZE,
    WINDOW_AUGMENTATION,
    FrameRenderer,
    WindowDataset,
    tighten_trees,
)
from depthsign.training.synthetic.ground_truth import LABELS


class ShapeConfig(NamedTuple):
    """The parameters of one template."""

    aspect: float | None
    """None uses the median of the rendered labels."""
    window_scale: float
    """The window's size relative to the box's."""
    hold_s: float
    min_width_px: int
    min_tree_score: float
    positive_count: int
    step_count: int
    """The verifier's rendered scenes and training batches."""


SHAPES = {
    "cross": ShapeConfig(1.336, 1.7, 0.15, 20, 1.0, 12_000, 14_000),
    "hands": ShapeConfig(1.848, 1.6, 0.2, 55, 2.0, 4000, 2000),
    # With more steps, this verifier accepts a real basketball shot, which the initial one rejects.
    "arms": ShapeConfig(None, 1.6, 0.55, 24, 1.5, 3000, 200),
}
BODY_CHECKS = {
    "cross": BodyCheck(0, (0, -0.05, 0.17), 0.3, 1.0, 0.3, 2.1, 5.0),
    "hands": BodyCheck(1, (0, -0.02, 0.3), 0.3, 1.0, 0.4, 2.0, 6.0),
    "arms": BodyCheck(2, (0, 0.22, 0.05), 0.42, 1.0, 0.4, 2.0, 4.5),
}
"""Chosen on rendered development seeds and the real training negatives."""
NEGATIVE_COUNTS = {
    "activity": 6000,
    "mocap": 3000,
    "holding": 2500,
    "nearly cross": 9000,
    "nearly arms": 1000,
    "crowd": 2000,
}
"""Rendered scenes for the verifiers."""
ANCHOR_STEP_M = 0.04
TREE_CONFIG = TrainingConfig(
    rounds=(TrainingRound(8, 24), TrainingRound(24, 16), TrainingRound(96, 10)),
    tree_depth=5,
    learning_rate=0.5,
    sample_count=6000,
    candidate_count=128,
    maximum_negatives=150_000,
    rejection_quantile=0.003,
    rejection_margin=0.3,
)
TREE_POSITIVE_COUNT, TREE_VALIDATION_COUNT = 4000, 1000
TREE_NEGATIVE_COUNTS = (750, 1500, 3000)
TREE_AUGMENTATION = replace(WINDOW_AUGMENTATION, gain=0.2, anchor_radius_m=0.045, copies=2)
CREDIT = "UTD-MHAD, MSR Action3D, 7-Scenes and Instituto Superior Técnico, Lisbon"


def train_trees(pool: Executor, renderer: FrameRenderer, negatives_directory: Path) -> Model:
    """Train the first stage of every shape.

    Args:
        pool: The processes that render.
        renderer: The source of rendered frames.
        negatives_directory: Real recordings without a gesture.

    Returns:
        A model without verifiers.
    """
    from depthsign.stream.readers import find_recordings

    def render(purpose: str, kind: str, count: int) -> Iterator[Any]:
        render_chunk = partial(renderer.render_chunk, purpose, kind)
        return chain.from_iterable(pool.map(render_chunk, range(count // CHUNK_SIZE), buffersize=4))

    recordings = find_recordings([negatives_directory])
    states, other_gestures = [], []
    for index, (shape, config) in enumerate(SHAPES.items()):
        rng = np.random.default_rng([renderer.seed, index])
        validation = list(render("validation", shape, TREE_VALIDATION_COUNT))
        sizes_m = measure_examples(validation)
        geometry = fit_geometry(LABELS[shape], shape, sizes_m, config.aspect, config.hold_s)
        window_width_m = geometry.width_m * config.window_scale
        geometry = replace(
            geometry,
            window_m=(window_width_m, window_width_m / geometry.aspect),
            min_width_px=config.min_width_px,
            anchor_step_m=ANCHOR_STEP_M,
        )
        positives, validation_windows = (
            extract_positive_windows(rng, geometry, examples, TREE_AUGMENTATION)
            for examples in (render("trees", shape, TREE_POSITIVE_COUNT), validation)
        )
        states.append(TrainingState(geometry, positives, validation_windows, rng))
        other_gestures += [NegativeFrame(item.frame, (LABELS[shape],)) for item in validation[::8]]

    def generate_negatives(round_index: int) -> Iterator[NegativeBatch]:
        for frame in render(f"round {round_index}", "activity", TREE_NEGATIVE_COUNTS[round_index]):
            yield [NegativeFrame(frame)]
        for path in recordings:
            yield map(NegativeFrame, _read_augmented_frames(path, 24 - 6 * round_index))
        yield other_gestures[round_index :: len(TREE_NEGATIVE_COUNTS)]

    templates = train_templates(
        states, generate_negatives, TREE_CONFIG, 2, lambda step, _: _log_step(f"trees, {step}")
    )
    training = {"real negatives": f"{len(recordings)} clips of {CREDIT}", "seed": renderer.seed}
    return build_depth_model(templates, training=training)


def collect_datasets(
    pool: Executor, renderer: FrameRenderer, templates: list[Template], scale: int
) -> list[WindowDataset]:
    """Render each template's verifier windows.

    No real frame is used: all would be negatives, so a network could learn to reject real noise.

    Args:
        pool: The processes that render.
        renderer: The source of rendered frames.
        templates: The first stage of each shape.
        scale: Multiplies the number of scenes.

    Returns:
        One dataset for each template.
    """
    counts = NEGATIVE_COUNTS | {shape: config.positive_count for shape, config in SHAPES.items()}
    jobs = [
        (kind, index)
        for kind, count in counts.items()
        for index in range(scale * count // CHUNK_SIZE)
    ]
    chunks = pool.map(partial(renderer.collect_windows, templates), *zip(*jobs, strict=True))
    return [
        WindowDataset(*map(np.concatenate, zip(*datasets, strict=True)))
        for datasets in zip(*chunks, strict=True)
    ]


def train_onnx_verifier(
    seed: int, scale: int, template: Template, dataset: WindowDataset, initial: LayerVerifier | None
) -> bytes:
    """Train one template's verifier.

    Args:
        seed: The random seed.
        scale: Multiplies the number of batches.
        template: The shape's first stage.
        dataset: Its windows.
        initial: The weights to start from; random if None.

    Returns:
        The network as ONNX.
    """
    from depthsign.training.recipes.verifier_training import export_verifier, train_verifier

    step_count = scale * SHAPES[template.geometry.shape].step_count
    is_symmetric = abs(template.geometry.offset_m[0]) < 0.01
    return export_verifier(train_verifier(seed, dataset, step_count, is_symmetric, initial))


def assemble_model(trees: Model, networks: list[bytes], scale: int, is_fine_tuned: bool) -> Model:
    """Add the verifiers, the body checks and the description of the training data.

    Args:
        trees: The result of `train_trees`.
        networks: Each shape's verifier as ONNX.
        scale: The factor on the number of scenes.
        is_fine_tuned: Whether the verifiers started from those of version 0.1.

    Returns:
        The complete model.
    """
    positive_count = sum(
        max(scale * config.positive_count, TREE_POSITIVE_COUNT) for config in SHAPES.values()
    )
    negative_count = scale * sum(NEGATIVE_COUNTS.values()) + sum(TREE_NEGATIVE_COUNTS[:-1])
    training = {
        "positives": f"{positive_count} rendered frames",
        "rendered negatives": f"{negative_count} frames, some posed from CMU motion capture",
        "initial verifiers": "those of version 0.1" if is_fine_tuned else "random",
        **trees.meta["training"],
    }
    templates = [
        replace(template, verifier=OnnxVerifier(network))
        for template, network in zip(load_templates(trees), networks, strict=True)
    ]
    model = build_depth_model(templates, training=training, figures={})
    for stored in model.meta["templates"]:
        stored["body_check"] = asdict(BODY_CHECKS[stored["shape"]])
    return model


def _read_augmented_frames(path: str, stride: int) -> Iterator[Frame]:
    """Yield every `stride`th frame, rescaled as a person of another size, and half mirrored."""
    from depthsign.stream.readers import read

    rng = np.random.default_rng(stride)
    for frame in islice(read(path), stride // 2, None, stride):
        rescaled = frame.replace(focal=frame.focal * rng.uniform(0.9, 1.25))
        yield rescaled.flip_horizontally() if rng.random() < 0.5 else rescaled


def _log_step(description: str) -> None:
    print(f"{time.strftime('%X')} {description}", file=sys.stderr, flush=True)


def _limit_to_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
    threadpool_limits(1)


def main() -> None:
    """Build the model from the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--data", type=Path, required=True, help="holds depth/negatives-train and mocap/cmu.npz"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trees", type=Path, help="caches the trees: read if it exists")
    parser.add_argument("--initial", type=Path, help="the xo.npz of version 0.1, to fine-tune")
    parser.add_argument("--scale", type=int, default=1, help="of the verifiers' frames and steps")
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN_DIRECTORY / "xo.npz")
    arguments = parser.parse_args()
    renderer = FrameRenderer(arguments.seed, arguments.data / "mocap/cmu.npz")
    scale = arguments.scale
    initial_verifiers: list[Any] = [None] * len(SHAPES)
    if arguments.initial:
        initial_verifiers = [
            item.verifier for item in load_templates(load_model(arguments.initial))
        ]
    _limit_to_one_thread()
    with ProcessPoolExecutor(None, get_context("spawn"), _limit_to_one_thread) as pool:
        if arguments.trees and arguments.trees.exists():
            trees = load_model(arguments.trees)
        else:
            trees = train_trees(pool, renderer, arguments.data / "depth/negatives-train")
            if arguments.trees:
                trees.save(arguments.trees)
        templates = load_templates(trees)
        _log_step("rendering the verifiers' windows")
        datasets = collect_datasets(pool, renderer, templates, scale)
        minimum_scores = [config.min_tree_score for config in SHAPES.values()]
        tightened = map(tighten_trees, templates, datasets, minimum_scores, strict=True)
        templates, datasets = map(list, zip(*tightened, strict=True))
        trees = build_depth_model(templates, training=trees.meta["training"])
        _log_step(f"training on {[(len(d.positives), len(d.negatives)) for d in datasets]} windows")
        train = partial(train_onnx_verifier, arguments.seed, scale)
        networks = pool.map(train, templates, datasets, initial_verifiers)
        model = assemble_model(trees, list(networks), scale, is_fine_tuned=bool(arguments.initial))
    model.save(arguments.output)
    _log_step(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
