"""Inference of ONNX networks through onnxruntime."""

import os
from typing import Any

from numpy.typing import NDArray


class Network:
    """An ONNX network with one input. It runs on the calling thread, and is thread-safe."""

    def __init__(self, onnx_bytes: bytes) -> None:
        """Load a network.

        Args:
            onnx_bytes: The serialized ONNX model.
        """
        # By default onnxruntime sends telemetry to its vendor. Only this variable, set before it
        # initializes, stops the uploader and the persistent device identifier (its Privacy.md).
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(onnx_bytes, options, ["CPUExecutionProvider"])
        self._input_name = self._session.get_inputs()[0].name

    def compute_outputs(self, inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Run the network.

        Args:
            inputs: An array of the shape and dtype that the network declares.

        Returns:
            The network's outputs, in their declared order.
        """
        return self._session.run(None, {self._input_name: inputs})
