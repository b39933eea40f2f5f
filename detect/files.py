"""Every write and delete of a user-visible file.

The rule: never modify an input or a file that depthsign did not create, and replace a file
atomically, keeping its mode and any symlink to it. Every function raises `InputError`, not
`OSError`.
"""

import errno
import itertools
import os
import stat
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from depthsign.detect.errors import InputError

type PathLike = str | os.PathLike[str]

_IMAGE_SIGNATURE = b"Software\0depthsign"
_IMAGE_HEADER_BYTES = 128


@contextmanager
def convert_os_errors(path: PathLike, action: str = "write the file") -> Iterator[None]:
    """Re-raise an `OSError` from the block as a one-line `InputError`.

    Args:
        path: The path to name in the message.
        action: Completes "cannot ...".
    """
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "free some disk space" if is_full else "choose another path"
        raise InputError(
            f"{path}: cannot {action} ({error.strerror or error}); {remedy}"
        ) from error


def check_output_path(
    path: PathLike,
    inputs: Iterable[PathLike] = (),
    is_replaceable: Callable[[Path], bool] | None = None,
) -> None:
    """Check that a file may be written. Call this before the work that produces the file.

    Args:
        path: The output file. Its directory must exist.
        inputs: The command's input files, compared by inode so that links and spelling do not
            matter.
        is_replaceable: Whether an existing file is of the kind that this command creates. None
            accepts any file.

    Raises:
        InputError: `path` is an input, is not replaceable, or is not writable.
    """
    path = Path(path)
    with convert_os_errors(path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.is_file():
            if any(is_same_file(path, input_path) for input_path in inputs):
                raise InputError(f"{path}: the output is also an input; choose another path")
            if is_replaceable and not is_replaceable(path):
                raise InputError(
                    f"{path}: already exists and was not created by this command; "
                    "choose another path, or move the file"
                )
            _check_permission(path)
        elif path.exists():  # A device or a pipe.
            return
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Return whether both paths exist and refer to the same file or directory."""
    try:
        return Path(first).samefile(second)
    except OSError, ValueError:
        return False


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` only once it is complete and synced to disk.

    A symlink is followed, and an existing file's mode and owner are kept. A device or pipe is
    written directly. If the block raises, `path` is unchanged.

    Args:
        path: The output file.

    Yields:
        A file open for binary writing.
    """
    with _replace_file(Path(path)) as file:
        yield file
        file.flush()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())


def create_file(path: PathLike) -> BinaryIO:
    """Create a file for incremental writing, such as a recording.

    Args:
        path: The output file, which must not exist.

    Returns:
        The file, open for binary writing. The caller closes it.
    """
    with convert_os_errors(path):
        try:
            return Path(path).open("xb")
        except FileExistsError as error:
            raise InputError(f"{path}: already exists; choose another path") from error


def make_directory(path: PathLike, mode: int = 0o777) -> None:
    """Create a directory and its parents if they are missing, and check that it is writable.

    Args:
        path: The directory.
        mode: Permissions of a new directory, before the umask.
    """
    with convert_os_errors(path, "write to the directory"):
        Path(path).mkdir(mode, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()


def find_unused_path(path: Path, is_replaceable: Callable[[Path], bool] | None = None) -> Path:
    """Find the first of NAME.EXT, NAME-2.EXT, NAME-3.EXT, ... that may be written.

    Args:
        path: The preferred path.
        is_replaceable: Whether an existing file may be replaced. None accepts no file.

    Returns:
        A path that does not exist, or that `is_replaceable` accepts.
    """
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(
        candidate
        for candidate in itertools.chain([path], numbered)
        if not os.path.lexists(candidate) or (is_replaceable and is_replaceable(candidate))
    )


def delete_file(path: Path, is_own: Callable[[Path], bool]) -> None:
    """Delete a file if it exists and depthsign created it.

    Args:
        path: The file.
        is_own: Whether depthsign created it, judged by its content; see `is_own_image`.
    """
    with convert_os_errors(path, "delete the file"):
        if path.is_file() and is_own(path):
            path.unlink(missing_ok=True)


def write_image(path: Path, encoded: bytes) -> Path:
    """Save an image with a signature in its metadata, so that a later run may replace it.

    An existing file without the signature is kept, and the image gets a numbered name. Images
    can be regenerated, so they are not synced to disk.

    Args:
        path: The preferred path.
        encoded: A complete PNG or JPEG file.

    Returns:
        The path that was written.
    """
    if encoded.startswith(b"\x89PNG"):
        offset, chunk = 33, b"tEXt" + _IMAGE_SIGNATURE  # After the IHDR chunk.
        metadata = struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk))
    else:
        offset = 4 + int.from_bytes(encoded[4:6])  # After the JFIF segment.
        metadata = struct.pack(">2H", 0xFFFE, len(_IMAGE_SIGNATURE) + 2) + _IMAGE_SIGNATURE
    path = find_unused_path(path, is_own_image)
    with _replace_file(path) as file:
        file.writelines((encoded[:offset], metadata, encoded[offset:]))
    return path


def is_own_image(path: Path) -> bool:
    """Return whether `write_image` wrote the file."""
    try:
        with path.open("rb") as file:
            return _IMAGE_SIGNATURE in file.read(_IMAGE_HEADER_BYTES)
    except OSError:
        return False


def _check_permission(path: Path) -> None:
    """Respect a read-only file, which a rename in a writable directory would replace."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def _replace_file(path: Path) -> Iterator[BinaryIO]:
    with convert_os_errors(path):
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        previous = target.stat() if target.exists() else None
        temporary = target.with_name(f".depthsign-{os.urandom(8).hex()}.partial")
        try:
            with temporary.open("xb") as file:
                if previous:
                    _check_permission(target)
                    # Some file systems have no owners or modes, and Windows has no chown.
                    with suppress(OSError, AttributeError):
                        os.chown(temporary, previous.st_uid, previous.st_gid)
                    with suppress(OSError):
                        temporary.chmod(stat.S_IMODE(previous.st_mode))
                yield file
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
