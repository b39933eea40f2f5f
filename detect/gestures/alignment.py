"""Aligns a stream of keypoints with the takes of taught movements, by dynamic time warping.

A classifier extrapolates to motion that it has never seen. The distance to the nearest take does
not, so it rejects such motion. An alignment may start at any sample of the stream, which may run at
half to twice a take's speed.

Distances grow with a movement's amplitude, and even a still person nearly matches a small one. So
each take's distances are scaled by its own distance from stillness.
"""

import numpy as np

from depthsign.detect.gestures.coordinates import ELBOWS, HANDS, KNEES, NECK, PELVIS, Array
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.detect.jit import compile_kernel

ALIGNMENT_CONTEXT_LENGTH = 4
"""The number of earlier samples that the features of a sample depend on."""
_POSITION_ROWS = np.array([*HANDS, *ELBOWS, PELVIS, *KNEES])
_VELOCITY_ROWS = np.array([*HANDS, *ELBOWS, NECK, *KNEES])
_POSITION_WEIGHT = 0.8
_VELOCITY_WEIGHTS = np.array([1, 1, 0.5, 0.5, 1.5, 0.5, 0.5], np.float32)[:, None]
_SATURATION_SPEED = 0.5
"""Metres per second. Above this, a velocity contributes mainly its direction."""
_POSITION_COUNT = 3 * len(_POSITION_ROWS)
_FEATURE_COUNT = _POSITION_COUNT + 3 * len(_VELOCITY_ROWS)
_STILL_VELOCITY_NORM = 0.4
"""One hand at 0.3 m/s, or the jitter of all keypoints."""
_MAXIMUM_SQUARED_DISTANCE = 2.0
"""Bounds the cost of a sample in which the tracker has lost a hand."""
_WARP_COST = 0.05
_UNREACHABLE_COST = 1e4
_NEUTRAL_DISTANCE, _LOG_ODDS_PER_DISTANCE = 0.97, 20.0


def compute_alignment_features(coordinates: Array) -> Array:
    """Compute smoothed positions and saturated velocities.

    Args:
        coordinates: (ALIGNMENT_CONTEXT_LENGTH + samples, 17, 3) body coordinates at
            `SAMPLE_RATE_HZ`.

    Returns:
        (samples, features) float32.
    """
    smoothed = (coordinates[:-2] + 2 * coordinates[1:-1] + coordinates[2:]) / 4
    moving = smoothed.take(_VELOCITY_ROWS, axis=1)
    velocities = (moving[2:] - moving[:-2]) * (SAMPLE_RATE_HZ / 2)
    speeds = np.linalg.norm(velocities, axis=2, keepdims=True)
    velocities *= _VELOCITY_WEIGHTS / (speeds + _SATURATION_SPEED)
    positions = _POSITION_WEIGHT * smoothed[1:-1].take(_POSITION_ROWS, axis=1)
    features = np.concatenate([positions, velocities], axis=1, dtype=np.float32)
    return features.reshape(-1, _FEATURE_COUNT)


def is_still(features: Array) -> bool:
    """Check that no keypoint moves in (samples, features) from `compute_alignment_features`."""
    velocities = features[:, _POSITION_COUNT:]
    return bool(np.linalg.norm(velocities, axis=1).max() < _STILL_VELOCITY_NORM)


def convert_distances_to_log_odds(distances: Array) -> Array:
    """Convert alignment distances to the term that is added to a classifier's log odds."""
    return (_NEUTRAL_DISTANCE - distances) * _LOG_ODDS_PER_DISTANCE


class ReferenceSet:
    """The takes that a stream is aligned with.

    Args:
        features: (rows, features) from `compute_alignment_features`, of one take after another.
        lengths: (labels, takes) the row count of each take.

    Raises:
        ValueError: The arrays do not agree, or a feature is not finite.
    """

    def __init__(self, features: Array, lengths: Array) -> None:
        self._features = features.astype(np.float32)
        self._lengths = lengths.astype(np.int64, casting="safe")
        if lengths.ndim != 2 or lengths.min() < 1 or lengths.max() > len(features):
            raise ValueError(f"its reference lengths {lengths.tolist()} are out of range")
        expected = int(lengths.sum()), _FEATURE_COUNT
        if features.shape != expected or not np.isfinite(features).all():
            raise ValueError(f"its references have shape {features.shape}, expected {expected}")
        self.label_count = len(lengths)
        self._squared_norms = (self._features**2).sum(axis=1)
        self._prefix_lengths = np.concatenate([np.arange(1, n + 1) for n in self._lengths.flat])
        takes = np.split(self._features, self._lengths.cumsum()[:-1])
        scales = np.array([_compute_cost_scale(take) for take in takes])
        self._take_divisors = scales * self._lengths.ravel()
        self._prefix_divisors = scales.repeat(self._lengths.ravel()) * self._prefix_lengths
        self._label_lengths = np.median(self._lengths, axis=1)
        self._row_labels = np.arange(len(lengths)).repeat(self._lengths.sum(axis=1))
        # Compile the kernel now, rather than when the first person appears.
        self.advance_costs(self.create_costs(), self._features[:1])

    def create_costs(self) -> Array:
        """Create the state of a stream without samples, for `advance_costs`."""
        return np.full((2, len(self._features)), _UNREACHABLE_COST, np.float32)

    def advance_costs(self, costs: Array, features: Array) -> Array:
        """Extend every alignment by further samples of a stream.

        Args:
            costs: (2, rows) the cost of the best alignment that ends at each row, at the stream's
                last two samples. It is updated in place.
            features: (samples, features) from `compute_alignment_features`.

        Returns:
            (samples, labels) the RMS distance to the nearest take that ends at each sample.
        """
        squares = (-2 * features) @ self._features.T
        squares += self._squared_norms
        squares += (features**2).sum(axis=1, keepdims=True)
        np.clip(squares, 0, _MAXIMUM_SQUARED_DISTANCE, out=squares)
        totals = _advance_costs(costs, squares, self._lengths.ravel())
        return np.sqrt((totals / self._take_divisors).reshape(-1, *self._lengths.shape).min(axis=2))

    def compute_rival_distance(self, costs: Array, label_index: int) -> float:
        """Find how well the stream matches the beginning of a longer movement of another label.

        Args:
            costs: The stream's state.
            label_index: The label that the stream has just completed.

        Returns:
            The least RMS distance of such an alignment; infinite if there is none.
        """
        is_rival = self._prefix_lengths >= self._label_lengths[label_index]
        is_rival &= self._row_labels != label_index
        return self._compute_least_distance(costs[1], is_rival)

    def compute_prefix_distance(self, row_costs: Array, label_index: int) -> float:
        """Find how well the stream has matched the beginning of any take.

        Args:
            row_costs: (rows,) the least of `costs[1]` over recent samples.
            label_index: Only beginnings of over half this label's length are considered.

        Returns:
            The least RMS distance of such an alignment.
        """
        is_long = self._prefix_lengths > self._label_lengths[label_index] / 2
        return self._compute_least_distance(row_costs, is_long)

    def _compute_least_distance(self, row_costs: Array, is_selected: Array) -> float:
        return float((row_costs / self._prefix_divisors)[is_selected].min(initial=np.inf)) ** 0.5


def _compute_cost_scale(take: Array) -> float:
    """Compute the divisor of the squared distances from a take's (rows, features)."""
    offsets = take.copy()
    offsets[:, :_POSITION_COUNT] -= take[:, :_POSITION_COUNT].mean(axis=0)
    still_cost = np.minimum((offsets**2).sum(axis=1), _MAXIMUM_SQUARED_DISTANCE).mean() + 1e-6
    # The second term keeps a still person at a distance of over 0.9 from any take.
    return float(min(still_cost**0.5, 1.2 * still_cost))


@compile_kernel
def _advance_costs(costs: Array, squares: Array, lengths: Array) -> Array:
    """Return the (samples, takes) total costs. Each row of a take adds one squared distance."""
    totals = np.empty((len(squares), len(lengths)), np.float32)
    warp_cost = np.float32(_WARP_COST)
    older, previous, current = costs[0].copy(), costs[1].copy(), costs[1].copy()
    for sample in range(len(squares)):
        first, row_squares = 0, squares[sample]
        for take, length in enumerate(lengths):
            current[first] = row_squares[first]
            for row in range(first + 1, first + length):
                faster = row_squares[row - 1]
                if row > first + 1:
                    faster += previous[row - 2]
                warped = min(faster, older[row - 1]) + warp_cost
                current[row] = row_squares[row] + min(previous[row - 1], warped)
            first += length
            totals[sample, take] = current[first - 1]
        older, previous, current = previous, current, older
    costs[0], costs[1] = older, previous
    return totals
