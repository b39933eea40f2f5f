"""The HTTP server of every page. It listens on loopback only, and runs on its own thread."""

import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import click
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from depthsign.detect.errors import InputError
from depthsign.stream.signals import handle_stop_signals
from depthsign.stream.transport.http_server import BackgroundServer

type PageName = Literal["view", "play", "teach", "label"]

STATIC_DIRECTORY = Path(__file__).parent / "static"
DEFAULT_PORTS = range(8765, 8785)
LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
# Explicit, because on Windows `mimetypes` reads the registry, which may map .js to text/plain.
CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class PageServer(BackgroundServer):
    """Serves one page and its API on 127.0.0.1.

    Handlers run on `loop`. An `InputError` in one becomes a 400 response with its message.

    Args:
        page: The directory of static/ whose index.html is served at `/`.
        routes: The page's API.
        port: 0 is any free port. None is the first free port from 8765, so that an open tab
            reconnects to a restarted program.
    """

    def __init__(
        self, page: PageName, routes: Iterable[web.RouteDef], port: int | None = None
    ) -> None:
        self._page = page
        self._static_files = {"": STATIC_DIRECTORY / page / "index.html"} | {
            f"{path.parent.name}/{path.name}": path
            for path in STATIC_DIRECTORY.glob("*/*")
            if path.suffix in CONTENT_TYPES and path.suffix != ".html"
        }
        app = web.Application(middlewares=[_check_origin, _convert_input_errors])
        app.add_routes([*routes, web.get("/{name:.*}", self._get_static_file)])
        app.on_response_prepare.append(self._add_headers)
        super().__init__(app, DEFAULT_PORTS if port is None else [port], "--port")
        self.url = f"http://127.0.0.1:{self.port}/"

    def announce_url(self) -> None:
        """Print the URL, and open it in a browser if the terminal is on a desktop."""
        click.echo(f"The page is at {self.url}", err=True)
        has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        if has_desktop and sys.stderr.isatty():
            click.launch(self.url)

    def serve_until_stopped(self, message: str) -> None:
        """Announce the URL, print `message`, and block until Ctrl-C or SIGTERM."""
        stopped = threading.Event()
        with handle_stop_signals(stopped.set):
            self.announce_url()
            click.echo(f"{message} Stop with Ctrl-C.", err=True)
            while not stopped.wait(0.5):  # On Windows, Ctrl-C does not end an unbounded wait.
                pass

    async def _get_static_file(self, request: web.Request) -> web.Response:
        path = self._static_files.get(request.match_info["name"])
        if path is None:
            raise web.HTTPNotFound
        headers = {"Content-Type": CONTENT_TYPES[path.suffix]}
        return web.Response(body=path.read_bytes(), headers=headers)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        # The page's name tells an open tab that another command has taken over the port.
        response.headers.update(SECURITY_HEADERS | {"Depthsign-Page": self._page})


async def read_json[Body](request: web.Request, body_type: type[Body]) -> Body:
    """Decode and validate a request's JSON body.

    Args:
        request: A POST request.
        body_type: A type that msgspec can decode.

    Returns:
        The body.
    """
    try:
        return msgspec.json.decode(await request.read(), type=body_type)
    except msgspec.DecodeError as error:
        raise InputError(f"invalid body for {request.path}: {error}") from error


def read_index(request: web.Request, name: str) -> int:
    """Return the query parameter `name` as a non-negative integer; 0 if it is absent."""
    text = request.query.get(name, "0")
    if not (text.isdecimal() and len(text) < 12):
        raise InputError(f"{name} must be a non-negative integer, got {text!r}")
    return int(text)


def make_json_response(value: object) -> web.Response:
    """Return a 200 response with `value`, which msgspec must be able to encode, as its body."""
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


@web.middleware
async def _check_origin(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Origin stops cross-site requests, and Host stops DNS rebinding. Any port is accepted, because
    # an SSH tunnel may change it.
    host = request.headers.get("Host", "")
    own_origin = f"http://{host}"
    if (
        host.partition(":")[0].lower() not in LOOPBACK_HOSTS
        or request.headers.get("Origin", own_origin) != own_origin
    ):
        raise web.HTTPForbidden(text="Host and Origin must be 127.0.0.1 or localhost.")
    return await handler(request)


@web.middleware
async def _convert_input_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
