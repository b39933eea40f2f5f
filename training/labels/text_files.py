"""Reads label files within a size limit."""

from pathlib import Path

from depthsign.detect.errors import InputError

MAX_FILE_BYTES = 64 << 20


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read a whole file.

    Args:
        path: The file.
        max_bytes: The size limit.

    Returns:
        The file's content.

    Raises:
        InputError: The file cannot be opened, or is larger than `max_bytes`.
    """
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}); check the path") from error
    if len(data) > max_bytes:
        raise InputError(f"{path}: exceeds the limit of {max_bytes >> 20} MB for a label file")
    return data


def read_text(path: Path) -> str:
    """Read a UTF-8 file.

    Args:
        path: The file.

    Returns:
        The text, with its byte-order mark and line endings unchanged.

    Raises:
        InputError: The file cannot be read, or is not UTF-8.
    """
    try:
        text = read_bytes(path).decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in a spreadsheet)")
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Read the lines of a UTF-8 file that are neither blank nor `#` comments.

    Args:
        path: The file.

    Returns:
        (line number from 1, stripped text) for each line.
    """
    lines = enumerate(map(str.strip, read_text(path).removeprefix("\ufeff").splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("# ")]
