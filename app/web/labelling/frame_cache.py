"""Random access to the frames of a recording, which readers only yield in sequence."""

import os
import tempfile
import threading
from collections.abc import Iterator

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.web.compressed_frames import COMPACT_CODEC, FrameMetadata, compress_frame


class FrameCache:
    """Reads ahead on a thread into an anonymous temporary file, so that memory use stays small.

    Args:
        frames: The recording. Its first frame is read at once, so errors in opening it raise here.
    """

    def __init__(self, frames: Iterator[Frame]) -> None:
        first_frame = next(frames)
        self.is_complete = False
        self.read_error = ""
        """Why reading stopped early. The frames before the error remain available."""
        self._index: list[tuple[int, int, FrameMetadata]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._is_closing = False
        self._append_frame(first_frame)
        self._thread = threading.Thread(target=self._read_frames, args=(frames,), daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._index)

    def get_frame(self, index: int) -> Frame:
        """Return the frame at `index`, or raise `InputError` if it has not been read."""
        if index not in range(len(self)):
            raise InputError(f"frame must be below {len(self)}, the number read, got {index}")
        offset, length, metadata = self._index[index]
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(length)
        return metadata.decompress_frame(data)

    def close(self) -> None:
        """Stop reading, and delete the temporary file."""
        self._is_closing = True
        self._thread.join()
        self._file.close()

    def _append_frame(self, frame: Frame) -> None:
        metadata, data = compress_frame(frame, COMPACT_CODEC)
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        self._index.append((offset, len(data), metadata))

    def _read_frames(self, frames: Iterator[Frame]) -> None:
        try:
            for frame in frames:
                if self._is_closing:
                    break
                self._append_frame(frame)
        except InputError as error:
            self.read_error = str(error)
        except OSError as error:
            self.read_error = f"cannot cache frames in {tempfile.gettempdir()} ({error.strerror})"
        finally:
            self.is_complete = True
