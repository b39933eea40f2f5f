"""Merges verified windows into one scored box for each object."""

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.suppression import suppress_overlaps

Floats = NDArray[np.float64]

MAX_COVERAGE = 0.6
VOTE_COUNT = 3
FLOOR_LOG_ODDS = -4.0
"""An object is usually proposed at several scales and rolls, and a false positive seldom is. So a
box gets the mean of its VOTE_COUNT best log odds; a missing or lower one counts as this value."""
TYPICAL_POSITIONS = 500
"""A box that fits into its image more often than this had more chances to be a false positive, and
is penalized. That keeps false positives about as rare in a large image as in a small one."""
PART_COVERAGE, PART_LOG_ODDS = 0.25, 3.0
"""A box that overlaps a better one by this fraction may be a part of that object, so its deficit
is increased, by up to these log odds."""
CONFIDENT_LOG_ODDS = 1.0
SIMILAR_AREA_RATIO = 1.8
SIMILAR_SIZE_WEIGHT = 0.4
"""Objects in one image tend to have similar sizes, as in a crowd. So a box gets a small bonus from
the other confident boxes whose area is within SIMILAR_AREA_RATIO of its own."""


def merge_windows(windows: Floats, log_odds: Floats, image_pixels: int) -> tuple[Floats, Floats]:
    """Merge overlapping windows by weighted voting.

    Args:
        windows: (count, 4): x, y, width and height in pixels.
        log_odds: (count,).
        image_pixels: The image's area.

    Returns:
        The (objects, 4) boxes, and their (objects,) log odds.
    """
    votes = np.logaddexp(0, log_odds - FLOOR_LOG_ODDS)  # A soft floor keeps the order.
    groups = suppress_overlaps(windows, votes, max_coverage=MAX_COVERAGE)
    # The index -1 pads the small groups, and gets no vote.
    padded_groups = [(group.tolist() + [-1] * VOTE_COUNT)[:VOTE_COUNT] for group in groups]
    members = np.array(padded_groups, np.intp).reshape(-1, VOTE_COUNT)
    weights = votes[members] * (members >= 0)
    totals = weights.sum(1)
    boxes = (weights[..., None] * windows[members]).sum(1) / totals[:, None]
    areas, means = boxes[:, 2] * boxes[:, 3], totals / VOTE_COUNT
    log_odds = means + np.log(-np.expm1(-means)) + FLOOR_LOG_ODDS  # The inverse of the floor.
    log_odds -= np.log(np.maximum(image_pixels / areas / TYPICAL_POSITIONS, 1)) / 2
    for best, *overlapping in suppress_overlaps(boxes, log_odds, max_coverage=PART_COVERAGE):
        for index in overlapping:
            log_odds[index] -= min(log_odds[best] - log_odds[index], PART_LOG_ODDS)
    is_confident = log_odds > CONFIDENT_LOG_ODDS
    start, end = np.searchsorted(
        np.sort(areas[is_confident]), [areas / SIMILAR_AREA_RATIO, areas * SIMILAR_AREA_RATIO]
    )
    return boxes, log_odds + SIMILAR_SIZE_WEIGHT * np.log1p(end - start - is_confident)
