"""YOLO: one text file for each image, with a class index and normalized coordinates in a row."""

import re
from functools import lru_cache
from pathlib import Path

import msgspec
from ruamel.yaml import YAML, YAMLError

from depthsign.detect.errors import InputError
from depthsign.stream.readers.listing import filter_by_suffix, list_directory
from depthsign.stream.readers.photos import read_photo_size
from depthsign.training.labels.formats import annotations
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver
from depthsign.training.labels.text_files import read_bytes, read_lines, read_text

ROW_PATTERN = re.compile(r"\s*[0-9]+(\.0*)?(?=.*[.,])([ \t]+-?[01]([.,][0-9]*)?(e-[0-9]+)?\b){4}")
CONFIG_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_MAX_PARENT_LEVELS = 3
_COORDINATE_TOLERANCE = 0.1
"""Exporters let a box extend slightly past the image's edge."""


class _Config(msgspec.Struct):
    names: list[str | int] | dict[int, str | int] | None = None
    kpt_shape: list[int] | None = None


def read_yolo(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read one annotation file.

    Args:
        path: The text file. Its image has the same stem, and lies beside it or in the parallel
            `images` directory.
        resolver: Finds the image on disk.

    Returns:
        The image's labels; none for an unrelated text file. A polygon becomes its bounding box.
    """
    photo = resolver.find_photo(_list_image_directories(path), path.stem)
    if photo is None:
        if ROW_PATTERN.match(read_bytes(path).decode("utf-8-sig", "replace")):
            raise InputError(f"{path}: no image named {path.stem}.* is beside it or in images/")
        return []
    config, size = (
        _find_config(path.absolute().parent, resolver),
        read_photo_size(photo),
    )
    labels = []
    for line_number, line in read_lines(path):
        with annotations.prefix_errors(f"{path}, line {line_number}"):
            index, *values = line.split()
            name = _get_class_name(config, annotations.parse_coordinate("class", index))
            box = _parse_box(values[:4] if config.kpt_shape else values)
            pixels = (value * extent for value, extent in zip(box, size * 2, strict=True))
            labels.append(annotations.create_box_label(photo, name, (round(v, 2) for v in pixels)))
    return annotations.mark_negative_if_empty(photo, labels)


def _list_image_directories(path: Path) -> list[Path]:
    """Return the file's directory, and the same with its last `labels` replaced by `images`."""
    parts = path.absolute().parent.parts
    for index in reversed(range(len(parts))):
        if parts[index].casefold() == "labels":
            return [path.parent, Path(*parts[:index], "images", *parts[index + 1 :])]
    return [path.parent]


def _parse_box(texts: list[str]) -> tuple[float, float, float, float]:
    values = [annotations.parse_coordinate("a coordinate", text) for text in texts]
    if len(values) == 5:  # a confidence or a track id follows the box
        values.pop()
    if len(values) < 4 or len(values) % 2:
        raise InputError(
            f"has {len(values)} coordinates; expected centre x, centre y, width and height, or a "
            "polygon"
        )
    for value in values:
        if not -_COORDINATE_TOLERANCE <= value <= 1 + _COORDINATE_TOLERANCE:
            raise InputError(f"a coordinate is {value:g}; expected a fraction of the image, 0 to 1")
    if len(values) == 4:
        centre_x, centre_y, width, height = values
        return centre_x - width / 2, centre_y - height / 2, width, height
    left, top = min(values[::2]), min(values[1::2])
    return left, top, max(values[::2]) - left, max(values[1::2]) - top


def _get_class_name(config: _Config, index: float) -> str:
    if config.names is None:
        return f"{index:g}"
    names = config.names if isinstance(config.names, dict) else dict(enumerate(config.names))
    if index not in names:
        raise InputError(f"class is {index:g}, but only {len(names)} classes have names")
    return str(names[int(index)])


@lru_cache(maxsize=16)
def _find_config(directory: Path, _resolver: SourceResolver) -> _Config:
    """Find the nearest class names. `_resolver` limits a cache entry to one `read_labels` call."""
    for parent in [directory, *directory.parents][:_MAX_PARENT_LEVELS]:
        files = list_directory(parent)
        for path in filter_by_suffix(files, CONFIG_SUFFIXES):
            if re.search(r"^\ufeff?names\s*:", text := read_text(path), re.MULTILINE):
                return _parse_config(path, text)
        for path in files:
            if path.name.lower() in _NAME_LISTS or path.suffix.lower() == ".names":
                return _Config([name for _, name in read_lines(path)])
    return _Config()


def _parse_config(path: Path, text: str) -> _Config:
    try:
        return msgspec.convert(YAML(typ="safe").load(text), _Config, strict=False)
    except (YAMLError, msgspec.ValidationError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: invalid YOLO configuration ({cause})") from error
