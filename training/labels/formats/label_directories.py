"""A directory with one subdirectory of recordings for each label."""

from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers import find_recordings
from depthsign.training.labels.label import NEGATIVE_LABEL, Label

NEGATIVE_DIRECTORY_NAMES = frozenset({NEGATIVE_LABEL, "negative", "negatives", "background"})


def read_label_directories(directory: Path) -> list[Label]:
    """Label each recording with the name of its subdirectory.

    Args:
        directory: The parent of the label directories.

    Returns:
        One label for each recording, without a span.

    Raises:
        InputError: `directory` has no recordings, or one is outside the subdirectories.
    """
    labels = []
    for recording in map(Path, find_recordings([directory])):
        parts = recording.relative_to(directory).parts
        if not parts or (len(parts) == 1 and recording.is_file()):
            raise InputError(
                f"{recording}: has no labels; specify a label file, a directory of annotations, "
                f"or a directory with recordings such as {directory / 'wave' / 'take-1.mcap'}"
            )
        is_negative = parts[0].casefold() in NEGATIVE_DIRECTORY_NAMES
        labels.append(Label(recording, NEGATIVE_LABEL if is_negative else parts[0]))
    return labels
