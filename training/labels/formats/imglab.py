"""dlib's imglab: one XML file for a data set."""

from pathlib import Path
from xml.etree.ElementTree import Element

from depthsign.training.labels.formats import annotations
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver


def read_imglab(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read a data set.

    Args:
        path: The XML file.
        resolver: Finds the images on disk.

    Returns:
        The labels of every image.
    """
    labels = []
    for image in annotations.parse_xml(path).iterfind("images/image"):
        name = image.get("file", "")
        with annotations.prefix_errors(f"{path}, image '{name}'"):
            photo = resolver.resolve_source(path, name, search=True)
            boxes = [_parse_box(photo, box) for box in image.iterfind("box")]
            labels += annotations.mark_negative_if_empty(photo, boxes)
    return labels


def _parse_box(photo: Path, element: Element) -> Label:
    box = (
        annotations.parse_coordinate(name, element.get(name))
        for name in ("left", "top", "width", "height")
    )
    is_ignored = element.get("ignore", "").lower() in ("1", "true")
    return annotations.create_box_label(
        photo, element.findtext("label"), box, is_ignored=is_ignored
    )
