"""Small clips with skeletons, which let the user judge each take of `teach --view`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depthsign.detect.body.tracker import Tracker
from depthsign.detect.person import Person
from depthsign.stream.readers import read
from depthsign.training.labels import Label
from depthsign.web.images import describe_geometry, encode_jpeg

THUMBNAIL_SIDE_PX = 240
FRAME_INTERVAL_S = 0.125
MAX_FRAME_COUNT = 80


@dataclass(frozen=True)
class PreviewFrame:
    """One frame of a preview."""

    time: float
    jpeg: bytes
    people: list[Person]


@dataclass
class TakePreview:
    """A take, sampled about every `FRAME_INTERVAL_S`."""

    geometry: dict[str, Any] | None = None
    frames: list[PreviewFrame] = field(default_factory=list)


def build_previews(source: Path, takes: Sequence[Label]) -> dict[Label, TakePreview]:
    """Read a recording once, and track people during its takes.

    Args:
        source: The recording.
        takes: Its rows.

    Returns:
        A preview for each row.
    """
    previews, tracker = {take: TakePreview() for take in takes}, Tracker()
    last_indices = [take.last for take in takes if take.last is not None]
    stop = max(last_indices) + 1 if len(last_indices) == len(takes) else None
    for index, frame in enumerate(itertools.islice(read(source), stop)):
        unfinished = [
            preview
            for take, preview in previews.items()
            if take.covers_frame(index) and len(preview.frames) < MAX_FRAME_COUNT
        ]
        people = tracker.update(frame) if unfinished else []
        for preview in unfinished:
            if not preview.frames or frame.time - preview.frames[-1].time >= FRAME_INTERVAL_S:
                preview.geometry = describe_geometry(frame)
                jpeg = encode_jpeg(frame, THUMBNAIL_SIDE_PX)
                preview.frames.append(PreviewFrame(frame.time, jpeg, people))
    return previews
