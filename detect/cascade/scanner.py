"""Runs a Haar cascade on a photo: OpenCV's boxes or, with checks, the dartboards among them."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.grouping import group_windows, select_outer_boxes
from depthsign.detect.cascade.search import CascadeSearch
from depthsign.detect.dartboard.verifier import CheckResult, CheckSettings, ImagePyramid, check_box
from depthsign.detect.detection import Detection
from depthsign.detect.errors import InputError
from depthsign.detect.model import Model
from depthsign.detect.photo import GrayImage, clip_detections, convert_to_grayscale
from depthsign.detect.suppression import suppress_overlaps
from depthsign.detect.tuning import Tuning

MAX_TRUNCATION = 0.3
"""With checks, this fraction of a window may lie outside the image, for truncated boards."""


class SearchSettings(msgspec.Struct, frozen=True):
    """A model's `meta["search"]`, whose keys are these fields. The defaults are OpenCV's."""

    scale_factor: float = 1.1
    min_neighbors: int = 3
    min_size: int = 0
    checks: str = "none"
    min_lines: int = CheckSettings.min_lines
    line_votes: float = CheckSettings.line_votes

    def __post_init__(self) -> None:
        Tuning(scale_factor=self.scale_factor)  # These two calls validate their ranges.
        self.build_checks()
        if min(self.min_neighbors, self.min_size) < 0:
            raise InputError(
                "--min-neighbors and --min-size must be at least 0, "
                f"got {self.min_neighbors} and {self.min_size}"
            )

    @classmethod
    def from_model(cls, model: Model) -> SearchSettings:
        """Return the settings stored in `model`."""
        try:
            return msgspec.convert(model.meta.get("search", {}), cls)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{model.name}: damaged search settings ({error}); train it again"
            ) from error

    def build_checks(self) -> CheckSettings:
        """Return the settings of the Hough checks."""
        return CheckSettings(self.checks, self.min_lines, self.line_votes)

    def apply_tuning(self, tuning: Tuning) -> SearchSettings:
        """Return a copy in which each field that `tuning` sets is overridden."""
        values = {name: getattr(tuning, name) for name in self.__struct_fields__}
        overrides = {name: value for name, value in values.items() if value is not None}
        return SearchSettings(**msgspec.structs.asdict(self) | overrides)


class CascadeScanner:
    """The scanner for models of kind "cascade". It is thread-safe."""

    def __init__(self, model: Model) -> None:
        self._window_search = CascadeSearch(Cascade.from_model(model))
        self.label, self.shape = (model.meta["templates"][0][key] for key in ("label", "shape"))
        self.search = SearchSettings.from_model(model)

    def scan(self, image: Any, tuning: Tuning) -> list[Detection]:
        """Detect the model's object.

        Args:
            image: A grey, BGR or BGRA uint8 photo.
            tuning: The thresholds and search settings.

        Returns:
            The detections, with boxes in pixels, clipped to the image.
        """
        pixels, settings = convert_to_grayscale(image), self.search.apply_tuning(tuning)
        if not tuning.is_selected(self.label, self.shape):
            return []
        if settings.checks == "none":
            boxes, scores = self._detect_unchecked(pixels, settings)
        else:
            results = self.verify_proposals(pixels, settings)
            boxes = np.array([result.box for result in results]).reshape(-1, 4)
            scores = np.array([result.score for result in results])
        is_kept = scores >= tuning.get_threshold(self.label, self.shape)
        return clip_detections(self.label, self.shape, boxes[is_kept], scores[is_kept], pixels)

    def propose_boxes(self, pixels: GrayImage, settings: SearchSettings) -> NDArray[np.int64]:
        """Return (count, 4) boxes to check. Nested ones are kept: the outer may be false."""
        padding_px = int(MAX_TRUNCATION * min(self._window_search.window))
        windows = self._window_search.find_windows(
            pixels, settings.scale_factor, settings.min_size, padding_px
        )
        boxes, counts = group_windows(windows)
        return boxes[counts > settings.min_neighbors]

    def verify_proposals(self, pixels: GrayImage, settings: SearchSettings) -> list[CheckResult]:
        """Run the Hough checks on each proposal; return non-overlapping results, best first."""
        pyramid, checks = ImagePyramid(pixels), settings.build_checks()
        candidates = (
            check_box(pyramid, box, checks) for box in self.propose_boxes(pixels, settings).tolist()
        )
        results = [result for result in candidates if result]
        groups = suppress_overlaps(
            [result.box for result in results], [result.score for result in results]
        )
        return [results[group[0]] for group in groups]

    def _detect_unchecked(
        self, pixels: GrayImage, settings: SearchSettings
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return OpenCV's boxes, and scores that are 0.5 at its `min_neighbors` cut-off."""
        windows = self._window_search.find_windows(pixels, settings.scale_factor, settings.min_size)
        if not settings.min_neighbors:
            return windows, np.full(len(windows), 0.5)
        boxes, counts = group_windows(windows)
        kept = select_outer_boxes(boxes, counts, settings.min_neighbors)
        return boxes[kept], counts[kept] / (counts[kept] + settings.min_neighbors + 1)
