"""The WebSocket output, read with the `websockets` library; the server is aiohttp."""

import json
import socket
from contextlib import closing

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from depthsign import InputError
from depthsign.stream.outputs.websocket import WebSocketOutput
from support.live_runs import assert_events_paired, make_event


def connect_client(output, **options):
    return connect(f"ws://127.0.0.1:{output.port}", proxy=None, **options)


def test_a_client_gets_open_starts_then_every_event_then_a_clean_close():
    events = [make_event("start", 2), make_event("update", 2), make_event("end", 2)]
    output = WebSocketOutput(0)
    for event in (make_event("start", 1), make_event("end", 1), events[0]):
        output.event(0, event)
    with connect_client(output) as client:
        listeners = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        for event in events[1:]:
            output.event(0, event)
        output.close()
        assert [json.loads(text) for text in client] == [event.to_dict() for event in events]
    assert client.close_code == 1000
    assert [ip for ip, port in listeners if port == output.port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "allowed, accepted, rejected",
    [
        ([], None, "http://localhost:8000"),
        (["HTTP://Localhost:8000/gallery/"], "http://localhost:8000", "http://localhost:8001"),
        (["https://kiosk.test:443"], "https://kiosk.test", "https://kiosk.test.other.test"),
        (["https://kiosk.test"], "https://kiosk.test", "null"),
        (["null"], "null", "not an origin"),
    ],
)
def test_only_named_origins_are_accepted(allowed, accepted, rejected):
    notices = []
    with closing(WebSocketOutput(0, allowed, notices.append)) as output:
        with connect_client(output, origin=accepted) as client:
            output.event(0, make_event())
            assert json.loads(client.recv())["event"] == "start"
        for _ in range(2):
            with pytest.raises(InvalidStatus, match="403"), connect_client(output, origin=rejected):
                pass
    assert len(notices) == 1 and rejected in notices[0] and "--allow-origin" in notices[0]


@pytest.mark.parametrize("origin", ["*", "localhost:8000", ""])
def test_a_malformed_origin_is_an_input_error(origin):
    with pytest.raises(InputError, match="give the page's URL"):
        WebSocketOutput(0, [origin])


def test_a_stalled_client_loses_only_updates():
    with closing(WebSocketOutput(0)) as output, socket.socket() as stalled_socket:
        stalled_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled_socket.connect(("127.0.0.1", output.port))
        with connect_client(output, sock=stalled_socket, max_queue=1) as client:
            update_count = 0
            output.event(0, make_event("start"))
            while output.dropped_events < 100:
                output.event(0, make_event("update", source="a" * 1000))
                update_count += 1
            output.event(0, make_event("end"))
            lines = [json.loads(client.recv())]
            while lines[-1]["event"] != "end":
                lines.append(json.loads(client.recv()))
    assert_events_paired(lines)
    assert len(lines) == update_count + 2 - output.dropped_events


def test_a_port_in_use_is_an_input_error():
    with closing(WebSocketOutput(0)) as output, pytest.raises(InputError, match="--websocket"):
        WebSocketOutput(output.port)
