"""Assigns a template's candidates to tracked bodies, whose pose then confirms or rejects them."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import msgspec

from depthsign.detect.detection import Detection, Position, convert_to_log_odds, convert_to_score
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model
from depthsign.detect.tuning import DEFAULT_MIN_SCORE

if TYPE_CHECKING:
    from depthsign.detect.body.tracker import TrackedBody

MAX_OWNER_DISTANCE_M = 0.5
"""A candidate belongs to the body with the nearest wrist or neck, if that is within this."""
_DEFAULT_NECK_OFFSET_M = (0.0, 0.0, 0.2)
_BODY_RADIUS_M = 0.3
"""A body may be missed if the image does not show this much to every side of its neck."""
_MAX_LOG_ODDS = 8.0
"""The limit on the evidence of either network."""
_UNCONFIRMED_PENALTY = 9.5
"""Limits a candidate that no arms lead to, such as a chair or a book, to a score of 0.29."""

_Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]


@dataclass(frozen=True)
class BodyCheck:
    """A template's `body_check`: how the body network's evidence changes its log odds."""

    output_index: Annotated[int, msgspec.Meta(ge=0, le=2)]
    """The element of `TrackedBody.gesture_log_odds` for this shape."""
    neck_offset_m: tuple[_Number, _Number, _Number]
    """From the box's centre to the signer's typical neck position, in the camera's frame."""
    max_wrist_distance_m: _Number
    """Both wrists must be this near to the box's centre."""
    min_log_odds: _Number
    """The body network does not run for a weaker candidate."""
    body_weight: Annotated[float, msgspec.Meta(ge=0, le=1)]
    threshold: _Number
    """The weighted mean of the template's and the body's log odds that gives a score of 0.5."""
    standalone_threshold: _Number
    """The log odds that a candidate needs on its own, if its body may be untrackable."""


class BodyConfirmer:
    """Applies the body checks of some models. Templates without one keep their scores."""

    def __init__(self, models: list[Model]) -> None:
        self._checks: dict[tuple[str, str], BodyCheck] = {}
        for model in models:
            for template in model.meta["templates"]:
                if "body_check" in template:
                    try:
                        check = msgspec.convert(template["body_check"], BodyCheck)
                    except msgspec.ValidationError as error:
                        raise InputError(
                            f"{model.name}: a damaged body_check ({error}); train it again"
                        ) from error
                    self._checks[template["label"], template["shape"]] = check

    def list_hints(self, candidates: list[Detection]) -> list[Position]:
        """Return where the neck would be for each candidate that is strong enough to need one."""
        best_first = sorted(candidates, key=lambda candidate: -candidate.score)
        return [self._predict_neck(item) for item in best_first if self._is_plausible(item)]

    def confirm_candidate(
        self, candidate: Detection, bodies: list[TrackedBody], frame: Frame, is_crowded: bool
    ) -> Detection:
        """Find a candidate's person, and rescore it.

        Args:
            candidate: A detection by a depth template.
            bodies: The tracked bodies in the frame.
            frame: The frame.
            is_crowded: Whether there may be more people than the tracker can follow.

        Returns:
            The candidate with its `person` and final `score`.
        """
        distances_m = [
            min(_measure_distances(candidate, body, "left_wrist", "right_wrist", "neck"))
            for body in bodies
        ]
        owner = None
        if bodies and min(distances_m) <= MAX_OWNER_DISTANCE_M:
            owner = bodies[distances_m.index(min(distances_m))]
        score = candidate.score
        if check := self._checks.get((candidate.label, candidate.shape)):
            log_odds = min(convert_to_log_odds(score), _MAX_LOG_ODDS)
            combined = self._combine_evidence(check, candidate, log_odds, owner)
            if (is_crowded and not owner) or _is_truncated(self._predict_neck(candidate), frame):
                combined = max(combined, log_odds - check.standalone_threshold)
            score = convert_to_score(combined)
        return replace(candidate, score=score, person=owner.person.id if owner else None)

    def _combine_evidence(
        self, check: BodyCheck, candidate: Detection, log_odds: float, owner: TrackedBody | None
    ) -> float:
        if owner and self._is_plausible(candidate):
            wrists_m = _measure_distances(candidate, owner, "left_wrist", "right_wrist")
            if max(wrists_m) <= check.max_wrist_distance_m:
                body_log_odds = float(owner.gesture_log_odds[check.output_index])
                body_log_odds = min(max(body_log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
                return log_odds + check.body_weight * (body_log_odds - log_odds) - check.threshold
        return log_odds - _UNCONFIRMED_PENALTY

    def _is_plausible(self, candidate: Detection) -> bool:
        if check := self._checks.get((candidate.label, candidate.shape)):
            return convert_to_log_odds(candidate.score) >= check.min_log_odds
        return candidate.score >= DEFAULT_MIN_SCORE

    def _predict_neck(self, candidate: Detection) -> Position:
        assert candidate.position is not None
        check = self._checks.get((candidate.label, candidate.shape))
        (x, y, z), offset = (
            candidate.position,
            check.neck_offset_m if check else _DEFAULT_NECK_OFFSET_M,
        )
        # The offset in depth follows the line of sight, since a signer faces the camera.
        scale = 1 + offset[2] / z
        return x * scale + offset[0], y * scale + offset[1], z * scale


def _measure_distances(candidate: Detection, body: TrackedBody, *names: str) -> list[float]:
    assert candidate.position is not None
    return [math.dist(candidate.position, body.person.keypoints[name][:3]) for name in names]


def _is_truncated(neck: Position, frame: Frame) -> bool:
    x, y, z = neck
    (left, top, _), (right, bottom, _) = (
        frame.position(column, row, z) for column, row in ((0, 0), frame.depth.shape[::-1])
    )
    return min(x - left, right - x, y - top, bottom - y) < _BODY_RADIUS_M
