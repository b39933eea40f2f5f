"""Reads the labelled poses of depth recordings: a few boxed frames of each segment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched, groupby

import numpy as np

from depthsign.detect.depth.scan import Array
from depthsign.detect.frame import Frame
from depthsign.training.depth.background_removal import remove_background
from depthsign.training.depth.examples import BoxedFrame
from depthsign.training.depth.foreground import compute_median_depth, find_foreground_box
from depthsign.training.labels import Label, check_box_bounds, group_by_source
from depthsign.training.labels.targets import Target, group_targets
from depthsign.training.settings import FrameReader, create_span_error

_BACKGROUND_S = 4.0
"""A segment without a box is compared with this much of the recording on each side of it."""
_BACKGROUND_STEP_S = 0.3
_MAX_FRAMES_PER_POSE = 400
"""The frames that are kept of each pose, except that every segment keeps a few."""
_CROP_MARGIN_M = 0.6


@dataclass(eq=False)
class PoseSegment:
    """One uninterrupted occurrence of a pose, which the documentation calls a take."""

    row: Label
    """Its first row."""
    views: list[BoxedFrame]
    """Frames cropped around the box. Empty if no box is labelled and none was found."""
    duration_s: float
    found_sizes_m: list[Array]
    """The (width, height) of each box that was found by background subtraction."""
    pass_count: int
    """The number of labelling passes that drew a box."""
    visible_labels: tuple[str, ...] = ()
    """Its own label, and those of the segments of its recording that overlap it in time."""

    @property
    def pose_key(self) -> tuple[str, str]:
        """The label and the shape, which defaults to the label."""
        return _get_pose_key(self.row)


def read_pose_segments(labels: list[Label], read: FrameReader) -> list[PoseSegment]:
    """Read each labelled pose, and find the boxes that the labels lack.

    A found box whose size is an outlier for its pose is searched for again at the median size.

    Args:
        labels: The rows of a label file.
        read: Opens a recording.

    Returns:
        The segments, by recording and then by first frame.

    Raises:
        InputError: A span starts after its recording's end, or a box lies outside the frame.
    """
    targets = [
        target for rows in group_by_source(labels).values() for target in group_targets(rows)
    ]
    segment_counts = Counter(_get_pose_key(target.rows[0]) for target in targets)

    def sample_segments(
        expected_sizes_m: dict[Target, Array | None],
    ) -> Iterator[tuple[Target, PoseSegment]]:
        for source, group in groupby(expected_sizes_m, lambda target: target.rows[0].source):
            samplers = [
                _SegmentSampler(
                    target,
                    _MAX_FRAMES_PER_POSE // segment_counts[_get_pose_key(target.rows[0])],
                    expected_sizes_m[target],
                )
                for target in group
            ]
            for sampler in _run_samplers(read(source), samplers):
                yield sampler.target, sampler.build_segment()

    # A segment finishes out of order if an earlier one still needs background frames.
    segments = dict(sample_segments(dict.fromkeys(targets)))
    segments = {target: segments[target] for target in targets}
    sizes_m: dict[tuple[str, str], list[Array]] = defaultdict(list)
    for segment in segments.values():
        sizes_m[segment.pose_key] += segment.found_sizes_m
    medians_m = {key: np.median(sizes, axis=0) for key, sizes in sizes_m.items() if sizes}
    outliers: dict[Target, Array | None] = {
        target: medians_m[segment.pose_key]
        for target, segment in segments.items()
        for size_m in segment.found_sizes_m
        if _is_outlier(size_m, medians_m[segment.pose_key])
    }
    segments.update(sample_segments(outliers))
    for _, group in groupby(targets, lambda target: target.rows[0].source):
        recording_targets = list(group)
        cleared_views = remove_background([segments[target].views for target in recording_targets])
        for target, views in zip(recording_targets, cleared_views, strict=True):
            segments[target].views = views
            segments[target].visible_labels = tuple(
                other.label
                for other in recording_targets
                if other.first <= target.last and target.first <= other.last
            )
    return list(segments.values())


def _get_pose_key(row: Label) -> tuple[str, str]:
    return row.label, row.shape or row.label


def _is_outlier(size_m: Array, median_m: Array) -> bool:
    return bool((abs(size_m - median_m) > 0.3 * median_m + 0.04).any())


@dataclass(eq=False)
class _SegmentSampler:
    """Keeps evenly spaced frames of a segment of unknown length, and background frames."""

    target: Target
    maximum_frames: int
    expected_size_m: Array | None
    found_sizes_m: list[Array] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    background_frames: list[Frame] = field(default_factory=list)
    stride: int = 1
    end_s: float = 0.0

    @property
    def has_box(self) -> bool:
        return any(row.box for row in self.target.rows)

    def add_frame(self, frame: Frame) -> None:
        self.end_s = frame.time
        if (frame.number - self.target.first) % self.stride == 0:
            self.frames.append(frame)
        if len(self.frames) > np.clip(self.maximum_frames, 3, 30):
            self.frames, self.stride = self.frames[::2], 2 * self.stride

    def build_segment(self) -> PoseSegment:
        rows = self.target.rows
        views = self._get_labelled_views() if self.has_box else self._find_views()
        segment = PoseSegment(
            rows[0],
            list(map(_crop_view, views)),
            self.end_s - self.frames[0].time,
            self.found_sizes_m,
            len({row.pass_ for row in rows if row.box}),
        )
        self.frames, self.background_frames = [], []
        return segment

    def _get_labelled_views(self) -> Iterator[BoxedFrame]:
        for frame in self.frames:
            for row in self.target.rows:
                if row.box and row.covers_frame(frame.number):
                    check_box_bounds(row, *frame.depth.shape[::-1])
                    yield BoxedFrame(frame, row.box)

    def _find_views(self) -> Iterator[BoxedFrame]:
        if len(self.background_frames) < 3:
            return
        background = compute_median_depth(self.background_frames)
        for frames in batched(self.frames, 5, strict=False):  # the median removes passers-by
            depth = compute_median_depth(frames)
            found = find_foreground_box(depth, background, frames[0].focal, self.expected_size_m)
            if found:
                self.found_sizes_m.append(found.size_m)
                yield from (BoxedFrame(frame, found.box) for frame in frames)


def _run_samplers(
    frames: Iterable[Frame], samplers: list[_SegmentSampler]
) -> Iterator[_SegmentSampler]:
    """Feed one recording to its samplers, and yield each as soon as it needs no more frames."""
    pending, active = samplers[::-1], list[_SegmentSampler]()
    history: list[Frame] = []
    frame_count = 0
    for frame in frames:
        frame_count += 1
        history = [
            earlier
            for earlier in history
            if earlier.time > frame.time - _BACKGROUND_S
            and earlier.depth.shape == frame.depth.shape
        ]
        while pending and pending[-1].target.first == frame.number:
            active.append(pending.pop())
            active[-1].background_frames += history
        covering = [sampler for sampler in active if frame.number <= sampler.target.last]
        for sampler in covering:
            sampler.add_frame(frame)
        # A short clip has few frames before its span, so its start is sampled more densely.
        step_s = _BACKGROUND_STEP_S if frame.time > _BACKGROUND_S else _BACKGROUND_STEP_S / 3
        if not covering and (not history or frame.time >= history[-1].time + step_s):
            history.append(frame)
            for sampler in active:
                sampler.background_frames.append(frame)
        for sampler in active[:]:
            has_background = sampler.has_box or frame.time > sampler.end_s + _BACKGROUND_S
            if sampler not in covering and has_background:
                active.remove(sampler)
                yield sampler
        if not pending and not active:
            return
    if pending:
        raise create_span_error(pending[-1].target.rows[0], frame_count)
    yield from active


def _crop_view(view: BoxedFrame) -> BoxedFrame:
    """Crop the frame to the box and a margin, to bound memory."""
    frame, (x, y, width, height) = view
    pixels_per_metre = 1000 * frame.focal / (view.measure_front_mm() or 1000)
    margin_px = _CROP_MARGIN_M * pixels_per_metre + 0.3 * max(width, height)
    left, top = max(int(x - margin_px), 0), max(int(y - margin_px), 0)
    depth = frame.depth[top : int(y + height + margin_px), left : int(x + width + margin_px)]
    centre = frame.centre[0] - left, frame.centre[1] - top
    box = x - left, y - top, width, height
    return BoxedFrame(frame.replace(depth_mm=depth, centre=centre), box)
