"""Train a cascade on generated photos, then find the object in new ones."""

import cv2
import numpy as np
import pytest

from depthsign import InputError
from depthsign.detect.cascade.search import CascadeSearch
from depthsign.training.cascade.pipeline import boost_cascade, train_cascade
from depthsign.training.cascade.stage import StageGoals
from depthsign.training.photos.examples import load_photo_examples
from support.generated_objects import count_detections, draw_badge, draw_clutter, save_examples

FAST_GOALS = {"samples": 300, "features": 1000}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return save_examples(tmp_path_factory.mktemp("badges"))


@pytest.fixture(scope="module")
def examples(directory):
    return load_photo_examples(None, directory / "badge.png", [directory / "negatives"])


def test_one_image_trains_a_detector_of_a_wide_object(examples, tmp_path):
    fractions = []
    model = train_cascade(
        examples,
        stages=8,
        false_alarm_rate=0.25,
        progress=lambda _, done: fractions.append(done),
        **FAST_GOALS,
    )
    model.save(tmp_path / "badge.npz")
    true_count, false_count = count_detections(tmp_path / "badge.npz")
    assert true_count >= 18 and false_count <= 2
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)


def test_stages_meet_their_goals_and_the_scan_passes_what_training_did(examples):
    rng, small = np.random.default_rng(0), cv2.resize(draw_badge(), (16, 12))
    views = rng.normal(small / 8 + 100, 30, (400, 12, 16)).clip(0, 255).astype(np.uint8)
    goals = StageGoals(0.97, 0.2, tree_depth=3, tilted=True, **FAST_GOALS)
    cascade, metrics = boost_cascade(views, examples.scenes, 2, goals, rng, 1, lambda *_: None)
    assert metrics["stages"] == 2 and cascade.tilted.any() and cascade.children.any()
    assert metrics["training_hit_rate"] >= 0.97**2
    assert metrics["training_false_alarm_rate"] <= 0.2**2
    search = CascadeSearch(cascade)
    assert (
        np.mean([len(search.find_level_hits(view, 1)) for view in views])
        == metrics["training_hit_rate"]
    )


def test_a_seed_gives_one_model_on_any_number_of_threads(examples):
    one, two, other = (
        train_cascade(examples, stages=3, seed=seed, threads=threads, **FAST_GOALS)
        for seed, threads in [(0, 1), (0, 2), (1, 1)]
    )
    assert all(np.array_equal(array, two.arrays[name]) for name, array in one.arrays.items())
    assert not np.array_equal(one.arrays["thresholds"], other.arrays["thresholds"])


@pytest.mark.parametrize(
    ("positive", "negative", "cause"),
    [
        (draw_badge(), np.full((90, 90), 128, np.uint8), "negatives are blank"),
        (draw_badge(), draw_badge()[:9, :9], "smaller than the window"),
        (draw_badge() // 16 + 100, draw_clutter(np.random.default_rng(0)), "too flat"),
    ],
)
def test_unusable_examples_are_named_as_the_cause(positive, negative, cause, tmp_path):
    cv2.imwrite(str(tmp_path / "positive.png"), positive)
    cv2.imwrite(str(tmp_path / "negative.png"), negative)
    examples = load_photo_examples(None, tmp_path / "positive.png", [tmp_path / "negative.png"])
    with pytest.raises(InputError, match=cause):
        train_cascade(examples, **FAST_GOALS)
