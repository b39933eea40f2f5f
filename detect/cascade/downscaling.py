"""A pyramid level with exactly the pixels that OpenCV's cascade scan sees.

The result equals `cv2.resize` with `INTER_LINEAR_EXACT`, which took a seventh of a whole scan.
Its fixed-point arithmetic rounds only once, so the vertical pass, which vectorizes, can go first.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from depthsign.detect.jit import compile_inline, compile_kernel
from depthsign.detect.photo import GrayImage

_ONE = 256
"""The fixed-point value of a weight of 1."""


def downscale_image(image: GrayImage, scale: np.float32) -> GrayImage:
    """Divide an image's sides by `scale`, with the rounding and interpolation of OpenCV's scan."""
    if scale == 1:
        return np.ascontiguousarray(image)  # the scan loads vectors of adjacent pixels
    level = np.empty([round(np.float32(side) / scale) for side in image.shape], np.uint8)
    _resample(image, level)
    return level


@compile_kernel
def _resample(image: GrayImage, level: GrayImage) -> None:
    rows, row_weights = _compute_taps(image.shape[0], level.shape[0])
    columns, column_weights = _compute_taps(image.shape[1], level.shape[1])
    blended = np.zeros(image.shape[1] + 1, np.uint16)
    # Each element holds a blended pixel in its low half, and its right neighbour in its high half.
    pairs = as_strided(blended[:2].view(np.uint32), (image.shape[1],), (2,))
    gathered = np.empty(len(columns), np.uint32)
    for y in range(len(rows)):
        upper, lower = image[rows[y]], image[min(rows[y] + 1, len(image) - 1)]
        upper_weight, lower_weight = np.uint16(_ONE - row_weights[y]), np.uint16(row_weights[y])
        for x in range(len(upper)):
            blended[x] = upper[x] * upper_weight + lower[x] * lower_weight
        for x in range(len(columns)):
            gathered[x] = pairs[columns[x]]
        output = level[y]
        for x in range(len(columns)):
            left, right = np.int32(gathered[x] & 0xFFFF), np.int32(gathered[x] >> 16)
            total = np.int32(left * _ONE + (right - left) * column_weights[x] + _ONE * _ONE // 2)
            output[x] = total >> 16


@compile_inline
def _compute_taps(source_size: int, size: int) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    """Return each output pixel's first source index, and the weight of the pixel after that."""
    indices, weights = np.empty(size, np.uint32), np.empty(size, np.int32)
    step = 1 / (size / source_size)
    for index in range(size):
        position = min(max(step * (index + 0.5) - 0.5, 0.0), source_size - 1.0)
        indices[index] = int(position)
        weights[index] = np.rint((position - int(position)) * _ONE)
    return indices, weights
