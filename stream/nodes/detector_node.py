"""The detector node: receives the newest frame, and sends its scan."""

import gc
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from depthsign.detect.aggregation.occlusion import sample_depth_grid
from depthsign.detect.detector import Detector
from depthsign.detect.frame import Frame
from depthsign.detect.model import load_model
from depthsign.detect.tuning import Tuning
from depthsign.stream.nodes.compilation import COMPILING_MESSAGE, register_compile_callback
from depthsign.stream.nodes.control import (
    HEARTBEAT_INTERVAL_S,
    MAX_BUSY_S,
    Heartbeat,
    Progress,
    Ready,
)
from depthsign.stream.nodes.supervisor_client import SupervisorClient
from depthsign.stream.transport import wire
from depthsign.stream.transport.sockets import Receiver, Sender, create_frame_receiver

MIN_REPORTED_SCORE = 0.05
"""The threshold for `Output.on_scan`."""


def run_node(client: SupervisorClient) -> None:
    """Scan frames until the supervisor stops the node."""
    config = client.config
    register_compile_callback(lambda: client.report_busy(COMPILING_MESSAGE))
    models = [replace(load_model(path), name=name) for path, name in config.models.items()]
    tuning = client.settings.tuning
    detector = Detector(models, track_people=config.reports_people, **vars(tuning))
    warm_up_detector(detector)
    with (
        closing(Sender(config.scans_endpoint, config.keys)) as sender,
        closing(create_frame_receiver(config.frames_endpoint, config.keys)) as receiver,
    ):
        sender.wait_for_subscribers(1, MAX_BUSY_S)
        client.send_message(Ready())
        for report in scan_frames(
            detector, receiver, sender, lambda: client.settings.tuning, config.reports_scans
        ):
            client.send_message(report)
            if client.stopping.is_set():
                return


def warm_up_detector(detector: Detector) -> None:
    """Load the kernels and networks of `detector`, in a process that will only scan."""
    detector.warm_up()
    gc.freeze()  # a collection that traverses numba's objects takes longer than a frame


def scan_frames(
    detector: Detector,
    receiver: Receiver[tuple[wire.FrameHeader, Frame]],
    sender: Sender,
    get_tuning: Callable[[], Tuning],
    reports_scans: bool = False,
) -> Iterator[Progress | Heartbeat]:
    """Scan the newest frame and send the result, indefinitely.

    Args:
        detector: A detector for depth frames.
        receiver: Supplies the frames.
        sender: Publishes the scans.
        get_tuning: Returns the current tuning.
        reports_scans: Whether each `Progress` lists the detections down to `MIN_REPORTED_SCORE`.

    Yields:
        A report for each frame, and for each `HEARTBEAT_INTERVAL_S` without one.
    """
    detector_id, tuning = secrets.randbits(48), Tuning()
    while True:
        if not (received := receiver.receive_latest(HEARTBEAT_INTERVAL_S)):
            yield Heartbeat(bad_messages=receiver.bad_messages)
            continue
        if tuning is not get_tuning():
            tuning = get_tuning()
            detector.update_tuning(**vars(_lower_thresholds(tuning) if reports_scans else tuning))
        header, frame = received
        detections = detector.detect(frame)
        accepted = [d for d in detections if d.score >= tuning.get_threshold(d.label, d.shape)]
        people = detector.people if detector.track_people else []
        scan = wire.Scan(header, accepted, people, detector_id)
        sender.send(wire.encode_scan(scan, sample_depth_grid(frame)))
        reported = detections if reports_scans else []
        yield Progress(frame.number, frame.time, header.captured_s, receiver.bad_messages, reported)


def _lower_thresholds(tuning: Tuning) -> Tuning:
    min_score = min(MIN_REPORTED_SCORE, tuning.lowest_threshold)
    return replace(tuning, min_score=min_score, shape_scores={})
