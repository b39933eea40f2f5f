"""A Kinect v1, through the `freenect` binding."""

import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.readers.kinect_values import FAR_CLAMP_MM, FOCAL, convert_raw_to_mm
from depthsign.stream.source import CameraUnavailableError, Source


def load_binding() -> ModuleType:
    """Import `freenect`, or raise `InputError` with the install commands."""
    try:
        import freenect
    except ImportError as error:
        raise InputError(
            f"kinect: cannot load the freenect binding ({error}); install libfreenect-dev, then "
            "`pip install freenect`, or try `depthsign demo`, which needs no camera"
        ) from error
    return freenect


def stream_kinect(source: Source, deliver: Callable[[Frame], bool]) -> None:
    """Capture frames. Call this once per process, as the binding's callbacks are global.

    Args:
        source: Named `kinect` or `kinect:N`.
        deliver: Receives each frame, and returns False to stop.

    Raises:
        CameraUnavailableError: The camera is absent or busy, or stopped sending.
    """
    index = source.name.partition(":")[2] or "0"
    if not (index.isdecimal() and len(index) < 3):
        raise InputError(f"{source.name}: not a camera; give kinect, or kinect:N counting from 0")
    freenect = load_binding()
    context = freenect.init()
    if not context or freenect.num_devices(context) <= int(index):
        raise CameraUnavailableError(
            f"{source.name}: no Kinect found; check its USB cable and power adapter, "
            "or run `depthsign doctor`"
        )
    device = freenect.open_device(context, int(index))
    if not device:
        raise CameraUnavailableError(
            f"{source.name}: found, but busy or not permitted; run `depthsign doctor`"
        )
    mode = freenect.DEPTH_11BIT if source.kinect_raw else freenect.DEPTH_MM
    if freenect.set_depth_mode(device, freenect.RESOLUTION_MEDIUM, mode) < 0:
        raise InputError(f"{source.name}: the driver rejects the depth mode; try --kinect-raw")

    # The binding discards exceptions from the depth callback, so that callback only copies.
    pending: list[tuple[Any, float]] = []
    is_running = True

    def copy_depth(_: object, depth: Any, __: int) -> None:
        # The device's clock wraps every 71 s and resets with the device, so the host's is used.
        pending.append((depth.copy(), time.perf_counter()))

    def deliver_pending(*_: object) -> None:
        nonlocal is_running
        while pending and is_running:
            is_running = deliver(_make_frame(source, *pending.pop(0)))
        if not is_running:
            raise freenect.Kill

    freenect.runloop(depth=copy_depth, body=deliver_pending, dev=device)
    freenect.close_device(device)
    freenect.shutdown(context)
    if is_running:
        raise CameraUnavailableError(f"{source.name}: the Kinect stopped sending; check its cables")


def _make_frame(source: Source, values: Any, arrival_s: float) -> Frame:
    depth_mm = convert_raw_to_mm(values) if source.kinect_raw else values * (values < FAR_CLAMP_MM)
    return Frame(depth_mm, source.focal or FOCAL, arrival_s, stamp_ns=time.time_ns())
