"""A depth image with its intrinsics, time and orientation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthsign.detect.errors import InputError

MAX_SIDE = 4096
FOCAL_LIMITS = (20.0, 20_000.0)
ROTATIONS = (0, 90, 180, 270)


@dataclass(frozen=True, init=False, eq=False)
class Frame:
    """An immutable copy of a depth image.

    Drivers reuse their buffers and overlays draw in place, so a frame's pixels share no
    writable memory, and cannot be made writable. A notebook displays a frame as a colour image.

    Args:
        depth_mm: (height, width) depths in millimetres. 0, NaN and negative values are no reading.
        focal: Focal length in pixels.
        time: Capture time in seconds. `Aggregator` and movement models require it.
        number: Index of the frame in its source. `Aggregator` counts frames that have none.
        centre: Principal point (x, y) in pixels. The default is the image centre.
        source: Name of the camera or recording.
        stamp_ns: Capture time in nanoseconds since the Unix epoch.
        rotation: Clockwise rotation already applied to `depth_mm`, in degrees.
        mirrored: Whether `depth_mm` was then flipped horizontally.
    """

    depth: NDArray[np.uint16]
    """(height, width) millimetres; 0 is no reading."""
    focal: float
    """Focal length in pixels."""
    time: float
    """Seconds since the source's first frame; 0 unless `has_time`."""
    number: int
    """Index in the source; 0 unless `has_number`."""
    centre: tuple[float, float]
    """The principal point (x, y). The image spans 0 to width and 0 to height."""
    source: str
    stamp_ns: int | None
    """The absolute capture time, where the source has one."""
    rotation: int
    """Degrees clockwise from the sensor's orientation, applied before mirroring."""
    mirrored: bool
    """Whether `mirror` made the pixels a mirror image of the scene."""
    has_time: bool
    has_number: bool

    def __init__(
        self,
        depth_mm: ArrayLike,
        focal: float,
        time: float | None = None,
        *,
        number: int | None = None,
        centre: ArrayLike | None = None,
        source: str = "",
        stamp_ns: int | None = None,
        rotation: int = 0,
        mirrored: bool = False,
    ) -> None:
        pixels = _convert_depth(depth_mm)
        height, width = pixels.shape
        (focal,) = _convert_numbers("focal", focal, 1)
        if not FOCAL_LIMITS[0] <= focal <= FOCAL_LIMITS[1]:
            raise InputError(
                f"focal must be from {FOCAL_LIMITS[0]:g} to {FOCAL_LIMITS[1]:g} pixels, got "
                f"{focal:g} (a Kinect's is 575.8 at 640x480)"
            )
        _validate_rotation("rotation", rotation)
        centre = (width / 2, height / 2) if centre is None else centre
        vars(self).update(
            depth=_make_immutable(pixels),
            focal=focal,
            time=0.0 if time is None else _convert_numbers("time", time, 1)[0],
            number=int(number or 0),
            centre=_convert_numbers("centre", centre, 2),
            source=str(source),
            stamp_ns=None if stamp_ns is None else int(stamp_ns),
            rotation=int(rotation),
            mirrored=bool(mirrored),
            has_time=time is not None,
            has_number=number is not None,
        )

    def replace(self, **changes: Any) -> Frame:
        """Return a copy with some of the constructor's arguments changed."""
        arguments = dict(vars(self))
        arguments["depth_mm"] = arguments.pop("depth")
        for name in ("time", "number"):
            if not arguments.pop(f"has_{name}"):
                arguments[name] = None
        return Frame(**arguments | changes)

    def apply_orientation(self, rotate: int = 0, mirror: bool = False) -> Frame:
        """Rotate, then mirror, unless that has been done already.

        The arguments are relative to the sensor, so applying them twice changes nothing, and a
        recording replays correctly with the options that it was recorded with.

        Args:
            rotate: 90, 180 or 270 degrees clockwise. 0 keeps the frame's rotation.
            mirror: True gives a mirror image. False keeps the frame's mirroring.

        Returns:
            The oriented frame, with its principal point moved to match.
        """
        _validate_rotation("rotate", rotate)
        frame = self
        if rotate and rotate != self.rotation:
            frame = self.flip_horizontally() if self.mirrored else self
            depth, (x, y) = frame.depth, frame.centre
            for _ in range((rotate - self.rotation) % 360 // 90):
                x, y = depth.shape[0] - y, x
                depth = np.rot90(depth, -1)
            frame = frame.replace(depth_mm=depth, centre=(x, y), rotation=rotate)
        needs_flip = (mirror or self.mirrored) and not frame.mirrored
        return frame.flip_horizontally() if needs_flip else frame

    def flip_horizontally(self) -> Frame:
        """Return the mirror image of this frame, with `mirrored` inverted."""
        centre = self.depth.shape[1] - self.centre[0], self.centre[1]
        return self.replace(depth_mm=self.depth[:, ::-1], centre=centre, mirrored=not self.mirrored)

    def position(self, x: float, y: float, z_m: float) -> tuple[float, float, float]:
        """Deproject a pixel into the camera's coordinate frame.

        Args:
            x: Pixels from the left edge.
            y: Pixels from the top edge.
            z_m: Depth in metres.

        Returns:
            Metres right, down and forward.
        """
        metres_per_pixel = z_m / self.focal
        return (x - self.centre[0]) * metres_per_pixel, (y - self.centre[1]) * metres_per_pixel, z_m

    def __repr__(self) -> str:
        height, width = self.depth.shape
        return (
            f"Frame({width}x{height}, focal={self.focal:g}, time={self.time:g}, "
            f"number={self.number}, source={self.source!r})"
        )

    def _repr_png_(self) -> bytes:
        # Imported here because `drawing` loads OpenCV and itself imports this module.
        from depthsign.detect.drawing import create_canvas, encode_image

        return encode_image(create_canvas(self))


def _validate_rotation(name: str, degrees: int) -> None:
    if degrees not in ROTATIONS:
        raise InputError(f"{name} must be 0, 90, 180 or 270 degrees, got {degrees!r}")


def _convert_numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    try:
        numbers = tuple(np.asarray(value, float).ravel().tolist())
    except TypeError, ValueError:
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        expected = "a finite number" if count == 1 else f"{count} finite numbers"
        raise InputError(f"{name} must be {expected}, got {' '.join(repr(value).split())}")
    return numbers


def _convert_depth(depth_mm: ArrayLike) -> NDArray[np.uint16]:
    values = np.asarray(depth_mm)
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"depth_mm must have shape (height, width), got {values.shape}; colour images of "
            "depth hold no distances, so use the camera's 16-bit values"
        )
    validate_frame_size(values.shape[1], values.shape[0])
    if values.dtype == np.uint16:
        return values
    if values.dtype.kind not in "iuf" or values.dtype.itemsize == 1:
        raise InputError(
            f"depth_mm has dtype {values.dtype}, which holds no distances; use the camera's "
            "16-bit values"
        )
    values = np.where((values > 0) & (values < 65535), values, 0)
    if values.dtype.kind == "f" and 0 < values.max() < 100:
        raise InputError(
            f"depth_mm has a maximum of {values.max():g}, which suggests metres; multiply by 1000"
        )
    return np.rint(values).astype(np.uint16)


def _make_immutable(pixels: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Back the pixels by a `bytes` object, copying them only if they are not already."""
    owner: Any = pixels
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    is_whole = isinstance(owner, bytes) and len(owner) < pixels.nbytes + 4096  # Not a whole clip.
    if is_whole and pixels.flags.c_contiguous and pixels.flags.aligned:
        return pixels.view()
    return np.frombuffer(pixels.tobytes(), np.uint16).reshape(pixels.shape)


def validate_frame_size(width: int, height: int) -> None:
    """Raise `InputError` if `width` or `height`, in pixels, exceeds `MAX_SIDE`."""
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"frame size {width}x{height} exceeds the limit of {MAX_SIDE} pixels per side; "
            "downscale the frames"
        )
