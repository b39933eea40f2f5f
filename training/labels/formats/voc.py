"""Pascal VOC: one XML file for each image, with inclusive corners counted from 1."""

from pathlib import Path
from xml.etree.ElementTree import Element

from depthsign.training.labels.formats import annotations
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver


def read_voc(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read one annotation file.

    Args:
        path: The XML file.
        resolver: Finds the image on disk.

    Returns:
        The image's labels, with `difficult` objects ignored; none for unrelated XML.
    """
    root = annotations.parse_xml(path)
    if root.tag != "annotation":
        return []
    with annotations.prefix_errors(path):
        # Renaming both files leaves a stale <filename>, so the XML file's own stem comes first.
        photo = resolver.find_photo(
            resolver.list_image_directories(path.parent, path.parent.name), path.stem
        ) or resolver.resolve_source(
            path, (root.findtext("filename") or path.stem).strip(), search=True
        )
        size = (
            annotations.parse_coordinate(name, root.findtext(f"size/{name}") or "0")
            for name in ("width", "height")
        )
        annotations.check_photo_size(photo, *size)
        labels = [_parse_object(photo, element) for element in root.findall("object")]
        return annotations.mark_negative_if_empty(photo, labels)


def _parse_object(photo: Path, element: Element) -> Label:
    left, top, right, bottom = (
        annotations.parse_coordinate(name, element.findtext(f"bndbox/{name}"))
        for name in ("xmin", "ymin", "xmax", "ymax")
    )
    return annotations.create_box_label(
        photo,
        element.findtext("name"),
        (left - 1, top - 1, right - left + 1, bottom - top + 1),
        is_ignored=(element.findtext("difficult") or "").strip().lower() in ("1", "true"),
    )
