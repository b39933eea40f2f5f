"""Writes the annotated images of `--draw`."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from depthsign.detect import files
from depthsign.detect.detection import Detection
from depthsign.detect.detector import Detector, InputImage
from depthsign.detect.drawing import Canvas, draw, encode_image
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.detect.person import Person

MAX_NAME_BYTES = 200


class ImageWriter:
    """Names each image after its source, and replaces only images that depthsign drew earlier.

    Args:
        directory: The output directory, which is created if necessary.
        sources: Every source of the run, so that equal names can be numbered.
        checked_detector: Also plot the Hough checks of this detector's cascades.
    """

    def __init__(
        self, directory: Path, sources: Sequence[str], checked_detector: Detector | None = None
    ) -> None:
        self._plotters = _create_check_plotters(checked_detector) if checked_detector else {}
        files.make_directory(directory)
        self._directory, self._names = directory, _assign_unique_names(sources)

    def write_image(
        self,
        source: str,
        frame_index: int | None,
        image: InputImage,
        results: Sequence[Detection | Person],
    ) -> None:
        """Write NAME.boxes.jpg for a photo, or NAME.FRAME.boxes.png for a depth frame.

        Args:
            source: One of `sources`.
            frame_index: The image's index in its source; None for a photo.
            image: The frame or photo.
            results: What to draw on it.
        """
        suffix = "boxes.png" if isinstance(image, Frame) else "boxes.jpg"
        canvases: dict[str, Canvas | None] = {suffix: draw(image, results)}
        canvases |= {suffix: plot(image) for suffix, plot in self._plotters.items()}
        stem = self._names[source] + ("" if frame_index is None else f".{frame_index:06}")
        for suffix, canvas in canvases.items():
            if canvas is not None:
                path = self._directory / f"{stem}.{suffix}"
                files.write_image(path, encode_image(canvas, path.suffix))


def _assign_unique_names(sources: Sequence[str]) -> dict[str, str]:
    stems = (Path(source).stem.casefold() for source in sources)
    # A source may itself be an image from an earlier run, which must not be replaced.
    used_names = {stem.removesuffix(".boxes") for stem in stems if stem.endswith(".boxes")}
    counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    names = {}
    for source in dict.fromkeys(sources):
        path = Path(source)
        stem = path.resolve().name if path.is_dir() else path.stem
        name = stem = stem.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
        while name.casefold() in used_names:
            name = f"{stem}-{next(counters[stem])}"
        used_names.add(name.casefold())
        names[source] = name
    return names


def _create_check_plotters(detector: Detector) -> dict[str, Callable[[Any], Canvas | None]]:
    """Return the function that plots each cascade's Hough checks, by file suffix."""
    from depthsign.detect.cascade.check_plots import draw_check_sheet
    from depthsign.detect.cascade.scanner import CascadeScanner

    scanners = [CascadeScanner(model) for model in detector.models if model.kind == "cascade"]
    checked = [s for s in scanners if s.search.apply_tuning(detector.tuning).checks != "none"]
    if not checked:
        raise InputError(
            "--draw-checks needs a cascade with Hough checks, such as --model dartboard"
        )
    return {
        f"checks{number or ''}.png": partial(draw_check_sheet, scanner, tuning=detector.tuning)
        for number, scanner in enumerate(checked)
    }
