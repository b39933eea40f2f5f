"""Streams frames and state to browsers over a WebSocket.

A client requests each update after it has drawn the previous one, and receives the latest state, so
nothing is queued and no producer waits for a client. A request is the index of a source. An update
is one binary message: a line of JSON, then a JPEG image if the frame has changed.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np
from aiohttp import WSMsgType, web

from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area
from depthsign.detect.frame import Frame
from depthsign.web.images import DRAWING_CONSTANTS, describe_geometry, encode_jpeg
from depthsign.web.live_pages.source_state import SourceState
from depthsign.web.server import PageName, PageServer

MAX_IMAGE_SIDE_PX = 432
"""Encoding is an open page's main cost. This limit halves widths of 640 and 848."""
COALESCE_DELAY_S = 0.004
"""A frame's scan and events arrive separately; this delay merges them into one update."""
HEARTBEAT_INTERVAL_S = 1.0
"""The longest time between updates. A client treats a longer silence as a suspended server."""
CLOSE_TIMEOUT_S = 1.0


@dataclass(eq=False)
class BrowserClient:
    """One WebSocket connection, and what has been sent on it."""

    socket: web.WebSocketResponse
    has_update: asyncio.Event = field(default_factory=asyncio.Event)
    source: SourceState | None = None
    frame: Frame | None = None
    trace_row_count: int = 0
    log_row_count: int = 0


class LivePage:
    """The base of the live pages. A subclass implements `build_state`.

    Other threads may assign to a source's fields, but mutate them only through `schedule_update`.

    Args:
        page: The page to serve.
        routes: The page's API, besides the WebSocket.
        port: As for `PageServer`.
        source_names: The name of each source.
        shapes: The (label, shape) pairs that are detected.
    """

    def __init__(
        self,
        page: PageName,
        routes: Iterable[web.RouteDef],
        port: int | None,
        source_names: list[str],
        shapes: list[tuple[str, str]],
    ) -> None:
        self.sources = [SourceState(shapes) for _ in source_names]
        self._hello = DRAWING_CONSTANTS | {"page": page, "sources": source_names}
        self._clients: set[BrowserClient] = set()
        self._pending_updates: deque[Callable[[], object]] = deque()
        self._is_flush_scheduled = self._has_ended = False
        # Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)). Without
        # this, each image's buffers are unmapped, and the page faults triple the encoding time.
        np.empty(16 << 20, np.uint8)
        self.server = PageServer(page, [web.get("/api/live", self._serve_client), *routes], port)

    def build_state(self, source_index: int) -> dict[str, Any]:
        """Build the page's own part of an update.

        Args:
            source_index: The source that the client displays.

        Returns:
            JSON fields. `outage` is None, or the title and detail of why the image is not live.
        """
        raise NotImplementedError

    def get_image_area(self) -> Area:
        """Return the normalized part of the frame that the page displays."""
        return FULL_IMAGE_AREA

    def schedule_update(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call `function(*arguments)` on the server's loop before the next update. Thread-safe."""
        self._pending_updates.append(partial(function, *arguments))
        self.request_update()

    def request_update(self) -> None:
        """Send the clients the current state soon. Thread-safe."""
        if not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            loop = self.server.loop
            loop.call_soon_threadsafe(loop.call_later, COALESCE_DELAY_S, self._flush_updates)

    def close(self) -> None:
        """Send each client the final state, and stop the server."""
        asyncio.run_coroutine_threadsafe(self._close_clients(), self.server.loop).result()
        self.server.close()

    def _flush_updates(self) -> None:
        self._is_flush_scheduled = False
        while self._pending_updates:
            self._pending_updates.popleft()()
        for client in self._clients:
            client.has_update.set()

    async def _serve_client(self, request: web.Request) -> web.WebSocketResponse:
        # JPEG data does not deflate, and the attempt would cost more than the rest of an update.
        socket = web.WebSocketResponse(compress=False, max_msg_size=64, timeout=CLOSE_TIMEOUT_S)
        await socket.prepare(request)
        client = BrowserClient(socket)
        self._clients.add(client)
        indices = {str(index): index for index in range(len(self.sources))}
        try:
            await socket.send_json(self._hello)
            async for message in socket:
                if message.type != WSMsgType.TEXT or message.data not in indices:
                    break
                source_index = indices[message.data]
                if client.source is self.sources[source_index]:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(client.has_update.wait(), HEARTBEAT_INTERVAL_S)
                await self._send_update(client, source_index)
        except ConnectionError:
            pass  # The tab was closed.
        finally:
            self._clients.discard(client)
        return socket

    async def _send_update(self, client: BrowserClient, source_index: int) -> None:
        client.has_update.clear()
        source = self.sources[source_index]
        frame, is_first = source.frame, source is not client.source
        if is_first:
            client.source, client.frame = source, None
            client.trace_row_count = client.log_row_count = 0
        state: dict[str, Any] = {
            "is_first": is_first,
            "has_ended": self._has_ended,
            "geometry": frame and describe_geometry(frame),
            "shapes": source.shapes,
            "health": source.health,
            "people": source.people,
            "open_events": list(source.open_events.values()),
            "trace": source.trace.get_rows_since(client.trace_row_count),
            "log": source.log.get_rows_since(client.log_row_count),
        }
        image = b""
        if frame and frame is not client.frame:
            state["image_area"] = area = self.get_image_area()
            image = encode_jpeg(frame, MAX_IMAGE_SIDE_PX, area)
        client.frame = frame
        client.trace_row_count = source.trace.total_count
        client.log_row_count = source.log.total_count
        header = msgspec.json.encode(state | self.build_state(source_index))
        await client.socket.send_bytes(b"%b\n%b" % (header, image))

    async def _close_clients(self) -> None:
        async def close_client(client: BrowserClient) -> None:
            # This update is sent without a request, so that the end of a recording is not missed.
            source_index = self.sources.index(client.source) if client.source in self.sources else 0
            with suppress(ConnectionError, TimeoutError):
                async with asyncio.timeout(CLOSE_TIMEOUT_S):
                    await self._send_update(client, source_index)
                    await client.socket.close()
            client.has_update.set()

        self._flush_updates()
        self._has_ended = True
        await asyncio.gather(*map(close_client, self._clients))
