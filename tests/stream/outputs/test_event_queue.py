import asyncio
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthsign.stream.outputs.event_queue import EventQueue
from support.live_runs import assert_events_paired, make_event, run_coroutine


def drain_queue(queue):
    return list(iter(lambda: queue.get_event(0), None))


def test_updates_are_dropped_first_and_then_the_oldest_pairs():
    queue = EventQueue(capacity=4)
    for event_id in (1, 2):
        for kind in ("start", "update", "end"):
            queue.event(0, make_event(kind, event_id))
    assert queue.dropped_events == 2
    queue.event(0, make_event("start", 3))
    assert [(e.event, e.id) for e in drain_queue(queue)] == [("start", 2), ("end", 2), ("start", 3)]
    assert queue.dropped_events == 4


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(["on", "on", "off", "read"]), st.integers(0, 2))))
def test_each_start_that_is_read_gets_its_end(steps):
    queue, open_ids, sent, received = EventQueue(capacity=6), {}, [], []
    for action, person in [("on", 0), *steps, ("off", 0), ("off", 1), ("off", 2)]:
        if action == "read":
            received += filter(None, [queue.get_event(0)])
        elif action == "on" or person in open_ids:
            kind = "end" if action == "off" else "update" if person in open_ids else "start"
            event_id = open_ids.setdefault(person, len(sent))
            if kind == "end":
                del open_ids[person]
            sent.append(make_event(kind, event_id, frame=len(sent)))
            queue.event(0, sent[-1])
    remaining = drain_queue(queue)
    received += remaining
    assert len(remaining) <= 6
    assert len(received) + queue.dropped_events == len(sent)
    assert [e.frame for e in received] == sorted(e.frame for e in received)
    assert_events_paired([e.to_dict() for e in received])


def test_a_cancelled_async_wait_loses_no_event():
    queue, event = EventQueue(), make_event()

    async def read_events():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(queue.wait_for_event(), 0.01)
        threading.Timer(0.01, lambda: (queue.event(0, event), queue.close())).start()
        return [await queue.wait_for_event(), await queue.wait_for_event()]

    assert run_coroutine(read_events()) == [event, None]


def test_time_in_the_queue_is_added_to_the_latency(monkeypatch):
    queue = EventQueue()
    monkeypatch.setattr("time.perf_counter", lambda: 10.0)
    queue.event(0, make_event(latency_ms=4.0))
    monkeypatch.setattr("time.perf_counter", lambda: 10.25)
    assert queue.get_event(0).latency_ms == 254.0
