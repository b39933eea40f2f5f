import numpy as np
import pytest

from depthsign import Frame, Tracker
from depthsign.detect.body.floor import Floor
from depthsign.training.synthetic.room import create_solid
from support.rendered_people import create_person, create_scene


def track_scene(scene, people=(), frame_count=1, tracker=None, start_s=0):
    tracker, rng = tracker or Tracker(), np.random.default_rng(0)
    for index in range(frame_count):
        found = tracker.update(scene.render(rng, list(people), start_s + index / 5))
    return tracker, found


@pytest.mark.parametrize(("height_m", "pitch_deg"), [(0.7, -5), (1.1, 0), (2.2, 25), (2.8, 45)])
def test_the_floor_is_found_in_one_frame_beneath_a_table(height_m, pitch_deg):
    table = create_solid("box", np.array([0.6, 0.02, 0.4]), np.array([0, height_m - 0.6, 2]))
    floor = track_scene(create_scene(height_m, pitch_deg, solids=[table]))[0].floor
    assert floor.pitch_deg == pytest.approx(pitch_deg, abs=1)
    assert floor.height_m == pytest.approx(height_m, abs=0.04)


@pytest.mark.parametrize("reading_mm", [0, 2000])
def test_a_wall_or_an_empty_frame_has_no_floor(reading_mm):
    tracker = Tracker()
    assert tracker.update(Frame(np.full((240, 320), reading_mm, np.uint16), 285)) == []
    assert tracker.floor is None


def test_a_standing_person_gives_the_floor_when_it_is_out_of_view():
    scene, people = create_scene(1.8, 18, has_floor=False), [create_person(0, 3, 1.8)]
    assert track_scene(scene, people)[1][0].world is None
    tracker, (person,) = track_scene(scene, people, frame_count=15)
    assert tracker.floor.pitch_deg == pytest.approx(18, abs=4)
    assert person.world[2] == pytest.approx(1.8 - people[0].keypoints[2, 1], abs=0.08)


def test_a_slope_that_nobody_stands_on_is_not_the_floor():
    scene = create_scene(has_floor=False)
    scene.room.planes.append(np.array([0, 0.5, 0.85]) / 4)
    assert track_scene(scene)[0].floor.pitch_deg == pytest.approx(60, abs=2)
    person = create_person(0, 3)
    _, (found,) = track_scene(scene, [person])
    assert found.position == pytest.approx(person.keypoints[2], abs=0.1)  # from the first frame
    tracker, _ = track_scene(scene, [person], frame_count=10)
    assert tracker.floor.pitch_deg == pytest.approx(0, abs=6)


def test_the_floor_follows_a_camera_that_is_moved():
    tracker, _ = track_scene(create_scene(1.1, 0), frame_count=2)
    track_scene(create_scene(2.0, 30), frame_count=8, tracker=tracker, start_s=1)
    assert tracker.floor.pitch_deg == pytest.approx(30, abs=1)


def test_mount_overrides_the_depth():
    tracker, _ = track_scene(create_scene(1.1, 0), tracker=Tracker(mount=(2.5, 10)))
    assert (tracker.floor.height_m, tracker.floor.pitch_deg) == pytest.approx((2.5, 10))


def test_world_is_forward_left_and_up_also_under_mirror():
    assert Floor.from_mount(2, 30).to_world((0.5, 0, 2)) == pytest.approx((3**0.5, -0.5, 1))
    assert Floor.from_mount(2, 30, True).to_world((0.5, 0, 2)) == pytest.approx((3**0.5, 0.5, 1))
    assert Floor.from_mount(3, 90).to_world((0, -1, 3)) == pytest.approx((1, 0, 0))
