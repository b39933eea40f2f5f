import struct
import zlib
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthsign import Detection, Frame
from depthsign.detect.aggregation.occlusion import sample_depth_grid
from depthsign.detect.person import Person
from depthsign.stream.transport import wire

FRAME = Frame(
    np.random.default_rng(0).integers(0, 65536, (6, 8), np.uint16),
    575.8,
    1.5,
    number=45,
    centre=(4.25, 2.5),
    source="caf\u00e9 \udcff.mcap",
    stamp_ns=1_700_000_000_123_456_789,
    rotation=90,
    mirrored=True,
)
DETECTIONS = [
    Detection("X", "cross", (1.0, 2.0, 4.0, 3.0), 0.75, (0.1, 0.2, 2.0), 0.2),
    Detection("pointer", "pointer", (0, 0, 1, 1), 1, person=2, hand="left", pointer=(0, 1)),
]
FRAME_MESSAGE = wire.encode_frame(FRAME, 7.0)
HEADER = wire.decode_frame(FRAME_MESSAGE)[0]
KEYPOINTS = {"head": (0.0, 0.5, 2.0, 1.0)}
PEOPLE = [Person(2, 0.9, (0, 0, 1, 1), (0, 0, 2), None, KEYPOINTS)]
DEPTH_GRID = sample_depth_grid(FRAME)


def encode_detections(detections):
    return wire.encode_scan(wire.Scan(HEADER, detections, PEOPLE, 7), DEPTH_GRID)


SCAN_MESSAGE = encode_detections(DETECTIONS)
MESSAGE_TYPES = [(FRAME_MESSAGE, wire.decode_frame), (SCAN_MESSAGE, wire.decode_scan)]


def pack_message(magic, header, pixels=b""):
    payload = struct.pack("<I", len(header)) + header + pixels
    return magic + struct.pack("<I", zlib.crc32(payload)) + payload


def test_a_frame_and_its_scan_arrive_as_sent():
    header, frame = wire.decode_frame(FRAME_MESSAGE)
    assert header.captured_s == 7.0
    assert np.array_equal(frame.depth, FRAME.depth)
    assert vars(frame) | {"depth": 0} == vars(FRAME) | {"depth": 0}
    scan, blank, depth_grid = wire.decode_scan(SCAN_MESSAGE)
    assert (scan.detections, scan.people, scan.detector_id) == (DETECTIONS, PEOPLE, 7)
    assert np.array_equal(depth_grid, DEPTH_GRID)
    assert (blank.depth.shape, blank.time, blank.number) == ((6, 8), 1.5, 45)


def test_a_crowd_loses_no_detection():
    crowd = [Detection("person", "person", (0, 0, 1, 1), 1, keypoints=KEYPOINTS)] * 2000
    assert wire.decode_scan(encode_detections(crowd)).scan.detections == crowd


def test_a_header_from_the_first_release_is_accepted():
    keys = (
        "source",
        "number",
        "time",
        "stamp_ns",
        "width",
        "height",
        "focal",
        "centre",
        "captured_s",
    )
    header = msgspec.msgpack.encode({key: getattr(HEADER, key) for key in keys})
    _, frame = wire.decode_frame(pack_message(b"DSF1", header, FRAME.depth.tobytes()))
    assert (frame.number, frame.rotation, frame.mirrored) == (45, 0, False)


def test_a_frame_does_not_share_the_receive_buffer():
    buffer = bytearray(FRAME_MESSAGE)
    _, frame = wire.decode_frame(memoryview(buffer))
    buffer[:] = bytes(len(buffer))
    assert np.array_equal(frame.depth, FRAME.depth)


@pytest.mark.parametrize(("message", "decode"), MESSAGE_TYPES, ids=["frame", "scan"])
def test_every_truncation_and_every_bit_flip_is_rejected(message, decode):
    damaged = [message[:length] for length in range(len(message))] + [message + b"\0"]
    for bit in range(8 * len(message)):
        flipped = bytearray(message)
        flipped[bit // 8] ^= 1 << bit % 8
        damaged.append(bytes(flipped))
    for variant in damaged:
        with pytest.raises(wire.WireError):
            decode(variant)


def test_each_message_type_is_rejected_by_the_other_decoder():
    for message, decode in ((FRAME_MESSAGE, wire.decode_scan), (SCAN_MESSAGE, wire.decode_frame)):
        with pytest.raises(wire.WireError):
            decode(message)


@settings(max_examples=200)
@given(
    st.sampled_from(HEADER.__struct_fields__),
    st.none() | st.integers(-(2**63), 2**63) | st.floats() | st.binary() | st.lists(st.floats()),
)
def test_a_bad_field_under_a_valid_checksum_gives_the_true_pixels_or_an_error(field, value):
    header = msgspec.msgpack.encode(msgspec.structs.asdict(HEADER) | {field: value})
    try:
        _, frame = wire.decode_frame(pack_message(b"DSF1", header, FRAME.depth.tobytes()))
    except wire.WireError:
        return
    assert np.array_equal(frame.depth, FRAME.depth)
    assert np.isfinite([frame.time, frame.focal, *frame.centre]).all()


@given(st.binary())
def test_noise_under_a_valid_checksum_is_rejected(noise):
    for message, decode in MESSAGE_TYPES:
        with pytest.raises(wire.WireError):
            decode(pack_message(message[:4], noise))


@pytest.mark.parametrize(
    "fields",
    [
        {"box": (np.nan, 0, 1, 1)},
        {"score": 7.0},
        {"pointer": (np.inf, 0)},
        {"keypoints": {"head": (0, 0, 1e39, 1)}},
    ],
)
def test_a_detection_with_an_out_of_range_value_is_rejected(fields):
    with pytest.raises(wire.WireError):
        wire.decode_scan(encode_detections([replace(DETECTIONS[0], **fields)]))
