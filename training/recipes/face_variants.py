"""Synthetic variants of frontal face crops: head rotation, glasses, occluders and backgrounds.

Coordinates are in crop widths from the crop's centre, with y down and z towards the camera. The
landmark positions were read off the mean of the training crops.
"""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.photo import GrayImage
from depthsign.training.photos.augmentation import sample_patch

CROP_PX = 36
MARGIN_PX = 6
CANVAS_PX = CROP_PX + 2 * MARGIN_PX
CANVAS_BOX = (MARGIN_PX, MARGIN_PX, CROP_PX, CROP_PX)
"""A variant is a square canvas, in which the crop had this box."""
EYE_X, EYE_Y = 0.15, -0.15

_AXIS = (np.arange(CANVAS_PX, dtype=np.float32) - (CANVAS_PX - 1) / 2) / CROP_PX
_X, _Y = np.meshgrid(_AXIS, _AXIS)
_CROP_OPACITY = np.clip((0.5 - np.maximum(abs(_X), abs(_Y))) * 20 + 0.5, 0, 1)
_HEAD_OPACITY = np.clip((1 - np.hypot(_X / 0.42, (_Y + 0.12) / 0.6)) * 8 + 0.5, 0, 1)


def generate_variant(crop: GrayImage, scene: GrayImage, rng: np.random.Generator) -> GrayImage:
    """Generate a random variant of a crop.

    Args:
        crop: uint8 (CROP_PX, CROP_PX).
        scene: An image without faces, which supplies backgrounds and occluder textures.
        rng: The random generator.

    Returns:
        uint8 (CANVAS_PX, CANVAS_PX).
    """
    border = cv2.BORDER_REFLECT if rng.random() < 0.6 else cv2.BORDER_REPLICATE
    canvas = np.asarray(cv2.copyMakeBorder(crop, *(MARGIN_PX,) * 4, border), np.float32)
    if rng.random() < 0.14:
        _draw_glasses(canvas, rng)
    is_rotated = rng.random() < 0.4
    yaw_deg, pitch_deg = (
        (int(rng.integers(-5, 6)) * 9, int(rng.integers(-3, 4)) * 8) if is_rotated else (0, 0)
    )
    opacity = _HEAD_OPACITY if rng.random() < 0.25 else _CROP_OPACITY
    if is_rotated:
        map_x, map_y = _compute_rotation_maps(yaw_deg, pitch_deg)
        rotated = cv2.remap(canvas, map_x, map_y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        canvas = np.asarray(rotated, np.float32)
        opacity = np.asarray(cv2.remap(opacity, map_x, map_y, cv2.INTER_LINEAR))
    if abs(yaw_deg) > 20 or rng.random() < 0.45:
        canvas += (1 - opacity) * (_sample_texture(scene, rng) - canvas)
    if rng.random() < 0.22:
        canvas += _sample_occluder(rng) * (_sample_texture(scene, rng) - canvas)
    if rng.random() < 0.3:  # A large face, once downscaled, is sharper than the crops.
        canvas += rng.uniform(0.3, 1.5) * (canvas - cv2.GaussianBlur(canvas, (3, 3), 0))
    return canvas.clip(0, 255).astype(np.uint8)


@cache
def _compute_rotation_maps(yaw_deg: int, pitch_deg: int) -> tuple[NDArray[np.float32], ...]:
    """Return `cv2.remap` maps that rotate a generic head about the plane of its eyes."""
    yaw, pitch = math.radians(yaw_deg), math.radians(pitch_deg)
    ellipsoid = np.sqrt(np.maximum(1 - (_X / 0.38) ** 2 - ((_Y + 0.08) / 0.75) ** 2, 0))
    nose = np.exp(-((_X / 0.06) ** 2) - ((_Y - 0.02) / 0.11) ** 2)
    z = 0.33 * (ellipsoid - 0.92) + 0.08 * nose
    # The running maximum removes the far cheek where the nearer surface hides it.
    projected_x = np.maximum.accumulate(_X * math.cos(yaw) + z * abs(math.sin(yaw)), axis=1)
    source_x = np.array([np.interp(_AXIS, row, _AXIS) for row in projected_x])
    source_z = np.array([np.interp(x, _AXIS, row) for x, row in zip(source_x, z, strict=True)])
    source_y = (_Y - source_z * math.sin(pitch)) / math.cos(pitch)
    if yaw < 0:
        source_x, source_y = -source_x[:, ::-1], source_y[:, ::-1]
    return tuple(_convert_to_pixels(source).astype(np.float32) for source in (source_x, source_y))


def _convert_to_pixels(coordinates: NDArray[np.floating]) -> NDArray[np.floating]:
    return coordinates * CROP_PX + (CANVAS_PX - 1) / 2


def _draw_glasses(canvas: NDArray[np.float32], rng: np.random.Generator) -> None:
    y = _Y - EYE_Y - rng.uniform(-0.01, 0.04)
    half_width, half_height = rng.uniform(0.1, 0.14), rng.uniform(0.06, 0.11)
    exponent = rng.uniform(2, 4)
    radius = abs((abs(_X) - EYE_X) / half_width) ** exponent + abs(y / half_height) ** exponent
    distance_px = (radius ** (1 / exponent) - 1) * half_height * CROP_PX
    if rng.random() < 0.6:  # Sunglasses, or glare on clear lenses.
        tint = rng.uniform(0, 50) if rng.random() < 0.8 else rng.uniform(150, 255)
        canvas += rng.uniform(0.5, 1) * np.clip(0.5 - distance_px, 0, 1) * (tint - canvas)
    bar = (abs(y + half_height / 2) < 0.016) & (distance_px > 0) & (abs(_X) < 0.33)
    frame = np.maximum(np.clip(rng.uniform(0.6, 1.3) - abs(distance_px), 0, 1), bar)
    canvas += rng.uniform(0.4, 1) * frame * (rng.uniform(0, 60) - canvas)


def _sample_occluder(rng: np.random.Generator) -> NDArray[np.float32]:
    """Return the opacity of an ellipse, such as a hand or a hat, that misses the face's centre."""
    angle = rng.uniform(0, 2 * math.pi)
    radial_size, tangential_size = rng.uniform(0.1, 0.35), rng.uniform(0.08, 0.5)
    x, y = _X, _Y + 0.03
    radial = x * math.cos(angle) + y * math.sin(angle) - radial_size - rng.uniform(0.07, 0.28)
    tangential = y * math.cos(angle) - x * math.sin(angle)
    return np.clip((1 - np.hypot(radial / radial_size, tangential / tangential_size)) * 7, 0, 1)


def _sample_texture(scene: GrayImage, rng: np.random.Generator) -> NDArray[np.floating]:
    contrast = min(rng.uniform(0.1, 1.5), 1.0)
    patch = sample_patch(scene, (CANVAS_PX, CANVAS_PX), rng).astype(np.float32)
    return contrast * patch + (1 - contrast) * rng.uniform(0, 255)
