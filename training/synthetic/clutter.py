"""Furniture and objects that a person finder could mistake for a body."""

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.skeleton import build_rotation
from depthsign.training.synthetic.room import Solid, create_solid, sample_furniture

type _Part = tuple[str, tuple[float, ...], tuple[float, ...]]
"""A solid's kind, half sizes and centre: x right, y up from the floor, z to the back."""


def sample_clutter(rng: Generator, floor_position: Array) -> list[Solid]:
    """Sample a chair, desk, lamp, coat stand, pile, pillar or any `sample_furniture`.

    Args:
        rng: The random generator.
        floor_position: (3,) level coordinates of the centre of its base, in metres.

    Returns:
        Its parts.
    """
    yaw = rng.uniform(-np.pi, np.pi)
    match int(rng.integers(10)):
        case 0 | 1:
            return sample_seat(rng, floor_position, yaw, rng.uniform(0.4, 0.55), rng.random() < 0.5)
        case 2:
            return sample_desk(rng, floor_position, yaw)
        case 3:
            parts = _sample_stand(rng)
        case 4:
            parts = _sample_pile(rng)
        case 5:
            half_sizes = tuple(rng.uniform((0.08, 0.3, 0.04), (0.5, 1.4, 0.3)))
            parts = [(_sample_kind(rng), half_sizes, (0, half_sizes[1], 0))]
        case _:
            return sample_furniture(rng, floor_position)
    return _place_parts(rng, parts, floor_position, yaw, 0.08)


def sample_seat(
    rng: Generator, floor_position: Array, yaw: float, height_m: float, is_draped: bool = False
) -> list[Solid]:
    """Sample a chair, an armchair or a sofa.

    Args:
        rng: The random generator.
        floor_position: (3,) level coordinates of the floor below the seat's centre, in metres.
        yaw: Radians; 0 faces the camera.
        height_m: The height of the seat's surface.
        is_draped: Whether a coat hangs over its back.

    Returns:
        Its parts.
    """
    is_padded = rng.random() < 0.35
    width = rng.uniform(0.3, 0.9) if is_padded else rng.uniform(0.18, 0.26)
    thickness, back = (height_m / 2 if is_padded else 0.025), rng.uniform(0.15, 0.4)
    parts: list[_Part] = [("box", (width, thickness, 0.22), (0, height_m - thickness, 0))]
    parts += [
        ("box", (0.015, height_m / 2, 0.015), (x, height_m / 2, z))
        for x in (-width, width)
        for z in (-0.2, 0.2)
    ]
    if is_padded or rng.random() < 0.6:
        kind = "box" if rng.random() < 0.6 else "ball"
        parts.append((kind, (width, back, 0.05), (0, height_m + back, 0.27)))
    else:
        rail = rng.uniform(0.015, 0.04)
        parts += [
            ("box", (width, rail, 0.012), (0, height_m + y * back, 0.24)) for y in (1, 1.5, 2)
        ]
        parts += [("box", (rail, back, 0.012), (x, height_m + back, 0.24)) for x in (-width, width)]
    if rng.random() < 0.4:
        parts += [
            ("box", (0.04, 0.03, 0.2), (x * (width + 0.05), height_m + 0.2, 0)) for x in (-1, 1)
        ]
    if rng.random() < 0.15:
        parts.append(("ball", (0.13, 0.08, 0.04), (0, height_m + 2 * back + 0.08, 0.28)))
    if is_draped:
        top = height_m + 2 * back
        parts.append(("ball", (0.26, 0.32, 0.1), (0, top - 0.24, 0.26)))
        parts += [("ball", (0.06, 0.3, 0.07), (x, top - 0.32, 0.24)) for x in (-0.24, 0.24)]
    return _place_parts(rng, parts, floor_position, yaw, 0.02)


def sample_desk(rng: Generator, floor_position: Array, yaw: float) -> list[Solid]:
    """Sample a desk or a counter with objects on it.

    Args:
        rng: The random generator.
        floor_position: (3,) level coordinates of the centre of its base, in metres.
        yaw: Radians about the vertical.

    Returns:
        Its parts.
    """
    width, top, depth = rng.uniform((0.4, 0.6, 0.25), (1.0, 0.85, 0.4))
    thickness = top / 2 if rng.random() < 0.3 else 0.02
    parts: list[_Part] = [("box", (width, thickness, depth), (0, top - thickness, 0))]
    parts += [
        ("box", (0.02, top / 2, 0.02), (x, top / 2, z))
        for x in (-width, width)
        for z in (-depth, depth)
    ]
    for _ in range(rng.integers(5)):
        half_sizes = tuple(rng.uniform(0.02, (0.25, 0.22, 0.12)))
        centre = (rng.uniform(-width, width), top + half_sizes[1], rng.uniform(-depth, depth))
        parts.append((_sample_kind(rng), half_sizes, centre))
    return _place_parts(rng, parts, floor_position, yaw, 0.0)


def _sample_stand(rng: Generator) -> list[_Part]:
    """A pole with a lamp, a fan or coats on it."""
    height = rng.uniform(0.9, 1.9)
    parts: list[_Part] = [("cylinder", (0.02, height / 2, 0.02), (0, height / 2, 0))]
    parts.append((_sample_kind(rng), tuple(rng.uniform(0.05, 0.2, 3)), (0, height, 0)))
    for _ in range(rng.integers(4)):
        half_sizes = tuple(rng.uniform((0.06, 0.25, 0.05), (0.25, 0.5, 0.14)))
        centre = rng.normal((0, height - half_sizes[1] - 0.1, 0), (0.1, 0.08, 0.08))
        parts.append((_sample_kind(rng), half_sizes, tuple(centre)))
    return parts


def _sample_pile(rng: Generator) -> list[_Part]:
    parts: list[_Part] = []
    top, limit = 0.0, rng.uniform(0.6, 1.9)
    while top < limit:
        half_sizes = tuple(rng.uniform(0.06, 0.3, 3))
        centre = (rng.normal(0, 0.1), top + half_sizes[1], rng.normal(0, 0.1))
        parts.append((_sample_kind(rng), half_sizes, centre))
        top += half_sizes[1] * rng.uniform(0.5, 2)
    return parts


def _sample_kind(rng: Generator) -> str:
    return ("box", "ball", "ball", "cylinder", "cone")[rng.integers(5)]


def _place_parts(
    rng: Generator, parts: list[_Part], floor_position: Array, yaw: float, tilt: float
) -> list[Solid]:
    """Convert parts to level coordinates, each tilted at random by about `tilt` radians."""
    to_level = build_rotation(0.0, yaw, 0.0)
    return [
        create_solid(
            kind,
            np.array(half_sizes),
            floor_position + to_level @ (x, -y, z),
            to_level @ build_rotation(np.pi + rng.normal(0, tilt), 0.0, rng.normal(0, tilt)),
        )
        for kind, half_sizes, (x, y, z) in parts
    ]
