"""Events as JSON text messages over WebSocket, for pages and programs on this machine."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiohttp import web
from yarl import URL

from depthsign.detect.detection import Event
from depthsign.detect.errors import InputError
from depthsign.stream.output import Output
from depthsign.stream.outputs.event_queue import EventQueue
from depthsign.stream.transport.http_server import BackgroundServer

MAX_CLIENTS = 64
MAX_REPORTED_ORIGINS = 10
MAX_CLIENT_MESSAGE_BYTES = 1 << 16


class WebSocketOutput(Output):
    """Serves ws://127.0.0.1:PORT. Each client has its own `EventQueue`, so none can stall the run.

    A client that connects during a gesture first gets that gesture's start.

    Args:
        port: The port, on loopback.
        allowed_origins: The pages that may connect, such as "http://localhost:8000". Any website
            can make a browser connect to loopback, so others are rejected. A client that sends no
            Origin header is not a browser, and is accepted.
        on_notice: Called once for each rejected origin.
    """

    def __init__(
        self,
        port: int,
        allowed_origins: Iterable[str] = (),
        on_notice: Callable[[str], None] = lambda text: None,
    ) -> None:
        if type(port) is not int or not 0 <= port <= 65535:
            raise InputError(f"websocket must be a port number up to 65535, got {port!r}")
        self._allowed_origins = set(map(_parse_allowed_origin, allowed_origins))
        self._rejected_origins: set[str] = set()
        self._on_notice = on_notice
        self._lock = threading.Lock()
        self._queues: set[EventQueue] = set()
        self._open_starts: dict[int, Event] = {}
        app = web.Application()
        app.router.add_get("/{path:.*}", self._serve_client)
        self._server = BackgroundServer(app, [port], "--websocket")
        self.port = self._server.port

    def event(self, camera: int, event: Event) -> None:
        with self._lock:
            if event.event == "start":
                self._open_starts[event.id] = event
            elif event.event == "end":
                self._open_starts.pop(event.id, None)
            for queue in self._queues:
                previous_count = queue.dropped_events
                queue.event(camera, event)
                self.dropped_events += queue.dropped_events - previous_count

    def close(self) -> None:
        with self._lock:
            for queue in self._queues:
                queue.close()
        self._server.close()

    async def _serve_client(self, request: web.Request) -> web.WebSocketResponse:
        self._check_origin(request.headers.get("Origin"))
        if len(self._queues) >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"The limit is {MAX_CLIENTS} clients.")
        connection = web.WebSocketResponse(compress=False, max_msg_size=MAX_CLIENT_MESSAGE_BYTES)
        queue = EventQueue()
        with self._lock:
            for start in self._open_starts.values():
                queue.event(0, start)
            self._queues.add(queue)
        try:
            await connection.prepare(request)
            sender = asyncio.create_task(_send_events(queue, connection))
            try:
                async for _ in connection:  # answers pings, and detects a disconnect
                    pass
            finally:
                sender.cancel()
        finally:
            with self._lock:
                self._queues.remove(queue)
        return connection

    def _check_origin(self, origin: str | None) -> None:
        if origin is None or _normalize_origin(origin) in self._allowed_origins:
            return
        is_new = origin not in self._rejected_origins
        if is_new and len(self._rejected_origins) < MAX_REPORTED_ORIGINS:
            self._rejected_origins.add(origin)
            self._on_notice(
                f"--websocket: rejected a page from {origin:.100}; "
                "if it is yours, name it with --allow-origin"
            )
        raise web.HTTPForbidden(text="This origin is not named by --allow-origin.")


async def _send_events(queue: EventQueue, connection: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):
        while event := await queue.wait_for_event():
            await connection.send_str(json.dumps(event.to_dict()))
        await connection.close()


def _normalize_origin(text: str) -> str | None:
    """Return scheme://host[:port] in lower case, "null" for a local file, or None if malformed."""
    text = text.strip().lower()
    if text == "null" or text.startswith("file://"):
        return "null"
    try:
        return str(URL(text).origin())
    except ValueError:
        return None


def _parse_allowed_origin(text: str) -> str:
    if origin := _normalize_origin(text):
        return origin
    raise InputError(f"--allow-origin {text}: give the page's URL, such as http://localhost:8000")
