"""The base of the pages that are outputs of a supervisor: `--view` and `play`."""

import asyncio
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import cv2
from aiohttp import web

from depthsign.detect.detection import Detection, Event
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person
from depthsign.stream.output import Health, Output
from depthsign.stream.supervisor import Supervisor
from depthsign.web.live_pages.frame_history import FrameHistory
from depthsign.web.live_pages.live_page import LivePage
from depthsign.web.live_pages.presence import PresenceEstimator, find_exceeded_limit
from depthsign.web.live_pages.source_state import SourceState
from depthsign.web.server import PageName, read_index

PRESENCE_INTERVAL_S = 0.3
FRAME_TIMEOUT_S = 0.3


@dataclass
class _FrameMonitor:
    """The per-frame work for one source, which runs on its subscriber thread."""

    history: FrameHistory = field(default_factory=FrameHistory)
    presence: PresenceEstimator = field(default_factory=PresenceEstimator)
    distance_m: float | None = None
    last_received_s: float = -math.inf
    last_estimate_s: float = -math.inf

    def add_frame(self, frame: Frame) -> None:
        self.last_received_s = monotonic()
        self.history.add_frame(frame)
        if frame.time - self.last_estimate_s >= PRESENCE_INTERVAL_S:
            self.last_estimate_s = frame.time
            self.distance_m = self.presence.estimate_distance(frame)


class SupervisorPage(LivePage, Output):
    """Displays a supervisor's frames, people, events and health, and saves clips.

    Args:
        supervisor: The supervisor whose `outputs` will include this page.
        page: The page to serve.
        routes: The page's own API.
        port: As for `PageServer`.
    """

    requires_frames = requires_scans = requires_people = True

    def __init__(
        self,
        supervisor: Supervisor,
        page: PageName,
        routes: Iterable[web.RouteDef],
        port: int | None,
    ) -> None:
        self.supervisor = supervisor
        self._monitors = [_FrameMonitor() for _ in supervisor.sources]
        self._save_lock = asyncio.Lock()
        routes = [web.post("/api/save-clip", self._save_clip), *routes]
        super().__init__(page, routes, port, supervisor.sources, supervisor.shapes)
        self.server.announce_url()
        # OpenCV's workers spin after each call, for longer than the call itself takes.
        self._opencv_thread_count = cv2.getNumThreads()
        cv2.setNumThreads(1)

    def close(self) -> None:
        super().close()
        cv2.setNumThreads(self._opencv_thread_count)

    def build_state(self, source_index: int) -> dict[str, Any]:
        source, monitor = self.sources[source_index], self._monitors[source_index]
        near_m, far_m = self.get_distance_limits(source.frame)
        distance_m = min(
            (event.position[2] for event in source.open_events.values() if event.position),
            default=monitor.distance_m,
        )
        return {
            "outage": _describe_outage(source, monitor),
            "presence": {
                "distance_m": distance_m,
                "near": near_m,
                "far": far_m,
                "exceeded_limit": find_exceeded_limit(distance_m, near_m, far_m),
            },
        }

    def get_distance_limits(self, frame: Frame | None) -> tuple[float, float]:
        """Return the near and far limit, in metres, for a person seen by this frame's camera."""
        tuning = self.supervisor.settings.tuning
        return tuning.near, tuning.far

    def on_frame(self, camera: int, frame: Frame) -> None:
        self.sources[camera].frame = frame
        self._monitors[camera].add_frame(frame)

    def on_scan(self, camera: int, number: int, time: float, detections: list[Detection]) -> None:
        self.schedule_update(self.sources[camera].add_scan, time, detections)

    def on_people(self, camera: int, people: list[Person]) -> None:
        self.sources[camera].people = people

    def event(self, camera: int, event: Event) -> None:
        self.schedule_update(self.sources[camera].add_event, event)

    def on_health(self, sources: list[Health]) -> None:
        for source, health in zip(self.sources, sources, strict=True):
            source.health = health
        self.request_update()

    async def _save_clip(self, request: web.Request) -> web.Response:
        source_index = read_index(request, "source")
        if source_index >= len(self.sources):
            raise InputError(f"source must be below {len(self.sources)}, got {source_index}")
        history = self._monitors[source_index].history
        async with self._save_lock:
            path, duration_s = await asyncio.to_thread(history.save_clip, get_working_directory())
        text = f"Saved the last {duration_s:.0f} s as {path}"
        self.supervisor.post_notice(text)
        return web.Response(text=text)


def _describe_outage(source: SourceState, monitor: _FrameMonitor) -> tuple[str, str] | None:
    cause = source.health.message if source.health else ""
    if not source.frame:
        return "Waiting for the camera", cause
    if source.health and source.health.ok:
        return None
    is_receiving = monotonic() - monitor.last_received_s < FRAME_TIMEOUT_S
    return "Detection has paused" if is_receiving else "The camera is disconnected", cause


def get_working_directory() -> Path:
    """Return the working directory, or raise `InputError` if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise InputError(
            "cannot save, because the working directory has been deleted; "
            "restart depthsign in an existing directory"
        ) from error
