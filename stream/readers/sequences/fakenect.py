"""Dumps made by libfreenect's `fakenect-record`."""

import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from depthsign.detect.errors import InputError
from depthsign.stream.readers import kinect_values
from depthsign.stream.readers.formats import FAKENECT_NAME_PATTERN
from depthsign.stream.readers.intrinsics import Intrinsics
from depthsign.stream.readers.raw_frame import RawFrame, ReadRequest

_HEADER = re.compile(rb"P5 ([0-9]{1,4}) ([0-9]{1,4}) 65535\n")


def read_fakenect(request: ReadRequest) -> Iterator[RawFrame]:
    """Yield the frames of the files named `d-SECONDS-TICKS.pgm`."""
    entries = sorted(
        (int(Decimal(match[1]) * 10**9), int(match[2]), path)
        for path in request.files
        if (match := FAKENECT_NAME_PATTERN.fullmatch(path.name))
    )
    clock_ns, (last_stamp_ns, last_ticks, _) = 0, entries[0]
    for stamp_ns, ticks, path in entries:
        # The device's clock has no jitter, but cannot span a long gap or a restart.
        step_ns = round(kinect_values.compute_elapsed_seconds(last_ticks, ticks) * 1e9)
        host_step_ns = stamp_ns - last_stamp_ns
        clock_ns += step_ns if step_ns > 1e6 and abs(step_ns - host_step_ns) < 5e8 else host_step_ns
        last_stamp_ns, last_ticks = stamp_ns, ticks
        with path.open("rb") as file:
            header = _HEADER.fullmatch(file.readline(32))
            width, height = map(int, header.groups()) if header else (0, 0)
            data = file.read(2 * width * height)
        if not data or len(data) < 2 * width * height:
            raise InputError(f"{path.name} is truncated or damaged; remove it, or copy it again")
        pixels = np.frombuffer(data, "<u2").reshape(height, width)  # Standard PGM is big-endian.
        focal = kinect_values.FOCAL * width / 640
        intrinsics = Intrinsics(focal, focal, None, "nominal for a Kinect")
        yield RawFrame(
            pixels, clock_ns, "the Kinect's clock", stamp_ns, intrinsics, kinect_raw=True
        )
