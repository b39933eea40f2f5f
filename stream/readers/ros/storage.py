"""The storage formats of bags (MCAP, SQLite and ROS 1), each behind the same two functions."""

import shutil
import tempfile
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from depthsign.detect.errors import InputError
from depthsign.detect.files import convert_os_errors
from depthsign.stream.readers.raw_frame import MAX_MESSAGE_BYTES
from depthsign.stream.readers.ros import mcap_file
from depthsign.stream.readers.ros.messages import Message
from depthsign.stream.readers.ros.topics import is_relevant_topic

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

type _TopicFilter = Callable[[str, str], bool]


@contextmanager
def prepare_storage_file(path: Path) -> Iterator[Path]:
    """Yield a file that can be read in place: `path`, or a temporary copy.

    A `.zstd` file is decompressed. A `.db3` with a write-ahead log is copied and the log is
    merged into the copy, because SQLite writes beside a database to read its log.
    """
    log = path.with_name(f"{path.name}-wal")
    is_compressed = path.suffix.lower() in (".zstd", ".zst")
    if not (is_compressed or (log.is_file() and log.stat().st_size)):
        yield path
        return
    from compression import zstd

    with tempfile.TemporaryDirectory(prefix="depthsign-") as directory:
        copy = Path(directory, path.stem if is_compressed else path.name)
        with (
            zstd.open(path) if is_compressed else path.open("rb") as source,
            convert_os_errors(directory, "write a temporary copy"),
        ):
            with copy.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
            if not is_compressed:
                shutil.copyfile(log, copy.with_name(log.name))
                with _connect_sqlite(copy, "mode=rw") as database:
                    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        yield copy


def read_topic_types(path: Path) -> dict[str, str] | None:
    """Return the message type of each topic that has messages; None if the file has no list."""
    match path.suffix.lower():
        case ".mcap":
            return mcap_file.read_topic_types(path)
        case ".bag":
            with _open_ros1_bag(path) as bag:
                return {c.topic: c.msgtype for c in bag.connections if c.msgcount}
    with _connect_sqlite(path) as database:
        query = "SELECT name, type FROM topics WHERE id IN (SELECT topic_id FROM messages)"
        return dict(database.execute(query))


def read_messages(path: Path, topics: Container[str | None] | None = None) -> Iterator[Message]:
    """Yield a storage file's messages in order.

    Args:
        path: From `prepare_storage_file`.
        topics: The topics to read. None reads every relevant topic.
    """

    def is_selected(topic: str, message_type: str) -> bool:
        return is_relevant_topic(topic, message_type) if topics is None else topic in topics

    match path.suffix.lower():
        case ".mcap":
            messages = (m for m in mcap_file.read_mcap_messages(path) if is_selected(*m[:2]))
        case ".bag":
            messages = _read_ros1_messages(path, is_selected)
        case _:
            messages = _read_sqlite_messages(path, is_selected)
    with closing(messages):
        for message in messages:
            # No CDR message starts with these bytes, so a bag's metadata is not needed for this.
            if not message.ros1 and message.data.startswith(_ZSTD_MAGIC):
                message = message._replace(data=_decompress_message(message.data))
            if len(message.data) > MAX_MESSAGE_BYTES:
                raise ValueError(
                    f"a message of {len(message.data)} bytes exceeds the limit of "
                    f"{MAX_MESSAGE_BYTES >> 20} MB"
                )
            yield message


def _decompress_message(data: bytes) -> bytes:
    from compression import zstd

    return zstd.ZstdDecompressor().decompress(data, MAX_MESSAGE_BYTES + 1)


def _connect_sqlite(path: Path, parameters: str = "immutable=1") -> closing[Any]:
    import sqlite3

    # `as_uri` escapes "#", "?" and "%". A generator may be resumed on another thread.
    uri = f"{path.absolute().as_uri()}?{parameters}"
    return closing(sqlite3.connect(uri, uri=True, check_same_thread=False))


def _read_sqlite_messages(path: Path, is_selected: _TopicFilter) -> Generator[Message]:
    with _connect_sqlite(path) as database:
        rows = database.execute("SELECT id, name, type FROM topics")
        topics = {row[0]: row[1:] for row in rows if is_selected(*row[1:])}
        query = (
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join('?' * len(topics))}) ORDER BY timestamp, id"
        )
        for topic_id, time_ns, data in database.execute(query, list(topics)):
            topic, message_type = topics[topic_id]
            yield Message(topic, message_type, time_ns, data)


def _open_ros1_bag(path: Path) -> closing[Any]:
    from rosbags import rosbag1

    reader = rosbag1.Reader(path)
    try:
        reader.open()
    except rosbag1.ReaderError as error:
        raise InputError(
            f"cannot be read ({str(error).rstrip('.')}); copy it again, or run `rosbag reindex`"
        ) from error
    return closing(reader)


def _read_ros1_messages(path: Path, is_selected: _TopicFilter) -> Generator[Message]:
    with _open_ros1_bag(path) as bag:
        connections = [c for c in bag.connections if is_selected(c.topic, c.msgtype)]
        for connection, time_ns, data in bag.messages(connections) if connections else ():
            yield Message(connection.topic, connection.msgtype, time_ns, data, ros1=True)
