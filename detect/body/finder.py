"""Proposes necks in a whole frame, with a fully convolutional network on a coarse copy.

The network returns one cell for each 4x4 coarse pixels, with four channels: the logit of a neck,
its offset from the cell's centre, right and down, in cells, and the logarithm of its depth.
"""

from functools import cache

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.model import BUILT_IN_DIRECTORY
from depthsign.detect.runtime import Network

MODEL_PATH = BUILT_IN_DIRECTORY / "finder.onnx"
COARSE_FOCAL = 96.0
"""In pixels. At 4.5 m, shoulders are then about nine pixels wide."""
CELL_PX = 4
MINIMUM_LOGIT = -1.4
"""A probability of 0.2. The body network rejects the false proposals."""
_MAXIMUM_COARSE_SIDE = 256
_SIDE_MULTIPLE = 16


@cache
def _load_network() -> Network:
    return Network(MODEL_PATH.read_bytes())


def downsample_depth(depth_mm: Array, focal: float) -> tuple[Array, float]:
    """Resample a depth image to `COARSE_FOCAL`.

    Args:
        depth_mm: (height, width) uint16 depth image.
        focal: Its focal length in pixels.

    Returns:
        The coarse image, and the number of input pixels to a coarse pixel.
    """
    step = max(focal / COARSE_FOCAL, max(depth_mm.shape) / _MAXIMUM_COARSE_SIDE)
    rows, columns = (
        np.arange(min(step, side) / 2, side, step).astype(int) for side in depth_mm.shape
    )
    return depth_mm.take(rows, 0, mode="clip").take(columns, 1, mode="clip"), step


def find_necks(
    depth_mm: Array,
    camera: Camera,
    network: Network | None = None,
    minimum_logit: float = MINIMUM_LOGIT,
) -> tuple[Array, Array]:
    """Propose the necks in a depth image.

    Args:
        depth_mm: (height, width) uint16 depth image.
        camera: Its intrinsics.
        network: Replaces the built-in network.
        minimum_logit: The threshold of a proposal.

    Returns:
        (n, 3) positions in metres in the camera's frame, and their (n,) logits.
    """
    coarse_mm, step = downsample_depth(depth_mm, camera.focal_y)
    height, width = coarse_mm.shape
    padded_shape = [side + -side % _SIDE_MULTIPLE for side in coarse_mm.shape]
    depth_m = np.zeros((1, 1, *padded_shape), np.float32)
    depth_m[0, 0, :height, :width] = coarse_mm * np.float32(0.001)
    maps = (network or _load_network()).compute_outputs(depth_m)[0][0]
    peaks = [
        (row, column)
        for row, column in np.argwhere(maps[0] > minimum_logit).tolist()
        if maps[0, row, column]
        == maps[0, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max()
    ]
    rows, columns = np.array(peaks, int).reshape(-1, 2).T
    logits, right, down, log_depth = maps[:, rows, columns]
    pixels = (np.stack([columns + right, rows + down], axis=1) + 0.5) * (CELL_PX * step)
    return camera.unproject_pixels(pixels, np.exp(log_depth)), logits
