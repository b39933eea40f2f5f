"""Pinhole intrinsics, and nominal values for recordings that carry none."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.frame import FOCAL_LIMITS, validate_frame_size
from depthsign.stream.readers import kinect_values

NOMINAL_FOCAL_LENGTHS: dict[str, dict[tuple[int, int], float]] = {
    "kinect": {(640, 480): kinect_values.FOCAL},
    "kinect2": {(512, 424): 365.5},
    "azure-kinect": {(640, 576): 504.0, (1024, 1024): 504.0},
    "xtion": {(640, 480): 570.3},
    "astra": {(640, 480): 570.3},
    "d435": {(640, 480): 385.0, (848, 480): 425.0, (1280, 720): 642.0},
    "d455": {(640, 480): 385.0, (848, 480): 425.0, (1280, 720): 642.0},
    "l515": {(640, 480): 460.0},
}
"""In pixels, by camera name and by the (width, height) of the depth image."""
SQUARE_PIXEL_TOLERANCE = 0.02
"""A smaller relative difference between fx and fy is ignored."""


class Intrinsics(NamedTuple):
    """Focal lengths and principal point in pixels, with (0, 0) at the image's top left corner."""

    fx: float
    fy: float
    centre: tuple[float, float] | None
    """None for the image centre."""
    origin: str
    """Where the values came from, for `depthsign info`."""
    size: tuple[int, int] | None = None
    """The (width, height) that the values apply to; None for the frame's own."""

    @classmethod
    def from_opencv(
        cls, fx: float, fy: float, cx: float, cy: float, origin: str, size: tuple[int, int] | None
    ) -> Intrinsics:
        """Convert from the convention of OpenCV and ROS, where (0, 0) is a pixel's centre."""
        return cls(fx, fy, (cx + 0.5, cy + 0.5), origin, size)

    def scale_to(self, width: int, height: int) -> Intrinsics:
        """Return the intrinsics of the same view, binned or resized to `width` x `height`."""
        if not self.size or self.size == (width, height):
            return self
        x_scale, y_scale = width / self.size[0], height / self.size[1]
        centre = self.centre and (self.centre[0] * x_scale, self.centre[1] * y_scale)
        return Intrinsics(
            self.fx * x_scale, self.fy * y_scale, centre, self.origin, (width, height)
        )


def parse_camera_matrix(
    values: NDArray[Any], origin: str, size: tuple[int, int] | None = None
) -> Intrinsics | None:
    """Read a 3x3 camera matrix in row- or column-major order, or its 3x4 or 4x4 extension.

    Args:
        values: 9, 12 or 16 numbers, in any shape.
        origin: See `Intrinsics`.
        size: See `Intrinsics`.

    Returns:
        None if `values` is another kind of matrix, such as a pose.
    """
    if values.size not in (9, 12, 16) or not np.isfinite(values).all():
        return None
    stored = values.astype(float).reshape(4 if values.size == 16 else 3, -1)[:3, :3]
    for matrix in (stored, stored.T):
        (fx, _, cx), (_, fy, cy), (*_, one) = matrix.tolist()
        if one == 1 and not np.tril(matrix, -1).any() and min(fx, fy) >= FOCAL_LIMITS[0]:
            return Intrinsics.from_opencv(fx, fy, cx, cy, origin, size)
    return None


def resample_to_square_pixels(
    depth_mm: NDArray[np.uint16], intrinsics: Intrinsics
) -> tuple[NDArray[np.uint16], Intrinsics]:
    """Stretch the coarser axis until fx equals fy, because a `Frame` has one focal length.

    Args:
        depth_mm: (height, width) millimetres.
        intrinsics: For that image.

    Returns:
        The image, resampled by nearest neighbour if necessary, and its intrinsics.
    """
    height, width = depth_mm.shape
    ratio = intrinsics.fy / intrinsics.fx
    if abs(ratio - 1) <= SQUARE_PIXEL_TOLERANCE:
        return depth_mm, intrinsics
    new_width, new_height = round(width * max(ratio, 1)), round(height / min(ratio, 1))
    validate_frame_size(new_width, new_height)
    axis, old_count, new_count = (1, width, new_width) if ratio > 1 else (0, height, new_height)
    indexes = ((np.arange(new_count) + 0.5) * old_count / new_count).astype(np.intp)
    scaled = intrinsics._replace(size=(width, height)).scale_to(new_width, new_height)
    origin = f"{intrinsics.origin}, resampled from {width}x{height} to square pixels"
    return depth_mm.take(indexes, axis), scaled._replace(origin=origin)


def validate_camera_name(camera: str) -> None:
    """Raise `InputError` unless `camera`, in any letter case, has nominal intrinsics."""
    if camera.lower() not in NOMINAL_FOCAL_LENGTHS:
        names = ", ".join(NOMINAL_FOCAL_LENGTHS)
        raise InputError(f"--camera {camera!r} is unknown; give --focal PIXELS or one of {names}")


def get_nominal_intrinsics(camera: str, width: int, height: int) -> Intrinsics:
    """Look up a camera's typical intrinsics.

    Args:
        camera: A key of `NOMINAL_FOCAL_LENGTHS`, in any letter case.
        width: Of the frame, in pixels.
        height: Of the frame, in pixels.

    Returns:
        The intrinsics, scaled to the frame.

    Raises:
        InputError: The camera has no mode with this aspect ratio.
    """
    modes = NOMINAL_FOCAL_LENGTHS[camera.lower()]
    for size, focal in modes.items():
        if width * size[1] == height * size[0]:
            nominal = Intrinsics(focal, focal, None, f"--camera {camera.lower()}", size)
            return nominal.scale_to(width, height)
    sizes = " or ".join("{}x{}".format(*size) for size in modes)
    raise InputError(
        f"the frames are {width}x{height}, but --camera {camera} gives {sizes}; give --focal PIXELS"
    )
