"""Sampling a recording, and finding the gestures in it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import depthsign
from depthsign.training.labels import Label
from depthsign.training.recordings.activity import measure_body_activity, measure_depth_activity
from depthsign.training.recordings.sampling import sample_frames
from depthsign.training.recordings.spans import find_occurrences, narrow_rows
from support.block_figures import create_frames, draw_figure
from support.stick_figures import ACROSS, OUT, RAISED, REST, create_hold, create_track

CLIP = Label(Path("clip"), "gesture")


def find_spans(track, only_longest=False):
    occurrences = {CLIP: find_occurrences(measure_body_activity(*track[:4]))}
    return [(r.first, r.last) for r in narrow_rows(occurrences, only_longest=only_longest)[CLIP]]


def create_swipe(start_s):
    return [(start_s, REST), (start_s + 0.4, OUT), (start_s + 1, ACROSS), (start_s + 1.4, REST)]


@given(
    st.lists(st.tuples(st.integers(0, 199), st.integers(0, 40)), min_size=1, max_size=4),
    st.sampled_from([10, 30, 60]),
)
def test_sampling_covers_every_span_and_its_context_and_nothing_else(spans, fps):
    rows = [Label(Path("clip"), "a", first=first, last=first + length) for first, length in spans]
    frames = (depthsign.Frame([[1]], 500, n / fps, number=n) for n in range(200))
    numbers = np.array([frame.number for frame in sample_frames(frames, rows, 0.5)])
    gaps = np.min([np.maximum(row.first - numbers, numbers - row.last) for row in rows], axis=0)
    assert (np.diff(numbers) > 0).all() and gaps.max() <= fps / 2
    step = max(fps // 15, 1)
    for row in rows:
        assert row.first in numbers
        needed = np.arange(max(row.first - fps // 2 + 1, 0), min(row.last + fps // 2, 200))
        assert abs(needed[:, None] - numbers).min(axis=1).max() <= step
    assert len(numbers) <= 200 / step + len(rows)


def test_a_poses_span_is_its_hold():
    [(first, last)] = find_spans(create_hold(RAISED))
    assert 30 <= first <= 34 and 56 <= last <= 60


def test_each_repetition_of_a_movement_is_a_span_and_reaching_for_the_keyboard_is_not():
    keyframes = [(0, REST), *create_swipe(1), *create_swipe(4), (7, REST), (7.5, ACROSS)]
    assert np.allclose(find_spans(create_track(keyframes)), [(15, 36), (60, 81)], atol=2)


def test_a_prompt_holds_one_gesture():
    keyframes = [(0, REST), (0.5, REST), (0.7, OUT), (0.9, REST), *create_swipe(2), (4, REST)]
    assert np.allclose(find_spans(create_track(keyframes), True), [(30, 51)], atol=2)


def test_arms_that_swing_while_walking_are_no_gesture():
    track = create_track([(0, REST), *create_swipe(1), *create_swipe(4), (7, REST)])
    track.level_points[..., 2] += np.minimum(track.times, 3)[:, None]
    assert np.allclose(find_spans(track), [(60, 81)], atol=2)


@pytest.mark.parametrize("hand", [REST, RAISED])
def test_a_clip_of_one_pose_has_no_activity(hand):
    assert measure_body_activity(*create_track([(0, hand), (3, hand)])[:4]) is None


def test_without_a_body_the_hold_is_found_from_depth():
    frames = create_frames([draw_figure(10 <= index < 25) for index in range(35)])
    [occurrence] = find_occurrences(measure_depth_activity(frames))
    assert occurrence == ((9, 25), (13, 24))
    assert measure_depth_activity(frames[:10]) is None
