"""NumPy's `.npy` and `.npz` files. Arrays in C order are streamed, and nothing is unpickled."""

import copy
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from depthsign.stream.readers.arrays.stored_array import StoredArray

MAX_BUFFERED_BYTES = 16 << 20


@contextmanager
def open_npy(path: Path) -> Iterator[dict[str, StoredArray]]:
    """Yield the file's one array, under the name `depth`."""

    def open_file() -> IO[bytes]:
        return path.open("rb")

    yield {"depth": _describe_array(open_file, open_file)}


@contextmanager
def open_npz(path: Path) -> Iterator[dict[str, StoredArray]]:
    """Yield the archive's arrays by name."""
    with zipfile.ZipFile(path) as archive:
        yield {
            entry.filename.removesuffix(".npy"): _describe_array(
                partial(archive.open, entry), partial(_open_verified, archive, entry)
            )
            for entry in archive.infolist()
            if entry.filename.endswith(".npy")
        }


def _open_verified(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    # One checksum covers the whole array, so no frame is known to be intact before the last.
    # A large array is decompressed twice instead of being held in memory.
    with _open_entry(archive, entry) as file:
        if entry.file_size <= MAX_BUFFERED_BYTES:
            return io.BytesIO(file.read(entry.file_size + 1))
        while file.read(1 << 20):
            pass
    return _open_entry(archive, entry)


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.compress_type != zipfile.ZIP_DEFLATED:
        return archive.open(entry)
    stored = copy.copy(entry)  # Makes `zipfile` return the compressed bytes, unchecked.
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del stored.CRC
    return io.BufferedReader(_Inflater(archive.open(stored), entry.CRC))


class _Inflater(io.RawIOBase):
    """Decompresses and verifies a zip entry with zlib-ng, in half the time of `zipfile`."""

    def __init__(self, compressed: IO[bytes], expected_crc: int) -> None:
        self._compressed, self._expected_crc, self._crc = compressed, expected_crc, 0
        self._decompressor = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not (data or self._decompressor.eof):
            block = self._decompressor.unconsumed_tail or self._compressed.read(1 << 16)
            data = self._decompressor.decompress(block, len(buffer))
            if not (block or data or self._decompressor.eof):
                raise EOFError("the compressed array is truncated")
        self._crc = zlib_ng.crc32(data, self._crc)
        if self._decompressor.eof and self._crc != self._expected_crc:
            raise ValueError("the array's CRC-32 does not match")
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._compressed.close()
        super().close()


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_version_1 = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(file)


def _describe_array(
    open_file: Callable[[], IO[bytes]], open_for_streaming: Callable[[], IO[bytes]]
) -> StoredArray:
    with open_file() as file:
        shape, is_fortran_order, dtype = _read_header(file)
        data_offset = file.tell()

    def load_array() -> NDArray[Any]:
        with open_file() as file:
            array = npy.read_array(file, allow_pickle=False)
            file.read(1)  # A zip entry's checksum is verified at its end.
        return array

    def stream_blocks(element_count: int) -> Iterator[NDArray[Any]]:
        with open_for_streaming() as file:
            file.read(data_offset)
            for _ in range(int(np.prod(shape)) // element_count):
                data = file.read(element_count * dtype.itemsize)
                if len(data) < element_count * dtype.itemsize:
                    raise EOFError("the array is truncated")
                yield np.frombuffer(data, dtype)

    return StoredArray(shape, dtype, load_array, None if is_fortran_order else stream_blocks)
