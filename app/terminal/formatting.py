"""Result lines (JSON Lines in a pipe, a short form on a terminal) and notices."""

import errno
import json
import sys
from collections.abc import Mapping
from typing import Any

MAX_SOURCE_LENGTH = 36
"""On a terminal, a longer path is truncated at the beginning."""


def print_line(line: Mapping[str, Any]) -> None:
    """Print one result to standard output, and flush it.

    Args:
        line: The JSON object of an event, a detection or a person.
    """
    if text := format_line(line, sys.stdout.isatty()):
        sys.stdout.write(text)
        sys.stdout.flush()


def format_line(line: Mapping[str, Any], terminal: bool) -> str:
    """Format one result.

    Args:
        line: The JSON object of an event, a detection or a person.
        terminal: Whether to use the short form instead of JSON.

    Returns:
        One line with its newline, or "" for an update on a terminal, which would scroll too fast.
    """
    if not terminal:
        return json.dumps(line) + "\n"
    if line.get("event") == "update":
        return ""
    name = line.get("label", "")
    if line.get("shape", name) != name:
        name += f" ({line['shape']})"
    if "event" in line:
        fields = [f"{line['time']:7.2f} s", f"{line['event']:5}", f"#{line['id']}", f"{name:9}"]
    else:
        fields = [f"frame {line['frame']}", name, "box {},{} {}x{}".format(*line["box"])]
    if line.get("person"):
        fields.append(f"person {line['person']}")
    if line.get("hand"):
        fields.append(f"hand {line['hand']}")
    if line.get("position"):
        fields.append(f"{line['position'][2]:.1f} m")
    if line.get("cell"):
        fields.append("cell {},{}".format(*line["cell"]))
    source = line["source"]
    if len(source) > MAX_SOURCE_LENGTH:
        source = "..." + source[3 - MAX_SOURCE_LENGTH :]
    fields += [f"score {line['score']:.2f}", source]
    return replace_control_characters("  ".join(filter(None, fields))) + "\n"


def print_notice(text: str) -> None:
    """Print a warning or an error to standard error.

    Args:
        text: The message, without the program's name.
    """
    print(format_notice(text), end="", file=sys.stderr, flush=True)


def format_notice(text: str) -> str:
    """Return `text` as one line, prefixed with the program's name."""
    return f"depthsign: {replace_control_characters(' '.join(text.splitlines()))}\n"


def replace_control_characters(text: str) -> str:
    """Return `text` with "?" for each character that a terminal could interpret as a command."""
    return "".join(character if character.isprintable() else "?" for character in text)


def is_broken_pipe(error: OSError) -> bool:
    """Return whether a write failed because the reader closed the pipe, as `head` does."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return True  # Windows reports EINVAL instead of EPIPE.
    return isinstance(error, BrokenPipeError)
