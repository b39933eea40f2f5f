import json
import os
import subprocess
import sys

import numpy as np
import pytest

import depthsign
from depthsign import Frame, InputError, Tracker
from depthsign.detect.body import tracker as tracker_module
from depthsign.detect.person import KEYPOINT_NAMES
from depthsign.training.body import sequences
from depthsign.training.body.real_frames import load_annotated_frames
from support.rendered_people import create_person, create_scene, get_points


def render_frame(people, time_s=0.0, scene=None):
    return (scene or create_scene()).render(np.random.default_rng(0), people, time_s)


@pytest.mark.parametrize(("height_m", "pitch_deg"), [(1.1, 0), (2.8, 35)])
def test_keypoints_and_world_match_the_rendered_body(height_m, pitch_deg):
    scene, body = create_scene(height_m, pitch_deg), create_person(0.4, 2.8, height_m, 0, True)
    (person,) = Tracker().update(render_frame([body], scene=scene))
    errors_m = np.linalg.norm(get_points(person) - body.keypoints @ scene.camera_rotation.T, axis=1)
    assert errors_m.max() < 0.12
    x, y, z = body.keypoints[2]
    assert person.world == pytest.approx((z, -x, height_m - y), abs=0.07)
    left, top, width, height = person.box
    pixels = scene.project_points(body.keypoints @ scene.camera_rotation.T)
    assert ((pixels > (left, top)) & (pixels < (left + width, top + height))).all()


def test_a_new_floor_does_not_move_the_level_neck():
    tracker, frame = Tracker(mount=(1.1, 0)), render_frame([create_person(0.4, 2.8)])
    (before,) = tracker.update_bodies(frame)
    tracker.mount = (1.1, 6)
    (after,) = tracker.update_bodies(frame.replace(time=1 / 30))
    neck = KEYPOINT_NAMES.index("neck")
    assert after.level_points[neck] == pytest.approx(before.level_points[neck], abs=0.03)
    assert before.person.world[2] - after.person.world[2] > 0.2


def test_left_and_right_are_the_persons_own_under_mirror():
    frame = render_frame([create_person(0.4, 2.8, raises_right_hand=True)])
    (plain,), (mirrored,) = (Tracker().update(frame.apply_orientation(0, m)) for m in (False, True))
    assert mirrored.keypoints["right_hand"][1] < mirrored.keypoints["left_hand"][1] - 0.5
    assert get_points(mirrored) == pytest.approx(get_points(plain) * (-1, 1, 1), abs=0.04)
    assert mirrored.world == pytest.approx(plain.world, abs=0.04)


def test_keypoints_out_of_view_are_estimated_with_low_scores():
    (person,) = Tracker().update(
        render_frame([create_person(0, 1.3, 1.4)], scene=create_scene(1.4))
    )
    assert min(person.keypoints[name][3] for name in ("head", "neck", "left_shoulder")) > 0.7
    assert max(person.keypoints[name][3] for name in ("left_knee", "right_ankle")) < 0.2
    assert person.keypoints["left_ankle"][1] == pytest.approx(1.33, abs=0.3)


@pytest.mark.parametrize("sample_walk", [sequences.sample_crossing, sequences.sample_occlusion])
def test_ids_survive_crossings_and_two_seconds_of_occlusion(sample_walk):
    rng, tracker = np.random.default_rng(5), Tracker()
    walk = sample_walk(rng)
    results = [(tracker.update(frame), necks) for frame, necks in walk.render_frames(rng, 10)]
    if len(walk.walkers) == 1:
        assert results[0][0] and results[-1][0] and sum(not people for people, _ in results) >= 15
    ids = sequences.collect_ids(results)
    assert sorted(map(sorted, ids.values())) == [[1], [2]][: len(walk.walkers)]


def test_an_id_is_not_reused_after_a_long_absence_or_a_restart():
    tracker, present, empty = Tracker(), render_frame([create_person(0, 3)]), render_frame([])
    frames = [
        (present, 0),
        (empty, 1),
        (present, 2),
        (empty, 3),
        (empty, 6),
        (present, 7),
        (present, 0),
    ]
    ids = [[p.id for p in tracker.update(frame.replace(time=time_s))] for frame, time_s in frames]
    assert ids == [[1], [], [1], [], [], [2], [3]]


def test_the_nearest_people_are_kept_past_the_limit(monkeypatch):
    monkeypatch.setattr(tracker_module, "MAXIMUM_PERSON_COUNT", 2)
    frame = render_frame([create_person(x, z) for x, z in ((-1, 3), (0, 4), (0.9, 2.5))])
    distances_m = sorted(person.position[2] for person in Tracker().update(frame))
    assert distances_m == pytest.approx([2.5, 3], abs=0.15)


def test_twelve_people_are_tracked_at_once():
    positions = [
        (x * z / 4, z) for x, z in zip(np.linspace(-1.9, 1.9, 12), [3.0, 4.3] * 6, strict=True)
    ]
    frame = render_frame(
        [create_person(x, z, 2.8) for x, z in positions], scene=create_scene(2.8, 25, "640x480")
    )
    tracker = Tracker()
    counts = [len(tracker.update(frame.replace(time=index / 5))) for index in range(3)]
    assert counts[-1] == 12


def test_near_and_far_limit_who_is_reported():
    frame = render_frame([create_person(-0.6, 2), create_person(0.6, 3.5)])
    for options, expected_m in (({"far": 3}, 2), ({"near": 3}, 3.5)):
        (person,) = Tracker(**options).update(frame)
        assert person.position[2] == pytest.approx(expected_m, abs=0.15)


def test_without_search_only_hinted_people_are_found():
    bodies = [create_person(-0.8, 3), create_person(0.8, 3)]
    frame, tracker = render_frame(bodies), Tracker()
    assert tracker.update_bodies(frame, search=False) == []
    hint = tuple(bodies[1].keypoints[1] + (0.1, -0.1, 0.1))
    (body,) = tracker.update_bodies(frame.replace(time=0.03), [hint], search=False)
    assert body.person.position[0] == pytest.approx(0.8, abs=0.1)
    counts = [len(tracker.update_bodies(frame.replace(time=t), search=False)) for t in (0.1, 0.2)]
    assert counts == [0, 1]


def test_a_hint_without_a_person_is_tried_again_at_the_next_search():
    body, tracker = create_person(0, 3), Tracker()
    hints = [tuple(body.keypoints[1])]
    assert tracker.update_bodies(render_frame([]), hints, search=False) == []
    frames = [render_frame([body], time_s) for time_s in (0.1, 0.2)]
    assert [len(tracker.update_bodies(frame, hints, search=False)) for frame in frames] == [0, 1]


@pytest.mark.parametrize(("presence", "expected_count"), [(0.8, 0), (0.95, 1)])
def test_a_hint_does_not_lower_the_presence_that_starts_a_track(
    presence, expected_count, monkeypatch
):
    estimate_body, body = tracker_module.estimate_body, create_person(0, 3)
    monkeypatch.setattr(
        tracker_module, "estimate_body", lambda *a: estimate_body(*a)._replace(presence=presence)
    )
    bodies = Tracker().update_bodies(render_frame([body]), [tuple(body.keypoints[1])], search=False)
    assert len(bodies) == expected_count


def test_smoothing_reduces_jitter():
    scene, rng, tracker = create_scene(), np.random.default_rng(0), Tracker()
    people = [create_person(0, 3)]
    bodies = [tracker.update_bodies(scene.render(rng, people, i / 30))[0] for i in range(15)][5:]
    raw, smoothed = [b.level_points for b in bodies], [get_points(b.person) for b in bodies]
    assert abs(np.diff(smoothed, axis=0)).mean() < 0.6 * abs(np.diff(raw, axis=0)).mean()


@pytest.mark.parametrize(
    ("shape", "focal"), [((1, 1), 500), ((3, 900), 20), ((700, 5), 20_000), ((240, 320), 285)]
)
def test_noise_of_any_size_holds_nobody(shape, focal):
    depth_mm = np.random.default_rng(0).integers(0, 5000, shape).astype(np.uint16)
    assert Tracker().update(Frame(depth_mm, focal)) == []


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match=r"mount .* got \(0, 10\)"):
        Tracker(mount=(0, 10))
    with pytest.raises(InputError, match=r"frame must be a depthsign\.Frame, got ndarray"):
        Tracker().update(np.zeros((240, 320), np.uint16))


def test_a_real_person_who_was_not_trained_on_is_tracked(shared):
    errors_m = []
    for depth_mm, focal, points in load_annotated_frames(shared, (7,))[::8]:
        (person,) = Tracker().update(Frame(depth_mm, focal))
        errors_m.append(np.linalg.norm(get_points(person) - points, axis=1))
    assert (np.array(errors_m) < 0.15).sum() / np.isfinite(errors_m).sum() > 0.96


def test_a_real_office_that_was_not_trained_on_holds_nobody(shared):
    tracker = Tracker()
    assert [tracker.update(frame) for frame in depthsign.read(shared / "formats/tum")] == [[]] * 12


def test_track_prints_and_draws_each_recording_afresh(run_cli, tmp_path):
    frame = render_frame([create_person(0, 3)])
    for name in "ab":
        np.savez(tmp_path / name, depth=[frame.depth] * 2, fps=30, focal=frame.focal)
    output = run_cli("track", "a.npz", "b.npz", "--mount", "1.1,0", "--draw", "images").stdout
    lines = [json.loads(line) for line in output.splitlines()]
    assert [(line["source"], line["frame"], line["person"]) for line in lines] == [
        (source, index, 1) for source in ("a.npz", "b.npz") for index in (0, 1)
    ]
    assert list(lines[1]) == [
        "source",
        "frame",
        "time",
        "person",
        "score",
        "box",
        "position",
        "world",
        "keypoints",
    ]
    assert (lines[1]["time"], tuple(lines[1]["keypoints"])) == (0.033, KEYPOINT_NAMES)
    assert lines[1]["world"][0] == pytest.approx(3, abs=0.1)
    assert len(list((tmp_path / "images").iterdir())) == 4


def test_tracking_starts_no_telemetry_session(tmp_path):
    script = "import depthsign; depthsign.Tracker().update(depthsign.Frame([[900]], 500))"
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
