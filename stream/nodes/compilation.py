"""Callbacks for numba compilation, which distinguish a slow first run from a hang."""

from collections.abc import Callable
from functools import cache
from typing import Any

COMPILING_MESSAGE = "first run: compiling the detector for this machine, which takes up to a minute"


def register_first_compile_callback(callback: Callable[[], object]) -> None:
    """Call `callback` once, when numba first compiles a kernel that is not in its cache."""
    register_compile_callback(cache(callback))


def register_compile_callback(callback: Callable[[], object]) -> None:
    """Call `callback` whenever numba starts to compile a kernel that is not in its cache."""
    from numba.core import event

    class CompileListener(event.Listener):
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", CompileListener())
