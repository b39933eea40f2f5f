"""Finds and follows every person in a sequence of depth frames."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from depthsign.detect.body.camera import Array, Camera
from depthsign.detect.body.estimator import NECK, BodyEstimate, estimate_body
from depthsign.detect.body.finder import find_necks
from depthsign.detect.body.floor import Floor, FloorEstimator
from depthsign.detect.body.track import Track, TrackedBody
from depthsign.detect.detection import Position
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person
from depthsign.detect.tuning import DEFAULT_NEAR_M, Mount, Tuning

DEFAULT_FAR_M = 5.0
MAXIMUM_PERSON_COUNT = 12
SEARCH_PERIOD_S = 0.195
"""Between runs of the finder; just under a whole number of frames at common rates."""
HIDDEN_TIMEOUT_S = 3.0
"""A person who is hidden for longer gets a new id."""

_RETRY_S = 0.4
"""A lost track is looked for in every frame for this long; then only the finder recovers it."""
_START_PRESENCE, _KEEP_PRESENCE, _EMPTY_PRESENCE = 0.9, 0.3, 0.05
_MINIMUM_MEAN_PRESENCE = 0.55
_MAXIMUM_JUMP_M = 0.45
_RECENTRE_M = 0.12
"""The network runs again if the neck is this far from the window's origin."""
_SAME_PERSON_M, _SAME_PROPOSAL_M, _SAME_HINT_M = 0.24, 0.33, 0.5
_MAXIMUM_REJECTION_COUNT = 3
"""Bounds the time that one frame spends on false proposals."""
_RANGE_HYSTERESIS_M = 0.15
_LEVEL_SCORE_MARGIN = 0.25
"""A fitted floor is rejected if a body's mean keypoint score is this much higher without it."""
_LEVEL_DOWN = np.array([0.0, 1.0, 0.0])


class Tracker:
    """Tracks up to 12 people, the nearest first, in the frames of one source.

    Args:
        mount: The camera's (height in metres, downward pitch in degrees), or "auto" to estimate
            the floor.
        near: People whose neck is nearer than this many metres are ignored.
        far: So are those farther than this. The networks are trained up to 4.5 m.

    All three are attributes that may be changed between frames.
    """

    def __init__(
        self, mount: Mount = "auto", near: float = DEFAULT_NEAR_M, far: float = DEFAULT_FAR_M
    ) -> None:
        Tuning(mount=mount, near=near, far=far)  # validates them
        self.mount, self.near, self.far = mount, near, far
        self.floor: Floor | None = None
        self._ids = itertools.count(1)
        self._tracks: list[Track] = []
        self._empty_necks: list[Array] = []  # not tried again until the next periodic search
        self._floor_estimator = FloorEstimator()
        self._view: tuple[object, ...] = ()
        self._time_s = self._search_s = -math.inf

    def update(self, frame: Frame) -> list[Person]:
        """Process the next frame.

        Args:
            frame: A depth frame. Tracking starts afresh if its source or orientation differs from
                the previous frame's, or if its time is earlier.

        Returns:
            The people in view, by id. A hidden person is left out, and keeps their id for 3 s.
        """
        return [body.person for body in self.update_bodies(frame)]

    def update_bodies(
        self, frame: Frame, hints: Sequence[Position] = (), search: bool = True
    ) -> list[TrackedBody]:
        """Process the next frame, as `update` does, and return each person's full result.

        Args:
            frame: A depth frame.
            hints: Camera-frame positions, each within about 0.25 m of a possible neck.
            search: Whether to look for everyone. If False, new people are found only at `hints`,
                and a track without a hint is updated, and returned, only five times a second.

        Returns:
            The bodies that were measured in this frame, by id.
        """
        if not isinstance(frame, Frame):
            raise InputError(f"frame must be a depthsign.Frame, got {type(frame).__name__}")
        is_due = self._advance_time(frame)
        if not (search or len(hints) or (is_due and self._tracks)):
            return []
        camera, time_s = Camera.from_frame(frame), frame.time
        if self.mount == "auto":
            self._floor_estimator.add_depth(frame.depth, camera, time_s)
        self._update_floor(frame)
        hinted_necks = np.reshape(hints, (-1, 3)) * (-1 if frame.mirrored else 1, 1, 1)
        selected = [
            track
            for track in self._tracks
            if (track.is_visible or time_s - track.last_seen_s <= _RETRY_S)
            and (
                search or is_due or _is_near(track.predict_neck(time_s), hinted_necks, _SAME_HINT_M)
            )
        ]
        visible_count = sum(track.is_visible for track in selected)
        found = self._follow_tracks(selected, frame, camera)
        self._tracks = [
            t for t in self._tracks if t.is_visible or time_s - t.last_seen_s <= HIDDEN_TIMEOUT_S
        ]
        if search and (is_due or len(found) < visible_count):
            necks, logits = find_necks(frame.depth, camera)
            self._start_tracks(necks[np.argsort(-logits)], found, frame, camera, is_hinted=False)
        self._start_tracks(hinted_necks, found, frame, camera, is_hinted=True)
        found.sort(key=lambda track: track.neck[2])
        for track in found[MAXIMUM_PERSON_COUNT:]:
            self._tracks.remove(track)
        found = sorted(found[:MAXIMUM_PERSON_COUNT], key=lambda track: track.id)
        if self.mount == "auto":
            self._floor_estimator.add_bodies([track.estimate for track in found], camera, time_s)
        return [track.build_body(camera, frame.depth.shape, self.floor) for track in found]

    def _advance_time(self, frame: Frame) -> bool:
        """Start afresh if necessary, and return whether the periodic search is due."""
        view = frame.source, frame.depth.shape, frame.rotation, frame.mirrored
        if view != self._view:
            self._floor_estimator = FloorEstimator()
        if view != self._view or frame.time < self._time_s:
            self._tracks, self._search_s = [], -math.inf
        is_due = frame.time == self._time_s or frame.time - self._search_s >= SEARCH_PERIOD_S
        self._view, self._time_s = view, frame.time
        if is_due:
            self._search_s, self._empty_necks = frame.time, []
        return is_due

    def _update_floor(self, frame: Frame) -> None:
        if isinstance(self.mount, str):
            self.floor = self._floor_estimator.floor
        else:
            self.floor = Floor.from_mount(*self.mount, frame.mirrored)

    def _estimate_at(
        self, neck: Array, frame: Frame, camera: Camera, previous: BodyEstimate | None = None
    ) -> BodyEstimate:
        down = self.floor.down if self.floor else _LEVEL_DOWN
        estimate = _estimate_centred(frame.depth, camera, neck, down, previous)
        if self.mount == "auto" and self._floor_estimator.needs_verification:
            # A wrong floor distorts the window, which lowers the keypoint scores.
            required_score = estimate.scores.mean() + _LEVEL_SCORE_MARGIN
            if required_score < 1:
                level = _estimate_centred(frame.depth, camera, neck, _LEVEL_DOWN, previous)
                if level.presence > _START_PRESENCE and level.scores.mean() > required_score:
                    self._floor_estimator.reject_plane(camera)
                    self._update_floor(frame)
                    return level
        return estimate

    def _follow_tracks(self, tracks: list[Track], frame: Frame, camera: Camera) -> list[Track]:
        """Continue each track from its predicted neck, and return those that were found."""
        candidates = []
        for track in tracks:
            neck = track.predict_neck(frame.time)
            estimate = self._estimate_at(neck, frame, camera, track.estimate)
            jump_m = math.dist(estimate.points[NECK], neck)
            is_trusted = track.is_visible and track.mean_presence > _MINIMUM_MEAN_PRESENCE
            if (
                estimate.presence > (_KEEP_PRESENCE if is_trusted else _START_PRESENCE)
                and jump_m < _MAXIMUM_JUMP_M
                and self._is_in_range(estimate.points[NECK], _RANGE_HYSTERESIS_M)
            ):
                candidates.append((jump_m + (not track.is_visible), track.id, track, estimate))
            track.is_visible = False
        found: list[Track] = []
        for _, _, track, estimate in sorted(candidates):  # of two on one body, the nearer stays
            if not _is_near(estimate.points[NECK], [t.neck for t in found], _SAME_PERSON_M):
                track.add_estimate(estimate, frame.time)
                found.append(track)
        return found

    def _start_tracks(
        self, necks: Array, found: list[Track], frame: Frame, camera: Camera, is_hinted: bool
    ) -> None:
        """Verify proposed necks, and append each new or recovered track to `found`."""
        estimates: list[BodyEstimate] = []
        taken, rejection_count = [track.neck for track in found], 0
        for neck in necks:
            is_full = sum(other[2] < neck[2] for other in taken) >= MAXIMUM_PERSON_COUNT
            if is_full or not self._is_in_range(neck, 0.3):
                continue
            if _is_near(neck, taken, _SAME_HINT_M if is_hinted else _SAME_PROPOSAL_M):
                continue
            if _is_near(neck, self._empty_necks, _RECENTRE_M):
                continue
            estimate = self._estimate_at(neck, frame, camera)
            if estimate.presence < _EMPTY_PRESENCE:
                self._empty_necks.append(neck)
            if (
                estimate.presence > _START_PRESENCE
                and self._is_in_range(estimate.points[NECK], 0)
                and not _is_near(estimate.points[NECK], taken, _SAME_PROPOSAL_M)
            ):
                estimates.append(estimate)
                taken.append(estimate.points[NECK])
            elif (rejection_count := rejection_count + 1) == _MAXIMUM_REJECTION_COUNT:
                break
        found += self._assign_tracks(estimates, found, frame.time)

    def _assign_tracks(
        self, estimates: list[BodyEstimate], found: list[Track], time_s: float
    ) -> list[Track]:
        """Give each new body the best-matching track that was not found, or else a new one."""
        costs = sorted(
            (track.compute_match_cost(estimate, time_s), index, track.id, track)
            for index, estimate in enumerate(estimates)
            for track in self._tracks
            if track not in found
        )
        assigned: dict[int, Track] = {}
        for cost, index, _, track in costs:
            if cost < math.inf and index not in assigned and track not in assigned.values():
                track.add_estimate(estimates[index], time_s)
                assigned[index] = track
        for index, estimate in enumerate(estimates):
            if index not in assigned:
                assigned[index] = Track(next(self._ids), estimate, time_s)
                self._tracks.append(assigned[index])
        return list(assigned.values())

    def _is_in_range(self, neck: Array, margin_m: float) -> bool:
        return max(self.near - margin_m, 0.2) <= neck[2] <= self.far + margin_m


def _estimate_centred(
    depth_mm: Array, camera: Camera, neck: Array, down: Array, previous: BodyEstimate | None
) -> BodyEstimate:
    estimate = estimate_body(depth_mm, camera, neck, down, previous)
    if estimate.presence > _EMPTY_PRESENCE and math.dist(estimate.points[NECK], neck) > _RECENTRE_M:
        return estimate_body(depth_mm, camera, estimate.points[NECK], down, previous)
    return estimate


def _is_near(point: Array, others: Sequence[Array] | Array, distance_m: float) -> bool:
    return any(math.dist(point, other) < distance_m for other in others)
