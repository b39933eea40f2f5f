"""Measures the agreement between labelling passes. No I/O."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from depthsign.detect.boxes import compute_box_centre, compute_iou
from depthsign.training.labels import NEGATIVE_LABEL, Label, group_by_source
from depthsign.training.labels.targets import MAX_FRAME_INDEX, get_frame_span

MIN_AGREEMENT_IOU = 0.6


@dataclass(frozen=True)
class Disagreement:
    """A span in which two passes differ. `last` is None for a photo or an open span."""

    source: Path
    first: int
    last: int | None
    cause: str

    def __str__(self) -> str:
        if self.last is None:
            frames = f", from frame {self.first}" if self.first else ""
        elif self.last == self.first:
            frames = f", frame {self.first}"
        else:
            frames = f", frames {self.first} to {self.last}"
        return f"{self.source}{frames}: {self.cause}"


@dataclass(frozen=True)
class Agreement:
    """Means over the pairs of boxes that two passes drew for one target; None without pairs."""

    pairs: int
    iou: float | None
    shift: float | None
    """The distance between the centres, as a fraction of the box size."""
    size: float | None
    """The difference in size (the square root of the area), as a fraction of the box size."""
    disagreements: list[Disagreement]

    def __str__(self) -> str:
        disagreements = f"they disagree in {len(self.disagreements)} span(s)"
        if not self.pairs:
            return f"The passes share no boxes; {disagreements}"
        return (
            f"The passes share {self.pairs} box(es): IoU {self.iou:.2f}, shift {self.shift:.1%}, "
            f"size {self.size:.1%}; {disagreements}"
        )


def agreement(labels: Iterable[Label]) -> Agreement | None:
    """Compare the passes on each source that has more than one.

    Args:
        labels: The rows of all passes.

    Returns:
        The agreement, or None if no source has two passes.
    """
    pairs: set[tuple[Label, Label]] = set()
    disagreements: list[Disagreement] = []
    has_two_passes = False
    for source, rows in group_by_source(labels).items():
        for passes in itertools.combinations(sorted({row.pass_ for row in rows}), 2):
            has_two_passes = True
            latest_index: dict[str, int] = {}
            for first, last, active in _split_spans([row for row in rows if row.pass_ in passes]):
                matched, causes = _compare_passes(active, passes)
                pairs.update(matched)
                end = None if last == MAX_FRAME_INDEX else last
                for cause in causes:
                    index = latest_index.get(cause)
                    if index is not None and disagreements[index].last == first - 1:
                        disagreements[index] = replace(disagreements[index], last=end)
                    else:
                        latest_index[cause] = len(disagreements)
                        disagreements.append(Disagreement(source, first, end, cause))
    if not has_two_passes:
        return None
    boxes = np.array([(a.box, b.box) for a, b in pairs if a.box and b.box], float)
    if not len(boxes):
        return Agreement(0, None, None, None, disagreements)
    sizes = np.sqrt(boxes[..., 2] * boxes[..., 3])
    centres = compute_box_centre(boxes)
    shifts = np.linalg.norm(centres[:, 0] - centres[:, 1], axis=1)
    return Agreement(
        pairs=len(boxes),
        iou=float(compute_iou(boxes[:, 0], boxes[:, 1]).mean()),
        shift=float((shifts / sizes.mean(1)).mean()),
        size=float((np.ptp(sizes, axis=1) / sizes.mean(1)).mean()),
        disagreements=disagreements,
    )


def _split_spans(rows: list[Label]) -> Iterator[tuple[int, int, list[Label]]]:
    """Yield (first, last, rows) for each range of frames in which the same rows apply."""
    pending = sorted(rows, key=get_frame_span, reverse=True)
    edges = sorted(
        {edge for first, last in map(get_frame_span, rows) for edge in (first, last + 1)}
    )
    active: list[Label] = []
    for first, stop in itertools.pairwise(edges):
        while pending and get_frame_span(pending[-1])[0] == first:
            active.append(pending.pop())
        active = [row for row in active if row.covers_frame(first)]
        yield first, stop - 1, active


def _compare_passes(
    rows: list[Label], passes: tuple[str, str]
) -> tuple[list[tuple[Label, Label]], list[str]]:
    """Return the pairs of rows that describe one target, and a description of each difference."""
    left, right = (
        dict(enumerate(row for row in rows if row.pass_ == name and row.label != NEGATIVE_LABEL))
        for name in passes
    )
    candidates = sorted(
        (-similarity, i, j)
        for i, j in itertools.product(left, right)
        if (similarity := _compute_similarity(left[i], right[j]))
    )
    pairs, causes = [], []
    for _, i, j in candidates:
        if i in left and j in right:
            a, b = left.pop(i), right.pop(j)
            if a.label != b.label:
                causes.append(f"{a.label} in pass {a.pass_}, but {b.label} in pass {b.pass_}")
                continue
            pairs.append((a, b))
            if a.box and b.box and compute_iou(a.box, b.box) < MIN_AGREEMENT_IOU:
                causes.append(f"the {a.label} boxes overlap by less than {MIN_AGREEMENT_IOU}")
    causes += [f"{row.label} only in pass {row.pass_}" for row in (*left.values(), *right.values())]
    return pairs, list(dict.fromkeys(causes))


def _compute_similarity(a: Label, b: Label) -> float:
    overlap = float(compute_iou(a.box, b.box)) if a.box and b.box else 0.01
    if a.object and b.object:
        return 3 + overlap if a.object == b.object else 0.0
    return overlap and overlap + (a.label == b.label)
