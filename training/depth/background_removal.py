"""Removes the static background from a pose's views, so that a wall is not learned as part of it.

Background is what keeps its depth while the person moves nearer or further between segments.
"""

from collections.abc import Sequence

import numpy as np

from depthsign.detect.depth.scan import Array
from depthsign.training.depth.examples import BoxedFrame

_MIN_DISPLACEMENT_MM = 300
_STATIC_TOLERANCE_MM = 80
_MAX_STATIC_POSE_FRACTION = 0.3


def remove_background(segments: Sequence[list[BoxedFrame]]) -> list[list[BoxedFrame]]:
    """Set the static pixels of each view to "no reading".

    Args:
        segments: The views of each segment of one recording.

    Returns:
        The same structure. Views are unchanged if the person's distance varies by under 0.3 m.
    """
    first_views = [(views[0].measure_front_mm(0.5), views[0]) for views in segments if views]
    if not first_views:
        return list(segments)
    extremes = [select(first_views, key=lambda pair: pair[0]) for select in (min, max)]

    def clear_static_pixels(view: BoxedFrame) -> BoxedFrame:
        distance_mm, depth = view.measure_front_mm(0.5), view.frame.depth
        reference_mm, reference = max(extremes, key=lambda pair: abs(pair[0] - distance_mm))
        if abs(reference_mm - distance_mm) < _MIN_DISPLACEMENT_MM:
            return view
        is_static = abs(_align_depth(view, reference) - depth) < _STATIC_TOLERANCE_MM
        box = view.get_slices()
        is_pose = abs(depth[box] - distance_mm) < _MIN_DISPLACEMENT_MM
        # If the pose itself is static, the measured distances were not the person's.
        if (is_static[box] & is_pose).sum() > _MAX_STATIC_POSE_FRACTION * is_pose.sum():
            return view
        return BoxedFrame(view.frame.replace(depth_mm=depth * ~is_static), view.box)

    return [[clear_static_pixels(view) for view in views] for views in segments]


def _align_depth(view: BoxedFrame, reference: BoxedFrame) -> Array:
    """Return the depth of `reference` at each pixel of `view`. Both are crops from one camera."""
    shift = np.rint(np.subtract(reference.frame.centre, view.frame.centre)).astype(int)
    rows, columns = (
        np.arange(size) + offset
        for size, offset in zip(view.frame.depth.shape, shift[::-1], strict=True)
    )
    padded = np.pad(reference.frame.depth.astype(np.int32), 1)
    return padded.take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip")
