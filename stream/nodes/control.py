"""The control protocol: commands from the supervisor to a node, and reports back.

Messages are JSON lines on the child's standard input and output. Pipes are private and lossless,
and they close when either process dies.
"""

import json
from typing import Any

import msgspec

from depthsign.detect.detection import Detection, Event
from depthsign.detect.errors import InputError
from depthsign.detect.person import Person
from depthsign.stream.settings import Settings
from depthsign.stream.source import Source
from depthsign.stream.transport.keys import CurveKeys

HEARTBEAT_INTERVAL_S = 0.2
MAX_BUSY_S = 600.0
"""The limit for start-up, compilation or opening a recording, even while it makes progress."""


class _Message(msgspec.Struct, tag=True, omit_defaults=True):
    pass


class Progress(_Message):
    """The node has processed a frame."""

    number: int
    time: float
    captured_s: float
    bad_messages: int = 0
    detections: list[Detection] = []
    """From the detector, if `NodeConfig.reports_scans`."""
    events: list[Event] = []
    people: list[Person] = []
    detector_id: int = 0
    """The last three come from the aggregator; see `wire.Scan`."""


class Heartbeat(_Message):
    """The node is alive, but has processed no frame."""

    message: str = ""
    """The cause, if the user should be told."""
    busy: bool = False
    """In a long operation: importing, opening, seeking or compiling."""
    bad_messages: int = 0
    events: list[Event] = []


class Ready(_Message):
    """The node can process frames."""


class Notice(_Message):
    """A warning for the user."""

    text: str


class Finished(_Message):
    """The source has no more frames."""


class InputFailure(_Message):
    """The node raised an `InputError`, and will exit."""

    text: str
    is_transient: bool
    """Whether a retry may succeed, as with an unplugged camera."""


class NodeConfig(_Message):
    """The first command that a node receives."""

    source: Source
    settings: Settings
    models: dict[str, str]
    """The path of each model's private copy, and the model's name."""
    frames_endpoint: str
    scans_endpoint: str
    keys: CurveKeys | None
    directory: str
    """Holds the ipc sockets and the models."""
    subscriber_count: int
    """The number of subscribers to `frames_endpoint`."""
    phase: float
    """For `PlaybackClock`."""
    reports_scans: bool
    reports_people: bool
    resume: Progress | None = None
    """The last frame that a previous capture process may have sent."""


class SettingsUpdate(_Message):
    """Applies from the next frame."""

    settings: Settings


class SendPermit(_Message):
    """Lets capture start sending; with flow control, it permits one frame."""


class Stop(_Message):
    """The node must exit."""


Report = Progress | Heartbeat | Ready | Notice | Finished | InputFailure
Command = NodeConfig | SettingsUpdate | SendPermit | Stop


def encode_message(message: Report | Command) -> bytes:
    """Return `message` as one line of JSON."""
    # msgspec's JSON encoder rejects file names that are not valid UTF-8.
    return json.dumps(_convert_to_builtins(message)).encode() + b"\n"


def decode_message(line: bytes, message_type: Any) -> Any:
    """Parse the output of `encode_message`.

    Args:
        line: One line.
        message_type: A message class, or a union of them.

    Returns:
        The message.

    Raises:
        ValueError: `line` is not a message of that type.
    """
    try:
        return msgspec.convert(json.loads(line), message_type)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def validate_fields[Options: (Source, Settings)](options: Options) -> Options:
    """Check the field types here, because a node could only report them by failing to start.

    Args:
        options: Built from a caller's keyword arguments.

    Returns:
        A copy as a node would decode it, with tuples for lists and Python numbers for numpy's.
    """
    try:
        return msgspec.convert(_convert_to_builtins(options), type(options), strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"an option has the wrong type: {error}") from error


def _convert_to_builtins(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda numpy_value: numpy_value.tolist())
