"""Hard-negative mining against a full sort."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depthsign.training.mining import mine_hard_negatives


@given(st.lists(st.lists(st.integers(0, 99), max_size=9), max_size=9), st.integers(1, 6))
def test_the_highest_priorities_are_kept_whatever_the_batches(scenes, count):
    def find_false_positives(values):
        return np.c_[values, values], np.array(values)

    expected = sorted((value for values in scenes for value in values), reverse=True)[:count]
    examples, priorities = mine_hard_negatives(scenes, find_false_positives, count, threads=2)
    assert priorities.tolist() == expected
    assert examples.tolist() == [[value, value] for value in expected]
