"""The `Label` type, and the checks that every consumer of labels applies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from depthsign.detect.detection import Box
from depthsign.detect.errors import InputError
from depthsign.training.labels.source_paths import fold_name

NEGATIVE_LABEL = "none"
"""The label of a span or a photo that contains nothing to detect."""
UNNAMED_LABEL = "object"
"""The label of a box from a format without class names."""
FIRST_PASS = "1"


@dataclass(frozen=True)
class Label:
    """One row of a label file."""

    source: Path
    """The recording or photo, as a path that opens from the working directory."""
    label: str
    shape: str = ""
    first: int | None = None
    last: int | None = None
    """The span includes both ends. Both are None for a photo, or for a whole recording."""
    box: Box | None = None
    """(x, y, width, height) in the source's pixels."""
    pass_: str = FIRST_PASS
    object: str = ""
    line_number: int = field(default=0, compare=False)
    """The row's line in a CSV file, counted from 1; 0 for every other origin."""
    extra_columns: tuple[tuple[str, str], ...] = ()
    """The non-empty cells of the user's own columns, as (heading, text)."""
    is_ignored: bool = False
    """The box is neither a positive nor a negative, like a crowd or a difficult object."""

    def covers_frame(self, frame: int) -> bool:
        """Return whether the span includes the frame with index `frame`."""
        return (self.first or 0) <= frame and (self.last is None or frame <= self.last)

    def format_location(self) -> str:
        """Return the prefix that identifies this row in an error message."""
        return f"line {self.line_number} of the labels" if self.line_number else "the labels"


def group_by_source(labels: Iterable[Label]) -> dict[Path, list[Label]]:
    """Group rows by recording or photo.

    Args:
        labels: The rows.

    Returns:
        The rows of each source, in order of first occurrence.
    """
    groups = defaultdict(list)
    for label in labels:
        groups[label.source].append(label)
    return dict(groups)


def unify_spellings(labels: Sequence[Label]) -> list[Label]:
    """Give names that differ only in letter case their most frequent spelling.

    Args:
        labels: The rows.

    Returns:
        The rows with one spelling of each label and shape. `none` is in lower case.
    """
    names = _map_spellings((row.label for row in labels), {NEGATIVE_LABEL: NEGATIVE_LABEL})
    shapes = _map_spellings((row.shape for row in labels), {})
    return [
        row
        if (row.label, row.shape) == (names[row.label], shapes[row.shape])
        else replace(row, label=names[row.label], shape=shapes[row.shape])
        for row in labels
    ]


def check_box_bounds(label: Label, width: int, height: int, *, require_centre: bool = True) -> None:
    """Check that a row's box, if it has one, lies in its image.

    Args:
        label: The row.
        width: The image's width in pixels.
        height: The image's height in pixels.
        require_centre: Whether the box's centre must be inside. If False, any overlap passes.

    Raises:
        InputError: The box is outside the image.
    """
    if label.box is None:
        return
    x, y, box_width, box_height = label.box
    if require_centre:
        is_inside = 0 <= x + box_width / 2 < width and 0 <= y + box_height / 2 < height
    else:
        is_inside = -box_width < x < width and -box_height < y < height
    if not is_inside:
        raise InputError(
            f"{label.format_location()}: box ({x:g}, {y:g}, {box_width:g}, {box_height:g}) lies "
            f"outside {label.source}, which is {width}x{height}; specify x, y, w and h in that "
            "image's pixels"
        )


def reject_frame_transforms(read_options: Mapping[str, object]) -> None:
    """Reject rotation and mirroring where boxes are drawn or compared.

    Args:
        read_options: The keyword arguments of `read`.

    Raises:
        InputError: `rotate` or `mirror` is set.
    """
    rotate, mirror = read_options.get("rotate") or 0, bool(read_options.get("mirror"))
    if rotate or mirror:
        raise InputError(
            f"boxes are in the file's own pixels, so rotate={rotate} and mirror={mirror} cannot be "
            "applied; pass --rotate 0 --no-mirror, or label a transformed copy from "
            "`depthsign record`"
        )


def _map_spellings(names: Iterable[str], preferred: dict[str, str]) -> dict[str, str]:
    by_frequency = Counter(names).most_common()
    return {name: preferred.setdefault(fold_name(name), name) for name, _ in by_frequency}
