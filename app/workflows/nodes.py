"""Each of the three nodes without a supervisor, as `depthsign node` runs them."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from depthsign import options
from depthsign.detect.detector import Detector
from depthsign.stream.frame_iterator import iterate_live_frames
from depthsign.stream.nodes.aggregator_node import aggregate_scans
from depthsign.stream.nodes.compilation import COMPILING_MESSAGE, register_first_compile_callback
from depthsign.stream.nodes.control import HEARTBEAT_INTERVAL_S, Progress
from depthsign.stream.nodes.detector_node import scan_frames, warm_up_detector
from depthsign.stream.nodes.event_registry import EventRegistry
from depthsign.stream.settings import Settings
from depthsign.stream.signals import handle_stop_signals
from depthsign.stream.source import is_live_source
from depthsign.stream.transport import wire
from depthsign.stream.transport.endpoints import get_default_endpoint
from depthsign.stream.transport.sockets import (
    Receiver,
    Sender,
    create_frame_receiver,
    create_scan_receiver,
)
from depthsign.terminal.console import ConsoleOutput
from depthsign.terminal.formatting import print_notice


def run_capture(source: str, values: Mapping[str, Any]) -> None:
    """Send frames until the source ends or a signal arrives.

    Args:
        source: A camera name or a recording.
        values: The command's parsed parameters.
    """
    source_options = options.select_source_options(values) | {"unpaced": False}
    needs_receiver = not is_live_source(source)
    with (
        closing(Sender(*_select_endpoint(values, "to", "frames"))) as sender,
        closing(iterate_live_frames(source, **source_options)) as frames,
        suppress(KeyboardInterrupt),
        handle_stop_signals(_raise_interrupt),
    ):
        for frame in frames:
            if needs_receiver and not sender.wait_for_subscribers(1, HEARTBEAT_INTERVAL_S):
                print_notice(f"{source} will play when a receiver connects")
                while not sender.wait_for_subscribers(1, HEARTBEAT_INTERVAL_S):
                    pass
            sender.send(wire.encode_frame(frame, time.perf_counter()))


def run_detector(values: Mapping[str, Any]) -> None:
    """Scan frames until a signal arrives. `values` are the command's parsed parameters."""
    with closing(Sender(*_select_endpoint(values, "to", "scans"))) as sender:
        endpoint, keys = _select_endpoint(values, "from_", "frames")
        register_first_compile_callback(lambda: print_notice(COMPILING_MESSAGE))
        detector = Detector(**options.detector.select_values(values))
        warm_up_detector(detector)
        tuning = detector.tuning
        with (
            closing(create_frame_receiver(endpoint, keys)) as receiver,
            handle_stop_signals() as is_interrupted,
        ):
            monitor = _ReceiverMonitor(receiver, print_notice)
            for _ in scan_frames(detector, receiver, sender, lambda: tuning):
                monitor.report_changes()
                if is_interrupted():
                    break


def run_aggregator(values: Mapping[str, Any]) -> None:
    """Print events until a signal arrives. `values` are the command's parsed parameters."""
    settings, registry = Settings(**options.aggregator.select_values(values)), EventRegistry()
    output_closed = threading.Event()
    with (
        closing(create_scan_receiver(*_select_endpoint(values, "from_", "scans"))) as receiver,
        handle_stop_signals() as is_interrupted,
    ):
        console = ConsoleOutput(output_closed.set)
        monitor = _ReceiverMonitor(receiver, console.on_notice)
        for report in aggregate_scans(receiver, lambda: settings, time.monotonic):
            if isinstance(report, Progress):
                registry.record_frame(report.number, report.time, report.detector_id)
            for event in report.events:
                console.event(0, registry.register_event(event))
            monitor.report_changes()
            if output_closed.is_set() or is_interrupted():
                break
        for event in registry.end_open_events():
            console.event(0, event)
        console.flush_and_close(is_interrupted)


class _ReceiverMonitor:
    """Reports when a receiver falls silent, and whenever its count of bad messages doubles."""

    def __init__(self, receiver: Receiver[Any], on_notice: Callable[[str], None]) -> None:
        self._receiver, self._on_notice = receiver, on_notice
        self._last_fault, self._reported_count = "", 0

    def report_changes(self) -> None:
        fault, count = self._receiver.describe_silence(), self._receiver.bad_messages
        if fault and fault != self._last_fault:
            self._on_notice(fault)
        self._last_fault = fault
        if count >= max(2 * self._reported_count, 1):
            self._reported_count = count
            self._on_notice(f"{self._receiver.endpoint}: malformed messages dropped: {count}")


def _select_endpoint(
    values: Mapping[str, Any], option_name: str, channel: str
) -> tuple[str, Path | None]:
    """--keys applies only to a given endpoint; the default ones are already private."""
    if values[option_name]:
        return values[option_name], values["keys"]
    return get_default_endpoint(Path(click.get_app_dir("depthsign")), channel)


def _raise_interrupt() -> None:
    raise KeyboardInterrupt
