"""The session behind `teach`: records takes, labels them and trains. It prints nothing."""

import itertools
import re
import shutil
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.files import (
    check_output_path,
    convert_os_errors,
    create_file,
    make_directory,
)
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model
from depthsign.stream.mcap_writer import McapWriter
from depthsign.stream.readers import read
from depthsign.training.labels import NEGATIVE_LABEL, Label, LabelDocument, read_labels
from depthsign.training.settings import InsufficientDataError, ProgressCallback, TrainingSettings
from depthsign.training.trainer import check_model_path, limit_opencv_threads
from depthsign.workflows.prompts import (
    Prompt,
    build_prompts,
    compute_end_times,
    generate_prompt_labels,
)


class TeachingSession:
    """One gesture's model, NAME.npz, and its directory NAME.takes, in the working directory.

    Args:
        name: The gesture's label.
        method: "keypoints", "depth" or "auto".
        settings: How to train.

    Raises:
        InputError: `name` is invalid, NAME.npz is not a model, the labels are invalid, or a file
            cannot be written. All of this is checked before anything is recorded.
    """

    def __init__(
        self, name: str, method: str = "auto", settings: TrainingSettings | None = None
    ) -> None:
        if not re.fullmatch(r"\w[\w -]{0,59}", name) or name.casefold() == NEGATIVE_LABEL:
            raise InputError(f"NAME {name!r} is not valid; use a word such as wave or t-pose")
        self.name = name
        self.model_path = Path(f"{name}.npz")
        self.directory = Path(f"{name}.takes")
        self._method, self._settings = method, settings or TrainingSettings()
        check_model_path(self.model_path)
        if self.directory.exists():
            make_directory(self.directory)
            check_output_path(self.directory / "labels.csv")
        self._document = LabelDocument(self.directory / "labels.csv")

    def record(
        self,
        frames: Iterable[Frame],
        take_count: int,
        on_prompt: Callable[[Prompt, float], None],
        is_interrupted: Callable[[], bool],
    ) -> None:
        """Prompt for takes and negatives, and save them. Completed takes survive any interruption.

        Args:
            frames: The source. The prompts start at its first frame.
            take_count: How many takes to ask for.
            on_prompt: Called for each frame with the prompt and its remaining seconds.
            is_interrupted: Checked before each frame.
        """
        prompts = build_prompts(self.name, take_count)
        end_times = compute_end_times(prompts)

        def generate_prompted_frames() -> Iterator[Frame]:
            start_s = None
            for frame in frames:
                start_s = frame.time if start_s is None else start_s
                elapsed_s = frame.time - start_s
                index = bisect(end_times, elapsed_s)
                if index == len(prompts) or is_interrupted():
                    return
                on_prompt(prompts[index], end_times[index] - elapsed_s)
                yield frame

        self._save_recording(
            "take",
            generate_prompted_frames(),
            lambda times, path: generate_prompt_labels(prompts, times, path),
        )

    def add_false_alarm(self, frames: Iterable[Frame]) -> None:
        """Save `frames`, which do not show the gesture, as a negative recording."""
        self._save_recording("false-alarm", frames, lambda _, path: [Label(path, NEGATIVE_LABEL)])

    def list_takes(self) -> list[Label]:
        """Return the rows that mark a gesture, from this and earlier sessions."""
        self._document.reload()
        return [row for row in self._document.labels if row.label != NEGATIVE_LABEL]

    def delete_take(self, take: Label) -> None:
        """Remove `take`, a row of `list_takes`, from the labels. Its recording stays."""
        if take in self.list_takes():
            self._document.apply_edit(remove=[self._document.labels.index(take)])

    def train(self, progress: ProgressCallback, notify: Callable[[str], None]) -> Model:
        """Train on every take and save the model. The previous model is kept in the directory.

        Args:
            progress: Called with a description of the current step and the completed fraction.
            notify: Called with each warning or note.

        Returns:
            The model.

        Raises:
            InputError: The takes are insufficient, or a file cannot be read or written.
        """
        from depthsign.training.recordings.pipeline import train_recording_model

        if not self.list_takes():
            raise InputError(f"{self.directory}: no takes yet; run `depthsign teach {self.name}`")
        try:
            with limit_opencv_threads():
                model = train_recording_model(
                    read_labels(self._document.path),
                    (),
                    read,
                    replace(self._settings, progress=progress, notify=notify),
                    method=self._method,
                    boxes_path=self.directory / "boxes.png",
                    is_prompted=True,
                )
        except InsufficientDataError as error:
            raise InputError(f"{self._document.path}: {error}") from error
        check_model_path(self.model_path)
        if self.model_path.exists():
            backup_path = self._find_unused_path("model", ".npz")
            with convert_os_errors(backup_path), create_file(backup_path) as backup:
                shutil.copymode(self.model_path, backup_path)
                backup.write(self.model_path.read_bytes())
            notify(f"the previous model is kept as {backup_path}")
        model.save(self.model_path)
        return model

    def _save_recording(
        self,
        stem: str,
        frames: Iterable[Frame],
        create_rows: Callable[[list[float], Path], Iterable[Label]],
    ) -> None:
        """Write a new recording, and label what was written even if `frames` raises."""
        frames = iter(frames)
        if (first := next(frames, None)) is None:
            return
        make_directory(self.directory)
        path, times = self._find_unused_path(stem, ".mcap"), list[float]()
        try:
            with convert_os_errors(path), closing(McapWriter(path)) as writer:
                for frame in itertools.chain([first], frames):
                    writer.write(frame)
                    times.append(frame.time - first.time)
        finally:
            if times:
                self._document.apply_edit(append=create_rows(times, path))

    def _find_unused_path(self, stem: str, suffix: str) -> Path:
        # A deleted recording's rows may remain, and must not come to describe a new recording.
        labelled = {row.source.name for row in self._document.labels}
        paths = (self.directory / f"{stem}-{number}{suffix}" for number in itertools.count(1))
        return next(path for path in paths if not path.exists() and path.name not in labelled)
