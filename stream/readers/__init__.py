"""Readers for depth recordings and photos.

The functions below are imported on first use, so that reading a photo loads no depth reader.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from depthsign.stream.readers.discovery import find_recordings
    from depthsign.stream.readers.reading import inspect_recording, read

__all__ = ["find_recordings", "inspect_recording", "read"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = "discovery" if name == "find_recordings" else "reading"
    return resolve_name(f"{__name__}.{module_name}:{name}")
