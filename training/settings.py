"""The settings and errors that the trainers of recordings share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.training.labels import Label

type FrameReader = Callable[[Path], Iterable[Frame]]
type ProgressCallback = Callable[[str, float], None]
"""Takes a description of the current step, and the completed fraction from 0 to 1."""

_MAX_LISTED_NOTICES = 20


class InsufficientDataError(InputError):
    """The labels hold too little to train on. The message says what to add."""


@dataclass(frozen=True)
class TrainingSettings:
    """How to train, and where to report. `depthsign.train` describes the fields."""

    aspect: float | None = None
    flip: bool = True
    seed: int = 0
    threads: int = 1
    progress: ProgressCallback = lambda description, fraction: None
    notify: Callable[[str], None] = lambda message: None

    def notify_all(self, messages: Sequence[str]) -> None:
        """Pass the first 20 of `messages` to `notify`, and then the number of the others."""
        for message in messages[:_MAX_LISTED_NOTICES]:
            self.notify(message)
        if len(messages) > _MAX_LISTED_NOTICES:
            self.notify(f"and {len(messages) - _MAX_LISTED_NOTICES} more")

    def select_stage(self, start: float, end: float) -> TrainingSettings:
        """Return the settings for a stage that takes `progress` from fraction `start` to `end`."""

        def report_progress(description: str, fraction: float) -> None:
            self.progress(description, start + (end - start) * fraction)

        return replace(self, progress=report_progress)


def describe_span(row: Label) -> str:
    """Name a row's span for a message.

    Args:
        row: The row.

    Returns:
        The recording's file name, and the first frame if the row has one.
    """
    return row.source.name + ("" if row.first is None else f", from frame {row.first}")


def create_span_error(row: Label, frame_count: int) -> InputError:
    """Create the error for a span that starts after the end of its recording.

    Args:
        row: The row.
        frame_count: The recording's length.

    Returns:
        The error to raise.
    """
    return InputError(
        f"{row.format_location()}: first={row.first}, but {row.source} has {frame_count} frames; "
        "count frames from 0"
    )
