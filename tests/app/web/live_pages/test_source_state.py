"""What a live page keeps for each source: recent frames, recent rows and the presence estimate."""

import numpy as np
import pytest

import depthsign
from depthsign import Detection, Frame, InputError
from depthsign.web.live_pages import frame_history
from depthsign.web.live_pages.frame_history import FrameHistory
from depthsign.web.live_pages.presence import PresenceEstimator, find_exceeded_limit
from depthsign.web.live_pages.source_state import RowHistory, SourceState


def make_numbered_frame(number):
    return Frame(np.full((24, 32), 1000 + number, np.uint16), 100, number / 10, number=number)


def test_the_last_15_seconds_are_saved_exactly_and_overwrite_nothing(tmp_path):
    history = FrameHistory()
    with pytest.raises(InputError, match="no frame"):
        history.save_clip(tmp_path)
    for number in range(401):
        history.add_frame(make_numbered_frame(number))
    assert not list(tmp_path.iterdir())
    (first, duration_s), (second, _) = history.save_clip(tmp_path), history.save_clip(tmp_path)
    assert (first != second, duration_s) == (True, 15)
    expected = [make_numbered_frame(number).depth for number in range(250, 401)]
    assert np.array_equal([frame.depth for frame in depthsign.read(first)], expected)


@pytest.mark.parametrize("options", [{"mirror": True}, {"rotate": 90, "mirror": True}])
def test_a_saved_clip_is_oriented_once_when_replayed_with_the_same_options(tmp_path, options):
    sensor_frame = Frame(
        np.arange(1000, 1048, dtype=np.uint16).reshape(6, 8), 100, 0, centre=(3, 2)
    )
    history, expected = FrameHistory(), sensor_frame.apply_orientation(**options)
    history.add_frame(expected)
    [replayed] = depthsign.read(history.save_clip(tmp_path)[0], **options)
    assert np.array_equal(replayed.depth, expected.depth)
    assert replayed.centre == expected.centre


def test_noisy_frames_stay_under_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_history, "MAX_BYTES", 20_000)
    history, rng = FrameHistory(), np.random.default_rng(0)
    for number in range(100):
        history.add_frame(Frame(rng.integers(500, 9000, (24, 32), np.uint16), 100, number / 30))
    assert 5 < len(list(depthsign.read(history.save_clip(tmp_path)[0]))) < 20


def test_a_slow_client_gets_the_latest_rows():
    history = RowHistory(3)
    for row in range(10):
        history.add_row(row)
    assert [history.get_rows_since(count) for count in (0, 8, 10)] == [[7, 8, 9], [8, 9], []]


def test_the_trace_has_the_best_score_of_each_shape():
    state = SourceState([("X", "cross"), ("O", "arms")])
    state.add_scan(2.0, [Detection("O", "arms", (0, 0, 9, 9), score) for score in (0.3, 0.8, 0.1)])
    assert state.trace.get_rows_since(0) == [[2.0, 0.0, 0.8]]


def make_room_frame(time, person_mm=None):
    """A noisy wall at 6 m, a table at 0.45 m and a cupboard at 0.7 m."""
    rng = np.random.default_rng(round(time * 10))
    depth = rng.normal(6000, 100, (240, 320)) * (rng.random((240, 320)) > 0.05)
    depth[200:] = 450
    depth[:, :60] = 700
    if person_mm is not None:
        half_width = round(288 * 250 / max(person_mm, 600))
        depth[40:200, 160 - half_width : 160 + half_width] = person_mm
    return Frame(depth, 288, time)


@pytest.mark.parametrize(
    ("person_mm", "expected"),
    [(None, None), (1500, None), (4500, "far"), (700, "near"), (0, "near")],
)
def test_a_person_outside_the_limits_is_reported(person_mm, expected):
    estimator = PresenceEstimator()
    assert {estimator.estimate_distance(make_room_frame(time)) for time in range(5)} == {None}
    for time in range(5, 7):
        distance_m = estimator.estimate_distance(make_room_frame(time, person_mm))
        assert distance_m == (person_mm and person_mm / 1000)
        assert find_exceeded_limit(distance_m, 0.8, 4) == expected
    assert estimator.estimate_distance(make_room_frame(7)) is None


def test_mirroring_does_not_turn_furniture_into_a_person():
    estimator = PresenceEstimator()
    frames = [make_room_frame(time).apply_orientation(mirror=time > 3) for time in range(7)]
    assert set(map(estimator.estimate_distance, frames)) == {None}


@pytest.mark.parametrize("shape", [(1, 1), (1, 4096), (2160, 3840)])
def test_any_frame_size_is_accepted(shape):
    assert PresenceEstimator().estimate_distance(Frame(np.full(shape, 2000), 500)) is None
