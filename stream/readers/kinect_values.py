"""The meaning of a Kinect v1's values, live or in a fakenect dump."""

import numpy as np
from numpy.typing import NDArray

FOCAL = 575.8
"""Nominal, in pixels at 640x480."""
TICKS_PER_SECOND = 60_000_000
RAW_NO_READING = 2047
FAR_CLAMP_MM = 10_000
"""The driver reports this for anything further, so it is no reading."""


def _build_lookup_table() -> NDArray[np.uint16]:
    # libfreenect's formula with nominal constants. It is negative beyond its pole near 1089.
    shift = ((np.arange(RAW_NO_READING + 1) - 800) / 4 - 0.375) * 0.1042
    depth_mm = np.rint(10 * (shift * 120 / (7.5 - shift) + 120))
    depth_mm[0] = 0
    return np.where((depth_mm > 0) & (depth_mm < FAR_CLAMP_MM), depth_mm, 0).astype(np.uint16)


_RAW_TO_MM = _build_lookup_table()


def convert_raw_to_mm(raw: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Convert 11-bit disparities to a new array of millimetres, with 0 for no reading."""
    return _RAW_TO_MM.take(raw, mode="clip")


def compute_elapsed_seconds(earlier_ticks: int, later_ticks: int) -> float:
    """Return the seconds between two readings of the 32-bit clock, which wraps every 71.58 s."""
    return (later_ticks - earlier_ticks) % (1 << 32) / TICKS_PER_SECOND
