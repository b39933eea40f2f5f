import http.client
import re
import socket

import cv2
import numpy as np
import psutil
import pytest
from aiohttp import web

from depthsign import Frame, InputError
from depthsign.web.images import encode_jpeg
from depthsign.web.server import STATIC_DIRECTORY, PageServer


@pytest.fixture(scope="module")
def port():
    async def handle_post(request):
        return web.Response(text="done")

    server = PageServer("view", [web.post("/api/action", handle_post)], port=0)
    yield server.port
    server.close()


def get_status(port, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status


def test_the_server_listens_on_loopback_only(port):
    addresses = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in addresses if address.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),  # An SSH tunnel.
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(port, headers, expected):
    assert get_status(port, **headers) == expected
    assert get_status(port, "/api/action", "POST", **headers) == expected


def test_only_static_files_are_served(port):
    assert get_status(port, "/view/view.js") == 200
    paths = ("/../server.py", "/..%2Fserver.py", "/a.js", "/label/index.html")
    assert {get_status(port, path) for path in paths} == {404}


def test_a_port_in_use_is_an_input_error(port):
    with pytest.raises(InputError, match=f"port {port} .*--port"):
        PageServer("view", [], port)


def test_a_default_port_is_skipped_if_in_use(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        used_port = listener.getsockname()[1]
        monkeypatch.setattr("depthsign.web.server.DEFAULT_PORTS", [used_port, 0])
        server = PageServer("view", [])
        server.close()
    assert server.port != used_port


def test_the_pages_write_no_markup_and_reference_no_other_site():
    paths = list(STATIC_DIRECTORY.glob("*/*"))
    assert len(paths) > 20
    for path in paths:
        text = path.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|https?://", text), path


@pytest.mark.parametrize("shape", [(1, 1), (1, 4096), (480, 640), (2160, 3840)])
def test_any_frame_size_is_encoded(shape):
    assert encode_jpeg(Frame(np.full(shape, 2000, np.uint16), 500)).startswith(b"\xff\xd8")


def test_an_area_is_cropped_before_it_is_subsampled():
    depth_mm = np.zeros((480, 640), np.uint16)
    depth_mm[:240, 320:] = 1000
    whole, part = (
        cv2.imdecode(np.frombuffer(encode_jpeg(Frame(depth_mm, 500), 400, area), np.uint8), 0)
        for area in ((0, 0, 1, 1), (0.5, 0, 0.5, 0.5))
    )
    assert whole.shape == part.shape == (240, 320)
    assert ((whole > 100).mean(), (part > 100).mean()) == pytest.approx((0.25, 1), abs=0.01)
