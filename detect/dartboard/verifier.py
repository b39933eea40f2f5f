"""The Hough checks, which separate dartboards from a cascade's false positives."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.dartboard.rings import Rings, compute_spokes_box, find_rings
from depthsign.detect.dartboard.spoke_kernel import SPOKE_COUNT
from depthsign.detect.dartboard.spokes import SpokeModel, compute_spoke_votes, find_fan, refine_fan
from depthsign.detect.detection import Box
from depthsign.detect.errors import InputError
from depthsign.detect.photo import GrayImage

CHECKED_RADIUS_PX = 16
"""A box is checked after halving the image until its radius is under twice this."""
MIN_AGREEMENT = 0.15
"""A circle agrees when `Rings.agreement` reaches this."""
CIRCLE_DISCOUNT = 0.75
"""The factor on the vote threshold when a circle agrees."""
MIN_RADIUS_PX = 11
"""On a smaller fan so few pixels vote that foliage can pass."""
TREBLE_RESOLVED_PX = 25
MIN_TREBLE = 0.24
"""A fan of that radius or more with less of a treble ring than this is a wheel or a sunburst."""
REJECTING_THRESHOLD = 1.1
"""A vote threshold that rejects a box but still ranks it."""


@dataclass(frozen=True)
class CheckSettings:
    """Which checks to run, and their thresholds."""

    checks: str = "all"
    min_lines: int = 10
    line_votes: float = 0.7
    """The fraction of a spoke's length that must lie on an edge, so it scales with the box."""

    def __post_init__(self) -> None:
        if self.checks not in ("none", "lines", "all"):
            raise InputError(f"--checks must be none, lines or all, got {self.checks!r}")
        if not 1 <= self.min_lines <= SPOKE_COUNT:
            raise InputError(f"--min-lines must be 1 to {SPOKE_COUNT}, got {self.min_lines}")
        if not 0 < self.line_votes <= 1:
            raise InputError(
                f"--line-votes must be a fraction above 0 and at most 1, got {self.line_votes:g}"
            )


@dataclass(frozen=True)
class CheckResult:
    """The result for one box. `fan` and `rings` are in the image downscaled by `zoom`."""

    proposal: Box
    box: Box
    score: float
    zoom: int
    fan: SpokeModel
    lines: NDArray[np.bool_]
    """Which spokes have enough votes."""
    rings: Rings | None


class ImagePyramid:
    """An image at 1/2, 1/4 and so on of its size, with each level computed on demand."""

    def __init__(self, pixels: GrayImage) -> None:
        self._levels = [pixels]

    def select_level(self, box: Box) -> tuple[GrayImage, int, tuple[float, float, float]]:
        """Return the level for checking `box`, its zoom, and the box's centre and radius there."""
        x, y, width, height = box
        radius = math.sqrt(width * height) / 2
        level = max(int(math.log2(radius / CHECKED_RADIUS_PX)), 0)
        while len(self._levels) <= level:
            self._levels.append(np.asarray(cv2.pyrDown(self._levels[-1])))
        zoom = 1 << level
        circle = (x + width / 2 - 0.5) / zoom, (y + height / 2 - 0.5) / zoom, radius / zoom
        return self._levels[level], zoom, circle


def check_box(pyramid: ImagePyramid, proposal: Box, checks: CheckSettings) -> CheckResult | None:
    """Run the Hough checks on one box.

    Args:
        pyramid: The image.
        proposal: The cascade's box, in image pixels.
        checks: The settings.

    Returns:
        The result, whose score is at least 0.5 if the box passes; None if no fan is found.
    """
    pixels, zoom, circle = pyramid.select_level(proposal)
    if (fan := find_fan(pixels, *circle)) is None:
        return None
    box, threshold, rings = proposal, checks.line_votes, None
    votes = compute_spoke_votes(pixels, fan)
    is_promising = _find_deciding_vote(votes, checks.min_lines) > 0.5 * threshold
    if is_promising and checks.checks == "lines":
        box = _scale_box(compute_spokes_box(pixels, fan), zoom)
    elif is_promising:
        rings = find_rings(pixels, fan)
        # The box may have had the wrong size, so refit to the whole board.
        fan = refine_fan(pixels, SpokeModel(fan.centre, 0.92 * rings.fan.matrix))
        votes, rings = compute_spoke_votes(pixels, fan), find_rings(pixels, fan)
        box = _scale_box(rings.compute_box(), zoom)
        threshold = _adjust_threshold(rings, zoom * rings.fan.radius_px, threshold)
    margin = _find_deciding_vote(votes, checks.min_lines) - threshold
    # The other spokes only rank boxes: they cannot move one across the threshold.
    mean_support = (1 + votes.mean()) / 2
    margin = mean_support * (margin + 0.05) if margin >= 0 else (1 - mean_support / 2) * margin
    return CheckResult(
        proposal, box, 1 / (1 + math.exp(-8 * margin)), zoom, fan, votes >= threshold, rings
    )


def _scale_box(box: Box, zoom: int) -> Box:
    x, y, width, height = (zoom * value for value in box)
    return x - (zoom - 1) / 2, y - (zoom - 1) / 2, width, height


def _find_deciding_vote(votes: NDArray[np.float64], min_lines: int) -> float:
    """Return the vote of the weakest required spoke. Each inverted spoke requires one more."""
    rank = min_lines + int((votes < -0.4).sum())
    return float(np.sort(votes)[-rank]) if rank <= len(votes) else 0.0


def _adjust_threshold(rings: Rings, radius_px: float, threshold: float) -> float:
    if radius_px < MIN_RADIUS_PX:
        return REJECTING_THRESHOLD
    if rings.agreement >= MIN_AGREEMENT:
        return CIRCLE_DISCOUNT * threshold
    return (
        REJECTING_THRESHOLD
        if radius_px > TREBLE_RESOLVED_PX and rings.treble_contrast < MIN_TREBLE
        else threshold
    )
