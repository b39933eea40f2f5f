"""The input and the output of the photo detectors."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Detection
from depthsign.detect.errors import InputError

GrayImage = NDArray[np.uint8]
"""(rows, columns), C-contiguous."""

_GRAY_CONVERSIONS = {3: cv2.COLOR_BGR2GRAY, 4: cv2.COLOR_BGRA2GRAY}


def convert_to_grayscale(image: object) -> GrayImage:
    """Validate a photo and convert it to one channel.

    Args:
        image: A grey, BGR or BGRA uint8 array.

    Returns:
        uint8 (rows, columns), which may be `image` itself. It is always writable, because numba
        would compile again for a read-only array.
    """
    if not isinstance(image, np.ndarray):
        raise InputError(
            f"image must be a uint8 array, got {type(image).__name__}; load a photo with cv2.imread"
        )
    if image.dtype != np.uint8:
        raise InputError(f"image must be a uint8 photo, got {image.dtype}; scale it to 0-255")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise InputError(
            f"image must be a photo of shape (rows, columns), or (rows, columns, 3), "
            f"got {image.shape}"
        )
    if channels > 1:
        image = cv2.cvtColor(image, _GRAY_CONVERSIONS[channels])
    return np.require(image.reshape(image.shape[:2]), np.uint8, ["C", "W", "E"])


def resize_image(pixels: GrayImage, width: int, height: int) -> GrayImage:
    """Resize to `width` x `height` pixels, with area averaging against aliasing if smaller."""
    is_downscaling = width * height < pixels.size
    interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR
    return np.asarray(
        cv2.resize(pixels, (max(width, 1), max(height, 1)), interpolation=interpolation)
    )


def clip_detections(
    label: str, shape: str, boxes: NDArray[Any], scores: NDArray[Any], pixels: GrayImage
) -> list[Detection]:
    """Clip boxes to an image, and convert those that overlap it to detections.

    Args:
        label: The detections' label.
        shape: The detections' shape.
        boxes: (count, 4): x, y, width and height in pixels.
        scores: (count,).
        pixels: The image.

    Returns:
        The detections, in the same order.
    """
    starts = np.maximum(boxes[:, :2], 0)
    sizes = np.minimum(boxes[:, :2] + boxes[:, 2:], pixels.shape[::-1]) - starts
    rows = np.column_stack([starts, sizes, scores])[(sizes > 0).all(axis=1)].tolist()
    return [Detection(label, shape, (x, y, w, h), score) for x, y, w, h, score in rows]
