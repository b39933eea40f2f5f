"""Records every frame of a source to one file, or to a directory of timestamped segments."""

import math
import re
import shutil
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.files import (
    check_output_path,
    convert_os_errors,
    delete_file,
    is_same_file,
    make_directory,
)
from depthsign.detect.frame import Frame
from depthsign.stream.mcap_writer import McapWriter
from depthsign.stream.output import Output
from depthsign.stream.readers.formats import INDEX_NAMES
from depthsign.stream.readers.ros.mcap_file import is_native_recording

DEFAULT_MIN_FREE_GB = 1.0
"""For a directory; a single file has no default."""
MIN_SEGMENTS_PER_QUOTA = 10
"""Segments are kept this small relative to the usable space, so that deleting one loses little."""
RECLAIM_TIMEOUT_S = 60.0
"""Copy-on-write file systems report a deleted file's space as free only after a delay."""
_SEGMENT_NAME = re.compile(r"depthsign-\d{8}T\d{6}\.\d{6}Z\.mcap")


@dataclass(frozen=True)
class StorageOptions:
    """The fields are named as the command's options are."""

    overwrite: bool = False
    segment_s: float = 300.0
    max_gb: float | None = None
    min_free_gb: float | None = None
    delete_oldest: bool = False


class RecordingStoppedError(InputError):
    """A storage limit was reached, or the disk failed. The frames written stay readable."""


class Recorder:
    """Validates `path` at once, but creates no file until the first frame.

    Args:
        path: An `.mcap` file, or a directory for segments.
        storage: Limits, and whether files may be replaced or deleted.
        sources: The names of the inputs, which are never replaced or deleted.

    Raises:
        InputError: `path` cannot be used.
    """

    def __init__(self, path: Path, storage: StorageOptions, sources: Sequence[str] = ()) -> None:
        self.path, self._storage = path, storage
        self.frame_count = 0
        self._is_segmented = is_directory_target(path)
        self._may_delete = self._is_segmented and storage.delete_oldest
        min_free_gb = storage.min_free_gb
        if min_free_gb is None:
            min_free_gb = DEFAULT_MIN_FREE_GB if self._is_segmented else 0.0
        self._min_free_bytes = min_free_gb * 1e9
        self._max_bytes = (storage.max_gb or math.inf) * 1e9
        self._writer: McapWriter | None = None
        self._segment_start_s = 0.0
        self._pending_reclaim: tuple[float, float] | None = None
        """The free bytes and the time of a deletion that has not yet freed any space."""
        self._segments: deque[tuple[Path, int]] = deque()
        """Closed segments and their sizes, oldest first."""
        with convert_os_errors(path):
            self._prepare_output(sources)
        self._closed_bytes = sum(size for _, size in self._segments)

    def write(self, frame: Frame) -> None:
        """Append a frame, starting a segment or deleting old ones as needed.

        Raises:
            RecordingStoppedError: A limit was reached, or the disk failed.
        """
        try:
            free_bytes = self._measure_free_bytes()
            if self._is_segment_full(frame, free_bytes):
                self._close_writer()
            self._enforce_limits(frame, free_bytes)
            if not self._writer:
                self._writer, self._segment_start_s = self._open_writer(), frame.time
            self._writer.write(frame)
        except (OSError, InputError) as error:
            with suppress(OSError):
                self._close_writer()
            raise self._make_stopped_error(error) from error
        self.frame_count += 1

    def close(self) -> None:
        """Finish the open file."""
        try:
            self._close_writer()
        except OSError as error:
            raise self._make_stopped_error(error) from error

    def _prepare_output(self, sources: Sequence[str]) -> None:
        path, inputs = self.path, [Path(source) for source in sources]
        if any(is_same_file(path, source) for source in inputs):
            raise InputError(f"{path}: the output is the source itself; choose another path")
        directories = [p.parent if p.name.lower() in INDEX_NAMES else p for p in inputs]
        inputs += [entry for each in directories if each.is_dir() for entry in each.iterdir()]
        if self._is_segmented:
            make_directory(path)
            protected = {source.resolve() for source in inputs}
            self._segments.extend(
                (entry, entry.stat().st_size)
                for entry in sorted(path.iterdir())
                if _is_own_segment(entry) and entry.resolve() not in protected
            )
            return
        if path.suffix.lower() != ".mcap":
            raise InputError(f"{path}: recordings are MCAP; name a .mcap file or a directory")
        check_output_path(path, inputs)
        if path.exists() and not self._storage.overwrite:
            raise InputError(f"{path}: already exists; choose another path, or add --overwrite")

    def _open_writer(self) -> McapWriter:
        if not self._is_segmented:
            return McapWriter(self.path, self._storage.overwrite)
        return McapWriter(self.path / f"depthsign-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.mcap")

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
            self._segments.append((writer.path, writer.size_bytes))
            self._closed_bytes += writer.size_bytes

    def _measure_free_bytes(self) -> float:
        if not self._min_free_bytes:
            return math.inf
        return shutil.disk_usage(self.path if self._is_segmented else self.path.parent).free

    def _count_used_bytes(self) -> int:
        return self._closed_bytes + (self._writer.size_bytes if self._writer else 0)

    def _is_segment_full(self, frame: Frame, free_bytes: float) -> bool:
        if not (self._writer and self._is_segmented):
            return False
        usable_bytes = self._count_used_bytes() + free_bytes - self._min_free_bytes
        return (
            frame.time - self._segment_start_s >= self._storage.segment_s
            or self._writer.size_bytes * MIN_SEGMENTS_PER_QUOTA
            >= min(self._max_bytes, usable_bytes)
        )

    def _enforce_limits(self, frame: Frame, free_bytes: float) -> None:
        remedy = ", or add --delete-oldest" * (self._is_segmented and not self._may_delete)
        if (excess_bytes := self._count_used_bytes() - self._max_bytes) >= 0:
            message = f"--max-gb {self._max_bytes / 1e9:g} is reached; raise it{remedy}"
            self._delete_oldest(excess_bytes + 1, message)
            free_bytes = self._measure_free_bytes()
        if free_bytes >= self._min_free_bytes:
            self._pending_reclaim = None
            return
        message = (
            f"{free_bytes / 1e9:.3g} GB is free, under --min-free-gb {self._min_free_bytes / 1e9:g}"
            + ", and deleting old segments would not free enough" * self._may_delete
            + f"; free some disk space{remedy}"
        )
        if self._pending_reclaim and free_bytes <= self._pending_reclaim[0]:
            if frame.time - self._pending_reclaim[1] > RECLAIM_TIMEOUT_S:
                raise InputError(message)
            return
        self._delete_oldest(self._min_free_bytes - free_bytes + frame.depth.nbytes, message)
        is_pending = self._measure_free_bytes() <= free_bytes
        self._pending_reclaim = (free_bytes, frame.time) if is_pending else None

    def _delete_oldest(self, required_bytes: float, error_message: str) -> None:
        """Delete the oldest segments that total `required_bytes`, or none if all are too small."""
        if not self._may_delete or self._closed_bytes < required_bytes:
            raise InputError(error_message)
        while required_bytes > 0:
            segment, size_bytes = self._segments.popleft()
            delete_file(segment, _is_own_segment)
            self._closed_bytes -= size_bytes
            required_bytes -= size_bytes

    def _make_stopped_error(self, error: Exception) -> RecordingStoppedError:
        cause = f"{error.strerror}; free some disk space" if isinstance(error, OSError) else error
        return RecordingStoppedError(
            f"{self.path}: recording stopped at frame {self.frame_count}: {cause}"
        )


class RecorderOutput(Output):
    """One `Recorder` per source. A failed recorder is reported, and recognition continues.

    Args:
        path: As for `Recorder`. With several sources, each gets its index in the name.
        storage: `max_gb` is divided among the sources.
        sources: The names of the sources, in camera order.
        on_notice: Called with a message when frames were lost.
        on_error: Called when a recorder stops. The default passes the message to `on_notice`.
    """

    requires_frames = True

    def __init__(
        self,
        path: Path,
        storage: StorageOptions,
        sources: Sequence[str],
        on_notice: Callable[[str], None],
        on_error: Callable[[RecordingStoppedError], None] | None = None,
    ) -> None:
        paths = [path]
        if len(sources) > 1:
            indexes = range(len(sources))
            if is_directory_target(path):
                paths = [path / f"camera-{index}" for index in indexes]
            else:
                paths = [path.with_stem(f"{path.stem}-{index}") for index in indexes]
            storage = replace(storage, max_gb=storage.max_gb and storage.max_gb / len(sources))
        self.recorders = [Recorder(output_path, storage, sources) for output_path in paths]
        self._stopped_cameras: set[int] = set()
        self._on_notice = on_notice
        self._on_error = on_error or (lambda error: on_notice(str(error)))
        self._next_numbers = [0] * len(paths)

    def on_frame(self, camera: int, frame: Frame) -> None:
        if camera in self._stopped_cameras:
            return
        recorder = self.recorders[camera]
        if (lost_count := frame.number - self._next_numbers[camera]) > 0:
            self._on_notice(f"{recorder.path}: lost {lost_count} frames; the disk may be too slow")
        self._next_numbers[camera] = frame.number + 1
        try:
            recorder.write(frame)
        except RecordingStoppedError as error:
            self._stopped_cameras.add(camera)
            self._on_error(error)

    def close(self) -> None:
        for recorder in self.recorders:
            with suppress(RecordingStoppedError):  # Only the index is lost; frames stay readable.
                recorder.close()


def is_directory_target(path: Path) -> bool:
    """Return whether `path` names a directory of segments: it is one, or it has no suffix."""
    return path.is_dir() or not path.suffix


def _is_own_segment(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if _SEGMENT_NAME.fullmatch(path.name) and not path.is_symlink():
            return is_native_recording(path)
    return False
