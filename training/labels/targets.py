"""Groups label rows into targets: one for each gesture or object.

A gesture may have many rows (a box propagated from frame to frame, or two passes), and must still
count once.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.boxes import compute_iou
from depthsign.detect.detection import Box
from depthsign.training.labels.label import NEGATIVE_LABEL, Label

MAX_FRAME_INDEX = 1 << 62
SAME_TARGET_IOU = 0.2
_MAX_COMPARED_ROWS = 8


@dataclass(eq=False)
class Target:
    """One gesture in a recording, or one object in a photo."""

    rows: list[Label]
    first: int
    last: int

    @property
    def label(self) -> str:
        """The label that all of `rows` have."""
        return self.rows[0].label

    def get_box(self, frame: int) -> Box | None:
        """Return the mean box of the rows that cover index `frame`, or else of the nearest rows."""
        spans, boxes = self._spans_and_boxes
        if not len(boxes):
            return None
        gaps = np.maximum(spans[:, 0] - frame, frame - spans[:, 1]).clip(0)
        x, y, width, height = boxes[gaps == gaps.min()].mean(0).tolist()
        return x, y, width, height

    @cached_property
    def _spans_and_boxes(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        rows = [row for row in self.rows if row.box]
        spans = np.array(list(map(get_frame_span, rows)), np.int64)
        return spans, np.array([row.box for row in rows], float)


def get_frame_span(row: Label) -> tuple[int, int]:
    """Return the first and last frame index of `row`; an open span ends at `MAX_FRAME_INDEX`."""
    return row.first or 0, MAX_FRAME_INDEX if row.last is None else row.last


def group_targets(rows: Iterable[Label]) -> list[Target]:
    """Group rows that describe the same gesture or object.

    Args:
        rows: The rows of one source. Negative and ignored rows are skipped.

    Returns:
        The targets, in order of their first frame.
    """
    targets: list[Target] = []
    active: list[Target] = []
    positives = (row for row in rows if row.label != NEGATIVE_LABEL and not row.is_ignored)
    for row in sorted(positives, key=lambda row: row.first or 0):
        first, last = get_frame_span(row)
        active = [target for target in active if target.last >= first - 1]
        similarity, best = max(
            ((_compute_similarity(target, row), target) for target in active),
            key=lambda pair: pair[0],
            default=(0.0, None),
        )
        if best and similarity >= SAME_TARGET_IOU:
            best.rows.append(row)
            best.last = max(best.last, last)
        else:
            targets.append(Target([row], first, last))
            active.append(targets[-1])
    return targets


def _compute_similarity(target: Target, row: Label) -> float:
    """Score whether `row`, which adjoins `target` in time, describes it; 0 if it does not."""
    if row.label != target.label:
        return 0.0
    recent = target.rows[-_MAX_COMPARED_ROWS:]
    if len(target.rows) > _MAX_COMPARED_ROWS:
        recent.insert(0, target.rows[0])
    object_name = next((other.object for other in recent if other.object), "")
    if object_name and row.object:
        return 2.0 if object_name == row.object else 0.0
    if any(
        other.pass_ == row.pass_
        and bool(other.box) == bool(row.box)
        and other.covers_frame(row.first or 0)
        for other in recent
    ):
        return 0.0  # two rows of one pass in the same frame are two targets
    boxes = [other.box for other in recent if other.box]
    return float(compute_iou(row.box, boxes).max()) if row.box and boxes else SAME_TARGET_IOU
