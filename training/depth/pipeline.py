"""From label rows to a depth model, with the notices that the user should check."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depthsign.detect import drawing
from depthsign.detect.files import write_image
from depthsign.detect.model import Model
from depthsign.training.depth.pose_negatives import split_negatives
from depthsign.training.depth.pose_training import train_poses
from depthsign.training.depth.segments import PoseSegment, read_pose_segments
from depthsign.training.labels import Label
from depthsign.training.settings import FrameReader, TrainingSettings, describe_span

_MAX_TILES = 240


def train_depth_model(
    labels: list[Label],
    negative_paths: Sequence[Path],
    read: FrameReader,
    settings: TrainingSettings,
    boxes_path: Path | None = None,
) -> Model:
    """Train a depth template for each pose.

    Args:
        labels: The poses and the `none` spans. Each recording has one spelling of its path.
        negative_paths: Further recordings without a pose.
        read: Opens a recording.
        settings: How to train.
        boxes_path: A PNG file in which to draw the boxes that the labels lacked.

    Returns:
        The depth model.
    """
    settings.progress("reading the takes", 0.0)
    segments = read_pose_segments(labels, read)
    settings.notify_all(
        [
            f"{describe_span(segment.row)}: no box was found, so the take is skipped"
            for segment in segments
            if not segment.views
        ]
    )
    found = [segment for segment in segments if segment.found_sizes_m]
    if found and boxes_path:
        boxes_path = write_image(boxes_path, _draw_found_boxes(found))
        settings.notify(f"check the boxes that were found in {boxes_path}")
    negatives = split_negatives(labels, negative_paths, read)
    if not negatives[0].spans:
        settings.notify("there are no `none` spans or negatives, so only rendered ones are used")
    return train_poses(segments, negatives, settings)


def _draw_found_boxes(segments: list[PoseSegment]) -> bytes:
    """Return a PNG contact sheet of each segment's middle view."""
    tiles = []
    for segment in segments[:: -(-len(segments) // _MAX_TILES)]:
        frame, box = segment.views[len(segment.views) // 2]
        image = drawing.draw_boxes(frame, [(box, "", drawing.GREEN)])
        region = np.array(box) + 0.25 * np.array([box[2], box[3], -2 * box[2], -2 * box[3]])
        caption = f"{segment.row.label}, frame {frame.number}\n{segment.row.source.name}"
        tiles.append((drawing.crop_tile(image, tuple(region)), caption))
    return drawing.encode_image(drawing.build_contact_sheet(tiles))
