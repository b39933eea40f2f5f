"""ZeroMQ sockets. The sender binds, and never blocks on a receiver."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import zmq
from zmq.utils import z85

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.transport import wire
from depthsign.stream.transport.endpoints import reject_used_ipc_path, validate_endpoint
from depthsign.stream.transport.keys import CurveKeys, read_keys

HIGH_WATER_MARK = 60
"""Messages that each end queues for a slow receiver."""
LINGER_MS = 500
RECONNECT_DELAY_S = 0.25
SILENCE_TIMEOUT_S = 2.0
"""A receiver reports a fault after this long without a message."""

type KeySource = Path | CurveKeys | None
"""A key directory, keys in memory, or None for an unencrypted socket."""

_HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class Connection:
    """One bound or connected socket with its own context.

    Args:
        socket_type: A ZeroMQ socket type.
        endpoint: tcp://HOST:PORT or ipc://PATH.
        keys: Enables CURVE.
        is_server: Whether to bind instead of connecting.
        options: pyzmq socket attributes.
    """

    def __init__(
        self, socket_type: int, endpoint: str, keys: KeySource, *, is_server: bool, **options: Any
    ) -> None:
        self.endpoint = validate_endpoint(endpoint, has_keys=keys is not None)
        if isinstance(keys, Path):
            keys = read_keys(keys, is_server=is_server)
        self._context = zmq.Context()
        self._authenticator: threading.Thread | None = None
        self.socket = self._context.socket(socket_type)
        # Only keep-alives detect a peer that lost power.
        options |= {"tcp_keepalive": 1, "tcp_keepalive_idle": 5, "tcp_keepalive_intvl": 1}
        for name, value in ({"linger": LINGER_MS, "ipv6": "[" in endpoint} | options).items():
            setattr(self.socket, name, value)
        try:
            if keys:
                self._enable_curve(keys, is_server)
            if is_server:
                self._bind_endpoint()
            else:
                self._connect_endpoint()
        except (zmq.ZMQError, OSError, InputError) as error:
            self.close()
            if isinstance(error, InputError):
                raise
            cause = zmq.strerror(error.errno or 0)
            raise InputError(f"{endpoint}: cannot open it ({cause}); choose another") from error

    def close(self) -> None:
        """Close the socket, and wait up to `LINGER_MS` for unsent messages."""
        self.socket.close()
        if self._authenticator:
            self._context.term()  # interrupts the authenticator, which then closes its socket
            self._authenticator.join()
        else:
            self._context.destroy(0)

    def _enable_curve(self, keys: CurveKeys, is_server: bool) -> None:
        self.socket.curve_publickey = keys.public.encode()
        self.socket.curve_secretkey = keys.secret.encode()
        if not is_server:
            self.socket.curve_serverkey = keys.peer.encode()
            return
        # CURVE alone would admit any client that knows the server's public key.
        handler = self._context.socket(zmq.REP)
        handler.linger = 0
        handler.bind("inproc://zeromq.zap.01")
        arguments = handler, z85.decode(keys.peer)
        self._authenticator = threading.Thread(target=_serve_zap, args=arguments, daemon=True)
        self._authenticator.start()
        self.socket.curve_server = True

    def _bind_endpoint(self) -> None:
        reject_used_ipc_path(self.endpoint)
        self.socket.bind(self.endpoint)
        if self.endpoint.startswith("ipc://"):
            Path(self.endpoint.removeprefix("ipc://")).chmod(0o600)

    def _connect_endpoint(self) -> None:
        self.socket.connect(self.endpoint)


def bind_socket(
    socket_type: int, endpoint: str, keys: KeySource = None, **options: Any
) -> Connection:
    """Return a listening `Connection` that accepts only short messages, such as subscriptions."""
    return Connection(socket_type, endpoint, keys, is_server=True, maxmsgsize=4096, **options)


class Sender:
    """Publishes to any number of receivers. A receiver that lags loses messages."""

    def __init__(self, endpoint: str, keys: KeySource) -> None:
        self._connection = bind_socket(
            zmq.XPUB, endpoint, keys, sndhwm=HIGH_WATER_MARK, xpub_verbose=1
        )
        self._subscription_count = 0

    def wait_for_subscribers(self, count: int, timeout_s: float) -> bool:
        """Wait for subscriptions. A receiver misses whatever is sent before it subscribes.

        Args:
            count: The number of subscriptions since this sender was created.
            timeout_s: The maximum wait.

        Returns:
            Whether `count` was reached.
        """
        deadline_s = time.monotonic() + timeout_s
        while self._subscription_count < count and (left_s := deadline_s - time.monotonic()) > 0:
            self._connection.socket.poll(round(left_s * 1000))
            self._count_subscriptions()
        return self._subscription_count >= count

    def send(self, message: bytes) -> None:
        """Queue `message` for every subscriber."""
        self._connection.socket.send(message, copy=False)
        self._count_subscriptions()

    def close(self) -> None:
        """Close the socket."""
        self._connection.close()

    def _count_subscriptions(self) -> None:
        for _ in range(HIGH_WATER_MARK):
            if not _has_input(self._connection.socket):
                return
            self._subscription_count += self._connection.socket.recv() == b"\1"


class Receiver[Message](Connection):
    """Subscribes to a `Sender`. Malformed and oversized messages are counted and dropped.

    Args:
        endpoint: The sender's endpoint.
        keys: Enables CURVE.
        decode: Parses one message, and raises `ValueError` for a malformed one.
        max_bytes: The maximum message size.
    """

    def __init__(
        self,
        endpoint: str,
        keys: KeySource,
        decode: Callable[[memoryview], Message],
        max_bytes: int,
    ) -> None:
        self.bad_messages = 0
        self.handshake_failed = False
        """Whether the last handshake failed, as it does with the wrong keys."""
        self._decode = decode
        self._disconnected_s: float | None = None
        self._last_received_s = time.monotonic()
        options = {"rcvhwm": HIGH_WATER_MARK, "maxmsgsize": max_bytes, "reconnect_ivl": 25}
        super().__init__(zmq.SUB, endpoint, keys, is_server=False, linger=0, **options)

    def receive(self, timeout_s: float) -> Message | None:
        """Return the next message, or None if no valid one arrives within `timeout_s`."""
        if self.socket.poll(round(timeout_s * 1000)):
            return self._read_message()
        self._restore_connection()
        return None

    def receive_latest(self, timeout_s: float) -> Message | None:
        """Return the newest queued message, or None if no valid one arrives within `timeout_s`.

        ZeroMQ's CONFLATE option is not used, because a multipart message makes it abort.
        """
        message = self.receive(timeout_s)
        for _ in range(2 * HIGH_WATER_MARK):
            if not _has_input(self.socket):
                break
            message = self._read_message() or message
        return message

    def describe_silence(self) -> str:
        """Return the likely cause after `SILENCE_TIMEOUT_S` without a message, or else ""."""
        if time.monotonic() - self._last_received_s < SILENCE_TIMEOUT_S:
            return ""
        if self.handshake_failed:
            return f"{self.endpoint}: the handshake fails; give both ends the same --keys"
        return f"{self.endpoint}: no messages are arriving; check that the sending node is running"

    def _read_message(self) -> Message | None:
        part = self.socket.recv(copy=False)
        try:
            if part.more:
                self.socket.recv_multipart(copy=False)
                raise ValueError("unexpected multipart message")
            message = self._decode(part.buffer)
        except ValueError:
            self.bad_messages += 1
            return None
        self._last_received_s = time.monotonic()
        return message

    def _connect_endpoint(self) -> None:
        self._monitor = self.socket.get_monitor_socket()
        self.socket.subscribe(b"")
        self.socket.connect(self.endpoint)

    def _restore_connection(self) -> None:
        """After an oversized message ZeroMQ disconnects silently, and never reconnects."""
        while _has_input(self._monitor):
            event = int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder)
            if event == zmq.EVENT_DISCONNECTED:
                self._disconnected_s = time.monotonic()
            elif event == zmq.EVENT_CONNECT_RETRIED:
                self._disconnected_s = None
            elif event & (_HANDSHAKE_FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED):
                self.handshake_failed = event != zmq.EVENT_HANDSHAKE_SUCCEEDED
        if self._disconnected_s and time.monotonic() - self._disconnected_s > RECONNECT_DELAY_S:
            self._disconnected_s = None
            self.bad_messages += not self.handshake_failed
            with suppress(zmq.ZMQError):
                self.socket.disconnect(self.endpoint)
            self.socket.connect(self.endpoint)


def create_frame_receiver(
    endpoint: str, keys: KeySource
) -> Receiver[tuple[wire.FrameHeader, Frame]]:
    """Return a `Receiver` for a capture node's `endpoint`."""
    return Receiver(endpoint, keys, wire.decode_frame, wire.MAX_FRAME_BYTES)


def create_scan_receiver(endpoint: str, keys: KeySource) -> Receiver[wire.DecodedScan]:
    """Return a `Receiver` for a detector node's `endpoint`."""
    return Receiver(endpoint, keys, wire.decode_scan, 2 * wire.MAX_HEADER_BYTES)


def _has_input(socket: zmq.Socket) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & zmq.POLLIN)


def _serve_zap(handler: zmq.Socket, allowed_key: bytes) -> None:
    """Answer authentication requests (ZeroMQ RFC 27) until the context is terminated.

    pyzmq's ThreadAuthenticator needs an event loop with `add_reader`, which the default loop on
    Windows lacks.
    """
    with handler, suppress(zmq.ContextTerminated):
        while True:
            version, request_id, _domain, _address, _identity, *credentials = (
                handler.recv_multipart()
            )
            status = b"200" if credentials == [b"CURVE", allowed_key] else b"400"
            handler.send_multipart([version, request_id, status, b"", b"", b""])
