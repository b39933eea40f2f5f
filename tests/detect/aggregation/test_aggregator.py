"""The aggregator alone. Time is an argument, so no test waits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import Aggregator, Detection, Frame, InputError
from depthsign.detect.aggregation.fusion import compute_fusion_weights
from depthsign.detect.aggregation.occlusion import sample_depth_grid

BLANK = Frame(np.zeros((480, 640), np.uint16), 575)


def make_detection(x, label="X", z_m=2.0, **fields):
    return Detection(label, label, (x, 200, 100, 75), 0.9, (0, 0, z_m), **fields)


CROSS = make_detection(100)


def aggregate(detections_by_frame, fps=30, times=None, **settings):
    """Each item is a frame's detections, or None for a dropped frame."""
    aggregator, events = Aggregator(**settings), []
    for number, detections in enumerate(detections_by_frame):
        if detections is not None:
            time_s = number / fps if times is None else times[number]
            events += aggregator.update(detections, BLANK.replace(time=time_s, number=number))
    return events + aggregator.close()


def select_events(event_type, events):
    return [event for event in events if event.event == event_type]


@pytest.mark.parametrize("fps", [10, 15, 30, 60])
def test_hold_and_release_are_in_seconds(fps):
    events = aggregate([[CROSS]] * fps + [[]] * fps, fps, hold=0.4, release=0.3)
    [start], [end] = select_events("start", events), select_events("end", events)
    assert start.time == pytest.approx(0.4, abs=0.01)
    assert 0.3 < end.time - (1 - 1 / fps) <= 0.31 + 1 / fps


def test_each_shape_has_its_own_hold_and_release():
    ring = make_detection(400, "O", hold_s=0.5, release_s=0.1)
    events = aggregate([[CROSS, ring]] * 30 + [[]] * 30)
    assert [(e.label, e.frame) for e in select_events("start", events)] == [("X", 3), ("O", 15)]
    assert [(e.label, e.frame) for e in select_events("end", events)] == [("O", 33), ("X", 39)]


def test_brief_or_scattered_detections_give_no_event():
    assert aggregate([[CROSS]] * 2 + [[]] * 20) == []
    assert aggregate([[CROSS], [], [], []] * 20) == []
    assert aggregate([[CROSS], [make_detection(300)], [make_detection(500)]] * 20) == []


@pytest.mark.parametrize("gap", [[[]] * 4, [None] * 12, [None] * 45])
def test_flicker_and_dropped_frames_do_not_split_an_event(gap):
    assert len(select_events("start", aggregate(([[CROSS]] * 6 + gap) * 4))) == 1


def test_a_long_outage_splits_an_event():
    events = aggregate([[CROSS]] * 6 + [None] * 61 + [[CROSS]] * 6)
    transitions = [(event.event, event.id) for event in events if event.event != "update"]
    assert transitions == [("start", 1), ("end", 1), ("start", 2), ("end", 2)]


@pytest.mark.parametrize("jump_s", [0.6, 1, 1.9, -0.2, -1, -3600])
def test_a_clock_jump_neither_splits_nor_prolongs_an_event(jump_s):
    times = [number / 30 + jump_s * (number >= 10) for number in range(50)]
    detections = [[CROSS]] * 10 + [[]] + [[CROSS]] * 9 + [[]] * 30
    expected = [(event.event, event.id, event.frame) for event in aggregate(detections)]
    assert [(e.event, e.id, e.frame) for e in aggregate(detections, times=times)] == expected


def test_a_clock_jump_does_not_count_as_holding():
    assert aggregate([[], [CROSS], [CROSS], []], times=[0, 0.033, 1.066, 1.1]) == []


def aggregate_with_occluder(occluder_mm, occluded_count, is_static=False, has_pixels=True):
    """A gesture at 2 m is detected, missed while half of its box is covered, and detected again."""
    clear = np.full((480, 640), 2100, np.uint16)
    covered = clear.copy()
    covered[:, :150] = occluder_mm
    detected = [([CROSS], covered if is_static else clear)] * 6
    aggregator, events = Aggregator(), []
    for number, (detections, depth) in enumerate(
        detected + [([], covered)] * occluded_count + detected
    ):
        frame = Frame(depth, 575, number / 30)
        if has_pixels:
            events += aggregator.update(detections, frame)
        else:
            blank = BLANK.replace(time=frame.time)
            events += aggregator.update(detections, blank, sample_depth_grid(frame))
    return [event.frame for event in select_events("end", events)]


@pytest.mark.parametrize("has_pixels", [True, False])
def test_an_occluded_gesture_stays_open_for_a_limited_time(has_pixels):
    assert aggregate_with_occluder(1200, 55, has_pixels=has_pixels) == []
    assert aggregate_with_occluder(1200, 90, has_pixels=has_pixels) == [75]


@pytest.mark.parametrize(("occluder_mm", "is_static"), [(1850, False), (0, False), (1200, True)])
def test_own_arms_missing_readings_and_furniture_are_not_occluders(occluder_mm, is_static):
    assert aggregate_with_occluder(occluder_mm, 20, is_static) == [15]


def test_outliers_barely_move_the_centre():
    events = aggregate([[make_detection(180 if number % 5 == 4 else 100)] for number in range(30)])
    assert len(select_events("start", events)) == 1
    assert max(abs(event.box[0] - 100) for event in events) < 3  # a plain mean is 16 off


@pytest.mark.parametrize(
    "second", [make_detection(190), make_detection(400), make_detection(110, z_m=3.0)]
)
def test_two_people_are_never_averaged(second):
    events = aggregate([[CROSS, second], [second, CROSS]] * 10)
    assert {(e.id, round(e.box[0], 6)) for e in events} == {(1, 100), (2, second.box[0])}


def test_an_event_follows_its_person_and_no_other():
    first, second = replace(CROSS, person=1), replace(CROSS, person=2)
    moved = make_detection(400, z_m=3.0, person=1)
    events = aggregate([[moved]] * 6 + [[first]] * 6 + [[CROSS]] + [[]] * 5 + [[second]] * 6)
    assert {(event.id, event.person) for event in events} == {(1, 1), (2, 2)}


def test_a_change_of_id_between_frames_does_not_split_an_event():
    events = aggregate([[replace(CROSS, person=1 + number // 2)] for number in range(12)])
    assert [event.frame for event in select_events("start", events)] == [3]


def test_each_hand_has_its_own_event_with_the_latest_pointer():
    frames = [
        [
            make_detection(100 + number, "pointer", hand=hand, pointer=(number / 10, 0.5))
            for hand in (("left", "right") if number % 2 else ("right", "left"))
        ]
        for number in range(10)
    ]
    events = aggregate(frames)
    assert {(event.id, event.hand) for event in events} == {(1, "right"), (2, "left")}
    assert all((e.pointer[0], e.box[0]) == (e.frame / 10, 100 + e.frame) for e in events)


def test_a_moving_gesture_keeps_its_id_and_changes_cell():
    events = aggregate([[make_detection(20 + 8 * step)] for step in range(65)])
    assert {event.id for event in events} == {1}
    assert list(dict.fromkeys(event.cell for event in events)) == [(1, 0), (1, 1), (1, 2)]


def test_out_of_order_and_repeated_frames_are_ignored():
    aggregator, events = Aggregator(), []
    for number in (0, 1, 1, 0, 2, 1, 3):
        events += aggregator.update([CROSS], BLANK.replace(time=number / 30, number=number))
    assert [(event.event, event.frame) for event in events] == [("start", 3)]


@pytest.mark.parametrize(("frame", "accepted_count"), [(BLANK, 1), (BLANK.replace(time=0), 10)])
def test_frames_without_an_increasing_time_are_rejected_promptly(frame, accepted_count):
    aggregator = Aggregator()
    for _ in range(accepted_count):
        aggregator.update([CROSS], frame)
    with pytest.raises(InputError, match="time="):
        aggregator.update([CROSS], frame)


def test_frames_without_a_number_are_counted():
    aggregator = Aggregator()
    events = [e for n in range(6) for e in aggregator.update([CROSS], BLANK.replace(time=n / 30))]
    assert [event.frame for event in events] == [3, 4, 5]


def test_advance_ends_the_events_of_a_stalled_camera():
    aggregator = Aggregator(hold=0)
    [start] = aggregator.update([CROSS], BLANK.replace(time=1.0))
    assert aggregator.advance(1.2) == []
    assert [(event.event, event.id) for event in aggregator.advance(1.4)] == [("end", start.id)]


detection_lists = st.lists(
    st.builds(
        make_detection,
        st.integers(0, 500),
        st.sampled_from("XO"),
        person=st.sampled_from([None, 1, 2]),
    ),
    max_size=3,
)


@given(st.lists(st.tuples(detection_lists, st.sampled_from([0.03, 0.1, 1, 5, -1])), max_size=40))
def test_every_start_has_one_end(steps):
    detections, intervals = zip(*[([CROSS], 0.03)] * 6, *steps, strict=True)
    events = aggregate(detections, times=np.cumsum(intervals))
    started, ended = ([e.id for e in select_events(kind, events)] for kind in ("start", "end"))
    assert started == sorted(ended) == list(range(1, max(event.id for event in events) + 1))


@given(st.integers(0, 10_000))
def test_weights_fall_with_distance_from_the_mean(seed):
    centres = np.random.default_rng(seed).normal(0, 3, (10, 2))
    weights = compute_fusion_weights(np.r_[centres, [[90, 0]]], np.ones(11), 100)
    assert weights.sum() == pytest.approx(1)
    assert weights[-1] < weights[:-1].min() / 10
