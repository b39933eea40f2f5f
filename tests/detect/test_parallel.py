"""Ordering, errors and the number of threads in `map_in_order`."""

import threading
import time

import pytest

from depthsign.detect.parallel import map_in_order


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_each_item_is_computed_once_on_at_most_that_many_threads(threads):
    calls = []

    def compute_square(number):
        calls.append((number, threading.current_thread()))
        time.sleep(0.001 * (number % 3))
        return number * number

    assert list(map_in_order(compute_square, range(60), threads)) == [n * n for n in range(60)]
    numbers, used_threads = zip(*calls, strict=True)
    assert sorted(numbers) == list(range(60))
    assert len({*used_threads, threading.current_thread()}) <= threads


def test_an_error_on_the_calling_thread_is_raised_after_the_earlier_results():
    has_failed = threading.Event()

    def compute_item(number):
        if number == 0:  # the pool's only thread waits, so the caller must compute item 2
            assert has_failed.wait(30)
        if number == 2:
            has_failed.set()
            raise KeyError(number)
        return number

    results = map_in_order(compute_item, range(3), 2)
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(KeyError):
        next(results)
