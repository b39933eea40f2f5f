"""Detection parameters that can change without retraining."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from depthsign.detect.errors import InputError

Mount = Literal["auto"] | tuple[float, float]
"""The camera's height in metres and downward pitch in degrees, or "auto" to estimate them."""
Follow = Literal["all", "nearest"]
Zone = tuple[float, float, float, float]
"""Two opposite corners x0, y0, x1, y1 of a rectangle on the floor, in `world` metres."""
HoughChecks = Literal["none", "lines", "all"]

DEFAULT_MIN_SCORE = 0.5
DEFAULT_NEAR_M, DEFAULT_FAR_M = 0.5, 4.0
MAX_FAR_M = 20


@dataclass(frozen=True)
class Tuning:
    """The keyword arguments of `Detector`, which documents them. Options have the same names."""

    min_score: float = DEFAULT_MIN_SCORE
    shape_scores: dict[str, float] = field(default_factory=dict)
    only: tuple[str, ...] = ()

    near: float = DEFAULT_NEAR_M
    far: float = DEFAULT_FAR_M
    mount: Mount = "auto"
    follow: Follow = "all"
    zone: Zone | None = None

    scale_factor: float | None = None
    min_neighbors: int | None = None
    min_size: int | None = None
    checks: HoughChecks | None = None
    min_lines: int | None = None
    line_votes: float | None = None

    def __post_init__(self) -> None:
        for score in (self.min_score, *self.shape_scores.values()):
            if not 0 <= score <= 1:
                raise InputError(f"min_score must be between 0 and 1, got {score}")
        if not 0 <= self.near < self.far:
            raise InputError(f"near ({self.near:g} m) must be from 0 up to far ({self.far:g} m)")
        if self.far > MAX_FAR_M:
            raise InputError(f"far is in metres and must be at most {MAX_FAR_M}, got {self.far:g}")
        if self.scale_factor is not None and not 1.01 <= self.scale_factor <= 4:
            raise InputError(f"scale_factor must be between 1.01 and 4, got {self.scale_factor}")
        if self.follow not in ("all", "nearest"):
            raise InputError(f"follow must be 'all' or 'nearest', got {self.follow!r}")
        validate_mount(self.mount)
        if (zone := self.zone) is not None and not (
            _are_numbers(zone, 4) and zone[0] != zone[2] and zone[1] != zone[3]
        ):
            raise InputError(
                f"zone must be the opposite corners X0,Y0,X1,Y1 of a rectangle in metres, "
                f"such as 1,-0.5,2.5,0.5, got {zone!r}"
            )

    def apply_changes(self, shapes: Iterable[tuple[str, str]], /, **changes: Any) -> Tuning:
        """Return a copy with some fields changed.

        Args:
            shapes: The models' (label, shape) pairs. Names in `only` and `shape_scores` must be
                among them, in any letter case.
            **changes: New field values. `only` may be a comma-separated string.
        """
        tuning, known_names = replace(self, **changes), {name for pair in shapes for name in pair}
        only = tuning.only.split(",") if isinstance(tuning.only, str) else tuning.only
        return replace(
            tuning,
            only=tuple(_resolve_name("only", name, known_names) for name in only),
            shape_scores={
                _resolve_name("min_score", name, known_names): score
                for name, score in tuning.shape_scores.items()
            },
        )

    @property
    def lowest_threshold(self) -> float:
        """The minimum of `min_score` and `shape_scores`."""
        return min([self.min_score, *self.shape_scores.values()])

    def get_threshold(self, label: str, shape: str) -> float:
        """Return the minimum score that is reported for a shape of a label."""
        return self.shape_scores.get(shape, self.shape_scores.get(label, self.min_score))

    def is_selected(self, label: str, shape: str) -> bool:
        """Return whether `only` includes a shape of a label."""
        return not self.only or shape in self.only or label in self.only


def validate_mount(mount: Mount) -> None:
    """Raise `InputError` unless `mount` is "auto" or a plausible (height_m, pitch_deg)."""
    if isinstance(mount, str):
        is_valid = mount == "auto"
    else:
        is_valid = _are_numbers(mount, 2) and 0 < mount[0] <= 20 and abs(mount[1]) <= 90
    if not is_valid:
        raise InputError(
            "mount must be auto, or HEIGHT_M,PITCH_DEG with a height above 0 and up to 20 m and "
            f"a downward pitch from -90 to 90 degrees, got {mount!r}"
        )


def _are_numbers(values: Any, count: int) -> bool:
    try:
        return len(values) == count and all(map(math.isfinite, values))
    except TypeError:
        return False


def _resolve_name(parameter: str, name: str, known_names: Collection[str]) -> str:
    if name in known_names:
        return name
    matches = [known for known in known_names if known.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise InputError(
            f"{parameter}: the model has no shape '{name}'; "
            f"choose from {', '.join(sorted(known_names))}"
        )
    return matches[0]
