"""Detects an object in a person's hands, which their keypoints do not describe."""

import numpy as np

from depthsign.detect.frame import Frame
from depthsign.detect.gestures.coordinates import HANDS, PELVIS
from depthsign.detect.person import KEYPOINT_INDEX, SKELETON_EDGES, Person

_SEARCH_RADIUS_M = 0.3
_MAX_BEHIND_HAND_M = 0.1
_MIN_HAND_HEIGHT_M = 0.15
"""Above the pelvis. Near a lower hand, wide hips or a belly would count as an object."""
_SAMPLE_STEP_M = 0.025
_RADII_M = {"neck": 0.17, "pelvis": 0.25, "wrist": 0.085, "hand": 0.115}
"""The radius of the capsule around a bone, by its second joint. Each allows for tracking error."""
_DEFAULT_RADIUS_M = 0.12
_EDGES = np.array([[KEYPOINT_INDEX[name] for name in edge] for edge in SKELETON_EDGES])
_EDGE_RADII_M = np.array(
    [_RADII_M.get(end.rpartition("_")[2], _DEFAULT_RADIUS_M) for _, end in SKELETON_EDGES]
)


def measure_held_area_m2(frame: Frame, person: Person) -> float:
    """Measure the surface near a raised hand that is not part of the body.

    Args:
        frame: The frame.
        person: A person in it.

    Returns:
        The larger area of the two hands, parallel to the image plane.
    """
    points = np.array([keypoint[:3] for keypoint in person.keypoints.values()])
    starts, bones = points[_EDGES[:, 0]], points[_EDGES[:, 1]] - points[_EDGES[:, 0]]
    offsets_m = np.arange(-_SEARCH_RADIUS_M, _SEARCH_RADIUS_M, _SAMPLE_STEP_M)
    grid_m = np.stack(np.meshgrid(offsets_m, offsets_m), axis=-1).reshape(-1, 2)
    areas_m2 = [0.0]
    for hand in points[HANDS]:
        if hand[1] > points[PELVIS, 1] - _MIN_HAND_HEIGHT_M or hand[2] <= 0:
            continue
        rays = (hand[:2] + grid_m) / hand[2]
        pixels = (rays * frame.focal + frame.centre).astype(int)
        is_inside = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1)
        depths_m = frame.depth[pixels[is_inside, 1], pixels[is_inside, 0]] / 1000
        surface = np.c_[rays[is_inside] * depths_m[:, None], depths_m]
        is_near = np.linalg.norm(surface - hand, axis=1) < _SEARCH_RADIUS_M
        relative = surface[is_near & (depths_m < hand[2] + _MAX_BEHIND_HAND_M), None] - starts
        fractions = (relative * bones).sum(axis=2) / ((bones**2).sum(axis=1) + 1e-9)
        distances_m = np.linalg.norm(relative - fractions.clip(0, 1)[..., None] * bones, axis=2)
        areas_m2.append((distances_m > _EDGE_RADII_M).all(axis=1).sum() * _SAMPLE_STEP_M**2)
    return float(max(areas_m2))
