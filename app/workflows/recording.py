"""The logic of `depthsign record`."""

import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from depthsign import options
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream.frame_iterator import iterate_live_frames
from depthsign.stream.recording.recorder import Recorder, RecorderOutput, StorageOptions
from depthsign.stream.signals import handle_stop_signals
from depthsign.stream.source import is_live_source
from depthsign.stream.supervisor import Supervisor
from depthsign.workflows.live import run_on_console


def record_source(path: Path, source: str, seconds: float | None, values: Mapping[str, Any]) -> int:
    """Record a camera, or convert a recording.

    Args:
        path: The `.mcap` file, or the directory for segments.
        source: A camera name or a recording's path.
        seconds: The maximum duration; None for no limit.
        values: The command's other options.

    Returns:
        The number of frames written.
    """
    storage = StorageOptions(**options.storage.select_values(values))
    duration_s, source_options = seconds or math.inf, options.select_source_options(values)
    if is_live_source(source):
        supervisor = Supervisor([source], models=[], **source_options)
        output = _TimedRecorderOutput(path, storage, supervisor, duration_s)
        supervisor.outputs.append(output)
        run_on_console(supervisor)
        return output.recorders[0].frame_count

    # A conversion is unpaced, except for a loop, which would fill the disk in seconds.
    source_options.setdefault("unpaced", not source_options.get("loop"))
    frames = iterate_live_frames(source, **source_options)
    with closing(Recorder(path, storage, [source])) as recorder, handle_stop_signals() as stopped:
        try:
            for frame in frames:
                if frame.time >= duration_s or stopped():
                    break
                recorder.write(frame)
        except InputError as error:
            if not recorder.frame_count:
                raise
            raise InputError(
                f"{error} ({path} has the first {recorder.frame_count} frames)"
            ) from error
    return recorder.frame_count


class _TimedRecorderOutput(RecorderOutput):
    """Stops the supervisor when the duration is reached or the recorder fails."""

    def __init__(
        self, path: Path, storage: StorageOptions, supervisor: Supervisor, duration_s: float
    ) -> None:
        super().__init__(path, storage, supervisor.sources, supervisor.post_notice, supervisor.stop)
        self._supervisor, self._duration_s = supervisor, duration_s

    def on_frame(self, camera: int, frame: Frame) -> None:
        if frame.time < self._duration_s:
            super().on_frame(camera, frame)
        else:
            self._supervisor.stop()
