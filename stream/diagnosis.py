"""The checks of `depthsign doctor`, from the library up to the first frame."""

import sys
from collections.abc import Iterator
from contextlib import closing
from ctypes.util import find_library
from importlib.util import find_spec
from typing import Any

import numpy as np

from depthsign.detect.errors import InputError
from depthsign.stream.cameras import kinect, realsense
from depthsign.stream.cameras.kinect_usb import Finding, check_usb_devices
from depthsign.stream.frame_iterator import iterate_live_frames
from depthsign.stream.nodes.pipeline import ChildStartError

MIN_VALID_FRACTION = 0.2


def diagnose_camera(source: str, **options: Any) -> Iterator[Finding]:
    """Check everything that a camera needs.

    Args:
        source: A `kinect` or `realsense` source name.
        options: Keyword arguments for `iterate_live_frames`.

    Yields:
        One finding per check. The last is the check "frame", if the binding loads.
    """
    if not source.startswith(("kinect", "realsense")):
        raise InputError(f"{source}: not a camera; give kinect or realsense")
    if source.startswith("kinect"):
        yield _check_library()
    yield (binding := _check_binding(source))
    if source.startswith("kinect") and sys.platform == "linux":
        yield from check_usb_devices()
    if binding.status == "ok":
        yield _check_first_frame(source, options)


def _check_library() -> Finding:
    if name := find_library("freenect"):
        return Finding("library", "ok", name)
    # A binding may have been built against a copy that is not on the search path.
    return Finding(
        "library",
        "note" if find_spec("freenect") else "fault",
        "libfreenect is not on the library path",
        "`sudo apt-get install libfreenect-dev`, or `brew install libfreenect`",
    )


def _check_binding(source: str) -> Finding:
    try:
        module = (kinect if source.startswith("kinect") else realsense).load_binding()
    except InputError as error:
        return _convert_to_fault("binding", error)
    return Finding("binding", "ok", module.__name__)


def _check_first_frame(source: str, options: dict[str, Any]) -> Finding:
    try:
        with closing(iterate_live_frames(source, **options)) as frames:
            frame = next(frames)
    except (InputError, ChildStartError) as error:
        return _convert_to_fault("frame", error)
    except OSError as error:  # The capture process needs a temporary directory for its sockets.
        return Finding("frame", "fault", str(error), "set TMPDIR to a writable directory")
    readings = frame.depth[frame.depth > 0]
    valid_fraction = readings.size / frame.depth.size
    height, width = frame.depth.shape
    detail = f"{width}x{height}, {valid_fraction:.0%} of pixels have a reading"
    if valid_fraction < MIN_VALID_FRACTION:
        return Finding("frame", "note", detail, "uncover it, and keep it out of sunlight")
    return Finding("frame", "ok", f"{detail}, median depth {np.median(readings) / 1000:.1f} m")


def _convert_to_fault(check: str, error: Exception) -> Finding:
    detail, _, remedy = str(error).partition("; ")
    if "doctor" in remedy:
        remedy = "fix the faults above; if there are none, try another USB port, without a hub"
    return Finding(check, "fault", detail, remedy)
