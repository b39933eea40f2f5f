"""Augmented positives and scenes for training the HOG stages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.boxes import compute_iou
from depthsign.detect.errors import InputError
from depthsign.detect.hog.pyramid import Poses, convert_poses_to_boxes
from depthsign.detect.photo import GrayImage
from depthsign.training.photos.augmentation import Augmentation, augment_intensity, generate_view
from depthsign.training.photos.examples import PhotoExamples, Scene, set_box_aspect

Boxes = NDArray[np.float64]

SCALE_FACTOR = 2 ** (1 / 4)
"""Between levels, for a model with a verifier."""
MANY_POSITIVES = 50
BACKGROUNDS = 24
COLLAGE_PROBABILITY = 0.06
COLLAGE_SIDE = 6
COLLAGE_OBJECT_PX = 90
SCENE_AUGMENTATION = Augmentation(
    contrast=0.6, blur_px=0.8, noise_levels=8, shadow=0.8, binarization=0.4
)


@dataclass(frozen=True)
class SyntheticScene:
    """An in-memory scene, with the interface of `Scene`."""

    pixels: GrayImage
    boxes: Boxes

    def read_image(self) -> tuple[GrayImage, Boxes]:
        """Return the pixels, and a copy of the (count, 4) object boxes."""
        return self.pixels, self.boxes.copy()


SceneSample = tuple[Scene | SyntheticScene, np.random.Generator]
"""A scene, and a random generator for the thread that processes it."""


class HogDataset:
    """The examples, with each positive's box set to the aspect of a window of `size`."""

    def __init__(self, examples: PhotoExamples, size: tuple[int, int], rng: np.random.Generator):
        self.aspect = size[0] / size[1]
        self.scenes = examples.scenes
        self.positives = [
            replace(p, box=set_box_aspect(p.box, self.aspect)) for p in examples.positives
        ]
        crop_count = sum(p.box[2:] == p.pixels.shape[::-1] for p in examples.positives)
        self.has_crops = crop_count >= MANY_POSITIVES
        """Whether the positives are many crops without context, whose borders are not outlines."""
        indices = rng.permutation(len(self.scenes))[:BACKGROUNDS]
        self._backgrounds = [self.scenes[index].read_background() for index in indices]

    def sample_background(self, rng: np.random.Generator) -> GrayImage:
        """Return one of a few preloaded scenes, without its objects."""
        return self._backgrounds[rng.integers(len(self._backgrounds))]

    def generate_views(
        self,
        count: int,
        size: tuple[int, int],
        margin_px: int,
        augmentation: Augmentation,
        rng: np.random.Generator,
        roll_deg: float = 0.0,
    ) -> NDArray[np.uint8]:
        """Generate views, using every positive equally often.

        Args:
            count: The number of views.
            size: The width and height of the object's box, in pixels.
            margin_px: Context added on each side of the box.
            augmentation: The ranges of the random changes.
            rng: The random generator.
            roll_deg: A clockwise rotation, added to the random one.

        Returns:
            uint8 (count, rows, columns).
        """
        views = []
        for index in np.resize(rng.permutation(len(self.positives)), count):
            # Reflected and pasted crop borders are both artifacts; when mixed, neither is learned.
            is_reflected = self.has_crops and rng.random() < 0.7
            background = None if is_reflected else self.sample_background(rng)
            views.append(
                generate_view(
                    self.positives[index], size, augmentation, rng, margin_px, roll_deg, background
                )
            )
        return np.array(views)

    def sample_scenes(
        self, rng: np.random.Generator
    ) -> Iterator[tuple[Scene, np.random.Generator]]:
        """Yield the scenes in random order, endlessly, each with its own random generator."""
        rng = rng.spawn(1)[0]  # Threads read ahead, which must not affect the caller's state.
        while True:
            for index in rng.permutation(len(self.scenes)):
                yield self.scenes[index], rng.spawn(1)[0]

    def sample_scenes_and_collages(self, rng: np.random.Generator) -> Iterator[SceneSample]:
        """Like `sample_scenes`, with occasional collages if the positives are crops.

        A collage shows enlarged positives, whose parts must not be detected as small objects.
        """
        rng = rng.spawn(1)[0]
        for sample in self.sample_scenes(rng):
            if self.has_crops and rng.random() < COLLAGE_PROBABILITY:
                yield self._generate_collage(rng), rng.spawn(1)[0]
            yield sample

    def _generate_collage(self, rng: np.random.Generator) -> SyntheticScene:
        width, height = (round(COLLAGE_OBJECT_PX * self.aspect**power) for power in (0.5, -0.5))
        views = self.generate_views(
            COLLAGE_SIDE**2, (width, height), 0, Augmentation(roll_deg=20), rng
        )
        pixels = np.vstack([np.hstack(list(row)) for row in np.split(views, COLLAGE_SIDE)])
        positions = np.ndindex(COLLAGE_SIDE, COLLAGE_SIDE)
        boxes = [(x * width, y * height, width, height) for x, y in positions]
        return SyntheticScene(pixels, np.array(boxes, float))


def augment_scene(
    scene: Scene | SyntheticScene, rng: np.random.Generator
) -> tuple[GrayImage, Boxes]:
    """Randomly mirror, rotate, scale and relight a scene.

    Args:
        scene: The scene.
        rng: The random generator.

    Returns:
        The pixels, and the (count, 4) object boxes in them.
    """
    pixels, boxes = scene.read_image()
    if rng.random() < 0.5:
        pixels, boxes[:, 0] = pixels[:, ::-1], pixels.shape[1] - boxes[:, 0] - boxes[:, 2]
    if not len(boxes):
        pixels = np.rot90(pixels, rng.choice([0, 0, 1, 2, 3]))
        pixels = 255 - pixels if rng.random() < 0.25 else pixels
    zoom = rng.uniform(0.75, 1.35)
    if not len(boxes) and rng.random() < 0.3:  # Soft, like a large photo at full size.
        zoom = rng.uniform(1.5, 3.5)
        rows, columns = (math.ceil(side / zoom) for side in pixels.shape)
        top, left = rng.integers(np.subtract(pixels.shape, (rows, columns)) + 1)
        pixels = pixels[top : top + rows, left : left + columns]
    scale_x, scale_y = zoom * np.exp(rng.uniform(-0.2, 0.2, 2))
    size = max(round(pixels.shape[1] * scale_x), 1), max(round(pixels.shape[0] * scale_y), 1)
    pixels = np.asarray(cv2.resize(pixels, size))
    if rng.random() < 0.4:
        pixels = augment_intensity(pixels, SCENE_AUGMENTATION, rng)
    return pixels, boxes * [scale_x, scale_y, scale_x, scale_y]


def require_negatives(negatives: NDArray[np.uint8]) -> None:
    """Raise an InputError if `negatives` is empty."""
    if not len(negatives):
        raise InputError(
            "--negatives yielded 0 windows, because the photos are too small or too uniform; "
            "pass whole photos of varied scenes"
        )


def find_negative_windows(poses: Poses, aspect: float, boxes: Boxes) -> NDArray[np.bool_]:
    """Find the windows that overlap no object by much.

    Args:
        poses: (count, 4) windows.
        aspect: A window's width over its height.
        boxes: (objects, 4), in pixels.

    Returns:
        A (count,) mask.
    """
    windows = convert_poses_to_boxes(poses, aspect)[:, None]
    return (compute_iou(windows, boxes) < 0.2).all(1)
