"""Validates ZeroMQ endpoints, and creates ones that are private to the current user."""

import ipaddress
import re
import socket
from pathlib import Path

import zmq

from depthsign.detect.errors import InputError
from depthsign.detect.files import make_directory
from depthsign.stream.transport.keys import CurveKeys, generate_keys, write_keys

DEFAULT_PORTS = {"frames": 5600, "scans": 5601}


def validate_endpoint(endpoint: str, *, has_keys: bool) -> str:
    """Check that an endpoint is well formed, and is either local or encrypted.

    Args:
        endpoint: tcp://HOST:PORT or ipc://PATH.
        has_keys: Whether the socket will use CURVE.

    Returns:
        The endpoint in ZeroMQ's syntax.
    """
    if re.fullmatch("(?i)ipc://.+", endpoint):
        return "ipc" + endpoint[3:]
    match = re.fullmatch(r"(?i)tcp://([^;/\s]+):([0-9]{1,5})", endpoint)
    if not match or not 0 < int(match[2]) < 65536:
        raise InputError(f"{endpoint}: not an endpoint; give tcp://127.0.0.1:PORT or ipc://PATH")
    host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
    if not has_keys and not _is_loopback(host):
        raise InputError(
            f"{endpoint}: is not a loopback endpoint, so it needs keys; "
            "create them with `depthsign keys DIR` and add --keys DIR at both ends"
        )
    return f"tcp://{host}:{match[2]}"


def reject_used_ipc_path(endpoint: str) -> None:
    """Raise `InputError` if binding would delete a file or a listening socket, as ZeroMQ does."""
    path = Path(endpoint.removeprefix("ipc://"))
    if not endpoint.startswith("ipc://") or not path.exists():
        return
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)):
                return
    raise InputError(f"{endpoint}: already in use; choose another path")


def create_private_endpoints(directory: Path, count: int) -> tuple[list[str], CurveKeys | None]:
    """Choose endpoints that other users cannot read.

    Args:
        directory: A directory that only the current user can enter.
        count: The number of endpoints.

    Returns:
        ipc endpoints in `directory` and no keys; or, without ipc, loopback ports and in-memory
        keys, because every local user can connect to a port.
    """
    if _supports_ipc(directory):
        return [f"ipc://{directory}/{index}" for index in range(count)], None
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    endpoints = [f"tcp://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    for listener in listeners:
        listener.close()
    return endpoints, generate_keys()


def get_default_endpoint(app_directory: Path, channel: str) -> tuple[str, Path | None]:
    """Get the endpoint that one user's standalone nodes use by default.

    Args:
        app_directory: The user's configuration directory for depthsign.
        channel: "frames" or "scans".

    Returns:
        The endpoint, and its key directory if it needs one.
    """
    directory = app_directory / "links"
    make_directory(directory, 0o700)
    if _supports_ipc(directory):
        return f"ipc://{directory}/{channel}", None
    if not (directory / "server.key").exists():
        write_keys(directory)
    return f"tcp://127.0.0.1:{DEFAULT_PORTS[channel]}", directory


def _supports_ipc(directory: Path) -> bool:
    """Whether ZeroMQ has ipc here, and a socket in `directory` fits the 107-byte path limit."""
    return zmq.has("ipc") and str(directory).isascii() and len(str(directory)) < 80


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
