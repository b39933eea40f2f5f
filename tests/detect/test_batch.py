"""Ordering, concurrency and stopping in `BatchRunner`."""

import itertools
import threading

import pytest

from depthsign.detect import batch as batch_module
from depthsign.detect.batch import BatchRunner


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_keep_their_order_even_when_they_must_wait(threads, monkeypatch):
    monkeypatch.setattr(batch_module, "MAX_QUEUED_RESULTS", 2)
    monkeypatch.setattr(batch_module, "MAX_PENDING_JOBS", 3)
    batch, lengths = BatchRunner(threads), [30, 0, 1, 50, 7, 2, 40]
    results = batch.run_jobs(
        lambda length: batch.map_frames(lambda n: (length, n), range(length)), lengths
    )
    assert list(results) == [(length, n) for length in lengths for n in range(length)]


@pytest.mark.parametrize("sources", [[[1], [2]], [[0, 1, 2]]], ids=["two sources", "one source"])
def test_two_images_are_processed_concurrently(sources):
    batch, barrier = BatchRunner(2), threading.Barrier(2, timeout=30)
    results = batch.run_jobs(
        lambda source: batch.map_frames(lambda n: n and barrier.wait(), source), sources
    )
    assert sum(results) == 1  # the barrier numbers its two arrivals 0 and 1


@pytest.mark.parametrize("threads", [1, 3])
def test_a_stop_lets_the_current_source_finish_its_results_and_yields_no_other(threads):
    batch = BatchRunner(threads)

    def run_job(name):
        yield from batch.map_frames(lambda _: name, itertools.count())
        yield "end"

    received = []
    for result in batch.run_jobs(run_job, "abcd"):
        received.append(result)
        batch.request_stop()
    assert set(received) == {"a", "end"} and received[-1] == "end"


def test_an_error_or_a_closed_generator_ends_every_thread(monkeypatch):
    monkeypatch.setattr(batch_module, "MAX_QUEUED_RESULTS", 1)
    initial_threads = set(threading.enumerate())
    failing, abandoned = BatchRunner(3), BatchRunner(3)
    with pytest.raises(ZeroDivisionError):
        list(
            failing.run_jobs(
                lambda d: failing.map_frames(lambda n: n / d, itertools.count()), [0, 1, 2, 3]
            )
        )
    results = abandoned.run_jobs(lambda _: abandoned.map_frames(str, itertools.count()), "abcd")
    assert next(results) == "0"
    results.close()
    assert set(threading.enumerate()) <= initial_threads
