"""Draws what a keypoint model detects: a skeleton for each label, with the paths of its hands."""

from itertools import pairwise

import cv2
import numpy as np

from depthsign.detect.drawing import Canvas, build_contact_sheet
from depthsign.detect.errors import InputError
from depthsign.detect.gestures.coordinates import HANDS, NECK, Array, rotate_about_vertical
from depthsign.detect.model import Model
from depthsign.detect.person import KEYPOINT_INDEX, SKELETON_EDGES

_TILE_SIZE_PX, _PIXELS_PER_METRE, _NECK_PIXEL = (240, 260), 125, (120, 85)
_MINIMUM_PATH_M = 0.1


def encode_example(coordinates: Array) -> Array:
    """Convert (samples, 17, 3) body coordinates to the float16 array that a model stores."""
    example = coordinates.astype(np.float16)
    example[:, NECK] = 0
    return example


def draw_templates(model: Model) -> Canvas:
    """Draw each label's example as the performer would see it in a mirror.

    Args:
        model: A model of kind "keypoints".

    Returns:
        A BGR image with one captioned tile for each label.

    Raises:
        InputError: An example is missing or has the wrong shape.
    """
    tiles = []
    for index, template in enumerate(model.meta["templates"]):
        example = model.arrays.get(f"example.{index}", np.empty(0))
        if example.shape[1:] != (17, 3) or not example.size or not (abs(example) < 5).all():
            raise InputError(f"{model.name}: array example.{index} is damaged; train it again")
        tiles.append((_draw_example(example.astype(np.float32)), template["label"]))
    return build_contact_sheet(tiles, 5)


def _draw_example(example: Array) -> Canvas:
    tile = np.full((*_TILE_SIZE_PX[::-1], 3), 24, np.uint8)
    extents_m = np.ptp(example[:, HANDS], axis=0).max(axis=0)
    if extents_m.argmax() == 2 and extents_m[2] > _MINIMUM_PATH_M:  # invisible from the front
        example = rotate_about_vertical(example, -1.1)
    pixels = np.rint(_NECK_PIXEL - example[..., :2] * _PIXELS_PER_METRE).astype(int)
    pose = pixels[example[:, HANDS, 1].max(axis=1).argmax()].tolist()
    for start, end in SKELETON_EDGES:
        points = pose[KEYPOINT_INDEX[start]], pose[KEYPOINT_INDEX[end]]
        cv2.line(tile, *points, (190, 190, 190), 3, cv2.LINE_AA)
    cv2.circle(tile, pose[KEYPOINT_INDEX["head"]], 12, (190, 190, 190), cv2.FILLED, cv2.LINE_AA)
    for row in HANDS:
        if np.ptp(example[:, row], axis=0).max() < _MINIMUM_PATH_M:
            continue
        path = pixels[:, row].tolist()
        for index, (start, end) in enumerate(pairwise(path)):
            colour = (30, 110 + 130 * index // len(path), 255)  # from orange to yellow over time
            cv2.line(tile, start, end, colour, 2, cv2.LINE_AA)
        distances_px = np.linalg.norm(pixels[:, row] - path[-1], axis=1)
        tail = path[np.flatnonzero(distances_px >= min(8, distances_px.max()))[-1]]
        tip_fraction = 10 / max(np.hypot(*np.subtract(path[-1], tail)), 10)
        cv2.arrowedLine(
            tile, tail, path[-1], (30, 240, 255), 2, cv2.LINE_AA, tipLength=tip_fraction
        )
    return tile
