"""Depth in NumPy and MATLAB array files: a whole clip, or one frame."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.frame import validate_frame_size
from depthsign.stream.readers.arrays.axes import is_frames_last
from depthsign.stream.readers.arrays.matlab_files import open_mat
from depthsign.stream.readers.arrays.numpy_files import open_npy, open_npz
from depthsign.stream.readers.arrays.stored_array import StoredArray
from depthsign.stream.readers.calibration import MATRIX_KEYS, normalize_key
from depthsign.stream.readers.intrinsics import Intrinsics, parse_camera_matrix
from depthsign.stream.readers.raw_frame import RawFrame, ReadRequest
from depthsign.stream.readers.units import NOT_DEPTH_MESSAGE

_OPENERS = {".npy": open_npy, ".npz": open_npz, ".mat": open_mat}
ARRAY_SUFFIXES = tuple(_OPENERS)
MAX_LOADED_BYTES = 4 << 30
"""The limit for an array that cannot be streamed."""
_MIN_SIDE = 8
"""Smaller arrays are matrices or poses, unless they are named `depth`."""
_OTHER_MODALITY = re.compile(r"(?<![a-z])ir(?![a-z])|infra|amplitude|confidence|mask|label")


def read_array_file(request: ReadRequest) -> Generator[RawFrame]:
    """Yield the frames of the file's depth array, with its `fps` and `focal` if it has them."""
    with _open_arrays(request.path) as arrays:
        name = _select_depth_array(arrays, request.topic)
        fps, intrinsics = _read_scalar(arrays, "fps"), _read_intrinsics(arrays)
        is_matlab = request.path.suffix.lower() == ".mat"
        for index, pixels in enumerate(_iterate_frames(arrays[name], is_matlab)):
            clock_ns = round(index * 1e9 / fps) if fps else None
            yield RawFrame(pixels, clock_ns, "the file's `fps`", intrinsics=intrinsics)


def count_frames(path: Path) -> int | None:
    """Classify an array file from its headers.

    Returns:
        1 for a single frame; 2 for a clip of any length; 0 for a model, a matrix or other data;
        None if the file is unreadable.
    """
    try:
        with _open_arrays(path) as arrays:
            if "meta" in arrays and "depth" not in arrays:
                return 0
            shapes = [array.squeezed_shape for array in arrays.values()]
            if not any(sum(side >= _MIN_SIDE for side in shape) > 1 for shape in shapes):
                return int("fps" in arrays) * 2
            name = next(iter(_list_depth_arrays(arrays)), None)
            if name and len(arrays[name].squeezed_shape) == 2:
                return 2 if "fps" in arrays and len(arrays[name].shape) > 2 else 1
            return 2
    except Exception:
        return None


def _open_arrays(path: Path) -> AbstractContextManager[dict[str, StoredArray]]:
    return _OPENERS[path.suffix.lower()](path)


def _is_colour(array: StoredArray) -> bool:
    shape = array.squeezed_shape
    return array.dtype.itemsize == 1 or (len(shape) > 2 and shape[-1] in (3, 4))


def _list_depth_arrays(arrays: dict[str, StoredArray]) -> list[str]:
    if "depth" in arrays or len(arrays) == 1:
        return ["depth"] if "depth" in arrays else list(arrays)
    names = [
        name
        for name, array in arrays.items()
        if len(array.squeezed_shape) in (2, 3)
        and sorted(array.squeezed_shape)[-2] >= _MIN_SIDE
        and array.dtype.kind in "iuf"
        and not (_is_colour(array) or _OTHER_MODALITY.search(name.lower()))
    ]
    return [name for name in names if "depth" in name.lower()] or names


def _select_depth_array(arrays: dict[str, StoredArray], topic: str | None) -> str:
    if topic and topic in arrays:
        return topic
    names = [] if "meta" in arrays and "depth" not in arrays else _list_depth_arrays(arrays)
    if not names:
        raise InputError(
            f"has no array named 'depth' (it has {', '.join(list(arrays)[:8]) or 'none'}); save "
            "the frames as one numeric array of that name"
        )
    if len(names) > 1:
        raise InputError(f"has several depth arrays; give --topic {' or '.join(names[:8])}")
    return names[0]


def _read_scalar(arrays: dict[str, StoredArray], name: str) -> float | None:
    if name not in arrays:
        return None
    array = arrays[name]
    if math.prod(array.shape) != 1 or array.dtype.kind not in "iuf":
        raise InputError(f"'{name}' is {array.dtype} of shape {array.shape}; save one number")
    if not 0 < (value := float(array.load().item())) < math.inf:
        raise InputError(f"'{name}' is {value:g}; save a number above 0")
    return value


def _read_intrinsics(arrays: dict[str, StoredArray]) -> Intrinsics | None:
    if focal := _read_scalar(arrays, "focal"):
        return Intrinsics(focal, focal, None, "the file's `focal`")
    for name, array in arrays.items():
        if normalize_key(name) in MATRIX_KEYS and array.shape == (3, 3):
            return parse_camera_matrix(array.load(), f"the file's `{name}`")
    return None


def _iterate_frames(array: StoredArray, is_matlab: bool) -> Iterator[NDArray[Any]]:
    shape = array.squeezed_shape
    if _is_colour(array):
        raise InputError(NOT_DEPTH_MESSAGE)
    if len(shape) not in (2, 3) or array.dtype.kind not in "iuf" or 0 in shape[-2:]:
        raise InputError(
            f"holds {array.dtype} of shape {array.shape}; save numbers as (frames, height, width)"
        )
    shape = (1, *shape)[-3:]

    @cache
    def load_array() -> NDArray[Any]:
        if (size_bytes := math.prod(shape) * array.dtype.itemsize) > MAX_LOADED_BYTES:
            raise InputError(
                f"the array cannot be streamed, and its {size_bytes >> 30} GB exceed the limit of "
                f"{MAX_LOADED_BYTES >> 30} GB; save it as a C-order (frames, height, width) .npy"
            )
        return array.load().reshape(shape)

    if shape[0] and is_frames_last(shape, load_array, default=is_matlab):
        validate_frame_size(shape[1], shape[0])
        yield from _iterate_last_axis(load_array())
        return
    validate_frame_size(shape[2], shape[1])
    if array.stream:
        load_array.cache_clear()
        yield from (block.reshape(shape[1:]) for block in array.stream(shape[1] * shape[2]))
    else:
        yield from load_array()


def _iterate_last_axis(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    if array.flags.f_contiguous:
        yield from array.transpose(2, 0, 1)
        return
    # In C order, one frame touches a cache line for every pixel, so frames are gathered in blocks.
    for start in range(0, array.shape[2], 32):
        block = np.empty((min(32, array.shape[2] - start), *array.shape[:2]), array.dtype)
        for row_index, row in enumerate(array):
            block[:, row_index] = row[:, start : start + 32].T
        yield from block
