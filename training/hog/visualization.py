"""Draws a HOG model's templates."""

import math

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import SIGNED_BINS, UNSIGNED_BINS
from depthsign.detect.hog.model import unpack_hog_model
from depthsign.detect.model import Model

GLYPH_PX = 33


def draw_templates(model: Model) -> NDArray[np.uint8]:
    """Return a grey image of the templates side by side; a brighter edge has more weight."""
    templates = unpack_hog_model(model).templates
    weights = templates.weights[np.argsort(templates.rolls)]
    by_orientation = weights[..., : SIGNED_BINS + UNSIGNED_BINS].reshape(
        *weights.shape[:3], 3, UNSIGNED_BINS
    )
    # An edge excites its unsigned channel and one of the two signed ones.
    strengths = by_orientation[..., :2, :].max(3) + by_orientation[..., 2, :]
    strengths = np.pad(strengths.clip(0), ((0, 0), (0, 0), (0, 1), (0, 0)))
    glyphs = (strengths[..., None, None] * _draw_strokes()).max(3)
    image = glyphs.transpose(1, 3, 0, 2, 4).reshape(weights.shape[1] * GLYPH_PX, -1)[:, :-GLYPH_PX]
    return (image * (255 / max(image.max(), 1e-9))).astype(np.uint8)


def _draw_strokes() -> NDArray[np.float64]:
    """Return one glyph for each orientation, perpendicular to its gradient."""
    y, x = np.mgrid[:GLYPH_PX, :GLYPH_PX] - GLYPH_PX // 2
    angles = np.arange(UNSIGNED_BINS)[:, None, None] * math.pi / UNSIGNED_BINS
    distance_px = abs(x * np.cos(angles) + y * np.sin(angles))
    return (1.5 - distance_px).clip(0, 1) * (np.hypot(x, y) < GLYPH_PX / 2 - 1)
