"""Every frame of a camera, or of a recording at its own rate, as an iterator."""

import os
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

from depthsign.detect.frame import Frame
from depthsign.stream.output import TICK_INTERVAL_S, LoggingOutput, Output
from depthsign.stream.recording.playback import PlaybackClock, read_playback_frames
from depthsign.stream.source import Source
from depthsign.stream.supervisor import Supervisor


def iterate_live_frames(
    source: str | os.PathLike[str], *, rotate: int = 0, mirror: bool = False, **options: Any
) -> Generator[Frame]:
    """Read frames in real time.

    A camera is read by a supervised child process, which exits when the generator is closed. A
    consumer that lags a camera by a few seconds loses frames.

    Args:
        source: A camera name, a capture node's endpoint or a recording.
        rotate: Degrees clockwise.
        mirror: Whether to swap left and right.
        options: The fields of `Source`.

    Yields:
        Each frame, rotated and mirrored.
    """
    parsed_source = Source.from_options(source, options)
    if not parsed_source.is_live:
        clock = PlaybackClock()
        for frame in read_playback_frames(parsed_source):
            time.sleep(0 if parsed_source.unpaced else max(clock.compute_delay_s(frame), 0))
            yield frame.apply_orientation(rotate, mirror)
        return
    supervisor = Supervisor([source], models=[], rotate=rotate, mirror=mirror, **options)
    output = _FrameQueueOutput()
    supervisor.outputs += [output, LoggingOutput()]
    with supervisor.run_in_background():
        try:
            while not output.closed.is_set():
                with suppress(Empty):
                    yield output.frames.get(timeout=TICK_INTERVAL_S)
        finally:
            output.close()


class _FrameQueueOutput(Output):
    requires_frames = True

    def __init__(self) -> None:
        self.frames: Queue[Frame] = Queue(1)
        self.closed = threading.Event()

    def on_frame(self, camera: int, frame: Frame) -> None:
        while not self.closed.is_set():
            with suppress(Full):
                self.frames.put(frame, timeout=TICK_INTERVAL_S)
                return

    def close(self) -> None:
        self.closed.set()
