"""Calibration files beside the frames: ROS, OpenCV and ORB-SLAM YAML, JSON, and text matrices."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from depthsign.detect.errors import InputError
from depthsign.stream.readers.intrinsics import Intrinsics, parse_camera_matrix
from depthsign.stream.readers.listing import (
    DEPTH_DIRECTORY_PATTERN,
    group_by_pattern,
    list_directory,
)
from depthsign.stream.readers.raw_frame import DepthUnit

MATRIX_KEYS = ("cameramatrix", "intrinsicmatrix", "intrinsics", "intrinsic", "camk", "k")
"""In the form that `normalize_key` gives."""
_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".csv", ".tsv", ".npy")
_SUBDIRECTORIES = ("intrinsic", "intrinsics", "calibration", "calib")
_MAX_FILE_BYTES = 64 << 10
_MAX_FILE_COUNT = 32
_MAX_FILES_PER_PATTERN = 4
"""Datasets have a pose or metadata file for every frame."""
_CALIBRATION_NAME = re.compile(r"calib|intrinsic|cam|^k\b", re.IGNORECASE)
_COLOUR_NAME = re.compile(r"colou?r|rgb(?![-_]?d\b)", re.IGNORECASE)
_DEPTH_NAME = re.compile(r"depth|(?<![a-z])ir(?![a-z])", re.IGNORECASE)
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


class Calibration:
    """What the calibration files near a recording state about its depth camera.

    Args:
        path: The recording: a directory of frames, or a file.
    """

    def __init__(self, path: Path) -> None:
        self.unit: DepthUnit | None = None
        """The unit of integer depth values."""
        self.problem = ""
        """Why a file that seems to be a calibration is not used; for error messages."""
        self._candidates: list[Intrinsics] = []
        for file in _find_calibration_files(path):
            previous_count, cause = len(self._candidates), ""
            try:
                if file.stat().st_size <= _MAX_FILE_BYTES:
                    self._read_file(file)
            except Exception as error:  # Most of these files are something else, in any syntax.
                cause = f": {' '.join(str(error).split())[:160]}"
            if len(self._candidates) == previous_count and _CALIBRATION_NAME.search(file.name):
                self.problem = f"{file.name} holds no camera matrix that can be parsed{cause}"

    def select_intrinsics(self, width: int, height: int) -> Intrinsics | None:
        """Return the depth camera's intrinsics, scaled to frames of `width` x `height`.

        Raises:
            InputError: Several calibrations fit the frames, and they disagree.
        """
        matches = []
        for candidate in self._candidates:
            if _COLOUR_NAME.search(candidate.origin) and "depth" not in candidate.origin.lower():
                self.problem = f"{candidate.origin} is for the colour camera"
            elif not _fits_frame(candidate, width, height):
                self.problem = f"{candidate.origin} is not for {width}x{height} frames"
            else:
                matches.append(candidate.scale_to(width, height))
        matches = [match for match in matches if _DEPTH_NAME.search(match.origin)] or matches
        for other in matches[1:]:
            if abs(other.fx / matches[0].fx - 1) > 0.005:
                raise InputError(
                    f"the calibrations disagree: fx is {matches[0].fx:g} in {matches[0].origin} "
                    f"and {other.fx:g} in {other.origin}; give --focal PIXELS"
                )
        return matches[0] if matches else None

    def _read_file(self, file: Path) -> None:
        suffix = file.suffix.lower()
        if suffix == ".npy":
            document = np.load(file, allow_pickle=False).tolist()
        elif suffix == ".json":
            document = json.loads(file.read_bytes())
        else:
            text = file.read_text("utf-8-sig", errors="replace")
            if suffix in (".yaml", ".yml"):
                from ruamel.yaml import YAML

                # The base loader ignores OpenCV's tags, but not its malformed "%YAML:1.0".
                document = YAML(typ="base", pure=True).load(re.sub(r"(?m)^%YAML.*", "", text))
            else:
                document = (
                    _parse_table(text)
                    or _parse_text_matrix(text, file.name)
                    or parse_key_values(text)
                )
        self._read_node(document if isinstance(document, dict) else {"k": document}, file.name)

    def _read_node(self, node: dict[Any, Any], origin: str) -> None:
        fields = {normalize_key(str(key)): value for key, value in node.items()}
        if isinstance(camera_name := fields.get("cameraname"), str):
            origin = f"{origin} ({camera_name})"
        with suppress(TypeError, ValueError, KeyError):
            if intrinsics := parse_intrinsics(fields, origin):
                self._candidates.append(intrinsics)
        with suppress(TypeError, ValueError):
            self.unit = self.unit or _parse_depth_unit(fields, origin)
        for key, child in node.items():
            if isinstance(child, dict):
                self._read_node(child, f"{origin}: {key}")


def normalize_key(key: str) -> str:
    """Reduce a key such as `Camera.fx` or `Image Width` to `fx` or `imagewidth`."""
    return re.sub(r"[^a-z0-9]", "", key.rpartition(".")[2].lower())


def parse_key_values(text: str) -> dict[str, str]:
    """Parse lines of a key and a value, separated by a colon, `=`, comma, semicolon or tab.

    Returns:
        The values by normalized key. A decimal comma becomes a point.
    """
    pairs = re.findall(r'(?m)^[ \t"]*([A-Za-z][^:=,;\t\n]*)[:=,;\t](.*)$', text)
    return {normalize_key(key): value.strip(' \t\r",;').replace(",", ".") for key, value in pairs}


def parse_intrinsics(fields: Mapping[str, Any], origin: str) -> Intrinsics | None:
    """Read a camera matrix, or fx, fy, cx and cy, from a mapping with normalized keys.

    Args:
        fields: Values may be numbers, strings of numbers, or lists of those.
        origin: See `Intrinsics`.

    Returns:
        None if the mapping has neither form.
    """

    def get_number(*keys: str) -> float:
        return next((float(fields[key]) for key in keys if key in fields), 0.0)

    width = int(get_number("width", "imagewidth", "resolutionx"))
    height = int(get_number("height", "imageheight", "resolutiony"))
    size = (width, height) if width > 0 and height > 0 else None
    if fx := get_number("fx"):
        fy, cx, cy = get_number("fy") or fx, get_number("cx", "ppx"), get_number("cy", "ppy")
        intrinsics = parse_camera_matrix(np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1]), origin, size)
        return intrinsics if not intrinsics or (cx and cy) else intrinsics._replace(centre=None)
    for key in MATRIX_KEYS:
        if key in fields:
            matrix = fields[key]["data"] if isinstance(fields[key], dict) else fields[key]
            return parse_camera_matrix(np.array(matrix, float), origin, size)
    return None


def _parse_depth_unit(fields: Mapping[str, Any], origin: str) -> DepthUnit | None:
    for key in ("depthmapfactor", "depthscale", "depthunits"):
        # ORB-SLAM and Open3D state units per metre, and RealSense metres per unit. Values between
        # the two ranges follow other conventions, or are placeholders.
        factor = float(fields.get(key, 0))
        if factor >= 100 or 0 < factor <= 0.01:
            return DepthUnit(1000 / factor if factor >= 100 else round(factor * 1000, 6), origin)
    return None


def _parse_table(text: str) -> dict[str, str] | None:
    """Parse a heading row that includes fx and fy, and the first row of values below it."""
    rows = [line.replace('"', "") for line in text.splitlines() if line.strip(" \t,;")]
    for heading, row in pairwise(rows):
        separator = next((character for character in ";\t," if character in heading), None)
        keys = [normalize_key(cell) for cell in heading.split(separator)]
        if {"fx", "fy"} <= set(keys) and not re.search(r"\b[0-9]", heading):
            values = [cell.replace(",", ".") for cell in row.split(separator)]
            return dict(zip(keys, values, strict=False))
    return None


def _parse_text_matrix(text: str, name: str) -> list[float] | None:
    """A comma is tried as a separator and as a decimal mark; only one gives a camera matrix."""
    for candidate in (text, text.replace(",", ".")):
        rows = (
            re.findall(r'[^\s,;"\[\]()]+', line.rpartition("=")[2])
            for line in candidate.splitlines()
        )
        numbers = [
            float(cell)
            for row in rows
            if all(re.fullmatch(_NUMBER, cell) for cell in row)
            for cell in row
        ]
        if len(numbers) == 4 and _CALIBRATION_NAME.search(name):
            fx, fy, cx, cy = numbers
            numbers = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
        if parse_camera_matrix(np.array(numbers), name):
            return numbers
    return None


def _fits_frame(intrinsics: Intrinsics, width: int, height: int) -> bool:
    if intrinsics.size:
        return abs(intrinsics.size[0] * height / (intrinsics.size[1] * width) - 1) < 0.01
    x, y = intrinsics.centre or (width / 2, height / 2)
    return 0.35 < x / width < 0.65 and 0.35 < y / height < 0.65


def _find_calibration_files(path: Path) -> list[Path]:
    directories = [path.absolute() if path.is_dir() else path.absolute().parent]
    if DEPTH_DIRECTORY_PATTERN.fullmatch(directories[0].resolve().name):
        directories.append(directories[0].resolve().parent)
    directories += [parent / name for parent in directories for name in _SUBDIRECTORIES]
    files = [file for directory in directories for file in _list_candidates(directory, path)]
    return sorted(files, key=lambda file: not _CALIBRATION_NAME.search(file.name))[:_MAX_FILE_COUNT]


def _list_candidates(directory: Path, recording: Path) -> Iterator[Path]:
    with suppress(InputError):  # The directory is missing or unreadable.
        for group in group_by_pattern(list_directory(directory, _SUFFIXES)).values():
            yield from (f for f in group[:_MAX_FILES_PER_PATTERN] if f.name != recording.name)
