"""The built-in `dartboard`, and the Hough checks."""

import cv2
import numpy as np
import pytest

from depthsign import Detector, InputError
from depthsign.detect.boxes import compute_iou
from depthsign.detect.dartboard.verifier import CheckSettings, ImagePyramid, check_box
from depthsign.stream.readers.photos import read_photo
from depthsign.training.build_dartboard import split_negatives
from depthsign.training.evaluation import evaluate
from depthsign.training.labels import read_labels
from depthsign.training.recipes.drawn_boards import (
    DISTRACTOR_KINDS,
    RADIUS_PX,
    draw_board,
    draw_distractor,
)
from depthsign.workflows.image_writer import ImageWriter
from support.generated_objects import draw_clutter


def composite_board(drawing, box, shape=(300, 400)):
    """A photo in which the drawing's double ring fills the box."""
    x, y, width, height = box
    small = cv2.resize(
        drawing,
        None,
        fx=width / 2 / RADIUS_PX,
        fy=height / 2 / RADIUS_PX,
        interpolation=cv2.INTER_AREA,
    )
    left, top = x + (width - small.shape[1]) / 2, y + (height - len(small)) / 2
    warped = cv2.warpAffine(small, np.array([[1, 0, left], [0, 1, top]]), shape[::-1])
    scene = cv2.resize(draw_clutter(np.random.default_rng(0)), shape[::-1])
    return np.where(warped[..., 1] > 127, warped[..., 0], scene)


@pytest.fixture(scope="module")
def board():
    return draw_board(np.random.default_rng(11))


@pytest.mark.parametrize(
    ("box", "shape"),
    [
        ((200, 100, 30, 30), (300, 400)),
        ((100, 60, 150, 150), (300, 400)),
        ((100, 60, 60, 150), (300, 400)),
        ((100, 60, 150, 80), (300, 400)),
        ((0, 0, 300, 300), (300, 300)),
        ((500, 100, 1300, 1300), (1500, 2000)),
    ],
    ids=["small", "typical", "from the side", "from below", "whole image", "huge"],
)
def test_a_board_gives_one_box_on_its_double_ring(board, box, shape):
    (hit,) = Detector("dartboard").detect(composite_board(board, box, shape))
    assert compute_iou(hit.box, box) > 0.8


def test_the_lines_alone_box_a_board_as_far_as_its_spokes_reach(board):
    (hit,) = Detector("dartboard", checks="lines").detect(
        composite_board(board, (100, 60, 100, 150))
    )
    assert compute_iou(hit.box, (100, 60, 100, 150)) > 0.7


def test_a_truncated_board_is_boxed_within_the_photo(board):
    (hit,) = Detector("dartboard").detect(composite_board(board, (-40, 60, 150, 150)))
    assert hit.box[0] == 0 and compute_iou(hit.box, (0, 60, 110, 150)) > 0.8


def test_an_occluded_board_is_boxed_whole(board):
    photo = composite_board(board, (100, 60, 150, 150))
    photo[150:, 150:] = 90
    (hit,) = Detector("dartboard").detect(photo)
    assert compute_iou(hit.box, (100, 60, 150, 150)) > 0.8


def test_occluded_spokes_get_no_votes(board):
    photo, box = composite_board(board, (100, 60, 150, 150)), (100, 60, 150, 150)
    assert check_box(ImagePyramid(photo), box, CheckSettings("lines")).lines.sum() == 20
    photo[135:, 175:] = 90
    results = [
        check_box(ImagePyramid(photo), box, CheckSettings("lines", min_lines))
        for min_lines in (14, 17)
    ]
    assert results[0].lines.sum() == 15
    assert results[0].score >= 0.5 > results[1].score


def test_a_circle_that_agrees_lowers_the_votes_needed(board):
    photo, box = composite_board(board, (100, 60, 150, 150)), (100, 60, 150, 150)
    lines, both = (
        check_box(ImagePyramid(photo), box, CheckSettings(c, 20, 1.0)) for c in ("lines", "all")
    )
    assert both.score >= 0.5 > lines.score


def test_distractors_seldom_pass():
    rng, detector = np.random.default_rng(11), Detector("dartboard")
    photos = [
        composite_board(draw_distractor(rng, kind), (100, 60, side, side))
        for kind in DISTRACTOR_KINDS
        for side in (50, 90, 180)
    ]
    assert sum(len(detector.detect(photo)) for photo in photos) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (20, 20), (21, 3000), (200, 200)])
def test_blank_or_noisy_photos_of_any_shape_hold_no_board(shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert Detector("dartboard").detect(noise) == Detector("dartboard").detect(noise * 0) == []


@pytest.mark.parametrize(
    "tuning",
    [{"checks": "circles"}, {"min_lines": 21}, {"line_votes": 30}, {"min_neighbors": -1}],
)
def test_a_setting_out_of_range_is_rejected(tuning):
    with pytest.raises(InputError, match=next(iter(tuning)).replace("_", "-")):
        Detector("dartboard", **tuning).detect(np.zeros((30, 30), np.uint8))


@pytest.mark.parametrize("checks", ["lines", "all"])
def test_the_checks_are_drawn_with_the_lines_in_green(board, checks, tmp_path):
    writer = ImageWriter(tmp_path, ["a.png"], Detector("dartboard", checks=checks))
    writer.write_image("a.png", None, composite_board(board, (100, 60, 150, 150)), [])
    blue, green, red = cv2.imread(str(tmp_path / "a.checks.png")).astype(int).transpose(2, 0, 1)
    assert (green > np.maximum(red, blue) + 60).sum() > 1000


def test_the_checks_remove_false_positives_in_held_out_scenes(shared):
    photos = [read_photo(scene.path) for scene in split_negatives(shared)[1][::5]]
    unchecked_count, checked_count = (
        sum(
            len(detections)
            for _, detections in Detector("dartboard", checks=checks).detect_all(photos)
        )
        for checks in ("none", "all")
    )
    assert unchecked_count > 20 and checked_count == 0


def test_f1_on_the_public_photos(shared):
    labels = read_labels(shared / "darts/test.csv")
    result = evaluate(Detector("dartboard"), labels, [shared / "darts/test"])
    assert result.box_figures()["f1"] >= 0.95
