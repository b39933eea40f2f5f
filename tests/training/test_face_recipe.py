"""The synthetic data and the PyTorch training behind the built-in `face`."""

import cv2
import numpy as np
import pytest

from depthsign.detect.hog.model import unpack_hog_model
from depthsign.detect.hog.pyramid import Pyramid
from depthsign.detect.model import load_model
from depthsign.training.hog.dataset import HogDataset
from depthsign.training.photos.examples import PhotoExamples, Positive, Scene
from depthsign.training.recipes.face_negatives import mine_canvases
from depthsign.training.recipes.face_variants import (
    CANVAS_PX,
    CROP_PX,
    MARGIN_PX,
    _compute_rotation_maps,
)
from support.generated_objects import draw_clutter


def draw_crop():
    pixels = np.full((CROP_PX, CROP_PX), 60, np.uint8)
    cv2.ellipse(pixels, (18, 16), (12, 16), 0, 0, 360, 200, cv2.FILLED)
    pixels[11:14, 10:15] = pixels[11:14, 21:26] = pixels[23:26, 13:23] = 30
    return pixels


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("scenes") / "clutter.png"
    cv2.imwrite(str(path), draw_clutter(rng))
    positives = [Positive(draw_crop(), (0, 0, CROP_PX, CROP_PX))] * 160
    return HogDataset(PhotoExamples("face", 1, positives, [Scene(path)]), (24, 24), rng)


def test_head_rotation_moves_the_nose_and_is_symmetric():
    columns, rows = np.meshgrid(np.arange(CANVAS_PX), np.arange(CANVAS_PX))
    assert np.allclose(_compute_rotation_maps(0, 0), [columns, rows], atol=1e-3)
    right, left = (_compute_rotation_maps(yaw_deg, 0)[0] for yaw_deg in (36, -36))
    assert np.allclose(right, CANVAS_PX - 1 - left[:, ::-1], atol=1e-3)
    centre = (CANVAS_PX - 1) / 2
    assert 1.5 < np.interp(centre, right[CANVAS_PX // 2], columns[0]) - centre < 3


def test_mining_with_a_verifier_keeps_only_the_hard_proposals(dataset):
    face = unpack_hog_model(load_model("face"))
    proposed, hard = (
        mine_canvases(face.templates, verifier, dataset, 12, 10_000, np.random.default_rng(0), 1)
        for verifier in (None, face.convolutional_verifiers[0])
    )
    assert hard.shape[1:] == (CANVAS_PX, CANVAS_PX) and 0 < len(hard) < 0.7 * len(proposed)


def test_an_exported_network_finds_and_realigns_its_object(dataset):
    pytest.importorskip("torch")
    from depthsign.training.recipes.face_networks import (
        NetworkConfig,
        quantize_verifier,
        train_patch_network,
    )

    rng = np.random.default_rng(0)
    negatives = np.array([draw_clutter(rng)[50:, 50:][:CANVAS_PX, :CANVAS_PX] for _ in range(200)])
    config = NetworkConfig(16, ((8, 4, 2, 1), (16, 3, 2, 1)), 32, 1.4, 16, uses_muon=True)
    verifier = train_patch_network(config, dataset, negatives, rng, lambda line: None)
    image = draw_clutter(rng)
    image[:CANVAS_PX, :CANVAS_PX] = np.pad(draw_crop(), MARGIN_PX, "edge")
    poses = np.array([[22, 24, 36, 0], [26, 24, 36, 0], [150, 100, 36, 0]], np.float32)
    log_odds, corrected = verifier.refine_poses(Pyramid(image, [1, 0.5]), poses)
    assert log_odds[:2].min() > 0 > log_odds[2]
    assert corrected[1, 0] - corrected[0, 0] < 3
    quantized = quantize_verifier(verifier, dataset, rng)
    assert b"QLinearConv" in quantized.onnx_bytes
    quantized_log_odds, _ = quantized.refine_poses(Pyramid(image, [1, 0.5]), poses)
    assert quantized_log_odds == pytest.approx(log_odds, abs=0.3)
