"""The SVM and the network trainer against reference implementations."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from depthsign.detect.hog.cells import FEATURE_SCALE
from depthsign.training.hog.network import (
    CORRECTION_WEIGHT,
    INPUT_GAIN,
    LABEL_NOISE,
    NetworkTrainer,
    compute_gradients,
)
from depthsign.training.hog.svm import fit_svm


@pytest.mark.parametrize("regularisation", [1e-4, 1e-2])
def test_svm_reaches_the_loss_of_liblinear(regularisation):
    rng = np.random.default_rng(0)
    positives, negatives = (rng.normal(mean, 25, (300, 20)).astype(np.uint8) for mean in (130, 115))
    rows, signs = np.vstack([positives, negatives]) / FEATURE_SCALE, np.repeat([1, -1], 300)
    reference = LinearSVC(
        loss="hinge", C=1 / (regularisation * 600), max_iter=10**5, random_state=0
    )
    reference.fit(rows - rows.mean(0), signs)

    def compute_loss(weights, margins):
        return regularisation / 2 * weights @ weights + (1 - signs * margins).clip(0).mean()

    weights, bias = fit_svm(positives, negatives, FEATURE_SCALE, regularisation, rng)
    expected_loss = compute_loss(
        reference.coef_[0], reference.decision_function(rows - rows.mean(0))
    )
    assert compute_loss(weights, rows @ weights + bias) == pytest.approx(expected_loss, rel=0.01)


def compute_reference_outputs(parameters, inputs):
    weights, biases, output_weights, output_biases = parameters
    return (inputs @ weights + biases).clip(0) @ output_weights + output_biases


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=shape) / 2 for shape in [(6, 4), 4, (4, 3), 3]]
    inputs, corrections = rng.normal(size=(9, 6)), rng.normal(size=(5, 2))

    def compute_loss():
        outputs = compute_reference_outputs(parameters, inputs)
        residuals = abs(outputs[:5, 1:] - corrections)
        huber = np.where(residuals < 1, residuals**2 / 2, residuals - 0.5).sum()
        probabilities = 1 / (1 + np.exp(-outputs[:, 0]))
        logistic = -np.log(
            [*(LABEL_NOISE + (1 - LABEL_NOISE) * probabilities[:5]), *(1 - probabilities[5:])]
        ).sum()
        return (logistic + CORRECTION_WEIGHT * huber) / 9

    gradients = compute_gradients(parameters, inputs, np.ones((9, 4)), corrections)
    for values, gradient in zip(parameters, gradients, strict=True):
        for index in np.ndindex(values.shape):
            before = compute_loss()
            values[index] += 1e-7
            assert (compute_loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)


def test_exported_network_matches_the_trained_one():
    rng = np.random.default_rng(0)
    windows = rng.integers(80, size=(10, 3, 4, 32), dtype=np.uint8)
    trainer = NetworkTrainer(windows, 7, 3, rng)
    trainer.train_step(windows, np.ones((4, 2), np.float32), 0.5)
    inputs = (windows - windows.mean(0)).reshape(10, -1) * INPUT_GAIN / FEATURE_SCALE
    expected = compute_reference_outputs(trainer.parameters, inputs)
    assert trainer.export_network().predict_windows(windows) == pytest.approx(expected, abs=0.005)
