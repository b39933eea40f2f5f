"""The parent process: starts each source's nodes, keeps them running, and owns the outputs."""

import itertools
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from depthsign.detect.aggregation.grid import Area
from depthsign.detect.errors import InputError
from depthsign.detect.files import PathLike
from depthsign.detect.frame import Frame
from depthsign.detect.model import ModelSource, list_shapes, load_models
from depthsign.detect.tuning import Follow, Mount, Zone
from depthsign.stream.nodes import control
from depthsign.stream.nodes.child_process import STOP_TIMEOUT_S
from depthsign.stream.nodes.event_registry import EventRegistry
from depthsign.stream.nodes.frame_subscriber import FrameSubscriber
from depthsign.stream.nodes.node import Node, NodeExit
from depthsign.stream.nodes.pipeline import SourcePipeline
from depthsign.stream.output import TICK_INTERVAL_S, OutputGroup
from depthsign.stream.settings import Settings
from depthsign.stream.source import SOURCE_OPTIONS, Source
from depthsign.stream.transport.endpoints import create_private_endpoints

HEALTH_INTERVAL_S = 1.0
MAX_STEP_S = 0.25
"""A longer iteration means that this process was delayed, which must not time out a node."""
TOUCH_INTERVAL_S = 3600.0
"""Operating systems delete temporary files that look unused for some days."""
MAX_SOURCES = 16
ITERABLE_NAME = "frames"

type LiveSource = PathLike | Iterable[Frame]
"""A camera name, a capture node's endpoint, a recording, or frames from the caller's own code."""


class Supervisor:
    """Runs the live path. Add to `outputs`, then call `run` once.

    Args:
        sources: Up to `MAX_SOURCES` sources.
        models: Built-in names, files or loaded models. With none, frames are only captured.
        threads: Unused, because a live detector has only the newest frame to process.

    The other arguments are the options of `depthsign run` (docs/commands.md), in the same units.
    None selects the default. `shape_scores` maps a shape or label to its own `min_score`.

    Raises:
        InputError: A model or an option is invalid.
    """

    def __init__(
        self,
        sources: Sequence[LiveSource],
        models: ModelSource | Sequence[ModelSource] = "xo",
        threads: int = 1,
        *,
        focal: float | None = None,
        camera: str | None = None,
        fps: float | None = None,
        depth_scale: float | None = None,
        topic: str | None = None,
        kinect_raw: bool | None = None,
        loop: bool | None = None,
        unpaced: bool | None = None,
        wait: bool | None = None,
        keys: PathLike | None = None,
        rotate: int | None = None,
        mirror: bool | None = None,
        min_score: float | None = None,
        shape_scores: Mapping[str, float] | None = None,
        only: str | Sequence[str] | None = None,
        near: float | None = None,
        far: float | None = None,
        mount: Mount | None = None,
        follow: Follow | None = None,
        zone: Zone | None = None,
        hold: float | None = None,
        release: float | None = None,
        area: Area | None = None,
    ) -> None:
        options = {name: value for name, value in locals().items() if value is not None}
        for name in ("self", "sources", "models", "threads"):
            options.pop(name, None)
        if isinstance(sources, str) or not 0 < len(sources) <= MAX_SOURCES:
            raise InputError(
                f"sources must be a list of 1 to {MAX_SOURCES} sources, got {sources!r:.80}; "
                "`depthsign replay` takes any number"
            )
        self._sources = [_create_source(source, options) for source in sources]
        self.sources = [source.name for source, _ in self._sources]
        """The sources' names."""
        self._models = [] if models in ([], ()) else load_models(models)
        if self._models and not self._models[0].reads_depth:
            raise InputError(f"'{self._models[0].name}' is a photo model; for depth, use 'xo'")
        self.shapes = list_shapes(self._models)
        self.outputs = OutputGroup()
        self.settings = Settings()
        self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._pipelines: list[SourcePipeline] = []
        self._settings_lock = threading.Lock()
        self._error: BaseException | None = None
        self._is_stopping = False
        self.change(**{name: options[name] for name in options.keys() - SOURCE_OPTIONS})

    def change(self, **changes: Any) -> None:
        """Change settings from the next frame on. Thread-safe.

        Args:
            changes: Any of the constructor's keywords from `rotate` to `area`.

        Raises:
            InputError: A value is invalid. Nothing is changed then.
        """
        with self._settings_lock:
            tuning = self.settings.tuning
            tuning_changes = {name: changes.pop(name) for name in vars(tuning) if name in changes}
            tuning = tuning.apply_changes(self.shapes, **tuning_changes)
            self.settings = control.validate_fields(
                replace(self.settings, tuning=tuning, **changes)
            )
        self._tasks.put(self._send_settings)

    def post_notice(self, text: str) -> None:
        """Send one line of `text` to the outputs. Thread-safe."""
        self._tasks.put(partial(self.outputs.on_notice, text))

    def stop(self, error: BaseException | None = None) -> None:
        """Make `run` return, or raise `error`. Safe in any thread and in a signal handler."""
        self._error, self._is_stopping = self._error or error, True
        self._tasks.put(lambda: None)

    def get_pids(self, camera: int = 0) -> dict[str, int]:
        """Return the process id of each running child of source `camera`, by role."""
        nodes = self._pipelines[camera].nodes if camera < len(self._pipelines) else []
        return {node.role: pid for node in nodes if (pid := node.pid)}

    def run(self) -> None:
        """Run until the sources end or `stop` is called. No process or open event remains."""
        with ExitStack() as stack:
            stack.callback(self.outputs.close)
            temporary = tempfile.TemporaryDirectory(prefix="depthsign-", ignore_cleanup_errors=True)
            directory = Path(stack.enter_context(temporary))
            stack.callback(self._stop_pipelines)
            self._create_pipelines(directory)
            self._monitor_pipelines(directory)
        errors = (self._error, *(pipeline.error for pipeline in self._pipelines))
        if error := next(filter(None, errors), None):
            raise error

    @contextmanager
    def run_in_background(self) -> Iterator[Supervisor]:
        """Call `run` on a thread. Leaving the block stops it, and re-raises its exception."""
        thread = SupervisorThread(self)
        thread.ensure_started()
        try:
            yield self
        finally:
            thread.close()
        thread.raise_error()

    def _create_pipelines(self, directory: Path) -> None:
        # A detector that restarts weeks later must load the same models, so they are copied.
        model_names = {}
        for index, model in enumerate(self._models):
            model.save(path := str(directory / f"model-{index}.npz"))
            model_names[path] = model.name
        camera_count, event_ids = len(self._sources), itertools.count(1)
        endpoints, keys = create_private_endpoints(directory, 2 * camera_count)
        frame_outputs = [output for output in self.outputs if output.requires_frames]
        for camera, (source, frames) in enumerate(self._sources):
            config = control.NodeConfig(
                source=source,
                settings=self.settings,
                models=model_names,
                frames_endpoint=endpoints[2 * camera],
                scans_endpoint=endpoints[2 * camera + 1],
                keys=keys,
                directory=str(directory),
                subscriber_count=len(frame_outputs) + bool(model_names),
                phase=camera / camera_count,
                reports_scans=any(output.requires_scans for output in self.outputs),
                reports_people=any(output.requires_people for output in self.outputs),
            )
            name = source.name if frames is None else None
            registry = EventRegistry(name, event_ids, camera, camera_count)
            post_report = partial(self._post_report, camera)
            pipeline = SourcePipeline(camera, config, registry, post_report, self.outputs, frames)
            self._pipelines.append(pipeline)
            for output in frame_outputs:
                on_frame = partial(output.on_frame, camera)
                subscriber = FrameSubscriber(config.frames_endpoint, keys, on_frame, self.stop)
                pipeline.subscribers.append(subscriber)

    def _send_settings(self) -> None:
        for pipeline in self._pipelines:
            pipeline.update_settings(self.settings)

    def _post_report(self, camera: int, node: Node, report: control.Report | NodeExit) -> None:
        self._tasks.put(partial(self._pipelines[camera].handle_report, node, report))

    def _monitor_pipelines(self, directory: Path) -> None:
        pipelines = self._pipelines
        last_health_s = last_touch_s = time.monotonic()
        last_tick_s = last_health_s - TICK_INTERVAL_S
        last_faults: list[str] = []
        while not self._is_stopping and not all(pipeline.done for pipeline in pipelines):
            now_s = time.monotonic()
            if now_s - last_tick_s >= TICK_INTERVAL_S:
                self._advance_pipelines(min(now_s - last_tick_s, MAX_STEP_S))
                last_tick_s = now_s
                faults = [pipeline.get_fault_message() for pipeline in pipelines]
                if faults != last_faults or now_s - last_health_s >= HEALTH_INTERVAL_S:
                    last_faults, last_health_s = faults, now_s
                    self._report_health()
                self.outputs.on_tick()
            if now_s - last_touch_s > TOUCH_INTERVAL_S:
                last_touch_s = now_s
                for path in (directory, *directory.glob("*")):
                    with suppress(OSError):
                        os.utime(path)
            self._run_next_task(last_tick_s + TICK_INTERVAL_S - time.monotonic())

    def _advance_pipelines(self, step_s: float) -> None:
        # The first detector fills numba's cache; the others wait for it instead of compiling.
        first = self._pipelines[0]
        may_play = not any(pipeline.is_starting for pipeline in self._pipelines)
        for pipeline in self._pipelines:
            may_compile = pipeline is first or not first.is_starting
            pipeline.advance_time(step_s, may_compile=may_compile, may_play=may_play)
            self._is_stopping |= pipeline.done and pipeline.error is not None

    def _run_next_task(self, timeout_s: float) -> None:
        try:
            task = self._tasks.get(timeout=max(timeout_s, 0))
        except Empty:
            return
        task()

    def _report_health(self) -> None:
        dropped_events = sum(output.dropped_events for output in self.outputs)
        self.outputs.on_health([each.get_health(dropped_events) for each in self._pipelines])

    def _stop_pipelines(self) -> None:
        """Reports are processed while the nodes exit, because they may hold the last events."""
        nodes = [node for pipeline in self._pipelines for node in pipeline.nodes]
        for pipeline in self._pipelines:
            pipeline.stop()
        deadline_s = time.monotonic() + STOP_TIMEOUT_S
        try:
            while any(node.is_running for node in nodes) and time.monotonic() < deadline_s:
                self._run_next_task(TICK_INTERVAL_S)
        finally:
            for node in nodes:
                node.terminate()
            for pipeline in self._pipelines:
                pipeline.end_open_events()
                for subscriber in pipeline.subscribers:
                    subscriber.close()
        if len(self._pipelines) == len(self._sources):  # not after a failed set-up
            self._report_health()


class SupervisorThread:
    """Calls `supervisor.run` on a thread. Every method is thread-safe."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._thread = threading.Thread(target=self._run_supervisor, name="supervisor", daemon=True)
        self._start_token = threading.Lock()
        """Acquired once, by whichever of `ensure_started` and `request_stop` is called first."""
        self._error: BaseException | None = None

    def ensure_started(self) -> None:
        """Start the thread, unless it has been started or stopped."""
        if self._start_token.acquire(blocking=False):
            self._thread.start()

    def request_stop(self, error: BaseException | None = None) -> None:
        """Stop without waiting; `error` is for `raise_error`. The outputs are always closed."""
        self._supervisor.stop(error)
        if self._start_token.acquire(blocking=False):
            self._supervisor.outputs.close()

    def close(self) -> None:
        """Stop, and wait until the nodes have exited and the outputs are closed."""
        self.request_stop()
        # During finalization the thread no longer runs, and the children see their pipes close.
        is_own_thread = threading.current_thread() is self._thread
        if self._thread.is_alive() and not is_own_thread and not sys.is_finalizing():
            self._thread.join()

    def raise_error(self) -> None:
        """Raise the exception that ended the run, once."""
        error, self._error = self._error, None
        if error:
            raise error

    def _run_supervisor(self) -> None:
        try:
            self._supervisor.run()
        except BaseException as error:
            self._error = error


def _create_source(
    source: LiveSource, options: dict[str, Any]
) -> tuple[Source, Iterable[Frame] | None]:
    if isinstance(source, str | os.PathLike):
        return control.validate_fields(Source.from_options(source, options)), None
    if not isinstance(source, Iterable):
        raise InputError(
            f"a source must be a camera name, a path or an iterable of Frames, got {source!r:.80}"
        )
    return Source(ITERABLE_NAME, unpaced=bool(options.get("unpaced"))), source
