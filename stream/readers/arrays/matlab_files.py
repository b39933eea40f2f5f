"""MATLAB's `.mat` files: through SciPy up to v7, and through h5py for v7.3."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.stream.readers.arrays.stored_array import StoredArray
from depthsign.stream.readers.libraries import import_extra


@contextmanager
def open_mat(path: Path) -> Iterator[dict[str, StoredArray]]:
    """Yield the file's variables by name, with their axes in MATLAB's order."""
    from scipy.io import matlab

    def load_variable(name: str) -> NDArray[Any]:
        return matlab.loadmat(path, appendmat=False, variable_names=[name])[name]

    if matlab.matfile_version(path, appendmat=False)[0] < 2:
        yield {
            name: StoredArray(shape, _convert_class(class_name), partial(load_variable, name))
            for name, shape, class_name in matlab.whosmat(path, appendmat=False)
        }
        return
    h5py = import_extra("h5py")
    with h5py.File(path, "r") as file:
        yield {
            name: StoredArray(item.shape[::-1], item.dtype, partial(_load_dataset, item))
            for name, item in file.items()
            if isinstance(item, h5py.Dataset)
        }


def _load_dataset(dataset: Any) -> NDArray[Any]:
    return dataset[()].T  # MATLAB stores column-major arrays with their axes reversed.


def _convert_class(class_name: str) -> np.dtype[Any]:
    is_numeric = class_name.startswith(("int", "uint", "single", "double"))
    return np.dtype(class_name if is_numeric else object)
