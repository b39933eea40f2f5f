"""TUIO bundles, read with oscpy and with the client library python-tuio."""

from contextlib import closing

import pytest
from pythontuio.dispatcher import TuioDispatcher

from depthsign.stream.outputs.tuio import TuioOutput
from support.live_runs import make_event
from support.osc_receiver import OscReceiver


@pytest.fixture
def receiver():
    with OscReceiver() as receiver:
        yield receiver


def make_pointer(kind, event_id, time_s, x, y):
    return make_event(kind, event_id, "pointer", time=time_s, pointer=(x, y))


def test_bundles_follow_the_specification(receiver):
    with closing(TuioOutput(receiver.target)) as output:
        output.event(0, make_event("start", 1, "X"))
        output.event(0, make_pointer("start", 2, 1.0, 0.5, 0.5))
        output.event(0, make_pointer("update", 2, 1.5, 0.875, 0.0))
        output.on_tick()
        output.event(0, make_event("end", 1, "X"))
        output.event(0, make_pointer("end", 2, 2.0, 0.875, 0.0))
    messages = receiver.read_messages()
    assert {address for address, _, _ in messages} == {"/tuio/2Dcur"}
    assert [datagram[:16] for datagram in receiver.datagrams] == [b"#bundle" + bytes(8) + b"\1"] * 4
    source = messages[0][1:]
    assert source[1][0] == b"source" and source[1][1].startswith(b"depthsign@")
    # Velocity is in axis lengths per second, and the speed rose from 0 to 1.25 in 0.5 s.
    moved = ("sifffff", [b"set", 2, 0.875, 0, 0.75, -1, 2.5])
    added, alive = ("sifffff", [b"set", 2, 0.5, 0.5, 0, 0, 0]), ("si", [b"alive", 2])
    assert [message[1:] for message in messages] == [
        *(source, alive, added, ("si", [b"fseq", 1])),
        *(source, alive, moved, ("si", [b"fseq", 2])),
        *(source, alive, moved, ("si", [b"fseq", -1])),
        *(source, ("s", [b"alive"]), ("si", [b"fseq", 3])),
    ]


def test_a_client_that_joins_late_learns_every_cursor(receiver):
    with closing(TuioOutput(receiver.target)) as output:
        for event_id in range(1, 33):
            output.event(0, make_pointer("start", event_id, 0.0, event_id / 32, 0.5))
        receiver.read_messages()
        receiver.datagrams.clear()
        output.on_tick()
    receiver.read_messages()
    client = TuioDispatcher()
    for datagram in receiver.datagrams:
        assert len(datagram) <= 1472
        client.call_handlers_for_packet(datagram, ("127.0.0.1", 0))
    positions = {cursor.session_id: cursor.position for cursor in client.cursors}
    assert positions == {event_id: (event_id / 32, 0.5) for event_id in range(1, 33)}
