"""A live run as an iterator of events."""

import weakref
from collections.abc import AsyncIterator
from typing import Self

from depthsign.detect.detection import Event
from depthsign.stream.output import LoggingOutput
from depthsign.stream.outputs.event_queue import EventQueue
from depthsign.stream.supervisor import Supervisor, SupervisorThread

POLL_INTERVAL_S = 0.2
"""On Windows, Ctrl-C cannot interrupt a wait."""


class EventStream:
    """The result of `watch`: an iterator, an async iterator and a context manager of both kinds.

    The run starts with the first iteration or on entering `with`. It stops on `close`, on leaving
    `with` or `async for`, and when the stream is garbage-collected, as after a `break` from
    `for event in watch(...)`. Each start gets exactly one end, also before an error or Ctrl-C is
    raised.

    Args:
        supervisor: A supervisor that has not been run.
    """

    def __init__(self, supervisor: Supervisor) -> None:
        self._queue = EventQueue()
        # The first output is closed last, so a closed queue means that the run is over.
        supervisor.outputs[:0] = [self._queue, LoggingOutput()]
        self._thread = SupervisorThread(supervisor)
        weakref.finalize(self, self._thread.close)

    def close(self) -> None:
        """Stop the run and wait for its processes. Thread-safe; a reader still gets the ends."""
        self._thread.close()

    async def aclose(self) -> None:
        """`close`, without blocking the event loop."""
        self._thread.request_stop()
        await self._queue.wait_until_closed()
        self._thread.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        self._thread.ensure_started()
        while not self._queue.is_drained():
            try:
                if event := self._queue.get_event(POLL_INTERVAL_S):
                    return event
            except KeyboardInterrupt as interrupt:
                self._thread.request_stop(interrupt)
        self._thread.close()
        self._thread.raise_error()
        raise StopIteration

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            while event := await anext(self, None):
                yield event
        finally:
            await self.aclose()

    async def __anext__(self) -> Event:
        self._thread.ensure_started()
        if event := await self._queue.wait_for_event():
            return event
        self._thread.close()
        self._thread.raise_error()
        raise StopAsyncIteration

    def __enter__(self) -> Self:
        self._thread.ensure_started()
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        self.close()
        if exception_type is None:
            self._thread.raise_error()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, exception_type: object, *_: object) -> None:
        await self.aclose()
        self.__exit__(exception_type)
