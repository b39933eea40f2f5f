"""The API of the labeller page: images, skeletons, proposals, and the rows of one pass."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import msgspec
from aiohttp import web

from depthsign.detect.detection import Detection
from depthsign.detect.detector import Detector, InputImage
from depthsign.detect.errors import InputError
from depthsign.stream.readers import read
from depthsign.stream.readers.photos import read_photo
from depthsign.training.labels import FIRST_PASS
from depthsign.web.images import DRAWING_CONSTANTS, describe_geometry, encode_jpeg
from depthsign.web.labelling.frame_cache import FrameCache
from depthsign.web.labelling.label_file import Edit, EditRejectedError, LabelFile
from depthsign.web.labelling.person_cache import PersonCache
from depthsign.web.labelling.sources import LabelSource
from depthsign.web.server import PageServer, make_json_response, read_index, read_json

MAX_OPEN_RECORDINGS = 3


class _EditRequest(Edit, frozen=True):
    file: str
    source: str
    pass_: Literal["1", "2"] = msgspec.field(name="pass")


class Labeller:
    """Serves the labeller page.

    Args:
        sources: What may be opened. The first is opened at once, to report a bad path or option.
        label_file: Receives the edits.
        names: Labels to offer besides those in the file.
        pass_: The pass that every tab starts in. None keeps a tab's pass, or else is pass 1.
        create_detector: Returns the detector for proposals. None offers no proposals.
        read_options: Keyword arguments of `read`.
        port: As for `PageServer`.
    """

    def __init__(
        self,
        sources: Sequence[LabelSource],
        label_file: LabelFile,
        *,
        names: Sequence[str] = (),
        pass_: str | None = None,
        create_detector: Callable[[], Detector] | None = None,
        read_options: dict[str, Any] | None = None,
        port: int | None = None,
    ) -> None:
        self._sources = {str(source.path.absolute()): source for source in sources}
        self._label_file, self._names, self._pass = label_file, names, pass_
        self._create_detector, self._read_options = create_detector, read_options or {}
        self._run_id = uuid.uuid4().hex[:8]
        self._recordings: dict[Path, tuple[FrameCache, PersonCache]] = {}
        self._last_photo: tuple[Path, InputImage] | None = None
        # Separate threads, so that neither a slow model nor a large photo delays saving.
        self._image_thread, self._model_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._load_image(sources[0], 0)
        routes = [
            web.get("/api/session", self._get_session),
            web.get("/api/source", self._get_source),
            web.get("/api/rows", self._get_rows),
            web.get("/api/image", self._get_image),
            web.get("/api/people", self._get_people),
            web.get("/api/proposals", self._get_proposals),
            web.post("/api/edit", self._apply_edit),
        ]
        self.server = PageServer("label", routes, port)

    def close(self) -> None:
        """Stop the server, and release the open recordings."""
        self.server.close()
        self._image_thread.shutdown(cancel_futures=True)
        self._model_thread.shutdown(wait=False, cancel_futures=True)
        for recording, _ in self._recordings.values():
            recording.close()

    async def _get_session(self, request: web.Request) -> web.Response:
        # A tab's pass wins over --pass only if it was chosen during this run.
        tab_pass, is_same_run = request.query.get("pass"), request.query.get("run") == self._run_id
        passes = (tab_pass, self._pass) if is_same_run else (self._pass, tab_pass)
        pass_ = next((value for value in passes if value in ("1", "2")), FIRST_PASS)
        self._label_file.document.reload()
        sources = [
            {
                "path": path,
                "name": str(source.path),
                "is_photo": source.is_photo,
                "row_count": len(self._label_file.get_rows(source.path, pass_)),
            }
            for path, source in self._sources.items()
        ]
        session = {
            "run": self._run_id,
            "file": str(self._label_file.path),
            "pass": pass_,
            "names": [*self._names, *self._label_file.list_names()],
            "has_model": self._create_detector is not None,
            "sources": sources,
        }
        return make_json_response(session | DRAWING_CONSTANTS)

    async def _get_source(self, request: web.Request) -> web.Response:
        source = self._find_source(request)
        return make_json_response(
            await _run_in_executor(self._image_thread, self._describe_source, source)
        )

    async def _get_rows(self, request: web.Request) -> web.Response:
        """Send only the requested pass, so that the page cannot show the other one."""
        label_file, source = self._label_file, self._sources.get(request.query.get("source", ""))
        label_file.document.reload()
        rows = label_file.get_rows(source.path, request.query.get("pass", "")) if source else []
        return make_json_response(
            {"run": self._run_id, "rows": rows, "names": label_file.list_names()}
        )

    async def _get_image(self, request: web.Request) -> web.Response:
        source, index = self._find_source(request), read_index(request, "frame")
        body = await _run_in_executor(
            self._image_thread, lambda: encode_jpeg(self._load_image(source, index))
        )
        return web.Response(body=body, content_type="image/jpeg")

    async def _get_people(self, request: web.Request) -> web.Response:
        source, index = self._find_source(request), read_index(request, "frame")
        if source.is_photo:
            return make_json_response([])
        _, people = await _run_in_executor(self._image_thread, self._open_recording, source.path)
        return make_json_response(people.get_people(index))

    async def _get_proposals(self, request: web.Request) -> web.Response:
        source, index = self._find_source(request), read_index(request, "frame")
        image = await _run_in_executor(self._image_thread, self._load_image, source, index)
        proposals = await _run_in_executor(
            self._model_thread, self._detect_proposals, image, source.is_photo
        )
        return make_json_response(proposals)

    async def _apply_edit(self, request: web.Request) -> web.Response:
        """Respond 409 to an edit that the page must drop. It retries after any other error."""
        try:
            edit = await read_json(request, _EditRequest)
        except InputError as error:
            raise web.HTTPConflict(text=str(error)) from error
        if edit.file != str(self._label_file.path):
            raise InputError(f"this edit is for {edit.file}; run `depthsign label` with that as -o")
        # An edit that was queued during an earlier run may be for a source that is not open now.
        source = self._sources.get(edit.source)
        try:
            self._label_file.apply_edit(
                source.path if source else Path(edit.source), edit.pass_, edit
            )
        except EditRejectedError as error:
            raise web.HTTPConflict(text=str(error)) from error
        return web.Response()

    def _find_source(self, request: web.Request) -> LabelSource:
        path = request.query.get("source", "")
        if path not in self._sources:
            raise InputError(f"source {path!r} was not passed to `depthsign label`")
        return self._sources[path]

    def _describe_source(self, source: LabelSource) -> dict[str, Any]:
        description = {"geometry": describe_geometry(self._load_image(source, 0))}
        if source.is_photo:
            return description | {"is_complete": True, "frame_count": 1}
        recording, people = self._recordings[source.path]
        is_complete, frame_count = recording.is_complete, len(recording)
        duration_s = recording.get_frame(frame_count - 1).time
        return description | {
            "is_complete": is_complete,
            "frame_count": frame_count,
            "read_error": recording.read_error,
            "fps": (frame_count - 1) / duration_s if duration_s else 30,
            "hand_speeds": people.compute_hand_speeds(frame_count),
        }

    def _load_image(self, source: LabelSource, index: int) -> InputImage:
        if not source.is_photo:
            return self._open_recording(source.path)[0].get_frame(index)
        if not self._last_photo or self._last_photo[0] != source.path:
            self._last_photo = source.path, read_photo(source.path)
        return self._last_photo[1]

    def _open_recording(self, path: Path) -> tuple[FrameCache, PersonCache]:
        """Return the cached recording, and evict the least recently used one."""
        if not (caches := self._recordings.pop(path, None)):
            people = PersonCache()
            caches = FrameCache(people.track_frames(read(path, **self._read_options))), people
        self._recordings[path] = caches
        if len(self._recordings) > MAX_OPEN_RECORDINGS:
            self._recordings.pop(next(iter(self._recordings)))[0].close()
        return caches

    def _detect_proposals(self, image: InputImage, is_photo: bool) -> list[Detection]:
        detector = self._create_detector and self._create_detector()
        if not detector or detector.reads_depth == is_photo:
            return []
        return detector.copy().detect(image)  # Frames come in any order, so keep no tracks.


async def _run_in_executor[Result](
    executor: ThreadPoolExecutor, function: Callable[..., Result], *arguments: Any
) -> Result:
    return await asyncio.wrap_future(executor.submit(function, *arguments))
