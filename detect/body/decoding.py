"""From the body network's maps to one skeleton.

A heat map may have several peaks: a raised hand and a fold of cloth at the hip, say. Each
keypoint's best peaks are candidates, and dynamic programming over the skeleton's tree selects the
most probable combination whose bones have human lengths.
"""

import math

import numpy as np

from depthsign.detect.body.camera import Array
from depthsign.detect.jit import compile_kernel

_CANDIDATE_COUNT = 3
_NEGLIGIBLE_LOGIT = 8.0
"""Cells this far below the highest are ignored."""
_LENGTH_SIGMA_M = 0.05
_MAXIMUM_LENGTH_COST = 8.0
_CONTINUITY_COST, _CONTINUITY_M = 1.5, 0.35
"""The cost of a candidate rises to this at this distance from the previous frame's keypoint."""

_BONES = np.array(
    [
        # The child, its parent, and the minimum and maximum length in metres. Children come first.
        *((9 + side, 7 + side, 0.0, 0.12) for side in (0, 1)),
        *((7 + side, 5 + side, 0.13, 0.33) for side in (0, 1)),
        *((5 + side, 3 + side, 0.14, 0.36) for side in (0, 1)),
        *((3 + side, 1, 0.08, 0.26) for side in (0, 1)),
        *((15 + side, 13 + side, 0.22, 0.54) for side in (0, 1)),
        *((13 + side, 11 + side, 0.22, 0.54) for side in (0, 1)),
        *((11 + side, 2, 0.04, 0.16) for side in (0, 1)),
        (2, 1, 0.25, 0.64),
        (0, 1, 0.08, 0.36),
    ]
)
_ROOT = 1


@compile_kernel
def find_candidates(maps: Array, centres_m: Array, units_m: Array) -> tuple[Array, Array]:
    """Find each heat map's peaks, and average the cells' votes in their 3x3 neighbourhoods.

    Args:
        maps: (4 * keypoints, rows, columns) network output.
        centres_m: (3, rows, columns) window coordinates of the cells.
        units_m: (3,) metres for one unit of each offset channel.

    Returns:
        (keypoints, candidates, 3) window coordinates, and their (keypoints, candidates) softmax
        masses. A candidate that does not exist has mass 0.
    """
    keypoint_count, row_count, column_count = len(maps) // 4, maps.shape[1], maps.shape[2]
    coordinates = np.zeros((keypoint_count, _CANDIDATE_COUNT, 3))
    masses = np.zeros((keypoint_count, _CANDIDATE_COUNT))
    weights = np.empty((row_count, column_count))
    for keypoint in range(keypoint_count):
        highest, total = maps[keypoint].max(), 0.0
        for row in range(row_count):
            for column in range(column_count):
                logit = maps[keypoint, row, column] - highest
                weights[row, column] = math.exp(logit) if logit > -_NEGLIGIBLE_LOGIT else 0.0
                total += weights[row, column]
        for candidate in range(_CANDIDATE_COUNT):
            peak_row, peak_column = divmod(weights.argmax(), column_count)
            mass = 0.0
            for row in range(max(peak_row - 1, 0), min(peak_row + 2, row_count)):
                for column in range(max(peak_column - 1, 0), min(peak_column + 2, column_count)):
                    weight, weights[row, column] = weights[row, column], 0.0
                    mass += weight
                    for axis in range(3):
                        offset = maps[(axis + 1) * keypoint_count + keypoint, row, column]
                        vote_m = centres_m[axis, row, column] + offset * units_m[axis]
                        coordinates[keypoint, candidate, axis] += weight * vote_m
            for axis in range(3):
                coordinates[keypoint, candidate, axis] /= max(mass, 1e-12)
            masses[keypoint, candidate] = mass / total
    return coordinates, masses


@compile_kernel
def select_skeleton(points: Array, masses: Array, expected: Array) -> tuple[Array, Array]:
    """Select one candidate for each keypoint.

    Args:
        points: (17, candidates, 3) positions in metres.
        masses: (17, candidates) probabilities.
        expected: (17, 3) where the previous frame predicts each keypoint; NaN if it does not.

    Returns:
        The selected (17, 3) positions and (17,) masses.
    """
    costs, choices = np.empty(masses.shape), np.zeros(masses.shape, np.int64)
    for keypoint in range(len(masses)):
        for candidate in range(_CANDIDATE_COUNT):
            distance_m = _measure_distance(points[keypoint, candidate], expected[keypoint])
            jump = distance_m / _CONTINUITY_M if distance_m < _CONTINUITY_M else 1.0
            costs[keypoint, candidate] = _CONTINUITY_COST * jump - np.log(
                masses[keypoint, candidate]
            )
    for bone in _BONES:
        child, parent = int(bone[0]), int(bone[1])
        for parent_candidate in range(_CANDIDATE_COUNT):
            best_cost = np.inf
            for candidate in range(_CANDIDATE_COUNT):
                length_m = _measure_distance(
                    points[child, candidate], points[parent, parent_candidate]
                )
                excess = max(bone[2] - length_m, length_m - bone[3], 0.0) / _LENGTH_SIGMA_M
                cost = costs[child, candidate] + min(0.5 * excess**2, _MAXIMUM_LENGTH_COST)
                if cost < best_cost:
                    best_cost, choices[child, parent_candidate] = cost, candidate
            costs[parent, parent_candidate] += best_cost
    selected = np.full(len(masses), costs[_ROOT].argmin())
    for bone in _BONES[::-1]:
        selected[int(bone[0])] = choices[int(bone[0]), selected[int(bone[1])]]
    selected_points, selected_masses = np.empty((len(masses), 3)), np.empty(len(masses))
    for keypoint, candidate in enumerate(selected):
        selected_masses[keypoint] = masses[keypoint, candidate]
        for axis in range(3):
            selected_points[keypoint, axis] = points[keypoint, candidate, axis]
    return selected_points, selected_masses


@compile_kernel
def _measure_distance(a: Array, b: Array) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
