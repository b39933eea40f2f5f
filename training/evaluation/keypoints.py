"""Scores tracked keypoints against a reference. docs/evaluating.md defines the metrics."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.body.tracker import Tracker
from depthsign.detect.errors import InputError
from depthsign.detect.person import KEYPOINT_INDEX, KEYPOINT_NAMES, Person
from depthsign.stream.readers import find_recordings, read
from depthsign.training.evaluation.keypoint_reference import (
    ReferencePerson,
    read_keypoint_reference,
)
from depthsign.training.evaluation.tables import (
    MetricSpecs,
    Report,
    Table,
    build_metric_table,
    format_metric,
)
from depthsign.training.figures import Metrics, compute_median, compute_ratio

DEFAULT_TOLERANCE_M = 0.15
MAX_MATCH_DISTANCE_M = 0.5
"""The limit on the median keypoint distance between a reference person and a tracked one."""
PERSON_METRICS: MetricSpecs = {
    "labelled": ("labelled", "d", "people in the reference, counted in each frame"),
    "found": ("found", "d", f"with a tracked person within {MAX_MATCH_DISTANCE_M:g} m"),
    "missed": ("missed", "d", "without one; all their keypoints count as wrong"),
    "extra": ("extra", "d", "other tracked people, in reference frames or negatives"),
    "id_switches": ("id switches", "d", "changes of a reference person's tracked id"),
}


class KeypointEvaluation(Report):
    """Accumulates keypoint errors and person counts over recordings."""

    def __init__(self, tolerance_m: float = DEFAULT_TOLERANCE_M) -> None:
        """Start with no frames. A keypoint within `tolerance_m` of its reference is correct."""
        if not tolerance_m > 0:
            raise InputError(f"tolerance_m must be above 0, got {tolerance_m}")
        self.tolerance_m = tolerance_m
        self._counts: Counter[str] = Counter()
        self._errors_m: list[NDArray[np.float32]] = []
        """Shape (17,) for each reference person: NaN without a reference, infinite if missed."""

    def add_recording(
        self, frames: Iterable[tuple[Sequence[ReferencePerson], Sequence[Person]]]
    ) -> None:
        """Score one recording.

        Args:
            frames: (reference people, tracked people) for each scored frame, in order.
        """
        tracked_ids: dict[int | str, int] = {}
        for reference, people in frames:
            matches = _match_people(reference, people)
            self._counts.update(
                labelled=len(reference),
                found=len(matches),
                missed=len(reference) - len(matches),
                extra=len(people) - len(matches),
            )
            for index, (reference_id, _, is_scored) in enumerate(reference):
                person, errors_m = matches.get(index, (None, np.inf))
                self._errors_m.append(np.where(is_scored, errors_m, np.nan))
                if person and reference_id is not None:
                    previous_id = tracked_ids.get(reference_id, person.id)
                    self._counts["id_switches"] += previous_id != person.id
                    tracked_ids[reference_id] = person.id

    def get_person_metrics(self) -> Metrics:
        """Return the counts of `PERSON_METRICS`."""
        return {key: self._counts[key] for key in PERSON_METRICS}

    def compute_keypoint_metrics(self, name: str | None = None) -> Metrics:
        """Compute the accuracy of one keypoint, or of all.

        Args:
            name: One of `KEYPOINT_NAMES`, or None for all.

        Returns:
            `count` of reference points, `accuracy` (the fraction within the tolerance), and
            `median_error_m` over the people who were found.
        """
        errors_m = np.array(self._errors_m).reshape(-1, len(KEYPOINT_NAMES))
        errors_m = errors_m[:, KEYPOINT_INDEX[name]] if name else errors_m
        count = int((~np.isnan(errors_m)).sum())
        return {
            "count": count,
            "accuracy": compute_ratio(int((errors_m <= self.tolerance_m).sum()), count),
            "median_error_m": compute_median(errors_m[np.isfinite(errors_m)].tolist()),
        }

    def build_sections(self) -> list[Table | str]:
        """Return the table of people, and the table of keypoints that have a reference."""
        specs = {"count": "d", "accuracy": ".3f", "median_error_m": ".3f"}
        rows = [
            (name or "all", [format_metric(metrics[key], spec) for key, spec in specs.items()], "")
            for name in (None, *KEYPOINT_NAMES)
            if (metrics := self.compute_keypoint_metrics(name))["count"]
        ]
        return [
            build_metric_table("People", PERSON_METRICS, [("all", self.get_person_metrics())]),
            Table(
                "Keypoints", ["count", f"within {self.tolerance_m:g} m", "median error, m"], rows
            ),
        ]

    def __repr__(self) -> str:
        accuracy = format_metric(self.compute_keypoint_metrics()["accuracy"], ".3f")
        return f"<KeypointEvaluation: accuracy={accuracy} within {self.tolerance_m:g} m>"


def evaluate_keypoints(
    reference_path: str | os.PathLike[str],
    negatives: Sequence[str | Path] = (),
    *,
    tolerance_m: float = DEFAULT_TOLERANCE_M,
    tracker_options: Mapping[str, Any] | None = None,
    read_options: Mapping[str, Any] | None = None,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> KeypointEvaluation:
    """Track the people in each recording of a reference, and compare their keypoints.

    Args:
        reference_path: JSON Lines as `depthsign track` prints them. Frames without a line are
            tracked but not scored.
        negatives: Recordings, or directories of them, that contain no person.
        tolerance_m: The maximum error of a correct keypoint, in metres.
        tracker_options: The keyword arguments of `Tracker`.
        read_options: The keyword arguments of `read`.
        progress: Called with a stage name and the completed fraction.

    Returns:
        The metrics.

    Raises:
        InputError: The reference is invalid, or names a frame that its recording lacks.
    """
    evaluation = KeypointEvaluation(tolerance_m)
    reference = read_keypoint_reference(Path(reference_path))
    read_options = read_options or {}
    for path in find_recordings(negatives, read_options.get("topic")):
        reference.setdefault(Path(path).resolve(), {})

    def track_people(source: Path) -> Iterable[tuple[list[ReferencePerson], list[Person]]]:
        tracker, expected, index = Tracker(**tracker_options or {}), reference[source], -1
        for index, frame in enumerate(read(source, **read_options)):
            people = tracker.update(frame)
            if index in expected or not expected:
                yield expected.get(index, []), people
        if max(expected, default=0) > index:
            raise InputError(
                f"{reference_path}: frame {max(expected)} is past the end of {source}, which has "
                f"{index + 1} frames; frames count from 0"
            )

    for count, source in enumerate(reference, 1):
        evaluation.add_recording(track_people(source))
        progress("evaluating", count / len(reference))
    return evaluation


def _match_people(
    reference: Sequence[ReferencePerson], people: Sequence[Person]
) -> dict[int, tuple[Person, NDArray[np.float32]]]:
    """Return the tracked person and the (17,) errors in metres, by index into `reference`."""
    from scipy.optimize import linear_sum_assignment

    if not reference or not people:
        return {}
    tracked = np.array([[p.keypoints[name][:3] for name in KEYPOINT_NAMES] for p in people])
    errors_m = np.linalg.norm(np.array([r.points for r in reference])[:, None] - tracked, axis=-1)
    distances_m = np.ma.median(np.ma.masked_invalid(errors_m), axis=-1).filled(np.inf)
    # Clipping keeps a distant pair from displacing a close one.
    pairs = linear_sum_assignment(np.minimum(distances_m, MAX_MATCH_DISTANCE_M))
    return {
        int(row): (people[column], errors_m[row, column])
        for row, column in zip(*pairs, strict=True)
        if distances_m[row, column] <= MAX_MATCH_DISTANCE_M
    }
