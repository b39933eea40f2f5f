"""Delivers every frame of one source to one output, on a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import closing

from depthsign.detect.frame import Frame
from depthsign.stream.nodes.control import Progress
from depthsign.stream.transport.keys import CurveKeys
from depthsign.stream.transport.sockets import create_frame_receiver

RECEIVE_TIMEOUT_S = 0.1
DRAIN_TIMEOUT_S = 10.0


class FrameSubscriber:
    """Subscribes to a capture node.

    Args:
        endpoint: The capture node's endpoint.
        keys: Its keys, if it has any.
        on_frame: Called with each frame.
        on_error: Called with an exception from `on_frame`, which ends the subscription.
    """

    def __init__(
        self,
        endpoint: str,
        keys: CurveKeys | None,
        on_frame: Callable[[Frame], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.last_progress: Progress | None = None
        """The last frame that `on_frame` has processed."""
        self._receiver = create_frame_receiver(endpoint, keys)
        self._on_frame, self._on_error = on_frame, on_error
        self._is_closing = False
        self._thread = threading.Thread(target=self._deliver_frames, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Deliver the frames that are still queued, after the sender has stopped."""
        self._is_closing = True
        self._thread.join(DRAIN_TIMEOUT_S)

    def _deliver_frames(self) -> None:
        with closing(self._receiver) as receiver:
            try:
                while (received := receiver.receive(RECEIVE_TIMEOUT_S)) or not self._is_closing:
                    if received:
                        header, frame = received
                        self._on_frame(frame)
                        self.last_progress = Progress(header.number, header.time, header.captured_s)
            except Exception as error:
                self._on_error(error)
