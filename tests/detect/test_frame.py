import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import depthsign
from depthsign import Frame
from depthsign.detect.boxes import compute_iou
from depthsign.detect.drawing import draw
from depthsign.detect.errors import InputError
from depthsign.detect.suppression import suppress_overlaps


@pytest.fixture(scope="module")
def cross_frame(fixtures):
    return list(depthsign.read(fixtures / "xo.mcap"))[35]


def test_overwriting_the_drivers_buffer_changes_no_detection(cross_frame):
    detector, buffer = depthsign.Detector(), cross_frame.depth.copy()
    frame = Frame(buffer, cross_frame.focal)
    buffer[:] = 0
    assert [hit.label for hit in detector.detect(frame)] == ["X"]
    assert detector.copy().detect(frame) == detector.copy().detect(cross_frame)


def test_an_overlay_changes_no_detection(cross_frame):
    detector, pixels = depthsign.Detector(), cross_frame.depth.copy()
    detections = detector.detect(cross_frame)
    annotated = draw(cross_frame, detections)
    assert (annotated != draw(cross_frame, [])).any()
    assert (cross_frame.depth == pixels).all()
    assert detector.copy().detect(cross_frame) == detections


def test_pixels_cannot_be_made_writable(cross_frame):
    with pytest.raises(ValueError, match="read-only"):
        cross_frame.depth[0, 0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        cross_frame.depth.flags.writeable = True


@pytest.mark.parametrize(
    ("depth", "focal", "cause"),
    [
        (np.zeros((4, 4, 3), np.uint16), 500, "colour"),
        (np.zeros((4, 4), np.uint8), 500, "16-bit"),
        (np.full((4, 4), 1.5), 500, "metres"),
        (np.zeros((1, 5000), np.uint16), 500, "limit"),
        (np.zeros((4, 4), np.uint16), 0.5, "focal"),
        (np.zeros((4, 4), np.uint16), float("nan"), "focal"),
    ],
)
def test_invalid_depth_or_focal_is_rejected(depth, focal, cause):
    with pytest.raises(InputError, match=cause):
        Frame(depth, focal)


def test_read_only_view_of_a_writable_buffer_is_copied():
    buffer = bytearray(np.full(4, 1000, np.uint16).tobytes())
    frame = Frame(np.frombuffer(memoryview(buffer).toreadonly(), np.uint16).reshape(2, 2), 500)
    buffer[:] = bytes(8)
    assert (frame.depth == 1000).all()
    assert np.shares_memory(frame.replace(time=1).depth, frame.depth)


def test_numpy_values_are_accepted_for_every_field():
    frame = Frame([[1000]], np.float32(500), np.array([2]), centre=np.array([[0.25], [1]]))
    assert (frame.focal, frame.time, frame.centre) == (500, 2, (0.25, 1))
    with pytest.raises(InputError, match="centre must be 2 finite numbers, got array"):
        Frame([[1000]], 500, centre=np.eye(3))


def test_notebook_shows_an_image(cross_frame):
    image = cv2.imdecode(np.frombuffer(cross_frame._repr_png_(), np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(image, draw(cross_frame, []))
    assert len(repr(cross_frame.replace(source="a"))) < 100


ORIENTATIONS = st.tuples(st.sampled_from([90, 180, 270]), st.booleans())


@given(ORIENTATIONS, ORIENTATIONS)
def test_orientation_is_relative_to_the_sensor(first, second):
    frame = Frame(1000 + np.arange(35).reshape(5, 7), 100, centre=(2.0, 1.5))
    actual = frame.apply_orientation(*first).apply_orientation(*second)
    expected = frame.apply_orientation(second[0], first[1] or second[1])
    assert np.array_equal(actual.depth, expected.depth) and actual.centre == expected.centre
    assert (actual.rotation, actual.mirrored) == (second[0], first[1] or second[1])


def test_float_millimetres_with_gaps_are_read():
    assert Frame([[1500.4, np.nan, np.inf, -1]], 500).depth.tolist() == [[1500, 0, 0, 0]]


@given(st.sampled_from([0, 90, 180, 270]), st.booleans(), st.integers(0, 6), st.integers(0, 4))
def test_orientation_keeps_a_points_distance_from_the_axis(rotate, mirror, x, y):
    depth = np.zeros((5, 7), np.uint16)
    depth[y, x] = 1000
    frame = Frame(depth, 100, centre=(2.0, 1.5))
    oriented = frame.apply_orientation(rotate, mirror)
    [(row, column)] = np.argwhere(oriented.depth)
    before, after = (
        frame.position(x + 0.5, y + 0.5, 1),
        oriented.position(column + 0.5, row + 0.5, 1),
    )
    assert sorted(np.abs(after)) == pytest.approx(sorted(np.abs(before)))


@given(st.integers(0, 10_000))
def test_suppression_keeps_the_best_of_each_overlapping_group(seed):
    rng = np.random.default_rng(seed)
    boxes, scores = rng.uniform((0, 0, 10, 10), (60, 60, 40, 40), (25, 4)), rng.random(25)
    groups = suppress_overlaps(boxes, scores)
    assert sorted(np.concatenate(groups)) == list(range(25))
    assert all(scores[group[0]] == scores[group].max() for group in groups)
    kept = boxes[[group[0] for group in groups]]
    assert np.triu(compute_iou(kept[:, None], kept), 1).max() <= 0.3
