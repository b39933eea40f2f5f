"""Finds the floor in one depth image, by RANSAC.

The fit is in inverse depth, where a plane is linear in the image and a triangulating camera's
noise is uniform. The floor is the roughly horizontal plane that has nothing beneath it.
"""

import math

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.jit import compile_kernel

_ROW_COUNT, _COLUMN_COUNT = 40, 48
_MINIMUM_INLIER_COUNT = 40
"""About 2% of the image."""
_MAXIMUM_DEPTH_MM = 7000
_TOLERANCE = 0.007
"""In 1 / metres: 3 cm at 2 m, and 11 cm at 4 m."""
_PITCH_SINES = math.sin(math.radians(-25)), math.sin(math.radians(62))
_MAXIMUM_ROLL_TANGENT = math.tan(math.radians(28))
_HEIGHTS_M = 0.2, 6.0


def _sample_triples() -> Array:
    """Sample (n, 3) indices of nearby grid cells, most of them low in the image."""
    rng, count = np.random.default_rng(0), 400
    rows = (_ROW_COUNT * (1 - rng.random(count) ** 2 * 0.9)).astype(int)[:, None]
    rows = rows - rng.integers((1, 1, 3), (2, 3, 9), (count, 3))
    columns = rng.integers(-3, _COLUMN_COUNT, (count, 1)) + rng.integers(
        (0, 4, 0), (1, 14, 9), (count, 3)
    )
    return rows.clip(0) * _COLUMN_COUNT + columns.clip(0, _COLUMN_COUNT - 1)


_TRIPLES = _sample_triples()


def fit_floor_plane(depth_mm: Array, camera: Camera) -> Array | None:
    """Fit the floor.

    Args:
        depth_mm: (height, width) uint16 depth image.
        camera: Its intrinsics.

    Returns:
        The (3,) vector n, in 1 / metres, for which n . point = 1 on the floor; or None.
    """
    samples = _sample_grid(depth_mm, np.array(camera))
    plane = np.zeros(3)
    if _find_best_plane(samples, _TRIPLES, plane) < _MINIMUM_INLIER_COUNT:
        return None
    for _ in range(4):
        inliers = samples[_find_inliers(samples, plane)]
        rays = np.c_[inliers[:, :2], np.ones(len(inliers))]
        plane = np.linalg.lstsq(rays, inliers[:, 2])[0]
    return plane if _is_plausible(plane) else None


@compile_kernel
def _sample_grid(depth_mm: Array, camera: Array) -> Array:
    """Return (cells, 3): each cell's ray x and y at unit depth, and its inverse depth or NaN."""
    samples = np.empty((_ROW_COUNT * _COLUMN_COUNT, 3))
    for index in range(len(samples)):
        row = int((index // _COLUMN_COUNT + 0.5) * depth_mm.shape[0] / _ROW_COUNT)
        column = int((index % _COLUMN_COUNT + 0.5) * depth_mm.shape[1] / _COLUMN_COUNT)
        reading_mm = depth_mm[row, column]
        samples[index, 0] = (column + 0.5 - camera[2]) / camera[0]
        samples[index, 1] = (row + 0.5 - camera[3]) / camera[1]
        samples[index, 2] = 1000 / reading_mm if 0 < reading_mm < _MAXIMUM_DEPTH_MM else np.nan
    return samples


@compile_kernel
def _find_best_plane(samples: Array, triples: Array, best_plane: Array) -> int:
    """Write the best hypothesis to `best_plane`, and return its score."""
    best_score, plane = 0, np.empty(3)
    for first, second, third in triples:
        x, y, value = samples[first]
        x1, y1, value1 = samples[second, 0] - x, samples[second, 1] - y, samples[second, 2] - value
        x2, y2, value2 = samples[third, 0] - x, samples[third, 1] - y, samples[third, 2] - value
        plane[0] = (value1 * y2 - value2 * y1) / (x1 * y2 - x2 * y1)
        plane[1] = (x1 * value2 - x2 * value1) / (x1 * y2 - x2 * y1)
        plane[2] = value - plane[0] * x - plane[1] * y
        if not _is_plausible(plane):
            continue
        is_inlier, score = _find_inliers(samples, plane), 0
        for index in range(len(samples)):
            expected = plane[0] * samples[index, 0] + plane[1] * samples[index, 1] + plane[2]
            is_beneath = samples[index, 2] < 0.94 * expected - 2 * _TOLERANCE
            score += is_inlier[index] - 4 * is_beneath
        if score > best_score:
            best_score = score
            best_plane[0], best_plane[1], best_plane[2] = plane
    return best_score


@compile_kernel
def _find_inliers(samples: Array, plane: Array) -> Array:
    """An inlier's neighbour two rows away is also on the plane, which a wall's cannot be."""
    is_on_plane, is_inlier = np.empty(len(samples), np.bool_), np.zeros(len(samples), np.bool_)
    for index in range(len(samples)):
        expected = plane[0] * samples[index, 0] + plane[1] * samples[index, 1] + plane[2]
        is_on_plane[index] = abs(samples[index, 2] - expected) < _TOLERANCE
    for upper in range(len(samples) - 2 * _COLUMN_COUNT):
        lower = upper + 2 * _COLUMN_COUNT
        if is_on_plane[upper] and is_on_plane[lower]:
            is_inlier[upper] = is_inlier[lower] = True
    return is_inlier


@compile_kernel
def _is_plausible(plane: Array) -> bool:
    height_m = 1 / math.sqrt(plane[0] ** 2 + plane[1] ** 2 + plane[2] ** 2)
    return (
        _HEIGHTS_M[0] < height_m < _HEIGHTS_M[1]
        and _PITCH_SINES[0] < plane[2] * height_m < _PITCH_SINES[1]
        and abs(plane[0]) < _MAXIMUM_ROLL_TANGENT * plane[1]
    )
