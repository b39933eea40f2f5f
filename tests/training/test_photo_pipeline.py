"""The options of `train` for photos."""

import cv2
import pytest

from depthsign.detect.model import load_model
from support.generated_objects import save_examples

FAST_HOG = "hog --plain --cell-size 6 --mining-rounds 0 --effort 0.05"
FAST_CASCADE = "cascade --stages 1 --samples 50 --features 200"


@pytest.fixture
def run_train(run_cli, tmp_path):
    save_examples(tmp_path, photos=3)

    def run_train(line, expected_status=0):
        fixed = "--positives badge.png --negatives negatives --no-flip --seed 3 -o model.npz"
        arguments = f"train {fixed} --method {line}".split()
        return run_cli(*arguments, expected_status=expected_status)

    return run_train


def test_hog_options_reach_the_trainer(run_train):
    run_train(
        "hog --plain --cell-size 6 --window 25 --svm-lambda 0.01 --mining-rounds 0 --effort 0.05 "
        "--picture learned.png"
    )
    record = load_model("model.npz").meta["training"]
    expected = {"plain": True, "cell_size": 6, "window": "36x18", "svm_lambda": 0.01, "seed": 3}
    assert record == record | expected | {"mining_rounds": 0, "effort": 0.05, "flip": False}
    assert cv2.imread("learned.png").any()


def test_cascade_options_reach_the_trainer(run_train):
    run_train(
        "cascade --stages 1 --window 14 --hit-rate 0.9 --false-alarm-rate 0.3 --samples 50 "
        "--tree-depth 2 --features 200 --tilted"
    )
    record = load_model("model.npz").meta["training"]
    expected = {"window": "20x10", "hit_rate": 0.9, "false_alarm_rate": 0.3, "samples": 50}
    assert record == record | expected | {"tree_depth": 2, "features": 200, "tilted": True}


@pytest.mark.parametrize("method", [FAST_HOG, FAST_CASCADE])
def test_rotate_and_mirror_equal_training_on_transformed_files(run_train, method, tmp_path):
    run_train(f"{method} --rotate 90 --mirror")
    model = load_model("model.npz")
    for path in tmp_path.rglob("*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path)).transpose(1, 0, 2))
    run_train(method)
    expected = load_model("model.npz")
    assert model.meta == expected.meta and model.meta["templates"][0]["aspect"] == 0.5
    assert all((array == expected.arrays[key]).all() for key, array in model.arrays.items())


def test_picture_never_replaces_a_file_of_the_user(run_train, tmp_path):
    before = (tmp_path / "0.png").read_bytes()
    assert "0.png" in run_train(f"{FAST_HOG} --picture 0.png", expected_status=2).stderr
    assert (tmp_path / "0.png").read_bytes() == before


def test_a_yolo_directory_trains_a_model(run_cli, tmp_path):
    save_examples(tmp_path, photos=3)
    (tmp_path / "labels.csv").unlink()
    (tmp_path / "negatives/classes.txt").write_text("mug\n")
    (tmp_path / "negatives/0.txt").write_text("0 0.5 0.5 0.25 0.5\n")
    run_cli("train", "negatives", "-o", "model.npz", "--method", *FAST_HOG.split())
    (template,) = load_model("model.npz").meta["templates"]
    assert template["label"] == "mug" and template["aspect"] == pytest.approx(60 / 90, rel=0.02)


@pytest.mark.parametrize(
    "line",
    [
        "hog --stages 5",
        "hog --tilted",
        "cascade --plain",
        "cascade --mining-rounds 0",
        "hog --picture learned.jpg",
        "hog --cell-size 1",
        "hog --cell-size 13",
        "hog --window 0",
        "hog --window 5000",
        "hog --svm-lambda 0",
        "hog --svm-lambda nan",
        "hog --mining-rounds -1",
        "hog --effort 1000",
        "cascade --stages 0",
        "cascade --window 500",
        "cascade --hit-rate 99.5",
        "cascade --false-alarm-rate nan",
        "cascade --samples 1",
        "cascade --tree-depth 9",
        "cascade --features 0",
    ],
)
def test_an_invalid_option_is_rejected_by_name(run_train, line):
    assert line.split()[1] in run_train(line, expected_status=2).stderr
