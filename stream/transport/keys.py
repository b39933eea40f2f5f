"""CURVE keys. The end that binds is the server, and each end accepts only the other's key."""

import tempfile
from pathlib import Path

import msgspec
import zmq
from zmq.utils import z85

from depthsign.detect.errors import InputError
from depthsign.detect.files import convert_os_errors, make_directory


class CurveKeys(msgspec.Struct, frozen=True):
    """One end's key pair and the other end's public key, as Z85 text."""

    public: str
    secret: str
    peer: str


def generate_keys() -> CurveKeys:
    """Return one key pair for both ends of a connection within a run."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    return CurveKeys(public, secret, public)


def write_keys(directory: Path) -> None:
    """Create ZeroMQ certificate files for a server and a client, readable only by this user.

    Args:
        directory: Created if missing. It must not contain keys already.
    """
    from zmq.auth import create_certificates

    make_directory(directory, 0o700)
    if any(next(directory.glob(f"{end}.key*"), None) for end in ("server", "client")):
        raise InputError(f"{directory}: already contains keys; use them, or name a new directory")
    # On Windows chmod does not restrict reading. A temporary directory there has an owner-only
    # access list, which its files inherit and keep when they are moved.
    with (
        convert_os_errors(directory, "write the keys"),
        tempfile.TemporaryDirectory(dir=directory) as staging_directory,
    ):
        names = [create_certificates(staging_directory, end) for end in ("server", "client")]
        for path in (Path(name) for pair in names for name in pair):
            path.chmod(0o600)
            path.rename(directory / path.name)


def read_keys(directory: Path, *, is_server: bool) -> CurveKeys:
    """Read one end's keys.

    Args:
        directory: The output of `write_keys`.
        is_server: Whether this end binds.

    Returns:
        This end's key pair and the peer's public key.
    """
    local, peer = ("server", "client") if is_server else ("client", "server")
    public, secret = _read_certificate(directory / f"{local}.key_secret", 2)
    return CurveKeys(public, secret, _read_certificate(directory / f"{peer}.key", 1)[0])


def _read_certificate(path: Path, key_count: int) -> list[str]:
    from zmq.auth import load_certificate

    try:
        keys = [(key or b"").decode() for key in load_certificate(path)[:key_count]]
        if any(len(z85.decode(key)) != 32 for key in keys):
            raise ValueError
    except Exception as error:  # pyzmq raises five different types for an invalid key
        raise InputError(
            f"{path}: missing, unreadable or not a key; "
            "create a directory with `depthsign keys DIR` and copy it to both machines"
        ) from error
    return keys
