"""The TUM RGB-D layout: a `depth.txt` that lists the time and path of each frame."""

import re
from collections.abc import Iterator
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.parallel import map_in_order
from depthsign.stream.readers.calibration import Calibration
from depthsign.stream.readers.intrinsics import Intrinsics
from depthsign.stream.readers.raw_frame import RawFrame, ReadRequest
from depthsign.stream.readers.sequences.frame_files import read_frame_file
from depthsign.stream.readers.sequences.timestamps import parse_epoch_ns
from depthsign.stream.readers.units import TUM_HEADER, TUM_INDEX, TUM_UNIT

TUM_INTRINSICS = {
    "freiburg1": Intrinsics(517.3, 516.5, (319.1, 255.8), "TUM's freiburg1 calibration"),
    "freiburg2": Intrinsics(520.9, 521.0, (325.6, 250.2), "TUM's freiburg2 calibration"),
    "freiburg3": Intrinsics(535.4, 539.2, (320.6, 248.1), "TUM's freiburg3 calibration"),
}
"""By the camera name in the comments of `depth.txt`, for 640x480 frames."""
_ROW = re.compile(r"\s*([0-9]+\.?[0-9]*)[\s,;]+(\S.*?)\s*")


def read_tum(request: ReadRequest) -> Iterator[RawFrame]:
    """Yield the listed frames, or only the one that `request.path` names."""
    index = request.files[0]
    text = index.read_text("utf-8-sig", errors="surrogateescape")
    rows = list(_parse_rows(text, index.name))
    if not request.path.is_dir():
        rows = [row for row in rows if Path(row[1]).name == request.path.name]
    intrinsics = next((value for name, value in TUM_INTRINSICS.items() if name in text), None)
    # Other datasets copy this layout with other units, so only TUM's own files imply the unit.
    unit = Calibration(index.parent).unit or (TUM_UNIT if intrinsics else None)
    tum_likeness = TUM_HEADER if "# depth maps" in text else TUM_INDEX

    def read_row(row: tuple[int, str]) -> RawFrame:
        frame = read_frame_file(index.parent / row[1], request.topic)
        frame.clock_ns = frame.stamp_ns = row[0]
        frame.clock_origin = index.name
        if frame.pixels.dtype.kind != "f":
            frame.unit, frame.tum_likeness = unit, tum_likeness
        if frame.pixels.shape == (480, 640):
            frame.intrinsics = intrinsics
        return frame

    return map_in_order(read_row, rows, request.threads)


def _parse_rows(text: str, index_name: str) -> Iterator[tuple[int, str]]:
    has_rows = False
    for line_number, line in enumerate(text.splitlines(), 1):
        if match := _ROW.fullmatch(line):
            has_rows = True
            yield parse_epoch_ns(match[1]), match[2].replace("\\", "/")
        elif has_rows and line.strip(" \t,;") and not line.lstrip().startswith("#"):
            raise InputError(
                f"line {line_number} of {index_name} must be 'SECONDS PATH', got {line[:60]!r}"
            )
