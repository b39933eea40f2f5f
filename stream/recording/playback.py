"""Real-time playback of a recording, with frame numbers and times that always increase."""

import time
from collections.abc import Callable, Iterator

from depthsign.detect.frame import Frame
from depthsign.stream.source import Source

NOMINAL_STEP_S = 1 / 30
MAX_LAG_S = 0.1
"""Playback that is further behind resumes from the present, instead of catching up."""
GAP_LIMITS_S = (1.0, 10.0)
"""A step between frames is a gap if it is ten times the step before, clipped to these limits."""


class Timeline:
    """Joins segments of frames, each with its own numbers and clock, into one that starts at 0.

    Args:
        last_number: The number of the frame to continue after.
        last_time: The time of that frame in seconds; None to start at 0.
    """

    def __init__(self, last_number: int = -1, last_time: float | None = None) -> None:
        self._number, self._time = last_number, last_time
        self._step_s = NOMINAL_STEP_S
        self._offset_s = 0.0
        self._segment_time: float | None = None

    def start_segment(self) -> None:
        """Start a new segment at the next frame. A time that does not increase also starts one."""
        self._segment_time = None

    def append_frame(self, frame: Frame, name: str, gap_s: float | None = None) -> Frame:
        """Place a frame on the timeline.

        Args:
            frame: With its segment's own time.
            name: The source name for the result.
            gap_s: The seconds before a new segment. The default is the last frame interval.

        Returns:
            The frame with the timeline's number and time.
        """
        if self._segment_time is None or frame.time <= self._segment_time:
            start_s = 0.0 if self._time is None else self._time + (gap_s or self._step_s)
            self._offset_s = start_s - frame.time
        else:
            self._step_s = frame.time - self._segment_time
        self._segment_time = frame.time
        self._number, self._time = self._number + 1, frame.time + self._offset_s
        return frame.replace(number=self._number, time=self._time, source=name)


class PlaybackClock:
    """Schedules a recording's frames in real time, skipping gaps such as those between files.

    Args:
        phase: From 0 to 1, as a fraction of a frame interval. Recordings that play together use
            different phases, so that their scans do not compete for the CPU at the same moment.
    """

    def __init__(self, phase: float = 0.0) -> None:
        self._phase_s = phase * NOMINAL_STEP_S
        self._origin_s: float | None = None
        self._last_time: float | None = None
        self._step_s = NOMINAL_STEP_S

    def compute_delay_s(self, frame: Frame) -> float:
        """Return the seconds until `frame` is due; negative if it is late. May be repeated."""
        if self._last_time is not None and (step_s := frame.time - self._last_time) > 0:
            if step_s > min(max(10 * self._step_s, GAP_LIMITS_S[0]), GAP_LIMITS_S[1]):
                self._origin_s = None
            self._step_s = step_s
        self._last_time, now_s = frame.time, time.perf_counter()
        if self._origin_s is None or now_s - (self._origin_s + frame.time) > MAX_LAG_S:
            self._origin_s = now_s - frame.time + (self._phase_s - now_s) % NOMINAL_STEP_S
        return self._origin_s + frame.time - now_s


def read_playback_frames(
    source: Source,
    after: tuple[int, float] | None = None,
    on_open: Callable[[], None] = lambda: None,
) -> Iterator[Frame]:
    """Read a recording once, or endlessly if `source.loop` is set.

    Args:
        source: The recording and its options.
        after: The number and time of the last frame delivered before a restart.
        on_open: Called each time before the recording is opened, which may be slow.

    Yields:
        The frames, unpaced.
    """
    from depthsign.stream.readers import read

    if not source.loop:
        on_open()
        frames = read(source.name, **source.get_read_options())
        yield from (frame for frame in frames if not after or frame.number > after[0])
        return
    timeline = Timeline(*after or ())
    while True:
        on_open()
        timeline.start_segment()
        for frame in read(source.name, **source.get_read_options()):
            shifted = timeline.append_frame(frame, source.name)
            if frame.stamp_ns is not None:
                shift_ns = round((shifted.time - frame.time) * 1e9)
                shifted = shifted.replace(stamp_ns=frame.stamp_ns + shift_ns)
            yield shifted
