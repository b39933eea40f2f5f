"""Streams and verifies the messages of an MCAP file, even if its writer was killed."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk, get_chunk_data_stream
from zlib_ng.zlib_ng import crc32

from depthsign.detect.errors import InputError
from depthsign.stream.readers.raw_frame import MAX_MESSAGE_BYTES
from depthsign.stream.readers.ros.messages import Message

MAGIC = b"\x89MCAP0\r\n"
LIBRARY_NAME = "depthsign"
"""The writer's name in the header of depthsign's own recordings."""


class _BoundedReader:
    """Rejects a read past the end of the file, so that a damaged length allocates nothing."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._remaining_bytes = file, os.fstat(file.fileno()).st_size

    def read(self, size: int) -> bytes:
        if size > self._remaining_bytes:
            raise EOFError("a record extends past the end of the file")
        self._remaining_bytes -= size
        return self._file.read(size)


def is_native_recording(path: Path) -> bool:
    """Return whether `McapWriter` wrote the file. Raises `InputError` if it is not MCAP."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError("empty, or not an MCAP file; copy or record it again")
    # The header has no checksum, so the first chunk also names the writer.
    return any(
        (isinstance(record, records.Header) and record.library == LIBRARY_NAME)
        or (isinstance(record, records.Channel) and record.metadata.get("writer") == LIBRARY_NAME)
        for record in islice(_read_records(path), 4)
    )


def read_topic_types(path: Path) -> dict[str, str] | None:
    """Return the message type of each topic that has messages; None without an intact summary."""
    try:
        with path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=MAX_MESSAGE_BYTES).get_summary()
        if not (summary and summary.statistics):
            return None
        counts = summary.statistics.channel_message_counts
        return {
            channel.topic: _get_message_type(summary.schemas[channel.schema_id])
            for channel in summary.channels.values()
            if channel.schema_id and counts.get(channel.id)
        } or None
    except Exception:
        return None


def read_mcap_messages(path: Path) -> Iterator[Message]:
    """Yield the ROS messages in the file's order."""
    message_types: dict[int, str] = {}
    channels: dict[int, records.Channel] = {}
    next_sequences: dict[int, int] | None = None  # By channel; only for native recordings.
    for record in _read_records(path, warn_if_truncated=True):
        match record:
            case records.Message():
                # A chunk with a damaged opcode is skipped without an error.
                if next_sequences is not None:
                    if record.sequence != next_sequences.get(record.channel_id, 0):
                        raise ValueError("a frame is missing")
                    next_sequences[record.channel_id] = record.sequence + 1
                channel = channels[record.channel_id]
                if channel.message_encoding in ("cdr", "ros1"):
                    message_type = message_types[channel.schema_id]
                    ros1 = channel.message_encoding == "ros1"
                    yield Message(channel.topic, message_type, record.log_time, record.data, ros1)
            case records.Channel():
                channels[record.id] = record
            case records.Schema():
                message_types[record.id] = _get_message_type(record)
            case records.Header() if record.library == LIBRARY_NAME:
                next_sequences = {}
            case records.Statistics() if next_sequences:
                if sum(next_sequences.values()) != record.message_count:
                    raise ValueError("the last frame is missing")


def _get_message_type(schema: records.Schema) -> str:
    return schema.name if "/msg/" in schema.name else schema.name.replace("/", "/msg/")


def _read_records(path: Path, warn_if_truncated: bool = False) -> Iterator[records.McapRecord]:
    with path.open("rb") as file:
        stream = StreamReader(
            _BoundedReader(file),  # type: ignore[arg-type]
            emit_chunks=True,
            validate_crcs=True,
            record_size_limit=MAX_MESSAGE_BYTES,
        )
        try:
            for record in stream.records:
                yield from _unpack_chunk(record) if isinstance(record, records.Chunk) else [record]
        except EOFError:
            if file.seek(-len(MAGIC), os.SEEK_END) and file.read() == MAGIC:
                raise  # The file is complete, so one of its length fields is damaged.
            if warn_if_truncated:
                logging.getLogger("depthsign").warning(
                    "%s: ends early, as when its recorder is killed; read to its last whole frame",
                    path,
                )


def _unpack_chunk(chunk: records.Chunk) -> list[records.McapRecord]:
    size_bytes = chunk.uncompressed_size
    if chunk.compression == "zstd":  # The decoder allocates the size in the zstd header.
        size_bytes = max(size_bytes, zstandard.frame_content_size(chunk.data))
    if size_bytes > MAX_MESSAGE_BYTES:
        raise ValueError(
            f"a chunk of {size_bytes} bytes exceeds the limit of {MAX_MESSAGE_BYTES >> 20} MB"
        )
    # The library's own CRC check takes five times as long as zlib-ng's.
    stream, length = get_chunk_data_stream(chunk)
    data = stream.read(length)
    if chunk.uncompressed_crc not in (0, crc32(data)):
        raise ValueError("a chunk's CRC-32 does not match")
    return breakup_chunk(replace(chunk, compression="", data=data))
