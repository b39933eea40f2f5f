"""Decodes one depth image: 16-bit PNG, PGM or TIFF, or floating-point TIFF."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from depthsign.detect.errors import InputError
from depthsign.detect.frame import validate_frame_size
from depthsign.stream.readers.libraries import OPENCV_SILENCER, PILLOW_SILENCER
from depthsign.stream.readers.raw_frame import MAX_MESSAGE_BYTES, RawFrame

_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_TIFF_MAGIC = (b"II", b"MM")


def decode_depth_image(data: bytes) -> NDArray[Any]:
    """Decode an image file's bytes to its unscaled values.

    Returns:
        (height, width) values of the file's type, with a third axis for a colour image.

    Raises:
        Exception: Of any class, if the image is damaged.
    """
    try:
        # OpenCV reports no size before decoding, and lets libpng print about a bad checksum.
        with PILLOW_SILENCER, Image.open(io.BytesIO(data), formats=("PNG", "PPM", "TIFF")) as image:
            validate_frame_size(*image.size)
            image.verify()
            if image.format == "PNG" and data.rfind(_PNG_END) < 0:
                raise ValueError("the IEND chunk is missing")
    except Image.UnidentifiedImageError:
        if not data.startswith(_TIFF_MAGIC):  # Pillow cannot open a TIFF of 64-bit floats.
            raise ValueError("it is not a PNG, PGM or TIFF image") from None
    with OPENCV_SILENCER:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("decoding failed")
    return pixels


def read_depth_image(path: Path) -> RawFrame:
    """Read an image file that holds one frame."""
    if (size_bytes := path.stat().st_size) > MAX_MESSAGE_BYTES:
        raise InputError(
            f"its {size_bytes >> 20} MB exceed the limit of {MAX_MESSAGE_BYTES >> 20} MB per frame"
        )
    data = path.read_bytes()
    pixels = decode_depth_image(data)
    if data.startswith(_TIFF_MAGIC):
        with OPENCV_SILENCER:
            if (page_count := cv2.imcount(str(path))) > 1:
                raise InputError(
                    f"is a stack of {page_count} images; save one file per frame, or one .npy"
                )
    return RawFrame(pixels)
