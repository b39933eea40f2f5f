"""`follow` and `zone`, on scripted positions."""

import pytest

from depthsign import Detection, InputError
from depthsign.detect.people.selection import PersonSelector
from depthsign.detect.person import Person
from depthsign.detect.tuning import Tuning

FPS = 10


def select_ids(distances_by_frame, **tuning):
    """Each frame maps a person's id to their distance. Return whose detections each one keeps."""
    selector, selected = PersonSelector(), []
    for number, distances_m in enumerate(distances_by_frame):
        people = [
            Person(person_id, 1.0, (0, 0, 9, 9), (0, 0, z_m), None, {})
            for person_id, z_m in distances_m.items()
        ]
        detections = [Detection("X", "X", p.box, 0.9, p.position, person=p.id) for p in people]
        kept = selector.select_detections(detections, people, number / FPS, Tuning(**tuning))
        selected.append([detection.person for detection in kept])
    return selected


def test_control_passes_after_someone_is_clearly_nearer_for_a_second():
    frames = [{1: 2.0, 2: 3.0}] + [{1: 2.0, 2: 1.5}] * 14
    assert select_ids(frames, follow="nearest") == [[1]] * 11 + [[2]] * 4


def test_a_passer_by_or_a_slightly_nearer_person_does_not_take_control():
    frames = [{1: 2.0}] + ([{1: 2.0, 2: 1.0}] * 8 + [{1: 2.0, 2: 1.8}] * 20) * 2
    assert select_ids(frames, follow="nearest") == [[1]] * len(frames)


def test_control_outlasts_an_occlusion_but_not_an_exit():
    frames = [{1: 2.0, 2: 3.0}] + [{2: 3.0}] * 5 + [{1: 2.0, 2: 3.0}] + [{2: 3.0}] * 12
    selected = select_ids(frames, follow="nearest")
    assert selected[:16] == [[1]] + [[]] * 5 + [[1]] + [[]] * 9
    assert selected[-1] == [2]


def test_only_people_in_the_zone_count_or_can_be_followed():
    frames = [{1: 1.0, 2: 2.0, 3: 2.8}, {1: 1.0, 2: 1.2, 3: 2.8}]
    assert select_ids(frames, zone=(3, 1, 1.5, -1)) == [[2, 3], [3]]
    assert select_ids(frames, zone=(1.5, -1, 3, 1), follow="nearest") == [[2], [3]]


@pytest.mark.parametrize(
    "tuning", [{"zone": (1, 0, 1, 2)}, {"zone": (1, 2)}, {"follow": "first"}, {"mount": (220, 20)}]
)
def test_an_invalid_value_names_its_parameter(tuning):
    with pytest.raises(InputError, match=f"^{next(iter(tuning))} must be"):
        Tuning(**tuning)
