"""Negative examples for `face`: synthetic scenes, and false positives mined from any scene."""

import string
from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.pyramid import Pyramid, scale_poses
from depthsign.detect.hog.templates import Templates
from depthsign.detect.hog.verifier import Verifier
from depthsign.detect.photo import GrayImage, resize_image
from depthsign.training.hog.dataset import (
    SCALE_FACTOR,
    HogDataset,
    SceneSample,
    SyntheticScene,
    augment_scene,
    find_negative_windows,
)
from depthsign.training.mining import MinedExamples, mine_hard_negatives
from depthsign.training.photos.augmentation import Augmentation, augment_intensity, sample_patch
from depthsign.training.recipes.face_variants import CANVAS_PX, CROP_PX

SYNTHETIC_SCENE_PX = 400
DEGRADATION = Augmentation(blur_px=2.0, underexposure=0.2, compression=0.7)
MINED_LOG_ODDS = -4.5
"""With a verifier, only the proposals that it scores higher than this are mined."""


def draw_text_page(rng: np.random.Generator) -> GrayImage:
    """Draw letters and ellipses, which the real scenes lack and which resemble faces."""
    page = np.full((SYNTHETIC_SCENE_PX,) * 2, rng.integers(256), np.uint8)
    for _ in range(45):
        position = rng.integers(SYNTHETIC_SCENE_PX, size=2).tolist()
        colour, size_px = (rng.uniform(0, 255),), rng.uniform(10, 45)
        stroke_px = round(size_px * rng.uniform(0.06, 0.2))
        if rng.random() < 0.4:
            axes = (size_px * rng.uniform(0.6, 1, 2)).astype(int).tolist()
            thickness, angle = int(rng.choice([stroke_px, cv2.FILLED])), rng.uniform(0, 180)
            cv2.ellipse(page, position, axes, angle, 0, 360, colour, thickness, cv2.LINE_AA)
        else:
            word = "".join(rng.choice(list(string.ascii_letters + string.digits), 6))
            font = int(rng.integers(8))
            cv2.putText(page, word, position, font, size_px / 25, colour, stroke_px, cv2.LINE_AA)
    return page


def draw_face_fragments(
    crops: Sequence[GrayImage], scene: GrayImage, rng: np.random.Generator
) -> GrayImage:
    """Cover a scene with fragments of faces: the skin and hair that scenes without people lack."""
    side_px = SYNTHETIC_SCENE_PX
    canvas = sample_patch(scene, (side_px, side_px), rng).astype(np.float32)
    for index in rng.integers(len(crops), size=250):
        # A fragment lies in a corner of its crop, so it holds at most one eye.
        size_px = int(rng.integers(14, 20))
        fragment = np.rot90(crops[index], int(rng.integers(4)))[:size_px, :size_px]
        width, height = (size_px * rng.uniform(0.8, 3) * rng.uniform(0.7, 1.3, 2)).astype(int)
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        opacity = np.clip((1 - np.hypot(x, y)) * rng.uniform(2, 10), 0, 1)
        left, top = rng.integers(side_px - width), rng.integers(side_px - height)
        region = canvas[top : top + height, left : left + width]
        region += opacity * (resize_image(fragment, width, height) - region)
    return canvas.astype(np.uint8)


def mine_canvases(
    templates: Templates,
    verifier: Verifier | None,
    dataset: HogDataset,
    scene_count: int,
    max_count: int,
    rng: np.random.Generator,
    threads: int,
) -> NDArray[np.uint8]:
    """Collect false positives, with as much context as a face variant has.

    Args:
        templates: The proposal stage.
        verifier: If given, its false positives are collected, at the poses that it corrects to.
        dataset: The real scenes and the face crops.
        scene_count: The number of augmented real and synthetic scenes to scan.
        max_count: The maximum number of results, which are a random sample.
        rng: The random generator.
        threads: The number of threads.

    Returns:
        uint8 (count, CANVAS_PX, CANVAS_PX).
    """

    def find_false_positives(sample: SceneSample) -> MinedExamples:
        (pixels, boxes), scene_rng = augment_scene(*sample), sample[1]
        if scene_rng.random() < 0.25:
            pixels = augment_intensity(pixels, DEGRADATION, scene_rng)
        pyramid = Pyramid(pixels, templates.compute_zooms(pixels.shape, 1.0, SCALE_FACTOR))
        poses = templates.propose_windows(pyramid).poses
        if verifier:
            log_odds, poses = verifier.refine_poses(pyramid, poses)
            poses = poses[log_odds > MINED_LOG_ODDS]
        poses = scale_poses(poses[find_negative_windows(poses, 1, boxes)], CANVAS_PX / CROP_PX)
        canvases = pyramid.extract_patches(poses, (CANVAS_PX, CANVAS_PX)).transpose(1, 0, 2)
        return canvases, scene_rng.random(len(canvases))

    samples = islice(_sample_all_scenes(dataset, rng.spawn(1)[0]), scene_count)
    return mine_hard_negatives(samples, find_false_positives, max_count, threads=threads)[0]


def _sample_all_scenes(dataset: HogDataset, rng: np.random.Generator) -> Iterator[SceneSample]:
    crops = [positive.pixels for positive in dataset.positives]
    for sample in dataset.sample_scenes_and_collages(rng):
        yield sample
        if (choice := rng.random()) < 0.05:
            yield SyntheticScene(draw_text_page(rng), np.empty((0, 4))), rng.spawn(1)[0]
        elif choice < 0.08:
            pixels = draw_face_fragments(crops, dataset.sample_background(rng), rng)
            yield SyntheticScene(pixels, np.empty((0, 4))), rng.spawn(1)[0]
