"""A bounded queue of events for a reader that may stall."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from depthsign.detect.detection import Event
from depthsign.stream.output import Output

CAPACITY = 2000


class EventQueue(Output):
    """A thread-safe queue in which each start that is read gets its end.

    When it is full it drops the oldest update, or else the oldest unread start-end pair.

    Args:
        capacity: The maximum number of queued events; `CAPACITY` by default.
    """

    def __init__(self, capacity: int | None = None) -> None:
        self.closed = False
        self._capacity = capacity or CAPACITY
        self._last_index = 0
        self._entries: OrderedDict[int, tuple[Event, float]] = OrderedDict()
        """Each event and its `perf_counter` time of arrival, by index."""
        self._update_indices: OrderedDict[int, None] = OrderedDict()
        self._start_index_by_id: dict[int, int] = {}
        self._end_index_by_start: OrderedDict[int, int] = OrderedDict()
        self._condition = threading.Condition()
        self._async_callbacks: list[Callable[[], object]] = []

    def event(self, camera: int, event: Event) -> None:
        with self._condition:
            self._last_index = index = self._last_index + 1
            self._entries[index] = event, time.perf_counter()
            if event.event == "update":
                self._update_indices[index] = None
            elif event.event == "start":
                self._start_index_by_id[event.id] = index
            elif event.id in self._start_index_by_id:
                self._end_index_by_start[self._start_index_by_id.pop(event.id)] = index
            if len(self._entries) > self._capacity:
                self._drop_oldest()
            self._notify_readers()

    def close(self) -> None:
        with self._condition:
            self.closed = True
            self._notify_readers()

    def get_event(self, timeout_s: float) -> Event | None:
        """Remove the oldest event.

        Args:
            timeout_s: The maximum wait for one.

        Returns:
            The event, with its time in the queue added to `latency_ms`; None on a timeout, or if
            the queue is drained.
        """
        with self._condition:
            self._condition.wait_for(self._is_readable, timeout_s)
            if not self._entries:
                return None
            index, (event, queued_s) = self._entries.popitem(last=False)
            self._update_indices.pop(index, None)
            self._end_index_by_start.pop(index, None)
            self._start_index_by_id.pop(event.id, None)
        if event.latency_ms is None:
            return event
        return replace(event, latency_ms=event.latency_ms + 1e3 * (time.perf_counter() - queued_s))

    def is_drained(self) -> bool:
        """Return whether the queue is closed and empty."""
        with self._condition:
            return self.closed and not self._entries

    async def wait_for_event(self) -> Event | None:
        """`get_event` for asyncio, with no timeout. Cancelling it loses no event."""
        while not (event := self.get_event(0)) and not self.is_drained():
            await self._wait_async(self._is_readable)
        return event

    async def wait_until_closed(self) -> None:
        """Wait for `close`, without reading."""
        while not self.closed:
            await self._wait_async(lambda: self.closed)

    async def _wait_async(self, predicate: Callable[[], bool]) -> None:
        """Wait for the next change, unless `predicate` already holds."""
        import asyncio

        changed = asyncio.Event()
        callback = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        with self._condition:
            if predicate():
                return
            self._async_callbacks.append(callback)
        try:
            await changed.wait()
        finally:
            with self._condition:
                self._async_callbacks.remove(callback)

    def _is_readable(self) -> bool:
        return bool(self._entries) or self.closed

    def _notify_readers(self) -> None:
        self._condition.notify_all()
        for callback in self._async_callbacks:
            with suppress(RuntimeError):  # the reader's event loop is closed
                callback()

    def _drop_oldest(self) -> None:
        indices: tuple[int, ...] = ()
        if self._update_indices:
            indices = (self._update_indices.popitem(last=False)[0],)
        elif self._end_index_by_start:
            indices = self._end_index_by_start.popitem(last=False)
        for index in indices:
            del self._entries[index]
        self.dropped_events += len(indices)
