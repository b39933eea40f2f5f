"""Runs a cascade over an image pyramid, on exactly the windows that `detectMultiScale` tests."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.cascade import kernel
from depthsign.detect.cascade.classifier import Cascade, compute_corners
from depthsign.detect.cascade.downscaling import downscale_image
from depthsign.detect.errors import InputError
from depthsign.detect.photo import GrayImage

MAX_HITS = 2_000_000
BAND_ROWS = 64
"""The number of window rows whose integral images are in memory together."""
CACHE_LINE_CELLS = 16
STAGE_EPSILON = np.float32(1e-5)
"""OpenCV lowers each stage threshold by this, to allow for rounding."""
_CORNER_ORDERS = ([0, 1, 2, 3], [3, 2, 1, 0], [0, 2, 1, 3], [3, 1, 2, 0])
"""Each starts with another side of a rectangle, and leaves a - b - c + d unchanged."""


class CascadeSearch:
    """Finds the windows that pass every stage of a cascade. It is thread-safe."""

    def __init__(self, cascade: Cascade) -> None:
        self.window = (int(cascade.window[0]), int(cascade.window[1]))
        self._has_tilted = bool(cascade.tilted.any())
        self._stages = np.zeros(len(cascade.stage_sizes), kernel.STAGE)
        self._stages["end"] = np.cumsum(cascade.stage_sizes)
        self._stages["threshold"] = cascade.stage_thresholds - STAGE_EPSILON
        order, (nodes, corners) = _sort_post_order(cascade), _convert_nodes(cascade)
        self._nodes, self._corners = nodes[order], corners[order].reshape(-1, 12, 2)
        self._is_tilted = cascade.tilted[order]
        self._nodes_by_layout: dict[tuple[int, int], NDArray[Any]] = {}

    def compute_scales(
        self, shape: tuple[int, ...], scale_factor: float, min_size: int = 0
    ) -> list[np.float32]:
        """List the downscaling factors of the pyramid's levels.

        Args:
            shape: The image's rows and columns.
            scale_factor: The ratio between consecutive levels.
            min_size: The minimum shorter side of a window, in image pixels.

        Returns:
            The factors, in increasing order.
        """
        scales, scale = [], 1.0
        width, height = self.window
        while round(width * scale) <= shape[1] and round(height * scale) <= shape[0]:
            if round(min(self.window) * np.float32(scale)) >= min_size:
                scales.append(np.float32(scale))
            scale *= scale_factor
        return scales

    def find_windows(
        self, image: GrayImage, scale_factor: float, min_size: int = 0, padding_px: int = 0
    ) -> NDArray[np.int64]:
        """Find the windows that pass, at every scale.

        Args:
            image: The image.
            scale_factor: The ratio between consecutive levels.
            min_size: The minimum shorter side of a window, in image pixels.
            padding_px: How far a window may extend past the image, in pixels of its level.

        Returns:
            (count, 4): x, y, width and height in image pixels.
        """
        windows, hit_count, stripe_count = [np.empty((0, 4))], 0, 0
        width, height = self.window
        for scale in self.compute_scales(image.shape, scale_factor, min_size):
            level, step = downscale_image(image, scale), get_window_step(scale)
            if padding_px:
                level = np.asarray(
                    cv2.copyMakeBorder(level, *(padding_px,) * 4, cv2.BORDER_REPLICATE)
                )
            else:
                # OpenCV splits the rows into stripes, and its rounding can omit the last row.
                stripe_count = stripe_count or -(-(level.shape[1] - width + 1) // 32)
                stripe_rows = max(-(-((len(level) - height + 1) // step) // stripe_count), 1)
                level = level[: (stripe_rows * stripe_count - 1) * step + height]
            hits = self.find_level_hits(level, step)
            if (hit_count := hit_count + len(hits)) > MAX_HITS:
                raise InputError(
                    f"the cascade accepts over {MAX_HITS:,} windows of one image at "
                    f"--min-size {min_size}; raise --min-size, or train more stages"
                )
            if len(hits):
                boxes = np.empty((len(hits), 4), np.float32)
                boxes[:, :2], boxes[:, 2:] = hits - padding_px, self.window
                windows.append(np.rint(boxes * scale))
        return np.concatenate(windows).astype(np.int64)

    def find_level_hits(self, level: GrayImage, step: int) -> NDArray[np.int32]:
        """Find the windows of one level that pass.

        Args:
            level: The image, at the scale of the cascade's window.
            step: The stride between windows, 1 or 2 pixels.

        Returns:
            (count, 2): the x, y of each window, in row-major order.
        """
        # Few distinct widths need few offset tables. An odd number of cache lines keeps rows out
        # of the same cache set, and the spare cells are read by a row's last, partial block.
        plane_width = (1 << max(level.shape[1] + 1, 128).bit_length()) + 3 * CACHE_LINE_CELLS
        table = np.empty((self.window[1] + BAND_ROWS, self._compute_pitch(plane_width)), np.int32)
        nodes, hit_count = self._get_nodes(plane_width, step), 4096
        geometry = self.window, step, plane_width, self._has_tilted
        while True:
            hits = np.empty((hit_count, 2), np.int32)
            hit_count = kernel.scan_level(level, *geometry, nodes, self._stages, table, hits)
            if hit_count <= len(hits):
                return hits[np.lexsort(hits[:hit_count].T)]

    def _compute_pitch(self, plane_width: int) -> int:
        return 3 * plane_width if self._has_tilted else 2 * plane_width + CACHE_LINE_CELLS

    def _get_nodes(self, plane_width: int, step: int) -> NDArray[Any]:
        """Return the kernel's nodes, with their corner offsets for this table layout."""
        if (plane_width, step) not in self._nodes_by_layout:
            nodes, (x, y) = self._nodes.copy(), np.moveaxis(self._corners, -1, 0)
            plane_start = 2 * plane_width * self._is_tilted[:, None]
            column = x % step * (plane_width // 2) + x // step
            nodes["corners"] = y * self._compute_pitch(plane_width) + plane_start + column
            self._nodes_by_layout[plane_width, step] = nodes
        return self._nodes_by_layout[plane_width, step]


def get_window_step(scale: float | np.float32) -> int:
    """Return OpenCV's stride between windows, in pixels of a level downscaled by `scale`."""
    return 1 if scale >= 2 else 2


def _convert_nodes(cascade: Cascade) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the kernel's nodes without offsets, and the (nodes, 3, 4, 2) corners for those."""
    nodes = np.zeros(len(cascade.rects), kernel.NODE)
    nodes["weights"], nodes["threshold"] = cascade.weights, cascade.thresholds
    nodes["leaves"] = cascade.leaves
    has_first, has_second = (cascade.children > 0).T
    # An only child must be on the second branch: not (v < t) equals -v < the float after -t.
    negated = has_first & ~has_second
    nodes["weights"][negated] *= -1
    nodes["threshold"][negated] = np.nextafter(-cascade.thresholds[negated], np.float32(np.inf))
    nodes["leaves"][negated] = cascade.leaves[negated, ::-1]
    has_third = cascade.weights[:, 2] != 0
    flags = kernel.ROOT * cascade.find_roots() | kernel.THIRD_RECTANGLE * has_third
    flags |= kernel.CHAIN * (has_first ^ has_second) | kernel.FORK * (has_first & has_second)
    original = compute_corners(cascade.rects, cascade.tilted)
    corners = original.copy()
    for order in _CORNER_ORDERS:
        sides = original[:, :2, order[:2]]
        is_shared = (sides[:, 0] == sides[:, 1]).all(axis=(1, 2)) & ~has_third
        corners[is_shared] = original[is_shared][:, :, order]
        flags[is_shared] |= kernel.SHARED_SIDE
    nodes["flags"] = flags
    return nodes, corners


def _sort_post_order(cascade: Cascade) -> NDArray[np.intp]:
    """Return the node indices with each node after its children."""
    children, pending = cascade.children.tolist(), np.flatnonzero(cascade.find_roots()).tolist()
    reversed_order = []
    while pending:
        reversed_order.append(node := pending.pop())
        pending += [node + offset for offset in children[node] if offset]
    return np.array(reversed_order[::-1], np.intp)
