"""A capture node on a thread, for frames that come from an iterable in this process."""

import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

from depthsign.detect.frame import Frame
from depthsign.stream.nodes import control
from depthsign.stream.nodes.capture_node import CaptureNode
from depthsign.stream.nodes.node import STALL_TIMEOUT_S, Node, NodeExit, ReportCallback
from depthsign.stream.nodes.supervisor_client import SupervisorClient

JOIN_TIMEOUT_S = 0.3


class CaptureThread(Node):
    """Iterates `frames` once. It cannot be restarted, or interrupted while the iterable blocks."""

    def __init__(self, frames: Iterable[Frame], post_report: ReportCallback) -> None:
        super().__init__("capture", post_report)
        self._frames = frames
        self._client: SupervisorClient | None = None
        self._thread = threading.Thread(target=self._send_frames, name="capture", daemon=True)

    def start(self, config: control.NodeConfig) -> None:
        self._client = SupervisorClient(config, partial(self._post_report, self))
        self.is_running = True
        self._thread.start()

    def send_command(self, command: control.Command) -> None:
        if self._client:
            self._client.apply_command(command)

    def advance_time(self, step_s: float) -> None:
        self._silent_s += step_s
        if self._client and self._silent_s > STALL_TIMEOUT_S and not self.finished:
            self.message = f"{self._client.config.source.name}: the iterable yields no frames"

    def terminate(self) -> None:
        if self._thread.is_alive():
            self._thread.join(JOIN_TIMEOUT_S)

    def _send_frames(self) -> None:
        assert self._client
        try:
            with closing(CaptureNode(self._client)) as node:
                self._consume_iterable(node)
                node.finish_source()
        except Exception as error:  # the socket could not be opened
            self.error = error
            self._client.send_message(control.Finished())
        self._post_report(self, NodeExit())

    def _consume_iterable(self, node: CaptureNode) -> None:
        try:
            iterator = iter(self._frames)
            try:
                node.send_iterable(iterator)
            finally:
                if isinstance(iterator, Generator):
                    iterator.close()  # runs its `finally`, which typically closes the camera
        except BaseException as error:  # raised by the supervisor, after the last event
            self.error = error
