"""The real frames that body training mixes into its renders."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from depthsign.detect.body.camera import Array
from depthsign.detect.person import KEYPOINT_INDEX, KEYPOINT_NAMES

TRAINING_SUBJECTS = (1, 3, 5)
"""UTD-MHAD subjects. Subject 7 is kept for validation."""
_FRAME_STRIDE = 2
_WRIST_TO_PALM_M = 0.07


class AnnotatedFrame(NamedTuple):
    """One person without a background, with the Kinect SDK's joints."""

    depth_mm: Array
    focal: float
    points: Array
    """(17, 3) metres in the camera's frame; NaN where unknown."""


def load_empty_rooms(data_directory: Path) -> list[Array]:
    """Load real rooms without people.

    Args:
        data_directory: The root of the public data.

    Returns:
        (480, 640) uint16 depth images: a kitchen, and a laboratory with its passers-by removed.
    """
    directory = data_directory / "depth/negatives-train"
    kitchen, laboratory = (
        np.load(directory / f"room_{name}.npz")["depth"] for name in ("kitchen", "lab_crowd")
    )
    # The camera is fixed. Subtracting 1 sorts missing readings last, as if they were far.
    ordered = np.sort(laboratory - np.uint16(1), axis=0) + np.uint16(1)
    background = ordered[len(ordered) * 2 // 3]
    cleared = [
        np.where(abs(frame - background.astype(int)) < 0.03 * background, frame, background)
        for frame in laboratory[::3]
    ]
    return [*kitchen, *cleared]


def load_annotated_frames(
    data_directory: Path, subjects: tuple[int, ...] = TRAINING_SUBJECTS
) -> list[AnnotatedFrame]:
    """Load take 1 of the UTD-MHAD actions that show neither X nor O, and undo their mirroring.

    Args:
        data_directory: The root of the public data.
        subjects: The subject numbers to load.

    Returns:
        Every second frame in which both shoulders are known.
    """
    skeletons = np.load(data_directory / "depth/skeletons.npz")
    indices = [KEYPOINT_INDEX[str(name)] for name in skeletons["joints"]]
    frames = []
    for subject in subjects:
        for path in sorted(data_directory.glob(f"depth/negatives-train/utd_*_s{subject}_t1.npz")):
            clip, joints = np.load(path), skeletons[path.stem][::_FRAME_STRIDE]
            images = clip["depth"][::_FRAME_STRIDE, :, ::-1].copy()
            points = np.full((len(joints), len(KEYPOINT_NAMES), 3), np.nan)
            points[:, indices] = joints * (-1, 1, 1)
            points[:, 1] = points[:, 3:5].mean(axis=1)
            forearms = points[:, 9:11] - points[:, 5:7]
            lengths_m = np.maximum(np.linalg.norm(forearms, axis=2, keepdims=True), 0.2)
            points[:, 7:9] = points[:, 9:11] - forearms * (_WRIST_TO_PALM_M / lengths_m)
            frames += [
                AnnotatedFrame(image, float(clip["focal"]), frame_points)
                for image, frame_points in zip(images, points, strict=True)
                if not np.isnan(frame_points[1]).any()
            ]
    return frames
