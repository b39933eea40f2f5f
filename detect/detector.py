"""One detector for every kind of model."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Detection
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model, ModelSource, list_shapes, load_models, split_model
from depthsign.detect.parallel import map_in_order
from depthsign.detect.people.stage import PersonStage
from depthsign.detect.person import Person
from depthsign.detect.tuning import (
    DEFAULT_FAR_M,
    DEFAULT_MIN_SCORE,
    DEFAULT_NEAR_M,
    Follow,
    HoughChecks,
    Mount,
    Tuning,
    Zone,
)

InputImage = Frame | NDArray[np.uint8]
type MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Scanner(Protocol):
    """The stateless part of one kind of model."""

    def scan(self, image: Any, tuning: Tuning, /) -> list[Detection]:
        """Return the detections after non-maximum suppression. Thread-safe."""
        ...


class Detector:
    """Finds gestures in depth frames, or objects in photos.

    With a depth model, a detector tracks people from one frame to the next. Give it the frames of
    one source in order, and use `copy` for each further source.

    Args:
        models: A built-in name, a model file, or a list of them.
        threads: How many images `detect_all` scans in parallel.
        min_score: The score threshold, from 0 to 1.
        shape_scores: Thresholds that replace `min_score` for a shape or a label.
        only: The shapes or labels to report; all of them if empty.
        near: The minimum depth of a gesture in metres. The default also admits the range at which
            a pose was taught.
        far: The maximum depth of a gesture in metres.
        mount: The camera's (height in metres, downward pitch in degrees), or "auto".
        follow: "nearest" reports only one person, who keeps control until they leave or someone
            else is clearly nearer for a second.
        zone: (x0, y0, x1, y1) in `world` metres. People outside this rectangle are ignored.
        track_people: Track everyone in `people`, not only those who may be making a gesture.
        scale_factor: Photos: the ratio between successive window sizes. For this and the following
            arguments, None uses the model's value, which for an `.xml` is OpenCV's default.
        min_neighbors: Cascades: how many raw detections a box needs.
        min_size: Photos: the minimum object size in pixels.
        checks: Cascades: the Hough checks on each box.
        min_lines: Hough checks: how many lines must intersect in a box.
        line_votes: Hough checks: the votes that a line needs.
    """

    def __init__(
        self,
        models: ModelSource | Sequence[ModelSource] = "xo",
        threads: int = 1,
        *,
        min_score: float = DEFAULT_MIN_SCORE,
        shape_scores: Mapping[str, float] | None = None,
        only: str | Sequence[str] = (),
        near: float = DEFAULT_NEAR_M,
        far: float = DEFAULT_FAR_M,
        mount: Mount = "auto",
        follow: Follow = "all",
        zone: Zone | None = None,
        track_people: bool = False,
        scale_factor: float | None = None,
        min_neighbors: int | None = None,
        min_size: int | None = None,
        checks: HoughChecks | None = None,
        min_lines: int | None = None,
        line_votes: float | None = None,
    ) -> None:
        self.models = load_models(models)
        self.reads_depth = self.models[0].reads_depth
        self.shapes = list_shapes(self.models)
        self.threads, self.track_people = threads, track_people
        self.tuning = Tuning().apply_changes(
            self.shapes,
            min_score=min_score,
            shape_scores=shape_scores or {},
            only=only,
            near=near,
            far=far,
            mount=mount,
            follow=follow,
            zone=zone,
            scale_factor=scale_factor,
            min_neighbors=min_neighbors,
            min_size=min_size,
            checks=checks,
            min_lines=min_lines,
            line_votes=line_votes,
        )
        self._parts = [part for model in self.models for part in split_model(model)]
        self._scanners = _create_scanners(self._parts)
        self._reset_tracking()

    @property
    def people(self) -> list[Person]:
        """The people who were tracked in the last frame; see `track_people`."""
        return self._person_stage.people

    def copy(self) -> Detector:
        """Return a detector with the same models and tuning, and no tracking state."""
        detector = copy.copy(self)
        detector._reset_tracking()
        return detector

    def update_tuning(self, **changes: Any) -> None:
        """Change fields of `tuning`, from the next image on."""
        self.tuning = self.tuning.apply_changes(self.shapes, **changes)

    def warm_up(self) -> None:
        """Load or compile every kernel and network now, so that no later frame waits for one."""
        if self.reads_depth:
            frame = Frame(np.full((240, 320), 2000, np.uint16), 290.0, 0.0)
            self._scan_image(frame)
            PersonStage(self._parts).warm_up(frame, self.tuning)

    def detect(self, image: InputImage) -> list[Detection]:
        """Detect gestures or objects in one image, which is not modified.

        Args:
            image: A `Frame` for a depth model. For a photo model, a uint8 array of shape
                (height, width), or (height, width, 3) in BGR order.

        Returns:
            The detections, highest score first.
        """
        return self._resolve_candidates(image, self._scan_image(image))

    def detect_all[Image: InputImage](
        self, images: Iterable[Image], map_function: MapFunction | None = None
    ) -> Iterator[tuple[Image, list[Detection]]]:
        """Run `detect` on a sequence, scanning several images in parallel.

        Args:
            images: The images, in order.
            map_function: An order-preserving parallel `map`. The default uses `threads` threads.

        Yields:
            Each image with its detections, in order.
        """
        map_function = map_function or partial(map_in_order, threads=self.threads)
        for image, candidates in map_function(lambda item: (item, self._scan_image(item)), images):
            yield image, self._resolve_candidates(image, candidates)

    def _reset_tracking(self) -> None:
        self._person_stage, self._stage_lock = PersonStage(self._parts), threading.Lock()

    def _scan_image(self, image: InputImage) -> list[Detection]:
        name = self.models[0].name
        if self.reads_depth and not isinstance(image, Frame):
            raise InputError(
                f"'{name}' is a depth model, so image must be a depthsign.Frame, got "
                f"{type(image).__name__}; for photos, use the model 'face' or 'dartboard'"
            )
        if not self.reads_depth and isinstance(image, Frame):
            raise InputError(f"'{name}' is a photo model, but image is a Frame; for depth use 'xo'")
        return [item for scanner in self._scanners for item in scanner.scan(image, self.tuning)]

    def _resolve_candidates(
        self, image: InputImage, candidates: list[Detection]
    ) -> list[Detection]:
        if isinstance(image, Frame):
            with self._stage_lock:
                stage = self._person_stage
                candidates = stage.update(image, candidates, self.tuning, self.track_people)
        return sorted(candidates, key=lambda detection: -detection.score)


def _create_scanners(models: list[Model]) -> list[Scanner]:
    # Each kind is imported on demand, so that a process loads only the kernels that it runs.
    scanners: list[Scanner] = []
    if depth_models := [model for model in models if model.kind == "depth"]:
        from depthsign.detect.depth.scanner import DepthScanner

        scanners.append(DepthScanner(depth_models))
    for model in models:
        if model.kind == "hog":
            from depthsign.detect.hog.scanner import HogScanner

            scanners.append(HogScanner(model))
        elif model.kind == "cascade":
            from depthsign.detect.cascade.scanner import CascadeScanner

            scanners.append(CascadeScanner(model))
    return scanners
