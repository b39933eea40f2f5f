"""A perceptron with one hidden layer, on a window of HOG cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.hog.cells import Cells
from depthsign.detect.hog.linear import FilterBank


@dataclass(frozen=True)
class CellNetwork:
    """ReLU filters and a linear output layer. The first output is the log odds of the object.

    The field names are part of the keys in a model file.
    """

    weights: NDArray[np.float32]
    """(hidden units, rows, columns, CHANNELS)."""
    biases: NDArray[np.float32]
    output_weights: NDArray[np.float32]
    output_biases: NDArray[np.float32]

    @cached_property
    def _filters(self) -> FilterBank:
        return FilterBank(self.weights, self.biases)

    def predict_at_corners(self, cells: Cells, corners: NDArray[np.int64]) -> NDArray[np.float32]:
        """Run the network on windows of an image.

        Args:
            cells: (rows, columns, CHANNELS).
            corners: (count, 2): each window's top row and left column.

        Returns:
            float32 (count, outputs).
        """
        hidden = np.maximum(self._filters.score_windows(cells, corners), 0)
        # Not a matrix product, for which BLAS would start its own threads.
        return np.vecdot(hidden[:, None], self.output_weights) + self.output_biases

    def predict_windows(self, windows: Cells) -> NDArray[np.float32]:
        """Map (count, rows, columns, CHANNELS) windows to (count, outputs)."""
        corners = np.outer(np.arange(len(windows)), [windows.shape[1], 0])
        return self.predict_at_corners(windows.reshape(-1, *windows.shape[2:]), corners)
