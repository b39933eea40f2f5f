"""The last stage: each proposed window is resampled upright, rescored and realigned."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import compute_tile_cells
from depthsign.detect.hog.network import CellNetwork
from depthsign.detect.hog.pyramid import Poses, Pyramid, scale_poses

OUTPUT_COUNT = 5
"""The log odds that the window contains the object, then the four corrections of its pose."""
CORRECTION_UNITS = np.array([0.05, 0.05, 0.1, 0.15], np.float32)
"""Shift in x and y (window widths), log scale and roll (radians), each near its typical size."""
MAX_OUTPUT = 100
"""Bounds an ONNX network's outputs, so that a damaged one cannot make boxes NaN."""
BATCH_SIZE = 64
"""The number of windows whose patches and features fit in the processor's cache together."""


class Verifier(ABC):
    """Classifies the patch around a window, and regresses the window's pose error."""

    patch_scale: float
    """The patch's width divided by the window's."""

    @property
    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The patch's width and height in pixels."""

    @abstractmethod
    def predict_patches(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Map (rows, count, columns) patches to (count, OUTPUT_COUNT) outputs."""

    def extract_patches(self, pyramid: Pyramid, poses: Poses) -> NDArray[np.uint8]:
        """Return the (rows, count, columns) input patches for (count, 4) window poses."""
        return pyramid.extract_patches(scale_poses(poses, self.patch_scale), self.size)

    def refine_poses(self, pyramid: Pyramid, poses: Poses) -> tuple[NDArray[np.float32], Poses]:
        """Score and realign windows.

        Args:
            pyramid: The image.
            poses: (count, 4) windows.

        Returns:
            The (count,) log odds at `poses`, and the (count, 4) corrected poses.
        """
        outputs = np.empty((len(poses), OUTPUT_COUNT), np.float32)
        for start in range(0, len(poses), BATCH_SIZE):
            batch = slice(start, start + BATCH_SIZE)
            outputs[batch] = self.predict_patches(self.extract_patches(pyramid, poses[batch]))
        return outputs[:, 0], apply_corrections(poses, np.clip(outputs[:, 1:], -3, 3))


@dataclass(frozen=True)
class CellVerifier(Verifier):
    """A perceptron on the patch's HOG cells, which `train --method hog` fits with numpy alone."""

    network: CellNetwork
    cell_px: int
    patch_scale: float

    @property
    def size(self) -> tuple[int, int]:
        _, rows, columns, _ = self.network.weights.shape
        return columns * self.cell_px, rows * self.cell_px

    def predict_patches(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        return self.network.predict_windows(compute_tile_cells(patches, self.cell_px))


class ConvolutionalVerifier(Verifier):
    """A convolutional network on the patch's pixels, as in the built-in `face`."""

    def __init__(self, onnx_bytes: bytes, side_px: int, patch_scale: float) -> None:
        """Load the network.

        Args:
            onnx_bytes: Maps uint8 (count, side_px, side_px) to float32 (count, OUTPUT_COUNT).
            side_px: The side of the square patch.
            patch_scale: The patch's width divided by the window's.

        Raises:
            ValueError: The network does not load, or has other inputs or outputs.
        """
        from depthsign.detect.runtime import Network

        self.onnx_bytes, self.side_px, self.patch_scale = onnx_bytes, side_px, patch_scale
        try:
            self._network = Network(onnx_bytes)
            shape = self.predict_patches(np.zeros((side_px, 2, side_px), np.uint8)).shape
        except Exception as error:  # onnxruntime's errors share no other base class.
            reason = " ".join(str(error).split())
            raise ValueError(f"patch network with side_px {side_px}: {reason}") from error
        if shape != (2, OUTPUT_COUNT):
            raise ValueError(f"patch network must have {OUTPUT_COUNT} outputs, got {shape[1:]}")

    @property
    def size(self) -> tuple[int, int]:
        return self.side_px, self.side_px

    def predict_patches(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        outputs = self._network.compute_outputs(np.ascontiguousarray(patches.transpose(1, 0, 2)))
        return np.fmin(outputs[0], MAX_OUTPUT).clip(-MAX_OUTPUT)


def apply_corrections(poses: Poses, corrections: NDArray[np.floating]) -> Poses:
    """Shift poses along their own axes, then scale and roll them.

    Args:
        poses: (count, 4) windows.
        corrections: (count, 4), in CORRECTION_UNITS.

    Returns:
        (count, 4) poses.
    """
    shift_x, shift_y, log_scale, rotation = (corrections * CORRECTION_UNITS).T
    x, y, width, roll = poses.T
    cos, sin = width * np.cos(roll), width * np.sin(roll)
    centre = x + cos * shift_x - sin * shift_y, y + sin * shift_x + cos * shift_y
    return np.stack([*centre, width * np.exp(log_scale), roll + rotation], 1, dtype=np.float32)


def invert_corrections(targets: Poses, corrections: NDArray[np.floating]) -> Poses:
    """Return the poses that `apply_corrections` maps to `targets`; all arrays are (count, 4)."""
    rescaled = apply_corrections(targets, corrections * [0, 0, -1, -1])
    return apply_corrections(rescaled, corrections * [-1, -1, 0, 0])
