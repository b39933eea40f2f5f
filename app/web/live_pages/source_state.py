"""The state of one source that a live page displays. Its size is bounded."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from depthsign.detect.detection import Detection, Event
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person
from depthsign.stream.output import Health

TRACE_ROW_COUNT = 900
LOG_ROW_COUNT = 100


class RowHistory:
    """The latest `capacity` rows of a sequence that each client reads at its own rate."""

    def __init__(self, capacity: int) -> None:
        self.total_count = 0
        self._rows: deque[Any] = deque(maxlen=capacity)

    def add_row(self, row: Any) -> None:
        """Append `row`, and evict the oldest row if the history is full."""
        self.total_count += 1
        self._rows.append(row)

    def get_rows_since(self, total_count: int) -> list[Any]:
        """Return the retained rows added since `self.total_count` had this value, oldest first."""
        return list(itertools.islice(reversed(self._rows), self.total_count - total_count))[::-1]


@dataclass(eq=False)
class SourceState:
    """A source's latest frame and results, and a short history of scores and events."""

    shapes: list[tuple[str, str]]
    """The (label, shape) pairs that are detected."""
    frame: Frame | None = None
    health: Health | None = None
    people: list[Person] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    open_events: dict[int, Event] = field(default_factory=dict)
    trace: RowHistory = field(default_factory=lambda: RowHistory(TRACE_ROW_COUNT))
    """Rows of the time in seconds, then the best score of each of `shapes`."""
    log: RowHistory = field(default_factory=lambda: RowHistory(LOG_ROW_COUNT))
    """Start and end events."""

    def add_scan(self, time_s: float, detections: list[Detection]) -> None:
        """Record the `detections` of the frame at `time_s`, including those below threshold."""
        self.detections = detections
        best_scores = dict.fromkeys(self.shapes, 0.0)
        for detection in detections:
            key = detection.label, detection.shape
            best_scores[key] = max(best_scores[key], detection.score)
        self.trace.add_row([round(time_s, 3), *(round(best_scores[key], 3) for key in self.shapes)])

    def add_event(self, event: Event) -> None:
        """Record a start, update or end."""
        self.open_events[event.id] = event
        if event.event != "update":
            self.log.add_row(event)
        if event.event == "end":
            del self.open_events[event.id]
