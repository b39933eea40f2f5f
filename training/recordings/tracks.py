"""Tracks everyone in labelled recordings, and cuts the tracks into training segments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from depthsign.detect.body.tracker import Tracker
from depthsign.detect.boxes import compute_coverage
from depthsign.detect.depth.scan import Array
from depthsign.detect.frame import Frame
from depthsign.detect.gestures.coordinates import NECK
from depthsign.detect.parallel import map_in_order
from depthsign.training.gestures.segments import TrackSegment
from depthsign.training.labels import NEGATIVE_LABEL, Label, group_by_source
from depthsign.training.labels.targets import Target, get_frame_span
from depthsign.training.recordings.activity import compute_displacements_m
from depthsign.training.recordings.held_objects import measure_held_area_m2
from depthsign.training.recordings.sampling import sample_frames
from depthsign.training.recordings.spans import find_runs
from depthsign.training.settings import FrameReader, TrainingSettings, describe_span

CONTEXT_S = 1.5
"""The time that is tracked before and after each span."""
_MIN_PRESENCE = 0.5
"""The performer has at least this fraction of the frames of the longest track in the span."""
_GESTURE_MARGIN_S = 0.7
"""Frames this close to a labelled gesture are not negatives."""


class Track(NamedTuple):
    """One person in the sampled frames of a recording. Each array has one row for each frame."""

    numbers: Array
    times: Array
    level_points: Array
    scores: Array
    gesture_log_odds: Array
    boxes: Array
    focals: Array
    held_areas_m2: Array
    """See `measure_held_area_m2`. It is 0 outside the spans of gestures."""

    def select_frames(self, selection: Array | slice) -> Track:
        """Return the frames at `selection`, a mask or a slice."""
        return Track(*(array[selection] for array in self))

    def select_span(self, first: int, last: int) -> Track:
        """Return the frames with numbers from `first` to `last`, inclusive."""
        return self.select_frames(slice(*np.searchsorted(self.numbers, (first, last + 1))))


def track_recordings(
    rows: Iterable[Label], read: FrameReader, settings: TrainingSettings
) -> dict[Path, list[Track]]:
    """Track the people in and around each span, reading each recording once.

    Args:
        rows: The spans, of gestures and of negatives.
        read: Opens a recording.
        settings: Gives `threads` and `progress`.

    Returns:
        The tracks of each recording.
    """
    rows_by_source = group_by_source(rows)

    def track_source(source: Path) -> list[Track]:
        source_rows = rows_by_source[source]
        gestures = [row for row in source_rows if row.label != NEGATIVE_LABEL]
        return _track_frames(sample_frames(read(source), source_rows, CONTEXT_S), gestures)

    tracks: dict[Path, list[Track]] = {}
    settings.progress("tracking the people", 0)
    results = map_in_order(track_source, rows_by_source, settings.threads)
    for source, found in zip(rows_by_source, results, strict=True):
        tracks[source] = found
        settings.progress("tracking the people", len(tracks) / len(rows_by_source))
    return tracks


def select_performer(tracks: Sequence[Track], target: Target) -> Track | None:
    """Choose who makes a labelled gesture.

    Args:
        tracks: Everyone in the recording.
        target: The gesture.

    Returns:
        The whole track of the person who is nearest and furthest from rest, among those in the
        target's box if it has one. None if nobody is tracked in the span.
    """
    spans = [track.select_span(target.first, target.last) for track in tracks]
    minimum_count = max([1, *(_MIN_PRESENCE * len(span.numbers) for span in spans)])
    best, best_salience = None, 0.0
    for track, span in zip(tracks, spans, strict=True):
        if len(span.numbers) < minimum_count:
            continue
        middle = len(span.numbers) // 2
        box = target.get_box(span.numbers[middle])
        overlap = compute_coverage(box, span.boxes[middle]) if box else 1.0
        context = select_context(track, span)
        displacements_m = compute_displacements_m(context.level_points, context.scores)
        displacement_m = displacements_m[np.isin(context.numbers, span.numbers)].mean()
        distance_m = np.median(span.level_points[:, NECK, 2])
        salience = overlap**4 * (0.05 + min(displacement_m, 0.2)) / distance_m**2
        if salience > best_salience:
            best, best_salience = track, salience
    return best


def select_context(track: Track, span: Track) -> Track:
    """Extend a span by `CONTEXT_S` on each side.

    Args:
        track: A whole track.
        span: Some consecutive frames of it, at least one.

    Returns:
        The extended part of the track.
    """
    limits_s = span.times[0] - CONTEXT_S, span.times[-1] + CONTEXT_S
    return track.select_frames(slice(*np.searchsorted(track.times, limits_s)))


def cut_take(track: Track, target: Target) -> TrackSegment:
    """Cut a labelled gesture from its performer's track.

    Args:
        track: The result of `select_performer`.
        target: The gesture.

    Returns:
        The segment, with its context.
    """
    span = track.select_span(target.first, target.last)
    context = select_context(track, span)
    first, last = np.searchsorted(context.numbers, span.numbers[[0, -1]]).tolist()
    return _create_segment(target.rows[0], context, first, last)


def cut_negatives(
    tracks: Sequence[Track], negatives: Sequence[Label], gestures: Sequence[Label]
) -> Iterator[TrackSegment]:
    """Cut everyone's motion from the negative spans of one recording.

    Args:
        tracks: Everyone in the recording.
        negatives: Its `none` rows.
        gestures: Its other rows, whose frames are not negatives.

    Yields:
        A segment for each run of negative frames of each person.
    """
    for track in tracks:
        is_negative = np.ones(len(track.times), bool)
        for row in gestures:
            if len(times := track.select_span(*get_frame_span(row)).times):
                limits_s = times[0] - _GESTURE_MARGIN_S, times[-1] + _GESTURE_MARGIN_S
                is_negative[slice(*np.searchsorted(track.times, limits_s))] = False
        for row in negatives:
            first, last = get_frame_span(row)
            for run in find_runs(is_negative & (first <= track.numbers) & (track.numbers <= last)):
                yield _create_segment(row, track.select_frames(run), 0, run.stop - run.start - 1)


def _create_segment(row: Label, track: Track, first: int, last: int) -> TrackSegment:
    return TrackSegment(
        row.label,
        track.times,
        track.level_points,
        track.scores,
        first,
        last,
        describe_span(row),
        track.gesture_log_odds,
    )


def _track_frames(frames: Iterable[Frame], gestures: list[Label]) -> list[Track]:
    tracker, rows_by_person = Tracker(), defaultdict(list)
    for frame in frames:
        is_gesture = any(row.covers_frame(frame.number) for row in gestures)
        for body in tracker.update_bodies(frame):
            held_area_m2 = measure_held_area_m2(frame, body.person) if is_gesture else 0.0
            row = frame.number, frame.time, body.level_points, body.scores, body.gesture_log_odds
            rows_by_person[body.person.id].append(
                (*row, body.person.box, frame.focal, held_area_m2)
            )
    return [Track(*map(np.array, zip(*rows, strict=True))) for rows in rows_by_person.values()]
