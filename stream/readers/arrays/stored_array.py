"""An array in a file, described by its header and loaded on demand."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class StoredArray(NamedTuple):
    """One variable of an array file."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], NDArray[Any]]
    """Returns the whole array, in `shape`."""
    stream: Callable[[int], Iterator[NDArray[Any]]] | None = None
    """If the array is stored in C order: yields it as flat blocks of the given element count."""

    @property
    def squeezed_shape(self) -> tuple[int, ...]:
        """The shape without batch and channel axes of length 1, but with at least two axes."""
        shape = list(self.shape)
        while len(shape) > 2 and 1 in shape:
            shape.remove(1)
        return tuple(shape)
