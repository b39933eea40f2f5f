"""The two messages that cross ZeroMQ sockets: a frame, and the scan of a frame.

Each is one part: the magic, a CRC-32 of all that follows it, the header's length, a MessagePack
header, then little-endian uint16 pixels: all of a frame's, or a scan's depth grid. Field names
are the wire's keys.
"""

import math
import struct
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32  # six times as fast as the standard library

from depthsign.detect.aggregation.occlusion import GRID_SHAPE
from depthsign.detect.detection import Detection
from depthsign.detect.frame import MAX_SIDE, Frame
from depthsign.detect.person import Person

MAX_HEADER_BYTES = 1 << 22
MAX_FRAME_BYTES = 2 * MAX_SIDE**2 + MAX_HEADER_BYTES
MAX_DETECTIONS = 4096

_FRAME_MAGIC, _SCAN_MAGIC = b"DSF1", b"DSS1"
_PREFIX = struct.Struct("<4sII")
_MAX_MAGNITUDE = 1e12

_Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]
_Finite = Annotated[float, msgspec.Meta(ge=-_MAX_MAGNITUDE, le=_MAX_MAGNITUDE)]


class WireError(ValueError):
    """A message that is damaged or of another protocol."""


class FrameHeader(msgspec.Struct, frozen=True):
    """The fields of a `Frame` except its pixels."""

    source: bytes
    number: Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
    time: _Finite
    stamp_ns: int | None
    width: _Side
    height: _Side
    focal: _Finite
    centre: tuple[_Finite, _Finite]
    captured_s: _Finite
    """`time.perf_counter()` on the capturing machine."""
    rotation: int = 0
    mirrored: bool = False

    def to_frame(self, pixels: bytes | memoryview) -> Frame:
        """Build the frame from `height` x `width` little-endian uint16 `pixels`."""
        try:
            return Frame(
                np.frombuffer(pixels, "<u2").reshape(self.height, self.width),
                self.focal,
                self.time,
                number=self.number,
                centre=self.centre,
                source=self.source.decode(errors="surrogateescape"),
                stamp_ns=self.stamp_ns,
                rotation=self.rotation,
                mirrored=self.mirrored,
            )
        except ValueError as error:
            raise WireError(str(error)) from error


class Scan(msgspec.Struct, frozen=True):
    """The detector's results for one frame."""

    header: FrameHeader
    detections: Annotated[list[Detection], msgspec.Meta(max_length=MAX_DETECTIONS)]
    people: list[Person] = []
    detector_id: int = 0
    """Changes when the detector restarts, and with it the numbering of people."""


class DecodedScan(NamedTuple):
    """A `Scan`, with the other arguments of `Aggregator.update`."""

    scan: Scan
    blank_frame: Frame
    """Has the scanned frame's size, number and time."""
    depth_grid: NDArray[np.uint16] | None


def encode_frame(frame: Frame, captured_s: float) -> bytes:
    """Serialize a frame.

    Args:
        frame: The frame.
        captured_s: `time.perf_counter()` at capture.

    Returns:
        One message.
    """
    height, width = frame.depth.shape
    header = FrameHeader(
        source=frame.source.encode(errors="surrogateescape"),
        number=frame.number,
        time=frame.time,
        stamp_ns=frame.stamp_ns,
        width=width,
        height=height,
        focal=frame.focal,
        centre=frame.centre,
        captured_s=captured_s,
        rotation=frame.rotation,
        mirrored=frame.mirrored,
    )
    return _pack_message(_FRAME_MAGIC, header, frame.depth.astype("<u2", copy=False).data)


def decode_frame(message: bytes | memoryview) -> tuple[FrameHeader, Frame]:
    """Parse the output of `encode_frame`.

    Returns:
        The header, and a frame that shares no writable memory with `message`.

    Raises:
        WireError: The message is invalid.
    """
    header, pixels = _unpack_message(_FRAME_MAGIC, message, FrameHeader)
    return header, header.to_frame(pixels)


def encode_scan(scan: Scan, depth_grid: NDArray[np.uint16]) -> bytes:
    """Serialize a scan.

    Args:
        scan: Only its first `MAX_DETECTIONS` detections are sent.
        depth_grid: `sample_depth_grid` of the scanned frame.

    Returns:
        One message.
    """
    scan = msgspec.structs.replace(scan, detections=scan.detections[:MAX_DETECTIONS])
    return _pack_message(_SCAN_MAGIC, scan, depth_grid.astype("<u2", copy=False).tobytes())


def decode_scan(message: bytes | memoryview) -> DecodedScan:
    """Parse the output of `encode_scan`.

    Raises:
        WireError: The message is invalid.
    """
    scan, pixels = _unpack_message(_SCAN_MAGIC, message, Scan)
    if len(pixels) not in (0, 2 * math.prod(GRID_SHAPE)):
        raise WireError(f"the depth grid has {len(pixels)} bytes, not {GRID_SHAPE} pixels")
    for detection in scan.detections:
        _validate_detection(detection)
    return DecodedScan(
        scan,
        scan.header.to_frame(_get_zero_bytes(2 * scan.header.width * scan.header.height)),
        np.frombuffer(pixels, "<u2").reshape(GRID_SHAPE) if pixels else None,
    )


@lru_cache(maxsize=1)
def _get_zero_bytes(count: int) -> bytes:
    return bytes(count)


def _validate_detection(detection: Detection) -> None:
    timing = detection.hold_s, detection.release_s or 0
    points = detection.position, detection.world, detection.pointer
    groups = detection.box, timing, *filter(None, points), *(detection.keypoints or {}).values()
    is_finite = all(abs(value) < _MAX_MAGNITUDE for group in groups for value in group)
    if not is_finite or not 0 <= detection.score <= 1:
        raise WireError(f"a value is out of range in {detection}")


def _pack_message(magic: bytes, body: msgspec.Struct, pixels: bytes | memoryview) -> bytes:
    # A scanner may leave numpy scalars in a Detection.
    header = msgspec.msgpack.encode(body, enc_hook=lambda scalar: scalar.item())
    checksum = crc32(pixels, crc32(struct.pack("<I", len(header)) + header))
    return b"".join((_PREFIX.pack(magic, checksum, len(header)), header, pixels))


def _unpack_message[Body](
    expected_magic: bytes, message: bytes | memoryview, body_type: type[Body]
) -> tuple[Body, memoryview]:
    view = memoryview(message)
    try:
        magic, checksum, length = _PREFIX.unpack_from(view)
        if magic != expected_magic or length > MAX_HEADER_BYTES or checksum != crc32(view[8:]):
            raise ValueError(f"magic {magic!r}, length {length} or checksum {checksum} is invalid")
        end = _PREFIX.size + length
        return msgspec.msgpack.decode(view[_PREFIX.size : end], type=body_type), view[end:]
    except (struct.error, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise WireError(str(error)) from error
