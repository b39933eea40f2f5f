"""The built-in `face`, and the scanner's limits."""

import cv2
import numpy as np
import pytest
from matplotlib import cbook

from depthsign import Detector, InputError
from depthsign.detect.boxes import compute_box_centre, compute_iou
from depthsign.stream.readers.photos import read_photo
from depthsign.training.build_dartboard import split_negatives
from depthsign.training.evaluation import evaluate
from depthsign.training.labels import read_labels

FACE = np.array([165, 105, 190, 230])


@pytest.fixture(scope="module")
def portrait():
    """A colour photo of Grace Hopper that comes with matplotlib. Her face is at FACE."""
    return read_photo(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))


@pytest.mark.parametrize(("zoom", "roll_deg"), [(1, 0), (0.11, 0), (0.5, 30), (0.5, -30), (2, 15)])
def test_a_colour_portrait_gives_one_box_at_any_size_and_tilt(portrait, zoom, roll_deg):
    warp = cv2.getRotationMatrix2D(compute_box_centre(FACE), roll_deg, 1)
    rolled = cv2.warpAffine(portrait, warp, (512, 600), borderMode=cv2.BORDER_REPLICATE)
    photo = cv2.resize(rolled, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    before = photo.copy()
    (hit,) = Detector("face").detect(photo)
    assert compute_iou(hit.box, FACE * zoom) > 0.65 and np.array_equal(photo, before)


def test_a_face_that_overfills_the_photo_is_boxed_within_it(portrait):
    (hit,) = Detector("face").detect(portrait[120:340, 170:360])
    x, y, width, height = hit.box
    assert min(x, y) >= 0 and x + width <= 190 and y + height <= 220


def test_a_24_megapixel_photo(portrait):
    photo = np.full((4000, 6000), 128, np.uint8)
    photo[3000:3300, 5000:5256] = cv2.resize(portrait[..., 1], (256, 300))
    (hit,) = Detector("face").detect(photo)
    assert compute_iou(hit.box, FACE / 2 + (5000, 3000, 0, 0)) > 0.65
    with pytest.raises(InputError, match="--min-size"):
        Detector("face", min_size=1).detect(photo)


def test_min_size_is_the_shorter_side_of_the_box(portrait):
    for min_size in (160, 230):
        (hit,) = Detector("face", min_size=min_size).detect(portrait)
        assert min(hit.box[2:]) > min_size - 1
    assert Detector("face", min_size=300).detect(portrait) == []


def test_a_lower_threshold_only_adds_boxes(portrait):
    weak = Detector("face", min_score=0).detect(portrait)
    assert len(weak) > 1 and Detector("face").detect(portrait) == weak[:1]


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (16, 16), (17, 3000), (200, 200)])
def test_blank_or_noisy_photos_of_any_shape_hold_no_face(shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert Detector("face").detect(noise) == Detector("face").detect(noise * 0) == []


def test_few_false_positives_in_held_out_scenes(shared):
    photos = (read_photo(scene.path) for scene in split_negatives(shared)[1][::2])
    assert sum(len(detections) for _, detections in Detector("face").detect_all(photos)) <= 3


def test_average_precision_on_the_public_photos(shared):
    labels, detector = read_labels(shared / "faces/test.csv"), Detector("face", threads=2)
    result = evaluate(detector, labels, [shared / "faces/test"], min_iou=0.3)
    assert result.box_figures()["ap"] >= 0.965
