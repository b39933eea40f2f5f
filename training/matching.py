"""Matches events and boxes to the labels of one recording or image. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np

from depthsign.detect.boxes import compute_box_centre, compute_iou
from depthsign.detect.detection import Box, Detection, Event
from depthsign.training.labels import NEGATIVE_LABEL, Label
from depthsign.training.labels.targets import Target, group_targets

TOLERANCE_FRAMES = 8
"""The arms are in the pose slightly before and after the labelled span."""

type ConfusionCounts = Counter[tuple[str, str]]
"""Counts by (true label, predicted label). `none` is a miss or a false positive."""


@dataclass(frozen=True)
class EventMatch:
    """A gesture and the start event that found it. The box errors need a labelled box."""

    target: Target
    event: Event
    delay_s: float
    centre_error_px: float | None
    iou: float | None


@dataclass
class EventMatches:
    """The outcome of each gesture, and of each start event in labelled frames. Sum with `+=`."""

    found: list[EventMatch] = field(default_factory=list)
    missed: list[Target] = field(default_factory=list)
    repeated: list[Event] = field(default_factory=list)
    false: list[Event] = field(default_factory=list)
    confused: list[tuple[Target, Event]] = field(default_factory=list)
    """The events of `false` that lie on a gesture of another label, with that gesture."""

    def __iadd__(self, other: EventMatches) -> Self:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)
        return self

    def select_label(self, label: str) -> EventMatches:
        """Return the gestures and events that have `label`."""
        return EventMatches(
            [match for match in self.found if match.target.label == label],
            [target for target in self.missed if target.label == label],
            [event for event in self.repeated if event.label == label],
            [event for event in self.false if event.label == label],
            [(target, event) for target, event in self.confused if event.label == label],
        )

    def count_confusions(self) -> ConfusionCounts:
        """Count each found gesture, each false event, and each gesture without any event."""
        counts = Counter((match.target.label, match.target.label) for match in self.found)
        counts.update((target.label, event.label) for target, event in self.confused)
        counts.update((NEGATIVE_LABEL, event.label) for event in self.false)
        counts.subtract((NEGATIVE_LABEL, event.label) for _, event in self.confused)
        silent = set(self.missed) - {target for target, _ in self.confused}
        counts.update((target.label, NEGATIVE_LABEL) for target in silent)
        return +counts


def match_events(
    rows: Sequence[Label],
    events: Iterable[Event],
    get_frame_time: Callable[[int], float],
    tolerance_frames: int = TOLERANCE_FRAMES,
) -> EventMatches:
    """Match one recording's events to its labels.

    A gesture is found by a start event of its label that is centred in its box, if it has one, and
    within `tolerance_frames` of its span; or by an event that started in unlabelled frames and
    lasts into the span. Any other start in a labelled frame is repeated or false. Starts in
    unlabelled frames or in ignored boxes are not counted.

    Args:
        rows: The recording's labels.
        events: Its events, in order.
        get_frame_time: Returns the time in seconds of a frame index.
        tolerance_frames: How far outside a span its event may start.

    Returns:
        The outcomes.
    """
    tracks: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        if event.event != "end":
            tracks[event.id].append(event)
    targets = group_targets(rows)
    firsts, lasts = np.array([(t.first, t.last) for t in targets], np.int64).reshape(-1, 2).T
    matches, claimed = EventMatches(), set()

    def find_targets(event: Event, tolerance: int) -> list[Target]:
        gaps = np.maximum(firsts - event.frame, event.frame - lasts).clip(0)
        indices = sorted(np.flatnonzero(gaps <= tolerance), key=gaps.__getitem__)
        return [
            targets[index]
            for index in indices
            if _contains_centre(targets[index].get_box(event.frame), event.box)
        ]

    for start, *updates in tracks.values():
        covering = [row for row in rows if row.covers_frame(start.frame)]
        at_start = find_targets(start, tolerance_frames)
        at_updates = (
            (target, update)
            for update in ([] if covering else updates)
            for target in find_targets(update, 0)
        )
        is_repeat = False
        for target, event in chain(((target, start) for target in at_start), at_updates):
            if target.label == start.label:
                if target not in claimed:
                    claimed.add(target)
                    delay_s = start.time - get_frame_time(target.first)
                    matches.found.append(_create_match(target, start, event, delay_s))
                    break
                is_repeat = True
        else:
            if is_repeat:
                matches.repeated.append(start)
            elif covering and not any(
                row.is_ignored and _contains_centre(row.box, start.box) for row in covering
            ):
                matches.false.append(start)
                matches.confused += [(target, start) for target in at_start[:1]]
    matches.missed = [target for target in targets if target not in claimed]
    return matches


def match_boxes(
    ground_truth: Sequence[tuple[str, Box]], detections: Sequence[Detection], min_iou: float
) -> list[int | None]:
    """Match one image's detections to its labelled boxes, greedily by descending score.

    A detection matches the box of its label that it overlaps most, unless a detection with a
    higher score has matched that box.

    Args:
        ground_truth: (label, box) for each labelled object.
        detections: The detections, in any order.
        min_iou: The minimum overlap of a match.

    Returns:
        For each detection, an index into `ground_truth`, or None for a false positive.
    """
    matched_indices: list[int | None] = [None] * len(detections)
    if not ground_truth or not detections:
        return matched_indices
    labels, boxes = zip(*ground_truth, strict=True)
    overlaps = compute_iou(np.array([d.box for d in detections])[:, None], boxes)
    overlaps *= np.array([d.label for d in detections])[:, None] == labels
    claimed = set()
    for index in sorted(range(len(detections)), key=lambda index: -detections[index].score):
        nearest = int(overlaps[index].argmax())
        if overlaps[index, nearest] >= min_iou and nearest not in claimed:
            claimed.add(nearest)
            matched_indices[index] = nearest
    return matched_indices


def _contains_centre(region: Box | None, box: Box) -> bool:
    """Return whether the centre of `box` is in `region`; None is the whole image."""
    if region is None:
        return True
    return bool((2 * abs(compute_box_centre(box) - compute_box_centre(region)) <= region[2:]).all())


def _create_match(target: Target, start: Event, event: Event, delay_s: float) -> EventMatch:
    """Create a match whose box errors are those of `event`, the start or one of its updates."""
    true_box = target.get_box(event.frame)
    if true_box is None:
        return EventMatch(target, start, delay_s, None, None)
    error_px = float(np.hypot(*(compute_box_centre(event.box) - compute_box_centre(true_box))))
    return EventMatch(target, start, delay_s, error_px, float(compute_iou(event.box, true_box)))
