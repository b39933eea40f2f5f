"""The stateful step after the scan: tracking, body checks, keypoint models and selection."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from depthsign.detect.detection import Detection
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model
from depthsign.detect.people.confirmation import BodyConfirmer
from depthsign.detect.people.selection import PersonSelector
from depthsign.detect.person import Person
from depthsign.detect.tuning import DEFAULT_MIN_SCORE, Tuning

if TYPE_CHECKING:
    from depthsign.detect.body.tracker import Tracker
    from depthsign.detect.gestures.recognizer import GestureRecognizer

_IDLE_TIMEOUT_S = 60
"""Between candidates, people are followed only for this long after the last gesture."""
_MAX_REACH_M = 0.5
"""How far a signer may stand behind a template's gesture, and so beyond `Tuning.far`."""


class PersonStage:
    """Processes one sequence of frames in order. The body network loads on first use."""

    def __init__(self, models: list[Model]) -> None:
        self.people: list[Person] = []
        self._recognizers = [
            _create_recognizer(model) for model in models if model.kind == "keypoints"
        ]
        self._confirmer = BodyConfirmer([model for model in models if model.kind == "depth"])
        self._last_gesture_s = -math.inf
        self._selector = PersonSelector()
        self._tracker: Tracker | None = None

    def update(
        self, frame: Frame, candidates: list[Detection], tuning: Tuning, track_people: bool
    ) -> list[Detection]:
        """Process the next frame.

        Args:
            frame: The frame.
            candidates: What the depth templates found in it, before thresholds.
            tuning: The detector's parameters.
            track_people: Whether to track everyone even if no model or parameter needs it.

        Returns:
            The detections to report.
        """
        hints = self._confirmer.list_hints(candidates)
        tracks_everyone = bool(
            track_people or self._recognizers or tuning.zone or tuning.follow != "all"
        )
        bodies, floor, is_crowded = [], None, False
        if hints or tracks_everyone or abs(frame.time - self._last_gesture_s) < _IDLE_TIMEOUT_S:
            from depthsign.detect.body.tracker import MAXIMUM_PERSON_COUNT, Tracker

            tracker = self._tracker = self._tracker or Tracker()
            tracker.mount, tracker.near = tuning.mount, tuning.near
            tracker.far = tuning.far + (0 if self._recognizers else _MAX_REACH_M)
            bodies, floor = tracker.update_bodies(frame, hints, tracks_everyone), tracker.floor
            is_crowded = max(len(hints), len(bodies)) >= MAXIMUM_PERSON_COUNT
        self.people = [body.person for body in bodies]
        detections = []
        for candidate in candidates:
            detection = self._confirmer.confirm_candidate(candidate, bodies, frame, is_crowded)
            if detection.score >= DEFAULT_MIN_SCORE:
                self._last_gesture_s = frame.time
            names = detection.label, detection.shape
            if tuning.is_selected(*names) and detection.score >= tuning.get_threshold(*names):
                assert detection.position is not None
                world = floor.to_world(detection.position) if floor else None
                detections.append(replace(detection, world=world))
        for recognizer in self._recognizers:
            detections += recognizer.update(bodies, frame, tuning)
        return self._selector.select_detections(detections, self.people, frame.time, tuning)

    def warm_up(self, frame: Frame, tuning: Tuning) -> None:
        """Run every step once on `frame`, so that its networks and kernels are loaded."""
        candidate = Detection("", "", (0, 0, 1, 1), 1.0, (0.0, 0.0, (tuning.near + tuning.far) / 2))
        self.update(frame, [candidate], tuning, track_people=True)


def _create_recognizer(model: Model) -> GestureRecognizer:
    from depthsign.detect.gestures.recognizer import GestureRecognizer

    return GestureRecognizer(model)
