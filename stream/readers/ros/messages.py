"""The few ROS messages that depth needs, in ROS 1's serialization and in ROS 2's (CDR).

A general decoder would add 0.2 s to every start, and would reject RealSense's images, which have
one field more than the standard's.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.stream.readers.calibration import normalize_key, parse_intrinsics
from depthsign.stream.readers.intrinsics import Intrinsics

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
FLOAT32 = "std_msgs/msg/Float32"
STRING = "std_msgs/msg/String"
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_PNG_MAGIC = b"\x89PNG"
_COMPRESSED_DEPTH_HEADER_BYTES = 12


class Message(NamedTuple):
    """One serialized message of a bag."""

    topic: str
    message_type: str
    log_time_ns: int
    data: bytes
    ros1: bool = False


class CameraInfo(NamedTuple):
    """A camera's calibration. An uncalibrated camera has no intrinsics."""

    frame_id: str
    raw: Intrinsics | None
    """From the matrix K."""
    rectified: Intrinsics | None = None
    """From the matrix P."""


class _FieldReader:
    """Reads a message's fields in order."""

    def __init__(self, message: Message) -> None:
        self._ros1 = message.ros1
        self._data = memoryview(message.data)[0 if message.ros1 else 4 :]
        self._byte_order = "<" if message.ros1 or message.data[1] & 1 else ">"
        self._offset = 0

    def read_numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        size = struct.calcsize(code)
        if count and not self._ros1:
            self._offset += -self._offset % size
        values = struct.unpack_from(f"{self._byte_order}{count}{code}", self._data, self._offset)
        self._offset += size * count
        return values

    def read_bytes(self) -> memoryview:
        (length,) = self.read_numbers("I")
        self._offset += length
        if self._offset > len(self._data):
            raise ValueError("a message is truncated")
        return self._data[self._offset - length : self._offset]

    def read_string(self) -> str:
        return str(self.read_bytes(), "utf-8").rstrip("\0")

    def read_header(self) -> tuple[int, str]:
        *_, seconds, nanoseconds = self.read_numbers("I", 3 if self._ros1 else 2)
        return seconds * 10**9 + nanoseconds, self.read_string()

    def count_remaining_bytes(self) -> int:
        return len(self._data) - self._offset


class ImageMessage:
    """An Image or a CompressedImage, whose pixels are decoded on demand."""

    def __init__(self, message: Message) -> None:
        fields = _FieldReader(message)
        self.stamp_ns, self.frame_id = fields.read_header()
        self.unit_m = 0.0
        """Metres per unit, which RealSense appends to the Images of a ROS 1 bag; otherwise 0."""
        self._format: str | None = None
        if message.message_type == COMPRESSED_IMAGE:
            self._format = fields.read_string()
            self._data = fields.read_bytes()
            self.encoding = _identify_compressed_encoding(self._format, bytes(self._data[:26]))
            """A key of `DEPTH_ENCODINGS` if the image may be depth."""
            return
        self._shape = fields.read_numbers("I", 2)
        self.encoding = fields.read_string()
        self._is_big_endian, self._step = *fields.read_numbers("B"), *fields.read_numbers("I")
        self._data = fields.read_bytes()
        if message.ros1 and fields.count_remaining_bytes() == 4:
            (self.unit_m,) = fields.read_numbers("f")

    def decode_pixels(self) -> NDArray[Any]:
        """Return the (height, width) values as published: integers, or metres for 32FC1."""
        if self.encoding not in DEPTH_ENCODINGS:
            raise InputError(
                f"images with encoding {self.encoding} hold no distances; record the depth topic"
            )
        if self._format is not None:
            return self._decompress_pixels(self._format)
        dtype = np.dtype((">" if self._is_big_endian else "<") + DEPTH_ENCODINGS[self.encoding])
        height, width = self._shape
        if self._step < width * dtype.itemsize or not 0 < height * self._step == len(self._data):
            raise ValueError(f"a {width}x{height} image has {len(self._data)} bytes of data")
        return np.ndarray(self._shape, dtype, self._data, strides=(self._step, dtype.itemsize))

    def _decompress_pixels(self, format_name: str) -> NDArray[Any]:
        from depthsign.stream.readers.depth_images import decode_depth_image

        if "rvl" in format_name:
            raise InputError("the depth is RVL-compressed; record it raw, or with format png")
        if "compressedDepth" not in format_name or self._data[:4] == _PNG_MAGIC:
            return decode_depth_image(bytes(self._data))
        values = decode_depth_image(bytes(self._data[_COMPRESSED_DEPTH_HEADER_BYTES:]))
        if self.encoding != "32FC1":
            return values
        gain, offset = struct.unpack_from("<2f", self._data, 4)  # Floats are sent as inverse depth.
        with np.errstate(all="ignore"):
            return np.where(values > 0, gain / (values.astype(np.float32) - offset), 0)


def _identify_compressed_encoding(format_name: str, start: bytes) -> str:
    """The format names the encoding before compression, which may have reduced it to 8 bits."""
    encoding = format_name.split(";")[0].strip()
    if start.startswith(b"\xff\xd8"):
        return "jpeg"
    if start.startswith(_PNG_MAGIC):
        return "16UC1" if start[24:26] == b"\x10\0" else "png"  # Bit depth 16, greyscale.
    return encoding


def decode_camera_info(message: Message) -> CameraInfo:
    """Decode a CameraInfo, or the String that stands for one in RealSense's `.db3` files."""
    if message.message_type == STRING:
        return CameraInfo("", parse_intrinsics(decode_key_values(message), message.topic))
    fields = _FieldReader(message)
    _, frame_id = fields.read_header()
    height, width = fields.read_numbers("I", 2)
    fields.read_string()
    fields.read_numbers("d", *fields.read_numbers("I"))
    k, _, p = (fields.read_numbers("d", count) for count in (9, 9, 12))
    # Binning needs no field: it follows from the size of the image.
    _, _, left, top, roi_height, roi_width = fields.read_numbers("I", 6)
    width, height = roi_width or width, roi_height or height

    def make_intrinsics(name: str, fx: float, fy: float, cx: float, cy: float) -> Intrinsics | None:
        origin, size = f"{name} of {message.topic}", (width, height) if width and height else None
        if fx <= 0:
            return None
        return Intrinsics.from_opencv(fx, fy or fx, cx - left, cy - top, origin, size)

    return CameraInfo(
        frame_id,
        make_intrinsics("K", k[0], k[4], k[2], k[5]),
        make_intrinsics("P", p[0], p[5], p[2], p[6]),
    )


def decode_number(message: Message) -> float:
    """Decode a Float32, or a String that holds a number."""
    fields = _FieldReader(message)
    is_string = message.message_type == STRING
    return float(
        fields.read_string().replace(",", ".") if is_string else fields.read_numbers("f")[0]
    )


def decode_key_values(message: Message) -> dict[str, str]:
    """Decode RealSense's String of `key=value;...` to the values by normalized key."""
    pairs = (pair.partition("=") for pair in _FieldReader(message).read_string().split(";"))
    return {normalize_key(key): value for key, _, value in pairs}
