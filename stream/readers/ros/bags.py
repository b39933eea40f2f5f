"""Reads the depth frames of a bag, which may be split over several files."""

import re
from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from decimal import Decimal
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers.raw_frame import DepthUnit, RawFrame, ReadRequest
from depthsign.stream.readers.ros import storage
from depthsign.stream.readers.ros.frame_ids import parse_frame_id
from depthsign.stream.readers.ros.mcap_file import is_native_recording
from depthsign.stream.readers.ros.messages import (
    CAMERA_INFO,
    CameraInfo,
    ImageMessage,
    Message,
    decode_camera_info,
    decode_key_values,
)
from depthsign.stream.readers.ros.topics import TopicIndex, is_rectified_topic, is_same_topic

_MILLIMETRES = DepthUnit(1.0, "REP 118, for integer images")
_METRES = DepthUnit(1000.0, "REP 118, for floating-point images")


def read_bag(request: ReadRequest) -> Iterator[RawFrame]:
    """Yield the depth frames of the request's storage files, one file after another."""
    _validate_parts_exist(request.path)
    with ExitStack() as stack:
        files = [stack.enter_context(storage.prepare_storage_file(f)) for f in request.files]
        if all(file.suffix.lower() == ".mcap" and is_native_recording(file) for file in files):
            yield from _read_native_frames(_read_messages(files))
            return
        topic_types = _merge_topic_types(files)
        with closing(_read_messages(files)) as messages:
            index = TopicIndex.from_messages(messages, topic_types)
        yield from _read_topic_frames(files, index, index.select_depth_topic(request.topic))


def may_contain_topic(path: Path, topic: str) -> bool:
    """Return False only if the storage file lists its topics, and `topic` is not among them."""
    try:
        with storage.prepare_storage_file(path) as file:
            topics = storage.read_topic_types(file)
    except Exception:  # Reading the file will report the cause.
        return True
    return topics is None or any(is_same_topic(name, topic) for name in topics)


def _validate_parts_exist(directory: Path) -> None:
    metadata = directory / "metadata.yaml"
    text = metadata.read_text("utf-8", "replace") if metadata.is_file() else ""
    for name in re.findall(r"^\s*- ['\"]?(?!path:)(.+\.(?:mcap|db3))\b", text, re.MULTILINE):
        paths = (directory / f"{Path(name).name}{suffix}" for suffix in ("", ".zstd"))
        if name.isascii() and "\\" not in name and not any(path.exists() for path in paths):
            raise InputError(f"the part {name} is missing; copy the whole bag")


def _merge_topic_types(files: list[Path]) -> dict[str, str] | None:
    merged: dict[str, str] = {}
    for file in files:
        if (topic_types := storage.read_topic_types(file)) is None:
            return None
        merged |= topic_types
    return merged


def _read_messages(
    files: list[Path], topics: Container[str | None] | None = None
) -> Generator[Message]:
    for file in files:
        yield from storage.read_messages(file, topics)


def _make_raw_frame(image: ImageMessage, clock_ns: int, clock_origin: str) -> RawFrame:
    is_stamped, rotation, mirrored = parse_frame_id(image.frame_id)
    pixels = image.decode_pixels()
    return RawFrame(
        pixels,
        clock_ns,
        clock_origin,
        image.stamp_ns if is_stamped else None,
        unit=_METRES if pixels.dtype.kind == "f" else _MILLIMETRES,
        rotation=rotation,
        mirrored=mirrored,
    )


def _read_native_frames(messages: Iterable[Message]) -> Iterator[RawFrame]:
    intrinsics = None
    for message in messages:
        if message.message_type == CAMERA_INFO:
            intrinsics = decode_camera_info(message).raw
        else:
            frame = _make_raw_frame(ImageMessage(message), message.log_time_ns, "the log times")
            frame.intrinsics, frame.is_converted = intrinsics, True
            yield frame


def _read_topic_frames(files: list[Path], index: TopicIndex, topic: str) -> Iterator[RawFrame]:
    info_topic, metadata_topic = (
        index.find_camera_info_topic(topic),
        index.find_metadata_topic(topic),
    )
    info = index.camera_infos[info_topic] if info_topic else CameraInfo("", None)
    sensor_unit_m, is_rectified = index.find_unit_m(topic), is_rectified_topic(topic)
    clock_ns, previous_times = 0, None
    pending: RawFrame | None = None  # A frame whose metadata message follows it.
    for message in _read_messages(files, {topic, info_topic, metadata_topic}):
        if message.topic == info_topic:
            info = decode_camera_info(message)
            continue
        if pending:
            if message.topic == metadata_topic:
                _apply_realsense_metadata(pending, decode_key_values(message))
            yield pending
            pending = None
        if message.topic != topic:
            continue
        image = ImageMessage(message)
        if previous_times:  # Some drivers leave the stamps at zero; the log time then serves.
            step_ns = image.stamp_ns - previous_times[0]
            clock_ns += step_ns if step_ns > 0 else message.log_time_ns - previous_times[1]
        previous_times = image.stamp_ns, message.log_time_ns
        frame = _make_raw_frame(image, clock_ns, f"the stamps of {topic}")
        frame.stamp_ns = frame.stamp_ns or None
        frame.intrinsics = (is_rectified and info.rectified) or info.raw or info.rectified
        _apply_realsense_unit(frame, image.unit_m or sensor_unit_m)
        if metadata_topic:
            pending = frame
        else:
            yield frame
    if pending:
        yield pending


def _apply_realsense_unit(frame: RawFrame, unit_m: float) -> None:
    if unit_m > 0:
        frame.unit = DepthUnit(round(unit_m * 1000, 6), "RealSense's Depth Units option")


def _apply_realsense_metadata(frame: RawFrame, fields: dict[str, str]) -> None:
    """The image's stamp counts from the start of recording; the capture time is here."""
    _apply_realsense_unit(frame, float(fields.get("depthunits", 0)))
    if time_ns := int(Decimal(fields.get("timestamp", 0)) * 10**6):
        frame.clock_ns, frame.clock_origin = time_ns, "RealSense's frame metadata"
    frame.stamp_ns = time_ns if time_ns > 10**18 else None
