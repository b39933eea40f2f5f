"""An Intel RealSense, through `pyrealsense2`."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.readers.units import scale_to_mm
from depthsign.stream.source import CameraUnavailableError, Source

FRAME_TIMEOUT_MS = 5000


def load_binding() -> ModuleType:
    """Import `pyrealsense2`, or raise `InputError` with the install command."""
    try:
        import pyrealsense2
    except ImportError as error:
        raise InputError(
            f"realsense: cannot load pyrealsense2 ({error}); `pip install pyrealsense2`"
        ) from error
    return pyrealsense2


def stream_realsense(source: Source, deliver: Callable[[Frame], bool]) -> None:
    """Capture frames.

    Args:
        source: Named `realsense`, or that with `:N`, `:SERIAL` or `:FILE`.
        deliver: Receives each frame, and returns False to stop.

    Raises:
        CameraUnavailableError: The camera is absent or busy, or stopped sending.
    """
    library = load_binding()
    try:
        pipeline = library.pipeline()
        profile = pipeline.start(_build_config(library, pipeline, source.name))
        try:
            # The scale is a float32, so 0.001 m is not exactly 1 mm without rounding.
            unit_mm = round(1000 * profile.get_device().first_depth_sensor().get_depth_scale(), 6)
            while deliver(_make_frame(source, pipeline.wait_for_frames(FRAME_TIMEOUT_MS), unit_mm)):
                pass
        finally:
            pipeline.stop()
    except RuntimeError as error:
        raise CameraUnavailableError(
            f"{source.name}: {str(error).strip()}; check its cable, "
            "or run `depthsign doctor realsense`"
        ) from error


def select_serial(selector: str, serials: Iterable[str]) -> str:
    """Find a connected camera.

    Args:
        selector: A serial number in any letter case, or an index into the sorted serial numbers.
        serials: Those of the connected cameras.

    Returns:
        One of `serials`.

    Raises:
        RuntimeError: No camera matches; the library reports its own failures in the same way.
    """
    serials = sorted(serials)
    for index, serial in enumerate(serials):
        if selector.casefold() in (str(index), serial.casefold()):
            return serial
    if serials:
        raise RuntimeError(f"no RealSense found as {selector}, only {', '.join(serials)}")
    raise RuntimeError("no RealSense found (an L515 needs librealsense 2.54 or older)")


def _build_config(library: ModuleType, pipeline: Any, name: str) -> Any:
    selector = name.partition(":")[2] or "0"
    config = library.config()
    if selector.isalnum():
        devices = library.context().query_devices()
        serials = (device.get_info(library.camera_info.serial_number) for device in devices)
        config.enable_device(select_serial(selector, serials))
    elif Path(selector).is_file():
        config.enable_device_from_file(selector)
    else:
        raise InputError(
            f"{name}: not a camera; after the colon give an index, a serial number, or an "
            "existing .bag or .db3 file"
        )
    config.enable_stream(library.stream.depth, 640, 480, library.format.z16, 30)
    if not config.can_resolve(library.pipeline_wrapper(pipeline)):
        config.disable_all_streams()
        config.enable_stream(library.stream.depth)
    return config


def _make_frame(source: Source, frameset: Any, unit_mm: float) -> Frame:
    arrival_s, depth = time.perf_counter(), frameset.get_depth_frame()
    intrinsics = depth.profile.as_video_stream_profile().get_intrinsics()
    return Frame(
        scale_to_mm(np.asanyarray(depth.get_data()), unit_mm),
        source.focal or intrinsics.fx,
        arrival_s,
        centre=(intrinsics.ppx + 0.5, intrinsics.ppy + 0.5),  # Its origin is a pixel's centre.
        stamp_ns=time.time_ns(),
    )
