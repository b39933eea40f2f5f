"""Export of PyTorch networks to ONNX. Only rebuilding a built-in model needs this."""

from collections.abc import Sequence

import torch


def export_onnx(
    network: torch.nn.Module, example_input: torch.Tensor, dynamic_axes: Sequence[int] = ()
) -> bytes:
    """Serialize a network for `depthsign.detect.runtime.Network`.

    Args:
        network: A module with one input. It is moved to the CPU and put in evaluation mode.
        example_input: An input of the right shape and dtype, over 1 on each dynamic axis.
        dynamic_axes: The input axes whose size may vary.

    Returns:
        The ONNX model, without the exporter's metadata, which holds local source paths.
    """
    program = torch.onnx.export(
        network.to("cpu", memory_format=torch.contiguous_format).eval(),
        (example_input,),
        dynamic_shapes=(dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC),),
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    for item in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]
    return model.SerializeToString()
