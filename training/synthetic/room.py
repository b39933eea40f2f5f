"""Rooms and furniture, in level coordinates: x right, y down, z away from the camera."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.skeleton import build_rotation


class Solid(NamedTuple):
    """A triangle mesh: (count, 3) vertices in metres, and (count, 3) vertex indices."""

    vertices: Array
    triangles: Array


class Room(NamedTuple):
    """The static geometry of a scene."""

    planes: list[Array]
    """The floor and walls, each as the vector n of the plane equation n . point = 1."""
    solids: list[Solid]


def create_solid(
    kind: str, half_sizes: Array, centre: Array, rotation: Array | None = None
) -> Solid:
    """Create a scaled, rotated and translated primitive.

    Args:
        kind: "box", "ball", "cylinder" or "cone" (truncated, widest at -y).
        half_sizes: (3,) half extents in metres.
        centre: (3,) position in metres.
        rotation: (3, 3) matrix; None for no rotation.

    Returns:
        The mesh.
    """
    vertices, triangles = _build_unit_solid(kind)
    vertices = vertices * half_sizes
    return Solid((vertices if rotation is None else vertices @ rotation.T) + centre, triangles)


def sample_room(
    rng: Generator,
    back_position: Array,
    floor_y: float,
    wall_gap_m: float | None,
    furniture_count: int,
) -> Room:
    """Sample walls, a floor and furniture around a person.

    Args:
        rng: The random generator.
        back_position: (3,) a point on the person's back, in metres.
        floor_y: The floor's distance below the camera, in metres.
        wall_gap_m: The distance from `back_position` to the rear wall; 0.5 to 3 m if None.
        furniture_count: The number of pieces of furniture.

    Returns:
        The room.
    """
    gap_m = rng.uniform(0.5, 3) if wall_gap_m is None else wall_gap_m
    wall_normal = build_rotation(0.0, rng.normal(0, 0.3 if wall_gap_m is None else 0.06), 0.0)[:, 2]
    planes = [wall_normal / (wall_normal @ back_position + gap_m)]
    if floor_y > 0.1:
        planes.append(np.array([0, 1 / floor_y, 0]))
    if rng.random() < 0.4:
        side = rng.choice([-1, 1])
        planes.append(
            np.array([side / (max(side * back_position[0], 0) + rng.uniform(0.8, 2.5)), 0, 0])
        )
    solids = []
    for _ in range(furniture_count):
        lateral_m, behind_m = rng.normal(0, 1.3), rng.uniform(0.35, max(gap_m, 0.4))
        if abs(lateral_m) > 1.2:
            behind_m -= rng.uniform(0, 0.8)
        floor_position = np.array(
            [back_position[0] + lateral_m, floor_y, back_position[2] + behind_m]
        )
        solids += sample_furniture(rng, floor_position)
    return Room(planes, solids)


def sample_furniture(rng: Generator, floor_position: Array) -> list[Solid]:
    """Sample a cupboard, a plant, a stand with crossed legs, shelves or a table.

    Args:
        rng: The random generator.
        floor_position: (3,) the centre of its base, in metres.

    Returns:
        Its parts.
    """
    rotation = build_rotation(0.0, rng.normal(0, 0.3), 0.0)
    width, height, depth = rng.uniform((0.2, 0.5, 0.1), (0.6, 2.0, 0.25))

    def create_part(
        kind: str, half_sizes: tuple[float, ...], x: float, height_m: float, roll: float = 0.0
    ) -> Solid:
        part_rotation = rotation @ build_rotation(0.0, 0.0, roll)
        return create_solid(
            kind,
            np.array(half_sizes),
            floor_position + rotation @ (x, -height_m, rng.normal(0, 0.03)),
            part_rotation,
        )

    kind = rng.integers(5)
    if kind == 0:
        return [create_part("box", (width, height / 2, depth), 0, height / 2)]
    if kind == 1:
        return [
            create_part(
                "ball",
                tuple(rng.uniform(0.015, 0.2, 3)),
                *rng.normal((0, height, 0), (0.2, 0.25, 1)),
            )
            for _ in range(8)
        ]
    if kind == 2:
        leg_angle = rng.uniform(0.3, 1.1)
        return [
            create_part("box", (0.012, width, 0.012), 0, height / 2, roll)
            for roll in (leg_angle, -leg_angle)
        ]
    levels = np.arange(0.1, height, rng.uniform(0.25, 0.45)) if kind == 3 else [0.75]
    top = levels[-1]
    parts = [create_part("box", (0.02, top / 2, 0.02), x, top / 2) for x in (-width, width)]
    for level in levels:
        object_half_sizes = tuple(rng.uniform(0.03, 0.16, 3))
        parts.append(create_part("box", (width, 0.015, depth), 0, level))
        parts.append(
            create_part(
                str(rng.choice(["box", "ball"])),
                object_half_sizes,
                rng.uniform(-width, width),
                level + object_half_sizes[1],
            )
        )
    return parts


@cache
def _build_unit_solid(kind: str) -> Solid:
    if kind == "box":
        points = np.array([(x, y, z) for x in (-1.0, 1.0) for y in (-1, 1) for z in (-1, 1)])
    elif kind in ("cylinder", "cone"):
        angles = np.arange(12) * np.pi / 6
        rings = ((-1.0, 1.0), (1.0, 0.6 if kind == "cone" else 1.0))
        points = np.array([(r * np.cos(a), y, r * np.sin(a)) for y, r in rings for a in angles])
    else:
        heights, angles = np.linspace(-0.99, 0.99, 80), np.arange(80) * 2.39996
        radii = np.sqrt(1 - heights**2)
        points = np.c_[radii * np.cos(angles), heights, radii * np.sin(angles)]
    triangles = ConvexHull(points).simplices.astype(np.int32)
    is_inverted = np.linalg.det(points[triangles]) < 0
    triangles[is_inverted] = triangles[is_inverted, ::-1]
    return Solid(points, triangles)
