"""The ROS `frame_id` of depthsign's recordings, which stores what ROS messages have no field for.

A rotated or mirrored image has another optical frame than the sensor's, so the name is the
natural place for it: `depth_optical_rotate90_mirror`.
"""

import re

from depthsign.detect.frame import Frame

_PATTERN = re.compile(r"depth_(optical|unstamped)(?:_rotate(90|180|270))?(_mirror)?")


def format_frame_id(frame: Frame) -> str:
    """Return the `frame_id` that records the frame's orientation and whether it has a stamp."""
    base = "depth_unstamped" if frame.stamp_ns is None else "depth_optical"
    return base + f"_rotate{frame.rotation}" * bool(frame.rotation) + "_mirror" * frame.mirrored


def parse_frame_id(frame_id: str) -> tuple[bool, int, bool]:
    """Invert `format_frame_id`.

    Args:
        frame_id: From any recording. Other programs' names mean stamped and unrotated.

    Returns:
        Whether the header stamp is an absolute time, the rotation in degrees, and whether the
        image is mirrored.
    """
    if match := _PATTERN.fullmatch(frame_id):
        return match[1] == "optical", int(match[2] or 0), bool(match[3])
    return True, 0, False
