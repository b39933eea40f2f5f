"""The thread behind `teach --view`.

It runs one activity at a time: recording or training. Between activities it previews the source
with the tracker, and with the model once there is one.
"""

import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal, Protocol

from depthsign.detect.aggregation.aggregator import Aggregator
from depthsign.detect.body.tracker import Tracker
from depthsign.detect.detector import Detector
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model, load_model
from depthsign.detect.tuning import DEFAULT_MIN_SCORE
from depthsign.stream.nodes.detector_node import MIN_REPORTED_SCORE
from depthsign.training.labels import Label
from depthsign.web.live_pages.live_page import LivePage
from depthsign.web.live_pages.source_state import SourceState

REOPEN_DELAY_S = 1.0
STOP_TIMEOUT_S = 5.0
"""How long `close` waits for the thread, which a camera that sends nothing can block."""

type Activity = Literal["recording", "training"]


class Session(Protocol):
    """The part of `depthsign.workflows.teaching.TeachingSession` that the page uses."""

    name: str
    model_path: Path

    def record(
        self,
        frames: Iterable[Frame],
        take_count: int,
        on_prompt: Callable[[Any, float], None],
        is_interrupted: Callable[[], bool],
    ) -> None: ...

    def list_takes(self) -> list[Label]: ...

    def delete_take(self, take: Label) -> None: ...

    def train(
        self, progress: Callable[[str, float], None], notify: Callable[[str], None]
    ) -> Model: ...


@dataclass(frozen=True)
class Step:
    """A prompt, or a stage of training."""

    text: str
    fraction: float = 0.0
    remaining_s: float | None = None
    is_gesture: bool = False


@dataclass
class TeachingStatus:
    """The worker's state, as the page displays it."""

    has_untrained_takes: bool
    takes_revision: int = 0
    activity: Activity | None = None
    step: Step | None = None
    report: list[str] = field(default_factory=list)
    """The last activity's messages."""
    has_failed: bool = False
    source_error: str = ""


class _TrainingStopped(BaseException):
    """Unwinds training from its progress callback."""


class TeachingWorker:
    """Drives a teaching session. Call its methods from one thread.

    Args:
        session: Stores the takes and trains.
        open_frames: Opens the source. Each activity opens it again, so a recording restarts.
        describe_model: Returns the report on a new model.
    """

    def __init__(
        self,
        session: Session,
        open_frames: Callable[[], Generator[Frame]],
        describe_model: Callable[[Model], str],
    ) -> None:
        self.session, self._open_frames, self._describe_model = session, open_frames, describe_model
        self._model = load_model(session.model_path) if session.model_path.exists() else None
        self.takes = session.list_takes()
        self.status = TeachingStatus(has_untrained_takes=bool(self.takes) and not self._model)
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._stop_requested = threading.Event()
        self._thread = threading.Thread(target=self._run_jobs, name="teach", daemon=True)

    def start_thread(self, page: LivePage) -> None:
        """Start the preview, and display it and every activity on `page`."""
        self._page = page
        self._thread.start()

    def start_recording(self, take_count: int) -> None:
        """Prompt for `take_count` takes and for negatives, and save them."""
        self._start_activity("recording", partial(self._record_takes, take_count))

    def start_training(self) -> None:
        """Train on every take, save the model, and preview with it."""
        self._start_activity("training", self._train_model)

    def stop_activity(self) -> None:
        """Stop recording, which keeps the completed takes, or abandon training."""
        self._stop_requested.set()

    def delete_take(self, take: Label) -> None:
        """Remove `take`, one of `takes`, from the labels."""
        self._check_idle()
        self.session.delete_take(take)
        self._refresh_takes()

    def close(self) -> None:
        """Stop the activity and the thread."""
        self.stop_activity()
        self._jobs.put(None)
        self._thread.join(STOP_TIMEOUT_S)

    def _check_idle(self) -> None:
        if self.status.activity:
            raise InputError(f"{self.status.activity} is in progress; wait for it, or press Stop")

    def _start_activity(self, activity: Activity, job: Callable[[], None]) -> None:
        self._check_idle()
        status = self.status
        status.activity, status.step = activity, Step("Starting")
        status.report, status.has_failed = [], False
        self._stop_requested.clear()
        self._jobs.put(job)
        self._page.request_update()

    def _refresh_takes(self) -> None:
        if (takes := self.session.list_takes()) != self.takes:
            self.takes, self.status.has_untrained_takes = takes, bool(takes)
            self.status.takes_revision += 1
            self._page.request_update()

    def _run_jobs(self) -> None:
        status = self.status
        while True:
            while self._jobs.empty():
                status.source_error = _run_job(self._preview_source)
                time.sleep(REOPEN_DELAY_S if self._jobs.empty() else 0)
            if (job := self._jobs.get()) is None:
                return
            errors = list(filter(None, (_run_job(job), _run_job(self._refresh_takes))))
            status.report += errors[:1]
            status.has_failed, status.step, status.activity = bool(errors), None, None
            self._page.request_update()

    def _preview_source(self) -> None:
        with closing(self._display_frames(self._model)) as frames:
            for _ in frames:
                if not self._jobs.empty():
                    return

    def _record_takes(self, take_count: int) -> None:
        def show_prompt(prompt: Any, remaining_s: float) -> None:
            is_gesture = prompt.label == self.session.name
            fraction = 1 - remaining_s / prompt.seconds
            self.status.step = Step(prompt.text, fraction, remaining_s, is_gesture)

        with closing(self._display_frames(None)) as frames:
            self.session.record(frames, take_count, show_prompt, self._stop_requested.is_set)

    def _train_model(self) -> None:
        def show_progress(text: str, fraction: float) -> None:
            if self._stop_requested.is_set():
                raise _TrainingStopped
            self.status.step = Step(f"Training: {text}", fraction)
            self._page.request_update()

        report = self.status.report
        with suppress(_TrainingStopped):
            self._model = self.session.train(show_progress, report.append)
            self.status.has_untrained_takes = False
            report.append(f"Use it with: depthsign run --model {self.session.model_path}")
            report.append(self._describe_model(self._model))

    def _display_frames(self, model: Model | None) -> Generator[Frame]:
        """Yield the source's frames, and display each with its people and `model`'s results."""
        page, tracker, aggregator = self._page, Tracker(), Aggregator()
        detector = model and Detector(model, min_score=MIN_REPORTED_SCORE, track_people=True)
        source = SourceState(detector.shapes if detector else [])
        with closing(self._open_frames()) as frames:
            for frame in frames:
                if detector:
                    detections, source.people = detector.detect(frame), detector.people
                    page.schedule_update(source.add_scan, frame.time, detections)
                    accepted = [hit for hit in detections if hit.score >= DEFAULT_MIN_SCORE]
                    for event in aggregator.update(accepted, frame):
                        page.schedule_update(source.add_event, event)
                else:
                    source.people = tracker.update(frame)
                source.frame, page.sources[0], self.status.source_error = frame, source, ""
                page.request_update()
                yield frame


def _run_job(job: Callable[[], None]) -> str:
    """Run `job`, and return its error message or "". The thread must outlive any error."""
    try:
        job()
    except InputError as error:
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    return ""
