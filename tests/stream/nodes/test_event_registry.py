import itertools

from hypothesis import given
from hypothesis import strategies as st

from depthsign.stream.nodes.event_registry import EventRegistry
from support.live_runs import make_event


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.integers(1, 4))))
def test_each_person_of_each_tracker_has_one_id_of_their_own(steps):
    event_ids, detector_ids, public_ids = itertools.count(1), [1, 1, 1], {}
    registries = [EventRegistry(None, event_ids, camera, 3) for camera in range(3)]
    for camera, restarts, person in steps:
        detector_ids[camera] += restarts
        registries[camera].record_frame(0, 0.0, detector_ids[camera])
        public_id = registries[camera].register_event(make_event(person=person)).person
        assert public_ids.setdefault((camera, detector_ids[camera], person), public_id) == public_id
    assert len(set(public_ids.values())) == len(public_ids)
    assert all(public_id >= 1 for public_id in public_ids.values())


def test_a_single_tracker_keeps_its_ids():
    registry = EventRegistry()
    registry.record_frame(0, 0.0, 123)
    people = [registry.register_event(make_event(person=person)).person for person in (3, 1, None)]
    assert people == [3, 1, None]


def test_open_events_end_at_the_last_frame():
    registry = EventRegistry("kinect")
    registry.register_event(make_event("start", 9, time=1.0, stamp_ns=5_000_000_000, person=2))
    registry.record_frame(45, 1.5, 0)
    expected = {"source": "kinect", "frame": 45, "time": 1.5, "stamp_ns": 5_500_000_000}
    assert registry.end_open_events() == [make_event("end", 1, person=2, **expected)]
    assert registry.end_open_events() == []
