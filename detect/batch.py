"""Processes many recordings or photos on a few threads, and keeps the results in order."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice, takewhile
from typing import Any

from depthsign.detect.parallel import map_in_order

MAX_PENDING_JOBS = 256
MAX_QUEUED_RESULTS = 20_000
_END_OF_JOB = object()


class BatchRunner:
    """Gives each thread a whole source, so that decoding is parallel as well as scanning.

    Once fewer sources remain than threads, the idle threads share those sources' frames.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.stopped = False
        self._unfinished_count = 0
        self._count_lock = threading.Lock()

    def request_stop(self) -> None:
        """End every `map_frames` at its next image, and start no more jobs. Signal-safe."""
        self.stopped = True

    def map_frames[Item, Result](
        self, function: Callable[[Item], Result], images: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`, for use inside a job. `function` must be thread-safe."""
        images = takewhile(lambda _: not self.stopped, images)
        for image in images:
            yield function(image)
            if self._unfinished_count < self.threads:
                yield from map_in_order(function, images, self.threads)

    def run_jobs[Source, Result](
        self, job: Callable[[Source], Iterable[Result]], sources: Sequence[Source]
    ) -> Generator[Result]:
        """Run a job on each source.

        Args:
            job: Yields a source's results. They may be queued, so they should be small.
            sources: The sources.

        Yields:
            Every result of the first source, then of the second, and so on.
        """
        self._unfinished_count = len(sources)
        if self.threads == 1:
            for source in takewhile(lambda _: not self.stopped, sources):
                yield from job(source)
            return
        remaining = iter(sources)
        pending: deque[tuple[Future[None], queue.Queue[Any]]] = deque()
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                while not self.stopped:
                    for source in islice(remaining, MAX_PENDING_JOBS - len(pending)):
                        results: queue.Queue[Any] = queue.Queue(MAX_QUEUED_RESULTS)
                        pending.append((pool.submit(self._run_job, job, source, results), results))
                    if not pending:
                        return
                    while (result := pending[0][1].get()) is not _END_OF_JOB:
                        yield result
                    pending.popleft()[0].result()
            finally:
                self.stopped |= bool(pending)
                for future, results in pending:
                    while not future.cancel() and not future.done():  # it may be blocked in put()
                        if results.get() is _END_OF_JOB:
                            break

    def _run_job[Source](
        self, job: Callable[[Source], Iterable[Any]], source: Source, results: queue.Queue[Any]
    ) -> None:
        try:
            for result in job(source):
                results.put(result)
        finally:
            with self._count_lock:
                self._unfinished_count -= 1
            results.put(_END_OF_JOB)
