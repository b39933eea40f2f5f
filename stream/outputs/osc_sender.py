"""Sends Open Sound Control packets over UDP, without ever blocking."""

import re
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from depthsign.detect.errors import InputError

RESOLVE_INTERVAL_S = 5.0


def build_message(address: str, type_tags: str, arguments: Iterable[float | str]) -> OscMessage:
    """Build one OSC message.

    Args:
        address: The OSC address.
        type_tags: "i" (int32), "f" (float32) or "s" (string) for each argument.
        arguments: The values.

    Returns:
        The encoded message.
    """
    builder = OscMessageBuilder(address)
    for argument, type_tag in zip(arguments, type_tags, strict=True):
        builder.add_arg(argument, type_tag)
    return builder.build()


class OscSender:
    """A UDP socket and its destination.

    Args:
        option_name: The option that gave `target`, for messages.
        target: HOST:PORT. An unknown host is resolved again every `RESOLVE_INTERVAL_S`, because a
            receiver that is switched off must not prevent the start.
        on_notice: Called once if the host is unknown.
    """

    def __init__(self, option_name: str, target: str, on_notice: Callable[[str], None]) -> None:
        hostname = r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?"
        pattern = rf"({hostname}|\[[\w:.%]{{2,63}}\]):(\d{{1,5}})"
        match = re.fullmatch(pattern, str(target).strip(), re.ASCII)
        if not match or not 0 < int(match[2]) < 65536:
            raise InputError(f"{option_name} {target}: give HOST:PORT, such as 127.0.0.1:9000")
        self._host, self._port = match[1].strip("[]"), int(match[2])
        self._closed = threading.Event()
        self._route: tuple[socket.socket, Any] | None = None
        if not self._resolve_host():
            on_notice(f"{option_name} {target}: unknown host; sending starts once it resolves")
            threading.Thread(target=self._retry_resolution, daemon=True).start()

    def send_message(self, message: OscMessage) -> None:
        """Send `message` as one datagram."""
        self._send_datagram(message.dgram)

    def send_bundle(self, messages: Iterable[OscMessage]) -> None:
        """Send `messages` as one datagram, with the time tag "immediately"."""
        builder = OscBundleBuilder(IMMEDIATELY)
        for message in messages:
            builder.add_content(message)
        self._send_datagram(builder.build().dgram)

    def close(self) -> None:
        """Close the socket."""
        self._closed.set()
        if self._route:
            self._route[0].close()

    def _send_datagram(self, datagram: bytes) -> None:
        if self._route:
            udp_socket, destination = self._route
            with suppress(OSError):  # no network, or a full buffer: the same as a lost packet
                udp_socket.sendto(datagram, destination)

    def _resolve_host(self) -> bool:
        try:
            entries = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM)
            # IPv4 first: most OSC receivers listen on nothing else, also for "localhost".
            family, *_, destination = min(entries, key=lambda entry: entry[0] != socket.AF_INET)
            udp_socket = socket.socket(family, socket.SOCK_DGRAM)
        except OSError:
            return False
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp_socket.setblocking(False)
        self._route = udp_socket, destination
        return True

    def _retry_resolution(self) -> None:
        while not self._closed.wait(RESOLVE_INTERVAL_S) and not self._resolve_host():
            pass
