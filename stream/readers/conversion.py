"""Converts raw frames to `Frame`s, and tracks the origin of each parameter that it uses."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.readers.calibration import Calibration
from depthsign.stream.readers.intrinsics import (
    Intrinsics,
    get_nominal_intrinsics,
    resample_to_square_pixels,
    validate_camera_name,
)
from depthsign.stream.readers.raw_frame import DepthUnit, RawFrame
from depthsign.stream.readers.units import UnitConverter

DEFAULT_FPS = 30.0
_CAMERA_UNITS = {"l515": DepthUnit(0.25, "--camera l515")}
"""For cameras whose integer values are not millimetres."""


class MissingFocalError(InputError):
    """Neither the recording nor the options give a focal length."""


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read` that affect the frames."""

    focal: float | None = None
    camera: str | None = None
    fps: float | None = None
    depth_scale: float | None = None
    kinect_raw: bool = False
    rotate: int = 0
    mirror: bool = False

    def __post_init__(self) -> None:
        for name in ("focal", "fps", "depth_scale"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, got {value:g}")
        if self.camera:
            validate_camera_name(self.camera)


class FrameConverter:
    """Converts the frames of one recording, in order.

    An option takes precedence over the file, the file over a calibration beside it, and that
    over `camera`.

    Args:
        source: The recording's path, as the user gave it.
        options: The user's overrides.
    """

    def __init__(self, source: str, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self.units = UnitConverter(source, options.depth_scale, options.kinect_raw)
        self.frame_count = 0
        self.focal_origin = self.time_origin = ""
        self._external_intrinsics: tuple[tuple[int, int], Intrinsics] | None = None
        self._last_clock_ns: int | None = None
        self._elapsed_ns = 0

    def convert_frame(self, raw: RawFrame) -> Frame:
        """Return the next frame in millimetres, with its intrinsics, time and orientation."""
        options = self._options
        if not (raw.unit or raw.kinect_raw) and raw.pixels.dtype.kind != "f":
            stated_unit = None if self._is_self_describing(raw) else self._calibration.unit
            raw.unit = stated_unit or _CAMERA_UNITS.get((options.camera or "").lower())
        depth_mm = self.units.convert_to_mm(raw)
        height, width = depth_mm.shape
        intrinsics = raw.intrinsics or self._find_external_intrinsics(width, height)
        depth_mm, intrinsics = resample_to_square_pixels(
            depth_mm, intrinsics.scale_to(width, height)
        )
        self.focal_origin = "--focal" if options.focal else intrinsics.origin
        frame = Frame(
            depth_mm,
            options.focal or intrinsics.fx,
            self._compute_time(raw),
            number=self.frame_count,
            centre=intrinsics.centre,
            source=self._source,
            stamp_ns=raw.stamp_ns,
            rotation=raw.rotation,
            mirrored=raw.mirrored,
        ).apply_orientation(options.rotate, options.mirror)
        self.frame_count += 1
        return frame

    def _is_self_describing(self, raw: RawFrame) -> bool:
        """A single file with its own intrinsics is independent of the files around it."""
        return bool(raw.intrinsics) and self._is_single_file

    @cached_property
    def _is_single_file(self) -> bool:
        return Path(self._source).is_file()

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(Path(self._source))

    def _find_external_intrinsics(self, width: int, height: int) -> Intrinsics:
        if not self._external_intrinsics:
            self._external_intrinsics = (width, height), self._select_intrinsics(width, height)
        size, intrinsics = self._external_intrinsics
        if size != (width, height):
            raise InputError(
                f"frame {self.frame_count} is {width}x{height}, but the first is "
                f"{size[0]}x{size[1]}; keep one frame size per directory"
            )
        return intrinsics

    def _select_intrinsics(self, width: int, height: int) -> Intrinsics:
        focal, camera = self._options.focal, self._options.camera
        try:
            if intrinsics := self._calibration.select_intrinsics(width, height):
                return intrinsics
        except InputError:
            if not focal:
                raise
        if focal:
            return Intrinsics(focal, focal, None, "--focal")
        if camera:
            if self._calibration.problem:
                logging.getLogger("depthsign").warning(
                    "%s: using --camera %s, as %s", self._source, camera, self._calibration.problem
                )
            return get_nominal_intrinsics(camera, width, height)
        problem = f" ({self._calibration.problem})" * bool(self._calibration.problem)
        raise MissingFocalError(
            f"has no focal length{problem}, which is needed to size gestures in metres; give "
            "--focal PIXELS or --camera NAME (such as kinect, kinect2 or d435)"
        )

    def _compute_time(self, raw: RawFrame) -> float:
        """Seconds since the first frame, increasing even if the file's clock does not."""
        fps = self._options.fps
        if fps or raw.clock_ns is None:
            self.time_origin = "--fps" if fps else "assumed; the recording has no times"
            return self.frame_count / (fps or DEFAULT_FPS)
        if self._last_clock_ns is not None:
            step_ns = raw.clock_ns - self._last_clock_ns
            self._elapsed_ns += step_ns if step_ns > 0 else round(1e9 / DEFAULT_FPS)
        self._last_clock_ns, self.time_origin = raw.clock_ns, raw.clock_origin
        return self._elapsed_ns / 1e9
