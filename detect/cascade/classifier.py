"""A Haar cascade as arrays, validated once so that the kernels need no bounds checks."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.model import Model

MAX_WINDOW_PX = 256
"""A window's sum of squared pixels must fit in 32 bits."""
MAX_NODES = 100_000


@dataclass(frozen=True)
class Cascade:
    """Stages of boosted trees. The arrays have a row for each node; a tree's nodes are adjacent.

    A node sums its weighted rectangles, divides by the window's contrast (inner area times
    standard deviation), and takes its first branch if the result is under its threshold. A window
    passes a stage if the sum of the leaves that it reaches is at least the stage's threshold.
    The field names are the keys in a model file.
    """

    window: NDArray[np.int64]
    """Width and height in pixels."""
    rects: NDArray[np.int64]
    """(nodes, 3, 4): x, y, width and height. An unused rectangle has weight 0."""
    weights: NDArray[np.float32]
    tilted: NDArray[np.bool_]
    """Whether the node's rectangles are rotated 45° clockwise about their x, y."""
    thresholds: NDArray[np.float32]
    children: NDArray[np.int64]
    """(nodes, 2): the row offset of each branch's node, or 0 for a leaf."""
    leaves: NDArray[np.float32]
    stage_sizes: NDArray[np.int64]
    """The number of nodes in each stage."""
    stage_thresholds: NDArray[np.float32]

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Return the cascade stored in `model`, or raise an InputError that names the damage."""
        try:
            return cls.from_arrays(model.arrays)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{model.name}: damaged cascade ({error}); copy or train it again"
            ) from error

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        """Convert and validate a cascade.

        Args:
            arrays: An array-like for each field.

        Returns:
            The cascade.

        Raises:
            ValueError: A shape or value is invalid, so that a scan could read outside its window.
        """
        node_count, stage_count = len(arrays["thresholds"]), len(arrays["stage_sizes"])
        if node_count > MAX_NODES:
            raise ValueError(f"{node_count:,} nodes exceed the limit of {MAX_NODES:,}")
        layout = {
            "window": (np.int64, (2,)),
            "rects": (np.int64, (node_count, 3, 4)),
            "weights": (np.float32, (node_count, 3)),
            "tilted": (np.bool_, (node_count,)),
            "thresholds": (np.float32, (node_count,)),
            "children": (np.int64, (node_count, 2)),
            "leaves": (np.float32, (node_count, 2)),
            "stage_sizes": (np.int64, (stage_count,)),
            "stage_thresholds": (np.float32, (stage_count,)),
        }
        converted: dict[str, Any] = {}
        for name, (dtype, shape) in layout.items():
            values = np.asarray(arrays[name], float).reshape(shape)
            if not (abs(values) < (1e9 if dtype is np.int64 else 1e38)).all():
                raise ValueError(f"{name} has a value out of range: {abs(values).max():g}")
            converted[name] = values.astype(dtype)
        cascade = cls(**converted)
        cascade._validate()
        return cascade

    def pack_model(self, label: str, name: str = "model", **meta: Any) -> Model:
        """Wrap the cascade in a model.

        Args:
            label: The label of its detections.
            name: The model's name in messages.
            **meta: Further metadata.

        Returns:
            A model of kind "cascade".
        """
        aspect = float(self.window[0] / self.window[1])
        templates = [{"label": label, "shape": label, "aspect": aspect}]
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return Model("cascade", {"templates": templates, **meta}, arrays, name)

    def find_roots(self) -> NDArray[np.bool_]:
        """Return a (nodes,) mask of the nodes that start a tree."""
        roots = np.ones(len(self.children), bool)
        parents, branches = np.nonzero(self.children)
        roots[parents + self.children[parents, branches]] = False
        return roots

    def _validate(self) -> None:
        if not ((self.window >= 3) & (self.window <= MAX_WINDOW_PX)).all():
            raise ValueError(
                f"window must be 3 to {MAX_WINDOW_PX} pixels a side, got {self.window}"
            )
        if (self.stage_sizes < 1).any() or self.stage_sizes.sum() != len(self.rects):
            raise ValueError(
                f"stage_sizes must be positive and sum to {len(self.rects)}, "
                f"got minimum {self.stage_sizes.min(initial=1)} and sum {self.stage_sizes.sum()}"
            )
        points = compute_corners(self.rects, self.tilted)
        if (self.rects < 0).any() or (points < 0).any() or (points > self.window).any():
            raise ValueError(f"rects has a feature outside the window {self.window}")
        stage_ends = np.repeat(np.cumsum(self.stage_sizes), self.stage_sizes)
        targets = np.arange(len(self.children))[:, None] + self.children
        if (self.children < 0).any() or (targets >= stage_ends[:, None]).any():
            raise ValueError("children has an offset that is negative or leaves its stage")
        tree = np.cumsum(self.find_roots())
        linked = targets[self.children > 0]
        if (tree[targets] != tree[:, None]).any() or len(np.unique(linked)) < len(linked):
            raise ValueError("children does not link the nodes into trees")


def compute_corners(rects: NDArray[np.int64], tilted: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Compute the integral-image points a, b, c, d for which a rectangle's sum is a - b - c + d.

    Args:
        rects: (nodes, 3, 4), as in `Cascade`.
        tilted: (nodes,); whether the points lie in the tilted integral image.

    Returns:
        (nodes, 3, 4, 2): the x, y of the points, in window pixels.
    """
    x, y, width, height = np.moveaxis(rects, -1, 0)
    is_tilted = tilted[:, None]
    xs = np.stack([x, x + width, x - is_tilted * height, x + width - is_tilted * height], -1)
    ys = np.stack([y, y + is_tilted * width, y + height, y + height + is_tilted * width], -1)
    return np.stack([xs, ys], -1)
