"""Encodes frames and photos for the pages."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area
from depthsign.detect.detector import InputImage
from depthsign.detect.drawing import PALETTE_COLOURS, PALETTE_RANGE_M, colourize_depth
from depthsign.detect.frame import Frame
from depthsign.detect.person import SKELETON_EDGES

MAX_DEPTH_SIDE_PX = 1280
MAX_PHOTO_SIDE_PX = 2560
JPEG_QUALITY = 90

DRAWING_CONSTANTS = {
    "scale": {
        "near": PALETTE_RANGE_M[0],
        "far": PALETTE_RANGE_M[1],
        "colours": [f"#{rgb}" for rgb in PALETTE_COLOURS],
    },
    "skeleton_edges": SKELETON_EDGES,
}
"""What a page needs to draw the depth scale and skeletons."""


def encode_jpeg(
    image: InputImage, max_depth_side_px: int = MAX_DEPTH_SIDE_PX, area: Area = FULL_IMAGE_AREA
) -> bytes:
    """Encode an image for display.

    Args:
        image: A depth frame, which is colourized, or a grey or BGR photo.
        max_depth_side_px: Depth is subsampled by the smallest whole factor that fits this limit.
        area: The normalized part of a depth frame to encode.

    Returns:
        A JPEG file. It may be smaller than `image`; the pages position boxes by the original size.
    """
    pixels: NDArray[Any]
    if isinstance(image, Frame):
        x, y, width, height = np.multiply(area, image.depth.shape[::-1] * 2).round().astype(int)
        stride = math.ceil(max(width, height) / max_depth_side_px)
        pixels = colourize_depth(
            image.depth[y : y + height : stride, x : x + width : stride].copy()
        )
    elif (scale := MAX_PHOTO_SIDE_PX / max(image.shape[:2])) < 1:
        size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
        pixels = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    else:
        pixels = image
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def describe_geometry(image: InputImage) -> dict[str, Any]:
    """Describe what a page needs to position boxes and to project keypoints.

    Args:
        image: A depth frame or a photo.

    Returns:
        `size` as (width, height) in pixels, and a frame's `focal`, `centre` and `mirrored`.
    """
    if isinstance(image, Frame):
        size, focal, centre = image.depth.shape[::-1], image.focal, image.centre
        return {"size": size, "focal": focal, "centre": centre, "mirrored": image.mirrored}
    return {"size": image.shape[1::-1]}
