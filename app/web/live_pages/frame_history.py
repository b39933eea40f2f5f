"""The last seconds of a source, held in memory for "Save last 15 s"."""

import time
from collections import deque
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.files import find_unused_path
from depthsign.detect.frame import Frame
from depthsign.stream.mcap_writer import McapWriter
from depthsign.web.compressed_frames import FAST_CODEC, FrameMetadata, compress_frame

HISTORY_DURATION_S = 15.0
MAX_BYTES = 150 << 20
"""A real 640x480 room needs about 70 MB. Much larger or noisier frames get a shorter history."""


class FrameHistory:
    """A ring buffer of compressed frames. One thread may add frames while another saves them."""

    def __init__(self) -> None:
        self._entries: deque[tuple[float, FrameMetadata, bytes]] = deque()
        self._byte_count = 0

    def add_frame(self, frame: Frame) -> None:
        """Append `frame`, and evict the frames beyond the duration or size limit."""
        metadata, data = compress_frame(frame, FAST_CODEC)
        self._entries.append((frame.time, metadata, data))
        self._byte_count += len(data)
        while frame.time - self._entries[0][0] > HISTORY_DURATION_S or self._byte_count > MAX_BYTES:
            self._byte_count -= len(self._entries.popleft()[2])

    def save_clip(self, directory: Path) -> tuple[Path, float]:
        """Write the frames to a new recording.

        Args:
            directory: The output directory.

        Returns:
            The recording's path, and its duration in seconds.
        """
        entries = self._entries.copy()
        if not entries:
            raise InputError("no frame has been received from this source; wait for the camera")
        path = find_unused_path(directory / time.strftime("depthsign-%Y%m%d-%H%M%S.mcap"))
        with McapWriter(path) as writer:
            for _, metadata, data in entries:
                writer.write(metadata.decompress_frame(data))
        return path, entries[-1][0] - entries[0][0]
