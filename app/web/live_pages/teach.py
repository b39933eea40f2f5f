"""The page of `teach --view`: record takes, review them, train, and try the new model."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web

from depthsign.detect.errors import InputError
from depthsign.detect.tuning import DEFAULT_MIN_SCORE
from depthsign.training.labels import Label, group_by_source
from depthsign.web.live_pages.live_page import LivePage
from depthsign.web.live_pages.take_previews import TakePreview, build_previews
from depthsign.web.live_pages.teaching_worker import TeachingWorker
from depthsign.web.server import make_json_response, read_index

MAX_TAKE_COUNT = 30


class TeachPage(LivePage):
    """Serves the `teach --view` page.

    Args:
        worker: The page starts and closes it.
        take_count: The initial value of the page's take count.
        port: As for `PageServer`.
    """

    def __init__(self, worker: TeachingWorker, take_count: int, port: int | None = None) -> None:
        self._worker, self._default_take_count = worker, take_count
        self._previews: dict[Label, TakePreview] = {}
        """It only grows, so that a take's index here is its id."""
        self._preview_lock = asyncio.Lock()
        routes = [
            web.get("/api/takes", self._get_take_ids),
            web.get("/api/take", self._get_take),
            web.post("/api/delete-take", self._delete_take),
            web.post("/api/record", self._start_recording),
            web.post("/api/train", self._start_training),
            web.post("/api/stop", self._stop_activity),
        ]
        super().__init__("teach", routes, port, [worker.session.name], shapes=[])
        worker.start_thread(self)

    def build_state(self, source_index: int) -> dict[str, Any]:
        source, status = self.sources[source_index], self._worker.status
        is_waiting = (status.source_error or not source.frame) and status.activity != "training"
        return {
            "outage": ("Waiting for the camera", status.source_error) if is_waiting else None,
            "thresholds": [DEFAULT_MIN_SCORE] * len(source.shapes),
            "name": self._worker.session.name,
            "default_take_count": self._default_take_count,
            "take_count": len(self._worker.takes),
            "teaching": status,
        }

    def close(self) -> None:
        """Stop the current activity, which keeps its completed takes, and stop the server."""
        self._worker.close()
        super().close()

    async def _get_take_ids(self, request: web.Request) -> web.Response:
        async with self._preview_lock:
            takes = self._worker.takes
            missing = group_by_source(take for take in takes if take not in self._previews)
            for source, rows in missing.items():
                previews = dict.fromkeys(rows, TakePreview())
                with suppress(InputError):  # The page shows an empty preview as unreadable.
                    previews = await asyncio.to_thread(build_previews, source, rows)
                self._previews |= previews
        return make_json_response(list(map(list(self._previews).index, takes)))

    async def _get_take(self, request: web.Request) -> web.Response:
        return make_json_response(self._previews[self._find_take(request)])

    async def _delete_take(self, request: web.Request) -> web.Response:
        self._worker.delete_take(self._find_take(request))
        return web.Response()

    async def _start_recording(self, request: web.Request) -> web.Response:
        take_count = read_index(request, "takes")
        if not 1 <= take_count <= MAX_TAKE_COUNT:
            raise InputError(f"takes must be from 1 to {MAX_TAKE_COUNT}, got {take_count}")
        self._worker.start_recording(take_count)
        return web.Response()

    async def _start_training(self, request: web.Request) -> web.Response:
        self._worker.start_training()
        return web.Response()

    async def _stop_activity(self, request: web.Request) -> web.Response:
        self._worker.stop_activity()
        return web.Response()

    def _find_take(self, request: web.Request) -> Label:
        take_id = read_index(request, "id")
        if take_id >= len(self._previews):
            raise InputError(f"id must be below {len(self._previews)}, got {take_id}")
        return list(self._previews)[take_id]
