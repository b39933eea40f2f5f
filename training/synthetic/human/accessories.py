"""Bags, outer clothes, headwear and held objects."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Accessory, Body

ACCESSORY_KINDS = ("backpack", "bag", "held object", "skirt", "coat", "hat", "long hair", "hood")


def add_accessory(rng: Generator, body: Body, kind: str) -> Body:
    """Attach one accessory to a body.

    Args:
        rng: The random generator.
        body: The body model.
        kind: One of `ACCESSORY_KINDS`.

    Returns:
        A new body with the accessory.
    """
    side = int(rng.choice(skeleton.SIDES))
    solid = str(rng.choice(["box", "ball", "cylinder"]))

    def create_part(
        solid: str,
        bone: int,
        minimum: tuple[float, ...],
        maximum: tuple[float, ...],
        offset: object,
    ) -> Accessory:
        half_sizes = rng.uniform(minimum, maximum) * body.scale
        return Accessory(solid, half_sizes, bone, np.array(offset) * body.scale)

    match kind:
        case "backpack":
            parts = [
                create_part(
                    solid, skeleton.CHEST, (0.12, 0.15, 0.06), (0.18, 0.26, 0.13), (0, 0.08, -0.16)
                )
            ]
        case "bag":
            offset = (rng.choice([-0.21, 0.21]), *rng.normal(0, 0.09, 2))
            parts = [
                create_part(solid, skeleton.PELVIS, (0.04, 0.08, 0.08), (0.09, 0.18, 0.2), offset)
            ]
        case "held object":
            shapes = (
                (0.04, 0.04, 0.09),
                (0.012, 0.11, 0.14),
                (0.015, 0.015, 0.4),
                (0.1, 0.13, 0.15),
            )
            maximum = tuple(rng.permutation(shapes[rng.integers(len(shapes))]) * 1.2)
            knuckle = side + skeleton.INDEX_BASE + 3
            offset = rng.uniform(-0.7, 0.7, 3) * maximum
            parts = [create_part(solid, knuckle, tuple(np.multiply(maximum, 0.6)), maximum, offset)]
        case "skirt":
            length, radius = rng.uniform(0.18, 0.4), rng.uniform(0.14, 0.2)
            sizes = (radius, length, radius * 0.9)
            parts = [
                create_part("cone", first + skeleton.THIGH, sizes, sizes, (0, 0.05 - length, 0))
                for first in skeleton.SIDES
            ]
        case "coat":
            parts = [
                create_part(
                    "ball", skeleton.WAIST, (0.18, 0.3, 0.13), (0.24, 0.36, 0.18), (0, 0.06, 0.04)
                ),
                create_part(
                    "cylinder",
                    skeleton.PELVIS,
                    (0.18, 0.15, 0.12),
                    (0.23, 0.28, 0.16),
                    (0, -0.04, 0.01),
                ),
            ]
        case "hat":
            parts = [
                create_part(
                    "ball", skeleton.HEAD, (0.09, 0.02, 0.11), (0.17, 0.07, 0.17), (0, 0.11, 0.03)
                )
            ]
        case "long hair":
            parts = [
                create_part(
                    "ball", skeleton.HEAD, (0.09, 0.14, 0.08), (0.14, 0.22, 0.11), (0, -0.02, -0.03)
                )
            ]
        case _:
            parts = [
                create_part(
                    "ball", skeleton.NECK, (0.1, 0.06, 0.08), (0.15, 0.12, 0.12), (0, 0.02, -0.04)
                )
            ]
    return replace(body, accessories=(*body.accessories, *parts))
