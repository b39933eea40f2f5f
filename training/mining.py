"""Hard-negative mining, for every kind of model."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.parallel import map_in_order

type MinedExamples = tuple[NDArray[Any], NDArray[Any]]
"""Examples, one to a row, and the priority of each."""


def mine_hard_negatives[Scene](
    scenes: Iterable[Scene],
    find_false_positives: Callable[[Scene], MinedExamples],
    maximum_count: int,
    *,
    threads: int = 1,
    stop_after: int | None = None,
) -> MinedExamples:
    """Collect the false positives of highest priority.

    Memory stays near twice `maximum_count` examples, however many scenes there are.

    Args:
        scenes: What to scan.
        find_false_positives: Scans one scene.
        maximum_count: The number of examples to keep.
        threads: The number of threads. The result does not depend on it.
        stop_after: Stop scanning once this many false positives have been seen.

    Returns:
        The examples and their priorities, highest first; two empty arrays if there is no scene.
    """
    batches: list[MinedExamples] = []
    held_count = seen_count = 0
    for batch in map_in_order(find_false_positives, scenes, threads):
        batches.append(batch)
        held_count += len(batch[1])
        seen_count += len(batch[1])
        if held_count > 2 * maximum_count:
            batches, held_count = [_select_hardest(batches, maximum_count)], maximum_count
        if stop_after is not None and seen_count >= stop_after:
            break
    return _select_hardest(batches, maximum_count)


def _select_hardest(batches: list[MinedExamples], count: int) -> MinedExamples:
    # An empty batch may not know the examples' shape, so it is left out of the concatenation.
    non_empty = [batch for batch in batches if len(batch[1])]
    if not non_empty:
        return max(batches, key=lambda batch: batch[0].ndim, default=(np.empty(0), np.empty(0)))
    examples, priorities = (np.concatenate(column) for column in zip(*non_empty, strict=True))
    hardest = np.argsort(-priorities, kind="stable")[:count]
    return examples[hardest], priorities[hardest]
