"""The capture node: sends the frames of a camera, a recording, another machine or an iterable."""

import math
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.nodes.control import (
    HEARTBEAT_INTERVAL_S,
    MAX_BUSY_S,
    Finished,
    Heartbeat,
    Progress,
    Ready,
)
from depthsign.stream.nodes.supervisor_client import SupervisorClient
from depthsign.stream.recording.playback import (
    NOMINAL_STEP_S,
    PlaybackClock,
    Timeline,
    read_playback_frames,
)
from depthsign.stream.transport import wire
from depthsign.stream.transport.sockets import Sender, create_frame_receiver

RESUBSCRIBE_TIMEOUT_S = 1.0
"""How long a restarted node waits for its subscribers before it sends frames."""


def run_node(client: SupervisorClient) -> None:
    """Send the frames of `client.config.source` until the supervisor stops the node."""
    with closing(CaptureNode(client)) as node:
        node.send_source()


class CaptureNode:
    """Orients and publishes frames, and reports each one to the supervisor."""

    def __init__(self, client: SupervisorClient) -> None:
        self._client, self._source = client, client.config.source
        self._sender = Sender(client.config.frames_endpoint, client.config.keys)
        resume = client.config.resume
        self._resume_after = (resume.number, resume.time) if resume else None
        self._timeline = Timeline(*self._resume_after or ())
        self._last_captured_s = resume.captured_s if resume else 0.0
        self._is_ready = self._has_subscribers = False
        self._bad_messages = 0

    def send_source(self) -> None:
        """Send the frames of the configured source."""
        if not self._source.is_live:
            self._play_recording()
            return
        self._client.send_message(Heartbeat())  # no longer busy: the first frame has a timeout
        if self._source.name.startswith("kinect"):
            from depthsign.stream.cameras.kinect import stream_kinect

            stream_kinect(self._source, self._deliver_frame)
        elif self._source.name.startswith("realsense"):
            from depthsign.stream.cameras.realsense import stream_realsense

            stream_realsense(self._source, self._deliver_frame)
        else:
            self._relay_frames()

    def send_iterable(self, frames: Iterable[Frame]) -> None:
        """Send `frames` until they end or the node stops.

        The next frame is requested when the last has been processed or when it is due by the
        frames' own clock, whichever is first. So a camera is never delayed, and an iterable that
        is faster than real time loses no frame.
        """
        if not self._wait_for_permit():
            return
        origin_s = None
        for frame in frames:
            captured_s = time.perf_counter()
            if not isinstance(frame, Frame):
                raise InputError(
                    f"the source must yield depthsign.Frame objects, got {type(frame).__name__}; "
                    "wrap each array as Frame(depth_mm, focal, time)"
                )
            self._client.send_permit.clear()
            frame = self._renumber_frame(frame, frame.source or self._source.name, captured_s)
            self._send_frame(frame, captured_s)
            origin_s = origin_s or captured_s
            due_s = math.inf if self._source.unpaced else origin_s + frame.time + NOMINAL_STEP_S
            if not self._wait_for_permit(due_s):
                return

    def finish_source(self) -> None:
        """Report the end, and keep the socket open for receivers until the node is stopped."""
        self._client.send_message(Finished())
        self._client.stopping.wait()

    def close(self) -> None:
        """Close the socket."""
        self._sender.close()

    def _play_recording(self) -> None:
        client, clock = self._client, PlaybackClock(self._client.config.phase)
        for frame in read_playback_frames(self._source, self._resume_after, client.report_busy):
            if not self._wait_for_permit():
                return
            if self._source.unpaced:
                client.send_permit.clear()
            else:
                while (delay_s := clock.compute_delay_s(frame)) > HEARTBEAT_INTERVAL_S:
                    if client.stopping.wait(HEARTBEAT_INTERVAL_S):
                        return
                    client.send_message(Heartbeat())
                time.sleep(max(delay_s, 0))
            self._send_frame(frame, time.perf_counter())
        self.finish_source()

    def _relay_frames(self) -> None:
        keys = Path(self._source.keys) if self._source.keys else None
        with closing(create_frame_receiver(self._source.name, keys)) as receiver:
            while not self._client.stopping.is_set():
                received = receiver.receive(HEARTBEAT_INTERVAL_S)
                self._bad_messages = receiver.bad_messages
                if received:
                    self._deliver_frame(received[1], time.perf_counter())
                else:
                    message = receiver.describe_silence()
                    self._client.send_message(Heartbeat(message, bad_messages=self._bad_messages))

    def _deliver_frame(self, frame: Frame, captured_s: float | None = None) -> bool:
        """Send a live frame, whose `time` is the default capture time. False means stop."""
        captured_s = captured_s or frame.time
        if self._poll_permit(0):
            self._send_frame(self._renumber_frame(frame, self._source.name, captured_s), captured_s)
        else:
            self._client.send_message(Heartbeat())
        return not self._client.stopping.is_set()

    def _renumber_frame(self, frame: Frame, name: str, captured_s: float) -> Frame:
        return self._timeline.append_frame(frame, name, captured_s - self._last_captured_s)

    def _wait_for_permit(self, deadline_s: float = math.inf) -> bool:
        """Wait for a permit or until `deadline_s` of `perf_counter`. False means stop."""
        while not self._client.stopping.is_set():
            left_s = deadline_s - time.perf_counter()
            if left_s <= 0 or self._poll_permit(min(left_s, HEARTBEAT_INTERVAL_S)):
                break
            self._client.send_message(Heartbeat())
        return not self._client.stopping.is_set()

    def _poll_permit(self, timeout_s: float) -> bool:
        """Return whether a frame may be sent. The first call reports that the node is ready."""
        if not self._is_ready:
            self._is_ready = True
            self._client.send_message(Ready())
        if not self._client.send_permit.wait(timeout_s):
            return False
        if not self._has_subscribers:
            self._has_subscribers = True
            self._wait_for_subscribers()
        return True

    def _wait_for_subscribers(self) -> None:
        client = self._client
        client.report_busy()
        deadline_s = time.monotonic() + (
            RESUBSCRIBE_TIMEOUT_S if self._resume_after else MAX_BUSY_S
        )
        while time.monotonic() < deadline_s and not client.stopping.is_set():
            count = client.config.subscriber_count
            if self._sender.wait_for_subscribers(count, HEARTBEAT_INTERVAL_S):
                return

    def _send_frame(self, frame: Frame, captured_s: float) -> None:
        settings = self._client.settings
        frame = frame.apply_orientation(settings.rotate, settings.mirror)
        self._sender.send(wire.encode_frame(frame, captured_s))
        self._last_captured_s = captured_s
        self._client.send_message(
            Progress(frame.number, frame.time, captured_s, self._bad_messages)
        )
