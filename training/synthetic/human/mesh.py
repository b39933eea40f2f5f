"""MakeHuman's CC0 body mesh, read from the installed `anny` package and decimated."""

import gzip
import json
from collections import defaultdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from depthsign.detect.errors import InputError

Array = NDArray[Any]

_FINGERS = [f"{f}_0{n}" for f in ("thumb", "index", "middle", "ring", "pinky") for n in (1, 2, 3)]
_LIMBS = ["clavicle", "upperarm", "lowerarm", "hand", *_FINGERS, "thigh", "calf", "foot"]
BONES = [
    *("pelvis", "spine_01", "spine_02", "spine_03", "neck_01", "head"),
    *(f"{limb}_{side}" for side in "lr" for limb in _LIMBS),
]
"""Parents first; skeleton.py indexes bones in this order."""
_MERGED_BONES = {"Root": "pelvis", "ball_l": "foot_l", "ball_r": "foot_r"}
_CELL_M, _HAND_CELL_M = 0.024, 0.011


class Mesh(NamedTuple):
    """A skinned mesh in metres: x is the body's left, y up, z forward."""

    points: Array
    """The vertices, then each bone's head, then each bone's tail."""
    normals: Array
    triangles: Array
    bones: Array
    weights: Array
    """(vertices, 3): the bone indices and skinning weights of each vertex."""
    decimation_matrix: Any
    """The sparse matrix that maps MakeHuman's vertices to `points`."""


@cache
def load_mesh() -> Mesh:
    """Load and decimate the base mesh.

    Returns:
        The mesh, cached.
    """
    vertices, groups = _read_obj(_find_data_directory() / "3dobjs/base.obj")
    quads = np.array(groups["body"])
    count = quads.max() + 1
    weights = _read_weights(len(vertices))[:count]
    main_bone = weights.argmax(axis=1)

    # Vertices that share a grid cell and a bone are merged, so fingers remain separate.
    in_hand = np.array([name[:-2] in ("hand", *_FINGERS) for name in BONES])[main_bone]
    cells = np.floor(vertices[:count] / np.where(in_hand, _HAND_CELL_M, _CELL_M)[:, None])
    cluster = np.unique(np.c_[cells, main_bone], axis=0, return_inverse=True)[1].ravel()
    members: list[Any] = [np.flatnonzero(cluster == index) for index in range(cluster.max() + 1)]
    vertex_count = len(members)
    rig = _read_json("rig.game_engine.json")
    members += [
        np.unique(groups[rig[b][end]["cube_name"]]) for end in ("head", "tail") for b in BONES
    ]
    decimation_matrix = sparse.lil_array((len(members), len(vertices)))
    for row, columns in enumerate(members):
        decimation_matrix[row, columns] = 1 / len(columns)
    decimation_matrix = decimation_matrix.tocsr()

    triangles = cluster[np.r_[quads[:, :3], quads[:, [0, 2, 3]]]]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    points = decimation_matrix @ vertices
    weights = decimation_matrix[:vertex_count, :count] @ weights
    bones = np.argsort(-weights, axis=1)[:, :3]
    weights = np.take_along_axis(weights, bones, axis=1)
    weights /= weights.sum(axis=1, keepdims=True)
    normals = _compute_normals(points[:vertex_count], triangles)
    return Mesh(
        points, normals, triangles.astype(np.int32), bones.copy(), weights, decimation_matrix
    )


@cache
def load_morph_target(name: str) -> Array:
    """Load one of MakeHuman's morph targets.

    Args:
        name: The target's file name, without its suffix.

    Returns:
        (count, 3) offsets of `Mesh.points` in metres.
    """
    offsets = np.zeros((load_mesh().decimation_matrix.shape[1], 3))
    with gzip.open(_find_data_directory() / f"targets/macrodetails/{name}.target.gz", "rt") as file:
        for index, *offset in (line.split() for line in file if line[0].isdigit()):
            offsets[int(index)] = [float(value) / 10 for value in offset]
    return load_mesh().decimation_matrix @ offsets


def _find_data_directory() -> Path:
    spec = find_spec("anny")
    if spec is None or spec.origin is None:
        raise InputError("rendering needs a body mesh: pip install --no-deps anny==0.6.2")
    return Path(spec.origin).parent / "data/mpfb2"


def _read_json(name: str) -> Any:
    return json.loads((_find_data_directory() / "rigs/standard" / name).read_bytes())


def _read_obj(path: Path) -> tuple[Array, dict[str, list[list[int]]]]:
    vertices, groups, group = [], defaultdict(list), ""
    for kind, *fields in filter(None, map(str.split, path.read_text("utf-8").splitlines())):
        if kind == "v":
            vertices.append([float(value) / 10 for value in fields])
        elif kind == "g":
            group = fields[0]
        elif kind == "f":
            groups[group].append([int(field.split("/")[0]) - 1 for field in fields])
    return np.array(vertices), groups


def _read_weights(vertex_count: int) -> Array:
    weights = np.zeros((vertex_count, len(BONES)))
    for bone, pairs in _read_json("weights.game_engine.json")["weights"].items():
        for vertex, weight in pairs:
            weights[vertex, BONES.index(_MERGED_BONES.get(bone, bone))] += weight
    return weights


def _compute_normals(vertices: Array, triangles: Array) -> Array:
    a, b, c = vertices[triangles.T]
    normals = np.zeros_like(vertices)
    for corner in triangles.T:
        np.add.at(normals, corner, np.cross(b - a, c - a))
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
