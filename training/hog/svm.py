"""A linear SVM on rows of bytes.

It solves liblinear's problem by liblinear's method (dual coordinate descent; Hsieh and others,
2008), but reads the bytes in place. liblinear's copy takes 16 bytes a value, which is gigabytes
for a fine HOG template.
"""

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.jit import compile_kernel

MAX_PASSES = 150
TOLERANCE = 0.05
"""Training ends when no example violates the optimality conditions by more than this margin."""
FULL_PASS_EVERY = 10


def fit_svm(
    positives: NDArray[np.uint8],
    negatives: NDArray[np.uint8],
    feature_scale: float,
    regularisation: float,
    rng: np.random.Generator,
) -> tuple[NDArray[np.float32], float]:
    """Minimize `regularisation / 2 * |w|^2` plus the mean hinge loss.

    Args:
        positives: uint8 (count, ...).
        negatives: uint8 (count, ...), with examples of the same shape.
        feature_scale: An example is its bytes divided by this.
        regularisation: The weight of the penalty.
        rng: Shuffles the examples.

    Returns:
        The weights, in the shape of one example, and the bias.
    """
    rows = np.concatenate([positives, negatives]).reshape(len(positives) + len(negatives), -1)
    signs = np.repeat(np.array([1, -1], np.float32), [len(positives), len(negatives)])
    # Centring decorrelates the examples, so that descent needs several times fewer passes.
    mean = rows.mean(0, dtype=np.float64).astype(np.float32)
    weights, duals = np.zeros(rows.shape[1] + 1, np.float32), np.zeros(len(rows))
    gradients, max_dual = np.zeros(len(rows)), 1 / (regularisation * len(rows))
    for pass_index in range(MAX_PASSES):
        is_full_pass = pass_index % FULL_PASS_EVERY == 0
        # Shrinking: an example far outside the margin is visited only in full passes.
        visited = np.flatnonzero(is_full_pass | (duals > 0) | (gradients < 0.2))
        order = rng.permutation(visited)
        max_violation = _run_descent_pass(
            rows, mean, 1 / feature_scale, signs, order, max_dual, duals, gradients, weights
        )
        if is_full_pass and max_violation < TOLERANCE:
            break
    bias = weights[-1] - float(weights[:-1] @ mean) / feature_scale
    return weights[:-1].reshape(positives.shape[1:]), float(bias)


@compile_kernel
def _run_descent_pass(
    rows: NDArray[np.uint8],
    mean: NDArray[np.float32],
    scale: float,
    signs: NDArray[np.float32],
    order: NDArray[np.intp],
    max_dual: float,
    duals: NDArray[np.float64],
    gradients: NDArray[np.float64],
    weights: NDArray[np.float32],
) -> float:
    example = np.ones(len(weights), np.float32)  # The last element stays 1, for the bias.
    max_violation = 0.0
    for index in order:
        row = rows[index]
        for i in range(len(row)):
            example[i] = (np.float32(row[i]) - mean[i]) * np.float32(scale)
        gradient = gradients[index] = signs[index] * np.dot(weights, example) - 1
        if (gradient > 0 and duals[index] > 0) or (gradient < 0 and duals[index] < max_dual):
            max_violation = max(max_violation, abs(gradient))
            dual = min(max(duals[index] - gradient / np.dot(example, example), 0.0), max_dual)
            step = np.float32((dual - duals[index]) * signs[index])
            duals[index] = dual
            for i in range(len(weights)):
                weights[i] += step * example[i]
    return max_violation
