"""The interface through which the supervisor delivers events, health, frames and people."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from depthsign.detect.detection import Detection, Event
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person

TICK_INTERVAL_S = 0.05


@dataclass(frozen=True, slots=True)
class Health:
    """The status of one source. Counts are totals for the run. Field names are published keys."""

    source: str
    camera: int
    """The source's index on the command line."""
    ok: bool
    """Whether frames are arriving and being scanned."""
    message: str
    """The fault; empty when `ok`."""
    fps: float
    frames: int
    skipped: int
    """Frames that the detector skipped to take a newer one."""
    latency_ms: float | None
    """From capture to the aggregator's report: the maximum over the last second."""
    restarts: int
    bad_messages: int
    dropped_events: int
    """Events that stalled readers lost, for all sources together."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `--publish` sends."""
        return asdict(self)


class Output:
    """Base class of event sinks. Every method does nothing until it is overridden.

    `camera` is the source's index on the command line. All methods except `on_frame` are called
    on the supervisor's thread, and must not block.
    """

    requires_frames = False
    requires_scans = False
    requires_people = False
    """Makes the detector track everyone, whatever the model."""
    dropped_events = 0

    def event(self, camera: int, event: Event) -> None:
        """Receive an event. Ids are unique in the run, and each start gets exactly one end."""

    def on_health(self, sources: list[Health]) -> None:
        """Receive each source's status: once a second, and when an `ok` or `message` changes."""

    def on_notice(self, text: str) -> None:
        """Receive one line for the user, such as a restart, a lost camera or a full disk."""

    def on_tick(self) -> None:
        """Do periodic work, about every `TICK_INTERVAL_S`."""

    def on_scan(self, camera: int, number: int, time: float, detections: list[Detection]) -> None:
        """If `requires_scans`, receive each scanned frame's boxes, also those below threshold."""

    def on_people(self, camera: int, people: list[Person]) -> None:
        """If `requires_people`, receive each scanned frame's people, with the events' ids."""

    def on_frame(self, camera: int, frame: Frame) -> None:
        """If `requires_frames`, receive every frame, after rotation and mirroring.

        This runs on one thread per output and source, so a slow output delays only itself.
        """

    def close(self) -> None:
        """Release resources, after the last end event."""


class OutputGroup(Output, list[Output]):
    """Forwards each call to its members, except `on_frame`: each has its own subscriber."""

    def event(self, camera: int, event: Event) -> None:
        for output in self:
            output.event(camera, event)

    def on_health(self, sources: list[Health]) -> None:
        for output in self:
            output.on_health(sources)

    def on_notice(self, text: str) -> None:
        for output in self:
            output.on_notice(text)

    def on_tick(self) -> None:
        for output in self:
            output.on_tick()

    def on_scan(self, camera: int, number: int, time: float, detections: list[Detection]) -> None:
        for output in self:
            if output.requires_scans:
                output.on_scan(camera, number, time, detections)

    def on_people(self, camera: int, people: list[Person]) -> None:
        for output in self:
            if output.requires_people:
                output.on_people(camera, people)

    def close(self) -> None:
        """Close every member, last first, even if one raises."""
        with ExitStack() as stack:
            for output in self:
                stack.callback(output.close)


class LoggingOutput(Output):
    """Sends notices to the logger `depthsign`."""

    def on_notice(self, text: str) -> None:
        logging.getLogger("depthsign").warning("%s", text)
