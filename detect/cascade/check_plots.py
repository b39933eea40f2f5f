"""Diagnostic images of the Hough checks, for `--draw-checks`."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.cascade.scanner import CascadeScanner
from depthsign.detect.dartboard import spoke_kernel
from depthsign.detect.dartboard.rings import DOUBLE_RADIUS, TREBLE_RADIUS
from depthsign.detect.dartboard.spokes import EDGE_RADIUS, SPOKE_DIRECTIONS
from depthsign.detect.dartboard.verifier import CheckResult, ImagePyramid
from depthsign.detect.drawing import (
    GREEN,
    RED,
    Canvas,
    build_contact_sheet,
    create_canvas,
    crop_tile,
    draw_boxes,
)
from depthsign.detect.photo import convert_to_grayscale
from depthsign.detect.tuning import Tuning

SIDE_PX = 240
MAX_ROWS = 8
MIN_SHOWN_SCORE = 0.3
"""Rejected boxes are drawn too, down to this score."""


def draw_check_sheet(scanner: CascadeScanner, image: Any, tuning: Tuning) -> Canvas | None:
    """Draw one row for each of the best boxes.

    A row shows the proposal, its edges, three Hough spaces, and the fitted lines and circles.

    Args:
        scanner: The cascade.
        image: A grey or BGR photo.
        tuning: The user's settings.

    Returns:
        A BGR image, or None if the checks are off or no box reaches MIN_SHOWN_SCORE.
    """
    pixels, settings = convert_to_grayscale(image), scanner.search.apply_tuning(tuning)
    if settings.checks == "none":
        return None
    pyramid, tiles = ImagePyramid(pixels), []
    for result in scanner.verify_proposals(pixels, settings)[:MAX_ROWS]:
        if result.score >= MIN_SHOWN_SCORE:
            outlined = draw_boxes(image, [(result.proposal, "", RED)])
            tiles.append((crop_tile(outlined, result.proposal, SIDE_PX), "the cascade's box"))
            tiles += [*_draw_hough_spaces(pyramid, result), _draw_fitted_board(pyramid, result)]
    return build_contact_sheet(tiles) if tiles else None


def _draw_hough_spaces(pyramid: ImagePyramid, result: CheckResult) -> list[tuple[Canvas, str]]:
    pixels, _, (x, y, radius) = pyramid.select_level(result.proposal)
    points = spoke_kernel.find_edge_points(pixels, x, y, EDGE_RADIUS * radius)
    half_side = int(EDGE_RADIUS * radius) + 2
    edges = np.zeros((2 * half_side + 1,) * 2)
    edges[(points[:, 1] + half_side).astype(int), (points[:, 0] + half_side).astype(int)] = points[
        :, 4
    ]
    centres = spoke_kernel.accumulate_centre_votes(points, radius)
    directions = spoke_kernel.accumulate_direction_votes(
        points, *spoke_kernel.find_intersection(points, centres)
    )
    circles = result.rings.votes.clip(0) if result.rings else np.zeros((1, 1))
    return [
        (_draw_heat_map(edges), "edges"),
        (_draw_heat_map(centres), "Hough: where lines meet\nx horizontal, y vertical"),
        (_draw_heat_map(directions[None]), "Hough: lines through that point\n0 to 180 degrees"),
        (
            _draw_heat_map(circles),
            "Hough: circles\n" + ("radius by tilt" if result.rings else "not run"),
        ),
    ]


def _draw_fitted_board(pyramid: ImagePyramid, result: CheckResult) -> tuple[Canvas, str]:
    fan = result.fan
    zoom = SIDE_PX / 3 / np.linalg.norm(fan.matrix, 2)
    shift = SIDE_PX / 2 - zoom * fan.centre
    warp = np.column_stack([zoom * np.eye(2), shift])
    canvas = create_canvas(
        cv2.warpAffine(pyramid.select_level(result.proposal)[0], warp, (SIDE_PX, SIDE_PX))
    )
    spokes = fan.compute_points(SPOKE_DIRECTIONS, np.array([0.1, 1]))
    rings = (
        [result.rings.compute_outline(radius) for radius in (TREBLE_RADIUS, DOUBLE_RADIUS)]
        if result.rings
        else []
    )
    for paths, colour in ((spokes[~result.lines], RED), ([*spokes[result.lines], *rings], GREEN)):
        polylines = [np.rint(zoom * path + shift).astype(np.int32) for path in paths]
        cv2.polylines(canvas, polylines, True, colour, 1, cv2.LINE_AA)
    return canvas, f"{result.lines.sum()} lines\nscore {result.score:.2f}"


def _draw_heat_map(values: NDArray[Any]) -> Canvas:
    levels = (255 * (values - values.min()) / max(np.ptp(values), 1e-9)).astype(np.uint8)
    square = cv2.resize(levels, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.applyColorMap(square, cv2.COLORMAP_INFERNO))
