"""Selects a pose's anchor: the solid point that its window is positioned relative to.

The box centre cannot serve, because it may have no surface, as in a ring.
"""

from collections.abc import Sequence

import numpy as np

from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.depth.scan import MIN_DEPTH_MM, Array, PaddedDepth
from depthsign.training.depth.examples import BoxedFrame, Example
from depthsign.training.depth.template_training import DEPTH_RANGE_M

_GRID_STEPS = np.linspace(-0.5, 0.5, 15)
_CANDIDATE_OFFSETS = np.stack(np.meshgrid(_GRID_STEPS, _GRID_STEPS), axis=-1).reshape(-1, 2)
"""Offsets from the box centre, in box widths and heights."""
_FOREGROUND_THICKNESS_MM, _FOREGROUND_THICKNESS_FRACTION = 450, 0.35
"""Surfaces further behind the front of a box than this distance, or than this fraction of the
front's depth, are background."""
_SUPPORT_RADIUS_M = 0.04
"""An offset is solid if it has `_FULL_SUPPORT_COUNT` anchors within this distance."""
_FULL_SUPPORT_COUNT = 6
_MAX_ANCHOR_DISTANCE_M = 0.1


def find_anchor_offset(views: Sequence[BoxedFrame], mirror: bool) -> Array:
    """Find the point of the box that is solid in the most views and near the centre.

    Args:
        views: Frames of one pose.
        mirror: Whether the mirror image of each view counts too.

    Returns:
        The (x, y) offset from the box centre, in box widths and heights.
    """
    support = np.mean([_compute_support(view) for view in views], axis=0)
    support = support.reshape(len(_GRID_STEPS), -1)
    if mirror:
        support = (support + support[:, ::-1]) / 2
    return _CANDIDATE_OFFSETS[np.argmax(support.ravel() - 0.5 * np.hypot(*_CANDIDATE_OFFSETS.T))]


def create_anchored_example(view: BoxedFrame, offset: Array) -> Example | None:
    """Attach a view to the anchor nearest to `offset`.

    Args:
        view: A frame of the pose.
        offset: The result of `find_anchor_offset`.

    Returns:
        The example, or None if no anchor lies within 0.1 m of the offset.
    """
    anchors = _find_foreground_anchors(view)
    if not len(anchors):
        return None
    target_px = compute_box_centre(view.box) + offset * view.box[2:]
    distances_m = _compute_distances_m(view, anchors, target_px[None])[0]
    if distances_m.min() > _MAX_ANCHOR_DISTANCE_M:
        return None
    x, y, depth_mm, _ = anchors[distances_m.argmin()].tolist()
    return Example(view.frame, view.box, (x - 0.5, y - 0.5), depth_mm / 1000)


def _find_foreground_anchors(view: BoxedFrame) -> Array:
    """Return the anchors on the nearest surface in the box.

    An anchor on the body behind a close pose would give the pose the body's scale. So the search
    starts at the scan's minimum depth, and a pose that is nearer still has no anchors.
    """
    anchors = PaddedDepth.from_frame(view.frame).find_anchors(0, DEPTH_RANGE_M[1])
    from_centre_px = abs(anchors[:, :2] - 0.5 - compute_box_centre(view.box))
    anchors = anchors[(from_centre_px <= np.array(view.box[2:]) / 2).all(axis=1)]
    if not len(anchors) or view.measure_front_mm() < MIN_DEPTH_MM:
        return anchors[:0]
    front_mm = np.quantile(anchors[:, 2], 0.1)
    thickness_mm = min(_FOREGROUND_THICKNESS_MM, _FOREGROUND_THICKNESS_FRACTION * front_mm)
    return anchors[anchors[:, 2] < front_mm + thickness_mm]


def _compute_distances_m(view: BoxedFrame, anchors: Array, pixels: Array) -> Array:
    """Return the (pixels, anchors) distances parallel to the image plane."""
    distances_px = np.linalg.norm(pixels[:, None] - (anchors[:, :2] - 0.5), axis=2)
    return distances_px * anchors[:, 2] / 1000 / view.frame.focal


def _compute_support(view: BoxedFrame) -> Array:
    """Return how solid the view is at each candidate offset, from 0 to 1."""
    pixels = compute_box_centre(view.box) + _CANDIDATE_OFFSETS * view.box[2:]
    distances_m = _compute_distances_m(view, _find_foreground_anchors(view), pixels)
    return np.minimum((distances_m < _SUPPORT_RADIUS_M).sum(axis=1) / _FULL_SUPPORT_COUNT, 1)
