"""Turns the detections of successive frames into start, update and end events."""

import itertools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.aggregation.clock import FrameClock
from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area, find_grid_cell, validate_area
from depthsign.detect.aggregation.group import DetectionGroup
from depthsign.detect.aggregation.occlusion import compute_occluded_fraction, sample_depth_grid
from depthsign.detect.detection import Detection, Event, EventType
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame

DEFAULT_RELEASE_S = 0.3
MAX_MATCH_DISTANCE = 1.05
"""A detection joins a group that is within this many box widths."""
MAX_UNOBSERVED_S = 2.0
"""An event outlasts an occlusion, or a gap in the frames' time, of up to this length."""
TIME_TOLERANCE_S = 0.005


class Aggregator:
    """Produces the events of one source. All times come from the frames.

    Time during which a gesture is occluded, or no frame shows it, does not count as missing. The
    arguments are also attributes, and may be changed between frames.

    Args:
        hold: Seconds that a gesture is detected before it starts. None uses the model's value.
        release: Seconds that it is missing before it ends.
        area: Normalized bounds (x, y, width, height) of the 3x3 grid.
    """

    def __init__(
        self,
        hold: float | None = None,
        release: float = DEFAULT_RELEASE_S,
        area: Area = FULL_IMAGE_AREA,
    ) -> None:
        for name, seconds in (("hold", hold or 0), ("release", release)):
            if not seconds >= 0:
                raise InputError(f"{name} must be 0 or more seconds, got {seconds}")
        self.hold, self.release, self.area = hold, release, validate_area(area)
        self._groups: list[DetectionGroup] = []
        self._event_ids = itertools.count(1)
        self._clock = FrameClock()

    def update(
        self,
        detections: Iterable[Detection],
        frame: Frame,
        depth_grid: NDArray[np.uint16] | None = None,
    ) -> list[Event]:
        """Process the next frame. A repeated or out-of-order frame is ignored.

        Args:
            detections: What `Detector.detect` returned for `frame`.
            frame: The frame, which must have a time.
            depth_grid: `sample_depth_grid` of the frame, if `frame` lacks its pixels.

        Returns:
            The events of this frame.
        """
        if not self._clock.accept_frame(frame):
            return []
        is_outage = self._clock.interval_s > MAX_UNOBSERVED_S + TIME_TOLERANCE_S
        events = self._end_groups(self._groups, frame.time) if is_outage else []
        steady_time_s = self._clock.convert_time(frame.time)
        self._assign_detections(list(detections), steady_time_s)
        for group in self._groups:
            if group.last_detected_s != steady_time_s:
                continue
            hold_s = group.fused.hold_s if self.hold is None else self.hold
            if group.event_id is not None:
                events.append(self._create_event("update", group, frame.time))
            elif group.held_s >= hold_s - TIME_TOLERANCE_S:
                group.event_id = next(self._event_ids)
                events.append(self._create_event("start", group, frame.time))
        for group in self._groups:
            if group.event_id is not None:
                depth_grid = sample_depth_grid(frame) if depth_grid is None else depth_grid
                fraction = compute_occluded_fraction(group.fused, depth_grid, frame.depth.shape)
                group.update_occlusion(fraction, steady_time_s, self._clock.step_s)
        return events + self.advance(frame.time)

    def advance(self, time: float) -> list[Event]:
        """Let time pass without a frame, as when a camera has stalled.

        Args:
            time: The current time in seconds, on the frames' clock.

        Returns:
            The `end` of each gesture that has been missing for too long.
        """
        steady_time_s = self._clock.convert_time(time)

        def is_expired(group: DetectionGroup) -> bool:
            release_s = self.release if group.fused.release_s is None else group.fused.release_s
            timeout_s = release_s + min(group.occluded_s, MAX_UNOBSERVED_S)
            return steady_time_s - group.last_detected_s > timeout_s + TIME_TOLERANCE_S

        return self._end_groups(list(filter(is_expired, self._groups)), time)

    def close(self) -> list[Event]:
        """Finish the source. The next frame may have any time.

        Returns:
            The `end` of every open event.
        """
        events = self._end_groups(self._groups, frame.time) if (frame := self._clock.frame) else []
        self._clock = FrameClock()
        return events

    def _assign_detections(self, detections: list[Detection], time_s: float) -> None:
        """Match detections to groups one to one, nearest pair first, and start new groups."""
        pairs = sorted(
            (distance, group_index, detection_index)
            for group_index, group in enumerate(self._groups)
            for detection_index, detection in enumerate(detections)
            if (distance := group.compute_distance(detection, time_s)) <= MAX_MATCH_DISTANCE
        )
        unmatched_groups, unmatched = dict(enumerate(self._groups)), dict(enumerate(detections))
        step_s = self._clock.step_s
        for _, group_index, detection_index in pairs:
            if group_index in unmatched_groups and detection_index in unmatched:
                group = unmatched_groups.pop(group_index)
                group.add_detection(unmatched.pop(detection_index), time_s)
                group.held_s += step_s
        for group in unmatched_groups.values():
            group.held_s = max(group.held_s - step_s, -step_s)
        self._groups += [DetectionGroup(detection, time_s) for detection in unmatched.values()]

    def _end_groups(self, groups: list[DetectionGroup], time_s: float) -> list[Event]:
        self._groups = [group for group in self._groups if group not in groups]
        return [self._create_event("end", group, time_s) for group in groups if group.event_id]

    def _create_event(self, event_type: EventType, group: DetectionGroup, time_s: float) -> Event:
        frame, fused = self._clock.frame, group.fused
        assert frame is not None and group.event_id is not None
        x, y, width, height = fused.box
        row_count, column_count = frame.depth.shape
        centre = (x + width / 2) / column_count, (y + height / 2) / row_count
        return Event(
            source=frame.source,
            event=event_type,
            id=group.event_id,
            label=fused.label,
            shape=fused.shape,
            frame=self._clock.frame_number,
            time=time_s,
            box=fused.box,
            centre=centre,
            position=fused.position,
            cell=find_grid_cell(centre, self.area),
            score=fused.score,
            stamp_ns=frame.stamp_ns,
            person=group.person,
            world=fused.world,
            hand=fused.hand,
            pointer=fused.pointer,
            pressed=fused.pressed,
            keypoints=fused.keypoints,
        )
