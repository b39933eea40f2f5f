"""The sliding-window scan of a depth frame: anchors, window sampling and boosted trees.

There is no image pyramid. A window is attached to an anchor pixel, and its probes are offsets in
metres, so the anchor's depth gives the scale. A probe reads the depth relative to the anchor,
clipped to 0.25 m either way, which removes the background without a background model.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.frame import Frame
from depthsign.detect.jit import compile_inline, compile_kernel

Array = NDArray[Any]

ANCHOR_STEP_M = 0.025
MIN_DEPTH_MM = 150
LEVEL_MM = 2
"""A window's values are uint8 in steps of this size, with the anchor's depth at `ANCHOR_LEVEL`."""
ANCHOR_LEVEL = 127
OFFSET_UNIT_M = 1 / 8192
"""Probe offsets are int16 multiples of this."""
NO_READING = 65535
"""The depth of pixels without a reading and outside the image: both count as far away."""
MAX_CLUSTERS = 256
"""Clusters of windows that are kept for each template. One person gives at most about three."""
MAX_CLUSTER_SIZE = 3

_FLATNESS_RADIUS_M, _FLATNESS_TOLERANCE_MM = 0.01, 35
_PROMINENCE_RADIUS_M, _MIN_PROMINENCE_MM = 0.33, 70

_index = np.uint64  # an unsigned index avoids numba's check for negative ones
_int32 = np.int32  # numba widens every sum to 64 bits, which would halve the SIMD lanes


class Forest(NamedTuple):
    """Complete binary trees of equal depth. The sum of their leaf values is the score."""

    probe_pairs: Array
    """(trees, nodes, 2) uint16: the two probes that each node compares."""
    split_thresholds: Array
    """(trees, nodes) int16: go right if the first probe minus the second is above this."""
    leaf_values: Array
    """(trees, nodes + 1) float32."""
    rejection_thresholds: Array
    """(trees,) float32: a window is rejected once its running score is below this."""


class PaddedDepth(NamedTuple):
    """A frame that is prepared for probing."""

    depth: Array
    """Millimetres with a one-pixel border; `NO_READING` on the border and for no reading."""
    focal: float

    @classmethod
    def from_frame(cls, frame: Frame) -> PaddedDepth:
        """Copy and pad the frame's pixels."""
        return cls(_pad_depth(frame.depth), frame.focal)

    def find_anchors(self, near_m: float, far_m: float, step_m: float = ANCHOR_STEP_M) -> Array:
        """Find the pixels on locally flat surfaces that protrude from their surroundings.

        This one test serves every template, and rejects walls, floors and noise.

        Args:
            near_m: The minimum depth.
            far_m: The maximum depth.
            step_m: The approximate spacing of the anchors.

        Returns:
            (anchors, 4) int32 rows of x, y, depth in millimetres and fixed-point scale. x and y
            include the border, so they are one more than in the frame.
        """
        near_mm = max(int(near_m * 1000), MIN_DEPTH_MM)
        far_mm = min(int(far_m * 1000), NO_READING - 1)
        return _find_anchors(self.depth, self.focal, near_mm, far_mm, step_m)

    def sample_windows(self, anchors: Array, offsets: Array) -> Array:
        """Read the window at each anchor.

        Args:
            anchors: Rows from `find_anchors`.
            offsets: (probes, 2) int16 multiples of `OFFSET_UNIT_M`.

        Returns:
            (anchors, probes) uint8 depth levels.
        """
        return _sample_windows(self.depth, anchors, _pack_offsets(offsets))

    def scan_anchors(
        self, anchors: Array, offsets: Array, forest: Forest, far_mm: int = NO_READING
    ) -> tuple[Array, Array]:
        """Run a forest at each anchor.

        Args:
            anchors: Rows from `find_anchors`.
            offsets: As for `sample_windows`.
            forest: The trees.
            far_mm: Anchors further than this are skipped.

        Returns:
            The anchors that pass every tree, and their scores.
        """
        rows, scores = _run_forest(self.depth, anchors, _pack_offsets(offsets), forest, far_mm)
        return anchors[rows], scores

    def select_candidates(
        self, anchors: Array, scores: Array, radius_m: float
    ) -> tuple[Array, Array]:
        """Cluster anchors greedily, and keep the best `MAX_CLUSTER_SIZE` of each cluster.

        Args:
            anchors: Rows from `find_anchors`.
            scores: (anchors,) scores.
            radius_m: A cluster's radius around its best anchor.

        Returns:
            The indices that are kept, best first, and for each the index of its cluster's best.
        """
        return _cluster_anchors(anchors, np.argsort(-scores), radius_m * 1000, self.focal)


def _pack_offsets(offsets: Array) -> Array:
    """View each probe's two offsets as one int32, so that one load fetches both."""
    return offsets.view(np.int32).reshape(-1)


def compute_forest_scores(windows: Array, forest: Forest) -> Array:
    """Score sampled windows.

    Args:
        windows: (windows, probes) uint8.
        forest: The trees.

    Returns:
        (windows,) float32; minus infinity for a rejected window.
    """
    scores = np.zeros(len(windows), np.float32)
    accumulate_scores(windows, scores, forest)
    return scores


@compile_kernel
def accumulate_scores(windows: Array, scores: Array, forest: Forest) -> None:
    """Like `compute_forest_scores`, but continue from the running `scores`, in place."""
    pairs, split_thresholds, leaf_values, rejection_thresholds = forest
    tree_count, node_count = split_thresholds.shape
    # Several trees are descended together, because each step in one tree depends on the last.
    nodes = np.empty(16, np.uint64)
    for row in range(len(windows)):
        window, score, first_tree = windows[row], scores[row], 0
        while first_tree < tree_count and score > -np.inf:
            lane_count = min(len(nodes), tree_count - first_tree)
            nodes[:] = 0
            while nodes[0] < node_count:
                for lane in range(lane_count):
                    tree, node = _index(first_tree + lane), nodes[lane]
                    first, second = window[pairs[tree, node, 0]], window[pairs[tree, node, 1]]
                    is_right = _int32(first) - _int32(second) > split_thresholds[tree, node]
                    nodes[lane] = node + node + _index(1) + _index(is_right)
            for lane in range(lane_count):
                tree = _index(first_tree + lane)
                score += leaf_values[tree, nodes[lane] - _index(node_count)]
                if score < rejection_thresholds[tree]:
                    score = np.float32(-np.inf)
            first_tree += lane_count
        scores[row] = score


@compile_inline
def _read_clamped(depth: Array, x: int, y: int, margin: int) -> np.int64:
    """Read the nearest pixel that is at least `margin` pixels inside the padded image."""
    row = min(max(y, margin), depth.shape[0] - 1 - margin)
    column = min(max(x, margin), depth.shape[1] - 1 - margin)
    return np.int64(depth[_index(row), _index(column)])


@compile_inline
def _locate_probe(x: int, y: int, scale: int, offset: int, width: int, height: int) -> np.uint32:
    """Return the index in the flattened image of a packed offset from an anchor."""
    column = _int32(x + (_int32(np.int16(offset) * scale + 32768) >> 16))
    row = _int32(y + (_int32((offset >> 16) * scale + 32768) >> 16))
    column = min(max(column, _int32(0)), _int32(width - 1))
    row = min(max(row, _int32(0)), _int32(height - 1))
    return np.uint32(row * width + column)


@compile_inline
def _quantize_depth(depth_mm: int, anchor_mm: int) -> np.int32:
    relative_mm = _int32(depth_mm - anchor_mm + ANCHOR_LEVEL * LEVEL_MM)
    return _int32(min(max(relative_mm, _int32(0)), _int32(255 * LEVEL_MM)) >> 1)


@compile_kernel
def _pad_depth(depth: Array) -> Array:
    height, width = depth.shape
    padded = np.empty((height + 2, width + 2), np.uint16)
    padded[0] = padded[-1] = padded[:, 0] = padded[:, -1] = NO_READING
    for y in range(height):
        source, row = depth[y], padded[y + 1, 1:]
        for x in range(width):
            row[x] = source[x] if source[x] else NO_READING
    return padded


@compile_kernel
def _find_anchors(depth: Array, focal: float, near_mm: int, far_mm: int, step_m: float) -> Array:
    height, width = depth.shape
    anchors, count = np.empty((4096, 4), np.int32), 0
    columns = np.empty(width + 1, np.int32)
    step_px_mm = step_m * 1000 * focal
    # Each depth band has its own integer stride. The furthest band, with the smallest, is first.
    stride, band_far = max(int(step_px_mm / far_mm + 0.5), 1), far_mm
    while band_far >= near_mm:
        next_stride = stride + 1 + stride // 6
        band_near = max(int(step_px_mm / ((stride + next_stride) / 2)) + 1, near_mm)
        for y in range(1 + stride // 2, height - 1, stride):
            row, band_count = depth[y], 0
            for x in range(1 + stride // 2, width - 1, stride):
                columns[_index(band_count)] = x
                band_count += (row[_index(x)] >= band_near) & (row[_index(x)] <= band_far)
            if count + band_count > len(anchors):
                anchors = np.concatenate((anchors, np.empty((len(anchors) + width, 4), np.int32)))
            for x in columns[:band_count]:
                depth_mm = np.int64(row[_index(x)])
                px_per_m = focal * 1000 / depth_mm
                anchor = anchors[_index(count)]
                anchor[0], anchor[1], anchor[2] = x, y, depth_mm
                anchor[3] = px_per_m * OFFSET_UNIT_M * 65536 + 0.5
                count += _is_anchor(depth, x, y, depth_mm, px_per_m)
        stride, band_far = next_stride, min(band_near - 1, band_far)
    return anchors[:count]


@compile_inline
def _is_anchor(depth: Array, x: int, y: int, depth_mm: Any, px_per_m: float) -> bool:
    step = max(int(_FLATNESS_RADIUS_M * px_per_m), 1)
    flat_count = 0
    for dx, dy in ((step, 0), (-step, 0), (0, step), (0, -step)):
        neighbour_mm = _read_clamped(depth, x + dx, y + dy, 0)
        flat_count += abs(neighbour_mm - depth_mm) <= _FLATNESS_TOLERANCE_MM
    radius = int(_PROMINENCE_RADIUS_M * px_per_m)
    diagonal = int(_PROMINENCE_RADIUS_M * 0.7 * px_per_m)
    prominent_count = 0
    for dx, dy in ((radius, 0), (0, radius), (diagonal, diagonal), (diagonal, -diagonal)):
        # The margin skips the border, where a wall would otherwise seem to end.
        first = _read_clamped(depth, x + dx, y + dy, 1)
        second = _read_clamped(depth, x - dx, y - dy, 1)
        # On a plane, the harmonic mean of two opposite depths equals the depth between them.
        prominent_count += 2 * first * second > (depth_mm + _MIN_PROMINENCE_MM) * (first + second)
    return (flat_count >= 3) & (prominent_count >= 2)


@compile_kernel
def _sample_windows(depth: Array, anchors: Array, offsets: Array) -> Array:
    (height, width), pixels, probe_count = depth.shape, depth.ravel(), len(offsets)
    windows = np.empty((len(anchors), probe_count), np.uint8)
    indices, depths_mm = np.empty(probe_count, np.uint32), np.empty(probe_count, np.int32)
    for row in range(len(anchors)):
        x, y, anchor_mm, scale = anchors[row, 0], anchors[row, 1], anchors[row, 2], anchors[row, 3]
        for probe in range(probe_count):
            indices[probe] = _locate_probe(x, y, scale, offsets[probe], width, height)
        for probe in range(probe_count):
            depths_mm[probe] = pixels[indices[probe]]
        for probe in range(probe_count):
            windows[row, probe] = _quantize_depth(depths_mm[probe], anchor_mm)
    return windows


@compile_kernel
def _run_forest(
    depth: Array, anchors: Array, offsets: Array, forest: Forest, far_mm: int
) -> tuple[Array, Array]:
    """Evaluate the trees directly on the frame, one level at a time over all remaining anchors.

    Gathers and arithmetic are in separate loops, so that the arithmetic is vectorized.
    """
    pairs, split_thresholds, leaf_values, rejection_thresholds = forest
    (height, width), pixels = depth.shape, depth.ravel()
    tree_count, node_count = split_thresholds.shape
    rows = np.flatnonzero(anchors[:, 2] <= far_mm)
    count = len(rows)
    xs, ys, scales = anchors[rows, 0], anchors[rows, 1], anchors[rows, 3]
    depths_mm = anchors[rows, 2]
    firsts, seconds, thresholds = np.empty_like(xs), np.empty_like(xs), np.empty_like(xs)
    nodes = np.empty(count, np.uint32)
    first_indices, second_indices = np.empty_like(nodes), np.empty_like(nodes)
    scores = np.zeros(count, np.float32)
    for tree in range(tree_count):
        nodes[:count] = 0
        while count and nodes[0] < node_count:
            for i in range(count):
                node = nodes[i]
                firsts[i], seconds[i] = offsets[pairs[tree, node, 0]], offsets[pairs[tree, node, 1]]
                thresholds[i] = split_thresholds[tree, node]
            for i in range(count):
                first_indices[i] = _locate_probe(xs[i], ys[i], scales[i], firsts[i], width, height)
            for i in range(count):
                second_indices[i] = _locate_probe(
                    xs[i], ys[i], scales[i], seconds[i], width, height
                )
            for i in range(count):
                firsts[i], seconds[i] = pixels[first_indices[i]], pixels[second_indices[i]]
            for i in range(count):
                first = _quantize_depth(firsts[i], depths_mm[i])
                difference = _int32(first - _quantize_depth(seconds[i], depths_mm[i]))
                nodes[i] = 2 * nodes[i] + 1 + (difference > thresholds[i])
        kept_count = 0
        for i in range(count):
            score = scores[i] + leaf_values[tree, _index(nodes[i] - node_count)]
            target = _index(kept_count)
            xs[target], ys[target], scales[target] = xs[i], ys[i], scales[i]
            depths_mm[target], rows[target], scores[target] = depths_mm[i], rows[i], score
            kept_count += score >= rejection_thresholds[tree]
        count = kept_count
    return rows[:count], scores[:count]


@compile_kernel
def _cluster_anchors(
    anchors: Array, order: Array, radius_mm: float, focal: float
) -> tuple[Array, Array]:
    leaders, sizes = np.empty(MAX_CLUSTERS, np.intp), np.zeros(MAX_CLUSTERS, np.intp)
    selected = np.empty(MAX_CLUSTERS * MAX_CLUSTER_SIZE, np.intp)
    selected_leaders, cluster_count, count = np.empty_like(selected), 0, 0
    for index in order:
        x, y, depth_mm, cluster = anchors[index, 0], anchors[index, 1], anchors[index, 2], 0
        while cluster < cluster_count:
            leader = anchors[leaders[cluster]]
            lateral_mm2 = ((x - leader[0]) ** 2 + (y - leader[1]) ** 2) * (depth_mm / focal) ** 2
            if lateral_mm2 + (depth_mm - leader[2]) ** 2 / 4 < radius_mm**2:
                break
            cluster += 1
        if cluster < MAX_CLUSTERS and sizes[cluster] < MAX_CLUSTER_SIZE:
            if cluster == cluster_count:
                leaders[cluster], cluster_count = index, cluster_count + 1
            selected[count], selected_leaders[count], count = index, leaders[cluster], count + 1
            sizes[cluster] += 1
    return selected[:count], selected_leaders[:count]
