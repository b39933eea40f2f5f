"""Chooses for each label between keypoints and a depth template.

Keypoints generalize better and train in seconds, so they are used unless they cannot describe the
gesture. A depth template describes one still image, so a movement always uses keypoints.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from depthsign.detect.depth.scan import Array
from depthsign.detect.gestures.coordinates import ELBOWS, HANDS, NECK, PELVIS, SHOULDERS
from depthsign.training.gestures.segments import TrackSegment
from depthsign.training.gestures.takes import Take, is_pose_label
from depthsign.training.labels.targets import Target
from depthsign.training.recordings.activity import measure_body_activity
from depthsign.training.recordings.spans import find_runs
from depthsign.training.recordings.tracks import Track, cut_take, select_context

_SAME_POSE_M = 0.08
"""Two poses have the same keypoints if each elbow and hand is this close."""
_MIN_NEGATIVE_HOLD_S = 1.0
_MIN_TAKE_S = 0.2
_MIN_BOX_FRACTION = 0.75
"""A box whose longer side is under this fraction of the shoulder width is around the hands."""
_MIN_HELD_AREA_M2 = 0.015


class TrackedTarget(NamedTuple):
    """A labelled gesture, and the whole track of its performer if there is one."""

    target: Target
    track: Track | None


def find_depth_labels(
    takes: Sequence[TrackedTarget], negatives: Sequence[TrackSegment]
) -> dict[str, str]:
    """Find the labels that keypoints cannot describe.

    Args:
        takes: The takes of every label.
        negatives: Everyone's motion in the negative spans.

    Returns:
        For each such label, the reason as a phrase.
    """
    reasons, poses = {}, {}
    for label in dict.fromkeys(take.target.label for take in takes):
        label_takes = [take for take in takes if take.target.label == label]
        tracked = [(target, track) for target, track in label_takes if track]
        spans = [track.select_span(target.first, target.last) for target, track in tracked]
        if 2 * len(tracked) <= len(label_takes):
            reasons[label] = f"a body was found in {len(tracked)} of {len(label_takes)} takes"
        elif is_pose_label([Take(cut_take(track, target)) for target, track in tracked]):
            poses[label] = [np.median(_centre_points(span.level_points), axis=0) for span in spans]
            found = [_find_pose_reason(*take) for take in tracked]
            if 2 * found.count(None) < len(found):
                reasons[label] = max(filter(None, found), key=found.count)
    for label in poses.keys() - reasons.keys():
        for other, other_poses in poses.items():
            is_same = _compute_distances_m(np.array(other_poses), poses[label]) < _SAME_POSE_M
            if other != label and is_same.mean() >= 0.5:
                reasons[label] = f"its keypoints are the same as those of {other!r}"
        if any(_holds_pose(segment, poses[label]) for segment in negatives):
            reasons[label] = "the negatives hold the same keypoints"
    return reasons


def _find_pose_reason(target: Target, track: Track) -> str | None:
    """Return why keypoints cannot describe one take of a held pose, if they cannot."""
    span = track.select_span(target.first, target.last)
    row, points = target.rows[0], np.median(span.level_points, axis=0)
    if row.shape not in ("", row.label):
        return "its rows name shapes"
    if np.median(span.held_areas_m2) > _MIN_HELD_AREA_M2:
        return "the hands hold an object"
    if box := target.get_box(span.numbers[0]):
        if np.ptp(span.times) < _MIN_TAKE_S:
            return "its boxes mark single frames"
        pixels_per_metre = np.median(span.focals) / points[NECK, 2]
        shoulder_width_m = np.linalg.norm(np.subtract(*points[SHOULDERS]))
        if max(box[2:]) / pixels_per_metre < _MIN_BOX_FRACTION * shoulder_width_m:
            return "its boxes are the size of the hands"
    context = select_context(track, span)
    has_hands_down = (points[HANDS, 1] > points[PELVIS, 1]).all()
    if has_hands_down and not measure_body_activity(*context[:4]):
        return "the body stays at rest"
    return None


def _centre_points(level_points: Array) -> Array:
    return level_points - level_points[:, [NECK]]


def _compute_distances_m(points: Array, poses: Sequence[Array]) -> Array:
    """Return the (frames,) largest elbow or hand distance to the nearest of `poses`."""
    differences = (points[:, None] - np.array(poses))[:, :, ELBOWS + HANDS]
    return np.linalg.norm(differences, axis=3).max(axis=2).min(axis=1)


def _holds_pose(segment: TrackSegment, poses: Sequence[Array]) -> bool:
    is_same = _compute_distances_m(_centre_points(segment.level_points), poses) < _SAME_POSE_M
    return any(np.ptp(segment.times[run]) >= _MIN_NEGATIVE_HOLD_S for run in find_runs(is_same))
