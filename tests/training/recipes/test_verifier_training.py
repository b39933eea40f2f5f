"""A verifier learns, and gives the same outputs after export and storage."""

from dataclasses import replace

import numpy as np
import pytest

from depthsign.detect.depth.scan import compute_forest_scores
from depthsign.detect.depth.template import build_depth_model, load_templates
from depthsign.detect.depth.verifier import OnnxVerifier
from depthsign.detect.model import load_model
from depthsign.training.recipes.xo_windows import WindowDataset, tighten_trees


def test_a_trained_verifier_survives_export(monkeypatch, tmp_path):
    torch = pytest.importorskip("torch")
    from depthsign.training.recipes import verifier_training

    monkeypatch.setattr(verifier_training, "_BATCH_SIZE", 24)
    monkeypatch.setattr(verifier_training, "_POSITIVE_COUNT", 8)
    windows = np.random.default_rng(0).integers(150, 170, (40, 32, 32), np.uint8)
    windows[:20, 12:20] = 120
    rows = windows.reshape(40, -1)
    dataset = WindowDataset(rows[:20], np.full((20, 3), 0.02, np.float32), rows[20:])
    network = verifier_training.train_verifier(0, dataset, 40, is_symmetric=False)

    verifier = OnnxVerifier(verifier_training.export_verifier(network))
    template = replace(load_templates(load_model("xo"))[0], verifier=verifier)
    build_depth_model([template]).save(tmp_path / "model.npz")
    [loaded] = load_templates(load_model(tmp_path / "model.npz"))
    outputs = loaded.verifier.compute_outputs(windows)
    assert outputs == pytest.approx(network(torch.from_numpy(windows)).detach().numpy(), abs=1e-3)
    assert outputs[:20, 0].min() > 0 > outputs[20:, 0].max()
    assert outputs[:20, 1:3] == pytest.approx(0.02, abs=0.015)


def test_tightened_trees_keep_the_strong_windows_and_reject_the_weak():
    template, rng = load_templates(load_model("xo"))[0], np.random.default_rng(0)
    trees = template.trees._replace(rejection_thresholds=np.full(128, -99, np.float32))
    windows = rng.integers(0, 256, (2000, len(template.geometry.offsets)), np.uint8)
    scores = compute_forest_scores(windows, trees)
    minimum_score = float(np.median(scores))
    dataset = WindowDataset(windows, np.zeros((2000, 3)), windows)
    tightened, kept = tighten_trees(replace(template, trees=trees), dataset, minimum_score)
    is_passed = np.isfinite(compute_forest_scores(windows, tightened.trees))
    assert is_passed[scores > minimum_score + 1].mean() > 0.9
    assert not is_passed[scores < minimum_score].any()
    assert (tightened.trees.rejection_thresholds > -99).all()
    assert len(kept.negatives) == (scores > minimum_score - 1).sum() < 2000
