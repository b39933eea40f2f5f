"""Compilation options and the disk cache of every numba kernel."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache

_INTRINSICS_CHECKSUM = crc32(Path(__file__).with_name("intrinsics.py").read_bytes())


class _RecoveringCache(FunctionCache):
    """Treats a corrupt cache file, as after a power cut, or a full disk as a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Intrinsics are compiled into their callers, so editing one must invalidate the cache.
        self._cache_file._source_stamp = (self._cache_file._source_stamp, _INTRINSICS_CHECKSUM)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # a truncated file can raise almost any type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        # Saving reads the index again, which is still corrupt if it could not be rewritten.
        with suppress(Exception):
            super().save_overload(signature, compile_result)


def compile_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a function on first use, and cache it on disk. It runs without the GIL.

    The cache tracks only the kernel's own file and intrinsics.py, so a kernel must not call a
    kernel, or read a constant, from any other file.

    Args:
        function: The Python function.
        **options: Further options of `numba.njit`.

    Returns:
        The kernel.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    if not numba.config.DISABLE_JIT:
        # With a read-only install and no home directory there is no cache, and each run compiles.
        with suppress(RuntimeError):
            compiled._cache = _RecoveringCache(function)
    return cast(Function, compiled)


def compile_fastmath_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compile_kernel`, but let float sums be reordered, so that they can be vectorized."""
    return compile_kernel(function, fastmath={"reassoc", "contract", "nsz"})


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function that is inlined into kernels before they are optimized."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy"))
