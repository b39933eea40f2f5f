"""One source's capture, detector and aggregator nodes, and the policy for their failures."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.nodes import control
from depthsign.stream.nodes.capture_thread import CaptureThread
from depthsign.stream.nodes.child_process import ChildProcess
from depthsign.stream.nodes.event_registry import EventRegistry
from depthsign.stream.nodes.frame_subscriber import FrameSubscriber
from depthsign.stream.nodes.node import Node, NodeExit, ReportCallback
from depthsign.stream.output import Health, Output
from depthsign.stream.settings import Settings

MAX_START_ATTEMPTS = 3
"""The limit for a node that has never been ready."""
LAST_FRAME_TIMEOUT_S = 3.0
"""How long the end of a recording waits for a frame that a restart may have lost."""
MAX_SUBSCRIBER_LAG_FRAMES = 20
"""With flow control, capture waits for a frame subscriber that lags by more than this."""


class ChildStartError(RuntimeError):
    """The nodes cannot be made to work, for a reason other than the user's input."""


class SourcePipeline:
    """Starts, monitors and restarts the nodes of one source. Used on the supervisor's thread.

    Args:
        camera: The source's index.
        config: The nodes' configuration. With no models there is only a capture node.
        registry: Assigns the public ids.
        post_report: Queues a report for `handle_report`, from any thread.
        output: Receives events and notices.
        frames: If given, these are captured on a thread, instead of `config.source` in a process.
    """

    def __init__(
        self,
        camera: int,
        config: control.NodeConfig,
        registry: EventRegistry,
        post_report: ReportCallback,
        output: Output,
        frames: Iterable[Frame] | None = None,
    ) -> None:
        self._camera, self._config, self._registry, self._output = camera, config, registry, output
        self._source = config.source
        self._capture: Node = (
            ChildProcess("capture", post_report)
            if frames is None
            else CaptureThread(frames, post_report)
        )
        roles = ("detector", "aggregator") if config.models else ()
        self.nodes: list[Node] = [self._capture, *(ChildProcess(r, post_report) for r in roles)]
        self.subscribers: list[FrameSubscriber] = []
        self.error: BaseException | None = None
        self.done = False
        self._has_flow_control = config.source.unpaced or frames is not None
        self._is_permit_due, self._may_play = True, False
        self._draining_s = 0.0
        self._last_notice, self._has_reported_fault = "", False
        self._frame_count = self._skipped_count = 0
        self._capture_times_s: deque[float] = deque(maxlen=30)
        self._latencies: deque[tuple[float, float]] = deque(maxlen=120)
        """The `perf_counter` time and the latency in ms of the latest frames."""

    @property
    def is_starting(self) -> bool:
        """Whether the first start, which may compile, is still in progress."""
        return not self.done and not all(node.was_ever_ready for node in self.nodes[1:])

    def update_settings(self, settings: Settings) -> None:
        """Send `settings` to the nodes, and keep them for restarts."""
        self._config = msgspec.structs.replace(self._config, settings=settings)
        for node in self.nodes:
            node.send_command(control.SettingsUpdate(settings))

    def advance_time(self, step_s: float, *, may_compile: bool, may_play: bool) -> None:
        """Apply timeouts, start the nodes that are due, and let frames flow once all are ready.

        Args:
            step_s: Seconds since the last call.
            may_compile: Whether the detector may be started.
            may_play: Whether the other sources are ready.
        """
        self._may_play = may_play
        for node in self.nodes:
            node.advance_time(step_s)
            if node.is_start_due and not self.done and (may_compile or node.role != "detector"):
                node.start(msgspec.structs.replace(self._config, resume=self._find_last_frame()))
        if self._capture.finished and not self.done:
            self._drain_nodes(step_s)
        else:
            self._grant_permit()

    def handle_report(self, node: Node, report: control.Report | NodeExit) -> None:
        """Process one `report` from `node`."""
        if isinstance(report, NodeExit):
            self._handle_exit(node, report)
            return
        previous_number = _get_frame_number(node)
        node.handle_report(report)
        match report:
            case control.Progress():
                self._handle_progress(node, report, previous_number)
            case control.Heartbeat():
                self._emit_events(node, report)
                self._emit_notice(report.message)
            case control.Ready():
                self._is_permit_due = True
            case control.Notice():
                self._emit_notice(report.text)

    def stop(self) -> None:
        """Ask every node to exit."""
        self.done = True
        for node in self.nodes:
            node.stop()

    def end_open_events(self) -> None:
        """End the events of an aggregator that has exited."""
        for event in self._registry.end_open_events():
            self._output.event(self._camera, event)

    def get_fault_message(self) -> str:
        """Return why frames are not being scanned, or "" if they are."""
        if self.done:
            return "stopped"
        for node in self.nodes:
            if node.message:
                return node.message
        return "" if all(node.ready for node in self.nodes) else "starting"

    def get_health(self, dropped_events: int) -> Health:
        """Return the current status, with the outputs' count of `dropped_events`."""
        since_s, message = time.perf_counter() - 1, self.get_fault_message()
        times_s = [time_s for time_s in self._capture_times_s if time_s > since_s - 1]
        is_flowing = len(times_s) > 1 and times_s[-1] > max(since_s, times_s[0])
        latency_ms = max((ms for time_s, ms in self._latencies if time_s > since_s), default=None)
        return Health(
            source=self._source.name,
            camera=self._camera,
            ok=not message,
            message=message,
            fps=round((len(times_s) - 1) / (times_s[-1] - times_s[0]), 1) if is_flowing else 0.0,
            frames=self._frame_count,
            skipped=self._skipped_count,
            latency_ms=latency_ms and round(latency_ms, 1),
            restarts=sum(node.restart_count for node in self.nodes),
            bad_messages=sum(node.bad_messages for node in self.nodes),
            dropped_events=dropped_events,
        )

    def _grant_permit(self) -> None:
        if not self._is_permit_due or not self._may_play:
            return
        required_nodes = self.nodes
        if self._has_flow_control:
            oldest_number = _get_frame_number(self._capture) - MAX_SUBSCRIBER_LAG_FRAMES
            if any(_get_frame_number(each) < oldest_number for each in self.subscribers):
                return
        elif self._capture.last_progress:  # a reconnected camera does not wait for the others
            required_nodes = [self._capture]
        if all(node.ready for node in required_nodes):
            self._is_permit_due = False
            self._capture.send_command(control.SendPermit())

    def _drain_nodes(self, step_s: float) -> None:
        """Stop once the last frame of a finished source has been processed."""
        self.error = self.error or self._capture.error
        self._draining_s += step_s * all(node.ready and not node.busy for node in self.nodes[1:])
        last_number = _get_frame_number(self.nodes[-1])
        if last_number >= _get_frame_number(self._capture):
            self.stop()
        elif self._draining_s > LAST_FRAME_TIMEOUT_S:
            if last_number < 0 and not self.error:
                self.error = ChildStartError(
                    f"{self._source.name}: none of its {self._frame_count} frames was scanned"
                )
            self.stop()

    def _find_last_frame(self) -> control.Progress | None:
        # A capture process may have sent a frame and died before reporting it.
        consumers: list[Node | FrameSubscriber] = [*self.nodes, *self.subscribers]
        last = max(consumers, key=_get_frame_number).last_progress
        return last and control.Progress(last.number, last.time, last.captured_s)

    def _handle_progress(self, node: Node, report: control.Progress, previous_number: int) -> None:
        if node is self._capture:
            self._frame_count += 1
            self._capture_times_s.append(report.captured_s)
        elif node.role == "detector":
            self._skipped_count += max(report.number - previous_number - 1, 0)
            self._output.on_scan(self._camera, report.number, report.time, report.detections)
        else:
            self._registry.record_frame(report.number, report.time, report.detector_id)
            self._emit_events(node, report)
            people = [replace(p, id=self._registry.map_person_id(p.id)) for p in report.people]
            self._output.on_people(self._camera, people)
        if node is not self.nodes[-1]:
            self.nodes[self.nodes.index(node) + 1].pending_frame_count += 1
            return
        now_s = time.perf_counter()
        self._latencies.append((now_s, 1000 * (now_s - report.captured_s)))
        self._is_permit_due |= self._has_flow_control
        self._grant_permit()
        if self._has_reported_fault and not self.get_fault_message():
            self._has_reported_fault = False
            self._emit_notice(f"{self._source.name}: working again")

    def _emit_events(self, node: Node, report: control.Progress | control.Heartbeat) -> None:
        for event in report.events:
            progress = node.last_progress
            latency_ms = 1000 * (time.perf_counter() - progress.captured_s) if progress else None
            self._output.event(self._camera, self._registry.register_event(event, latency_ms))

    def _emit_notice(self, text: str) -> None:
        """Repeats are suppressed, so that a camera that stays unplugged is reported once."""
        if text and text != self._last_notice:
            self._last_notice = text
            self._output.on_notice(text)

    def _handle_exit(self, node: Node, node_exit: NodeExit) -> None:
        if node.role == "aggregator":
            self.end_open_events()
        failed = not self.done and not node.finished
        node.handle_exit(failed=failed)
        if not failed:
            return
        failure = node.input_failure
        is_camera = node is self._capture and self._source.is_live
        node.message = self._describe_failure(node, node_exit, is_camera)

        keeps_waiting = is_camera and self._source.wait and (not failure or failure.is_transient)
        may_give_up = not node.was_ever_ready and not keeps_waiting
        if failure and node is self._capture and not is_camera:
            # The frames before a damaged one are still processed.
            self.error, node.finished = InputError(node.message), True
        elif may_give_up and (failure or (is_camera and node.stalled)):
            self.error = InputError(node.message)
            self.stop()
        elif may_give_up and node.failure_count >= MAX_START_ATTEMPTS:
            self.error = ChildStartError(node.message)
            self.stop()
        else:
            self._has_reported_fault = True
            action = "waiting for it" if is_camera else "restarting it"
            self._emit_notice(f"{node.message}; {action}")

    def _describe_failure(self, node: Node, node_exit: NodeExit, is_camera: bool) -> str:
        name = self._source.name
        if node.input_failure:
            return node.input_failure.text
        if node.stalled and is_camera:
            return f"{name}: no frames; check its cables, or run `depthsign doctor {name}`"
        if node.stalled:
            return f"{name}: the {node.role} stopped making progress"
        cause = ": ".join(filter(None, (f"status {node_exit.status}", node_exit.last_stderr_line)))
        return f"{name}: the {node.role} died ({cause})"


def _get_frame_number(consumer: Node | FrameSubscriber) -> int:
    return consumer.last_progress.number if consumer.last_progress else -1
