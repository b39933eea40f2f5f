"""Kernels that find where straight edges meet, and fit a fan of 20 alternating sectors there.

A fan is six numbers: its centre x, y and the matrix [[a, b], [c, d]] that maps the unit circle,
with a spoke at every 18°, to pixels. Any view of a flat board maps its spokes by such a matrix.
"""

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.jit import compile_inline, compile_kernel
from depthsign.detect.photo import GrayImage

SPOKE_COUNT = 20
CENTRE_SEARCH_RADIUS = 0.5
"""The search range for a board's centre, as a fraction of the proposal's radius."""
DIRECTION_BINS = 90
"""Bins over 180°. Opposite spokes share a bin, because they have the same polarity."""
FIT_RADII = 8

_FLANK_ANGLES = (np.arange(2 * SPOKE_COUNT) - 0.5) * np.pi / SPOKE_COUNT
FLANK_DIRECTIONS = np.stack([np.cos(_FLANK_ANGLES), np.sin(_FLANK_ANGLES)], 1)
"""The directions a quarter of a sector before and after each spoke."""


@compile_kernel
def find_edge_points(pixels: GrayImage, x: float, y: float, radius: float) -> NDArray[np.float32]:
    """Find the edge pixels in a disc.

    Args:
        pixels: The image.
        x: The column of the disc's centre.
        y: The row of the disc's centre.
        radius: The disc's radius in pixels.

    Returns:
        (count, 5): x and y relative to the centre, the unit gradient, and a weight. The weight
        saturates, so that one strong outline cannot outvote many faint spokes.
    """
    top, bottom = max(int(y - radius), 1), min(int(y + radius) + 2, pixels.shape[0] - 1)
    left, right = max(int(x - radius), 1), min(int(x + radius) + 2, pixels.shape[1] - 1)
    points = np.empty((max(bottom - top, 0) * max(right - left, 0), 5), np.float32)
    count, total = 0, 0.0
    for row in range(top, bottom):
        for column in range(left, right):
            if (column - x) ** 2 + (row - y) ** 2 > radius**2:
                continue
            diagonal = float(pixels[row + 1, column + 1]) - float(pixels[row - 1, column - 1])
            antidiagonal = float(pixels[row - 1, column + 1]) - float(pixels[row + 1, column - 1])
            gradient_x = float(pixels[row, column + 1]) - float(pixels[row, column - 1])
            gradient_y = float(pixels[row + 1, column]) - float(pixels[row - 1, column])
            # Scharr's weights, which give more accurate directions than Sobel's.
            gradient_x, gradient_y = (
                10 * gradient_x + 3 * (diagonal + antidiagonal),
                10 * gradient_y + 3 * (diagonal - antidiagonal),
            )
            length = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y) + 1e-6
            points[count, 0], points[count, 1] = column - x, row - y
            points[count, 2], points[count, 3] = gradient_x / length, gradient_y / length
            points[count, 4] = length
            count, total = count + 1, total + length
    kept, mean = 0, total / max(count, 1)
    for index in range(count):
        if points[index, 4] > 0.5 * mean:
            for field in range(4):
                points[kept, field] = points[index, field]
            points[kept, 4] = min(points[index, 4] / mean, 2.5)
            kept += 1
    return points[:kept]


@compile_kernel
def accumulate_centre_votes(points: NDArray[np.float32], radius: float) -> NDArray[np.float32]:
    """Compute the Hough space of intersections: each edge pixel votes along its tangent line.

    Args:
        points: From `find_edge_points`.
        radius: The proposal's radius in pixels.

    Returns:
        A square array with one cell per pixel, centred on the origin of `points`.
    """
    half_side = int(CENTRE_SEARCH_RADIUS * radius) + 1
    votes = np.zeros((2 * half_side + 1, 2 * half_side + 1), np.float32)
    for index in range(len(points)):
        x, y, weight = points[index, 0], points[index, 1], points[index, 4]
        gradient_x, gradient_y = points[index, 2], points[index, 3]
        offset = x * gradient_x + y * gradient_y
        if abs(offset) >= half_side - 1:
            continue
        half = int(np.sqrt((half_side - 1) ** 2 - offset**2))
        for distance in range(-half, half + 1):
            column = int(half_side + 0.5 + offset * gradient_x - distance * gradient_y)
            votes[int(half_side + 0.5 + offset * gradient_y + distance * gradient_x), column] += (
                weight
            )
    return votes


@compile_kernel
def find_intersection(
    points: NDArray[np.float32], votes: NDArray[np.float32]
) -> tuple[float, float]:
    """Find the peak of the votes, and refine it by weighted least squares.

    Args:
        points: From `find_edge_points`.
        votes: From `accumulate_centre_votes`.

    Returns:
        The x, y in pixels, relative to the origin of `points`.
    """
    half_side, best, x, y = len(votes) // 2, -1.0, 0.0, 0.0
    for row in range(1, len(votes) - 1):
        for column in range(1, len(votes) - 1):
            total = 0.0
            for neighbour in range(9):
                total += votes[row + neighbour // 3 - 1, column + neighbour % 3 - 1]
            if total > best:
                best, x, y = total, float(column - half_side), float(row - half_side)
    for _ in range(3):
        xx = yy = 1.0  # Regularization, in case all edges are parallel.
        xy = moment_x = moment_y = 0.0
        for index in range(len(points)):
            dx, dy = points[index, 0] - x, points[index, 1] - y
            gradient_x, gradient_y = points[index, 2], points[index, 3]
            residual = dx * gradient_x + dy * gradient_y
            weight = points[index, 4] * max(1 - residual**2 / (2 + 0.08 * (dx * dx + dy * dy)), 0.0)
            xx, yy = xx + weight * gradient_x**2, yy + weight * gradient_y**2
            xy += weight * gradient_x * gradient_y
            moment_x, moment_y = (
                moment_x + weight * residual * gradient_x,
                moment_y + weight * residual * gradient_y,
            )
        x += (yy * moment_x - xy * moment_y) / (xx * yy - xy * xy)
        y += (xx * moment_y - xy * moment_x) / (xx * yy - xy * xy)
    return x, y


@compile_kernel
def accumulate_direction_votes(
    points: NDArray[np.float32], x: float, y: float
) -> NDArray[np.float32]:
    """Compute the Hough space of the lines through one point.

    Args:
        points: From `find_edge_points`.
        x: The point's x, in the coordinates of `points`.
        y: The point's y.

    Returns:
        (DIRECTION_BINS,) fractions of the total weight, positive where the image brightens
        clockwise.
    """
    votes, total = np.zeros(DIRECTION_BINS, np.float32), 1e-6
    for index in range(len(points)):
        dx, dy = points[index, 0] - x, points[index, 1] - y
        distance = np.sqrt(dx * dx + dy * dy)
        if distance > 3:
            tangential = (points[index, 3] * dx - points[index, 2] * dy) / distance
            direction = (
                int((np.arctan2(dy, dx) / np.pi + 2) * DIRECTION_BINS + 0.5) % DIRECTION_BINS
            )
            votes[direction] += points[index, 4] * tangential**3
            total += points[index, 4]
    for index in range(DIRECTION_BINS):
        votes[index] /= total
    return votes


@compile_kernel
def select_best_view(
    votes: NDArray[np.float32], patterns: NDArray[np.float32]
) -> tuple[int, float, float]:
    """Match direction votes against the pattern of each candidate view.

    Args:
        votes: From `accumulate_direction_votes`.
        patterns: (2, DIRECTION_BINS, views): the cosine and sine components.

    Returns:
        The index of the best view, the amplitude of the match, and its phase in radians.
    """
    sums = np.zeros((2, patterns.shape[2]), np.float32)
    for part in range(2):
        for direction in range(DIRECTION_BINS):
            vote = votes[direction]
            for view in range(patterns.shape[2]):
                sums[part, view] += vote * patterns[part, direction, view]
    best, best_view = -1.0, 0
    for view in range(patterns.shape[2]):
        power = sums[0, view] ** 2 + sums[1, view] ** 2
        if power > best:
            best, best_view = power, view
    return best_view, np.sqrt(best), np.arctan2(sums[1, best_view], sums[0, best_view])


@compile_kernel
def fit_fan(
    pixels: GrayImage, fan: NDArray[np.float64], inner_radius: float, contrast: float
) -> None:
    """Shift, stretch and rotate a fan by coordinate ascent until its spokes lie on edges.

    Args:
        pixels: The image.
        fan: (6,), updated in place.
        inner_radius: The fraction of the radius within which spokes are ignored.
        contrast: The typical step across a spoke, in grey levels.
    """
    best, trial, size = _score_alternation(pixels, fan, inner_radius, contrast), fan.copy(), 0.04
    for _ in range(12):
        improved = False
        for move in range(10):
            step, parameter = size * (1 - 2 * (move % 2)), move // 2
            stretch, shear, turn = (
                step * (parameter == 2),
                step * (parameter == 3),
                step * (parameter == 4),
            )
            for axis in range(2):
                first, second = fan[2 + 2 * axis], fan[3 + 2 * axis]
                trial[axis] = fan[axis] + step * (
                    first * (parameter == 0) + second * (parameter == 1)
                )
                trial[2 + 2 * axis] = first * (1 + stretch) + second * (shear + turn)
                trial[3 + 2 * axis] = second * (1 - stretch) + first * (shear - turn)
            value = _score_alternation(pixels, trial, inner_radius, contrast)
            if value > best:
                best, improved = value, True
                for field in range(6):
                    fan[field] = trial[field]
        if not improved:
            size /= 2
            if size < 0.01:
                break


@compile_kernel
def _score_alternation(
    pixels: GrayImage, fan: NDArray[np.float64], inner_radius: float, contrast: float
) -> float:
    """Sum the alternating steps across the spokes, minus the changes within the sectors."""
    total = 0.0
    for ring in range(FIT_RADII):
        radius = inner_radius + (1 - inner_radius) * ring / (FIT_RADII - 1)
        previous = 0.0
        for flank in range(-1, 2 * SPOKE_COUNT):
            u, v = radius * FLANK_DIRECTIONS[flank, 0], radius * FLANK_DIRECTIONS[flank, 1]
            level = _sample_bilinear(
                pixels, fan[0] + fan[2] * u + fan[3] * v, fan[1] + fan[4] * u + fan[5] * v
            )
            change, previous = level - previous, level
            if flank >= 0:
                change /= np.sqrt(change * change + contrast * contrast)
                total += change * (2 - flank % 4) if flank % 2 else -0.5 * abs(change)
    return total


@compile_inline
def _sample_bilinear(pixels: GrayImage, x: float, y: float) -> float:
    """Interpolate the grey level at x, y, replicating the border."""
    x, y = min(max(x, 0.0), pixels.shape[1] - 1.001), min(max(y, 0.0), pixels.shape[0] - 1.001)
    column, row, one = np.uint64(x), np.uint64(y), np.uint64(1)
    weight_x, weight_y = x - column, y - row
    upper = pixels[row, column] * (1 - weight_x) + pixels[row, column + one] * weight_x
    lower = pixels[row + one, column] * (1 - weight_x) + pixels[row + one, column + one] * weight_x
    return float(upper + (lower - upper) * weight_y)
