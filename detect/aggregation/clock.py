"""A steady clock derived from frame times that may jump, repeat or be missing."""

from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame

MAX_STEP_S = 0.5
"""A longer interval between frames is a clock jump or an outage, and counts as a normal one."""
MAX_STALE_FRAMES = 10


class FrameClock:
    """Follows the frames of one source."""

    def __init__(self) -> None:
        self.frame: Frame | None = None
        """The last frame that was accepted."""
        self.frame_number = -1
        """Its number, or its index if it has none."""
        self.interval_s = 0.0
        """Its time minus that of the frame before."""
        self.step_s = 0.0
        """That interval on the steady clock."""
        self._offset_s = 0.0
        self._stale_count = 0

    def accept_frame(self, frame: Frame) -> bool:
        """Advance to the next frame.

        Args:
            frame: The source's next frame.

        Returns:
            False for a repeated or out-of-order frame, which does not advance the clock.

        Raises:
            InputError: The frames have no time, or their time has stopped.
        """
        if previous := self.frame:
            interval_s = frame.time - previous.time
            is_next = not frame.has_number or frame.number > previous.number
            if interval_s == 0 or (interval_s < 0 and not is_next):
                self._stale_count += 1
                if not frame.has_time or self._stale_count >= MAX_STALE_FRAMES:
                    raise InputError(
                        f"Frame.time must increase, got {frame.time:g} s after "
                        f"{previous.time:g} s; pass time= to Frame, and close() between sources"
                    )
                return False
            if 0 < interval_s <= MAX_STEP_S:
                self.step_s = interval_s
            else:
                self.step_s = min(abs(self.interval_s or interval_s), MAX_STEP_S)
                self._offset_s += interval_s - self.step_s
            self.interval_s = interval_s
        self.frame, self._stale_count = frame, 0
        self.frame_number = frame.number if frame.has_number else self.frame_number + 1
        return True

    def convert_time(self, time_s: float) -> float:
        """Convert a time on the source's clock to the steady clock, both in seconds."""
        return time_s - self._offset_s
