"""The renderer that supplies training and evaluation data."""

from importlib.util import find_spec

import numpy as np
import pytest

from depthsign.detect.body.camera import Camera
from depthsign.training.recipes.rendered_frames import render_gesture_examples
from depthsign.training.synthetic import gestures, negative_poses, sensor, trials
from depthsign.training.synthetic.ground_truth import PoseClass, classify_pose
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import sample_trunk

pytestmark = pytest.mark.skipif(not find_spec("anny"), reason="needs the body mesh")


@pytest.mark.parametrize("shape", gestures.STYLES)
def test_anchor_is_on_a_surface_inside_the_box(shape, monkeypatch):
    monkeypatch.setattr(sensor, "remove_patches", lambda _, depth_mm, *__: depth_mm)
    rng = np.random.default_rng(0)
    for example in (example for _ in range(8) for example in render_gesture_examples(rng, shape)):
        (left, top, width, height), (x, y) = example.box, example.anchor
        assert left < x < left + width and top < y < top + height
        patch_mm = example.frame.depth[int(y) - 2 : int(y) + 3, int(x) - 2 : int(x) + 3]
        assert abs(patch_mm / 1000 - example.anchor_m).min() < 0.16


@pytest.mark.parametrize("build", ["child", "small", "large"])
def test_hands_on_hips_are_beside_the_trunk(build):
    rng = np.random.default_rng(0)
    for body in (sample_body(rng, build) for _ in range(5)):
        pose = negative_poses.sample_activity(rng, body, sample_trunk(rng), "hands on hips")[1]
        wrists = pose.arms[:, skeleton.WRIST]
        assert (body.get_front_surface_z(wrists) == -1).all()
        assert (body.get_front_surface_z(wrists - (0.1, 0, 0)) > -1).all()


def test_every_style_is_classified_as_its_shape_and_no_activity_is():
    rng = np.random.default_rng(0)
    body = sample_body(rng, "medium")
    for shape, styles in gestures.STYLES.items():
        for style in styles:
            samples = (
                gestures.sample_gesture(rng, body, sample_trunk(rng), shape, style, "chest")
                for _ in range(9)
            )
            pose = next(filter(None, samples)).swap_arms()
            assert classify_pose(body, pose) == PoseClass(shape, True)
    for kind in negative_poses.KINDS:
        poses = negative_poses.sample_activity(rng, body, sample_trunk(rng), kind)[1:]
        assert not any(classify_pose(body, pose) for pose in poses)


def test_rendering_is_deterministic_for_a_seed():
    first, repeated, other = (
        next(
            trials.sample_gesture_trial(np.random.default_rng(seed), "cross").clip.render_frames()
        ).depth.tobytes()
        for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_actor_without_a_valid_continuation_is_resampled(monkeypatch):
    actors = []

    def reject_first_actor(actor, _):
        actors.append(actor)
        assert len(actors) < 1000
        return actor is actors[0]

    monkeypatch.setattr(trials, "_holds_gesture", reject_first_actor)
    clip = trials.sample_negative_clip(np.random.default_rng(0))
    assert clip.actors[0] is not actors[0] and clip.actors[0].end_s >= trials.NEGATIVE_CLIP_S


def test_an_orbited_wall_is_tilted_about_the_pivot():
    wall_mm, camera = np.full((120, 160), 2000, np.uint16), Camera(140, 140, 80, 60)
    rotation = skeleton.build_rotation(-np.radians(30), 0.0, 0.0).T
    depth_mm = sensor.orbit_camera(wall_mm, camera, np.array([0, 0, 2.0]), rotation)
    rows = np.arange(40, 80)
    slopes = (rows + 0.5 - 60) / 140  # seen from above, the wall's top is nearer
    assert depth_mm[rows, 80] == pytest.approx(2000 / (1 - slopes * np.tan(np.radians(30))), abs=8)
