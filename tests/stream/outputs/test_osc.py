import socket
from contextlib import closing
from dataclasses import replace

import pytest

from depthsign import InputError
from depthsign.stream.outputs import osc_sender
from depthsign.stream.outputs.osc import OscOutput, format_address
from support.live_runs import TIMEOUT_S, make_event, wait_until
from support.osc_receiver import OscReceiver


@pytest.fixture
def receiver():
    with OscReceiver() as receiver:
        yield receiver


def test_the_state_is_repeated_without_any_event(receiver):
    with closing(OscOutput(receiver.target, ["a", "b"], ["X"])) as output:
        output.event(1, make_event(event_id=7))
        output.event(0, make_event(event_id=8))
        wait_until(lambda: output.on_tick() or len(receiver.read_messages("/active")) >= 4)
    assert receiver.read_values("/start")[0] == [1, 7, 0.25, 0.5, 1, 2, 3, -1, -1, 0.75]
    assert receiver.read_values("/active")[:4] == [[1], [2], [2], [2]]
    assert receiver.read_values("/camera/ok")[0] == [0, 0]


def test_person_fields_precede_the_unchanged_event_message(receiver):
    pointer = make_event(
        "start", 5, "pointer", person=2, hand="right", pointer=(0.25, 1), pressed=True
    )
    keypoints = {"left_hand": (1, 2, 3, 0.5)}
    person = make_event("update", 4, "person", person=2, world=(2, 0.5, 1), keypoints=keypoints)
    with closing(OscOutput(receiver.target, ["a", "b"], ["pointer", "person"])) as output:
        for event in (person, pointer, replace(pointer, event="end")):
            output.event(1, event)
    messages = [m for m in receiver.read_messages() if not m[0].endswith(("/active", "/ok"))]
    location = [0.25, 0.5, 1, 2, 3, -1, -1, 0.75]
    assert messages == [
        ("/depthsign/person/person", "iiii", [1, 4, 2, 0]),
        ("/depthsign/person/world", "iiifff", [1, 4, 2, 2, 0.5, 1]),
        ("/depthsign/person/keypoints/left_hand", "iiiffff", [1, 4, 2, 1, 2, 3, 0.5]),
        ("/depthsign/person/update", "iifffffiif", [1, 4, *location]),
        ("/depthsign/pointer/person", "iiii", [1, 5, 2, 2]),
        ("/depthsign/pointer/xy", "iiiffi", [1, 5, 2, 0.25, 1, 1]),
        ("/depthsign/pointer/start", "iifffffiif", [1, 5, *location]),
        ("/depthsign/pointer/end", "iifffffiif", [1, 5, *location]),
    ]


def test_a_restarted_receiver_gets_the_next_event(receiver):
    with closing(OscOutput(receiver.target, ["a"], ["X"])) as output:
        receiver.socket.close()
        for event_id in range(2000):
            output.event(0, make_event("update", event_id))
        with socket.socket(type=socket.SOCK_DGRAM) as restarted:
            restarted.bind(("127.0.0.1", receiver.port))
            restarted.settimeout(TIMEOUT_S)
            output.event(0, make_event())
            assert restarted.recv(1024).startswith(b"/depthsign/X/start")


def test_an_unknown_host_is_resolved_later(receiver, monkeypatch):
    def fail_resolution(*arguments, **options):
        raise socket.gaierror

    monkeypatch.setattr(osc_sender, "RESOLVE_INTERVAL_S", 0.01)
    notices = []
    with monkeypatch.context() as offline:
        offline.setattr(socket, "getaddrinfo", fail_resolution)
        output = OscOutput(f"localhost:{receiver.port}", ["a"], ["X"], notices.append)
        output.event(0, make_event())
    with closing(output):
        assert wait_until(lambda: output.on_tick() or receiver.read_values("/active"))[0] == [1]
    assert len(notices) == 1


def test_a_label_is_never_read_as_a_path_or_a_pattern():
    assert format_address("left hand/*é", "end") == "/depthsign/left_hand%2F%2A%C3%A9/end"


@pytest.mark.parametrize(
    "target", [9000, "9000", "localhost", ":9000", "a..b:1", "a:0", "a:65536", "a:x"]
)
def test_a_malformed_target_is_rejected(target):
    with pytest.raises(InputError, match=f"--osc {target}: give HOST:PORT"):
        OscOutput(target, ["a"], ["X"])
