"""Trains the movement network, a causal temporal convolutional network, with PyTorch."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

from depthsign.detect.gestures.movement_network import CLASSES, INPUT_COUNT, WINDOW_LENGTH
from depthsign.training.gestures.controls.dataset import Batch, ControlsDataset
from depthsign.training.onnx_export import export_onnx

_CHANNEL_COUNT, _BLOCK_COUNT = 64, 5
_REPLAY_CAPACITY = 1500
"""Generating a batch costs more than a step on it, so each step also reuses an earlier batch."""


class MovementNetwork(nn.Module):
    """Residual blocks of kernel size 3, whose dilation doubles from one block to the next."""

    def __init__(self) -> None:
        super().__init__()
        width = _CHANNEL_COUNT
        self.stem = nn.Linear(INPUT_COUNT, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(_BLOCK_COUNT)
        )
        self.head = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(CLASSES))
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map (batch, WINDOW_LENGTH, INPUT_COUNT) to the last sample's (batch, classes) logits."""
        hidden = self.stem(inputs)
        for block in self.blocks:  # a stride of 2 computes only what the last sample depends on
            taps = [hidden[:, :-2:2], hidden[:, 1:-1:2], hidden[:, 2::2]]
            hidden = taps[-1] + block(torch.cat(taps, dim=2))
        return self.head(hidden[:, 0])

    def compute_sequence_logits(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map (batch, samples, INPUT_COUNT) to (batch, samples, classes), repeating sample 0."""
        hidden, length = self.stem(inputs), inputs.shape[1]
        for index, block in enumerate(self.blocks):
            dilation = 2**index
            padded = torch.cat([hidden[:, :1].expand(-1, 2 * dilation, -1), hidden], dim=1)
            taps = [padded[:, :length], padded[:, dilation : dilation + length], hidden]
            hidden = hidden + block(torch.cat(taps, dim=2))
        return self.head(hidden)


def train_movement_network(
    dataset: ControlsDataset, step_count: int, seed: int, report: Callable[[str], None]
) -> bytes:
    """Train the network on one thread.

    Args:
        dataset: The source of batches.
        step_count: The number of batches.
        seed: The seed of the initial weights.
        report: Receives a line of progress every 500 steps.

    Returns:
        The network as ONNX.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    network = MovementNetwork()
    matrices = [weight for weight in network.blocks.parameters() if weight.ndim == 2]
    others = [weight for weight in network.parameters() if all(weight is not m for m in matrices)]
    optimizers = [
        torch.optim.Muon(
            matrices, 6e-3, weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(others, 6e-3, weight_decay=0.02, fused=True),
    ]
    schedules = [
        LambdaLR(optimizer, lambda step: min((step + 1) / 50, 1, 1.5 * (1 - step / step_count)))
        for optimizer in optimizers
    ]
    replay: deque[Batch] = deque(maxlen=_REPLAY_CAPACITY)
    total_loss = 0.0
    for step in range(1, step_count + 1):
        replay.append(dataset.sample_batch())
        batches = replay[-1], replay[int(torch.randint(len(replay), ()))]
        inputs, targets, clip_classes = (
            torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*batches, strict=True)
        )
        log_probabilities = functional.log_softmax(network.compute_sequence_logits(inputs), dim=2)
        losses = -log_probabilities.masked_fill(~targets, -1e4).logsumexp(dim=2)
        # Most real clips have no time labels, so their class is required where it is most likely.
        rows = clip_classes.nonzero()[:, 0]
        clip_losses = -log_probabilities[rows, :, clip_classes[rows]].topk(5).values
        peak_losses = losses.max(dim=1).values  # one wrong sample is a whole false event
        loss = (losses.sum() + clip_losses.sum()) / losses.numel() + 0.01 * peak_losses.mean()
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        dataset.update_priorities(peak_losses.detach().numpy())
        total_loss += loss.item()
        if step % 500 == 0:
            report(f"step {step} of {step_count}: loss {total_loss / 500:.4f}")
            total_loss = 0.0
    return export_onnx(network, torch.zeros(2, WINDOW_LENGTH, INPUT_COUNT))
