"""Random body models: size, shape and clothing."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.human.mesh import BONES, Array, load_mesh, load_morph_target

BUILD_HEIGHTS_M = {
    "child": (1.15, 1.45),
    "small": (1.45, 1.65),
    "medium": (1.65, 1.8),
    "large": (1.8, 2.0),
}
"""The range of body heights of each build."""
SLEEVE_THICKNESS_M = {"bare arms": (0.0, 0.0), "sleeves": (0.003, 0.011), "loose": (0.011, 0.026)}
"""The range of distances between arm and sleeve for each kind of clothing."""

_MAP_CELL_M, _MAP_SIDE = 0.03, 100


class Accessory(NamedTuple):
    """A rigid solid attached to a bone, in metres along the axes of the rest pose."""

    kind: str
    half_sizes: Array
    bone: int
    offset: Array
    """From the bone's head to the solid's centre."""


@dataclass(frozen=True)
class Body:
    """A body in its rest pose, in metres from between the shoulders: x left, y up, z forward."""

    build: str
    clothes: str
    vertices: Array
    heads: Array
    tails: Array
    """(bones, 3) the start and end point of each bone."""
    upper_arm_m: float
    forearm_m: float
    head_top_m: float
    """The y of the top of the head."""
    front_map: Array
    accessories: tuple[Accessory, ...] = ()

    @property
    def scale(self) -> float:
        """Arm length relative to an average adult's. Poses are defined at scale 1."""
        return (self.upper_arm_m + self.forearm_m) / 0.51

    @property
    def shoulder(self) -> Array:
        """The left shoulder joint."""
        return self.heads[BONES.index("upperarm_l")]

    def get_front_surface_z(self, points: Array) -> Array:
        """Look up the front surface of the trunk and head.

        Args:
            points: (..., 2 or 3) positions in metres; only x and y are used.

        Returns:
            (...) z of the surface in metres; -1 outside the silhouette.
        """
        return self.front_map[_get_map_indices(points)]

    def find_hip_wrist(self) -> Array:
        """Find the (3,) position of a left wrist whose hand rests on the side of the hip."""
        points = np.linspace((0, -0.38 * self.scale, 0), (0.5, -0.38 * self.scale, 0), 100)
        side = points[self.get_front_surface_z(points) > -1][-1]
        return side + self.scale * np.array([0.05, 0, 0.02])


def sample_body(rng: Generator, build: str | None = None, clothes: str | None = None) -> Body:
    """Sample a body model.

    Args:
        rng: The random generator.
        build: A key of `BUILD_HEIGHTS_M`; random if None.
        clothes: A key of `SLEEVE_THICKNESS_M`; random if None.

    Returns:
        The body in its rest pose.
    """
    build = build or str(rng.choice(list(BUILD_HEIGHTS_M)))
    clothes = clothes or str(rng.choice(list(SLEEVE_THICKNESS_M)))
    points = _sample_shape(rng, build == "child")
    points *= rng.uniform(*BUILD_HEIGHTS_M[build]) / np.ptp(points[:, 1])
    points[:, 0] *= rng.uniform(0.95, 1.1)
    vertices, heads, tails = np.split(points, [-2 * len(BONES), -len(BONES)])
    shoulder, elbow, wrist = (
        heads[BONES.index(f"{b}_l")] for b in ("upperarm", "lowerarm", "hand")
    )
    points -= (0, shoulder[1], shoulder[2])
    vertices += load_mesh().normals * _sample_surface_offsets(rng, vertices, clothes)[:, None]

    trunk = vertices[get_trunk_vertex_indices()]
    front_map = np.full((_MAP_SIDE, _MAP_SIDE), -1.0)
    np.maximum.at(front_map, _get_map_indices(trunk), trunk[:, 2])
    front_map = cv2.morphologyEx(front_map, cv2.MORPH_CLOSE, np.ones((3, 3)))  # fills holes
    upper_arm_m, forearm_m = np.linalg.norm([elbow - shoulder, wrist - elbow], axis=1)
    crown_m = vertices[:, 1].max()
    return Body(build, clothes, vertices, heads, tails, upper_arm_m, forearm_m, crown_m, front_map)


@cache
def get_trunk_vertex_indices() -> Array:
    """Select the vertices of the trunk, head and thighs.

    Returns:
        (count,) indices into the mesh's vertices.
    """
    return np.flatnonzero(
        _sum_bone_weights("pelvis", "spine", "neck", "head", "clavicle", "thigh") > 0.6
    )


def _sample_shape(rng: Generator, is_child: bool) -> Array:
    points = load_mesh().points.copy()
    age = "child" if is_child else str(rng.choice(["young", "young", "old"]))
    male = rng.beta(0.3, 0.3)
    race = rng.choice(["african", "asian", "caucasian"])
    muscle = rng.choice(["min", "average", "max"])
    weight = rng.choice(["min", "average", "max", "max"])
    for sex, fraction in (("male", male), ("female", 1 - male)):
        points += fraction * load_morph_target(f"{race}-{sex}-{age}")
        physique = load_morph_target(f"universal-{sex}-{age}-{muscle}muscle-{weight}weight")
        points += fraction * rng.uniform(0.3, 1.5) * physique
    return points


def _sample_surface_offsets(rng: Generator, vertices: Array, clothes: str) -> Array:
    """Sample each vertex's offset along its normal for cloth, hair and belly, in metres."""
    sleeve_m = rng.uniform(*SLEEVE_THICKNESS_M[clothes])
    cloth = (
        sleeve_m * _sum_bone_weights("lowerarm")
        + max(sleeve_m, rng.uniform(0, 0.012)) * _sum_bone_weights("upperarm", "clavicle")
        + (sleeve_m + rng.uniform(0, 0.015)) * _sum_bone_weights("spine", "pelvis", "thigh", "calf")
    )
    wrinkles = np.sin(vertices @ rng.normal(0, 35, (3, 5)) + rng.uniform(0, 7, 5)).sum(axis=1)
    belly = rng.exponential(0.015) * _sum_bone_weights("spine_01", "spine_02")
    hair = (
        rng.uniform(0, 0.028)
        * _sum_bone_weights("head")
        * (load_mesh().normals @ (0, 0.7, -0.7) > -0.3)
    )
    collar = rng.exponential(0.012) * _sum_bone_weights("neck")
    return cloth * (1 + 0.25 * wrinkles) + belly + hair + collar


@cache
def _sum_bone_weights(*prefixes: str) -> Array:
    """Sum each vertex's skinning weights over the bones whose names start with `prefixes`."""
    is_selected = np.array([name.startswith(prefixes) for name in BONES])
    return (load_mesh().weights * is_selected[load_mesh().bones]).sum(axis=1)


def _get_map_indices(points: Array) -> tuple[Array, Array]:
    cells = (points[..., :2] / _MAP_CELL_M + _MAP_SIDE / 2).astype(int).clip(0, _MAP_SIDE - 1)
    return cells[..., 0], cells[..., 1]
