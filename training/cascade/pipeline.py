"""Viola-Jones training: each stage is boosted on the false positives of those before it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.downscaling import downscale_image
from depthsign.detect.cascade.kernel import MIN_DEVIATION
from depthsign.detect.cascade.search import CascadeSearch, get_window_step
from depthsign.detect.errors import InputError
from depthsign.detect.model import Model
from depthsign.training.cascade.haar_features import IntegralImages, drop_flat_windows
from depthsign.training.cascade.stage import Stage, StageGoals, train_stage
from depthsign.training.mining import MinedExamples, mine_hard_negatives
from depthsign.training.photos.augmentation import Augmentation, generate_view
from depthsign.training.photos.examples import PhotoExamples, Scene
from depthsign.training.ranges import check_range
from depthsign.training.settings import ProgressCallback

VIEWS_PER_SAMPLE = 3
MAX_VIEWS = 60_000
MINED_SCENES = 100
MIN_PER_SCAN = 12
"""A stage's negatives come from MINED_SCENES scans, unless each would yield fewer than this."""
MAX_SCANS = 600
LEVELS_PER_SCAN = 24
MIN_NEGATIVES = 20
TEMPLATE_AUGMENTATION = Augmentation(12, 45, 30, 0.08, 0.04, False, 0.6, 0.3, 0.9, 6.0, 0.15)
"""For a few images, which must represent every viewpoint."""
CROP_AUGMENTATION = Augmentation(6, 15, 10, 0.06, 0.03, False, 0.3, 0.15, 0.6, 4.0)
"""For many images, which are already varied."""


def train_cascade(
    examples: PhotoExamples,
    *,
    seed: int = 0,
    threads: int = 1,
    progress: ProgressCallback = lambda description, fraction: None,
    stages: int = 20,
    window: int = 24,
    flip: bool = True,
    **goals: Any,
) -> Model:
    """Train a cascade.

    Args:
        examples: The positives and scenes.
        seed: The same seed gives the same model on any number of threads.
        threads: The number of threads.
        progress: Receives a description and the fraction done.
        stages: The maximum number of stages.
        window: The side of the square with the window's area, in pixels.
        flip: Add mirrored positives.
        **goals: Fields of `StageGoals`.

    Returns:
        A model of kind "cascade".
    """
    stage_goals, rng = StageGoals(**goals), np.random.default_rng(seed)
    check_range("--stages", stages, 1, 100)
    check_range("--window", window, 12, 48)
    stretch = math.sqrt(examples.aspect)
    size = round(window * stretch), round(window / stretch)
    originals = np.array(
        [generate_view(p, size, Augmentation(), rng) for p in examples.positives[:200]]
    )
    if (flat_count := len(originals) - len(drop_flat_windows(originals))) > len(originals) / 2:
        raise InputError(
            f"--positives are too flat for a cascade: {flat_count} of {len(originals)} have a "
            f"standard deviation under {MIN_DEVIATION:g} grey levels; use more contrast, or "
            "--method hog"
        )
    progress("augmenting the positives", 0.0)
    count = min(max(VIEWS_PER_SAMPLE * stage_goals.samples, len(examples.positives)), MAX_VIEWS)
    views = _generate_views(examples, size, count, flip, rng)
    cascade, metrics = boost_cascade(
        views, examples.scenes, stages, stage_goals, rng, threads, progress
    )
    training = {"method": "cascade", "seed": seed, "window": f"{size[0]}x{size[1]}"}
    training |= {"positives": len(examples.positives), "scenes": len(examples.scenes)}
    return cascade.pack_model(
        examples.label, training=training | asdict(stage_goals), figures=metrics
    )


def boost_cascade(
    views: NDArray[np.uint8],
    scenes: Sequence[Scene],
    max_stages: int,
    goals: StageGoals,
    rng: np.random.Generator,
    threads: int,
    progress: ProgressCallback,
) -> tuple[Cascade, dict[str, float]]:
    """Train stages until `max_stages`, or until the scenes yield too few false positives.

    Args:
        views: uint8 (count, height, width) positive windows.
        scenes: The source of negatives.
        max_stages: The maximum number of stages.
        goals: The targets of each stage.
        rng: The random generator.
        threads: The number of threads.
        progress: Receives a description and the fraction done.

    Returns:
        The cascade, and its metrics on the training data.
    """
    positives = IntegralImages.from_windows(drop_flat_windows(views))
    stages: list[Stage] = []
    while len(stages) < max_stages:
        stage_number, fraction = len(stages) + 1, (len(stages) / max_stages) ** 2
        progress(f"stage {stage_number}: finding negatives", fraction)
        search = CascadeSearch(_assemble_cascade(positives.window, stages))
        negatives = _mine_false_positives(search, scenes, goals.samples, rng, threads)
        if len(negatives) < max(MIN_NEGATIVES, goals.samples // 20):
            break
        progress(f"stage {stage_number}: boosting", fraction)
        stage = train_stage(positives, IntegralImages.from_windows(negatives), goals, rng, threads)
        if stage.false_alarm_rate > 0.95:
            break
        stages.append(stage)
        positives = positives.select_windows(stage.passed)
    if not stages:
        raise InputError(
            f"no stage could be trained: the {len(scenes)} --negatives are blank, smaller than the "
            "window, or too like the positives; pass varied photos without the object"
        )
    progress("trained", 1.0)
    cascade = _assemble_cascade(positives.window, stages)
    return cascade, {
        "stages": len(stages),
        "trees": int(cascade.find_roots().sum()),
        "training_hit_rate": round(len(positives.scales) / len(views), 4),
        "training_false_alarm_rate": math.prod(stage.false_alarm_rate for stage in stages),
    }


def _generate_views(
    examples: PhotoExamples,
    size: tuple[int, int],
    count: int,
    flip: bool,
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    augmentation = TEMPLATE_AUGMENTATION if len(examples.positives) < 20 else CROP_AUGMENTATION
    backgrounds = [
        examples.scenes[i].read_background() for i in rng.permutation(len(examples.scenes))[:30]
    ]
    views = np.empty((count, size[1], size[0]), np.uint8)
    for index, source in enumerate(np.resize(rng.permutation(len(examples.positives)), count)):
        background = backgrounds[rng.integers(len(backgrounds))]
        view = generate_view(
            examples.positives[source], size, augmentation, rng, background=background
        )
        views[index] = view[:, ::-1] if flip and rng.random() < 0.5 else view
    return views


def _mine_false_positives(
    search: CascadeSearch,
    scenes: Sequence[Scene],
    count: int,
    rng: np.random.Generator,
    threads: int,
) -> NDArray[np.uint8]:
    """Collect windows that pass the stages so far. Each scan uses new random scales."""
    width, height = search.window
    max_per_scan, seed = max(-(-count // MINED_SCENES), MIN_PER_SCAN), int(rng.integers(1 << 62))

    def scan_scene(indexed: tuple[int, int]) -> MinedExamples:
        scene_rng = np.random.default_rng([seed, indexed[0]])
        pixels = scenes[indexed[1]].read_background()
        if scene_rng.random() < 0.5:
            pixels = pixels[:, ::-1].copy()
        windows = np.empty((0, height, width), np.uint8)
        max_scale = min(pixels.shape[1] / width, pixels.shape[0] / height)
        for scale in max_scale ** scene_rng.random(LEVELS_PER_SCAN if max_scale >= 1 else 0):
            level = downscale_image(pixels, np.float32(scale))
            hits = search.find_level_hits(level, get_window_step(scale))
            x, y = scene_rng.choice(hits, min(len(hits), max_per_scan), replace=False).T
            windows = np.concatenate([windows, sliding_window_view(level, (height, width))[y, x]])
            if len(windows) >= max_per_scan:
                break
        return windows[:max_per_scan], scene_rng.random(min(len(windows), max_per_scan))

    order = np.resize(rng.permutation(len(scenes)), MAX_SCANS).tolist()
    return mine_hard_negatives(
        enumerate(order), scan_scene, count, threads=threads, stop_after=count
    )[0]


def _assemble_cascade(window: tuple[int, int], stages: list[Stage]) -> Cascade:
    nodes = [node for stage in stages for node in stage.nodes]
    return Cascade.from_arrays(
        {
            "window": window,
            "rects": [node.feature.rects for node in nodes],
            "weights": [node.feature.weights for node in nodes],
            "tilted": [node.feature.tilted for node in nodes],
            "thresholds": [node.threshold for node in nodes],
            "children": [node.children for node in nodes],
            "leaves": [node.leaves for node in nodes],
            "stage_sizes": [len(stage.nodes) for stage in stages],
            "stage_thresholds": [stage.threshold for stage in stages],
        }
    )
