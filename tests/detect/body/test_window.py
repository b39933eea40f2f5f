import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign.detect.body import estimator, window
from depthsign.detect.body.camera import Camera
from depthsign.detect.body.decoding import find_candidates, select_skeleton
from depthsign.detect.body.floor import Floor
from depthsign.detect.person import KEYPOINT_INDEX
from support.rendered_people import create_person

CAMERA = Camera(285.0, 285.0, 160.0, 120.0)


@given(st.integers(0, 999), st.floats(-20, 80))
def test_window_coordinates_are_invertible(seed, pitch_deg):
    rng = np.random.default_rng(seed)
    neck = rng.uniform((-1, -1, 2), (1, 1, 4))
    pose = window.Window.from_neck(neck, Floor.from_mount(1, pitch_deg).down)
    points = neck + rng.uniform(-0.4, 0.4, (5, 3))
    assert pose.axes @ pose.axes.T == pytest.approx(np.eye(3), abs=1e-9)
    assert pose.to_window_coordinates(neck[None]) == pytest.approx(0, abs=1e-9)
    assert pose.to_camera_coordinates(pose.to_window_coordinates(points)) == pytest.approx(points)


@pytest.mark.parametrize("pitch_deg", [0, 40])
def test_a_vertical_wall_is_flat_at_any_pitch(pitch_deg):
    _, down, forward = Floor.from_mount(1, pitch_deg).level_axes
    pixels = np.stack(np.meshgrid(np.arange(320), np.arange(240)), axis=2) + 0.5
    depth_mm = 2300 / (CAMERA.unproject_pixels(pixels, np.ones((240, 320))) @ forward)
    neck = np.array([0, 0, 2 / forward[2]])
    codes = window.Window.from_neck(neck, down).sample_codes(depth_mm.astype(np.uint16), CAMERA)
    in_view = codes[codes != window.OUT_OF_VIEW_CODE]
    assert in_view.size > 0.5 * codes.size
    assert in_view * window.CODE_M == pytest.approx(0.3, abs=0.012)


def test_missing_near_and_far_readings_have_their_codes():
    pose = window.Window.from_neck(np.array([0.0, 0, 3]), np.array([0.0, 1, 0]))
    for reading_mm, expected in ((0, window.MISSING_CODE), (600, -125), (9000, 125)):
        codes = pose.sample_codes(np.full((240, 320), reading_mm, np.uint16), CAMERA)
        assert codes[window.NECK_ROW, window.NECK_COLUMN] == expected


def test_each_peak_is_a_candidate_with_its_offset_and_mass():
    maps = np.zeros((4, *estimator.MAP_CENTRES_M.shape[1:]), np.float32)
    maps[0, 10, 12], maps[0, 20, 3] = 20, 20 - np.log(3)
    maps[1:, 10, 12] = 0.2, -0.3, 1.0
    coordinates, masses = find_candidates(
        maps, estimator.MAP_CENTRES_M, estimator.MAP_OFFSET_UNITS_M
    )
    assert coordinates[0, 0] == pytest.approx((0.064, 0.014, 0.25))
    assert masses[0] == pytest.approx((0.75, 0.25, 0), abs=1e-4)


def test_a_weaker_peak_wins_if_only_it_fits_the_skeleton_or_the_previous_frame():
    expected = create_person(0, 3, raises_right_hand=True).keypoints
    points, masses = expected[:, None].repeat(3, axis=1), np.tile((0.6, 0.4, 0.0), (17, 1))
    points[KEYPOINT_INDEX["right_hand"], 0] += (0, 0.8, 0)
    assert select_skeleton(points, masses, expected * np.nan)[0] == pytest.approx(expected)
    points[:, 0] = expected + np.array([0.5, 0, 0])
    assert select_skeleton(points, masses, expected * np.nan)[0] == pytest.approx(points[:, 0])
    assert select_skeleton(points, masses, expected)[0] == pytest.approx(expected)
