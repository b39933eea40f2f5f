"""The headerless `.raw` frames that RealSense Viewer and `rs-convert` export."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from depthsign.detect.errors import InputError
from depthsign.stream.readers.calibration import parse_intrinsics, parse_key_values
from depthsign.stream.readers.raw_frame import RawFrame

_RESOLUTIONS = (
    *((256, 144), (320, 240), (424, 240), (480, 270), (640, 360), (640, 400), (640, 480)),
    *((848, 480), (1024, 768), (1280, 720), (1280, 800)),
)
"""RealSense depth modes. Each has a different pixel count."""


def read_realsense_raw(path: Path) -> RawFrame:
    """Read one Z16 frame, with the size, time and intrinsics from its metadata file, if any."""
    metadata = _find_metadata(path)
    fields = parse_key_values(metadata.read_text("utf-8-sig", "replace")) if metadata else {}
    if other_stream := re.search(r"_(Color|Infrared|Confidence)(?!.*_Depth)", path.stem):
        raise InputError(f"holds the {other_stream[1]} stream; give the Depth stream's .raw file")
    if fields.get("format", "z16").lower() != "z16":
        raise InputError(f"has format {fields['format']}; give the Depth stream's Z16 .raw file")
    size_bytes = path.stat().st_size
    sizes: tuple[tuple[int, int], ...] = _RESOLUTIONS
    if "resolutionx" in fields:
        sizes = ((int(fields["resolutionx"]), int(fields["resolutiony"])),)
    size = next((size for size in sizes if 2 * size[0] * size[1] == size_bytes), None)
    if not size and len(sizes) == 1:
        raise ValueError(f"{size_bytes} bytes are not {sizes[0][0]}x{sizes[0][1]} 16-bit pixels")
    if not size:
        raise InputError(
            f"its {size_bytes} bytes match no RealSense resolution; keep the _metadata.csv file "
            "that RealSense Viewer saved with it"
        )
    frame = RawFrame(np.frombuffer(path.read_bytes(), "<u2").reshape(size[::-1]))
    frame.intrinsics = parse_intrinsics(fields, "the _metadata.csv files")
    if time_ms := fields.get("timestampms"):
        frame.clock_ns = int(Decimal(time_ms) * 10**6)
        frame.clock_origin = "the _metadata.csv files"
        frame.stamp_ns = frame.clock_ns if frame.clock_ns > 10**18 else None
    return frame


def _find_metadata(path: Path) -> Path | None:
    prefix, _, timestamp = path.stem.rpartition("_")
    names = (f"{path.stem}_metadata.csv", f"{prefix}_metadata_{timestamp}.txt")
    return next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)
