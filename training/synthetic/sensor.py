"""Simulates the artifacts of a depth sensor on an exact inverse depth image.

A Kinect matches small windows of a dot pattern. That dilates near objects, removes thin ones,
smooths small depth steps, jitters edges, casts a shadow beside them and quantizes disparity.
A stereo camera adds wavy noise and loses patches. Time of flight mixes the depths along edges.
"""

from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator

from depthsign.detect.body.camera import Camera
from depthsign.detect.jit import compile_kernel
from depthsign.training.synthetic.human.mesh import Array

CAMERAS = {"320x240": (320, 240, 285.6), "512x424": (512, 424, 365.0), "640x480": (640, 480, 575.8)}
"""Width, height and focal length, in pixels."""
SENSOR_KINDS = ("structured light", "stereo", "time of flight")
_STEREO_CAMERAS = ((640, 480, 385.0), (424, 240, 212.0), (848, 480, 425.0))

_INVERSE_DEPTH_SCALE = 8192
"""Inverse depth is filtered as integers, after multiplication by this factor."""
_KINECT_DISPARITY_STEP = 1 / 345
"""One disparity step, in 1 / metres: an eighth of a pixel over a 7.5 cm baseline."""
_NOISE_SIDE = 1400


@dataclass(frozen=True)
class Sensor:
    """The intrinsics and noise parameters of one simulated camera."""

    width: int
    height: int
    focal: float
    dilation_px: int
    median_px: int
    blur_px: int
    """The kernel sizes of the three filters."""
    blur_threshold_m: float
    """Depth steps smaller than this are smoothed."""
    edge_jitter_px: float
    shadow_px_m: float
    """The baseline times the focal length; its sign says on which side shadows fall."""
    noise: float
    disparity_step: float
    """Both in 1 / metres."""
    dropout_threshold: float
    """A pixel is dropped where unit-variance noise exceeds this; lower along edges."""
    wave_noise: float = 0.0
    """The standard deviation of smooth, wavy noise, in 1 / metres: it grows with depth squared."""
    flying_fraction: float = 0.0
    """The fraction of edge pixels that take a depth between the two surfaces."""
    patch_fraction: float = 0.0
    """The fraction of readings that are lost in patches, as on dark or textureless surfaces."""


def sample_sensor(rng: Generator, camera: str | None = None) -> Sensor:
    """Sample a camera's noise parameters.

    Args:
        rng: The random generator.
        camera: A key of `CAMERAS`; random if None.

    Returns:
        A time-of-flight sensor at 512x424, otherwise a structured-light sensor.
    """
    camera = camera or str(rng.choice(list(CAMERAS)))
    width, height, focal = CAMERAS[camera]
    if camera == "512x424":  # time of flight: no dilation, shadow or disparity quantization
        noise = rng.uniform(0.0004, 0.0016)
        return Sensor(
            width, height, focal, 1, 1, 3, 0.03, 0.3, 0.0, noise, 1e-4, rng.uniform(2.4, 4)
        )
    is_full_size = width == 640
    return Sensor(
        width,
        height,
        focal,
        dilation_px=int(rng.choice([1, 2, 3, 3, 4] if is_full_size else [1, 1, 2, 2, 3])),
        median_px=int(rng.choice([3, 5, 5] if is_full_size else [1, 3, 3])),
        blur_px=int(rng.choice([3, 5, 7, 9] if is_full_size else [1, 3, 3, 5])),
        blur_threshold_m=rng.uniform(0.015, 0.05),
        edge_jitter_px=rng.uniform(0.4, 1.2) * width / 640,
        shadow_px_m=0.075 * focal * rng.choice([-1, 0, 1], p=(0.4, 0.2, 0.4)),
        noise=rng.uniform(0.15, 0.55) * _KINECT_DISPARITY_STEP,
        disparity_step=_KINECT_DISPARITY_STEP,
        dropout_threshold=rng.uniform(2.4, 4.5),
    )


def sample_sensor_of_kind(rng: Generator, kind: str) -> Sensor:
    """Sample a camera of one technology, with its typical artifacts.

    Args:
        rng: The random generator.
        kind: One of `SENSOR_KINDS`.

    Returns:
        The sensor.
    """
    if kind == "structured light":
        sensor = sample_sensor(rng, str(rng.choice(["320x240", "640x480"])))
        return replace(sensor, patch_fraction=rng.uniform(0.02, 0.2) * (rng.random() < 0.12))
    if kind == "stereo":
        width, height, focal = _STEREO_CAMERAS[rng.integers(len(_STEREO_CAMERAS))]
        return replace(
            sample_sensor(rng, "640x480" if height > 240 else "320x240"),
            width=width,
            height=height,
            focal=focal,
            blur_threshold_m=rng.uniform(0.03, 0.12),
            edge_jitter_px=rng.uniform(0.8, 2.0) * height / 480,
            shadow_px_m=0.05 * focal,
            disparity_step=1 / (32 * 0.05 * focal),
            wave_noise=rng.uniform(0.0015, 0.006),
            patch_fraction=rng.uniform(0, 0.25) * (rng.random() < 0.6),
        )
    return replace(
        sample_sensor(rng, "512x424"),
        blur_threshold_m=rng.uniform(0.03, 0.1),
        flying_fraction=rng.uniform(0.1, 0.7),
        patch_fraction=rng.uniform(0.02, 0.2) * (rng.random() < 0.25),
    )


def sample_smooth_noise(rng: Generator, shape: tuple[int, ...], cell_px: float) -> Array:
    """Sample spatially correlated noise.

    Args:
        rng: The random generator.
        shape: The image's height and width.
        cell_px: The distance between independent values, in pixels.

    Returns:
        (height, width) float32 with a standard deviation near 1.
    """
    coarse = rng.standard_normal([int(side / cell_px) + 2 for side in shape], np.float32)
    size = [round(side * cell_px) for side in coarse.shape[::-1]]
    return cv2.resize(coarse * 1.15, size, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]


def remove_patches(rng: Generator, depth_mm: Array, fraction: float, cell_px: float) -> Array:
    """Drop readings in patches.

    Args:
        rng: The random generator.
        depth_mm: (height, width) depth image.
        fraction: The expected fraction of pixels to drop, above 0.
        cell_px: The typical size of a patch, in pixels.

    Returns:
        A copy with 0 in the patches.
    """
    threshold = NormalDist().inv_cdf(fraction)
    return depth_mm * (sample_smooth_noise(rng, depth_mm.shape, cell_px) > threshold)


def orbit_camera(depth_mm: Array, camera: Camera, pivot: Array, rotation: Array) -> Array:
    """Reproject a depth image to another viewpoint. Surfaces that were not seen stay missing.

    Args:
        depth_mm: (height, width) uint16 depth image.
        camera: Its intrinsics.
        pivot: (3,) the point, in metres, that keeps its position in the camera's frame.
        rotation: (3, 3) rotation of the scene about `pivot`.

    Returns:
        A depth image of the same shape.
    """
    fine_mm = depth_mm.repeat(3, axis=0).repeat(2, axis=1)
    rows, columns = np.nonzero(fine_mm)
    pixels = np.c_[(columns + 0.5) / 2, (rows + 0.5) / 3]
    points = camera.unproject_pixels(pixels, fine_mm[rows, columns] / 1000)
    points = (points - pivot) @ rotation.T + pivot
    pixels, size = camera.project_points(points), depth_mm.shape[::-1]
    is_in_view = ((pixels >= 0) & (pixels < size)).all(axis=1) & (points[:, 2] > 0.1)
    columns, rows = pixels[is_in_view].astype(int).T
    nearest_mm = np.full(depth_mm.shape, np.inf)
    np.minimum.at(nearest_mm, (rows, columns), 1000 * points[is_in_view, 2])
    return np.nan_to_num(nearest_mm, posinf=0).astype(np.uint16)


def simulate_sensor(rng: Generator, sensor: Sensor, inverse_depth: Array) -> Array:
    """Convert exact inverse depth to a noisy depth image.

    Args:
        rng: The random generator.
        sensor: The camera.
        inverse_depth: (height, width) in 1 / metres; 0 is empty.

    Returns:
        (height, width) uint16 millimetres; 0 is no reading.
    """
    if sensor.wave_noise:
        waves = sample_smooth_noise(
            rng, inverse_depth.shape, sensor.focal * rng.uniform(0.02, 0.06)
        )
        inverse_depth = np.maximum(
            inverse_depth + sensor.wave_noise * waves * (inverse_depth > 0), 0
        )
    if sensor.flying_fraction:
        is_flying = rng.random(inverse_depth.shape, np.float32) < sensor.flying_fraction
        mixed = cv2.blur(inverse_depth, (3, 3))
        inverse_depth = np.where(is_flying & (inverse_depth > 0), mixed, inverse_depth)
    sharp: Array = (inverse_depth * np.float32(_INVERSE_DEPTH_SCALE)).astype(np.uint16)
    if sensor.median_px > 1:
        sharp = cv2.medianBlur(sharp, sensor.median_px)
    if sensor.dilation_px > 1:
        sharp = cv2.dilate(sharp, np.ones((sensor.dilation_px,) * 2, np.uint8))
    blurred = cv2.blur(sharp, (sensor.blur_px,) * 2)
    noise_offsets = rng.integers(0, _NOISE_SIDE - max(sharp.shape), (4, 2))
    if sensor.shadow_px_m < 0:
        sharp, blurred = cv2.flip(sharp, 1), cv2.flip(blurred, 1)
    parameters = (
        sensor.blur_threshold_m,
        sensor.edge_jitter_px,
        abs(sensor.shadow_px_m),
        sensor.noise,
        sensor.dropout_threshold,
    )
    field = _build_noise_field(2.2 if sensor.width >= 640 else 1.1)
    depth = _apply_artifacts(
        sharp,
        blurred,
        field,
        noise_offsets,
        np.array(parameters, np.float32),
        _build_depth_table(sensor.disparity_step),
    )
    if sensor.patch_fraction:
        cell_px = sensor.focal * rng.uniform(0.012, 0.04)
        depth = remove_patches(rng, depth, sensor.patch_fraction, cell_px)
    return depth[:, ::-1] if sensor.shadow_px_m < 0 else depth


@cache
def _build_noise_field(sigma_px: float) -> Array:
    white_noise = np.random.default_rng(0).standard_normal((_NOISE_SIDE,) * 2, np.float32)
    field = cv2.GaussianBlur(white_noise, (0, 0), sigma_px)
    return field / field.std()


@cache
def _build_depth_table(step: float) -> Array:
    """Build the lookup table from scaled inverse depth to quantized millimetres."""
    metres = 1 / np.maximum(np.rint(np.arange(1 << 16) / _INVERSE_DEPTH_SCALE / step) * step, 1e-3)
    return np.where((metres > 0.45) & (metres < 9), metres * 1000, 0).astype(np.uint16)


@compile_kernel
def _apply_artifacts(
    sharp: Array,
    blurred: Array,
    field: Array,
    noise_offsets: Array,
    parameters: Array,
    depth_table: Array,
) -> Array:
    blur_threshold, jitter_px, shadow = (
        parameters[0] / _INVERSE_DEPTH_SCALE,
        parameters[1],
        parameters[2] / _INVERSE_DEPTH_SCALE,
    )
    noise, dropout_threshold = parameters[3] * _INVERSE_DEPTH_SCALE, parameters[4]
    height, width = sharp.shape
    depth = np.empty((height, width), np.uint16)
    for y in range(height):
        jitter_x = field[y + noise_offsets[0, 0], noise_offsets[0, 1] :]
        jitter_y = field[y + noise_offsets[1, 0], noise_offsets[1, 1] :]
        depth_noise = field[y + noise_offsets[2, 0], noise_offsets[2, 1] :]
        dropout_noise = field[y + noise_offsets[3, 0], noise_offsets[3, 1] :]
        maximum_projected = -1e9
        for column in range(width):
            x = np.uint64(column)
            source_x = np.uint64(min(max(column + jitter_px * jitter_x[x] + 0.5, 0.0), width - 1.0))
            source_y = np.uint64(min(max(y + jitter_px * jitter_y[x] + 0.5, 0.0), height - 1.0))
            value, smooth = float(sharp[source_y, source_x]), float(blurred[source_y, source_x])
            on_edge = abs(value - smooth) > blur_threshold * value * value
            # A point is in shadow if an earlier one maps to a later projector column.
            projected = column + shadow * value
            maximum_projected = max(maximum_projected, projected)
            is_dropped = (
                (projected < maximum_projected - 1.5)
                | (dropout_noise[x] > dropout_threshold - 1.6 * on_edge)
                | (value == 0)
            )
            value = (value if on_edge else smooth) + noise * depth_noise[x]
            depth[y, x] = depth_table[
                np.uint64(0.0 if is_dropped else min(max(value, 0.0), 65535.0))
            ]
    return depth
