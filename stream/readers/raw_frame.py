"""The interface of every reader: it takes a `ReadRequest` and yields `RawFrame`s."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from depthsign.stream.readers.intrinsics import Intrinsics

MAX_MESSAGE_BYTES = 256 << 20
"""The largest image file, ROS message or MCAP chunk."""


class ReadRequest(NamedTuple):
    """A recording to read."""

    path: Path
    files: list[Path]
    """The entries of the directory `path`, in natural order, or only the file `path`."""
    topic: str | None = None
    """Selects the topic, array, video track or file series, where there are several."""
    threads: int = 1


class DepthUnit(NamedTuple):
    """The size of one stored unit, and where that is stated."""

    mm: float
    origin: str


@dataclass(slots=True)
class RawFrame:
    """Pixels in the file's own unit. A field is None where the file does not state it."""

    pixels: NDArray[Any]
    clock_ns: int | None = None
    """The capture time on any clock; only its differences are used."""
    clock_origin: str = ""
    stamp_ns: int | None = None
    """The capture time since the Unix epoch."""
    intrinsics: Intrinsics | None = None
    unit: DepthUnit | None = None
    is_converted: bool = False
    """Whether depthsign wrote the pixels, in millimetres, so that `depth_scale` does not apply."""
    kinect_raw: bool = False
    rotation: int = 0
    mirrored: bool = False
    tum_likeness: int = 0
    """How far the layout suggests TUM's unit; one of the `TUM_*` constants of `units`."""
