"""Lossless frame compression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import lz4.block
import numpy as np
import zstandard

from depthsign.detect.frame import Frame

_PLACEHOLDER_DEPTH = np.zeros((1, 1), np.uint16)


@dataclass(frozen=True)
class Codec:
    """A pair of inverse functions."""

    compress: Callable[[memoryview], bytes]
    decompress: Callable[[bytes], bytes]


COMPACT_CODEC = Codec(partial(zstandard.compress, level=1), zstandard.decompress)
"""Reduces a real frame to about an eighth."""
FAST_CODEC = Codec(lz4.block.compress, lz4.block.decompress)
"""Reduces a real frame to about a quarter, in about half the time."""


@dataclass(frozen=True, slots=True)
class FrameMetadata:
    """Everything about a frame except its pixels."""

    shape: tuple[int, ...]
    template: Frame
    """The frame with a 1x1 placeholder for its depth."""
    codec: Codec

    def decompress_frame(self, data: bytes) -> Frame:
        """Rebuild the frame from the `data` that `compress_frame` returned with this metadata."""
        depth_mm = np.frombuffer(self.codec.decompress(data), np.uint16).reshape(self.shape)
        return self.template.replace(depth_mm=depth_mm)


def compress_frame(frame: Frame, codec: Codec) -> tuple[FrameMetadata, bytes]:
    """Compress a frame.

    Args:
        frame: Any frame.
        codec: `COMPACT_CODEC` or `FAST_CODEC`.

    Returns:
        Its metadata and its compressed pixels.
    """
    # zstandard's result keeps its worst-case allocation, so copy it to its actual size.
    data = bytes(memoryview(codec.compress(frame.depth.data)))
    return FrameMetadata(frame.depth.shape, frame.replace(depth_mm=_PLACEHOLDER_DEPTH), codec), data
