"""The resumable training loop of both networks."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from depthsign.detect.files import write_atomically
from depthsign.training.body.muon import create_optimizers

_ROUND_COUNT = 100
"""Shards are loaded, batches drawn and a checkpoint saved this many times."""
_LOADED_BY_FRACTION = 0.8
"""The last shard joins after this fraction of the steps, so rendering can overlap training."""


class Schedule(NamedTuple):
    """How long and how fast a network trains."""

    step_count: int
    batch_size: int
    learning_rate: float


class _Dataset:
    """Examples on the training device, with a sampling weight for each."""

    def __init__(self, fields: Sequence[str], shard_count: int, device: torch.device) -> None:
        self._fields, self._total_shard_count, self._device = fields, shard_count, device
        self.columns: list[Tensor] = []
        self.weights = torch.empty(0)
        self.shard_count = self.row_count = 0

    def append_shard(self, path: Path) -> None:
        with np.load(path) as stored:
            arrays = [torch.from_numpy(stored[field]) for field in self._fields]
        if not self.columns:
            capacity = int(len(arrays[0]) * self._total_shard_count * 1.2)
            self.columns = [
                a.new_empty((capacity, *a.shape[1:]), device=self._device) for a in arrays
            ]
            self.weights = torch.full((capacity,), 2.0, device=self._device)
        end = min(self.row_count + len(arrays[0]), len(self.weights))
        for column, array in zip(self.columns, arrays, strict=True):
            column[self.row_count : end] = array[: end - self.row_count]
        self.shard_count, self.row_count = self.shard_count + 1, end


def fit_network(
    loss_module: nn.Module,
    fields: Sequence[str],
    shard_loaders: Sequence[Callable[[], Path]],
    schedule: Schedule,
    checkpoint_path: Path,
    seed: int,
) -> Iterator[str]:
    """Train a network, on a GPU if there is one, drawing hard examples more often.

    Args:
        loss_module: Maps a batch of `fields` to its loss and each example's next sampling weight.
        fields: The shard arrays that make a batch.
        shard_loaders: For each shard, a function that waits for it and returns its path.
        schedule: The steps, batch size and peak learning rate.
        checkpoint_path: Training resumes from this file if it exists.
        seed: Seeds sampling and augmentation.

    Yields:
        A line of progress after each round.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    loss_module.to(device, memory_format=torch.channels_last).train()
    optimizers = create_optimizers(loss_module, ("maps.weight", "logits.weight"))
    dataset = _Dataset(fields, len(shard_loaders), device)
    first_round, restored_weights = 0, None
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, device, weights_only=True)
        loss_module.load_state_dict(checkpoint["network"])
        for optimizer, state in zip(optimizers, checkpoint["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        first_round, restored_weights = checkpoint["round_count"], checkpoint["weights"]
    round_count, start_s = min(_ROUND_COUNT, schedule.step_count), time.monotonic()
    round_steps = schedule.step_count // round_count
    for round_index in range(first_round, round_count):
        loaded_fraction = min((round_index + 1) / (round_count * _LOADED_BY_FRACTION), 1)
        while dataset.shard_count < math.ceil(loaded_fraction * len(shard_loaders)):
            dataset.append_shard(shard_loaders[dataset.shard_count]())
        if restored_weights is not None:
            dataset.weights, restored_weights = restored_weights, None
        torch.manual_seed(seed * _ROUND_COUNT + round_index)
        weights = dataset.weights[: dataset.row_count]
        batches = weights.multinomial(round_steps * schedule.batch_size, True).view(round_steps, -1)
        total_loss = torch.zeros((), device=device)
        for step, rows in enumerate(batches, round_index * round_steps):
            progress = (step + 0.5) / (round_count * round_steps)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = schedule.learning_rate * min(
                    progress / 0.01, (1 - progress) / 0.7, 1
                )
            loss, weights[rows] = loss_module(*(column[rows] for column in dataset.columns))
            loss_module.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(loss_module.parameters(), 2.0)
            for optimizer in optimizers:
                optimizer.step()
            total_loss += loss.detach()
        checkpoint = {
            "network": loss_module.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in optimizers],
        }
        with write_atomically(checkpoint_path) as file:
            torch.save(
                checkpoint | {"round_count": round_index + 1, "weights": dataset.weights}, file
            )
        mean_loss = total_loss.item() / round_steps
        yield (
            f"round {round_index + 1} of {round_count}: loss {mean_loss:.3f}, "
            f"{dataset.row_count} examples, {time.monotonic() - start_s:.0f} s"
        )
