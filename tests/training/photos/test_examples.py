"""Loading and augmenting photo examples."""

import cv2
import numpy as np
import pytest

from depthsign import InputError
from depthsign.stream.readers.photos import read_images
from depthsign.training.hog.dataset import augment_scene
from depthsign.training.photos.augmentation import Augmentation, augment_intensity, generate_view
from depthsign.training.photos.examples import Positive, Scene, load_photo_examples
from support.generated_objects import draw_badge, save_examples


@pytest.fixture
def directory(tmp_path):
    return save_examples(tmp_path, photos=2)


def load_rows(directory, *rows, **options):
    (directory / "own.csv").write_text("\n".join(["source,label,x,y,w,h", *rows]))
    return load_photo_examples(directory / "own.csv", None, [], **options)


def test_a_box_in_a_large_photo_becomes_a_small_crop_of_the_same_object(directory):
    photo = np.full((1500, 2000), 90, np.uint8)
    photo[300:900, 100:1300] = cv2.resize(draw_badge(), (1200, 600))
    cv2.imwrite(str(directory / "large.bmp"), photo)
    examples = load_rows(directory, "large.bmp,badge,100,300,1200,600")
    (positive,), (scene,) = examples.positives, examples.scenes
    assert examples.aspect == pytest.approx(2, rel=0.02) and positive.pixels.size < 20_000
    view = generate_view(positive, (40, 20), Augmentation(), np.random.default_rng(0))
    expected = cv2.resize(draw_badge(), (40, 20), interpolation=cv2.INTER_AREA)
    assert np.corrcoef(view.ravel(), expected.ravel())[0, 1] > 0.97
    assert scene.read_image()[0].size < 1.1e6 and (scene.read_background() < 60).mean() < 0.001


def test_labelled_photos_among_the_negatives_keep_their_boxes(directory):
    examples = load_photo_examples(directory / "labels.csv", directory / "badge.png", [directory])
    assert sorted(len(scene.boxes) for scene in examples.scenes) == [0, 0, 1, 1]


def test_a_label_is_chosen_and_the_others_are_background(directory):
    rows = ["0.png,cup,10,10,40,40", "1.png,pot,10,10,60,20"]
    with pytest.raises(InputError, match="--label cup or pot"):
        load_rows(directory, *rows)
    examples = load_rows(directory, *rows, label="pot", aspect=12 / 4)
    assert [scene.boxes for scene in examples.scenes] == [(), ((10, 10, 60, 20),)]


def test_an_aspect_keeps_the_centre_and_the_area(directory):
    (positive,) = load_photo_examples(
        None, directory / "badge.png", [directory], aspect=0.5
    ).positives
    assert positive.box == pytest.approx((24, -24, 48, 96))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0.png,cup,,,,", "line 2: .*needs a box"),
        ("0.png,cup,900,10,40,40", "line 2.*outside"),
        ("0.png,cup,1,1,4,4", "line 2: .*under 8 pixels"),
        ("0.png,none,,,,", "no object"),
        ("gone.png,cup,1,1,40,40", "gone.png"),
    ],
)
def test_a_bad_label_is_named(directory, row, cause):
    with pytest.raises(InputError, match=cause):
        load_rows(directory, row)


def test_positives_and_negatives_are_both_needed(directory):
    with pytest.raises(InputError, match="--positives"):
        load_photo_examples(None, None, [directory])
    with pytest.raises(InputError, match="--negatives"):
        load_photo_examples(None, directory / "badge.png", [])


def test_a_view_is_the_crop_itself_or_its_mirror_image_or_rolled_clockwise():
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(20, 20), dtype=np.uint8)
    positive = Positive(pixels, (0, 0, 20, 20))
    views = {
        generate_view(positive, (20, 20), Augmentation(mirror=True), rng).tobytes()
        for _ in range(12)
    }
    assert views == {pixels.tobytes(), pixels[:, ::-1].tobytes()}
    rolled = generate_view(positive, (20, 20), Augmentation(), rng, roll_deg=90, margin_px=3)
    assert np.array_equal(rolled[3:-3, 3:-3], np.rot90(pixels, -1))


def test_an_augmented_scene_keeps_its_boxes_on_the_objects(tmp_path):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[20:50, 30:90] = 255
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    for rng in np.random.default_rng(0).spawn(20):
        augmented, (box,) = augment_scene(Scene(tmp_path / "a.png", ((30, 20, 60, 30),)), rng)
        bright = (augmented > (int(augmented.min()) + int(augmented.max())) / 2).astype(np.uint8)
        assert cv2.boundingRect(bright) == pytest.approx(box, abs=2)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation_and_mirroring_transform_photos_and_boxes_as_detect_does(
    directory, rotate, mirror
):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[20:50, 30:90], pixels[20:30, 30:40] = 255, 128
    cv2.imwrite(str(directory / "a.png"), pixels)
    examples = load_rows(directory, "a.png,cup,30,20,60,30", rotate=rotate, mirror=mirror)
    ((_, expected),) = read_images(str(directory / "a.png"), rotate, mirror)
    scene, (box,) = examples.scenes[0].read_image()
    assert np.array_equal(scene, expected) and tuple(box) == cv2.boundingRect(expected)
    x, y, width, height = cv2.boundingRect(expected)
    view = generate_view(
        examples.positives[0], (width, height), Augmentation(), np.random.default_rng(0)
    )
    assert examples.aspect == width / height
    assert np.array_equal(view, expected[y : y + height, x : x + width])


def test_a_difficult_voc_object_is_neither_a_positive_nor_a_negative(directory):
    objects = "".join(
        f"<object><name>Cup</name><difficult>{difficult}</difficult><bndbox><xmin>{x}</xmin>"
        f"<ymin>11</ymin><xmax>{x + 50}</xmax><ymax>60</ymax></bndbox></object>"
        for x, difficult in ((11, 0), (101, 1))
    )
    (directory / "0.xml").write_text(
        f"<annotation><filename>0.png</filename>{objects}</annotation>"
    )
    examples = load_photo_examples(directory / "0.xml", None, [], label="cup")
    pixels, boxes = examples.scenes[0].read_image()
    assert (examples.label, len(examples.positives), len(boxes)) == ("Cup", 1, 1)
    assert np.ptp(pixels[12:58, 102:148]) == 0 < np.ptp(pixels[12:58, 12:58])


def test_boxes_without_a_class_name_take_the_given_label(directory):
    (directory / "boxes.txt").write_text("0.png 1 10 10 40 40\n")
    assert load_photo_examples(directory / "boxes.txt", None, [], label="cup").label == "cup"


def test_low_light_and_compression_are_applied_at_their_probabilities():
    rng, pixels = np.random.default_rng(0), draw_badge()
    dark = [augment_intensity(pixels, Augmentation(underexposure=0.5), rng) for _ in range(40)]
    assert 12 < sum(image.mean() < 0.51 * pixels.mean() for image in dark) < 28
    compressed = augment_intensity(pixels, Augmentation(compression=1), rng)
    assert 0.5 < abs(compressed.astype(int) - pixels).mean() < 10
