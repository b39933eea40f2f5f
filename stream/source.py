"""A camera or a recording, with its reading and playback options."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from depthsign.detect.errors import InputError

_LIVE_PREFIX = re.compile("(kinect|realsense)(:|$)|(tcp|ipc)://", re.IGNORECASE)


class CameraUnavailableError(InputError):
    """A transient fault: the camera is unplugged, or another program has it open."""


def normalize_source_name(name: str | os.PathLike[str]) -> str:
    """Return `name` with its camera type or URL scheme in lower case, unless it is a path."""
    match = _LIVE_PREFIX.match(name) if isinstance(name, str) else None
    if match and not Path(name).exists():
        return match[0].lower() + match.string[match.end() :]
    return os.fspath(name)


def is_live_source(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` is a camera or a capture node's endpoint, and not a recording."""
    match = _LIVE_PREFIX.match(normalize_source_name(name)) if isinstance(name, str) else None
    return match is not None and match[0].islower()


@dataclass(frozen=True)
class Source:
    """The fields from `focal` to `keys` are the command's options of the same names."""

    name: str
    focal: float | None = None
    camera: str | None = None
    fps: float | None = None
    depth_scale: float | None = None
    topic: str | None = None
    loop: bool = False
    unpaced: bool = False
    kinect_raw: bool = False
    wait: bool = False
    keys: str | None = None
    is_live: bool = field(default=False, kw_only=True)

    @classmethod
    def from_options(cls, name: str | os.PathLike[str], options: dict[str, Any]) -> Source:
        """Create a source.

        Args:
            name: A camera name, an endpoint or a path.
            options: Keyword options. Those not in `SOURCE_OPTIONS` are ignored.

        Returns:
            The source. A live one is never unpaced.
        """
        selected = {key: value for key, value in options.items() if key in SOURCE_OPTIONS}
        if selected.get("keys"):
            selected["keys"] = os.fspath(selected["keys"])
        if is_live := is_live_source(name):
            selected["unpaced"] = False
        return cls(normalize_source_name(name), is_live=is_live, **selected)

    def get_read_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `read`."""
        names = ("focal", "camera", "fps", "depth_scale", "kinect_raw", "topic")
        return {name: getattr(self, name) for name in names}


SOURCE_OPTIONS = {option.name for option in fields(Source)} - {"name", "is_live"}
