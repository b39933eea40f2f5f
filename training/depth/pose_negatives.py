"""A user's negative frames: `none` spans and whole recordings, read again for each round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from depthsign.detect.frame import Frame
from depthsign.training.labels import NEGATIVE_LABEL, Label, group_by_source
from depthsign.training.labels.targets import get_frame_span
from depthsign.training.settings import FrameReader

_HELD_OUT_INDEX = 3
"""In each five spans. Among those of `teach`, the near misses (2 and 4) must be trained on."""
_MIN_RECORDINGS_TO_HOLD_OUT = 10
"""Among fewer negative recordings, each probably shows something that no other does."""


@dataclass(frozen=True)
class NegativeSpans:
    """Spans without a pose."""

    spans: list[Label]
    poses: list[Label]
    """Frames in these rows are not negatives, even inside one of `spans`."""
    read: FrameReader

    def read_recordings(self, step: int = 1) -> Iterator[Iterator[Frame]]:
        """Yield a lazy iterator for each recording, over every `step`th negative frame."""
        poses = group_by_source(self.poses)
        for source, spans in group_by_source(self.spans).items():
            yield self._read_frames(source, spans, poses.get(source, []), step)

    def _read_frames(
        self, source: Path, spans: list[Label], poses: list[Label], step: int
    ) -> Iterator[Frame]:
        last = max(get_frame_span(row)[1] for row in spans)
        for frame in takewhile(lambda frame: frame.number <= last, self.read(source)):
            if (
                frame.number % step == step // 2
                and any(row.covers_frame(frame.number) for row in spans)
                and not any(row.covers_frame(frame.number) for row in poses)
            ):
                yield frame


def split_negatives(
    labels: list[Label], recordings: Sequence[Path], read: FrameReader
) -> tuple[NegativeSpans, NegativeSpans]:
    """Split the negatives into a training set and a held-out set, which sets the thresholds.

    Every fifth `none` span is held out, and every fifth of `recordings` if there are at least ten.
    A `none` row without a span, such as a reported false alarm, is always trained on.

    Args:
        labels: The rows of a label file.
        recordings: Further recordings without a pose.
        read: Opens a recording.

    Returns:
        The training set and the held-out set.
    """
    poses = [row for row in labels if row.label != NEGATIVE_LABEL]
    training = [row for row in labels if row.label == NEGATIVE_LABEL and row.first is None]
    divisible = [row for row in labels if row.label == NEGATIVE_LABEL and row.first is not None]
    destination = divisible if len(recordings) >= _MIN_RECORDINGS_TO_HOLD_OUT else training
    destination += [Label(path, NEGATIVE_LABEL) for path in recordings]
    held_out = divisible[_HELD_OUT_INDEX::5]
    training += [row for index, row in enumerate(divisible) if index % 5 != _HELD_OUT_INDEX]
    return NegativeSpans(training, poses, read), NegativeSpans(held_out, poses, read)
