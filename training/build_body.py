"""Rebuilds the body network and the person finder; docs/tracking.md has the model card.

    python -m depthsign.training.build_body --data DIR --work DIR

An interrupted build continues from the shards and checkpoints in the work directory.
"""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from depthsign.detect.body import estimator, finder, window
from depthsign.detect.files import make_directory, write_atomically
from depthsign.training.body.shards import BODY_FIELDS, FINDER_FIELDS, render_shard

PLAIN_SHARD_COUNT, MINED_SHARD_COUNT = 138, 112
"""The finder trains on the plain shards. Its false proposals are the negatives of the others."""
FINDER_SCHEDULE, BODY_SCHEDULE = (2500, 16, 4e-3), (34_000, 32, 4e-3)
"""Steps, batch size and peak learning rate."""


def build_networks(
    data_directory: Path, work_directory: Path, output_directory: Path, seed: int
) -> None:
    """Render, train and export both networks.

    Args:
        data_directory: The root of the public data.
        work_directory: Where shards and checkpoints are kept; about 3 GB.
        output_directory: Where the two ONNX files are written.
        seed: Seeds rendering, initialization and sampling.
    """
    make_directory(work_directory)
    make_directory(output_directory)
    worker_count = max((os.process_cpu_count() or 1) - 1, 1)
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"))

    def submit_shards(indices: range, finder_path: Path | None) -> list[Callable[[], Path]]:
        render = partial(render_shard, work_directory, data_directory, seed)
        return [pool.submit(render, index, finder_path).result for index in indices]

    try:
        finder_path = output_directory / finder.MODEL_PATH.name
        loaders = submit_shards(range(PLAIN_SHARD_COUNT), None)
        _build_network(finder_path, loaders, work_directory, seed)
        loaders += submit_shards(range(len(loaders), len(loaders) + MINED_SHARD_COUNT), finder_path)
        _build_network(output_directory / estimator.MODEL_PATH.name, loaders, work_directory, seed)
    finally:
        pool.shutdown(cancel_futures=True)


def _build_network(
    path: Path, loaders: Sequence[Callable[[], Path]], work_directory: Path, seed: int
) -> None:
    # The rendering processes import this module, and do not need PyTorch.
    import torch

    from depthsign.training.body.fitting import Schedule, fit_network
    from depthsign.training.body.losses import BodyLoss, FinderLoss
    from depthsign.training.body.networks import BodyNetwork, FinderNetwork
    from depthsign.training.onnx_export import export_onnx

    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the other cores render
    module: BodyLoss | FinderLoss
    fields: Sequence[str]
    if path.name == finder.MODEL_PATH.name:
        module, fields, schedule = FinderLoss(FinderNetwork()), FINDER_FIELDS, FINDER_SCHEDULE
        example_input, dynamic_axes = torch.ones(1, 1, 80, 112), [2, 3]
    else:
        module, fields, schedule = BodyLoss(BodyNetwork()), BODY_FIELDS, BODY_SCHEDULE
        example_input, dynamic_axes = torch.zeros(1, 1, window.HEIGHT, window.WIDTH).char(), []
    checkpoint_path = work_directory / f"{path.stem}-{seed}.pt"
    for line in fit_network(module, fields, loaders, Schedule(*schedule), checkpoint_path, seed):
        print(f"{path.stem}: {line}", flush=True)
    with write_atomically(path) as file:
        file.write(export_onnx(module.network, example_input, dynamic_axes))


def main() -> None:
    """Parse the command line and run the build."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the root of the public data")
    parser.add_argument("--work", type=Path, required=True, help="a directory for checkpoints")
    parser.add_argument("--output", type=Path, default=estimator.MODEL_PATH.parent)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    build_networks(arguments.data, arguments.work, arguments.output, arguments.seed)


if __name__ == "__main__":
    main()
