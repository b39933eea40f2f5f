"""Writes frames as an MCAP file that ROS 2 tools read, and that survives a killed writer."""

import os
import struct
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from zlib_ng.zlib_ng import crc32

from depthsign.detect.errors import InputError
from depthsign.detect.files import (
    check_output_path,
    convert_os_errors,
    create_file,
    write_atomically,
)
from depthsign.detect.frame import Frame
from depthsign.stream.readers.ros.frame_ids import format_frame_id
from depthsign.stream.readers.ros.mcap_file import LIBRARY_NAME, MAGIC
from depthsign.stream.readers.ros.messages import CAMERA_INFO, IMAGE

_MAX_STAMP_NS = 2**32 * 10**9
_CDR_LITTLE_ENDIAN = b"\0\1\0\0"
_SEPARATOR = "=" * 80
_HEADER_DEFINITIONS = f"""{_SEPARATOR}
MSG: std_msgs/Header
builtin_interfaces/Time stamp
string frame_id
{_SEPARATOR}
MSG: builtin_interfaces/Time
int32 sec
uint32 nanosec
"""
_CAMERA_INFO_DEFINITION = f"""std_msgs/Header header
uint32 height
uint32 width
string distortion_model
float64[] d
float64[9] k
float64[9] r
float64[12] p
uint32 binning_x
uint32 binning_y
sensor_msgs/RegionOfInterest roi
{_HEADER_DEFINITIONS}{_SEPARATOR}
MSG: sensor_msgs/RegionOfInterest
uint32 x_offset
uint32 y_offset
uint32 height
uint32 width
bool do_rectify
"""
_IMAGE_DEFINITION = f"""std_msgs/Header header
uint32 height
uint32 width
string encoding
uint8 is_bigendian
uint32 step
uint8[] data
{_HEADER_DEFINITIONS}"""
_SCHEMAS_AND_CHANNELS = (
    records.Schema(
        id=1, name=CAMERA_INFO, encoding="ros2msg", data=_CAMERA_INFO_DEFINITION.encode()
    ),
    records.Schema(id=2, name=IMAGE, encoding="ros2msg", data=_IMAGE_DEFINITION.encode()),
    *(
        records.Channel(
            id=channel_id,
            schema_id=channel_id,
            topic=f"/camera/depth/{name}",
            message_encoding="cdr",
            metadata={"offered_qos_profiles": "", "writer": LIBRARY_NAME},
        )
        for channel_id, name in ((1, "camera_info"), (2, "image_raw"))
    ),
)


class McapWriter:
    """An open recording. Each frame is one checksummed chunk, flushed as it is written.

    The `mcap` library's writer keeps every chunk's index entry in memory, which at one chunk per
    frame grows without bound; this one keeps them in a temporary file.

    Args:
        path: The file to create.
        overwrite: Replace an existing file. It stays intact until the first frame is written.

    Raises:
        InputError: `path` exists and `overwrite` is false, or it cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        self.path = Path(path)
        self.frame_count = 0
        self._origin_ns = self._first_ns = self._last_ns = 0
        self._compressor = zstandard.ZstdCompressor()
        self._has_partial_record = False
        self._file: BinaryIO | None = None
        self._pending_header = MAGIC + _serialize_records(records.Header("ros2", LIBRARY_NAME))
        self.size_bytes = len(self._pending_header)
        with convert_os_errors(path):
            if overwrite and self.path.is_file():
                check_output_path(path)
            else:
                is_device = overwrite and self.path.exists()
                self._file = self.path.open("wb") if is_device else create_file(path)
            self._index_file = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, frame: Frame) -> None:
        """Append a frame with its intrinsics, orientation, time and stamp.

        Raises:
            OSError: The disk is full or failed. The frames written earlier stay readable.
            InputError: The stamp does not fit a ROS header.
        """
        if not 0 <= (frame.stamp_ns or 0) < _MAX_STAMP_NS:
            raise InputError(f"Frame.stamp_ns must be from 1970 to 2106, got {frame.stamp_ns}")
        time_ns = round(frame.time * 1e9)
        if not self.frame_count:
            self._first_ns = self._last_ns = frame.stamp_ns or 0
            self._origin_ns = self._first_ns - time_ns
        # The log time follows `frame.time`, which is monotonic even when the wall clock is not.
        log_ns = self._last_ns = max(self._origin_ns + time_ns, self._last_ns)
        body = bytearray(b"" if self.frame_count else _serialize_records(*_SCHEMAS_AND_CHANNELS))
        indexes = []
        for channel_id, data in enumerate(_encode_messages(frame, log_ns), 1):
            indexes.append(records.MessageIndex(channel_id, [(log_ns, len(body))]))
            message = records.Message(channel_id, log_ns, data, log_ns, self.frame_count)
            body += _serialize_records(message)
        compressed = self._compressor.compress(body)
        chunk = _serialize_records(
            records.Chunk("zstd", compressed, log_ns, log_ns, crc32(body), len(body))
        )
        first_index, second_index = map(_serialize_records, indexes)
        chunk_end = self.size_bytes + len(chunk)
        entry = records.ChunkIndex(
            chunk_length=len(chunk),
            chunk_start_offset=self.size_bytes,
            compression="zstd",
            compressed_size=len(compressed),
            message_start_time=log_ns,
            message_end_time=log_ns,
            message_index_length=len(first_index) + len(second_index),
            message_index_offsets={1: chunk_end, 2: chunk_end + len(first_index)},
            uncompressed_size=len(body),
        )
        self._append_bytes(chunk + first_index + second_index, _serialize_records(entry))
        self.frame_count += 1

    def close(self) -> None:
        """Write the summary that lets other tools seek. Closing twice has no effect."""
        if self._index_file.closed:
            return
        try:
            if self._file and not self._has_partial_record:
                self._write_summary(self._file)
        finally:
            for file in filter(None, (self._file, self._index_file)):
                with suppress(OSError):  # A failed flush has been reported already.
                    file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _append_bytes(self, data: bytes, index_entry: bytes = b"") -> None:
        if self._has_partial_record:
            raise OSError(f"{self.path}: an earlier write failed")
        self._has_partial_record = True  # Stays set on failure: nothing may follow half a record.
        if self._file:
            self._file.writelines((self._pending_header, data))
            self._file.flush()
        else:
            with write_atomically(self.path) as file:
                file.writelines((self._pending_header, data))
            self._file = self.path.open("ab")
        self._pending_header = b""
        self._index_file.write(index_entry)
        self.size_bytes += len(data)
        self._has_partial_record = False

    def _write_summary(self, file: BinaryIO) -> None:
        self._append_bytes(_serialize_records(records.DataEnd(0)))
        summary_start = self.size_bytes
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=2,
            channel_message_counts={1: self.frame_count, 2: self.frame_count},
            chunk_count=self.frame_count,
            message_count=2 * self.frame_count,
            message_start_time=self._first_ns,
            message_end_time=self._last_ns,
            metadata_count=0,
            schema_count=2,
        )
        self._append_bytes(_serialize_records(*_SCHEMAS_AND_CHANNELS, statistics))
        self._index_file.seek(0)
        while entries := self._index_file.read(1 << 20):
            self._append_bytes(entries)
        self._append_bytes(_serialize_records(records.Footer(summary_start, 0, 0)) + MAGIC)
        with suppress(OSError):  # A pipe or a device cannot be synced.
            os.fsync(file.fileno())


def _serialize_records(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())


def _encode_messages(frame: Frame, log_ns: int) -> tuple[bytes, bytes]:
    """Encode the frame as a CameraInfo and an Image, in little-endian CDR."""
    height, width = frame.depth.shape
    stamp = divmod(log_ns if frame.stamp_ns is None else frame.stamp_ns, 10**9)
    frame_id = format_frame_id(frame).encode() + b"\0"
    padded_length = len(frame_id) + -len(frame_id) % 4
    header = struct.pack(f"<3I{padded_length}s2I", *stamp, len(frame_id), frame_id, height, width)
    focal, x, y = frame.focal, frame.centre[0] - 0.5, frame.centre[1] - 0.5
    camera_matrix = focal, 0, x, 0, focal, y, 0, 0, 1
    identity = 1, 0, 0, 0, 1, 0, 0, 0, 1
    projection = focal, 0, x, 0, 0, focal, y, 0, 0, 0, 1, 0
    camera_info = header + struct.pack("<I12sI", 10, b"plumb_bob", 5)
    camera_info += bytes(-len(camera_info) % 8)  # CDR aligns doubles to 8 bytes.
    camera_info += struct.pack("<35d25x", *[0] * 5, *camera_matrix, *identity, *projection)
    layout = struct.pack("<I6sBx2I", 6, b"16UC1", 0, 2 * width, frame.depth.nbytes)
    pixels = frame.depth.astype("<u2", copy=False).data
    return _CDR_LITTLE_ENDIAN + camera_info, b"".join((_CDR_LITTLE_ENDIAN, header, layout, pixels))
