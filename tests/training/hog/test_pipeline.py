"""Train on generated photos, then find the object in new ones."""

import cv2
import numpy as np
import pytest

from depthsign import InputError
from depthsign.detect.hog.model import unpack_hog_model
from depthsign.detect.model import Model
from depthsign.training.hog.pipeline import train_hog
from depthsign.training.hog.visualization import GLYPH_PX, draw_templates
from depthsign.training.photos.examples import load_photo_examples
from support.generated_objects import count_detections, draw_clutter, save_examples


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return save_examples(tmp_path_factory.mktemp("badges"))


@pytest.fixture(scope="module")
def examples(directory):
    return load_photo_examples(directory / "labels.csv", None, [directory / "negatives"])


def test_boxed_photos_train_a_detector_of_a_wide_and_tilted_object(examples, tmp_path):
    fractions = []
    model = train_hog(examples, effort=0.25, progress=lambda _, done: fractions.append(done))
    model.save(tmp_path / "badge.npz")
    for roll_deg in (0, 25):
        true_count, false_count = count_detections(tmp_path / "badge.npz", roll_deg)
        assert true_count >= 19 and false_count <= 1
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)


def test_one_image_trains_a_plain_template(directory):
    examples = load_photo_examples(None, directory / "badge.png", [directory / "negatives"])
    model = train_hog(examples, plain=True, cell_size=6, flip=False, effort=0.25)
    assert model.meta["templates"] == [{"label": "badge", "shape": "badge", "aspect": 2}]
    assert (unpack_hog_model(model).verifier, unpack_hog_model(model).vote_count) == (None, 3)
    true_count, false_count = count_detections(model)
    assert true_count >= 19 and false_count <= 1


def test_a_seed_gives_one_model_on_any_number_of_threads(examples):
    one, two = (train_hog(examples, effort=0.05, threads=threads) for threads in (1, 2))
    assert one.meta == two.meta
    assert all(np.array_equal(array, two.arrays[name]) for name, array in one.arrays.items())


def test_negatives_too_small_for_a_window_are_named_as_the_cause(directory, tmp_path):
    cv2.imwrite(str(tmp_path / "tiny.png"), draw_clutter(np.random.default_rng(0))[:4, :4])
    examples = load_photo_examples(None, directory / "badge.png", [tmp_path / "tiny.png"])
    with pytest.raises(InputError, match="too small"):
        train_hog(examples, effort=0.05)


def test_the_template_image_draws_an_edge_perpendicular_to_its_gradient(examples):
    trained = train_hog(examples, plain=True, effort=0.05, mining_rounds=0)
    weights = np.zeros_like(trained.arrays["template_weights"])
    weights[0, 1, 2, 0] = 1  # A horizontal gradient is a vertical edge.
    model = Model("hog", trained.meta, trained.arrays | {"template_weights": weights})
    image = draw_templates(model)
    rows, columns = np.nonzero(image == 255)
    assert set(rows // GLYPH_PX) == {1} and set(columns) == {2 * GLYPH_PX + GLYPH_PX // 2}
