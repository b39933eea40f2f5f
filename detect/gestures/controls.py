"""The gestures of the built-in model `controls`, for one person."""

import math
from functools import lru_cache

import numpy as np

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    HANDS,
    HEAD,
    SIDE_NAMES,
    WRISTS,
    Array,
    mirror_coordinates,
)
from depthsign.detect.gestures.history import KeypointHistory
from depthsign.detect.gestures.movement_network import (
    CLASSES,
    INPUT_COUNT,
    MIRRORED_CLASSES,
    SAMPLE_RATE_HZ,
    WINDOW_LENGTH,
    compute_network_inputs,
)
from depthsign.detect.gestures.observation import Observation, compute_log_odds, convert_to_score
from depthsign.detect.gestures.pointer import PointerRecognizer
from depthsign.detect.model import Model
from depthsign.detect.runtime import Network

MOVEMENTS = CLASSES[1:]
LABELS = ("person", "raise_hand", "pointer", *MOVEMENTS)

_SAMPLE_OFFSETS_S = np.arange(-WINDOW_LENGTH, 1) / SAMPLE_RATE_HZ
_RELEASE_LOG_ODDS = -1.0
"""A movement lasts until its log odds fall below this, and for at least `_MINIMUM_DURATION_S`."""
_MINIMUM_DURATION_S = 0.3
_REFRACTORY_S = 0.25
_LOWERED_HAND_M, _IDLE_S = -0.3, 0.6
"""The network is skipped once both hands have been below this height for this long."""
_RETURN_STROKE_S = 0.7
"""For this long after a swipe has ended, the opposite swipe is the hand's return."""
_OPPOSITE_SWIPES = {"swipe_left": "swipe_right", "swipe_right": "swipe_left"}

_load_network = lru_cache(maxsize=2)(Network)


class ControlsModel:
    """The movement network and its thresholds, which all people share."""

    def __init__(self, model: Model) -> None:
        templates = {template["label"]: template for template in model.meta["templates"]}
        if tuple(templates) != LABELS:
            raise ValueError(f"its labels are {list(templates)}, expected {list(LABELS)}")
        self.thresholds = np.array([templates[label]["threshold"] for label in MOVEMENTS], float)
        self.network = _load_network(model.arrays["network"].tobytes())
        self.network.compute_outputs(np.zeros((2, WINDOW_LENGTH, INPUT_COUNT), np.float32))

    def compute_log_odds(self, history: KeypointHistory) -> Array:
        """Classify the recent motion in `history`; return (2 hands, len(MOVEMENTS)) log odds."""
        window = history.resample(history.time_s + _SAMPLE_OFFSETS_S)
        inputs = compute_network_inputs(np.array([window, mirror_coordinates(window)]))
        logits = self.network.compute_outputs(inputs)[0]
        logits[1] = logits[1].take(MIRRORED_CLASSES)
        return compute_log_odds(logits)

    def create_recognizers(self) -> list:
        """Create the recognizers for one more person."""
        return [RaisedHandRecognizer(), PointerRecognizer(), MovementRecognizer(self)]


class RaisedHandRecognizer:
    """Reports each hand that is above the head and not touching it, with hysteresis."""

    def __init__(self) -> None:
        self._is_raised = [False, False]

    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]:
        """Process the latest frame of `history`, whose (17,) keypoint scores are `scores`."""
        observations = []
        for side, rows in enumerate(zip(ELBOWS, WRISTS, HANDS, strict=True)):
            offset = (history.latest[HANDS[side]] - history.latest[HEAD]).tolist()
            margin_m = min(offset[1] - 0.06, math.hypot(*offset) - 0.22)
            margin_m += 0.05 * self._is_raised[side]
            self._is_raised[side] = margin_m > 0 and scores.take(rows).max() > 0.3
            if self._is_raised[side]:
                score = convert_to_score(margin_m / 0.03)
                observations.append(Observation("raise_hand", score, [*rows[1:]], SIDE_NAMES[side]))
        return observations


class MovementRecognizer:
    """Turns the network's outputs into one movement at a time."""

    def __init__(self, model: ControlsModel) -> None:
        self._model = model
        self._active: Observation | None = None
        self._start_s = self._end_s = self._raised_s = -math.inf
        self._previous_label = ""

    def update(self, history: KeypointHistory, scores: Array) -> list[Observation]:
        """Process the latest frame.

        Args:
            history: The person's keypoints.
            scores: (17,) the latest keypoint scores.

        Returns:
            The current movement with its highest score so far; otherwise the most likely one, with
            a score below 0.5; or nothing just after a movement, or while the hands are down.
        """
        time_s = history.time_s
        if history.latest[HANDS, 1].max() > _LOWERED_HAND_M:
            self._raised_s = time_s
        elif time_s - self._raised_s > _IDLE_S and not self._active:
            return []
        log_odds = self._model.compute_log_odds(history)
        margins = log_odds - self._model.thresholds
        if self._active:
            index = MOVEMENTS.index(self._active.label)
            is_recent = time_s - self._start_s < _MINIMUM_DURATION_S
            if is_recent or log_odds[:, index].max() > _RELEASE_LOG_ODDS:
                score = max(self._active.score, convert_to_score(margins[:, index].max()))
                self._active, self._end_s = self._active._replace(score=score), time_s
                return [self._active]
            self._previous_label, self._active = self._active.label, None
        side, index = divmod(int(margins.argmax()), len(MOVEMENTS))
        is_return = MOVEMENTS[index] == _OPPOSITE_SWIPES.get(self._previous_label)
        if time_s - self._end_s < (_RETURN_STROKE_S if is_return else _REFRACTORY_S):
            return []
        is_both = log_odds[1 - side, index] > _RELEASE_LOG_ODDS
        observation = Observation(
            MOVEMENTS[index],
            convert_to_score(margins[side, index]),
            WRISTS + HANDS if is_both else [WRISTS[side], HANDS[side]],
            "both" if is_both else SIDE_NAMES[side],
        )
        if observation.score >= 0.5:
            self._active, self._start_s, self._end_s = observation, time_s, time_s
        return [observation]
