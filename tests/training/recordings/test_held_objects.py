"""The area in the hands that a skeleton does not explain."""

import cv2
import numpy as np
import pytest

import depthsign
from depthsign.detect.person import KEYPOINT_NAMES, SKELETON_EDGES
from depthsign.training.recordings.held_objects import measure_held_area_m2
from support.stick_figures import ACROSS, RAISED, create_track


@pytest.mark.parametrize("hand", [ACROSS, RAISED])
def test_a_book_in_the_hand_is_measured_and_the_body_and_a_wall_are_not(hand):
    points = dict(zip(KEYPOINT_NAMES, create_track([(0, hand)]).level_points[0], strict=True))
    pixels = {name: (160 + 250 * p[:2] / p[2]).astype(int) for name, p in points.items()}
    depth = np.full((320, 320), 2700, np.uint16)
    for start, end in SKELETON_EDGES:
        for fraction in np.linspace(0, 1, 20):
            x, y, z = points[start] + fraction * (points[end] - points[start])
            centre = int(160 + 250 * x / z), int(160 + 250 * y / z)
            cv2.circle(depth, centre, 15 if end == "pelvis" else 5, 1000 * z, -1)
    keypoints = {name: (*point, 1.0) for name, point in points.items()}
    person = depthsign.Person(1, 1.0, (0, 0, 320, 320), points["pelvis"], None, keypoints)
    assert measure_held_area_m2(depthsign.Frame(depth, 250), person) < 0.002

    (x, y), z_m = pixels["right_hand"], points["right_hand"][2]
    width_px, height_px = (250 * np.array([0.2, 0.28]) / z_m).astype(int)
    depth[y - height_px : y, x - width_px // 2 : x + width_px // 2] = 1000 * z_m
    assert 0.025 < measure_held_area_m2(depthsign.Frame(depth, 250), person) < 0.056


def test_a_wide_trunk_between_hands_on_the_hips_is_no_object():
    track = create_track([(0, (-0.3, 0.44, 0))])
    points = dict(zip(KEYPOINT_NAMES, track.level_points[0], strict=True))
    depth = np.full((320, 320), 1000 * points["pelvis"][2], np.uint16)
    keypoints = {name: (*point, 1.0) for name, point in points.items()}
    person = depthsign.Person(1, 1.0, (0, 0, 320, 320), points["pelvis"], None, keypoints)
    assert 0 < points["pelvis"][1] - points["right_hand"][1] < 0.1
    assert measure_held_area_m2(depthsign.Frame(depth, 250), person) == 0
