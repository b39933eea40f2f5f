"""Streaming dynamic time warping, against a recursive definition."""

from functools import cache

import numpy as np
import pytest

from depthsign.detect.gestures.alignment import ReferenceSet

FEATURE_COUNT, WARP_COST, MAXIMUM_SQUARED_DISTANCE = 42, 0.05, 2


def compute_expected_distances(stream, take):
    squares = ((stream[:, None] - take) ** 2).sum(axis=2).clip(max=MAXIMUM_SQUARED_DISTANCE)

    @cache
    def compute_cost(sample, row):
        if row < 0:
            return 0
        if sample < 0:
            return np.inf
        costs = [compute_cost(sample - 1, row - 1), compute_cost(sample - 2, row - 1) + WARP_COST]
        if row > 0:
            costs.append(compute_cost(sample - 1, row - 2) + squares[sample, row - 1] + WARP_COST)
        return squares[sample, row] + min(costs)

    still = np.r_[take[:, :21].mean(axis=0), np.zeros(21)]
    still_cost = ((take - still) ** 2).sum(axis=1).clip(max=MAXIMUM_SQUARED_DISTANCE).mean()
    divisor = len(take) * min(still_cost**0.5, 1.2 * still_cost)
    return np.sqrt([compute_cost(sample, len(take) - 1) / divisor for sample in range(len(stream))])


def sample_features(seed, count):
    return np.random.default_rng(seed).normal(0, 0.14, (count, FEATURE_COUNT)).astype(np.float32)


@pytest.mark.parametrize("chunk_count", [1, 7, 30])
def test_distances_match_the_definition_for_any_chunk_size(chunk_count):
    lengths, stream = np.array([[1, 9], [6, 2], [12, 7]]), sample_features(0, 30)
    features = sample_features(1, lengths.sum())
    takes = np.split(features, lengths.cumsum()[:-1])
    expected = np.reshape([compute_expected_distances(stream, take) for take in takes], (3, 2, -1))
    expected = expected.min(axis=1).T
    references = ReferenceSet(features, lengths)
    costs = references.create_costs()
    chunks = np.array_split(stream, chunk_count)
    actual = np.concatenate([references.advance_costs(costs, chunk) for chunk in chunks])
    is_reachable = np.isfinite(expected)
    assert actual[is_reachable] == pytest.approx(expected[is_reachable], abs=1e-4)
    assert actual[~is_reachable].min() > 10


@pytest.mark.parametrize("amplitude", [0.1, 0.5, 1, 3])
def test_a_still_person_is_far_from_a_take_of_any_amplitude(amplitude):
    take = amplitude * sample_features(0, 12)
    references = ReferenceSet(take, np.array([[12]]))
    still = np.tile(np.r_[take[:, :21].mean(axis=0), np.zeros(21)], (30, 1)).astype(np.float32)
    assert references.advance_costs(references.create_costs(), still).min() > 0.9


def test_only_a_longer_take_of_another_label_is_a_rival():
    long_take = sample_features(0, 12)
    references = ReferenceSet(np.concatenate([long_take[:5], long_take]), np.array([[5], [12]]))
    costs = references.create_costs()
    references.advance_costs(costs, long_take[:8])
    assert references.compute_rival_distance(costs, 0) < 0.01
    assert references.compute_rival_distance(costs, 1) == np.inf


@pytest.mark.parametrize("lengths", [[4], [[3]], [[0, 4]], [[-1, 5]], [[2**62] * 4 + [4]]])
def test_lengths_that_do_not_partition_the_features_are_rejected(lengths):
    with pytest.raises(ValueError, match="its reference"):
        ReferenceSet(sample_features(0, 4), np.array(lengths))
