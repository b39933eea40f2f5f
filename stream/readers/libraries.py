"""Third-party decoders: importing the optional ones, and silencing their diagnostics.

The readers report damage themselves, in one line. The decoders' log levels and warning filters
are process-wide, so they are changed only while a file is being decoded.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from types import ModuleType

from depthsign.detect.errors import InputError

EXTRAS = {
    "av": ("video", "16-bit video needs PyAV"),
    "h5py": ("matlab", "a MATLAB v7.3 file needs h5py"),
    "pillow_heif": ("heic", "a HEIC photo needs pillow-heif"),
}
"""By module name: the extra that installs it, and its purpose."""


class MissingExtraError(InputError):
    """The file needs a library that the default installation lacks."""


def import_extra(module_name: str) -> ModuleType:
    """Import a key of `EXTRAS`, or raise `MissingExtraError` with the install command."""
    try:
        return import_module(module_name)
    except ImportError as error:
        extra, purpose = EXTRAS[module_name]
        package = module_name.replace("_", "-")
        raise MissingExtraError(
            f'{purpose}; run `pip install {package}`, or `pip install "depthsign[{extra}]"`'
        ) from error


class _SharedContext:
    """Keeps one instance of a context manager open while any thread is inside this one."""

    def __init__(self, create_context: Callable[[], AbstractContextManager[None]]) -> None:
        self._create_context = create_context
        self._lock, self._stack, self._user_count = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._stack.enter_context(self._create_context())
            self._user_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()


@contextmanager
def _ignore_pillow_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        # They concern image size, for which the readers have limits, and malformed metadata.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


@contextmanager
def _disable_opencv_log() -> Iterator[None]:
    from cv2.utils import logging

    previous_level = logging.setLogLevel(logging.LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        logging.setLogLevel(previous_level)


PILLOW_SILENCER = _SharedContext(_ignore_pillow_warnings)
OPENCV_SILENCER = _SharedContext(_disable_opencv_log)
