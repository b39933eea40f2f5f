"""One shape of a depth model: its window, its classifiers, and their storage."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from depthsign.detect.depth.scan import ANCHOR_STEP_M, OFFSET_UNIT_M, Array, Forest
from depthsign.detect.depth.verifier import (
    OUTPUT_COUNT,
    Layer,
    LayerVerifier,
    OnnxVerifier,
    Verifier,
)
from depthsign.detect.errors import InputError
from depthsign.detect.model import Model
from depthsign.detect.tuning import DEFAULT_NEAR_M

MAX_SIZE_M = 3.0
_FOREST_DTYPES = {"pairs": np.uint16, "cuts": np.int16, "leaves": np.float32, "floors": np.float32}
"""The stored key and dtype of each field of `Forest`, in order."""
_MIN_WIDTH_KEY = "least_px"
"""The stored key of `Geometry.min_width_px`. The other fields are stored under their names."""


@dataclass(frozen=True)
class Geometry:
    """The position and size of a shape's box and window, relative to an anchor."""

    label: str
    shape: str
    aspect: float
    """The box's width divided by its height."""
    width_m: float
    """The box's mean width."""
    offset_m: tuple[float, float]
    """From the anchor to the box's centre: right and down."""
    window_m: tuple[float, float]
    """The window's width and height, which include a margin around the box."""
    hold_s: float
    min_width_px: int = 16
    """The shape is not scanned at depths where its box would be narrower than this."""
    grid: int = 32
    """The number of probes along each side of the window."""
    near_m: float = DEFAULT_NEAR_M
    """Replaces the default `Tuning.near`, for a pose that was taught nearer than that."""
    anchor_step_m: float = ANCHOR_STEP_M

    def __post_init__(self) -> None:
        sizes_m = (self.width_m, *self.window_m, *(abs(offset) + 0.02 for offset in self.offset_m))
        if not all(0.01 < size_m <= MAX_SIZE_M for size_m in sizes_m):
            raise InputError(
                f"{self.label}: a pose must be from 0.01 to {MAX_SIZE_M:g} m across, got width_m "
                f"{self.width_m:g}, window_m {self.window_m} and offset_m {self.offset_m}"
            )
        for name, minimum, maximum in (
            ("aspect", 0.02, 50),
            ("hold_s", 0, 60),
            ("min_width_px", 1, 4095),
            ("grid", 2, 128),
            ("near_m", 0, DEFAULT_NEAR_M),
            ("anchor_step_m", 0.01, 0.2),
        ):
            if not minimum <= (value := getattr(self, name)) <= maximum:
                raise InputError(
                    f"{self.label}: {name} must be from {minimum} to {maximum}, got {value}"
                )

    @cached_property
    def probes_m(self) -> Array:
        """(grid² + 1, 2) offsets from the anchor, in row order; the last is the anchor itself."""
        steps = (np.arange(self.grid) + 0.5) / self.grid - 0.5
        probes = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * self.window_m
        return np.vstack([probes + self.offset_m, (0, 0)])

    @cached_property
    def offsets(self) -> Array:
        """`probes_m` in fixed point."""
        return convert_to_fixed_point(self.probes_m)


def convert_to_fixed_point(offsets_m: Array) -> Array:
    """Convert offsets in metres to int16 multiples of `OFFSET_UNIT_M`."""
    return np.rint(offsets_m / OFFSET_UNIT_M).clip(-32767, 32767).astype(np.int16)


@dataclass(frozen=True)
class Template:
    """One shape's classifiers. The last one gives the log odds; 0 is the default threshold."""

    geometry: Geometry
    trees: Forest
    verifier: Verifier | None = None


def build_depth_model(templates: list[Template], **meta: Any) -> Model:
    """Pack templates into a model.

    Args:
        templates: One for each shape.
        **meta: Further keys of `Model.meta`.

    Returns:
        A model of kind "depth".
    """
    arrays: dict[str, Array] = {}
    geometries = []
    for index, template in enumerate(templates):
        geometries.append(asdict(template.geometry))
        geometries[-1][_MIN_WIDTH_KEY] = geometries[-1].pop("min_width_px")
        for key, array in zip(_FOREST_DTYPES, template.trees, strict=True):
            arrays[f"{index}.{key}"] = array
        if template.verifier:
            assert isinstance(template.verifier, OnnxVerifier)
            arrays[f"{index}.onnx"] = np.frombuffer(template.verifier.onnx_bytes, np.uint8)
        else:
            arrays[f"{index}.layers"] = np.empty((0, 2), np.int16)
    return Model("depth", {"templates": geometries, **meta}, arrays)


def load_templates(model: Model) -> list[Template]:
    """Unpack and validate a model's templates, so that no kernel can read out of bounds.

    Args:
        model: A model of kind "depth".

    Returns:
        One template for each shape.

    Raises:
        InputError: The model is damaged.
    """
    try:
        fields = [
            stored | {"min_width_px": stored[_MIN_WIDTH_KEY]} for stored in model.meta["templates"]
        ]
        return [
            Template(
                geometry,
                _load_forest(model, index, geometry),
                _load_verifier(model, index, geometry),
            )
            for index, geometry in enumerate(msgspec.convert(fields, list[Geometry]))
        ]
    except Exception as error:  # onnxruntime's error types share no other base class
        cause = " ".join(str(error).split())
        raise InputError(f"{model.name}: a damaged model ({cause}); train it again") from error


def _load_forest(model: Model, index: int, geometry: Geometry) -> Forest:
    forest = Forest(*(np.array(model.arrays[f"{index}.{k}"], order="C") for k in _FOREST_DTYPES))
    tree_count, node_count = splits = forest.split_thresholds.shape
    shapes = (*splits, 2), splits, (tree_count, node_count + 1), (tree_count,)
    for array, shape, (key, dtype) in zip(forest, shapes, _FOREST_DTYPES.items(), strict=True):
        if (array.shape, array.dtype) != (shape, dtype):
            raise ValueError(f"{index}.{key} has shape {array.shape} and dtype {array.dtype}")
    if not node_count or node_count & (node_count + 1):
        raise ValueError(f"{node_count} nodes are not a complete binary tree")
    if (probe_index := forest.probe_pairs.max()) >= len(geometry.offsets):
        raise ValueError(f"probe index {probe_index} is outside the window")
    if not np.isfinite(forest.leaf_values).all():
        raise ValueError(f"{index}.leaves is not finite")
    return forest


def _load_verifier(model: Model, index: int, geometry: Geometry) -> Verifier | None:
    def load_array(number: int, name: str) -> Array:
        return np.array(model.arrays[f"{index}.{number}.{name}"], np.float32)

    verifier: Verifier
    if f"{index}.onnx" in model.arrays:
        verifier = OnnxVerifier(model.arrays[f"{index}.onnx"].tobytes())
    elif steps := model.arrays[f"{index}.layers"].tolist():
        verifier = LayerVerifier(
            tuple(
                Layer(load_array(number, "weights"), load_array(number, "biases"), *step)
                for number, step in enumerate(steps)
            )
        )
    else:
        return None
    outputs = verifier.compute_outputs(np.zeros((2, geometry.grid, geometry.grid), np.uint8))
    if outputs.shape != (2, OUTPUT_COUNT) or not np.isfinite(outputs).all():
        raise ValueError(f"verifier {index} must give {OUTPUT_COUNT} finite outputs for a window")
    return verifier
