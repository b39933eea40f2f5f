"""A node's end of the control protocol."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO, NoReturn

from depthsign.detect.errors import InputError
from depthsign.stream.nodes import control
from depthsign.stream.signals import handle_stop_signals
from depthsign.stream.source import CameraUnavailableError

STOP_GRACE_PERIOD_S = 1.5
"""The time that a stopping node gets to close its camera."""


class SupervisorClient:
    """Holds the state that the supervisor commands, and sends the node's reports.

    Args:
        config: The first command.
        write_report: Delivers one report to the supervisor.
    """

    def __init__(
        self, config: control.NodeConfig, write_report: Callable[[control.Report], None]
    ) -> None:
        self.config, self.settings = config, config.settings
        self.send_permit, self.stopping = threading.Event(), threading.Event()
        self.busy_heartbeat: control.Heartbeat | None = None
        """Set from `report_busy` until the next report."""
        self._busy_deadline_s = 0.0
        self._write_report = write_report
        self._write_lock = threading.Lock()

    def apply_command(self, command: control.Command) -> None:
        """Update `settings`, `send_permit` or `stopping`."""
        if isinstance(command, control.SettingsUpdate):
            self.settings = command.settings
        elif isinstance(command, control.SendPermit):
            self.send_permit.set()
        else:
            self.stopping.set()

    def send_message(self, report: control.Report) -> None:
        """Send `report`. Any report except a notice ends the busy state."""
        with self._write_lock:
            if not isinstance(report, control.Notice):
                self.busy_heartbeat = None
            self._write_report(report)

    def report_busy(self, message: str = "") -> None:
        """Announce a long operation that lasts until the next report; `message` is for the user."""
        with self._write_lock:
            self.busy_heartbeat = control.Heartbeat(message, busy=True)
            self._busy_deadline_s = time.monotonic() + control.MAX_BUSY_S
            self._write_report(self.busy_heartbeat)

    def repeat_busy_heartbeats(self) -> None:
        """Send heartbeats on behalf of the busy main thread, until the node stops."""
        while not self.stopping.wait(control.HEARTBEAT_INTERVAL_S):
            with self._write_lock:
                if self.busy_heartbeat and time.monotonic() < self._busy_deadline_s:
                    self._write_report(self.busy_heartbeat)


class _NoticeHandler(logging.Handler):
    def __init__(self, client: SupervisorClient) -> None:
        super().__init__(logging.WARNING)
        self._client = client

    def emit(self, record: logging.LogRecord) -> None:
        self._client.send_message(control.Notice(record.getMessage()))


def run_supervised(role: str) -> NoReturn:
    """Run this process as a supervisor's child, and exit.

    Args:
        role: "capture", "detector" or "aggregator".
    """
    # Take over standard input and output, so that a driver's output cannot corrupt a message.
    command_pipe, report_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def write_report(report: control.Report) -> None:
        with suppress(OSError):  # the supervisor has died, which `_read_commands` handles
            report_pipe.write(control.encode_message(report))
            report_pipe.flush()

    config = control.decode_message(command_pipe.readline(), control.NodeConfig)
    client = SupervisorClient(config, write_report)
    client.report_busy()
    threading.Thread(target=_read_commands, args=(command_pipe, client), daemon=True).start()
    threading.Thread(target=client.repeat_busy_heartbeats, daemon=True).start()
    logging.getLogger("depthsign").addHandler(_NoticeHandler(client))
    # Event.set takes a lock that the interrupted main thread may hold.
    with handle_stop_signals(lambda: threading.Thread(target=client.stopping.set).start()):
        try:
            import_module(f"depthsign.stream.nodes.{role}_node").run_node(client)
        except InputError as error:
            is_transient = isinstance(error, CameraUnavailableError)
            client.send_message(control.InputFailure(str(error), is_transient))
        os._exit(0)  # unloading a camera driver sometimes crashes


def _read_commands(pipe: BinaryIO, client: SupervisorClient) -> NoReturn:
    try:
        for line in pipe:
            client.apply_command(control.decode_message(line, control.Command))
            if client.stopping.is_set():
                break
        else:  # the supervisor was killed before it could clean up
            shutil.rmtree(client.config.directory, ignore_errors=True)
    finally:
        client.stopping.set()
        time.sleep(0 if client.busy_heartbeat else STOP_GRACE_PERIOD_S)
        os._exit(0)  # a driver that waits for an unplugged camera ignores signals
