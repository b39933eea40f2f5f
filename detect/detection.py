"""Per-image detections, and the events that the aggregator derives from them."""

from dataclasses import dataclass
from typing import Any, Literal

Box = tuple[float, float, float, float]
"""x, y, width and height in pixels."""
Position = tuple[float, float, float]
"""Metres. In the camera's frame, x is right, y is down and z is forward."""
Keypoint = tuple[float, float, float, float]
"""x, y and z in metres in the camera's frame, then a score from 0 to 1."""
Hand = Literal["left", "right", "both"]
EventType = Literal["start", "update", "end"]

DEFAULT_HOLD_S = 0.1


@dataclass(frozen=True, slots=True)
class Detection:
    """One box in one frame or photo."""

    label: str
    shape: str
    box: Box
    score: float
    """0 to 1 for every model; 0.5 is the default threshold."""
    position: Position | None = None
    """The box's centre in the camera's frame; None in a photo."""
    hold_s: float = DEFAULT_HOLD_S
    """How long this shape must be detected before its event starts."""
    release_s: float | None = None
    """How long it must be missing before its event ends; None uses the aggregator's `release`."""
    person: int | None = None
    """The `Person.id` of whoever makes the gesture, if their body was found."""
    world: Position | None = None
    """`position` from the floor below the camera: x forward, y left, z up; None if unknown."""
    hand: Hand | None = None
    pointer: tuple[float, float] | None = None
    """x and y from 0 to 1 across the person's reach; x rises to their right, y downwards."""
    pressed: bool | None = None
    keypoints: dict[str, Keypoint] | None = None

    def to_dict(self, source: str, frame: int) -> dict[str, Any]:
        """Build the JSON object that `depthsign detect` prints.

        Args:
            source: The file's path.
            frame: The frame's index in the file.

        Returns:
            The fields that are not None, rounded to millimetres and whole pixels.
        """
        fields = {
            "source": source,
            "frame": frame,
            "label": self.label,
            "shape": self.shape,
            "box": [round(value) for value in self.box],
            "position": _round_values(self.position, 3),
            "score": round(self.score, 7),
            "person": self.person,
            "world": _round_values(self.world, 3),
            **_format_body_fields(self),
        }
        return _omit_none(fields)


@dataclass(frozen=True, slots=True)
class Event:
    """A gesture's start, update or end. docs/events.md describes each field."""

    source: str
    event: EventType
    id: int
    label: str
    shape: str
    frame: int
    time: float
    box: Box
    centre: tuple[float, float]
    """The box's centre in normalized image coordinates."""
    position: Position | None
    cell: tuple[int, int] | None
    score: float
    stamp_ns: int | None = None
    latency_ms: float | None = None
    person: int | None = None
    world: Position | None = None
    hand: Hand | None = None
    pointer: tuple[float, float] | None = None
    pressed: bool | None = None
    keypoints: dict[str, Keypoint] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Build the JSON object that `depthsign run` and `replay` print.

        Returns:
            The fields, rounded. Those after `world` are omitted when None.
        """
        optional_fields = {
            **_format_body_fields(self),
            "stamp_ns": self.stamp_ns,
            "latency_ms": self.latency_ms and round(self.latency_ms, 1),
        }
        return {
            "source": self.source,
            "event": self.event,
            "id": self.id,
            "label": self.label,
            "shape": self.shape,
            "frame": self.frame,
            "time": round(self.time, 3),
            "box": [round(value) for value in self.box],
            "centre": _round_values(self.centre, 4),
            "position": _round_values(self.position, 3),
            "cell": self.cell and list(self.cell),
            "score": round(self.score, 7),
            "person": self.person,
            "world": _round_values(self.world, 3),
            **_omit_none(optional_fields),
        }


def convert_to_score(log_odds: float) -> float:
    """Map log odds to a score from 0 to 1. It saturates more slowly than the logistic function."""
    return 0.5 + 0.5 * log_odds / (2 + abs(log_odds))


def convert_to_log_odds(score: float) -> float:
    """Invert `convert_to_score`, for a score strictly between 0 and 1."""
    centred = 2 * score - 1
    return 2 * centred / max(1 - abs(centred), 1e-12)


def round_keypoints(keypoints: dict[str, Keypoint]) -> dict[str, list[float]]:
    """Round keypoints for JSON output.

    Args:
        keypoints: Keypoints by name.

    Returns:
        The same keypoints as lists, to three decimals.
    """
    return {name: [round(value, 3) for value in values] for name, values in keypoints.items()}


def _format_body_fields(result: Detection | Event) -> dict[str, Any]:
    return {
        "hand": result.hand,
        "pointer": _round_values(result.pointer, 4),
        "pressed": result.pressed,
        "keypoints": result.keypoints and round_keypoints(result.keypoints),
    }


def _round_values(values: tuple[float, ...] | None, digits: int) -> list[float] | None:
    return None if values is None else [round(value, digits) for value in values]


def _omit_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
