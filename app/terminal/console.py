"""A live run's standard output and standard error, neither of which may block the run."""

import os
import select
import shutil
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TextIO

from depthsign.detect.errors import InputError
from depthsign.stream.output import Health
from depthsign.stream.outputs.event_queue import EventQueue
from depthsign.terminal.formatting import (
    format_line,
    format_notice,
    is_broken_pipe,
    replace_control_characters,
)

POLL_INTERVAL_S = 0.1
FLUSH_TIMEOUT_S = 1.0
"""How long an interrupted run waits for a stalled reader."""


class ConsoleOutput(EventQueue):
    """Prints events and notices, and on a terminal keeps a status line below them.

    Args:
        stop: Called when standard output fails or its reader closes it.
    """

    def __init__(self, stop: Callable[[], object]) -> None:
        super().__init__()
        self._stop = stop
        self._write_error: OSError | None = None
        self._is_terminal = sys.stdout.isatty()
        self._notices: deque[str] = deque(maxlen=100)
        self._status_line = self._displayed_status_line = ""
        self._has_dropped_events = self._has_bad_messages = False
        self._terminal_lock = threading.Lock()
        self._stderr_changed = threading.Event()
        self._event_thread = threading.Thread(target=self._print_events, daemon=True)
        self._notice_thread = threading.Thread(target=self._print_notices, daemon=True)
        self._event_thread.start()
        self._notice_thread.start()

    def on_notice(self, text: str) -> None:
        self._notices.append(format_notice(text))
        self._stderr_changed.set()

    def on_health(self, sources: list[Health]) -> None:
        if sources[0].dropped_events and not self._has_dropped_events:
            self._has_dropped_events = True
            self.on_notice("a reader of the events is too slow, so events are being dropped")
        if any(health.bad_messages for health in sources) and not self._has_bad_messages:
            self._has_bad_messages = True
            self.on_notice("malformed messages are arriving, and are dropped")
        if sys.stderr.isatty():
            line = replace_control_characters(" | ".join(map(_format_health, sources)))
            self._status_line = line[: shutil.get_terminal_size().columns - 1]
            self._stderr_changed.set()

    def flush_and_close(self, is_interrupted: Callable[[], bool]) -> None:
        """Wait until the remaining lines have been read.

        Args:
            is_interrupted: Once this is true, the wait is limited to `FLUSH_TIMEOUT_S`.

        Raises:
            InputError: Events were lost because standard output failed, as on a full disk.
        """
        self._status_line = ""
        self.close()
        self._stderr_changed.set()
        while self._event_thread.is_alive() and not is_interrupted():
            self._event_thread.join(POLL_INTERVAL_S)
        self._event_thread.join(FLUSH_TIMEOUT_S)
        self._notice_thread.join(FLUSH_TIMEOUT_S)
        if (error := self._write_error) and not is_broken_pipe(error):
            raise InputError(f"cannot write the events to standard output ({error.strerror})")

    def _print_events(self) -> None:
        try:
            while not self.is_drained():
                if not (event := self.get_event(POLL_INTERVAL_S)):
                    _check_pipe_open(sys.stdout)
                elif text := format_line(event.to_dict(), self._is_terminal):
                    if self._is_terminal:
                        self._write_above_status(sys.stdout, text)
                    else:
                        _write_unbuffered(sys.stdout, text)
        except OSError as error:
            self._write_error = error
            self._stop()

    def _print_notices(self) -> None:
        is_last = False
        while not is_last:
            self._stderr_changed.wait()
            self._stderr_changed.clear()
            is_last = self.closed
            text = "".join(self._notices.popleft() for _ in range(len(self._notices)))
            with suppress(OSError):
                self._write_above_status(sys.stderr, text)

    def _write_above_status(self, stream: TextIO, text: str) -> None:
        with self._terminal_lock if sys.stderr.isatty() else nullcontext():
            if self._displayed_status_line:
                _write_unbuffered(sys.stderr, f"\r{' ' * len(self._displayed_status_line)}\r")
            _write_unbuffered(stream, text)
            self._displayed_status_line = self._status_line
            _write_unbuffered(sys.stderr, self._displayed_status_line)


def _format_health(health: Health) -> str:
    if not health.ok:
        return health.message
    latency = "" if health.latency_ms is None else f", {health.latency_ms:.0f} ms"
    return (
        f"{health.fps:.0f} fps, {health.frames} frames, {health.skipped} skipped{latency}, "
        f"{health.restarts} restarts"
    )


def _write_unbuffered(stream: TextIO, text: str) -> None:
    # A thread that blocks inside Python's buffer would hold its lock when the interpreter exits.
    data = text.encode(stream.encoding, "replace")
    while data:
        data = data[os.write(stream.fileno(), data) :]


def _check_pipe_open(stream: TextIO) -> None:
    """Raise `BrokenPipeError` if the reader has gone, so `run | head -1` ends without an event."""
    # Windows has no poll, and on macOS it fails for terminals.
    if hasattr(select, "poll") and not stream.isatty():
        poller = select.poll()
        poller.register(stream, 0)
        if any(flags & (select.POLLERR | select.POLLHUP) for _, flags in poller.poll(0)):
            raise BrokenPipeError
