"""Reads only the frames that training needs from a recording, at a reduced frame rate."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from depthsign.detect.frame import Frame
from depthsign.training.labels import Label
from depthsign.training.labels.targets import get_frame_span
from depthsign.training.settings import create_span_error

_MIN_INTERVAL_S = 0.055
"""Gives 15 frames a second from a camera that records 30 or 60."""


def sample_frames(
    frames: Iterable[Frame], rows: Sequence[Label], context_s: float = 0.0
) -> Iterator[Frame]:
    """Select the frames in and around labelled spans.

    Args:
        frames: One recording.
        rows: Its rows. The first frame of each is always selected.
        context_s: The time to include before and after each span.

    Yields:
        Frames in order, about 15 a second.

    Raises:
        InputError: A span starts after the recording's end.
    """
    pending = sorted(rows, key=get_frame_span, reverse=True)
    preceding: deque[Frame] = deque()
    frame_count, last_number = 0, -1
    sampled_s = covered_s = float("-inf")
    for frame in frames:
        frame_count += 1
        starts_span = False
        while pending and get_frame_span(pending[-1])[0] <= frame.number:
            last_number, starts_span = max(last_number, get_frame_span(pending.pop())[1]), True
        if frame.number <= last_number:
            covered_s = frame.time
        is_needed = frame.time <= covered_s + context_s
        if not is_needed and not pending:
            return
        if starts_span or frame.time > sampled_s + _MIN_INTERVAL_S:
            sampled_s = frame.time
            preceding.append(frame)
        while preceding and preceding[0].time < frame.time - context_s:
            preceding.popleft()
        while is_needed and preceding:
            yield preceding.popleft()
    if pending:
        raise create_span_error(pending[-1], frame_count)


def group_frames(
    frames: Iterable[Frame], rows: Sequence[Label]
) -> Iterator[tuple[Label, Iterator[Frame]]]:
    """Divide a recording among its rows in one pass.

    Args:
        frames: The result of `sample_frames` without context.
        rows: Its rows. Where they overlap, the first gets the frame.

    Yields:
        Each row with its frames, which must be consumed before the next row.
    """
    yield from groupby(frames, lambda f: next(row for row in rows if row.covers_frame(f.number)))
