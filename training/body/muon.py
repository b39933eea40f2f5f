"""The Muon optimizer (Jordan et al., 2024) for convolutions and linear layers.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which is slow on most processors.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.1
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_UPDATE_RMS = 0.2
"""About that of AdamW, so that both optimizers share a learning rate."""


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalized, with decoupled weight decay."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update each parameter from its gradient."""
        a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["momentum"] = torch.zeros_like(parameter)
                momentum = state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
                update = parameter.grad.lerp(momentum, _MOMENTUM).flatten(1)
                update = update / (update.norm() + 1e-7)
                for _ in range(4):
                    gram = update @ update.T
                    update = update.addmm(gram.addmm(gram, gram, beta=b, alpha=c), update, beta=a)
                step_size = group["lr"] * _UPDATE_RMS * max(update.shape) ** 0.5
                parameter.mul_(1 - group["lr"] * _WEIGHT_DECAY)
                parameter.sub_(update.view(parameter.shape), alpha=step_size)


def create_optimizers(
    module: torch.nn.Module, output_names: tuple[str, ...]
) -> list[torch.optim.Optimizer]:
    """Give the hidden layers' weights to Muon, and all other parameters to Adam.

    Args:
        module: The network.
        output_names: Suffixes of the names of the output layers' weights.

    Returns:
        The two optimizers. The caller sets their learning rate.
    """
    hidden: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for name, parameter in module.named_parameters():
        is_hidden = parameter.ndim > 1 and not name.endswith(output_names)
        (hidden if is_hidden else others).append(parameter)
    return [Muon(hidden), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)]
