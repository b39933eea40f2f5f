"""Reads recordings of every format as frames."""

import os
import statistics
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from depthsign.detect.errors import InputError
from depthsign.detect.frame import FOCAL_LIMITS, Frame
from depthsign.stream.readers.conversion import FrameConverter, MissingFocalError, ReadOptions
from depthsign.stream.readers.formats import identify_recording
from depthsign.stream.readers.listing import validate_path_exists


def read(
    path: str | os.PathLike[str],
    *,
    focal: float | None = None,
    camera: str | None = None,
    fps: float | None = None,
    depth_scale: float | None = None,
    kinect_raw: bool = False,
    topic: str | None = None,
    rotate: int = 0,
    mirror: bool = False,
    threads: int = 1,
) -> Iterator[Frame]:
    """Read a recording, one frame at a time. docs/recordings.md lists the formats.

    Args:
        path: A file, or a directory of frames or of bag files.
        focal: Focal length in pixels, overriding the recording's.
        camera: A camera name, for a recording without intrinsics or calibration.
        fps: Frame rate, overriding the recording's times.
        depth_scale: Millimetres per stored unit, overriding the recording's. It does not apply to
            depthsign's own recordings, which are in millimetres.
        kinect_raw: The values are a Kinect's 11-bit disparities.
        topic: The bag topic, array, video track or file name pattern, if there are several.
        rotate: 90, 180 or 270 degrees clockwise, unless the recording is rotated already.
        mirror: Flip horizontally after rotating, unless the recording is mirrored already.
        threads: How many frame files to decode at once.

    Returns:
        An iterator of frames in millimetres, numbered from 0.

    Raises:
        InputError: An argument is invalid; or, during iteration and after the intact frames, the
            recording is damaged or ambiguous.
    """
    source = os.fspath(path)
    validate_path_exists(source)
    options = ReadOptions(focal, camera, fps, depth_scale, kinect_raw, rotate, mirror)
    return _read_frames(source, FrameConverter(source, options), topic, threads)


def inspect_recording(source: str, topic: str | None = None, **options: Any) -> dict[str, Any]:
    """Read a whole recording, and report the parameters used and their origins.

    Args:
        source: As `path` for `read`.
        topic: As for `read`.
        options: Fields of `ReadOptions`.

    Returns:
        The object that `depthsign info RECORDING --json` prints.
    """
    validate_path_exists(source)
    converter = FrameConverter(source, ReadOptions(**options))
    times, depth_range_m = [], None
    try:
        for frame in _read_frames(source, converter, topic, 1):
            times.append(frame.time)
            if not depth_range_m and (readings := frame.depth[frame.depth > 0]).size:
                depth_range_m = [int(readings.min()) / 1000, int(readings.max()) / 1000]
    except MissingFocalError as error:
        facts = inspect_recording(source, topic, **options | {"focal": FOCAL_LIMITS[0]})
        origin = str(error).removeprefix(f"{source}: ")
        return facts | {"focal": {"value": None, "origin": origin}}
    unit, steps = converter.units.unit, [later - earlier for earlier, later in pairwise(times)]
    return {
        "recording": source,
        "format": identify_recording(Path(source))[0].name,
        "frames": len(times),
        "duration_s": round(times[-1], 6),
        "size": list(frame.depth.shape[::-1]),
        "centre": list(frame.centre),
        "depth_range_m": depth_range_m,
        "rotation": frame.rotation,
        "mirrored": frame.mirrored,
        "depth_scale": {
            "value": unit and unit.mm,
            "origin": unit.origin if unit else "Kinect 11-bit disparities",
        },
        "focal": {"value": frame.focal, "origin": converter.focal_origin},
        "fps": {
            "value": round(1 / statistics.median(steps), 3) if steps else None,
            "origin": converter.time_origin,
        },
    }


def _read_frames(
    source: str, converter: FrameConverter, topic: str | None, threads: int
) -> Iterator[Frame]:
    try:
        recording_format, request = identify_recording(Path(source), topic, threads)
        with closing(recording_format.read_frames(request)) as raw_frames:
            yield from map(converter.convert_frame, raw_frames)
        if not converter.frame_count:
            raise InputError("holds no depth frames; record it again")
    except InputError as error:
        raise type(error)(f"{source}: {error}") from error
    except Exception as error:  # On damaged input, parsers raise errors of every class.
        raise InputError(f"{source}: {_describe_error(error, converter.frame_count)}") from error


def _describe_error(error: Exception, frame_count: int) -> str:
    if isinstance(error, PermissionError):
        return f"cannot open it ({error.strerror}); check its permissions"
    cause = " ".join(str(error).split())[:160] or type(error).__name__
    if not frame_count:
        return f"damaged, or not in the format of its suffix ({cause}); copy or record it again"
    return (
        f"damaged after frame {frame_count - 1} ({cause}); copy it again, or save the intact "
        "frames with `depthsign record`"
    )
