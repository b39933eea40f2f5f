"""Events as Open Sound Control messages. docs/events.md lists the addresses."""

import time
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote

from depthsign.detect.detection import Event
from depthsign.stream.output import Health, Output
from depthsign.stream.outputs.osc_sender import OscSender, build_message

REPEAT_INTERVAL_S = 0.2
HAND_CODES = {None: 0, "left": 1, "right": 2, "both": 3}


class OscOutput(Output):
    """Sends each event, and repeats the current state so that a lost packet is corrected.

    Args:
        target: HOST:PORT.
        sources: The sources' names.
        labels: Every label that the models can report.
        on_notice: Called once if the host is unknown.
    """

    def __init__(
        self,
        target: str,
        sources: Sequence[str],
        labels: Iterable[str],
        on_notice: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._sender = OscSender("--osc", target, on_notice)
        self._active_counts = dict.fromkeys(labels, 0)
        self._ok_flags = [0] * len(sources)
        self._state_sent_s = -REPEAT_INTERVAL_S

    def event(self, camera: int, event: Event) -> None:
        if event.person is not None and event.event != "end":
            self._send_person_fields(camera, event.person, event)
        location = *event.centre, *(event.position or (0, 0, 0)), *(event.cell or (-1, -1))
        arguments = camera, event.id, *location, event.score
        self._send_message(event.label, event.event, "iifffffiif", arguments)
        if event.event != "update":
            self._active_counts[event.label] += 1 if event.event == "start" else -1
            self._send_state()

    def on_health(self, sources: list[Health]) -> None:
        self._ok_flags = [int(health.ok) for health in sources]

    def on_tick(self) -> None:
        if time.monotonic() - self._state_sent_s >= REPEAT_INTERVAL_S:
            self._send_state()

    def close(self) -> None:
        self._ok_flags = [0] * len(self._ok_flags)
        self._send_state()
        self._sender.close()

    def _send_person_fields(self, camera: int, person: int, event: Event) -> None:
        """These precede the event's own message, so that its handler can read them."""

        def send_fields(method: str, type_tags: str, values: Iterable[float]) -> None:
            arguments = camera, event.id, person, *values
            self._send_message(event.label, method, "iii" + type_tags, arguments)

        send_fields("person", "i", [HAND_CODES[event.hand]])
        if event.world:
            send_fields("world", "fff", event.world)
        if event.pointer:
            send_fields("xy", "ffi", [*event.pointer, int(bool(event.pressed))])
        for name, keypoint in (event.keypoints or {}).items():
            send_fields(f"keypoints/{name}", "ffff", keypoint)

    def _send_state(self) -> None:
        self._state_sent_s = time.monotonic()
        for label, count in self._active_counts.items():
            self._send_message(label, "active", "i", [count])
        self._send_message("camera", "ok", "i" * len(self._ok_flags), self._ok_flags)

    def _send_message(
        self, label: str, method: str, type_tags: str, arguments: Iterable[float]
    ) -> None:
        self._sender.send_message(
            build_message(format_address(label, method), type_tags, arguments)
        )


def format_address(label: str, method: str) -> str:
    """Return /depthsign/LABEL/METHOD, with OSC's path and pattern characters escaped in `label`."""
    return f"/depthsign/{quote(label.replace(' ', '_'), safe='')}/{method}"
