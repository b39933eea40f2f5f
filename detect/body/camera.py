"""The pinhole camera of a frame, in coordinates that are never mirrored."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.frame import Frame

type Array = NDArray[Any]


class Camera(NamedTuple):
    """Intrinsics in pixels. `focal_x` is negative for a mirrored frame.

    The body code therefore works in the physical scene, where a person's left is their own.
    """

    focal_x: float
    focal_y: float
    centre_x: float
    centre_y: float

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        """Read the intrinsics of `frame`."""
        return cls(-frame.focal if frame.mirrored else frame.focal, frame.focal, *frame.centre)

    def project_points(self, points: Array) -> Array:
        """Project (..., 3) points in metres to (..., 2) pixel coordinates."""
        return points[..., :2] / np.maximum(points[..., 2:], 0.05) * self[:2] + self[2:]

    def unproject_pixels(self, pixels: Array, z_m: Array) -> Array:
        """Lift (..., 2) pixel coordinates at (...) depths in metres to (..., 3) points."""
        z_m = z_m[..., None]
        return np.concatenate([(pixels - self[2:]) / self[:2] * z_m, z_m], axis=-1)
