"""Estimates the nearest person's distance, for the pages' "too near" and "too far" advice.

It uses background subtraction, because the tracker finds nobody who is outside its range. A person
is a region well in front of the recent background, so furniture is ignored at any distance.
Detection does not use the estimate.
"""

from collections import deque
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.frame import Frame

SAMPLED_COLUMN_COUNT = 80
BACKGROUND_DURATION_S = 30
MAX_FOREGROUND_RATIO = 0.85
"""Foreground depth over background depth. A ratio, because noise grows with distance."""
MIN_BODY_AREA_M2 = 0.04
MIN_DROPOUT_FRACTION = 0.12
"""A body below the camera's minimum range leaves at least this fraction of pixels unmeasured."""
MAX_REGION_COUNT = 6


class PresenceEstimator:
    """Models one source's background. It needs a few frames a second."""

    def __init__(self) -> None:
        self._samples: deque[NDArray[np.uint16]] = deque(maxlen=BACKGROUND_DURATION_S)
        self._last_sample_s = 0.0
        self._geometry: object = None

    def estimate_distance(self, frame: Frame) -> float | None:
        """Update the background, and estimate the distance to the nearest person.

        Args:
            frame: The source's latest frame.

        Returns:
            Metres to the front of the body; 0 if it is too near to measure; None for nobody.
        """
        stride = max(frame.depth.shape[1] // SAMPLED_COLUMN_COUNT, 1)
        depth_mm = frame.depth[::stride, ::stride].copy()
        geometry = depth_mm.shape, frame.rotation, frame.mirrored
        if geometry != self._geometry:
            self._geometry = geometry
            self._samples.clear()
        if not self._samples or frame.time - self._last_sample_s >= 1:
            self._samples.append(depth_mm)
            self._last_sample_s = frame.time
        samples = np.array(self._samples)
        background_mm, valid_fraction = samples.max(axis=0), (samples > 0).mean(axis=0)

        dropouts = _find_largest_regions((depth_mm == 0) & (valid_fraction > 0.4))
        if any(region.mean() > MIN_DROPOUT_FRACTION for region in dropouts):
            return 0.0
        is_nearer = depth_mm < MAX_FOREGROUND_RATIO * background_mm
        foreground = (depth_mm > 0) & (is_nearer | (valid_fraction < 0.2))
        bodies_m = [depth_mm[region] / 1000 for region in _find_largest_regions(foreground)]
        distances_m = [
            float(np.percentile(body_m, 15))
            for body_m in bodies_m
            if ((body_m * stride / frame.focal) ** 2).sum() > MIN_BODY_AREA_M2
        ]
        return min(distances_m, default=None)


def find_exceeded_limit(
    distance_m: float | None, near_m: float, far_m: float
) -> Literal["near", "far"] | None:
    """Return the limit that `distance_m` exceeds; None if it is in range or is None."""
    if distance_m is None or near_m <= distance_m <= far_m:
        return None
    return "near" if distance_m < near_m else "far"


def _find_largest_regions(mask: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    # Opening removes the thin noise that depth edges have in every frame.
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(opened)
    largest = np.argsort(-statistics[1:, cv2.CC_STAT_AREA])[:MAX_REGION_COUNT]
    return [labels == index + 1 for index in largest]
