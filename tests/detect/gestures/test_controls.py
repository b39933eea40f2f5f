"""The built-in model `controls`, on scripted keypoints and on the rendered demo recording."""

from dataclasses import replace

import numpy as np
import pytest

from depthsign import Aggregator, Detector, InputError, read
from depthsign.detect.gestures.coordinates import NECK, rotate_about_vertical
from depthsign.detect.gestures.recognizer import GestureRecognizer
from depthsign.detect.model import load_model
from support.keypoint_sequences import (
    BOTH,
    LEFT,
    REST,
    RIGHT,
    create_track,
    find_events,
    list_starts,
    script_hands,
)
from support.paths import ROOT

OUTER, INNER = (0.55, 0.05, 0.35), (-0.15, 0.05, 0.35)
LOWER = (REST, 0.6, 0.3)
INWARD_STROKE = [(OUTER, 0.6, 0.1), (INNER, 0.5, 0.15)]
WAVE = [((0.3, 0.2, 0.25), 0.5, 0), *[((x, 0.2, 0.25), 0.32, -0.05) for x in (0.42, 0.2) * 4]]
PUSH = [((0.18, 0, 0.2), 0.6, 0.1), ((0.18, 0.02, 0.57), 0.4, 0.3)]
_ANGLES = np.linspace(0, 2.25 * np.pi, 19)
_CIRCLE = np.c_[0.2 + 0.22 * np.sin(_ANGLES), 0.22 * np.cos(_ANGLES), 0.4 + 0 * _ANGLES]
OUTWARD_CIRCLE = [
    (_CIRCLE[0], 0.6, 0),
    *[(point, 0.24, -0.17) for point in _CIRCLE[1:]],
    (_CIRCLE[-1], 0.2, 0),
]
POINT = ((0.18, 0, 0.4), 0.6, 1.0)


@pytest.fixture(scope="module")
def model():
    return load_model("controls")


def find_movements(model, coordinates, skipped=(), **track):
    events = find_events(model, create_track(coordinates, **track), skipped=skipped)
    return [(event.label, event.hand) for event in list_starts(events)]


@pytest.mark.parametrize(
    ("steps", "sides", "expected"),
    [
        (INWARD_STROKE, RIGHT, ("swipe_left", "right")),
        (INWARD_STROKE, LEFT, ("swipe_right", "left")),
        ([(INNER, 0.6, 0.1), (OUTER, 0.5, 0.15)], RIGHT, ("swipe_right", "right")),
        (WAVE, LEFT, ("wave", "left")),
        (OUTWARD_CIRCLE, RIGHT, ("circle_cw", "right")),
        (OUTWARD_CIRCLE, LEFT, ("circle_ccw", "left")),
        (PUSH, RIGHT, ("push", "right")),
        (PUSH, BOTH, ("push", "both")),
    ],
)
def test_movement_starts_one_event_at_any_frame_rate_and_body_size(model, steps, sides, expected):
    coordinates = script_hands([*steps, LOWER], sides)
    assert find_movements(model, coordinates, fps=10, scale=1.1) == [expected]
    assert find_movements(model, coordinates, fps=60, scale=0.65) == [expected]
    assert find_movements(model, coordinates, skipped=range(0, 200, 3)) == [expected]


def test_return_strokes_between_repeated_swipes_are_not_swipes(model):
    steps = [*INWARD_STROKE, *[(OUTER, 0.9, 0.3), (INNER, 0.5, 0.15)] * 2, LOWER]
    assert find_movements(model, script_hands(steps)) == [("swipe_left", "right")] * 3


def test_half_circle_clap_and_swipe_facing_away_are_not_movements(model):
    clap = [((x, 0, 0.35), 0.3, 0) for x in (0.25, 0.03) * 3]
    facing_away = rotate_about_vertical(script_hands([*INWARD_STROKE, LOWER]), np.pi)
    half_circle = [*OUTWARD_CIRCLE[:9], (_CIRCLE[8], 0.2, 0.5)]
    for coordinates in (script_hands(half_circle), script_hands([*clap, LOWER], BOTH), facing_away):
        assert find_movements(model, coordinates) == []


def test_simultaneous_people_get_their_own_events(model):
    first = create_track(script_hands([*INWARD_STROKE, LOWER]), neck=(-0.6, -0.2, 2.5))
    second = create_track(script_hands([*WAVE, LOWER], LEFT), neck=(0.7, -0.1, 3))
    events = find_events(model, first, second)
    starts = list_starts(events, ignored=("pointer",))
    expected = [(1, "person"), (1, "swipe_left"), (2, "person"), (2, "wave")]
    assert sorted((event.person, event.label) for event in starts) == expected
    start, *_, end = (event for event in events if event.label == "wave")
    assert end.time - start.time > 1
    assert start.world == pytest.approx((2.75, -1, 1.5), abs=0.15)
    assert start.position == pytest.approx((1, -0.3, 2.75), abs=0.15)


def test_thresholds_filter_events_without_changing_them(model):
    track = create_track(script_hands([*INWARD_STROKE, LOWER, *PUSH, LOWER]))
    default = [event for event in find_events(model, track) if event.label == "push"]
    filtered = find_events(model, track, only=("push",))
    assert default and [replace(e, id=0) for e in default] == [replace(e, id=0) for e in filtered]
    assert not list_starts(find_events(model, track, min_score=1.0))


def test_motion_is_not_interpolated_across_a_long_gap(model):
    steps = [(OUTER, 0.6, 1.0), (INNER, 0.5, 1.0)]
    assert find_movements(model, script_hands(steps)) == [("swipe_left", "right")]
    assert find_movements(model, script_hands(steps), skipped=range(60, 81)) == []


@pytest.mark.parametrize(
    ("target", "hold_s", "sides", "expected"),
    [
        ((0.3, 0.5, 0.05), 1.0, LEFT, ["left"]),
        ((0.3, 0.5, 0.05), 1.0, BOTH, ["left", "right"]),
        ((0.05, 0.33, 0.03), 1.0, RIGHT, []),  # on the head
        ((0.35, 0.15, 0.1), 1.0, RIGHT, []),  # beside the head
    ],
)
def test_raise_hand_needs_a_hand_above_the_head(model, target, hold_s, sides, expected):
    track = create_track(script_hands([(target, 0.6, hold_s), LOWER], sides))
    starts = list_starts(find_events(model, track, only=("raise_hand",)))
    assert sorted(event.hand for event in starts) == expected


def find_pointer_events(model, steps, sides=RIGHT, **track):
    return find_events(model, create_track(script_hands(steps, sides), **track), only=("pointer",))


@pytest.mark.parametrize(("sides", "scale", "expected_x"), [(RIGHT, 1, 0.75), (LEFT, 0.65, 0.25)])
def test_pointer_is_relative_to_the_shoulder_and_body_size(model, sides, scale, expected_x):
    events = find_pointer_events(model, [POINT, ((0.32, 0.1, 0.4), 0.8, 0.5)], sides, scale=scale)
    assert events[0].pointer == pytest.approx((0.5, 0.52), abs=0.09)
    assert events[-1].pointer == pytest.approx((expected_x, 0.3), abs=0.09)
    assert len({event.id for event in events}) == 1 and not any(e.pressed for e in events)


def test_pointer_is_steady_at_rest(model):
    events = find_pointer_events(model, [((0.18, 0, 0.4), 0.6, 4.0)], noise_m=0.006)
    assert np.std([event.pointer for event in events[30:]], axis=0).max() < 0.005


def test_oblique_press_does_not_move_the_pointer(model):
    pressed_position = (0.21, -0.04, 0.53)
    events = find_pointer_events(model, [POINT, (pressed_position, 0.3, 0.4), POINT])
    states = [event.pressed for event in events]
    assert np.diff(states).sum() == 2 and not states[0]
    assert np.ptp([event.pointer for event in events[15:]], axis=0).max() < 0.03


def test_carrying_or_walking_is_not_pointing(model):
    assert find_pointer_events(model, [POINT]) and not find_pointer_events(model, [POINT], BOTH)
    track = create_track(script_hands([POINT]))
    track.level_points[..., 2] += 2 - track.times[:, None].astype(np.float32)
    assert track.level_points[-1, NECK, 2] > 1 and not find_events(model, track, only=("pointer",))


def test_damaged_network_is_reported_in_one_line(model):
    damaged = replace(model, arrays={"network": model.arrays["network"][:1000]})
    with pytest.raises(InputError, match=r"^controls: damaged keypoint model [^\n]*$"):
        GestureRecognizer(damaged)


@pytest.mark.parametrize("mirror", [False, True])
def test_demo_recording_shows_each_control_as_the_person_sees_it(mirror):
    detector, aggregator = Detector("controls"), Aggregator()
    frames = read(ROOT / "app/data/demo-controls.mcap", mirror=mirror)
    events = [e for frame in frames for e in aggregator.update(detector.detect(frame), frame)]
    starts = list_starts(events, ignored=())
    expected = ["person", "raise_hand", "swipe_left", "swipe_right", "pointer"]
    assert [event.label for event in starts] == expected
    assert {event.hand for event in starts[1:]} == {"right"}
    pointers = [event for event in events if event.label == "pointer"]
    assert np.diff([event.pressed for event in pointers]).sum() == 2
    assert next(e for e in pointers if e.pressed).pointer[0] > pointers[0].pointer[0] + 0.15
