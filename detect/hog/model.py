"""Converts a HOG detector to and from a model file."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.hog.cells import CHANNELS, MAX_CELL_PX
from depthsign.detect.hog.network import CellNetwork
from depthsign.detect.hog.templates import Templates
from depthsign.detect.hog.verifier import OUTPUT_COUNT, CellVerifier, ConvolutionalVerifier
from depthsign.detect.model import Model

MAX_SIDE_CELLS = 80
MAX_PATCH_PX = 256
MAX_ZOOM = 3.0
"""Upscaling a photo further reveals no more detail."""


@dataclass(frozen=True)
class HogModel:
    """Templates that propose windows and, unless the model is plain, verifiers that score them."""

    label: str
    aspect: float
    box_scale: float
    """The width of a reported box divided by the window's."""
    templates: Templates
    first_zoom: float
    scale_factor: float
    """The default pyramid, which the `min_size` and `scale_factor` options override."""
    verifier: CellVerifier | None = None
    convolutional_verifiers: tuple[ConvolutionalVerifier, ...] = ()
    """Instead of `verifier`: a fast network for every proposal, and an accurate one after it."""
    vote_count: int = 1
    """A plain model's margin is the mean of this many overlapping peaks, of which a missing one
    counts as `templates.min_margin`. A false positive seldom has a peak at several scales."""

    def pack_model(self, training: dict[str, Any]) -> Model:
        """Return the model to save, with the flat record `training` in its metadata."""
        templates = self.templates
        meta: dict[str, Any] = {
            "templates": [{"label": self.label, "shape": self.label, "aspect": self.aspect}],
            "training": training,
            "figures": {},
            "box_share": self.box_scale,
            "cell_px": templates.cell_px,
            "least_margin": templates.min_margin,
            "first_zoom": self.first_zoom,
            "scale_factor": self.scale_factor,
            "vote_count": self.vote_count,
        }
        arrays: dict[str, NDArray[Any]] = {
            "template_weights": templates.weights,
            "template_biases": templates.biases,
            "template_rolls": templates.rolls,
        }
        if templates.prefilter:
            arrays |= _pack_network("sieve", templates.prefilter)
        if self.verifier:
            meta["reach"] = self.verifier.patch_scale
            arrays |= _pack_network("verifier", self.verifier.network)
        for index, verifier in enumerate(self.convolutional_verifiers):
            patch = {"side_px": verifier.side_px, "patch_scale": verifier.patch_scale}
            meta.setdefault("patch_networks", []).append(patch)
            arrays[f"patch_network_{index}"] = np.frombuffer(verifier.onnx_bytes, np.uint8)
        return Model("hog", meta, arrays)


def unpack_hog_model(model: Model) -> HogModel:
    """Load the detector in a model, and validate every shape and value that a kernel relies on.

    Args:
        model: A model of kind "hog".

    Returns:
        The detector.

    Raises:
        InputError: The model is damaged.
    """
    try:
        return _unpack_fields(model.meta, model.arrays)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{model.name}: damaged HOG model ({error}); copy or train it again"
        ) from error


def _pack_network(prefix: str, network: CellNetwork) -> dict[str, NDArray[Any]]:
    arrays = {f"{prefix}_{field.name}": getattr(network, field.name) for field in fields(network)}
    return arrays | {f"{prefix}_weights": network.weights.astype(np.float16)}


def _unpack_fields(meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> HogModel:
    cell_px = int(_read_number(meta, "cell_px", 2, MAX_CELL_PX))
    weights = _read_filters(arrays, "template_weights")
    biases = _read_array(arrays, "template_biases", len(weights))
    rolls = _read_array(arrays, "template_rolls", len(weights))
    prefilter = verifier = None
    convolutional_verifiers: tuple[ConvolutionalVerifier, ...] = ()
    if "patch_networks" in meta:
        convolutional_verifiers = tuple(
            ConvolutionalVerifier(
                arrays[f"patch_network_{index}"].tobytes(),
                int(_read_number(meta["patch_networks"][index], "side_px", 1, MAX_PATCH_PX)),
                _read_number(meta["patch_networks"][index], "patch_scale", 0.5, 2),
            )
            for index in range(2)
        )
    elif "reach" in meta:
        network = _read_network(arrays, "verifier", OUTPUT_COUNT)
        verifier = CellVerifier(network, cell_px, _read_number(meta, "reach", 0.5, 2))
    if verifier or convolutional_verifiers:
        prefilter = _read_network(arrays, "sieve", 1)
        if (shape := prefilter.weights.shape[1:]) != weights.shape[1:]:
            raise ValueError(f"sieve_weights must have windows of {weights.shape[1:]}, got {shape}")
    min_margin, template = _read_number(meta, "least_margin", -10, 10), meta["templates"][0]
    return HogModel(
        template["label"],
        _read_number(template, "aspect", 0.01, 100),
        _read_number(meta, "box_share", 0.1, 10),
        Templates(weights, biases, rolls, cell_px, min_margin, prefilter),
        _read_number(meta, "first_zoom", 0.01, MAX_ZOOM),
        _read_number(meta, "scale_factor", 1.01, 4),
        verifier,
        convolutional_verifiers,
        int(_read_number({"vote_count": 1} | meta, "vote_count", 1, 100)),
    )


def _read_number(values: dict[str, Any], key: str, minimum: float, maximum: float) -> float:
    if not minimum <= values[key] <= maximum:
        raise ValueError(f"{key} must be {minimum:g} to {maximum:g}, got {values[key]}")
    return float(values[key])


def _read_array(arrays: dict[str, NDArray[Any]], key: str, *shape: int) -> NDArray[np.float32]:
    values = arrays[key].astype(np.float32)
    if values.shape != shape:
        raise ValueError(f"{key} must have shape {shape}, got {values.shape}")
    if not (abs(values) < 1e4).all():
        raise ValueError(f"{key} must be under 10,000 in magnitude, got {abs(values).max():g}")
    return values


def _read_filters(arrays: dict[str, NDArray[Any]], key: str) -> NDArray[np.float32]:
    count, rows, columns, _ = shape = arrays[key].shape
    if not (count and 0 < rows <= MAX_SIDE_CELLS and 0 < columns <= MAX_SIDE_CELLS):
        raise ValueError(f"{key} must hold filters of 1 to {MAX_SIDE_CELLS} cells, got {shape}")
    return _read_array(arrays, key, count, rows, columns, CHANNELS)


def _read_network(arrays: dict[str, NDArray[Any]], prefix: str, output_count: int) -> CellNetwork:
    weights = _read_filters(arrays, f"{prefix}_weights")
    return CellNetwork(
        weights,
        _read_array(arrays, f"{prefix}_biases", len(weights)),
        _read_array(arrays, f"{prefix}_output_weights", output_count, len(weights)),
        _read_array(arrays, f"{prefix}_output_biases", output_count),
    )
