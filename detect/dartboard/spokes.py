"""The line check: whether a dartboard's 20 spokes, of alternating polarity, meet at a point."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.dartboard import spoke_kernel
from depthsign.detect.dartboard.spoke_kernel import DIRECTION_BINS, FLANK_DIRECTIONS, SPOKE_COUNT
from depthsign.detect.photo import GrayImage

MAX_AXIS_RATIO = 2.9
"""The most oblique view that is tried, as the ratio of the ellipse's axes."""
MIN_MATCH = 0.18
"""A fan is fitted only where this fraction of the edges votes for twenty alternating spokes."""
RESOLVED_PX = 6.0
"""Nearer the centre than this, a sector is under two pixels wide."""
MIN_CONTRAST = 5.0
EDGE_RADIUS = 1.1
"""Edges are taken from a disc of this many radii of the box."""
SIGNS = np.resize([1, -1], SPOKE_COUNT)[:, None]
_ANGLES = np.arange(SPOKE_COUNT) * 2 * np.pi / SPOKE_COUNT
SPOKE_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)


@dataclass(frozen=True)
class SpokeModel:
    """A board's centre, and the matrix that maps board coordinates to offsets in pixels.

    Spoke k lies at k times 18° in board coordinates, and the image brightens across even ones.
    """

    centre: NDArray[np.float64]
    matrix: NDArray[np.float64]

    @property
    def radius_px(self) -> float:
        """The mean radius of the unit circle."""
        (a, b), (c, d) = self.matrix
        return float(abs(a * d - b * c) ** 0.5)

    def compute_points(self, directions: NDArray[Any], radii: NDArray[Any]) -> NDArray[np.float64]:
        """Return the (directions, radii, 2) pixel at each radius along each unit direction."""
        return self.centre + (directions @ self.matrix.T)[:, None] * radii[..., None]

    def sample_image(
        self, pixels: GrayImage, directions: NDArray[Any], radii: NDArray[Any]
    ) -> NDArray[Any]:
        """Return the grey level at each point of `compute_points`, replicating the border."""
        points = self.compute_points(directions, radii).astype(np.float32)
        levels = cv2.remap(pixels, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return levels.astype(np.float32)


def find_fan(pixels: GrayImage, x: float, y: float, radius_px: float) -> SpokeModel | None:
    """Find the best fan near a point.

    Args:
        pixels: The image.
        x: The column of the proposal's centre.
        y: The row of the proposal's centre.
        radius_px: The fan's mean radius.

    Returns:
        The fan, or None if the edges there do not suggest one.
    """
    points = spoke_kernel.find_edge_points(pixels, x, y, EDGE_RADIUS * radius_px)
    dx, dy = spoke_kernel.find_intersection(
        points, spoke_kernel.accumulate_centre_votes(points, radius_px)
    )
    stretches, patterns = _compute_views()
    view, match, phase = spoke_kernel.select_best_view(
        spoke_kernel.accumulate_direction_votes(points, dx, dy), patterns
    )
    if match < MIN_MATCH:
        return None
    cos, sin = np.cos(phase / (SPOKE_COUNT / 2)), np.sin(phase / (SPOKE_COUNT / 2))
    matrix = radius_px * stretches[view] @ [[cos, -sin], [sin, cos]]
    return refine_fan(pixels, SpokeModel(np.array([x + dx, y + dy]), matrix))


def refine_fan(pixels: GrayImage, fan: SpokeModel) -> SpokeModel:
    """Return `fan` fitted to the edges of `pixels` within its radius."""
    parameters, radii = np.concatenate([fan.centre, fan.matrix.ravel()]), _compute_sample_radii(fan)
    steps = np.diff(fan.sample_image(pixels, FLANK_DIRECTIONS, radii), axis=0)[::2]
    spoke_kernel.fit_fan(pixels, parameters, radii[0], max(float(abs(steps).mean()), MIN_CONTRAST))
    return SpokeModel(parameters[:2], parameters[2:].reshape(2, 2))


def measure_spoke_edges(
    pixels: GrayImage, fan: SpokeModel, radii: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Measure the changes in grey level around a fan.

    Args:
        pixels: The image.
        fan: The fan.
        radii: Where to sample, in units of the fan's radius.

    Returns:
        Two (SPOKE_COUNT, radii) arrays: the step across each spoke, positive if it has a board's
        polarity, and the larger of the changes within the two adjacent sectors.
    """
    levels = fan.sample_image(pixels, FLANK_DIRECTIONS, radii)
    sector_steps = abs(levels[::2] - np.roll(levels[1::2], 1, axis=0))
    return (levels[1::2] - levels[::2]) * SIGNS, np.maximum(
        sector_steps, np.roll(sector_steps, -1, axis=0)
    )


def compute_spoke_votes(pixels: GrayImage, fan: SpokeModel) -> NDArray[np.float64]:
    """Score each spoke of a fan.

    Args:
        pixels: The image.
        fan: The fan.

    Returns:
        (SPOKE_COUNT,): the fraction of each spoke that lies on an edge of the right polarity. It
        is 0 for an occluded spoke, and negative for an inverted one, as in a fan of 16 or 24.
    """
    steps, sector_steps = measure_spoke_edges(pixels, fan, _compute_sample_radii(fan))
    min_step = np.maximum(
        1.3 * sector_steps, max(0.25 * estimate_sector_contrast(steps), MIN_CONTRAST)
    )
    correct, inverted = (steps > min_step).mean(axis=1), (steps < -min_step).mean(axis=1)
    return np.where(correct > 2 * inverted, correct, correct - inverted)  # A ring may swap colours.


def estimate_sector_contrast(steps: NDArray[Any]) -> float:
    """Return the upper quartile of `steps`: the contrast, even if half the spokes are occluded."""
    return float(np.partition(steps, 3 * steps.size // 4, axis=None)[3 * steps.size // 4])


def _compute_sample_radii(fan: SpokeModel) -> NDArray[np.float64]:
    inner = min(max(RESOLVED_PX / fan.radius_px, 0.25), 0.5)
    return inner + (1 - inner) / 23 * np.arange(24)


@cache
def _compute_views() -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Return the stretch matrices to try, and the pattern of direction votes for each."""
    stretches = []
    for log_ratio in np.arange(0, np.log(MAX_AXIS_RATIO), 0.09):
        # Enough axes that neighbouring views move no spoke by more than a sixth of a sector.
        for axis in np.linspace(0, np.pi, int(65 * np.sinh(log_ratio)) + 1, endpoint=False):
            rotation = np.array([[np.cos(axis), -np.sin(axis)], [np.sin(axis), np.cos(axis)]])
            stretches.append(
                rotation @ np.diag(np.exp([log_ratio / 2, -log_ratio / 2])) @ rotation.T
            )
    angles = np.arange(DIRECTION_BINS) * np.pi / DIRECTION_BINS
    u, v = (np.linalg.inv(stretches) @ [np.cos(angles), np.sin(angles)]).transpose(1, 2, 0)
    phases = SPOKE_COUNT / 2 * np.arctan2(v, u)
    return np.array(stretches), np.array([np.cos(phases), np.sin(phases)], np.float32, order="C")
