"""Loads the training data of the photo detectors: crops of the object, and scenes to mine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Box
from depthsign.detect.errors import InputError
from depthsign.detect.files import PathLike
from depthsign.detect.photo import GrayImage, convert_to_grayscale, resize_image
from depthsign.stream.readers.photos import find_photos, read_photo
from depthsign.training.labels import (
    NEGATIVE_LABEL,
    UNNAMED_LABEL,
    Label,
    check_box_bounds,
    group_by_source,
    read_labels,
)

MAX_POSITIVES = 100_000
MAX_BOX_PX = 96
"""A positive is downscaled to this longer side, which exceeds that of any window."""
MIN_BOX_PX = 8
CONTEXT = 0.35
"""The margin kept on each side of a labelled box, as a fraction of its longer side."""
MAX_SCENE_PIXELS = 1 << 20
MAX_ASPECT = 8.0


@dataclass(frozen=True)
class Positive:
    """One object, with whatever context its image had."""

    pixels: GrayImage
    box: Box


@dataclass(frozen=True)
class Scene:
    """A photo, read on demand, that shows the object only in `boxes` and `ignored_boxes`."""

    path: Path
    boxes: tuple[Box, ...] = ()
    ignored_boxes: tuple[Box, ...] = ()
    """Regions that are neither positive nor negative. All boxes are in the file's pixels."""
    rotate: int = 0
    mirror: bool = False

    def read_image(self) -> tuple[GrayImage, NDArray[np.float64]]:
        """Read the photo, with its ignored regions erased and its orientation applied.

        Returns:
            At most MAX_SCENE_PIXELS pixels, and the (count, 4) object boxes in them.
        """
        pixels = convert_to_grayscale(read_photo(self.path))
        zoom = min(1.0, math.sqrt(MAX_SCENE_PIXELS / pixels.size))
        pixels = resize_image(pixels, round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom))
        _erase_boxes(pixels, np.reshape(self.ignored_boxes, (-1, 4)) * zoom)
        return _orient_image(
            pixels, np.reshape(self.boxes, (-1, 4)) * zoom, self.rotate, self.mirror
        )

    def read_background(self) -> GrayImage:
        """Read the photo with its objects erased, so that every window is a negative."""
        pixels, boxes = self.read_image()
        _erase_boxes(pixels, boxes)
        return pixels


@dataclass(frozen=True)
class PhotoExamples:
    """The input of a photo trainer. Every positive's box has the ratio `aspect`."""

    label: str
    aspect: float
    """Width over height."""
    positives: list[Positive]
    scenes: list[Scene]


def load_photo_examples(
    labels_path: PathLike | None,
    positives_path: PathLike | None,
    negative_paths: Sequence[PathLike],
    label: str | None = None,
    aspect: float | None = None,
    *,
    rotate: int = 0,
    mirror: bool = False,
) -> PhotoExamples:
    """Load examples from labelled photos, from crops, or from both.

    Args:
        labels_path: Boxes on photos. The photos also serve as scenes, outside their boxes.
        positives_path: A directory of crops, or one image of the object.
        negative_paths: Photos, or directories of photos, without the object.
        label: Selects one of the file's labels, or names the object. By default, crops take the
            name of their directory or file.
        aspect: The box's width over its height, after rotation. By default it is the median.
        rotate: Degrees clockwise by which every photo and its boxes are rotated.
        mirror: Flip every photo and its boxes horizontally, after rotating.

    Returns:
        The examples.

    Raises:
        InputError: There are no positives or no scenes, or a label is invalid.
    """
    if aspect is not None and not 1 / MAX_ASPECT <= aspect <= MAX_ASPECT:
        raise InputError(f"--aspect must be 1/8 to 8 (width over height), got {aspect:g}")
    rows = read_labels(labels_path) if labels_path else []
    row_label = _select_label(labels_path, rows, label) if labels_path else None
    crop_paths = find_photos([Path(positives_path)]) if positives_path else []
    if (count := len(rows) + len(crop_paths)) > MAX_POSITIVES:
        raise InputError(
            f"{count:,} positives exceed the limit of {MAX_POSITIVES:,}; pass a sample"
        )
    positives, scenes = _load_labelled_photos(labels_path, rows, row_label)
    positives += [_load_crop(path) for path in crop_paths]
    if not positives:
        raise InputError("found 0 positives; pass a label file, or crops with --positives")

    # A directory of negatives may contain the labelled photos, whose objects must not be mined.
    used_paths = {path.resolve() for path in (*crop_paths, *(scene.path for scene in scenes))}
    negatives = find_photos([Path(path) for path in negative_paths])
    scenes += [Scene(path) for path in negatives if path.resolve() not in used_paths]
    if not scenes:
        raise InputError("found 0 negatives; pass photos without the object with --negatives")

    scenes = [replace(scene, rotate=rotate, mirror=mirror) for scene in scenes]
    oriented = [_orient_image(p.pixels, np.array([p.box]), rotate, mirror) for p in positives]
    if aspect is None:
        median = float(np.median([box[2] / box[3] for _, (box,) in oriented]))
        aspect = min(max(median, 1 / MAX_ASPECT), MAX_ASPECT)
    positives = [
        Positive(image, set_box_aspect(box.tolist(), aspect)) for image, (box,) in oriented
    ]
    if row_label in (None, UNNAMED_LABEL):
        row_label = label or row_label
    name = row_label or Path(positives_path or "").resolve().stem
    return PhotoExamples(name, aspect, positives, scenes)


def set_box_aspect(box: Box, aspect: float) -> Box:
    """Return the box with the same centre and area, and a width over height of `aspect`."""
    x, y, width, height = box
    new_width = math.sqrt(width * height * aspect)
    new_height = new_width / aspect
    return x + (width - new_width) / 2, y + (height - new_height) / 2, new_width, new_height


def _select_label(labels_path: PathLike, rows: list[Label], label: str | None) -> str:
    """Return the label, as the file spells it, of the rows to train on."""
    names = sorted({row.label for row in rows if not row.is_ignored} - {NEGATIVE_LABEL})
    if not names:
        raise InputError(
            f"{labels_path}: no object is labelled in {len(rows)} rows; "
            "add boxes with `depthsign label`"
        )
    if label in names:
        return label
    matches = [name for name in names if label is None or name.casefold() == label.casefold()]
    if names == [UNNAMED_LABEL] or len(matches) == 1:
        return (matches or names)[0]
    raise InputError(
        f"{labels_path}: a photo model learns one label; pass --label {' or '.join(names)}"
        + (f", not {label!r}" if label else "")
    )


def _load_labelled_photos(
    labels_path: PathLike | None, rows: list[Label], label: str | None
) -> tuple[list[Positive], list[Scene]]:
    positives, scenes = [], []
    for path, photo_rows in group_by_source(rows).items():
        pixels, boxes = convert_to_grayscale(read_photo(path)), []
        for row in photo_rows:
            if row.label != label or row.is_ignored:
                continue
            error_context = f"{labels_path}, line {row.line_number}" if row.line_number else path
            if row.box is None:
                raise InputError(f"{error_context}: label {label!r} needs a box; set x, y, w and h")
            check_box_bounds(row, *pixels.shape[::-1])
            positives.append(_crop_positive(pixels, row.box, error_context))
            boxes.append(row.box)
        ignored_boxes = tuple(row.box for row in photo_rows if row.is_ignored and row.box)
        scenes.append(Scene(path, tuple(boxes), ignored_boxes))
    return positives, scenes


def _load_crop(path: Path) -> Positive:
    pixels = convert_to_grayscale(read_photo(path))
    return _crop_positive(pixels, (0, 0, pixels.shape[1], pixels.shape[0]), path)


def _crop_positive(pixels: GrayImage, box: Box, error_context: PathLike) -> Positive:
    x, y, width, height = box
    if min(width, height) < MIN_BOX_PX:
        raise InputError(
            f"{error_context}: the {width:g}x{height:g} box is under {MIN_BOX_PX} pixels; remove it"
        )
    margin = CONTEXT * max(width, height)
    left, top = max(math.floor(x - margin), 0), max(math.floor(y - margin), 0)
    region = pixels[top : math.ceil(y + height + margin), left : math.ceil(x + width + margin)]
    zoom = min(1.0, MAX_BOX_PX / max(width, height))
    crop = resize_image(region, round(region.shape[1] * zoom), round(region.shape[0] * zoom))
    scale_x, scale_y = crop.shape[1] / region.shape[1], crop.shape[0] / region.shape[0]
    box = (x - left) * scale_x, (y - top) * scale_y, width * scale_x, height * scale_y
    return Positive(crop, box)


def _erase_boxes(pixels: GrayImage, boxes: NDArray[np.float64]) -> None:
    for x, y, width, height in boxes:
        rows = slice(max(round(y), 0), max(round(y + height), 0))
        pixels[rows, max(round(x), 0) : max(round(x + width), 0)] = pixels.mean()


def _orient_image(
    pixels: GrayImage, boxes: NDArray[np.float64], rotate: int, mirror: bool
) -> tuple[GrayImage, NDArray[np.float64]]:
    """Rotate and mirror an image as `detect` does, along with its (count, 4) boxes."""
    x, y, width, height = boxes.T
    for _ in range(rotate % 360 // 90):
        x, y, width, height = len(pixels) - y - height, x, height, width
        pixels = np.rot90(pixels, -1)
    if mirror:
        x, pixels = pixels.shape[1] - x - width, pixels[:, ::-1]
    return np.ascontiguousarray(pixels), np.column_stack([x, y, width, height])
