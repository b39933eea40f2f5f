"""Draws dartboards of many designs, and round distractors that resemble them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.photo import GrayImage

SIDE_PX = 512
RADIUS_PX = 180
"""A drawing is square and centred, and the outside of the double ring has this radius."""
NUMBERS = (20, 1, 18, 4, 13, 6, 10, 15, 2, 17, 3, 19, 7, 16, 8, 11, 14, 9, 12, 5)
TEMPLATE_RING = 0.588
"""The double ring's radius in the course's dart.bmp, as a fraction of that image's width."""
DISTRACTOR_KINDS = ("wheel", "clock", "target", "star", "fan", "chequers")

_Y, _X = (np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32) - (SIDE_PX - 1) / 2) / RADIUS_PX
_RADIUS, _TURNS = np.hypot(_X, _Y), np.arctan2(_X, -_Y) / np.float32(2 * np.pi) % 1


def draw_board(rng: np.random.Generator, template: GrayImage | None = None) -> GrayImage:
    """Draw a bristle, paper or electronic board.

    Args:
        rng: The random generator.
        template: A frontal image like dart.bmp, which covers the centre of a bristle board.

    Returns:
        uint8 (SIDE_PX, SIDE_PX, 2): grey level and opacity.
    """
    style = "bristle" if template is not None else rng.choice(["bristle", "paper", "electronic"])
    dark, light = rng.uniform(5, 70), rng.uniform(150, 250)
    reds, width, treble = (rng.uniform(70, 135), rng.uniform(55, 115)), 0.05, 0.63
    wire, wire_width, surround = rng.uniform(90, 240), rng.uniform(0.001, 0.005), dark
    if style != "bristle":
        width, treble = rng.uniform(0.05, 0.12), rng.uniform(0.53, 0.68)
        light = dark + rng.uniform(45, 180)
        if rng.random() < 0.5:
            reds = (light, dark) if rng.random() < 0.6 else tuple(rng.uniform(30, 220, 2))
        if rng.random() < 0.25:
            surround = rng.uniform(0, 255)
    if style == "electronic":
        wire, wire_width = rng.uniform(0, 255), rng.uniform(0.004, 0.012)
    odd = np.floor(_TURNS * 20 + 0.5) % 2 == (style == "bristle" or rng.random() < 0.7)
    levels = np.where(odd, np.float32(light), np.float32(dark))
    bull = rng.uniform(0.09, 0.09 + width / 2)
    rings = (1 - width < _RADIUS) | (abs(_RADIUS - treble + width / 2) < width / 2)
    levels[rings] = np.where(odd[rings], reds[1], reds[0])
    levels[bull > _RADIUS], levels[0.42 * bull > _RADIUS] = reds[1], reds[0]
    levels[_RADIUS > 1] = surround
    wires = _draw_spokes(20, 0.5, wire_width) & (bull < _RADIUS) & (_RADIUS < 1.02)
    for radius in (bull, treble - width, treble, 1 - width, 1):
        wires |= abs(_RADIUS - radius) < wire_width
    levels[wires] = wire
    pixels, rim = levels.astype(np.uint8), rng.uniform(1.2, 1.4)
    _draw_numbers(pixels, NUMBERS, (1 + rim) / 2, (surround + rng.uniform(110, 170)) % 256)
    if template is not None:
        side = 2 * round(RADIUS_PX / TEMPLATE_RING / 2)
        middle = (slice((SIDE_PX - side) // 2, (SIDE_PX + side) // 2),) * 2
        resized = cv2.resize(template, (side, side), interpolation=cv2.INTER_AREA)
        pixels[middle] = np.where(_RADIUS[middle] < 1.02, resized, pixels[middle])
    return _add_wear(pixels, rim > _RADIUS, rng)


def draw_distractor(rng: np.random.Generator, kind: str) -> GrayImage:
    """Draw one of DISTRACTOR_KINDS, in the format that `draw_board` returns."""
    background, foreground = rng.permutation([rng.uniform(5, 90), rng.uniform(150, 250)])
    inside: NDArray[Any] = _RADIUS < 1.1
    rim = rng.uniform(0.8, 1.03) < _RADIUS
    if kind == "wheel":
        count = int(rng.choice([5, 6, 8, 10, 12, 16, 18, 20, 24, 32, 36]))
        mask = _draw_spokes(count, 0, rng.uniform(0.05, 0.5) / count) | rim | (_RADIUS < 0.15)
        inside &= mask | (rng.random() < 0.5)
    elif kind == "clock":
        mask = (_draw_spokes(12, 0, 0.02) | _draw_spokes(60, 0, 0.006)) & (_RADIUS > 0.85) | (
            _RADIUS > 1
        )
        for length in (0.5, 0.8):
            mask |= _draw_spokes(1, rng.random(), 0.025) & (length > _RADIUS)
    elif kind == "target":
        mask = (_RADIUS * rng.uniform(2, 6) % 1 < 0.5) ^ _draw_spokes(
            int(rng.choice([4, 8])), 0, 0.008
        )
    elif kind == "star":
        points = _TURNS * rng.choice([4, 5, 6, 8, 12, 16]) % 1
        inside = 1.1 / (1 + rng.uniform(2, 6) * np.minimum(points, 1 - points)) > _RADIUS
        mask = (points < 0.5) | (rng.random() < 0.4)
    elif kind == "fan":
        mask = _TURNS * rng.choice([3, 4, 6, 7, 8, 9, 10, 12, 14, 16, 18, 24]) % 1 < 0.5
        inside |= rng.random() < 0.3
    else:
        cells = rng.uniform(1, 5)
        mask, inside = (_X * cells % 1 < 0.5) ^ (_Y * cells % 1 < 0.5), np.ones_like(inside)
    pixels = np.where(mask, float(foreground), float(background)).astype(np.uint8)
    if kind == "clock":
        _draw_numbers(pixels, (12, *range(1, 12)), 0.7, foreground)
    return _add_wear(pixels, inside, rng)


def _draw_spokes(count: int, phase: float, half_width: float) -> NDArray[np.bool_]:
    off_turns = abs((_TURNS * count + phase + 0.5) % 1 - 0.5) / count
    return np.asarray(off_turns * 2 * np.pi * _RADIUS < half_width)


def _draw_numbers(pixels: GrayImage, numbers: tuple[int, ...], radius: float, level: float) -> None:
    for index, number in enumerate(numbers):
        angle, text = 2 * np.pi * index / len(numbers), str(number)
        x = SIDE_PX / 2 + radius * RADIUS_PX * np.sin(angle) - 8 * len(text)
        y = SIDE_PX / 2 - radius * RADIUS_PX * np.cos(angle) + 9
        cv2.putText(pixels, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (level,), 2)


def _add_wear(pixels: GrayImage, inside: NDArray[np.bool_], rng: np.random.Generator) -> GrayImage:
    levels = pixels.astype(np.float32)
    for cells in (8, 40, 160):
        stains = rng.standard_normal((cells, cells), np.float32) * 16 * rng.random() ** 2
        levels += cv2.resize(stains, (SIDE_PX, SIDE_PX))
    return np.dstack([levels.clip(0, 255), 255 * inside]).astype(np.uint8)
