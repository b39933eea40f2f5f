"""Converts a file's depth values to millimetres, and rejects values that cannot be distances."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.stream.readers.kinect_values import RAW_NO_READING, convert_raw_to_mm
from depthsign.stream.readers.raw_frame import DepthUnit, RawFrame

NO_READING = 65535
NOT_DEPTH_MESSAGE = (
    "8-bit and colour-mapped images of depth hold no distances; export the camera's 16-bit "
    "values (for photos, use `detect` with --model face or dartboard)"
)
TUM_UNIT = DepthUnit(0.2, "the TUM RGB-D format")
TUM_NAMES, TUM_INDEX, TUM_HEADER = 1, 2, 3
"""Rising evidence of TUM's unit: its file names, a `depth.txt`, and TUM's comment in that."""
_RECORDED_UNIT = DepthUnit(1.0, "depthsign's own format, to which --depth-scale does not apply")
_SCALE_REMEDY = "give --depth-scale MM_PER_UNIT"


class UnitConverter:
    """Converts the frames of one recording. The first frame with readings determines the unit.

    Args:
        source: The recording's name, for warnings.
        depth_scale: Millimetres per unit, overriding a file that depthsign did not write.
        kinect_raw: Whether values that fit are a Kinect's 11-bit disparities.
    """

    def __init__(self, source: str, depth_scale: float | None, kinect_raw: bool) -> None:
        self._source, self._may_be_raw = source, kinect_raw
        self._override = DepthUnit(depth_scale, "--depth-scale") if depth_scale else None
        self._inferred = DepthUnit(1.0, "assumed; no frame has a reading")
        self._is_determined = self._is_raw = self._is_swapped = False
        self.unit: DepthUnit | None = None
        """The unit of the last frame; None for Kinect disparities, which are not linear."""

    def convert_to_mm(self, raw: RawFrame) -> NDArray[np.uint16]:
        """Return the frame as (height, width) millimetres, with 0 for no reading."""
        values = raw.pixels
        if values.ndim != 2 or values.dtype.itemsize == 1 or values.dtype.kind not in "iuf":
            raise InputError(NOT_DEPTH_MESSAGE)
        if raw.is_converted:  # One config may serve both to record and to replay.
            self.unit = _RECORDED_UNIT
            return scale_to_mm(values, self.unit.mm)
        if not self._is_determined:
            self._determine_unit(raw)
        if self._is_swapped:
            values = values.byteswap()
        if (self._is_raw or raw.kinect_raw) and not self._override:
            self.unit = None
            return _convert_disparities(values)
        self.unit = self._override or raw.unit or self._inferred
        return scale_to_mm(values, self.unit.mm)

    def _determine_unit(self, raw: RawFrame) -> None:
        sample = raw.pixels[::3, ::3]
        is_stated = bool(raw.unit or raw.kinect_raw)
        if not is_stated and _is_byte_swapped(raw.pixels):
            self._is_swapped, sample = True, sample.byteswap()
            logging.getLogger("depthsign").warning(
                "%s: the byte order is the opposite of what the file states; reading it swapped",
                self._source,
            )
        readings = sample[(sample > 0) & (sample < NO_READING)]
        self._is_determined = bool(readings.size)
        if not readings.size:
            return
        if self._override:
            _validate_override(readings, self._override.mm)
        elif raw.unit and float(readings.min()) * raw.unit.mm >= NO_READING:
            raise InputError(
                f"by {raw.unit.origin}, every depth is beyond 65 m (median value "
                f"{np.median(readings):g}); {_SCALE_REMEDY}, such as 1 for millimetres"
            )
        elif not is_stated:
            self._infer_unit(readings, raw.tum_likeness)

    def _infer_unit(self, readings: NDArray[Any], tum_likeness: int) -> None:
        median, far, maximum = np.percentile(readings.astype(float), [50, 95, 100])
        is_float = readings.dtype.kind == "f"
        # Disparities end at the pole near 1089, except for the value that means no reading.
        fits_raw = not is_float and ((readings <= 1100) | (readings == RAW_NO_READING)).all()
        if is_float and maximum <= 1:
            raise InputError(
                f"the maximum value is {maximum:g}, as if scaled for display; export the camera's "
                f"own values, or {_SCALE_REMEDY} (1000 for metres)"
            )
        if is_float and median < 30:
            self._inferred = DepthUnit(1000.0, "inferred from the values")
        elif fits_raw and self._may_be_raw:  # The option may be meant for another source.
            self._is_raw = True
        elif fits_raw and maximum == RAW_NO_READING:
            raise InputError(
                "the values are a Kinect's raw 11-bit disparities, not millimetres; give "
                "--kinect-raw, or --depth-scale 1 if they are millimetres"
            )
        elif median > {TUM_HEADER: 4000, TUM_INDEX: 8000}.get(tum_likeness, np.inf):
            self._inferred = TUM_UNIT
        elif tum_likeness and median > (4000 if tum_likeness == TUM_NAMES else 2500):
            raise InputError(
                f"the layout is TUM's, but the values (median {median:g}) may be 5,000 units per "
                "metre or millimetres; give --depth-scale 0.2, or 1 for millimetres"
            )
        elif median > 3200 and _is_bit_shifted(readings):
            raise InputError(
                f"the values (median {median:g}) change in steps of 8, like a Kinect SDK's "
                "millimetres shifted left over a player index; give --depth-scale 0.125, or 1 "
                "for millimetres"
            )
        elif far < 500 or median > 12_000:
            raise InputError(
                f"the values (median {median:g}) cannot be millimetres; {_SCALE_REMEDY}, such as "
                "10 for centimetres, 0.25 for an L515, 0.2 for TUM or 0.125 for the Kinect SDK's "
                "shifted values"
            )
        else:
            self._inferred = DepthUnit(1.0, "inferred from the values")


def _is_byte_swapped(values: NDArray[Any]) -> bool:
    """Surfaces are smooth, whereas swapped bytes turn a step of 1 mm into one of 256."""
    if values.dtype.kind == "f" or values.dtype.itemsize != 2:
        return False
    rows = values[:: max(len(values) // 60, 1)]
    is_valid = (rows != 0) & (rows.view(np.uint16) != NO_READING)
    is_valid_pair = is_valid[:, 1:] & is_valid[:, :-1]
    stored_steps, swapped_steps = (
        np.abs(np.diff(candidate.astype(np.int32)))[is_valid_pair]
        for candidate in (rows, rows.byteswap())
    )
    if np.count_nonzero(stored_steps) < 100:
        return False
    return bool(
        np.median(stored_steps[stored_steps > 0]) > 4 * np.median(swapped_steps[stored_steps > 0])
        and np.median(rows.byteswap()[is_valid]) > 255
    )


def _is_bit_shifted(readings: NDArray[Any]) -> bool:
    """The low three bits hold a player index, which is constant over each surface."""
    values = readings.astype(np.int64)
    distinct, steps = np.unique(values), np.diff(values)
    if len(distinct) < 16 or (values != readings).any():
        return False
    # The second test alone would match a wall where a camera's depth resolution is 40 mm.
    commonest_counts = np.sort(np.bincount(distinct % 8, minlength=8))[-3:]
    return bool(
        commonest_counts.sum() > 0.8 * len(distinct) and (steps[steps != 0] % 8 == 0).mean() > 0.6
    )


def _validate_override(readings: NDArray[Any], mm_per_unit: float) -> None:
    median_mm = float(np.median(readings)) * mm_per_unit
    if float(readings.max()) * mm_per_unit < 50 or median_mm > 60_000:
        raise InputError(
            f"--depth-scale {mm_per_unit:g} puts the scene at {median_mm / 1000:g} m; it is in "
            "millimetres per unit: 1 for millimetres, 1000 for metres, 0.2 for TUM"
        )


def _convert_disparities(values: NDArray[Any]) -> NDArray[np.uint16]:
    if values.dtype.kind == "f" or values.max() > RAW_NO_READING:
        raise InputError(
            f"the values ({values.dtype}, maximum {values.max():g}) are not a Kinect's 11-bit "
            "disparities; if they are millimetres, give --depth-scale 1"
        )
    return convert_raw_to_mm(values)


def scale_to_mm(values: NDArray[Any], mm_per_unit: float) -> NDArray[np.uint16]:
    """Multiply by `mm_per_unit`; 65535, NaN and out-of-range results become 0, no reading."""
    if mm_per_unit == 1 and values.dtype.kind == "u" and values.dtype.itemsize == 2:
        values = values.astype(np.uint16, copy=False)
        return values * (values != NO_READING) if values.max() == NO_READING else values
    with np.errstate(over="ignore", invalid="ignore"):
        depth_mm = np.multiply(values, mm_per_unit, dtype=np.float32)
        np.rint(depth_mm, out=depth_mm)
        is_valid = (depth_mm > 0) & (depth_mm < NO_READING) & (values != NO_READING)
        return depth_mm.astype(np.uint16) * is_valid
