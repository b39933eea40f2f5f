"""Photos and 8-bit video files, as cameras save them."""

import os
import threading
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from depthsign.detect.errors import InputError
from depthsign.stream.readers.libraries import OPENCV_SILENCER, PILLOW_SILENCER, import_extra
from depthsign.stream.readers.listing import list_directory, validate_path_exists

PHOTO_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".pnm"}
    | {".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".webm", ".wmv"}
)
MAX_PIXELS = 128_000_000
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_FFMPEG_LOG_VARIABLE = "OPENCV_FFMPEG_LOGLEVEL"
_VIDEO_OPEN_LOCK = threading.Lock()


def find_photos(
    paths: Iterable[str | os.PathLike[str]], suffixes: Container[str] = PHOTO_SUFFIXES
) -> list[Path]:
    """Expand each directory to the photos in it, recursively and in natural order.

    Args:
        paths: Files, which are returned whatever their suffix, and directories.
        suffixes: The lower-case suffixes to look for in directories.

    Returns:
        The files.

    Raises:
        InputError: A path does not exist, or a directory holds no photo.
    """
    photos = []
    for path in map(Path, paths):
        validate_path_exists(path)
        files = list(_walk_directory(path, suffixes)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: holds no photos; give a directory of JPEG or PNG files")
        photos += files
    return photos


def find_photos_and_videos(
    paths: Iterable[str], excluded_directory: Path | None = None
) -> list[str]:
    """Like `find_photos`, but with videos, and keeping the spelling of `paths`.

    Args:
        paths: Files and directories.
        excluded_directory: Its files are skipped unless it is itself one of `paths`.

    Returns:
        The files.
    """
    excluded = excluded_directory.resolve() if excluded_directory else None
    sources = []
    for path in paths:
        files = find_photos([path], PHOTO_SUFFIXES | VIDEO_SUFFIXES)
        if not Path(path).is_dir():
            sources.append(path)
            continue
        directory = Path(path).resolve()
        sources += [
            os.path.join(path, relative)  # noqa: PTH118
            for relative in (file.relative_to(path) for file in files)
            if excluded == directory or directory / relative.parent != excluded
        ]
    return sources


def read_images(
    source: str, rotate: int = 0, mirror: bool = False
) -> Iterator[tuple[int | None, NDArray[np.uint8]]]:
    """Read a photo, or each frame of a video.

    Args:
        source: The file.
        rotate: Degrees clockwise.
        mirror: Flip horizontally after rotating.

    Yields:
        The frame number (None for a photo), and the pixels as `read_photo` gives them.
    """
    is_video = Path(source).suffix.lower() in VIDEO_SUFFIXES
    images = enumerate(read_video(source)) if is_video else [(None, read_photo(source))]
    for number, image in images:
        image = np.rot90(image, -rotate // 90)
        yield number, np.ascontiguousarray(image[:, ::-1] if mirror else image)


def read_photo(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """Read a photo as a viewer shows it: rotated by its EXIF tag, and white where transparent.

    Returns:
        (height, width) grey levels, or (height, width, 3) BGR.
    """
    with _open_photo(path) as photo:
        ImageOps.exif_transpose(photo, in_place=True)
        return _convert_to_array(photo)


def read_photo_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the (width, height) that `read_photo` would give, from the file's header."""
    with _open_photo(path) as photo:
        # Pillow has already applied a TIFF's orientation to its size.
        orientation = photo.format != "TIFF" and photo.getexif().get(ExifTags.Base.Orientation)
        return (photo.height, photo.width) if orientation in (5, 6, 7, 8) else photo.size


def read_video(path: str | os.PathLike[str]) -> Iterator[NDArray[np.uint8]]:
    """Yield a video's frames, upright, as (height, width, 3) BGR."""
    import cv2

    video = _open_video(Path(path))
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        frame_count = 0
        while True:
            with OPENCV_SILENCER:
                has_frame, image = video.read()
            if not has_frame:
                break
            frame_count += 1
            yield cast(NDArray[np.uint8], image)
        if not frame_count:
            raise InputError(f"{path}: not a video that can be read, or damaged; save it as MP4")
    finally:
        video.release()


def _open_video(path: Path) -> Any:
    import cv2

    # OpenCV reads this variable at its first video, so a program that opened one keeps its level.
    with _VIDEO_OPEN_LOCK, OPENCV_SILENCER:
        is_unset = _FFMPEG_LOG_VARIABLE not in os.environ
        os.environ.setdefault(_FFMPEG_LOG_VARIABLE, "-8")
        try:
            # The path is absolute so that FFmpeg cannot parse a name with a colon as a URL.
            return cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        finally:
            if is_unset:
                del os.environ[_FFMPEG_LOG_VARIABLE]


def _walk_directory(directory: Path, suffixes: Container[str]) -> Iterator[Path]:
    for path in list_directory(directory):
        if path.suffix.lower() in suffixes and path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk_directory(path, suffixes)


@contextmanager
def _open_photo(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Open a photo lazily. Every error, including the block's, becomes an `InputError`."""
    try:
        with PILLOW_SILENCER, _identify_photo(Path(path)) as photo:
            if photo.width * photo.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield photo
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: exceeds the limit of {MAX_PIXELS // 10**6} megapixels; downscale it"
        ) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path}: not a photo in a supported format, or damaged; save it as JPEG or PNG "
            "(for a depth recording, use a depth model such as xo)"
        ) from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(
                f"{path}: cannot open it ({error.strerror}); check the path"
            ) from error
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: truncated or damaged ({cause}); copy it again") from error


def _identify_photo(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=_PILLOW_FORMATS)
    except Image.UnidentifiedImageError:
        with path.open("rb") as file:  # Phones also save HEIC under the suffix .jpg.
            if file.read(12)[8:] not in _HEIF_BRANDS:
                raise
    # Using the class directly leaves Pillow's global plugin registry unchanged.
    return import_extra("pillow_heif").HeifImageFile(path)


def _convert_to_array(photo: Image.Image) -> NDArray[np.uint8]:
    if photo.mode.startswith(("I", "F")):  # The brightest pixel implies 10, 12 or 16 bits.
        values = np.nan_to_num(np.asarray(photo, np.float32), posinf=0).clip(0)
        white = next((level for level in (1, 255, 1023, 4095) if values.max() <= level), 65535)
        return np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    if photo.mode in ("1", "L"):
        return np.array(photo.convert("L"))
    if photo.mode != "RGB":
        photo = photo.convert("RGB")
    bgr = bytearray(photo.tobytes("raw", "BGR"))
    return np.frombuffer(bgr, np.uint8).reshape(photo.height, photo.width, 3)
