"""COCO: one JSON file for a data set."""

import codecs
import re
from pathlib import Path

import msgspec

from depthsign.detect.errors import InputError
from depthsign.training.labels.formats import annotations
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver
from depthsign.training.labels.text_files import read_bytes

SIGNATURE = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
MAX_FILE_BYTES = 1 << 30
"""Segmentation polygons make these files large. They are skipped without being decoded."""


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool | None = None


class _Dataset(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read a data set.

    Args:
        path: The JSON file.
        resolver: Finds the images on disk.

    Returns:
        The labels of every image, with `iscrowd` regions ignored.
    """
    data = read_bytes(path, MAX_FILE_BYTES).removeprefix(codecs.BOM_UTF8)
    try:
        dataset = msgspec.json.decode(data, type=_Dataset, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: invalid COCO JSON ({error}); export it again") from error
    names = {str(category.id): category.name for category in dataset.categories}
    by_image: dict[str, list[_Annotation]] = {str(image.id): [] for image in dataset.images}
    labels = []
    with annotations.prefix_errors(path):
        if len(by_image) < len(dataset.images):
            raise InputError(f"{len(dataset.images)} images have only {len(by_image)} distinct ids")
        for item in dataset.annotations:
            if str(item.image_id) not in by_image:
                raise InputError(f"image_id {item.image_id} is not listed in images")
            if str(item.category_id) not in names:
                raise InputError(f"category_id {item.category_id} is not listed in categories")
            by_image[str(item.image_id)].append(item)
        for image in dataset.images:
            photo = resolver.resolve_source(path, image.file_name, search=True)
            annotations.check_photo_size(photo, image.width or 0, image.height or 0)
            boxes = [
                annotations.create_box_label(
                    photo, names[str(item.category_id)], item.bbox, is_ignored=bool(item.iscrowd)
                )
                for item in by_image[str(image.id)]
            ]
            labels += annotations.mark_negative_if_empty(photo, boxes)
    return labels
