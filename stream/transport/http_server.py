"""An aiohttp application on a loopback port, served by a thread of its own."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterable

from aiohttp import web

from depthsign.detect.errors import InputError

SHUTDOWN_TIMEOUT_S = 1.0


class BackgroundServer:
    """Serves `app` on 127.0.0.1 until `close`. Its handlers run on `loop`.

    Args:
        app: The application.
        ports: Candidates, of which the first free one becomes `port`. 0 is any free port.
        option_name: The option that sets the port, for the error message.
    """

    def __init__(self, app: web.Application, ports: Iterable[int], option_name: str) -> None:
        listener = _bind_first_port(ports, option_name)
        self.port: int = listener.getsockname()[1]
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_TIMEOUT_S)
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="http", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start_site(listener), self.loop).result()

    def close(self) -> None:
        """Let running handlers finish for up to `SHUTDOWN_TIMEOUT_S`, and stop the thread."""
        asyncio.run_coroutine_threadsafe(self._stop_site(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _start_site(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def _stop_site(self) -> None:
        await self._runner.cleanup()
        await self.loop.shutdown_default_executor()  # completes any file that is being saved


def _bind_first_port(ports: Iterable[int], option_name: str) -> socket.socket:
    for port in ports:
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise InputError(f"cannot listen on port {port} ({cause}); give another {option_name}")
