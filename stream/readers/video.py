"""Lossless 16-bit video, through PyAV: FFV1, and the Azure Kinect's Matroska recordings."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from depthsign.detect.errors import InputError
from depthsign.detect.frame import validate_frame_size
from depthsign.stream.readers.intrinsics import Intrinsics
from depthsign.stream.readers.libraries import import_extra
from depthsign.stream.readers.raw_frame import DepthUnit, RawFrame, ReadRequest
from depthsign.stream.readers.units import NOT_DEPTH_MESSAGE

_AZURE_UNIT = DepthUnit(1.0, "the Azure Kinect format")
_AZURE_MODES = {
    (640, 576): (1024, 192, 180),
    (320, 288): (512, 96, 90),
    (1024, 1024): (1024, 0, 0),
    (512, 512): (512, 0, 0),
}
"""By frame size: the side of the binned sensor, and the left and top of the crop, in pixels."""


def read_depth_video(request: ReadRequest) -> Iterator[RawFrame]:
    """Yield the frames of the video's depth track."""
    with _open_video(request.path) as container:
        track = _select_track(_list_depth_tracks(container), request.topic)
        validate_frame_size(track.cctx.width, track.cctx.height)
        intrinsics = _read_azure_intrinsics(container, track.cctx.width, track.cctx.height)
        is_azure = _get_title(track) == "depth" and track.cctx.codec_tag == "b16g"
        track.cctx.thread_count, end_s = request.threads, None
        for image in container.decode(track):
            end_s = image.time
            yield RawFrame(
                image.to_ndarray(),
                None if image.pts is None else round(image.pts * image.time_base * 10**9),
                "video timestamps",
                intrinsics=intrinsics,
                unit=_AZURE_UNIT if is_azure else None,
            )
        # FFmpeg ends a truncated file without an error.
        if end_s is not None and end_s + 1 < (container.duration or 0) / 1e6:
            logging.getLogger("depthsign").warning(
                "%s: ends early, at %.1f s; read to its last whole frame", request.path, end_s
            )


def has_depth_track(path: Path) -> bool:
    """Return whether the video holds depth; also true if reading it would report an error."""
    try:
        with _open_video(path) as container:
            return bool(_list_depth_tracks(container))
    except Exception:
        return True


def _open_video(path: Path) -> Any:
    # The path is absolute so that FFmpeg cannot parse a name with a colon as a URL.
    return import_extra("av").open(str(path.absolute()))


def _get_title(track: Any) -> str:
    return str(track.metadata.get("title", track.index)).lower()


def _list_depth_tracks(container: Any) -> list[Any]:
    return [
        track
        for track in container.streams.video
        if track.cctx
        and track.cctx.format
        and track.cctx.format.name in ("gray16le", "gray16be")
        and _get_title(track) not in ("ir", "infrared")
    ]


def _select_track(tracks: list[Any], topic: str | None) -> Any:
    if not tracks:
        raise InputError(f"has no gray16 depth track: {NOT_DEPTH_MESSAGE}")
    tracks = (
        [track for track in tracks if _get_title(track) == (topic or "").lower()]
        or [track for track in tracks if "depth" in _get_title(track)]
        or tracks
    )
    if len(tracks) > 1:
        titles = " or ".join(map(_get_title, tracks))
        raise InputError(f"has several 16-bit tracks; give --topic {titles}")
    return tracks[0]


def _read_azure_intrinsics(container: Any, width: int, height: int) -> Intrinsics | None:
    """The attachment's values are fractions of the whole sensor, from its top left corner."""
    for attachment in container.streams.attachments:
        if attachment.name != "calibration.json" or (width, height) not in _AZURE_MODES:
            continue
        side, left, top = _AZURE_MODES[width, height]
        document = json.loads(attachment.data.rstrip(b"\0"))
        for camera in document["CalibrationInformation"]["Cameras"]:
            if camera["Location"] == "CALIBRATION_CameraLocationD0":
                cx, cy, fx, fy = (side * p for p in camera["Intrinsics"]["ModelParameters"][:4])
                return Intrinsics(fx, fy, (cx - left, cy - top), "the attached calibration.json")
    return None
