"""The options that may change during a live run."""

from dataclasses import dataclass, field

from depthsign.detect.aggregation.aggregator import DEFAULT_RELEASE_S, Aggregator
from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area
from depthsign.detect.errors import InputError
from depthsign.detect.frame import ROTATIONS
from depthsign.detect.tuning import Tuning


@dataclass(frozen=True)
class Settings:
    """The detector's `tuning`, and the command's options of the same names."""

    tuning: Tuning = field(default_factory=Tuning)
    rotate: int = 0
    mirror: bool = False
    hold: float | None = None
    release: float = DEFAULT_RELEASE_S
    area: Area = FULL_IMAGE_AREA

    def __post_init__(self) -> None:
        if self.rotate not in ROTATIONS:
            raise InputError(f"rotate must be one of {ROTATIONS} degrees, got {self.rotate!r}")
        Aggregator(self.hold, self.release, self.area)  # validates its arguments
