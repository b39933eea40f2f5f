"""Data augmentation: random geometric and photometric changes of a positive example."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.photo import GrayImage, resize_image
from depthsign.training.photos.examples import Positive

CAMERA_DISTANCE = 4.0
"""In object widths. It sets the strength of the perspective under yaw and pitch."""


@dataclass(frozen=True)
class Augmentation:
    """The range of each random change. The default changes nothing."""

    roll_deg: float = 0.0
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    """Yaw and pitch treat the object as planar."""
    zoom: float = 0.0
    shift: float = 0.0
    """Zoom and shift are fractions of the box."""
    mirror: bool = False
    contrast: float = 0.0
    """The maximum fraction of contrast removed, and the maximum log of gamma."""
    shading: float = 0.0
    """Side lighting: the relative change in brightness from the centre to an edge."""
    blur_px: float = 0.0
    noise_levels: float = 0.0
    """The maximum standard deviations of the Gaussian blur and of the noise."""
    occlusion: float = 0.0
    """The maximum fraction of the box occluded from one side, in one view out of three."""
    truncation: float = 0.0
    """The maximum fraction of the box outside each image edge, in one view out of eight."""
    shadow: float = 0.0
    """The maximum fraction of light removed by a hard shadow, in one view out of four."""
    binarization: float = 0.0
    """The probability of adaptive thresholding, as in a photocopy or a line drawing."""
    underexposure: float = 0.0
    """The probability of low light: 8% to 50% of the brightness."""
    compression: float = 0.0
    """The probability of JPEG compression at quality 15 to 70."""


def generate_view(
    positive: Positive,
    size: tuple[int, int],
    augmentation: Augmentation,
    rng: np.random.Generator,
    margin_px: int = 0,
    roll_deg: float = 0.0,
    background: GrayImage | None = None,
) -> GrayImage:
    """Generate one augmented view of a positive.

    Args:
        positive: The example.
        size: The width and height of the object's box in the view, in pixels.
        augmentation: The ranges of the random changes.
        rng: The random generator.
        margin_px: Context added on each side of the box.
        roll_deg: A clockwise rotation, added to the random one.
        background: A random patch of it fills the area outside `positive.pixels`. If None, the
            border is reflected.

    Returns:
        uint8 (size[1] + 2 * margin_px, size[0] + 2 * margin_px).
    """
    width, height = view_size = (size[0] + 2 * margin_px, size[1] + 2 * margin_px)
    pixels, to_unit_box = _prescale_positive(positive, size)
    to_view = np.array([[size[0], 0, width / 2 - 0.5], [0, size[0], height / 2 - 0.5], [0, 0, 1]])
    warp = to_view @ _sample_homography(augmentation, rng, roll_deg, size[1] / size[0])
    canvas = None if background is None else sample_patch(background, view_size, rng)
    border = cv2.BORDER_REFLECT if background is None else cv2.BORDER_TRANSPARENT
    view = cv2.warpPerspective(pixels, warp @ to_unit_box, view_size, canvas, borderMode=border)
    if augmentation.occlusion and rng.random() < 1 / 3:
        _occlude_side(view, margin_px, augmentation.occlusion, rng, background)
    view = augment_intensity(np.asarray(view), augmentation, rng)
    if augmentation.truncation and rng.random() < 1 / 8:
        for side in np.flatnonzero(rng.random(4) < 0.6).tolist():
            rotated = np.rot90(view, side)
            inset_px = _sample_inset(len(rotated), margin_px, augmentation.truncation, rng)
            rotated[:inset_px] = rotated[inset_px]  # The scanner replicates the image border.
    return view


def augment_intensity(
    pixels: GrayImage, augmentation: Augmentation, rng: np.random.Generator
) -> GrayImage:
    """Apply the photometric changes: lighting, blur, noise and compression.

    Args:
        pixels: The image, which is not modified.
        augmentation: The ranges of the random changes.
        rng: The random generator.

    Returns:
        A new image of the same shape.
    """
    levels: NDArray[np.floating] = pixels.astype(np.float32)
    if augmentation.shadow and rng.random() < 1 / 4:
        strength = augmentation.shadow * rng.uniform(0.4, 1)
        levels *= 1 - strength * _sample_half_plane(pixels.shape, rng)
    if augmentation.binarization and rng.random() < augmentation.binarization:
        levels = _binarize_adaptively(levels, rng)
    if contrast := augmentation.contrast:
        gain = 1 - contrast * rng.random() ** 2
        gamma = math.exp(rng.uniform(-contrast, contrast))
        levels = (levels / 255) ** gamma * (255 * gain) + rng.uniform(0, 255 * (1 - gain))
    if augmentation.shading:
        vertical, horizontal = (
            _compute_ramp(length) * rng.uniform(-1, 1) * augmentation.shading
            for length in pixels.shape
        )
        levels *= 1 + vertical[:, None] / 2 + horizontal
    if (sigma := augmentation.blur_px * rng.random()) > 0.3:
        levels = np.asarray(cv2.GaussianBlur(levels, (0, 0), sigma))
    if augmentation.noise_levels:
        deviation = augmentation.noise_levels * rng.random() ** 2
        levels += deviation * rng.standard_normal(pixels.shape, np.float32)
    if augmentation.underexposure and rng.random() < augmentation.underexposure:
        levels *= rng.uniform(0.08, 0.5)
        levels += rng.uniform(0, 1.5) * rng.standard_normal(pixels.shape, np.float32)
    pixels = np.clip(levels + 0.5, 0, 255).astype(np.uint8)
    if augmentation.compression and rng.random() < augmentation.compression:
        return compress_image(pixels, int(rng.integers(15, 71)))
    return pixels


def compress_image(pixels: GrayImage, quality: int) -> GrayImage:
    """Return the image after JPEG encoding at `quality` (0 to 100) and decoding."""
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def sample_patch(pixels: GrayImage, size: tuple[int, int], rng: np.random.Generator) -> GrayImage:
    """Crop an image at a random position and scale.

    Args:
        pixels: The image.
        size: The width and height of the result, in pixels.
        rng: The random generator.

    Returns:
        uint8 (size[1], size[0]).
    """
    rows, columns = pixels.shape
    max_zoom = min(columns / size[0], rows / size[1], 4.0)
    zoom = max_zoom ** rng.random() if max_zoom > 1 else max_zoom
    width, height = (max(int(side * zoom), 1) for side in size)
    x, y = rng.integers(columns - width + 1), rng.integers(rows - height + 1)
    return resize_image(pixels[y : y + height, x : x + width], *size)


def _prescale_positive(
    positive: Positive, size: tuple[int, int]
) -> tuple[GrayImage, NDArray[np.float64]]:
    """Return pixels that a warp will not alias, and their transform to a centred box of width 1."""
    pixels, (x, y, width, height) = positive.pixels, positive.box
    rows, columns = pixels.shape
    if (zoom := 1.25 * size[0] / width) < 1:
        pixels = resize_image(pixels, round(columns * zoom), round(rows * zoom))
    scale_x, scale_y = columns / pixels.shape[1] / width, rows / pixels.shape[0] / height
    unit_height = size[1] / size[0]
    return pixels, np.array(
        [
            [scale_x, 0, scale_x / 2 - x / width - 0.5],
            [0, scale_y * unit_height, (scale_y / 2 - y / height - 0.5) * unit_height],
            [0, 0, 1],
        ]
    )


def _sample_homography(
    augmentation: Augmentation, rng: np.random.Generator, roll_deg: float, unit_height: float
) -> NDArray[np.float64]:
    roll, yaw, pitch, zoom, shift_x, shift_y, flip = rng.uniform(-1, 1, 7).tolist()
    roll = math.radians(roll_deg + roll * augmentation.roll_deg)
    yaw = math.radians(yaw * augmentation.yaw_deg)
    pitch = math.radians(pitch * augmentation.pitch_deg)
    sign = -1 if augmentation.mirror and flip < 0 else 1
    perspective = [
        [sign * math.cos(yaw), 0, 0],
        [0, math.cos(pitch), 0],
        [math.sin(yaw) / CAMERA_DISTANCE, math.sin(pitch) / CAMERA_DISTANCE / unit_height, 1],
    ]
    scale = math.exp(zoom * augmentation.zoom)
    cos, sin = scale * math.cos(roll), scale * math.sin(roll)
    similarity = [
        [cos, -sin, shift_x * augmentation.shift],
        [sin, cos, shift_y * augmentation.shift * unit_height],
        [0, 0, 1],
    ]
    return np.array(similarity) @ np.array(perspective)


@cache
def _compute_ramp(length: int) -> NDArray[np.float32]:
    return np.linspace(-1, 1, length, dtype=np.float32)


def _sample_half_plane(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
    """Return a mask that goes smoothly from 0 to 1 across a random line near the centre."""
    y, x = map(_compute_ramp, shape)
    angle = rng.normal(0, 0.6) + math.pi * rng.integers(2)  # Light usually comes from one side.
    distance = math.cos(angle) * x + math.sin(angle) * y[:, None] + rng.normal(0, 0.12)
    return (1 + np.tanh(distance * rng.uniform(4, 16))) / 2


def _binarize_adaptively(
    levels: NDArray[np.floating], rng: np.random.Generator
) -> NDArray[np.floating]:
    """Threshold softly against the local mean: a small kernel gives lines, a large one areas."""
    kernel_px = 2 * round(12 ** rng.random()) + 1
    detail = levels - np.asarray(cv2.blur(levels, (kernel_px, kernel_px)))
    detail = detail / (detail.std() + 1) + rng.uniform(0, 0.9)
    return 128 + 110 * np.tanh(detail * rng.uniform(1.5, 5))


def _sample_inset(
    length_px: int, margin_px: int, max_fraction: float, rng: np.random.Generator
) -> int:
    """Return a distance from a view's edge: its margin, plus up to `max_fraction` of its box."""
    return margin_px + round((length_px - 2 * margin_px) * max_fraction * rng.random())


def _occlude_side(
    view: NDArray[np.generic],
    margin_px: int,
    max_fraction: float,
    rng: np.random.Generator,
    background: GrayImage | None,
) -> None:
    rotated = np.rot90(view, int(rng.integers(4)))
    occluded = rotated[: _sample_inset(len(rotated), margin_px, max_fraction, rng)]
    if background is None or not occluded.size:
        occluded[:] = rng.integers(256)
    else:
        occluded[:] = sample_patch(background, (occluded.shape[1], occluded.shape[0]), rng)
