"""Pointer events as TUIO 1.1 cursors (the profile /tuio/2Dcur)."""

import itertools
import math
import socket
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from depthsign.detect.detection import Event
from depthsign.stream.output import Output
from depthsign.stream.outputs.osc_sender import OscSender, build_message

PROFILE = "/tuio/2Dcur"
REPEAT_INTERVAL_S = 0.2
REDUNDANT_SEQUENCE_NUMBER = -1
MAX_CURSORS_PER_BUNDLE = 16
"""Keeps a bundle within one Ethernet packet."""


class _Cursor(NamedTuple):
    """After `time_s`, the arguments of a `set` message. Lengths are fractions of an axis."""

    time_s: float
    x: float
    y: float
    velocity_x: float = 0.0
    velocity_y: float = 0.0
    acceleration: float = 0.0


class TuioOutput(Output):
    """A cursor is alive while its pointer event is open. Its session id is the event's id.

    Args:
        target: HOST:PORT. TUIO clients listen on port 3333 by default.
        on_notice: Called once if the host is unknown.
    """

    def __init__(self, target: str, on_notice: Callable[[str], None] = lambda text: None) -> None:
        self._sender = OscSender("--tuio", target, on_notice)
        self._source_name = f"depthsign@{socket.gethostname()}"
        self._cursors: dict[int, _Cursor] = {}
        self._sequence_numbers = itertools.count(1)
        self._repeated_s = -REPEAT_INTERVAL_S

    def event(self, camera: int, event: Event) -> None:
        if event.event == "end":
            if self._cursors.pop(event.id, None):
                self._send_bundle([], next(self._sequence_numbers))
        elif event.pointer:
            cursor = _Cursor(event.time, *event.pointer)
            self._cursors[event.id] = _add_motion(cursor, self._cursors.get(event.id))
            self._send_bundle([event.id], next(self._sequence_numbers))

    def on_tick(self) -> None:
        if time.monotonic() - self._repeated_s >= REPEAT_INTERVAL_S:
            self._repeated_s = time.monotonic()
            batches = itertools.batched(self._cursors, MAX_CURSORS_PER_BUNDLE, strict=False)
            for session_ids in list(batches) or [()]:
                self._send_bundle(session_ids, REDUNDANT_SEQUENCE_NUMBER)

    def close(self) -> None:
        self._sender.close()

    def _send_bundle(self, session_ids: Iterable[int], sequence_number: int) -> None:
        if sequence_number > 0:  # an int32, which 20 pointers would overflow in six weeks
            sequence_number = (sequence_number - 1) % (2**31 - 1) + 1
        self._sender.send_bundle(
            [
                build_message(PROFILE, "ss", ["source", self._source_name]),
                build_message(PROFILE, "s" + "i" * len(self._cursors), ["alive", *self._cursors]),
                *(
                    build_message(PROFILE, "sifffff", ["set", key, *self._cursors[key][1:]])
                    for key in session_ids
                ),
                build_message(PROFILE, "si", ["fseq", sequence_number]),
            ]
        )


def _add_motion(cursor: _Cursor, previous: _Cursor | None) -> _Cursor:
    """Add the velocity, and the change of speed per second, as the specification defines them."""
    if previous is None or (step_s := cursor.time_s - previous.time_s) <= 0:
        return cursor
    velocity = (cursor.x - previous.x) / step_s, (cursor.y - previous.y) / step_s
    speed_change = math.hypot(*velocity) - math.hypot(previous.velocity_x, previous.velocity_y)
    return _Cursor(cursor.time_s, cursor.x, cursor.y, *velocity, speed_change / step_s)
