"""A UDP receiver that parses with oscpy, which shares no code with the sender."""

import socket

from oscpy.parser import read_packet


class OscReceiver:
    def __init__(self):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.setblocking(False)
        self.port = self.socket.getsockname()[1]
        self.target = f"127.0.0.1:{self.port}"
        self.datagrams, self._messages = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def read_messages(self, suffix=""):
        """Return the address, type tags and values of each message so far with this suffix."""
        try:
            while True:
                self.datagrams.append(self.socket.recv(1 << 16))
                self._messages += [
                    (address.decode(), type_tags.decode(), values)
                    for address, type_tags, values, _ in read_packet(self.datagrams[-1])
                ]
        except BlockingIOError:
            return [message for message in self._messages if message[0].endswith(suffix)]

    def read_values(self, suffix):
        return [values for _, _, values in self.read_messages(suffix)]
