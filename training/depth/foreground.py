"""Finds a pose's box by background subtraction against the rest of its recording."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from depthsign.detect.depth.scan import NO_READING, Array
from depthsign.detect.detection import Box
from depthsign.detect.frame import Frame

_MIN_DIFFERENCE_MM = 45
"""A forearm on a chest differs by a little more than this; breathing and noise by less."""
_SWAY_M = 0.02
"""The displacement of a body's outline while the person stands still."""
_WEIGHT_SHIFT_M = 0.09
"""The displacement of a body's outline when the feet move."""
_MIN_AREA_M2 = 0.003
_MAX_COMPONENT_GAP_M = 0.55
"""Components of one pose, such as the two arms of a T, lie no further apart than this."""


class ForegroundBox(NamedTuple):
    """A box in pixels, and its (width, height) in metres."""

    box: Box
    size_m: Array


class _Component(NamedTuple):
    corners: Array
    distance_m: float


def compute_median_depth(frames: Sequence[Frame]) -> Array:
    """Compute each pixel's median over time.

    Args:
        frames: Frames of one size.

    Returns:
        (height, width) uint16 millimetres, with `NO_READING` for a missing reading.
    """
    stack = np.stack([frame.depth for frame in frames], axis=-1)
    stack[stack == 0] = NO_READING
    return np.sort(stack, axis=-1)[..., len(frames) // 2]


def find_foreground_box(
    depth: Array, background: Array, focal: float, size_m: Array | None = None
) -> ForegroundBox | None:
    """Find the box around what is nearer in `depth` than in `background`.

    Args:
        depth: `compute_median_depth` of frames with the pose.
        background: `compute_median_depth` of frames without it.
        focal: The focal length in pixels.
        size_m: The expected (width, height). If given, only the region of about this size with
            the most foreground counts, and all components in it are merged.

    Returns:
        The box, or None if there is no foreground.
    """
    # Sway is a length in metres, so a first pass must find the pose's distance.
    components = _find_components(compute_foreground_mask(depth, background, 1), depth, focal)
    if not components:
        return None
    distance_m = components[0].distance_m
    pixels_per_metre = focal / distance_m
    weights = compute_foreground_mask(depth, background, _SWAY_M * pixels_per_metre)
    weights[_find_shifted_pixels(depth, background, weights > 0, distance_m, focal)] *= 0.03
    if size_m is not None:
        weights = _keep_densest_region(weights, size_m * pixels_per_metre)
    if not (components := _find_components(weights, depth, focal)):
        return None
    corners, distance_m = components[0]
    for other, other_m in components[1:]:
        gap_px = np.maximum(np.maximum(other[:2] - corners[2:], corners[:2] - other[2:]), 0)
        is_near = size_m is not None or np.hypot(*gap_px / pixels_per_metre) < _MAX_COMPONENT_GAP_M
        if is_near and abs(other_m - distance_m) < 0.8:
            corners = np.r_[np.minimum(corners, other)[:2], np.maximum(corners, other)[2:]]
    left, top, right, bottom = corners.tolist()
    size_px = corners[2:] - corners[:2]
    return ForegroundBox((left, top, right - left, bottom - top), size_px * distance_m / focal)


def compute_foreground_mask(depth: Array, background: Array, tolerance_px: float) -> Array:
    """Mark the pixels within 5 m that are nearer than all of the background around them.

    Args:
        depth: (height, width) uint16 millimetres, with `NO_READING` for a missing reading.
        background: The same, without the foreground.
        tolerance_px: The radius of the background neighbourhood.

    Returns:
        (height, width) float32: 1 for foreground, otherwise 0.
    """
    nearest_background = cv2.erode(background, _build_kernel(tolerance_px))
    depth_m = depth / np.float32(1000)
    # A camera's quantization step grows with the square of the distance.
    threshold_mm = np.maximum(_MIN_DIFFERENCE_MM, 5 * depth_m**2)
    mask = (nearest_background - 1000 * depth_m > threshold_mm) & (depth_m < 5)
    return cv2.morphologyEx(mask.astype(np.float32), cv2.MORPH_OPEN, _build_kernel(1))


def _find_shifted_pixels(
    depth: Array, background: Array, is_foreground: Array, distance_m: float, focal: float
) -> Array:
    """Mark where the body moved only slightly, as a leg does in a weight shift.

    An arm on a chest differs no more in depth, but has the static chest beside it.
    """
    shift_px = _WEIGHT_SHIFT_M * focal / distance_m
    is_static_body = (
        ~is_foreground & (depth < 1000 * distance_m + 500) & (abs(depth - 1.0 * background) < 100)
    )
    body_depth = cv2.dilate(depth * is_static_body, _build_kernel(shift_px / 2))
    is_on_body = body_depth - np.float32(_MIN_DIFFERENCE_MM) > depth
    is_isolated = cv2.erode(background, _build_kernel(shift_px)) - np.float32(200) > depth
    return ~is_on_body & ~is_isolated


def _build_kernel(radius_px: float) -> Array:
    return np.ones((2 * max(round(radius_px), 1) + 1,) * 2, np.uint8)


def _keep_densest_region(weights: Array, size_px: Array) -> Array:
    size_px = np.maximum(size_px, size_px.max() / 3)  # a thin pose leaves its box when it tilts
    width, height = size_px.astype(int).clip(1).tolist()
    density = cv2.blur(weights, (width, height), borderType=cv2.BORDER_CONSTANT)
    plateau = np.argwhere(density >= 0.97 * density.max())
    y, x = plateau[len(plateau) // 2]
    rows, columns = np.ogrid[: weights.shape[0], : weights.shape[1]]
    return weights * ((abs(rows - y) < 0.7 * height) & (abs(columns - x) < 0.7 * width))


def _find_components(weights: Array, depth_mm: Array, focal: float) -> list[_Component]:
    """Return the connected components of significant weighted area, largest first."""
    count, label_image, stats, _ = cv2.connectedComponentsWithStats((weights > 0).view(np.uint8))
    indices = label_image.ravel().astype(np.intp)
    pixel_counts = np.maximum(stats[:, cv2.CC_STAT_AREA], 1)
    distances_m = np.bincount(indices, depth_mm.ravel(), count) / pixel_counts / 1000
    areas_m2 = np.bincount(indices, weights.ravel(), count) * (distances_m / focal) ** 2
    min_area_m2 = max(_MIN_AREA_M2, 0.25 * areas_m2.max())
    corners = np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]].astype(float)
    return [
        _Component(corners[index], distances_m[index])
        for index in np.argsort(-areas_m2)
        if areas_m2[index] >= min_area_m2
    ]
