"""Cuts labelled frames into the networks' inputs and targets, and stores them in shards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from depthsign.detect.body.camera import Array
from depthsign.detect.body.finder import downsample_depth, find_necks
from depthsign.detect.body.window import Window
from depthsign.detect.files import write_atomically
from depthsign.detect.runtime import Network
from depthsign.training.body.examples import (
    LEVEL_DOWN,
    LabelledFrame,
    PersonLabel,
    sample_labelled_frame,
)
from depthsign.training.synthetic.human.pose import normalize_vectors

FRAMES_PER_SHARD = 250
BODY_FIELDS = ("codes", "coordinates", "targets")
"""A window; its (17, 3) keypoints; and the targets of its logits. NaN counts neither way."""
FINDER_FIELDS = ("coarse_mm", "necks")
"""A coarse frame; and for each neck its x and y in coarse pixels, depth, and presence."""
_COARSE_SHAPE = (80, 112)
_MAXIMUM_NECK_COUNT = 4
_NEGATIVE_CLEARANCE_M = 0.55
_MINING_LOGIT = -2.0
_NOBODY = PersonLabel(np.full((17, 3), np.nan), np.full(17, np.nan), 0.0, np.zeros(3))


def render_shard(
    work_directory: Path,
    data_directory: Path,
    seed: int,
    index: int,
    finder_path: Path | None = None,
) -> Path:
    """Render one shard, unless it exists already.

    Args:
        work_directory: Where shards are stored.
        data_directory: The root of the public data.
        seed: The build's seed.
        index: The shard's index.
        finder_path: A trained finder, whose false proposals become the negative windows.

    Returns:
        The path of an `.npz` with `BODY_FIELDS` and `FINDER_FIELDS`.
    """
    path = work_directory / f"shard-{seed}-{index}.npz"
    if path.exists():
        return path
    cv2.setNumThreads(1)
    rng = np.random.default_rng([seed, index])
    finder = Network(finder_path.read_bytes()) if finder_path else None
    body_rows: list[tuple[Array, ...]] = []
    finder_rows = []
    with threadpool_limits(1):
        for frame_index in range(FRAMES_PER_SHARD):
            frame = sample_labelled_frame(rng, data_directory, seed * 10_000 + index)
            body_rows += _cut_windows(rng, frame, finder)
            if frame_index % 2:
                finder_rows.append(_cut_coarse_frame(rng, frame))
    columns = (*zip(*body_rows, strict=True), *zip(*finder_rows, strict=True))
    arrays: dict[str, Any] = dict(
        zip(BODY_FIELDS + FINDER_FIELDS, map(np.array, columns), strict=True)
    )
    with write_atomically(path) as file:
        np.savez(file, **arrays)
    return path


def _cut_windows(
    rng: Generator, frame: LabelledFrame, finder: Network | None
) -> Iterator[tuple[Array, ...]]:
    centred = [(person.points[1], person) for person in frame.people if person.points[1, 2] > 0.4]
    for neck, person in centred + [
        (point, _NOBODY) for point in _sample_empty_points(rng, frame, finder)
    ]:
        # The floor may be unknown, in which case the tracker assumes a level camera.
        down = frame.down + rng.normal(0, 0.03, 3) if rng.random() < 0.7 else LEVEL_DOWN
        window = Window.from_neck(neck, normalize_vectors(down))
        if person.presence == 0:
            person = _NOBODY
        yield (
            window.sample_codes(frame.depth_mm, frame.camera),
            window.to_window_coordinates(person.points).astype(np.float32),
            np.array([person.presence, *person.gestures, *person.visibility], np.float32),
        )


def _sample_empty_points(rng: Generator, frame: LabelledFrame, finder: Network | None) -> Array:
    """Sample points at which a wrong proposal or a stale track could put a window."""
    necks = np.array([person.points[1] for person in frame.people]).reshape(-1, 3)
    pixels = (rng.random((12, 2)) * frame.depth_mm.shape[::-1]).astype(int)
    surface_m = frame.depth_mm[pixels[:, 1], pixels[:, 0]] / 1000 + 0.06
    choices = [frame.camera.unproject_pixels(pixels, surface_m)]
    if len(frame.object_points):
        choices += [
            frame.object_points + rng.normal((0, -0.1, 0), 0.08, frame.object_points.shape)
        ] * 3
    if len(necks):
        choices.append(necks + rng.normal(0, 0.45, necks.shape))
    points = rng.permutation(choices[rng.integers(len(choices))])
    if finder:
        proposals, logits = find_necks(frame.depth_mm, frame.camera, finder, _MINING_LOGIT)
        points = np.vstack([proposals[np.argsort(-logits)], points[: int(rng.random() < 0.25)]])
    clearance_m = np.linalg.norm(points[:, None] - necks, axis=2).min(axis=1, initial=9)
    size = np.array(frame.depth_mm.shape[::-1])
    is_in_view = (abs(frame.camera.project_points(points) / size - 0.5) < 0.55).all(axis=1)
    is_usable = (
        is_in_view & (clearance_m > _NEGATIVE_CLEARANCE_M) & (abs(points[:, 2] - 2.8) < 2.25)
    )
    return points[is_usable][: 3 if finder else 1 if len(frame.people) > 1 else 2]


def _cut_coarse_frame(rng: Generator, frame: LabelledFrame) -> tuple[Array, Array]:
    coarse_mm, step = downsample_depth(frame.depth_mm, frame.camera.focal_y)
    top, left = rng.integers(np.maximum(np.subtract(coarse_mm.shape, _COARSE_SHAPE), 0) + 1)
    crop = coarse_mm[top : top + _COARSE_SHAPE[0], left : left + _COARSE_SHAPE[1]]
    padded = np.zeros(_COARSE_SHAPE, np.int16)
    padded[: crop.shape[0], : crop.shape[1]] = crop.clip(0, 30_000)
    necks = np.zeros((_MAXIMUM_NECK_COUNT, 4), np.float32)
    necks[:, 2] = 1
    for row, person in zip(necks, frame.people, strict=False):
        pixel, z_m = (
            frame.camera.project_points(person.points[1]) / step - (left, top),
            person.points[1, 2],
        )
        overhang_m = (
            abs(pixel - pixel.clip(0, crop.shape[::-1])).max() * step * z_m / frame.camera.focal_y
        )
        is_cropped_out = overhang_m > (0.1 if crop.shape != coarse_mm.shape else 0.2)
        row[:] = *pixel, max(z_m, 0.3), np.nan if is_cropped_out else person.presence
    return padded, necks
