"""A parallel map over a stream. The kernels release the GIL, so threads do run concurrently."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, but on threads, and at most `2 * threads` items ahead of the consumer.

    The calling thread is one of them: it computes a queued item whenever it would wait. A further
    thread would compete with it for a core while it decodes or tracks, which is sequential.

    Args:
        function: Must be thread-safe.
        items: Iterated on the calling thread. If that raises, earlier results are yielded first.
        threads: The number of threads.

    Yields:
        The results, in the order of `items`.
    """
    if threads <= 1:
        yield from map(function, items)
        return
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def pop_result() -> Result:
        for index in reversed(range(len(pending))):
            item, future = pending[index]
            if not pending[0][1].done() and future.cancel():
                pending[index] = item, _compute_now(function, item)
        return pending.popleft()[1].result()

    with ThreadPoolExecutor(threads - 1) as pool:
        iterator = iter(items)
        while True:
            try:
                item = next(iterator)
            except Exception as error:
                while pending:
                    yield pop_result()
                if isinstance(error, StopIteration):
                    return
                raise
            pending.append((item, pool.submit(function, item)))
            if len(pending) > 2 * threads:
                yield pop_result()


def _compute_now[Item, Result](function: Callable[[Item], Result], item: Item) -> Future[Result]:
    future: Future[Result] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future
