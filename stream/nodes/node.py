"""The supervisor's handle on one node, with the state that the node's reports imply."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from depthsign.stream.nodes import control

STALL_TIMEOUT_S = 2.0
"""A ready node that reports nothing for this long has stalled."""


@dataclass(frozen=True)
class NodeExit:
    """Posted after a node's last report."""

    status: int = 0
    last_stderr_line: str = ""


type ReportCallback = Callable[[Node, control.Report | NodeExit], None]


class Node(ABC):
    """A node that runs in a child process or on a thread.

    Durations are sums of `advance_time` steps, so the supervisor's own suspension does not count.

    Args:
        role: "capture", "detector" or "aggregator".
        post_report: Queues a report for the supervisor's thread, from any thread.
    """

    def __init__(self, role: str, post_report: ReportCallback) -> None:
        self.role, self._post_report = role, post_report
        self.pid: int | None = None
        """The child process, if there is one."""
        self.is_running = self.is_stopping = False
        self.ready = self.was_ever_ready = self.busy = self.stalled = self.finished = False
        self.message = ""
        """The current fault, if it is known."""
        self.input_failure: control.InputFailure | None = None
        self.error: BaseException | None = None
        """What the source raised, for a node in this process."""
        self.last_progress: control.Progress | None = None
        self.failure_count = self.restart_count = self.pending_frame_count = 0
        self._previous_bad_messages = self._current_bad_messages = 0
        self._silent_s = self._restart_delay_s = 0.0

    @property
    def bad_messages(self) -> int:
        """The number of malformed messages that the node dropped, over all its restarts."""
        return self._previous_bad_messages + self._current_bad_messages

    @property
    def is_start_due(self) -> bool:
        """Whether the node should be started now."""
        return not self.is_running and self._restart_delay_s <= 0 and not self.finished

    @abstractmethod
    def start(self, config: control.NodeConfig) -> None:
        """Start the node, with `config` as its first command."""

    @abstractmethod
    def send_command(self, command: control.Command) -> None:
        """Send `command` without blocking, if the node is running."""

    @abstractmethod
    def advance_time(self, step_s: float) -> None:
        """Apply the timeouts after another `step_s` seconds."""

    @abstractmethod
    def terminate(self) -> None:
        """End a node that has been asked to stop, as far as that can be forced."""

    def stop(self) -> None:
        """Ask the node to exit. A Kinect whose process is killed may stay busy."""
        if self.is_running and not self.is_stopping:
            self.send_command(control.Stop())
            self.ready, self.is_stopping = False, True

    def handle_report(self, report: control.Report) -> None:
        """Update the state from `report`."""
        self._silent_s = 0.0
        if isinstance(report, control.Notice):
            return
        self.busy = isinstance(report, control.Heartbeat) and report.busy
        match report:
            case control.Progress():
                self.last_progress, self.message = report, ""
                self._current_bad_messages = report.bad_messages
            case control.Heartbeat():
                self.message = report.message or ("" if self.ready else self.message)
                self._current_bad_messages = max(self._current_bad_messages, report.bad_messages)
            case control.Ready():
                self.ready, self.was_ever_ready, self.message = not self.is_stopping, True, ""
            case control.InputFailure():
                self.input_failure = report
            case control.Finished():
                self.finished = True
        if self.busy or isinstance(report, control.Progress | control.Ready):
            self.pending_frame_count = 0

    def handle_exit(self, *, failed: bool) -> None:
        """Reset the state after the node has exited; `failed` if it was not asked to."""
        self.pid = None
        self.is_running = self.is_stopping = self.ready = self.busy = False
        self._previous_bad_messages, self._current_bad_messages = self.bad_messages, 0
        self.failure_count += failed
