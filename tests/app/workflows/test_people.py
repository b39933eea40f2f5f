"""Tracked people through the live path: who counts, and their ids."""

import itertools

import cv2
import numpy as np
import psutil
import pytest

import depthsign
from depthsign.stream.supervisor import Supervisor
from support.live_runs import SpyOutput, assert_events_paired, get_cross_frame, wait_until

NEAR_POSITION, FAR_POSITION = (-0.5, 2.1), (0.7, 3.2)
"""Metres right of and in front of the camera."""


def move_person(path, right_m, forward_m):
    """Reproject a UTD-MHAD clip, which has no background, to another position."""
    clip = np.load(path)
    depth, focal = clip["depth"][:, :, ::-1], float(clip["focal"])
    depth_mm = np.median(depth[depth > 0])
    scale, (height, width) = depth_mm / 1000 / forward_m, depth.shape[1:]
    offset_x = (1 - scale) * width / 2 + right_m * focal / forward_m
    matrix = np.array([[scale, 0, offset_x], [0, scale, (1 - scale) * height / 2]])
    depth = np.where(depth > 0, depth + 1000 * forward_m - depth_mm, 0).astype(np.uint16)
    images = [cv2.warpAffine(d, matrix, (width, height), flags=cv2.INTER_NEAREST) for d in depth]
    return images, focal


@pytest.fixture(scope="module")
def two_people(shared):
    directory = shared / "depth" / "negatives-train"
    near_images, focal = move_person(directory / "utd_a03_s1_t1.npz", *NEAR_POSITION)
    far_images, _ = move_person(directory / "utd_a03_s3_t1.npz", *FAR_POSITION)
    pairs = enumerate(zip(near_images, far_images, strict=False))
    return [depthsign.Frame(np.where(a > 0, a, b), focal, n / 30) for n, (a, b) in pairs]


@pytest.mark.parametrize(
    "config, expected_distances_m",
    [
        ("", [NEAR_POSITION[1], FAR_POSITION[1]]),
        ("follow = 'nearest'", [NEAR_POSITION[1]]),
        ("zone = [2.7, -1.5, 4, 0]\nmount = [1.0, 0]", [FAR_POSITION[1]]),
    ],
)
def test_only_the_selected_people_have_events(two_people, tmp_path, config, expected_distances_m):
    (path := tmp_path / "a.toml").write_text(config)
    events = depthsign.watch(two_people, model="controls", config=path, unpaced=True)
    distances_m = {event.person: event.position[2] for event in events if event.event == "start"}
    assert sorted(distances_m.values()) == pytest.approx(expected_distances_m, abs=0.4)


def test_a_person_id_is_not_reused_after_a_detector_restart():
    frames = (get_cross_frame().replace(time=number / 30) for number in itertools.count())
    supervisor = Supervisor([frames], "controls", only="person")
    supervisor.outputs.append(spy := SpyOutput(requires_people=True))

    def list_start_people():
        return [event.person for event in spy.events if event.event == "start"]

    with supervisor.run_in_background():
        wait_until(list_start_people)
        psutil.Process(supervisor.get_pids()["detector"]).kill()
        wait_until(lambda: len(list_start_people()) == 2)
    assert list_start_people() == [1, 2]
    person_ids = [person.id for people in spy.people for person in people]
    assert [person_id for person_id, _ in itertools.groupby(person_ids)] == [1, 2]
    assert_events_paired([event.to_dict() for event in spy.events])
