"""Finds a bag's depth topic, and the CameraInfo and unit that belong to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from depthsign.detect.errors import InputError
from depthsign.stream.readers.ros.messages import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    DEPTH_ENCODINGS,
    FLOAT32,
    IMAGE,
    STRING,
    CameraInfo,
    ImageMessage,
    Message,
    decode_camera_info,
    decode_number,
)

TOPIC_DISCOVERY_TIMEOUT_NS = 5 * 10**9
"""In a file without a topic list, topics that start this long after the depth are missed."""
_NOT_DEPTH = re.compile(r"(?<![a-z])(ir|infra(red)?|confidence|amplitude|disparity)(?![a-z])")
_NOT_DEPTH_UNLESS_NAMED = re.compile(r"colou?r|rgb(?!d)|thermal")
_REALSENSE_UNIT_TOPIC = re.compile(r"(.*/)option/depth[ _]units/value", re.IGNORECASE)
_REALSENSE_STRING_TOPIC = re.compile(r"/device_.*/Depth_[0-9]+/(camera_info|image/metadata)")


def is_relevant_topic(topic: str, message_type: str) -> bool:
    """Return whether a topic may hold depth, or the intrinsics, unit or times of depth."""
    return bool(
        message_type in (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO)
        or (message_type in (FLOAT32, STRING) and _REALSENSE_UNIT_TOPIC.fullmatch(topic))
        or (message_type == STRING and _REALSENSE_STRING_TOPIC.fullmatch(topic))
    )


def is_same_topic(first: str, second: str) -> bool:
    """Compare two topic names, ignoring leading and trailing slashes."""
    return first.strip("/") == second.strip("/")


@dataclass
class TopicIndex:
    """The first message of each relevant topic."""

    images: dict[str, ImageMessage] = field(default_factory=dict)
    camera_infos: dict[str, CameraInfo] = field(default_factory=dict)
    units_m: dict[str, float] = field(default_factory=dict)
    """RealSense's metres per unit, by the prefix of the sensor's topics."""
    metadata_topics: set[str] = field(default_factory=set)
    """RealSense's topics with one message after each image."""

    @classmethod
    def from_messages(
        cls, messages: Iterable[Message], topic_types: dict[str, str] | None
    ) -> TopicIndex:
        """Read messages until every relevant topic has appeared.

        Args:
            messages: The bag's messages in order.
            topic_types: The message type of each topic that has messages; None if unknown.

        Returns:
            The index.
        """
        index, seen, deadline_ns = cls(), set(), None
        expected = {row[0] for row in (topic_types or {}).items() if is_relevant_topic(*row)}
        for message in messages:
            if message.topic not in seen and is_relevant_topic(message.topic, message.message_type):
                seen.add(message.topic)
                index._add_message(message)
                if deadline_ns is None and index._list_depth_topics():
                    deadline_ns = message.log_time_ns + TOPIC_DISCOVERY_TIMEOUT_NS
            is_late = deadline_ns is not None and message.log_time_ns > deadline_ns
            if expected <= seen if topic_types else is_late:
                break
        return index

    def select_depth_topic(self, requested: str | None) -> str:
        """Return the `requested` topic or, if that is None, the only depth topic."""
        if not self.images:
            raise InputError("holds no images; record the camera's depth topic")
        available = ", ".join(f"{topic} ({image.encoding})" for topic, image in self.images.items())
        if requested:
            for topic in self.images:
                if is_same_topic(topic, requested):
                    return topic
            raise InputError(
                f"has no images on {requested!r}; give --topic with one of {available}"
            )
        topics = self._list_depth_topics()
        if not topics:
            raise InputError(f"holds no depth, only {available}; record depth, or give --topic")
        if len(topics) > 1:
            raise InputError(f"has several depth topics; give --topic {' or '.join(topics)}")
        return topics[0]

    def find_camera_info_topic(self, depth_topic: str) -> str | None:
        """Return the CameraInfo topic in the depth's namespace or optical frame, if any."""
        frame_id = self.images[depth_topic].frame_id

        def rank_topic(topic: str) -> tuple[bool, bool, bool]:
            same_namespace = _get_namespace(topic) == _get_namespace(depth_topic)
            same_frame = bool(frame_id) and self.camera_infos[topic].frame_id == frame_id
            return same_namespace, same_frame, "depth" in topic.lower()

        best = max(self.camera_infos, key=rank_topic, default=None)
        return best if best and any(rank_topic(best)[:2]) else None

    def find_metadata_topic(self, depth_topic: str) -> str | None:
        """Return RealSense's per-frame metadata topic for the depth, if any."""
        topic = f"{_get_namespace(depth_topic)}/image/metadata"
        return topic if topic in self.metadata_topics else None

    def find_unit_m(self, depth_topic: str) -> float:
        """Return RealSense's metres per unit for the depth; 0 if the bag has none."""
        units = (unit for prefix, unit in self.units_m.items() if depth_topic.startswith(prefix))
        return next(units, 0.0)

    def _add_message(self, message: Message) -> None:
        if match := _REALSENSE_UNIT_TOPIC.fullmatch(message.topic):
            self.units_m[match[1]] = decode_number(message)
        elif message.message_type in (IMAGE, COMPRESSED_IMAGE):
            self.images[message.topic] = ImageMessage(message)
        elif message.topic.endswith("/metadata"):
            self.metadata_topics.add(message.topic)
        else:
            self.camera_infos[message.topic] = decode_camera_info(message)

    def _list_depth_topics(self) -> list[str]:
        topics = [
            topic
            for topic, image in self.images.items()
            if image.encoding in DEPTH_ENCODINGS
            and not _NOT_DEPTH.search(topic.lower())
            and ("depth" in topic.lower() or not _NOT_DEPTH_UNLESS_NAMED.search(topic.lower()))
        ]
        topics = [topic for topic in topics if "depth" in topic.lower()] or topics
        return sorted(
            topic
            for topic in topics
            if (base := _strip_transport(topic)) == topic or base not in topics
        )


def is_rectified_topic(topic: str) -> bool:
    """Return whether the name, such as `image_rect`, marks images that the matrix P describes."""
    return "rect" in re.split("[^a-z]+", topic.lower().replace("rectified", "rect"))


def _strip_transport(topic: str) -> str:
    return re.sub(r"/compressed(Depth)?$", "", topic)


def _get_namespace(topic: str) -> str:
    # RealSense's recorder has .../Depth_0/image/data and .../Depth_0/{info,image}/camera_info.
    leaf = r"(/image/data|(?<=_[0-9])/(info|image)/camera_info|/info/camera_info|/?[^/]*)$"
    return re.sub(leaf, "", _strip_transport(topic), count=1)
