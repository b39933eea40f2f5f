"""Visualization of frames and results. Every function draws on a copy of its input."""

import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Box, Detection, Event, Keypoint
from depthsign.detect.frame import Frame
from depthsign.detect.person import SKELETON_EDGES, Person

Canvas = NDArray[np.uint8]
"""(height, width, 3) in BGR order."""
Colour = tuple[int, int, int]

GREEN: Colour = (90, 230, 90)
RED: Colour = (80, 80, 255)
WHITE: Colour = (255, 255, 255)
_LABEL_COLOURS: tuple[Colour, ...] = ((60, 225, 255), (70, 160, 255), GREEN, (230, 130, 255))

PALETTE_RANGE_M = (0.5, 4.5)
PALETTE_COLOURS = (
    *("eafbf0", "9fe6cf", "52c4b8", "3a9db3", "3577a6"),
    *("37549a", "343a7a", "292754", "1c1a35"),
)
"""RGB, from near to far. All are cool, so that warm overlays contrast at any depth."""
FULL_SHADOW_FRACTION = 0.04
"""A pixel that is this fraction of its depth behind a neighbour gets the darkest shade."""
MIN_KEYPOINT_SCORE = 0.3
"""Keypoints with a lower score are not drawn."""

_MM_PER_LEVEL = 1000 * PALETTE_RANGE_M[1] / 255
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class DisplayableImage(np.ndarray):
    """A BGR array that a notebook displays as an image."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)  # arithmetic is no image

    def _repr_png_(self) -> bytes | None:
        return encode_image(self) if self.ndim == 3 and self.shape[2] == 3 else None


@cache
def _build_colour_table() -> NDArray[np.int32]:
    """Return packed BGRA colours, indexed by 256 * shadow + depth level."""
    stops_mm = np.linspace(*PALETTE_RANGE_M, len(PALETTE_COLOURS)) * 1000
    channels = np.array([[*bytes.fromhex(rgb)[::-1], 0] for rgb in PALETTE_COLOURS]).T
    levels_mm = np.arange(256) * _MM_PER_LEVEL
    palette = np.dstack([np.interp(levels_mm, stops_mm, channel) for channel in channels])
    palette[0, 0] = 0
    brightness = np.linspace(255, 100, 256).astype(np.uint8)[:, None, None] / 255
    return np.rint(brightness * palette.astype(np.uint8)).astype(np.uint8).view(np.int32).ravel()


def colourize_depth(depth_mm: NDArray[np.uint16]) -> Canvas:
    """Map depth to colour, and shade the far side of each depth edge.

    Without the shading, arms in front of a chest are invisible: they are 2% of the range nearer.

    Args:
        depth_mm: (height, width) millimetres.

    Returns:
        The image. Pixels without a reading are black.
    """
    levels = cv2.convertScaleAbs(depth_mm, alpha=1 / _MM_PER_LEVEL)
    wrapped_mm = depth_mm - np.uint16(1)  # no reading becomes the maximum depth
    kernel = np.ones((max(depth_mm.shape) // 200 * 2 + 3,) * 2, np.uint8)
    behind_mm = wrapped_mm - cv2.erode(wrapped_mm, kernel)
    # Relative to the depth, because sensor noise grows with distance.
    shadow = cv2.divide(behind_mm, wrapped_mm, scale=255 / FULL_SHADOW_FRACTION, dtype=cv2.CV_8U)
    indices = cv2.merge([levels, cv2.blur(cv2.copyTo(shadow, levels), (3, 3))]).view("<u2")
    bgra = cv2.LUT(indices, _build_colour_table()).view(np.uint8).reshape(*depth_mm.shape, 4)
    return cast(Canvas, cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR))


def create_canvas(image: Frame | NDArray[Any]) -> Canvas:
    """Return a new BGR image of a frame, or of a grayscale or BGR photo."""
    if isinstance(image, Frame):
        return colourize_depth(image.depth)
    return np.dstack([image] * 3) if image.ndim == 2 else image[..., :3].copy()


def draw_boxes(image: Frame | NDArray[Any], boxes: Iterable[tuple[Box, str, Colour]]) -> Canvas:
    """Draw captioned rectangles, with a line width that suits the image's size.

    Args:
        image: A frame or photo.
        boxes: The box in pixels, caption and BGR colour of each rectangle.

    Returns:
        A new image.
    """
    canvas = create_canvas(image)
    thickness, font_scale = _compute_line_width(canvas), max(0.4, max(canvas.shape) / 1400)
    for (x, y, width, height), caption, colour in boxes:
        left, top, right, bottom = map(round, (x, y, x + width, y + height))
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, thickness)
        if caption:
            (length, ascent), descent = cv2.getTextSize(caption, _FONT, font_scale, thickness)
            left = max(0, min(left, canvas.shape[1] - length))
            fits_above = top > ascent + descent + thickness
            baseline = top - descent - thickness if fits_above else bottom + ascent + thickness
            corners = (left, baseline - ascent - 1), (left + length, baseline + descent)
            cv2.rectangle(canvas, *corners, 0, cv2.FILLED)
            origin = left, baseline
            cv2.putText(canvas, caption, origin, _FONT, font_scale, colour, thickness, cv2.LINE_AA)
    return canvas


def draw(
    image: Frame | NDArray[Any], *results: Iterable[Detection | Event | Person]
) -> NDArray[np.uint8]:
    """Draw detections, events and people: each box with its caption, and each skeleton.

    Args:
        image: A frame, or a grayscale or BGR photo. It is not modified.
        *results: Lists from `Detector.detect`, `Aggregator.update` or `Tracker.update`.

    Returns:
        A (height, width, 3) BGR image, as `cv2.imwrite` takes it. A notebook displays it.
    """
    items = [(item, *_get_caption_and_colour(item)) for result in results for item in result]
    canvas = draw_boxes(image, [(item.box, caption, colour) for item, caption, colour in items])
    for item, _, colour in items:
        if item.keypoints and isinstance(image, Frame):
            _draw_skeleton(canvas, image, item.keypoints, colour)
    return canvas.view(DisplayableImage)


def crop_tile(image: Frame | NDArray[Any], box: Box | None, side: int = 240) -> Canvas:
    """Crop and resize a square for `build_contact_sheet`.

    Args:
        image: A frame or photo.
        box: The square is centred on this box, and three times its size. None is the whole image.
        side: The tile's side in pixels.

    Returns:
        The tile, black where it extends past the image.
    """
    canvas = create_canvas(image)
    x, y, width, height = box or (0, 0, canvas.shape[1], canvas.shape[0])
    extent = max(width, height, 1) * (3 if box else 1)
    left, top = round(x + (width - extent) / 2), round(y + (height - extent) / 2)
    crop = canvas[
        max(top, 0) : max(round(top + extent), 0), max(left, 0) : max(round(left + extent), 0)
    ]
    tile, scale = np.zeros((side, side, 3), np.uint8), side / extent
    row, column = round(max(-top, 0) * scale), round(max(-left, 0) * scale)
    row_count = min(round(crop.shape[0] * scale), side - row)
    column_count = min(round(crop.shape[1] * scale), side - column)
    if row_count > 0 and column_count > 0:
        tile[row : row + row_count, column : column + column_count] = cv2.resize(
            crop, (column_count, row_count), interpolation=cv2.INTER_AREA
        )
    return tile


def build_contact_sheet(tiles: list[tuple[Canvas, str]], columns: int = 6) -> Canvas:
    """Arrange tiles in a grid.

    Args:
        tiles: Images of equal size, each with a caption of up to two lines.
        columns: The maximum number of tiles in a row.

    Returns:
        The sheet.
    """
    height, width = tiles[0][0].shape[:2]
    columns = min(columns, len(tiles))
    row_count, cell_height, cell_width = -(-len(tiles) // columns), height + 42, width + 6
    sheet = np.full((row_count * cell_height, columns * cell_width, 3), 32, np.uint8)
    for index, (tile, caption) in enumerate(tiles):
        top, left = index // columns * cell_height, index % columns * cell_width
        cell = sheet[top : top + cell_height, left : left + cell_width]
        cell[3 : 3 + height, 3 : 3 + width] = tile
        for row, text in enumerate(caption.splitlines()[:2]):
            cv2.putText(cell, text, (4, height + 18 + 16 * row), _FONT, 0.42, WHITE, 1, cv2.LINE_AA)
    return sheet


def encode_image(image: NDArray[np.uint8], suffix: str = ".png") -> bytes:
    """Return the bytes of an image file in the format that `suffix` names."""
    return cv2.imencode(suffix, image)[1].tobytes()


def _compute_line_width(canvas: Canvas) -> int:
    return max(1, round(max(canvas.shape) / 600))


def _get_caption_and_colour(item: Detection | Event | Person) -> tuple[str, Colour]:
    if isinstance(item, Person):
        caption, colour_index = f"person {item.id}", item.id
    else:
        caption, colour_index = f"{item.label} {item.score:.2f}", zlib.crc32(item.label.encode())
    return caption, _LABEL_COLOURS[colour_index % len(_LABEL_COLOURS)]


def _draw_skeleton(
    canvas: Canvas, frame: Frame, keypoints: dict[str, Keypoint], colour: Colour
) -> None:
    """Left keypoints are red and the others white, so that a swap of sides is visible."""
    pixels = {
        name: (
            round(frame.centre[0] + frame.focal * x / z),
            round(frame.centre[1] + frame.focal * y / z),
        )
        for name, (x, y, z, score) in keypoints.items()
        if score >= MIN_KEYPOINT_SCORE and z > 0.05
    }
    thickness = _compute_line_width(canvas) + 1
    for start, end in SKELETON_EDGES:
        if start in pixels and end in pixels:
            cv2.line(canvas, pixels[start], pixels[end], colour, thickness, cv2.LINE_AA)
    for name, pixel in pixels.items():
        point_colour = RED if name.startswith("left_") else WHITE
        cv2.circle(canvas, pixel, thickness + 1, point_colour, cv2.FILLED, cv2.LINE_AA)
