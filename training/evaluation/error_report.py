"""The worst misses and false positives of an evaluation, as a list and as a contact sheet."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from depthsign.detect import drawing
from depthsign.detect.detector import InputImage
from depthsign.training.evaluation import read_images
from depthsign.training.evaluation.result import Evaluation
from depthsign.training.evaluation.source_evaluator import ScoredBox
from depthsign.training.labels.targets import Target

MAX_ERRORS_PER_KIND = 12
_COLOURS = {"missed": drawing.GREEN, "false": drawing.RED, "repeated": drawing.WHITE}


def select_worst_errors(evaluation: Evaluation) -> list[tuple[str, ScoredBox]]:
    """Select the lowest-scoring misses, the highest-scoring false positives, and the repeats.

    Args:
        evaluation: The evaluation. Its errors are events for depth, and boxes for photos.

    Returns:
        (kind, box) for at most `MAX_ERRORS_PER_KIND` each of "missed", "false" and "repeated".
    """
    results = evaluation.results
    if evaluation.reads_depth:
        missed = list(map(_locate_missed_gesture, results.events.missed))
        false, repeated = (
            [ScoredBox(Path(e.source), e.frame, e.label, e.box, e.score) for e in events]
            for events in (results.events.false, results.events.repeated)
        )
    else:
        missed, repeated = results.missed_boxes, []
        false = [
            box
            for box, is_true, threshold in results.boxes
            if not is_true and box.score >= threshold
        ]
    ranked = {
        "missed": sorted(missed, key=lambda box: box.score),
        "false": sorted(false, key=lambda box: -box.score),
        "repeated": repeated,
    }
    return [(kind, box) for kind, boxes in ranked.items() for box in boxes[:MAX_ERRORS_PER_KIND]]


def draw_error_sheet(
    errors: list[tuple[str, ScoredBox]], is_depth: bool, read_options: Mapping[str, Any]
) -> drawing.Canvas:
    """Draw a crop around each error. The sources are read again, as evaluation keeps no image.

    Args:
        errors: The result of `select_worst_errors`.
        is_depth: Whether the sources are depth recordings.
        read_options: The keyword arguments of `read`.

    Returns:
        A BGR image, shape (height, width, 3).
    """
    error_indices: dict[Path, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (_, error) in enumerate(errors):
        error_indices[error.source][error.frame].append(index)
    tiles = {}
    for source, indices_by_frame in error_indices.items():
        images = islice(read_images(source, is_depth, read_options), max(indices_by_frame) + 1)
        for frame_index, image in enumerate(images):
            for index in indices_by_frame.get(frame_index, ()):
                tiles[index] = _draw_tile(image, *errors[index], is_depth or frame_index > 0)
    return drawing.build_contact_sheet([tiles[index] for index in sorted(tiles)])


def _locate_missed_gesture(target: Target) -> ScoredBox:
    frame = (target.first + target.last) // 2
    return ScoredBox(target.rows[0].source, frame, target.label, target.get_box(frame), 0.0)


def _draw_tile(
    image: InputImage, kind: str, error: ScoredBox, show_frame: bool
) -> tuple[drawing.Canvas, str]:
    tile = drawing.crop_tile(image, error.box)
    if error.box:
        side, (_, _, width, height) = len(tile), error.box
        zoom = side / (3 * max(width, height))
        box = (side - width * zoom) / 2, (side - height * zoom) / 2, width * zoom, height * zoom
        tile = drawing.draw_boxes(tile, [(box, "", _COLOURS[kind])])
    caption = f"{kind} {error.label}"
    caption += f" {error.score:.2f}" if error.score else ""
    caption += f", frame {error.frame}" if show_frame else ""
    return tile, f"{caption}\n{error.source.name}"
