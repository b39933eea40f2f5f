"""The aggregator node: receives every scan, and reports events."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from depthsign.detect.aggregation.aggregator import MAX_UNOBSERVED_S, Aggregator
from depthsign.stream.nodes.control import HEARTBEAT_INTERVAL_S, Heartbeat, Progress, Ready
from depthsign.stream.nodes.supervisor_client import SupervisorClient
from depthsign.stream.settings import Settings
from depthsign.stream.transport.sockets import Receiver, create_scan_receiver
from depthsign.stream.transport.wire import DecodedScan


def run_node(client: SupervisorClient) -> None:
    """Aggregate scans until the supervisor stops the node."""
    config = client.config
    with closing(create_scan_receiver(config.scans_endpoint, config.keys)) as receiver:
        client.send_message(Ready())
        clock = (lambda: 0.0) if config.source.unpaced else time.monotonic
        for report in aggregate_scans(receiver, lambda: client.settings, clock):
            client.send_message(report)
            if client.stopping.is_set():
                return


def aggregate_scans(
    receiver: Receiver[DecodedScan],
    get_settings: Callable[[], Settings],
    clock: Callable[[], float],
) -> Iterator[Progress | Heartbeat]:
    """Turn scans into events, indefinitely.

    Args:
        receiver: Supplies the scans.
        get_settings: Returns the current settings.
        clock: Seconds, for ending events while no scan arrives.

    Yields:
        A report for each scan, and for each `HEARTBEAT_INTERVAL_S` without one.
    """
    aggregator = Aggregator()
    last, last_received_s = Progress(-1, 0.0, 0.0), clock()
    while True:
        received = receiver.receive(HEARTBEAT_INTERVAL_S)
        settings = get_settings()
        aggregator.hold, aggregator.release = settings.hold, settings.release
        aggregator.area = settings.area
        if not received:
            # A gap that the aggregator would bridge at the next frame must not end events here.
            ended = aggregator.advance(last.time + clock() - last_received_s - MAX_UNOBSERVED_S)
            # They get the last frame's time, because a delayed recording resumes from there.
            ended = [replace(event, time=last.time) for event in ended]
            yield Heartbeat(bad_messages=receiver.bad_messages, events=ended)
            continue
        scan, frame, depth_grid = received
        if frame.number <= last.number or scan.detector_id != last.detector_id:
            # A sender restarted. These ends carry the previous detector's person ids.
            yield Heartbeat(bad_messages=receiver.bad_messages, events=aggregator.close())
        last = Progress(
            frame.number,
            frame.time,
            scan.header.captured_s,
            receiver.bad_messages,
            events=aggregator.update(scan.detections, frame, depth_grid),
            people=scan.people,
            detector_id=scan.detector_id,
        )
        last_received_s = clock()
        yield last
