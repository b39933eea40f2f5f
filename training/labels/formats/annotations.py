"""Parsing and validation that the photo annotation formats share."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from depthsign.detect.errors import InputError
from depthsign.stream.readers.photos import read_photo_size
from depthsign.training.labels.label import NEGATIVE_LABEL, UNNAMED_LABEL, Label
from depthsign.training.labels.text_files import read_bytes


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of an `InputError` from the block with `location`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from error


def parse_xml(path: Path) -> ElementTree.Element:
    """Return the root element of the XML file at `path`, or raise `InputError`."""
    try:
        return ElementTree.fromstring(read_bytes(path))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: invalid XML ({error}); export it again") from error


def parse_coordinate(name: str, text: str | None) -> float:
    """Return `text` as a finite number, or raise an `InputError` that names the field `name`."""
    try:
        value = float((text or "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} is {(text or '')[:40]!r}; expected a number")
    return value


def create_box_label(
    photo: Path, name: str | None, box: Iterable[float], *, is_ignored: bool = False
) -> Label:
    """Create the label of one object.

    Args:
        photo: The image file.
        name: The class name, if the format has one.
        box: (x, y, width, height) in pixels, counted from 0.
        is_ignored: Whether the box is neither a positive nor a negative.

    Returns:
        The label.

    Raises:
        InputError: The box is empty.
    """
    x, y, width, height = box
    if width <= 0 or height <= 0:
        raise InputError(
            f"the box at ({x:g}, {y:g}) in {photo.name} has size {width:g}x{height:g}; "
            "its width and height must be above 0"
        )
    name = (name or "").strip() or UNNAMED_LABEL
    return Label(photo, name, box=(x, y, width, height), is_ignored=is_ignored)


def mark_negative_if_empty(photo: Path, labels: list[Label]) -> list[Label]:
    """Return `labels`, or one `none` label if the annotated `photo` has no object."""
    return labels or [Label(photo, NEGATIVE_LABEL)]


def check_photo_size(photo: Path, width: float, height: float) -> None:
    """Check that a photo has not been resized or rotated since it was annotated.

    Args:
        photo: The image file. A missing one passes.
        width: The width that the annotation states, in pixels; 0 if unknown.
        height: The height that the annotation states, in pixels; 0 if unknown.

    Raises:
        InputError: The sizes differ, so the boxes would be misplaced.
    """
    if width and height and photo.is_file() and (size := read_photo_size(photo)) != (width, height):
        raise InputError(
            f"the annotation is for a {width:g}x{height:g} image, but {photo} is "
            f"{size[0]}x{size[1]} after EXIF rotation; use the image that was annotated"
        )
