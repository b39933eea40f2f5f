"""A small convolutional network that scores the few windows that pass the trees.

Trees on pairs of pixels reject most of a room quickly, but cannot reliably separate crossed
forearms from clasped hands for every body and view. The network reads the same window as they do.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from depthsign.detect.depth.scan import ANCHOR_LEVEL, Array

OUTPUT_COUNT = 4
"""The log odds; then the box's shift right and down in metres, and the log of its scale."""


class OnnxVerifier:
    """A verifier that is stored as an ONNX graph."""

    def __init__(self, onnx_bytes: bytes) -> None:
        from depthsign.detect.runtime import Network  # models without a verifier start sooner

        self.onnx_bytes, self._network = onnx_bytes, Network(onnx_bytes)

    def compute_outputs(self, windows: Array) -> Array:
        """Map (count, grid, grid) uint8 windows to (count, `OUTPUT_COUNT`) float32."""
        return self._network.compute_outputs(windows)[0]


class Layer(NamedTuple):
    """A convolution."""

    weights: Array
    """(outputs, side, side, inputs) float32."""
    biases: Array
    stride: int
    padding: int


class LayerVerifier(NamedTuple):
    """A verifier as version 0.1 stored it. Each layer but the last is followed by a ReLU."""

    layers: tuple[Layer, ...]

    def compute_outputs(self, windows: Array) -> Array:
        """Map (count, grid, grid) uint8 windows to (count, `OUTPUT_COUNT`) float32."""
        relative = windows.astype(np.float32) - ANCHOR_LEVEL
        maps = np.stack([relative / 64, np.clip(relative / 20, -2, 2)], axis=-1)
        for index, (weights, biases, stride, padding) in enumerate(self.layers):
            if not 0 <= padding < weights.shape[1] <= maps.shape[1] <= windows.shape[1]:
                raise ValueError(f"layer {index} has shape {weights.shape} and padding {padding}")
            margins = (0, 0), (padding, padding), (padding, padding), (0, 0)
            maps = np.pad(np.maximum(maps, 0) if index else maps, margins)
            patches = sliding_window_view(maps, weights.shape[1:3], (1, 2))[:, ::stride, ::stride]
            maps = np.tensordot(patches, weights, ((4, 5, 3), (1, 2, 3))) + biases
        return maps.reshape(len(windows), -1)


type Verifier = OnnxVerifier | LayerVerifier
