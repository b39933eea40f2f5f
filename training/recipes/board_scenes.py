"""Renders drawn boards into scenes, with perspective, lighting, darts and occlusion."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.cascade.downscaling import downscale_image
from depthsign.detect.detection import Box
from depthsign.detect.photo import GrayImage
from depthsign.training.photos.augmentation import (
    Augmentation,
    augment_intensity,
    compress_image,
    sample_patch,
)
from depthsign.training.recipes.drawn_boards import RADIUS_PX, SIDE_PX

MAX_AXIS_RATIO = 2.6
LIGHTING = Augmentation(contrast=0.6, shading=0.35, blur_px=1.1, noise_levels=8.0)


@dataclass(frozen=True)
class DrawingPyramid:
    """A drawing at successive halvings, so that a small view of it does not alias."""

    levels: list[GrayImage]

    @classmethod
    def from_image(cls, pixels: GrayImage) -> DrawingPyramid:
        """Build the levels from a result of `draw_board` or `draw_distractor`."""
        sides = [(SIDE_PX >> level,) * 2 for level in range(5)]
        return cls([np.asarray(cv2.resize(pixels, s, interpolation=cv2.INTER_AREA)) for s in sides])


def sample_pose(rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a random area-preserving homography of a board whose double ring is the unit circle.

    Most boards are upright, and most oblique views are from the side.
    """
    axis_ratio = MAX_AXIS_RATIO ** (rng.random() ** 1.7)
    axis = rng.normal(0, 0.2) if rng.random() < 0.7 else rng.uniform(0, np.pi)
    roll = rng.normal(0, 0.07) if rng.random() < 0.6 else rng.uniform(-np.pi, np.pi)
    perspective = rng.uniform(-0.25, 0.25) * math.sqrt(1 - axis_ratio**-2)
    transformed = np.array([[axis_ratio**-0.5, 0, 0], [0, axis_ratio**0.5, 0], [perspective, 0, 1]])
    return _build_rotation(axis + roll) @ transformed @ _build_rotation(-axis)


def compute_ring_box(pose: NDArray[np.float64]) -> Box:
    """Return the bounding box of the double ring under the 3x3 homography `pose`."""
    angles = np.linspace(0, 2 * np.pi, 90)
    x, y, w = pose @ [np.cos(angles), np.sin(angles), np.ones(90)]
    return (x / w).min(), (y / w).min(), np.ptp(x / w), np.ptp(y / w)


def position_pose(
    pose: NDArray[np.float64], x: float, y: float, radius_px: float
) -> NDArray[np.float64]:
    """Return `pose` with the bull at pixel x, y and a mean radius of `radius_px`."""
    return np.array([[radius_px, 0, x], [0, radius_px, y], [0, 0, 1]]) @ pose


def composite_drawing(
    scene: GrayImage, drawing: DrawingPyramid, pose: NDArray[np.float64], rng: np.random.Generator
) -> None:
    """Draw a board into `scene` in place, with darts and, one time in three, an occluder."""
    radius_px = math.sqrt(abs(np.linalg.det(pose)))
    level = drawing.levels[int(np.clip(math.log2(RADIUS_PX / radius_px) + 0.3, 0, 4))]
    unit = SIDE_PX / len(level) / RADIUS_PX
    middle = (len(level) - 1) / 2 * unit
    warp = pose @ np.array([[unit, 0, -middle], [0, unit, -middle], [0, 0, 1]])
    warped = cv2.warpPerspective(level, warp, scene.shape[::-1]).astype(np.float32)
    occluder, opacity = scene[::-1, ::-1].copy(), warped[..., 1] / 255
    levels = warped[..., 0]
    if rng.random() < 0.25:  # The edge of a shadow, or of glare.
        shade = _sample_disc(scene.shape, pose, radius_px, rng.uniform(-0.3, 0.6), 3.0, rng)
        levels += shade * rng.uniform(0.1, 0.55) * (rng.choice([0, 0, 255]) - levels)
    scene[:] = scene + opacity * (levels - scene)
    flight = rng.normal(0, 0.3, 2)
    for _ in range(rng.choice([0, 0, 1, 3, 3, 6])):
        tip = pose[:2, 2] + radius_px * rng.normal(0, 0.3, 2)
        tail = tip + radius_px * (flight + rng.normal(0, 0.08, 2))
        _draw_stroke(scene, tip, tail, 0.025 * radius_px, rng)
        _draw_stroke(scene, 0.8 * tail + 0.2 * tip, tail, 0.13 * radius_px, rng)
    if rng.random() < 1 / 3:  # An occluding head, arm or shoulder.
        cover = _sample_disc(
            scene.shape, pose, radius_px, rng.uniform(0.1, 0.8), rng.uniform(0.4, 2), rng
        )
        texture = rng.random()
        scene[:] = scene + cover * (
            texture * occluder + (1 - texture) * rng.uniform(0, 255) - scene
        )


def simulate_camera(scene: GrayImage, rng: np.random.Generator) -> GrayImage:
    """Return `scene` with random lighting, blur, noise and JPEG compression."""
    quality = int(rng.integers(35, 96))
    return compress_image(augment_intensity(scene, LIGHTING, rng), quality)


def render_board_window(
    drawing: DrawingPyramid, background: GrayImage, side_px: int, rng: np.random.Generator
) -> GrayImage:
    """Render a training window on a board's centre, misaligned as the nearest scanned one is.

    Args:
        drawing: The board.
        background: An image without boards.
        side_px: The side of the window.
        rng: The random generator.

    Returns:
        uint8 (side_px, side_px).
    """
    pose, side = sample_pose(rng), round(side_px * 4 ** rng.random())
    narrowest = np.linalg.svd(pose[:2, :2], compute_uv=False)[1]
    visible_radius = rng.uniform(0.55, min(1.05, 1.3 * narrowest))
    x, y = (side - 1) / 2 + rng.uniform(-0.6, 0.6, 2) * side / side_px
    scene = sample_patch(background, (side, side), rng).copy()
    composite_drawing(scene, drawing, position_pose(pose, x, y, side / 2 / visible_radius), rng)
    window = downscale_image(simulate_camera(scene, rng), np.float32(side / side_px))
    if rng.random() < 0.08:  # The scanner replicates the image border.
        transformed, inset_px = (
            np.rot90(window, int(rng.integers(4))),
            rng.integers(1, int(side_px * 0.3) + 1),
        )
        transformed[:inset_px] = transformed[inset_px]
    return window


def render_board_scene(
    drawing: DrawingPyramid, background: GrayImage, rng: np.random.Generator
) -> tuple[GrayImage, Box]:
    """Render a photo with one board, from 30 pixels wide to the size of the photo.

    Args:
        drawing: The board, or a distractor.
        background: An image without boards.
        rng: The random generator.

    Returns:
        The photo, and the box of the double ring, clipped to it.
    """
    scene, pose = background.copy(), sample_pose(rng)
    size, extent = np.array(scene.shape[::-1]), np.array(compute_ring_box(pose)[2:])
    min_radius, max_radius = 30 / extent.min(), (size / extent).min()
    radius_px = min_radius * (max_radius / min_radius) ** rng.random()
    half = radius_px * extent / 2
    bull = half + rng.random(2) * (size - 2 * half)
    if rng.random() < 0.15:
        axis = rng.integers(2)
        inset = rng.uniform(0.3, 0.9) * half[axis]
        bull[axis] = rng.choice([inset, size[axis] - inset])
    pose = position_pose(pose, bull[0], bull[1], radius_px)
    composite_drawing(scene, drawing, pose, rng)
    x, y, width, height = compute_ring_box(pose)
    (left, top), (right, bottom) = np.clip([[x, y], [x + width, y + height]], 0, size)
    return simulate_camera(scene, rng), (left, top, right - left, bottom - top)


def _build_rotation(angle: float) -> NDArray[np.float64]:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _sample_disc(
    shape: tuple[int, ...],
    pose: NDArray[np.float64],
    radius_px: float,
    gap: float,
    size: float,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    """Return the opacity of a disc of `size` board radii, at distance `gap` from the bull."""
    angle = rng.uniform(0, 2 * np.pi)
    jacobian = pose[:2, :2] - np.outer(pose[:2, 2], pose[2, :2])
    direction = jacobian @ [math.cos(angle), math.sin(angle)]
    x, y = pose[:2, 2] + gap * direction + size * radius_px * direction / np.hypot(*direction)
    rows, columns = (np.arange(length, dtype=np.float32) for length in shape)
    distance = np.hypot(columns - float(x), rows[:, None] - float(y))
    return np.clip(size * radius_px - distance, 0, 1)


def _draw_stroke(
    scene: GrayImage,
    start: NDArray[np.float64],
    end: NDArray[np.float64],
    width_px: float,
    rng: np.random.Generator,
) -> None:
    if width_px >= 0.5:
        ends = [(round(x), round(y)) for x, y in (start, end)]
        cv2.line(
            scene, ends[0], ends[1], (rng.uniform(0, 255),), round(width_px + 0.01), cv2.LINE_AA
        )
