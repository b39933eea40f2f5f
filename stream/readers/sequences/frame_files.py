"""A directory with one image, array or `.raw` file per frame."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.parallel import map_in_order
from depthsign.stream.readers.arrays import ARRAY_SUFFIXES, read_array_file
from depthsign.stream.readers.listing import DECIMAL_STEM_PATTERN
from depthsign.stream.readers.raw_frame import RawFrame, ReadRequest
from depthsign.stream.readers.sequences.realsense_raw import read_realsense_raw
from depthsign.stream.readers.sequences.series import select_depth_series
from depthsign.stream.readers.sequences.timestamps import parse_timestamps
from depthsign.stream.readers.units import NOT_DEPTH_MESSAGE, TUM_NAMES


class _DamagedFrameError(InputError):
    pass


def read_frame_files(request: ReadRequest) -> Iterator[RawFrame]:
    """Yield the directory's one depth series, in the order of its times or else of its names."""
    files = select_depth_series(request.files, request.topic, is_depth_candidate)
    timestamps = parse_timestamps([file.stem for file in files])
    times_ns = dict(zip(files, timestamps.times_ns, strict=True)) if timestamps else {}

    def read_timed_frame(path: Path) -> RawFrame:
        frame = read_frame_file(path, request.topic)
        if timestamps:
            frame.clock_ns, frame.clock_origin = times_ns[path], "the file names"
            frame.stamp_ns = frame.clock_ns if timestamps.is_absolute else None
        if DECIMAL_STEM_PATTERN.fullmatch(path.stem) and path.suffix.lower() == ".png":
            frame.tum_likeness = TUM_NAMES
        return frame

    if timestamps:
        files = sorted(files, key=times_ns.__getitem__)
    return map_in_order(read_timed_frame, files, request.threads)


def read_frame_file(path: Path, topic: str | None = None) -> RawFrame:
    """Read a file that holds one frame.

    Args:
        path: An image, an array file or a `.raw` file.
        topic: The array's name, if the file has several.

    Returns:
        The frame.

    Raises:
        InputError: For every failure, with the file's name.
    """
    try:
        if path.suffix.lower() == ".raw":
            return read_realsense_raw(path)
        if path.suffix.lower() in ARRAY_SUFFIXES:
            return _read_single_array(path, topic)
        from depthsign.stream.readers.depth_images import read_depth_image

        return read_depth_image(path)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path.name} is missing; copy the recording again") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        raise _DamagedFrameError(
            f"{path.name} is truncated or damaged ({cause}); remove it, or copy it again"
        ) from error


def is_depth_candidate(path: Path) -> bool:
    """Return whether the file holds depth, or is unreadable but named like a frame."""
    try:
        pixels = read_frame_file(path).pixels
    except _DamagedFrameError:
        return bool(re.search("depth|[0-9]", path.name.casefold()))
    except InputError as error:
        return "depth" in path.name.casefold() and NOT_DEPTH_MESSAGE not in str(error)
    return pixels.ndim == 2 and pixels.dtype.itemsize > 1


def _read_single_array(path: Path, topic: str | None) -> RawFrame:
    with closing(read_array_file(ReadRequest(path, [path], topic))) as frames:
        frame = next(frames)
        if next(frames, None):
            raise InputError("holds a clip among single frames; move it to another directory")
    frame.clock_ns = None
    return frame
