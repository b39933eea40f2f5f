"""The circle check: a Hough transform for a board's rings, in the frame that its spokes define.

The spokes fix the centre and the foreshortening, so the rings are circles there, apart from
perspective: a ring of radius r appears at r / (1 + r * tilt · direction). That leaves three
unknowns where an ellipse has five, and lets the treble and the double ring vote together.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.dartboard.spoke_kernel import FLANK_DIRECTIONS, SPOKE_COUNT
from depthsign.detect.dartboard.spokes import (
    MIN_CONTRAST,
    SPOKE_DIRECTIONS,
    SpokeModel,
    estimate_sector_contrast,
    measure_spoke_edges,
)
from depthsign.detect.detection import Box
from depthsign.detect.photo import GrayImage

LOG_RADIUS_STEP = 0.025
RADII = np.exp(np.arange(np.log(0.15), np.log(4.5), LOG_RADIUS_STEP))
"""The radii at which each sector is sampled, in units of the fan's radius."""
TILTS = (
    np.array([(x, y) for x in range(-4, 5) for y in range(-4, 5) if x * x + y * y <= 17]) * 0.055
)
TREBLE_RADIUS = 0.61
"""The middle of the treble ring, where the inside of the double ring has radius 1."""
DOUBLE_RADIUS = 1.06
"""The outside of the double ring."""


@dataclass(frozen=True)
class Rings:
    """The best-fitting double and treble rings."""

    fan: SpokeModel
    """Scaled so that the inside of the double ring has radius 1."""
    tilt: NDArray[np.float64]
    agreement: float
    """0 to 1: how clearly both the double and the treble ring interrupt the sectors."""
    treble_contrast: float
    """The median range of a sector near the treble ring, as a fraction of the contrast."""
    votes: NDArray[np.float32]
    """The Hough space, tilts by radii."""

    def compute_outline(self, radius: float = DOUBLE_RADIUS) -> NDArray[np.float64]:
        """Return (count, 2) pixel positions on the ring of this `radius`."""
        radii = radius / (1 + radius * FLANK_DIRECTIONS @ self.tilt)
        return self.fan.compute_points(FLANK_DIRECTIONS, radii[:, None])[:, 0]

    def compute_box(self) -> Box:
        """Return the bounding box of the double ring, in pixels."""
        return _compute_bounding_box(self.compute_outline())


def find_rings(pixels: GrayImage, fan: SpokeModel) -> Rings:
    """Find the radius at which the sectors end, and how clearly a treble ring interrupts them.

    Args:
        pixels: The image.
        fan: The fitted spokes.

    Returns:
        The best fit.
    """
    contrast, visibility, sectors, cumulative_gains = _measure_alternation(pixels, fan)
    width = 2 * round(max(1.0, 0.4 / fan.radius_px / LOG_RADIUS_STEP)) + 1
    before, after = (
        _average_radially(sectors, width + 1, shift) for shift in (-width // 2 - 1, width // 2 + 1)
    )
    ends = visibility * (before - after)
    neighbours = np.minimum(
        _average_radially(sectors, 3, -width - 2), _average_radially(sectors, 3, width + 2)
    )
    gaps = cv2.dilate(
        visibility * (neighbours - _average_radially(sectors, 2, 0)), np.ones((1, 3), np.uint8)
    )

    doubles, trebles = _compute_ring_indices()
    double_votes = (cumulative_gains + 0.12 * ends).ravel()[doubles].sum(axis=0)
    treble_votes = gaps.ravel()[trebles].sum(axis=0)
    votes = double_votes + 0.12 * treble_votes - 6 * (TILTS**2).sum(axis=1)[:, None]
    tilt, radius = np.unravel_index(votes.argmax(), votes.shape)
    end_votes = ends.ravel()[doubles[:, tilt, radius]].sum()
    agreement = min(end_votes, treble_votes[tilt, radius]) / max(visibility.sum(), 1)
    scaled = SpokeModel(fan.centre, fan.matrix * RADII[RADII > 0.55][radius])
    # Wires alone may mark a ring, so here any change along the sectors counts.
    near_treble = fan.sample_image(pixels, FLANK_DIRECTIONS[::2], RADII).ravel()[
        trebles[:, tilt, max(radius - 6, 0) : radius + 7]
    ]
    treble = (
        np.median(np.ptp(near_treble, axis=1)[visibility[:, 0] >= np.median(visibility)]) / contrast
    )
    return Rings(scaled, TILTS[tilt], float(agreement), float(treble), votes)


def compute_spokes_box(pixels: GrayImage, fan: SpokeModel) -> Box:
    """Return the bounding box of the spokes in `pixels`, for use without the circle check."""
    gains = _measure_alternation(pixels, fan)[3].sum(axis=0)
    radius = max(RADII[gains.argmax()], 0.55)
    return _compute_bounding_box(
        fan.compute_points(FLANK_DIRECTIONS, np.array([DOUBLE_RADIUS * radius]))[:, 0]
    )


def _compute_bounding_box(points: NDArray[np.float64]) -> Box:
    (left, top), (right, bottom) = points.min(0), points.max(0)
    return left + 0.5, top + 0.5, right - left, bottom - top


def _measure_alternation(
    pixels: GrayImage, fan: SpokeModel
) -> tuple[float, NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the sectors' contrast, each spoke's visibility, and two (SPOKE_COUNT, RADII) arrays.

    They hold the spoke's strength at each radius, and the score for its ending there.
    """
    steps, sector_steps = measure_spoke_edges(pixels, fan, RADII)
    contrast = max(estimate_sector_contrast(steps[:, (RADII > 0.35) & (RADII < 1)]), MIN_CONTRAST)
    # Each spoke is normalized by its own contrast, which a shadow may have lowered.
    spoke_contrast = np.sort(steps[:, (RADII > 0.35) & (RADII < 1)], axis=1)[:, -12, None]
    visibility = np.clip(2 * spoke_contrast / contrast - 0.3, 0, 1)
    sectors = np.clip(
        (steps - 0.5 * sector_steps) / np.clip(spoke_contrast, 0.4 * contrast, None), 0, 1
    )
    # A radius is rewarded for the sectors that it encloses, and penalized for anything else.
    cumulative_gains = (
        np.cumsum(visibility * (sectors - 0.3) * (RADII > 0.4), axis=1) * LOG_RADIUS_STEP
    )
    return contrast, visibility, sectors, cumulative_gains


def _average_radially(values: NDArray[Any], width: int, shift: int) -> NDArray[Any]:
    """Return the mean of `width` samples of each spoke, `shift` samples further out."""
    columns = np.clip(np.arange(values.shape[1]) + shift, 0, values.shape[1] - 1)
    return np.asarray(cv2.blur(values, (width, 1)))[:, columns]


@cache
def _compute_ring_indices() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return (SPOKE_COUNT, tilts, radii) sample indices of the double and the treble ring."""
    perspective, radii = (
        (SPOKE_DIRECTIONS @ TILTS.T)[..., None],
        RADII[(RADII > 0.55) & (RADII < 3.4)],
    )
    cells = []
    for ring in (1, TREBLE_RADIUS):
        indices = np.rint(
            np.log(radii * ring / (1 + ring * perspective) / RADII[0]) / LOG_RADIUS_STEP
        ).astype(np.intp)
        cells.append(
            indices.clip(0, len(RADII) - 1) + len(RADII) * np.arange(SPOKE_COUNT)[:, None, None]
        )
    return cells[0], cells[1]
