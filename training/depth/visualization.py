"""An image of what a depth model's trees respond to."""

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.depth.template import Template, load_templates
from depthsign.detect.drawing import Canvas, build_contact_sheet
from depthsign.detect.model import Model

TILE_PX = 320
_NEAR_BGR, _FAR_BGR = (90, 200, 255), (230, 110, 30)


def draw_templates(model: Model) -> Canvas:
    """Draw each template's window: yellow where a nearer surface raises the score, else blue.

    Args:
        model: Of kind "depth".

    Returns:
        (height, width, 3) BGR, with the templates side by side above their labels and sizes.
    """
    tiles = []
    for template in load_templates(model):
        geometry = template.geometry
        window_m = np.array(geometry.window_m)
        width, height = np.maximum(window_m * TILE_PX / window_m.max(), 1).astype(int).tolist()
        weights = cv2.GaussianBlur(compute_nearness_weights(template), (0, 0), 0.8)
        weights = cv2.resize(weights, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
        strength = (abs(weights) / max(np.percentile(abs(weights), 98), 1e-9)).clip(0, 1)
        tile = np.zeros((TILE_PX, TILE_PX, 3), np.uint8)
        top, left = (TILE_PX - height) // 2, (TILE_PX - width) // 2
        colours = strength * np.where(weights > 0, _NEAR_BGR, _FAR_BGR)
        tile[top : top + height, left : left + width] = colours
        size = f"window {window_m[0]:.2f} x {window_m[1]:.2f} m"
        tiles.append(
            (tile, f"{geometry.label} ({geometry.shape}): {size}\nyellow: near; blue: far")
        )
    return build_contact_sheet(tiles)


def compute_nearness_weights(template: Template) -> NDArray[np.float64]:
    """Estimate how much a nearer reading at each probe raises the trees' score.

    A node branches right if its first probe is further than its second, so the mean difference
    between its right and left leaves is credited to the second probe and debited from the first.

    Returns:
        (grid, grid) weights in arbitrary units.
    """
    grid, trees = template.geometry.grid, template.trees
    weights = np.zeros(grid * grid + 1)
    means = trees.leaf_values.astype(float)
    while (node_count := means.shape[1] // 2) >= 1:
        left, right = means[:, ::2], means[:, 1::2]
        pairs = trees.probe_pairs[:, node_count - 1 : 2 * node_count - 1]
        gains = (right - left) / node_count  # A deeper node sees fewer windows.
        np.add.at(weights, pairs[..., 1], gains)
        np.subtract.at(weights, pairs[..., 0], gains)
        means = (left + right) / 2
    return weights[:-1].reshape(grid, grid)
