"""The body network's input: a metric window around one person's neck.

The window is a grid on a vertical plane through the neck, facing the camera. Each cell holds how
far behind that plane the surface on its camera ray lies. An upright body therefore has the same
size and proportions at any distance, image position and camera pitch.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.jit import compile_kernel

WIDTH, HEIGHT = 96, 112
CELL_M = 0.022
NECK_COLUMN, NECK_ROW = 48, 40
"""The window spans 1.06 m to each side of the neck, 0.88 m above it and 1.58 m below."""

CODE_M = 0.0075
MAXIMUM_CODE = 125
"""A cell holds its offset from the plane in units of `CODE_M`, clipped to ±0.94 m."""
MISSING_CODE, OUT_OF_VIEW_CODE = 126, 127

_MAXIMUM_ELEVATION = math.radians(50)
"""Under a steeper ray the plane leans back, or it would be seen nearly edge-on."""


class Window(NamedTuple):
    """The pose of a window in the camera's frame."""

    origin: Array
    """(3,) metres: the expected neck."""
    axes: Array
    """(3, 3) unit rows: right, down, and away from the camera."""

    @classmethod
    def from_neck(cls, neck: Array, down: Array) -> Self:
        """Position a window.

        Args:
            neck: (3,) metres in the camera's frame.
            down: (3,) unit direction of gravity in the camera's frame.

        Returns:
            The window centred on `neck`.
        """
        return cls(neck, _compute_axes(neck, down))

    def sample_codes(self, depth_mm: Array, camera: Camera) -> Array:
        """Sample a (height, width) uint16 depth image into (`HEIGHT`, `WIDTH`) int8 codes."""
        return _sample_codes(depth_mm, np.array(camera), self.origin, self.axes)

    def to_window_coordinates(self, points: Array) -> Array:
        """Convert (n, 3) camera-frame points to metres right, down and behind the origin.

        Right and down are measured where the point's camera ray meets the plane.
        """
        local, origin = points @ self.axes.T, self.axes @ self.origin
        local[:, :2] *= origin[2] / np.maximum(local[:, 2:], 0.05)
        return local - origin

    def to_camera_coordinates(self, coordinates: Array) -> Array:
        """Invert `to_window_coordinates` for (n, 3) coordinates."""
        origin = self.axes @ self.origin
        local = coordinates + origin
        local[:, :2] *= local[:, 2:] / origin[2]
        return local @ self.axes


@compile_kernel
def _compute_axes(neck: Array, down: Array) -> Array:
    ray = neck / math.sqrt((neck * neck).sum())
    sine = min(max((ray * down).sum(), -0.999), 0.999)
    level = ray - sine * down
    level /= max(math.sqrt((level * level).sum()), 1e-9)
    elevation = math.asin(sine)
    lean = elevation - min(max(elevation, -_MAXIMUM_ELEVATION), _MAXIMUM_ELEVATION)
    axes = np.empty((3, 3))
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        axes[0, axis] = down[second] * level[third] - down[third] * level[second]
        axes[1, axis] = math.cos(lean) * down[axis] - math.sin(lean) * level[axis]
        axes[2, axis] = math.cos(lean) * level[axis] + math.sin(lean) * down[axis]
    return axes


@compile_kernel
def _sample_codes(depth_mm: Array, camera: Array, origin: Array, axes: Array) -> Array:
    height, width = depth_mm.shape
    plane_m = (origin * axes[2]).sum()
    codes = np.full((HEIGHT, WIDTH), OUT_OF_VIEW_CODE, np.int8)
    for row in range(HEIGHT):
        down_m = (row + 0.5 - NECK_ROW) * CELL_M
        for column in range(WIDTH):
            right_m = (column + 0.5 - NECK_COLUMN) * CELL_M
            z = origin[2] + right_m * axes[0, 2] + down_m * axes[1, 2]
            if not z > 0.05:
                continue
            inverse_z = 1 / z
            x = (origin[0] + right_m * axes[0, 0] + down_m * axes[1, 0]) * inverse_z
            y = (origin[1] + right_m * axes[0, 1] + down_m * axes[1, 1]) * inverse_z
            x, y = x * camera[0] + camera[2], y * camera[1] + camera[3]
            if 0 <= x < width and 0 <= y < height:
                reading_mm = depth_mm[int(y), int(x)]
                code = (reading_mm * 0.001 * inverse_z - 1) * plane_m * (1 / CODE_M)
                code = min(max(np.rint(code), -MAXIMUM_CODE), MAXIMUM_CODE)
                codes[row, column] = code if reading_mm else MISSING_CODE
    return codes
