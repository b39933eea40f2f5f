"""Public event and person ids, and the table of open events."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from depthsign.detect.detection import Event


class EventRegistry:
    """Assigns ids that are unique in a run, although each aggregator and tracker counts from 1.

    It outlives the aggregator, so it can end the events of one that has died.

    Args:
        source: Replaces each event's `source`; None keeps it.
        event_ids: The id counter, if several registries share one.
        camera: This registry's index among those that are used concurrently.
        camera_count: Their number. Person ids are interleaved among them.
    """

    def __init__(
        self,
        source: str | None = None,
        event_ids: Iterator[int] | None = None,
        camera: int = 0,
        camera_count: int = 1,
    ) -> None:
        self._source, self._event_ids = source, event_ids or itertools.count(1)
        self._camera, self._camera_count = camera, camera_count
        self._open_events: dict[int, Event] = {}
        self._frame_number, self._time, self._detector_id = 0, 0.0, 0
        self._person_offset = self._person_count = 0

    def begin_sequence(self) -> None:
        """Note that the person ids that follow come from a new tracker."""
        self._person_offset = self._person_count

    def record_frame(self, number: int, time: float, detector_id: int) -> None:
        """Note the aggregator's latest frame, before its events are registered.

        Args:
            number: The frame's number.
            time: The frame's time in seconds.
            detector_id: A change begins a new sequence.
        """
        if detector_id != self._detector_id:
            self.begin_sequence()
        self._frame_number, self._time, self._detector_id = number, time, detector_id

    def map_person_id(self, tracker_id: int) -> int:
        """Return the public id for the current tracker's person `tracker_id`."""
        number = self._person_offset + tracker_id
        self._person_count = max(self._person_count, number)
        return (number - 1) * self._camera_count + self._camera + 1

    def register_event(self, event: Event, latency_ms: float | None = None) -> Event:
        """Track an aggregator's event.

        Args:
            event: The event. Its start must have been registered before.
            latency_ms: The time since its frame was captured.

        Returns:
            The event with its public ids.
        """
        is_start = event.event == "start"
        public_event = replace(
            event,
            id=next(self._event_ids) if is_start else self._open_events[event.id].id,
            source=event.source if self._source is None else self._source,
            latency_ms=latency_ms,
            person=event.person and self.map_person_id(event.person),
        )
        self._open_events[event.id] = public_event
        if event.event == "end":
            del self._open_events[event.id]
        return public_event

    def end_open_events(self) -> list[Event]:
        """Return an end for each open event of an aggregator that will report nothing more."""
        ends = [
            replace(
                event,
                event="end",
                frame=self._frame_number,
                time=self._time,
                stamp_ns=event.stamp_ns and event.stamp_ns + round((self._time - event.time) * 1e9),
            )
            for event in self._open_events.values()
        ]
        self._open_events.clear()
        return ends
