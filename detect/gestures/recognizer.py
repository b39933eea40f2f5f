"""Runs a model of kind "keypoints" on tracked bodies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from depthsign.detect.detection import Detection
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.gestures.controls import ControlsModel
from depthsign.detect.gestures.coordinates import PELVIS, Array
from depthsign.detect.gestures.history import KeypointHistory
from depthsign.detect.gestures.observation import Observation
from depthsign.detect.gestures.taught import TaughtModel
from depthsign.detect.model import Model
from depthsign.detect.person import KEYPOINT_NAMES
from depthsign.detect.tuning import Tuning

if TYPE_CHECKING:
    from depthsign.detect.body.tracker import TrackedBody

_MAXIMUM_GAP_S = 0.6
"""A person's motion is not interpolated across a longer gap: their state starts afresh."""
_BOX_MARGIN_M = 0.07


class _PersonRecognizer(Protocol):
    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]: ...


class _PersonState(NamedTuple):
    history: KeypointHistory
    recognizers: list[_PersonRecognizer]


class GestureRecognizer:
    """Recognizes the gestures of everyone in one sequence of frames.

    Its state does not depend on the thresholds of `Tuning`, which only filter its output.

    Args:
        model: `controls`, or a taught model of kind "keypoints".

    Raises:
        InputError: The model is damaged.
    """

    def __init__(self, model: Model) -> None:
        self._states: dict[int, _PersonState] = {}
        try:
            self._model = (ControlsModel if "network" in model.arrays else TaughtModel)(model)
            self._prototypes = {
                item["label"]: _create_prototype(item) for item in model.meta["templates"]
            }
        except Exception as error:  # JSON, numpy and onnxruntime each have their own error types
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(
                f"{model.name}: damaged keypoint model ({reason}); copy or train it again"
            ) from error

    def update(
        self, bodies: Sequence[TrackedBody], frame: Frame, tuning: Tuning
    ) -> list[Detection]:
        """Process the next frame.

        Args:
            bodies: Everyone who is tracked in `frame`.
            frame: The frame.
            tuning: Selects the labels and their minimum scores.

        Returns:
            The gestures in progress.
        """
        self._states = {
            person_id: state
            for person_id, state in self._states.items()
            if 0 < frame.time - state.history.time_s <= _MAXIMUM_GAP_S
        }

        def is_reported(label: str, score: float) -> bool:
            shape = self._prototypes[label].shape
            return tuning.is_selected(label, shape) and score >= tuning.get_threshold(label, shape)

        detections = []
        for body in bodies:
            person = body.person
            if person.id not in self._states:
                recognizers = self._model.create_recognizers()
                self._states[person.id] = _PersonState(KeypointHistory(), recognizers)
            history, recognizers = self._states[person.id]
            history.append(frame.time, body.level_points, body.scores)
            history.gesture_log_odds = body.gesture_log_odds
            detections += [
                self._locate_observation(observation, body, frame)
                for recognizer in recognizers
                for observation in recognizer.update(history, body.scores)
                if is_reported(observation.label, observation.score)
            ]
            if isinstance(self._model, ControlsModel) and is_reported("person", person.score):
                detections.append(
                    replace(
                        self._prototypes["person"],
                        box=person.box,
                        score=person.score,
                        position=person.position,
                        person=person.id,
                        world=person.world,
                        keypoints=person.keypoints,
                    )
                )
        return detections

    def _locate_observation(
        self, observation: Observation, body: TrackedBody, frame: Frame
    ) -> Detection:
        person = body.person
        points = np.array([person.keypoints[KEYPOINT_NAMES[row]][:3] for row in observation.rows])
        pixels_per_metre = frame.focal / np.maximum(points[:, 2:], 0.1)
        minimum = ((points[:, :2] - _BOX_MARGIN_M) * pixels_per_metre).min(axis=0) + frame.centre
        maximum = ((points[:, :2] + _BOX_MARGIN_M) * pixels_per_metre).max(axis=0) + frame.centre
        x, y, width, height = np.concatenate([minimum, maximum - minimum]).tolist()
        world = None
        if person.world:
            centre = body.level_points[observation.rows].mean(axis=0)
            right, down, forward = (centre - body.level_points[PELVIS]).tolist()
            world = person.world[0] + forward, person.world[1] - right, person.world[2] - down
        return replace(
            self._prototypes[observation.label],
            box=(x, y, width, height),
            score=observation.score,
            position=frame.position(x + width / 2, y + height / 2, float(points[:, 2].mean())),
            person=person.id,
            world=world,
            hand=observation.hand,
            pointer=observation.pointer,
            pressed=observation.pressed,
        )


def _create_prototype(template: dict) -> Detection:
    """Create a detection with the fields that are the same in every frame."""
    hold_s, release_s = float(template["hold_s"]), template.get("release_s")
    if not (0 <= hold_s <= 60 and 0 <= (release_s or 0) <= 60):
        raise ValueError(f"hold_s={hold_s} and release_s={release_s} must be from 0 to 60")
    label, shape = template["label"], template["shape"]
    return Detection(label, shape, (0, 0, 0, 0), 0, hold_s=hold_s, release_s=release_s)
