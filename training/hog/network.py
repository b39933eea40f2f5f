"""Fits a `CellNetwork` by AdamW with dropout."""

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import FEATURE_SCALE, Cells
from depthsign.detect.hog.network import CellNetwork

Floats = NDArray[np.float32]

BATCH_POSITIVES, BATCH_NEGATIVES = 192, 320
MAX_LEARNING_RATE = 2e-3
INPUT_GAIN = 10.0
"""Scales the standard deviation of a cell's channel to about 1."""
INPUT_DROPOUT = 0.1
HIDDEN_DROPOUT = 0.2
WEIGHT_DECAY = 0.1
CORRECTION_WEIGHT = 0.15
LABEL_NOISE = 0.03
"""The assumed fraction of positives that show no object: a wrong crop, or excessive augmentation.
Fitting those too would make the network accept any blob."""
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99


class NetworkTrainer:
    """A network's weights and optimizer state. Inputs are centred on the mean of `sample`."""

    def __init__(
        self, sample: Cells, hidden_count: int, output_count: int, rng: np.random.Generator
    ) -> None:
        mean = sample.mean(0, np.float32)
        self._mean, self._rng, self._step_count = mean, rng, 0
        self.parameters: list[Floats] = [
            rng.standard_normal((mean.size, hidden_count), np.float32) / mean.size**0.5 / 2,
            np.zeros(hidden_count, np.float32),
            rng.standard_normal((hidden_count, output_count), np.float32) / hidden_count**0.5 / 2,
            np.zeros(output_count, np.float32),
        ]
        self._velocities = [np.zeros_like(values) for values in self.parameters]
        self._squares = [np.zeros_like(values) for values in self.parameters]

    def train_step(self, cells: Cells, corrections: Floats, progress: float) -> None:
        """Take one optimizer step.

        Args:
            cells: (count, rows, columns, CHANNELS): positives, then negatives.
            corrections: (positives, outputs - 1): the targets of the outputs after the first.
            progress: The fraction of training done, which sets the learning rate.
        """
        learning_rate = MAX_LEARNING_RATE * min(progress * 30, 1.02 - progress)
        inputs = cells.astype(np.float32)
        inputs -= self._mean
        # Whole cells are dropped, as when a part of the object is occluded.
        inputs *= self._sample_dropout_mask((*cells.shape[:3], 1), INPUT_DROPOUT) * (
            INPUT_GAIN / FEATURE_SCALE
        )
        dropout_mask = self._sample_dropout_mask(
            (len(cells), len(self.parameters[1])), HIDDEN_DROPOUT
        )
        gradients = compute_gradients(
            self.parameters, inputs.reshape(len(cells), -1), dropout_mask, corrections
        )
        self._step_count += 1
        step_size = (
            learning_rate
            * (1 - SQUARES_MOMENTUM**self._step_count) ** 0.5
            / (1 - MOMENTUM**self._step_count)
        )
        for values, gradient, velocity, square in zip(
            self.parameters, gradients, self._velocities, self._squares, strict=True
        ):
            velocity += (1 - MOMENTUM) * (gradient - velocity)
            square += (1 - SQUARES_MOMENTUM) * (gradient * gradient + 1e-16 - square)
            values *= 1 - learning_rate * WEIGHT_DECAY * (values.ndim > 1)
            values -= step_size * velocity / (np.sqrt(square) + 1e-8)

    def export_network(self) -> CellNetwork:
        """Return the network for inference, with the input centring folded into the biases."""
        weights, biases, output_weights, output_biases = (p.copy() for p in self.parameters)
        # Rounded as the model file stores them, so that mining sees the model that is saved.
        weights = (weights.T * INPUT_GAIN).astype(np.float16, order="C").astype(np.float32)
        biases -= weights @ self._mean.ravel() / FEATURE_SCALE
        weights = weights.reshape(-1, *self._mean.shape)
        return CellNetwork(weights, biases, output_weights.T.copy(), output_biases)

    def _sample_dropout_mask(self, shape: tuple[int, ...], dropout: float) -> Floats:
        dropout_mask = self._rng.random(shape, np.float32) >= dropout
        return np.divide(dropout_mask, 1 - dropout, dtype=np.float32)


def compute_gradients(
    parameters: list[Floats], inputs: Floats, dropout_mask: Floats, corrections: Floats
) -> list[Floats]:
    """Differentiate the mean logistic loss plus, for positives, the corrections' Huber loss.

    Args:
        parameters: The weights and biases of both layers.
        inputs: (count, features): positives, then negatives.
        dropout_mask: (count, hidden units) multipliers.
        corrections: (positives, outputs - 1) targets.

    Returns:
        One gradient for each of `parameters`.
    """
    weights, biases, output_weights, output_biases = parameters
    sums = inputs @ weights + biases
    gates = dropout_mask * (sums > 0)
    activations = sums * gates
    predictions = activations @ output_weights + output_biases
    positive_count = len(corrections)
    errors = np.zeros_like(predictions)
    errors[:, 0] = 1 / (1 + np.exp(-np.clip(predictions[:, 0], -20, 20)))
    clean_probability = (1 - LABEL_NOISE) * errors[:positive_count, 0]
    errors[:positive_count, 0] = (
        (errors[:positive_count, 0] - 1) * clean_probability / (clean_probability + LABEL_NOISE)
    )
    errors[:positive_count, 1:] = CORRECTION_WEIGHT * np.clip(
        predictions[:positive_count, 1:] - corrections, -1, 1
    )
    errors /= len(inputs)
    hidden_errors = (errors @ output_weights.T) * gates
    return [inputs.T @ hidden_errors, hidden_errors.sum(0), activations.T @ errors, errors.sum(0)]
