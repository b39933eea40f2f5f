"""Whose events are reported, with two real people side by side at different distances."""

import json

import cv2
import numpy as np
import pytest

import depthsign
from depthsign.training.labels import read_labels
from support.recording_formats import save_mcap

FAR_DISTANCE_FACTOR = 1.3


@pytest.fixture(scope="module")
def compose_frames(shared):
    """Return a function that puts one person on the image's left, and one further on its right."""
    labels = {row.source.stem: row for row in read_labels(shared / "depth/labels.csv")}

    def load_depth(name, is_signing):
        label = labels[name]
        index = (label.first + label.last) // 2 if is_signing else 0
        return list(depthsign.read(label.source))[index]

    def compose_frames(is_near_signing=True):
        near, far = load_depth("utd_a06_s3_t1", is_near_signing), load_depth("utd_a06_s5_t1", True)
        scale = 1 / FAR_DISTANCE_FACTOR
        transform = np.array([[scale, 0, 160 * (1 - scale) + 55], [0, scale, 120 * (1 - scale)]])
        moved = cv2.warpAffine(far.depth, transform, (320, 240), flags=cv2.INTER_NEAREST)
        moved = np.where(moved > 0, moved + (FAR_DISTANCE_FACTOR - 1) * 2800, 0)
        depth = np.roll(near.depth, -60, axis=1)
        depth = np.where(depth > 0, depth, moved)
        return [depthsign.Frame(depth, near.focal, index / 30) for index in range(20)]

    return compose_frames


@pytest.mark.parametrize(
    ("options", "is_near_signing", "expected_sides"),
    [
        ([], True, ["left", "right"]),
        (["--follow", "nearest"], True, ["left"]),
        (["--follow", "nearest"], False, []),
        (["--zone", "3.3,-2,5,2"], True, ["right"]),
        (["--zone", "0,0,5,2"], True, ["left"]),
    ],
)
def test_follow_and_zone(
    options, is_near_signing, expected_sides, compose_frames, run_cli, tmp_path
):
    path = save_mcap(tmp_path / "two.mcap", compose_frames(is_near_signing))
    events = map(json.loads, run_cli("replay", path, *options).stdout.splitlines())
    starts = [event for event in events if event["event"] == "start"]
    assert sorted("left" if e["centre"][0] < 0.5 else "right" for e in starts) == expected_sides
    assert len({event["person"] for event in starts} - {None}) == len(starts)


def test_a_changed_mount_moves_world_and_keeps_the_person(compose_frames):
    detector, results = depthsign.Detector(follow="nearest"), []
    for frame, height_m in zip(compose_frames(), (1.0, 1.5), strict=False):
        detector.update_tuning(mount=(height_m, 0))
        results += detector.detect(frame)
    first, second = results
    assert first.person == second.person
    assert second.world[2] - first.world[2] == pytest.approx(0.5, abs=0.01)
    assert first.world == pytest.approx(
        (first.position[2], -first.position[0], 1 - first.position[1]), abs=0.01
    )
