import asyncio
import os
import stat
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import zmq
import zmq.auth

from depthsign import InputError
from depthsign.stream.transport import sockets
from depthsign.stream.transport.endpoints import (
    create_private_endpoints,
    get_default_endpoint,
    validate_endpoint,
)
from depthsign.stream.transport.keys import generate_keys, read_keys, write_keys
from depthsign.stream.transport.sockets import Receiver, Sender, bind_socket
from support.live_runs import (
    assert_input_error,
    find_free_port,
    posix_only,
    run_command,
    wait_until,
)


@pytest.fixture
def endpoint():
    return f"tcp://127.0.0.1:{find_free_port()}"


@pytest.fixture
def short_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def open_receiver(endpoint, keys=None):
    return closing(Receiver(endpoint, keys, int, 999))


def send_until_received(send, receiver, number):
    """Messages are lost while a socket reconnects."""
    wait_until(lambda: send(b"%d" % number) or receiver.receive_latest(0.02) == number)


def test_bad_messages_are_counted_and_the_connection_recovers(endpoint):
    with closing(bind_socket(zmq.PUB, endpoint)) as peer, open_receiver(endpoint) as receiver:
        send_until_received(peer.socket.send, receiver, 1)
        peer.socket.send(b"nonsense")
        peer.socket.send_multipart([b"7", b"8", b"9"])
        send_until_received(peer.socket.send, receiver, 2)
        assert receiver.bad_messages == 2
        peer.socket.send(b"1" * 1000)
        send_until_received(peer.socket.send, receiver, 3)
        assert receiver.bad_messages == 3


def test_a_restarted_sender_is_reconnected_and_counts_no_bad_message(endpoint):
    with open_receiver(endpoint) as receiver:
        for number in (1, 2):
            with closing(Sender(endpoint, None)) as sender:
                send_until_received(sender.send, receiver, number)
        assert receiver.bad_messages == 0
        assert receiver.describe_silence() == ""


def test_a_slow_receiver_gets_the_newest_message(endpoint):
    with open_receiver(endpoint) as receiver:
        with closing(Sender(endpoint, None)) as sender:
            assert sender.wait_for_subscribers(1, 60)
            for number in range(1, 41):
                sender.send(b"%d" % number)
        received = []
        wait_until(lambda: received.append(receiver.receive_latest(1)) or received[-1] == 40)
        assert len(received) < 40


@pytest.mark.parametrize("case", ["no keys", "other keys", "only the server's public key"])
def test_only_the_right_key_gets_messages(endpoint, tmp_path, monkeypatch, case):
    monkeypatch.setattr(sockets, "SILENCE_TIMEOUT_S", 0)
    write_keys(tmp_path)
    server_key = read_keys(tmp_path, is_server=True).public
    wrong_keys = {"no keys": None, "other keys": generate_keys()}.get(
        case, msgspec.structs.replace(generate_keys(), peer=server_key)
    )
    with (
        closing(Sender(endpoint, tmp_path)) as sender,
        open_receiver(endpoint, tmp_path) as authorized,
        open_receiver(endpoint, wrong_keys) as unauthorized,
    ):

        def is_rejected():
            send_until_received(sender.send, authorized, 1)
            assert unauthorized.receive(0.02) is None
            return unauthorized.handshake_failed

        wait_until(is_rejected)
        assert "--keys" in unauthorized.describe_silence()


def test_keys_work_with_an_event_loop_like_the_default_on_windows(endpoint, monkeypatch):
    for name in ("add_reader", "remove_reader"):
        monkeypatch.setattr(asyncio.SelectorEventLoop, name, getattr(asyncio.BaseEventLoop, name))
    keys = generate_keys()
    with closing(Sender(endpoint, keys)) as sender, open_receiver(endpoint, keys) as receiver:
        send_until_received(sender.send, receiver, 1)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "[::]", "eth0", "127.0.0.1.example"])
def test_an_endpoint_beyond_loopback_needs_keys(host):
    with pytest.raises(InputError, match="needs keys"):
        validate_endpoint(f"tcp://{host}:5600", has_keys=False)
    assert validate_endpoint(f"TCP://{host}:5600", has_keys=True) == f"tcp://{host}:5600"


@pytest.mark.parametrize(
    "text", ["5600", "udp://127.0.0.1:1", "tcp://127.0.0.1:1;x:2", "tcp://a:0"]
)
def test_other_endpoint_syntax_is_rejected(text):
    with pytest.raises(InputError, match="not an endpoint"):
        validate_endpoint(text, has_keys=False)


@posix_only
def test_binding_replaces_neither_a_listening_socket_nor_a_file(short_directory):
    (short_directory / "notes").write_text("mine")
    with closing(Sender(f"ipc://{short_directory}/live", None)):
        assert stat.S_IMODE((short_directory / "live").stat().st_mode) == 0o600
        for name in ("live", "notes"):
            with pytest.raises(InputError, match="already in use"):
                Sender(f"ipc://{short_directory}/{name}", None)
    assert (short_directory / "notes").read_text() == "mine"
    Sender(f"ipc://{short_directory}/live", None).close()


def test_without_ipc_the_default_endpoints_have_keys(short_directory, monkeypatch):
    monkeypatch.setattr(zmq, "has", lambda _: False)
    endpoints, keys = create_private_endpoints(short_directory, 2)
    assert keys and len(set(endpoints)) == 2
    endpoint, directory = get_default_endpoint(short_directory, "frames")
    assert endpoint.startswith("tcp://127.0.0.1:")
    assert read_keys(directory, is_server=True).peer == read_keys(directory, is_server=False).public


@posix_only
def test_keys_are_private_and_never_replaced(tmp_path):
    directory = tmp_path / "keys"
    assert run_command("keys", directory).returncode == 0
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    assert len(contents) == 4
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *contents))
    assert_input_error(run_command("keys", directory), "already contains keys")
    assert all(path.read_bytes() == data for path, data in contents.items())
    (directory / "client.key").write_text('public-key = "short"')
    with pytest.raises(InputError, match=r"client\.key"):
        read_keys(directory, is_server=True)


def test_keys_are_created_in_an_owner_only_directory(tmp_path, monkeypatch):
    """Mode 0o700 at creation is the only one that Python turns into a Windows access list."""
    modes, key_directories = {}, []
    make_directory, create_certificates = os.mkdir, zmq.auth.create_certificates

    def record_mode(path, mode=0o777):
        make_directory(path, mode)
        modes[str(path)] = mode

    def record_directory(directory, name):
        key_directories.append(str(directory))
        return create_certificates(directory, name)

    monkeypatch.setattr(os, "mkdir", record_mode)
    monkeypatch.setattr(zmq.auth, "create_certificates", record_directory)
    write_keys(tmp_path)
    assert [modes[directory] for directory in key_directories] == [0o700, 0o700]
