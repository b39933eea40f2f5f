"""Cascades of random trees, and a plain reference implementation."""

import numpy as np

from depthsign.detect.cascade.classifier import Cascade
from depthsign.training.cascade.haar_features import sample_features


def generate_cascade(rng, depth=3, tilted=True):
    """Two to four stages, each of which passes about half of the windows."""

    def generate_tree(depth):
        rows = [[0, 0]]
        for branch in (0, 1):
            if depth > 1 and rng.random() < 0.6:
                rows[0][branch] = len(rows)
                rows += generate_tree(depth - 1)
        return rows

    stages = [
        [row for _ in range(rng.integers(1, 5)) for row in generate_tree(depth)]
        for _ in range(rng.integers(2, 5))
    ]
    children, window = np.concatenate(stages), tuple(rng.choice([7, 12], 2).tolist())
    return Cascade.from_arrays(
        sample_features(window, len(children), tilted, rng)._asdict()
        | {
            "window": window,
            "thresholds": rng.normal(0, 0.02, len(children)),
            "children": children,
            "leaves": rng.normal(0.1, 1, children.shape) * (children == 0),
            "stage_sizes": list(map(len, stages)),
            "stage_thresholds": np.zeros(len(stages)),
        }
    )


def compute_reference_features(features, windows):
    """Return (features, windows) values, by summing the pixels of each rectangle."""
    y, x = np.indices(windows.shape[1:])
    masks = np.zeros((len(features.rects), *y.shape))
    for mask, rects, weights, tilted in zip(
        masks, features.rects, features.weights, features.tilted, strict=True
    ):
        for (left, top, width, height), weight in zip(rects, weights, strict=True):
            u, v = x - left, y - top
            if tilted:
                u, v = (v + u + 1) // 2, (v - u - 1) // 2
            mask += weight * ((u >= 0) & (u < width) & (v >= 0) & (v < height))
    inner = windows[:, 1:-1, 1:-1]
    contrast = inner[0].size * np.maximum(inner.std((1, 2)), 1e-9)
    return np.tensordot(masks, windows, ((1, 2), (1, 2))) / contrast


def compute_reference_passes(cascade, windows):
    """Return a (stages, windows) mask."""
    takes_first = compute_reference_features(cascade, windows) < cascade.thresholds[:, None]

    def evaluate_node(node):
        branches = zip(cascade.children[node], cascade.leaves[node], strict=True)
        return np.where(
            takes_first[node],
            *(evaluate_node(node + offset) if offset else value for offset, value in branches),
        )

    stages = np.split(np.arange(len(takes_first)), np.cumsum(cascade.stage_sizes)[:-1])
    sums = [
        sum(evaluate_node(node) for node in nodes if cascade.find_roots()[node]) for nodes in stages
    ]
    return np.array(sums) >= cascade.stage_thresholds[:, None] - 1e-5
