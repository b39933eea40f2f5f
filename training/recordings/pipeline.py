"""From label rows to a model for depth recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.model import Model, combine_models
from depthsign.training.agreement import agreement
from depthsign.training.depth.pipeline import train_depth_model
from depthsign.training.gestures.pipeline import train_keypoint_model
from depthsign.training.gestures.segments import TrackSegment
from depthsign.training.labels import NEGATIVE_LABEL, Label, group_by_source
from depthsign.training.labels.targets import Target, get_frame_span, group_targets
from depthsign.training.recordings.activity import (
    Activity,
    measure_body_activity,
    measure_depth_activity,
)
from depthsign.training.recordings.method_selection import TrackedTarget, find_depth_labels
from depthsign.training.recordings.sampling import group_frames, sample_frames
from depthsign.training.recordings.spans import find_occurrences, narrow_rows
from depthsign.training.recordings.tracks import (
    Track,
    cut_negatives,
    cut_take,
    select_performer,
    track_recordings,
)
from depthsign.training.settings import (
    FrameReader,
    InsufficientDataError,
    TrainingSettings,
    describe_span,
)


def train_recording_model(
    labels: list[Label],
    negative_paths: Sequence[Path],
    read: FrameReader,
    settings: TrainingSettings,
    *,
    method: str = "auto",
    boxes_path: Path | None = None,
    is_prompted: bool = False,
) -> Model:
    """Train on labelled recordings.

    Args:
        labels: The gestures and the `none` spans. A row with neither a span nor a box is a clip in
            which the gestures are found.
        negative_paths: Further recordings without a gesture.
        read: Opens a recording.
        settings: How to train.
        method: "keypoints", "depth", or "auto" to choose for each label.
        boxes_path: A PNG file in which to draw the boxes that depth training finds.
        is_prompted: The spans are the times of prompts, so each gesture is found within its span.

    Returns:
        The model.

    Raises:
        InputError: A recording is unreadable, or the labels cannot be trained on.
    """
    if all(row.label == NEGATIVE_LABEL for row in labels):
        raise InsufficientDataError("no row marks a gesture; add some with `depthsign label`")
    labels, negative_paths = _unify_paths(labels, negative_paths)
    if comparison := agreement(labels):
        settings.notify(str(comparison))
        settings.notify_all(list(map(str, comparison.disagreements)))
    if settings.aspect is not None and method == "keypoints":
        raise InputError(f"aspect={settings.aspect:g} is for depth templates, not for keypoints")
    if settings.aspect is not None or method == "depth":
        labels = _find_spans(labels, {}, read, is_prompted)
        return train_depth_model(labels, negative_paths, read, settings, boxes_path)

    negatives = [row for row in labels if row.label == NEGATIVE_LABEL]
    negatives += [Label(path, NEGATIVE_LABEL) for path in negative_paths]
    tracks = track_recordings([*labels, *negatives], read, settings.select_stage(0, 0.6))
    labels = _find_spans(labels, tracks, read, is_prompted)
    gestures = group_by_source(row for row in labels if row.label != NEGATIVE_LABEL)
    takes = [
        TrackedTarget(target, select_performer(tracks[source], target))
        for source, rows in gestures.items()
        for target in group_targets(rows)
    ]
    negative_segments = [
        segment
        for source, rows in group_by_source(negatives).items()
        for segment in cut_negatives(tracks[source], rows, gestures.get(source, []))
    ]
    depth_labels = find_depth_labels(takes, negative_segments) if method == "auto" else {}
    for label, reason in sorted(depth_labels.items()):
        settings.notify(f"{label!r} gets a depth template, because {reason}")

    # The labels of each method are negatives for the other.
    models = []
    if keypoint_takes := [take for take in takes if take.target.label not in depth_labels]:
        negative_segments += [
            cut_take(track, target)
            for target, track in takes
            if track and target.label in depth_labels
        ]
        stage = settings.select_stage(0.6, 1)
        models.append(_train_keypoints(keypoint_takes, negative_segments, stage))
        templates = models[0].meta["templates"]
        poses = [repr(template["label"]) for template in templates if template["type"] == "pose"]
        if poses and method == "auto":
            settings.notify(
                f"body keypoints describe {', '.join(poses)}; "
                "if the fingers or an object matter, pass --method depth"
            )
    if depth_labels:
        rows = [
            row if row.label in depth_labels else replace(row, label=NEGATIVE_LABEL)
            for row in labels
        ]
        models.append(train_depth_model(rows, negative_paths, read, settings, boxes_path))
    return combine_models(models)


def _train_keypoints(
    takes: list[TrackedTarget], negatives: list[TrackSegment], settings: TrainingSettings
) -> Model:
    segments = [cut_take(track, target) for target, track in takes if track]
    if missing := {take.target.label for take in takes} - {take.label for take in segments}:
        raise InsufficientDataError(
            f"no body was found in any take of {', '.join(map(repr, sorted(missing)))}; record it "
            "with the head and shoulders in view, or pass --method depth"
        )
    settings.notify_all(
        [
            f"{describe_span(target.rows[0])}: no body was found, so the take is skipped"
            for target, track in takes
            if not track
        ]
    )
    return train_keypoint_model(
        segments,
        negatives,
        flip=settings.flip,
        seed=settings.seed,
        progress=settings.progress,
        notify=settings.notify,
    )


def _unify_paths(
    labels: list[Label], negative_paths: Sequence[Path]
) -> tuple[list[Label], list[Path]]:
    """Give each file one path, or its labelled frames could become negatives under another."""
    paths: dict[object, Path] = {}

    def unify(path: Path) -> Path:
        status = path.stat()
        identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        return paths.setdefault(identity, path)

    labels = [replace(row, source=unify(row.source)) for row in labels]
    return labels, list(dict.fromkeys(map(unify, negative_paths)))


def _find_spans(
    labels: list[Label], tracks: Mapping[Path, list[Track]], read: FrameReader, is_prompted: bool
) -> list[Label]:
    """Replace each row that holds more than its gesture by the spans that are found in it."""
    searched = [
        row
        for row in labels
        if row.label != NEGATIVE_LABEL and not row.box and (is_prompted or row.first is None)
    ]
    activities: dict[Label, Activity | None] = {}
    for row in searched:
        target = Target([row], *get_frame_span(row))
        if track := select_performer(tracks.get(row.source, []), target):
            activities[row] = measure_body_activity(*track.select_span(*get_frame_span(row))[:4])
    remaining = [row for row in searched if not activities.get(row)]
    for source, rows in group_by_source(remaining).items():
        for row, frames in group_frames(sample_frames(read(source), rows), rows):
            activities[row] = measure_depth_activity(frames)
    narrowed = narrow_rows(
        {row: find_occurrences(activity) for row, activity in activities.items() if activity},
        only_longest=is_prompted,
    )
    return [found for row in labels for found in narrowed.get(row, [row])]
