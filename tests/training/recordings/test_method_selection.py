"""Choosing the performer, the negatives and the method from tracks."""

from pathlib import Path

import numpy as np
import pytest

from depthsign.training.labels import NEGATIVE_LABEL, Label
from depthsign.training.labels.targets import Target
from depthsign.training.recordings.method_selection import TrackedTarget, find_depth_labels
from depthsign.training.recordings.tracks import cut_negatives, cut_take, select_performer
from support.stick_figures import ACROSS, OUT, RAISED, REST, create_hold, create_track

NEGATIVE = Label(Path("clip"), NEGATIVE_LABEL)


def create_target(label="a", last=60, **fields):
    return Target([Label(Path("clip"), label, first=30, last=last, **fields)], 30, last)


def create_takes(track, **fields):
    return [TrackedTarget(create_target(**fields), track)] * 3


def hold_object(track):
    return track._replace(held_areas_m2=track.held_areas_m2 + 0.04)


def test_the_performer_is_the_one_who_moves_or_else_the_one_in_the_box():
    bystander, performer = create_hold(REST, x_m=-0.8, z_m=2), create_hold(OUT, x_m=0.8, z_m=3)
    assert select_performer([bystander, performer], create_target()) is performer
    boxed = create_target(box=(80, 100, 80, 60))
    assert select_performer([performer, bystander], boxed) is bystander
    assert select_performer([performer.select_span(0, 29)], create_target()) is None


def test_a_take_has_its_span_and_context():
    take = cut_take(create_hold(OUT), create_target())
    assert take.times[[take.first, take.last]].tolist() == [2, 4]
    assert np.allclose(take.times[[0, -1]], [0.5, 5.5], atol=0.1)


def test_a_gesture_and_its_transitions_are_not_negatives():
    segments = cut_negatives([create_hold(OUT)], [NEGATIVE], create_target().rows)
    assert np.allclose([s.times[[0, -1]] for s in segments], [[0, 1.3], [4.7, 6]], atol=0.1)


def test_poses_and_movements_of_the_body_use_keypoints():
    swipe = create_track([(0, REST), (2, REST), (2.5, OUT), (3.5, ACROSS), (4, REST), (6, REST)])
    takes = [
        *create_takes(create_hold(RAISED), label="raised"),
        *create_takes(create_hold(OUT), label="boxed", box=(200, 100, 120, 40)),
        *create_takes(hold_object(swipe), label="swipe with a wand"),
    ]
    assert find_depth_labels(takes, list(cut_negatives([swipe], [NEGATIVE], []))) == {}


@pytest.mark.parametrize(
    ("takes", "reason"),
    [
        (create_takes(None), "0 of 3 takes"),
        (create_takes(create_hold(REST)), "at rest"),
        (create_takes(hold_object(create_hold(ACROSS))), "object"),
        (create_takes(create_hold(ACROSS), box=(300, 100, 40, 30)), "size of the hands"),
        (create_takes(create_hold(ACROSS), box=(300, 100, 120, 40), last=30), "single frames"),
        (create_takes(create_hold(ACROSS), shape="fist"), "shapes"),
        (create_takes(create_hold(OUT)), "negatives"),
    ],
)
def test_what_keypoints_cannot_describe_gets_a_depth_template(takes, reason):
    negatives = list(cut_negatives([create_hold(OUT)], [NEGATIVE], []))
    reasons = find_depth_labels(takes + create_takes(create_hold(RAISED), label="b"), negatives)
    assert reasons.keys() == {"a"} and reason in reasons["a"]


def test_two_labels_with_the_same_keypoints_both_get_depth_templates():
    hands = {"fist": ACROSS, "palm": ACROSS, "raised": RAISED}
    takes = [
        TrackedTarget(create_target(label), create_hold(hand)) for label, hand in hands.items()
    ]
    assert find_depth_labels(takes, []).keys() == {"fist", "palm"}
