"""`follow` and `zone`: whose detections are reported."""

import math

from depthsign.detect.detection import Detection
from depthsign.detect.person import Person
from depthsign.detect.tuning import Tuning, Zone

TAKEOVER_MARGIN_M = 0.3
TAKEOVER_DELAY_S = 1.0
"""Someone takes control once they have been the margin nearer for this long."""
ABSENCE_TIMEOUT_S = 1.0
"""The followed person loses control once they have been out of view for this long."""


class PersonSelector:
    """Applies `Tuning.follow` and `Tuning.zone` to one sequence of frames."""

    def __init__(self) -> None:
        self._followed: Person | None = None
        self._last_seen_s = self._last_nearest_s = 0.0

    def select_detections(
        self, detections: list[Detection], people: list[Person], time_s: float, tuning: Tuning
    ) -> list[Detection]:
        """Filter one frame's detections.

        A detection without a tracked person is judged by its own position.

        Args:
            detections: The frame's detections.
            people: Everyone in the frame.
            time_s: The frame's time.
            tuning: Supplies `follow` and `zone`.

        Returns:
            The detections of the people who count.
        """
        people_by_id: dict[int | None, Person] = {person.id: person for person in people}
        if zone := tuning.zone:
            people = [person for person in people if _is_in_zone(person, zone)]
            detections = [
                detection
                for detection in detections
                if _is_in_zone(people_by_id.get(detection.person, detection), zone)
            ]
            if self._followed and self._followed.id in people_by_id.keys() - {p.id for p in people}:
                self._followed = None
        if tuning.follow == "all" or not (followed := self._update_followed(people, time_s)):
            return detections
        return [
            detection
            for detection in detections
            if detection.person == followed.id
            or (detection.person is None and _is_clearly_nearer(detection, followed))
        ]

    def _update_followed(self, people: list[Person], time_s: float) -> Person | None:
        followed = self._followed
        if visible := [person for person in people if followed and person.id == followed.id]:
            followed, self._last_seen_s = visible[0], time_s
        nearest = min(people, key=_compute_distance_m, default=None)
        if not (followed and nearest and _is_clearly_nearer(nearest, followed)):
            self._last_nearest_s = time_s
        if (
            not followed
            or abs(time_s - self._last_seen_s) > ABSENCE_TIMEOUT_S
            or abs(time_s - self._last_nearest_s) > TAKEOVER_DELAY_S
        ):
            followed, self._last_seen_s, self._last_nearest_s = nearest, time_s, time_s
        self._followed = followed
        return followed


def _get_floor_position(subject: Person | Detection) -> tuple[float, float]:
    """Return metres forward and left. While the floor is unknown, assume a level camera."""
    if subject.world:
        return subject.world[:2]
    assert subject.position is not None
    return subject.position[2], -subject.position[0]


def _compute_distance_m(subject: Person | Detection) -> float:
    return math.hypot(*_get_floor_position(subject))


def _is_clearly_nearer(subject: Person | Detection, other: Person) -> bool:
    return _compute_distance_m(subject) < _compute_distance_m(other) - TAKEOVER_MARGIN_M


def _is_in_zone(subject: Person | Detection, zone: Zone) -> bool:
    (x, y), (x0, y0, x1, y1) = _get_floor_position(subject), zone
    return min(x0, x1) <= x <= max(x0, x1) and min(y0, y1) <= y <= max(y0, y1)
