"""What each Hough check adds to the dartboard cascade.

    python benchmarks/dartboards.py [--data DIR] [--rendered [SEED]]

It reports on the real photos of darts/test. Choose thresholds with `--rendered` instead: drawn
boards and distractors on negatives that the model was not trained on, and those negatives alone.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.photo_timing import create_parser

import depthsign
from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.photo import convert_to_grayscale
from depthsign.stream.readers.photos import find_photos, read_photo
from depthsign.training.build_dartboard import split_negatives
from depthsign.training.figures import compute_f1_score
from depthsign.training.labels import read_labels
from depthsign.training.matching import match_boxes
from depthsign.training.recipes.board_scenes import DrawingPyramid, render_board_scene
from depthsign.training.recipes.drawn_boards import DISTRACTOR_KINDS, draw_board, draw_distractor

CHECKS = {"none": "cascade alone", "lines": "with lines", "all": "with lines and circles"}
Case = tuple[str, np.ndarray, list]
"""The table row that a photo belongs to, the photo, and its boards."""


def load_real_cases(data_directory: Path) -> Iterator[Case]:
    labels = read_labels(data_directory / "darts" / "test.csv")
    for path in find_photos([data_directory / "darts" / "test"]):
        boxes = [label.box for label in labels if label.source.name == path.name]
        yield path.name, read_photo(path), boxes


def render_cases(data_directory: Path, seed: int) -> Iterator[Case]:
    rng, template = (
        np.random.default_rng(seed),
        convert_to_grayscale(read_photo(data_directory / "darts" / "dart.bmp")),
    )
    for index, scene in enumerate(split_negatives(data_directory)[1]):
        background = scene.read_background()
        for design in (template, None, None):
            photo, box = render_board_scene(
                DrawingPyramid.from_image(draw_board(rng, design)), background, rng
            )
            yield "boards under 50 pixels" if min(box[2:]) < 50 else "larger boards", photo, [box]
        distractor = DrawingPyramid.from_image(
            draw_distractor(rng, DISTRACTOR_KINDS[index % len(DISTRACTOR_KINDS)])
        )
        yield "distractors", render_board_scene(distractor, background, rng)[0], []
        yield "real negatives", background, []


def count_outcomes(boards: list, detections: list) -> list[int]:
    """Count boards with a box on their centre, boards found at IoU 0.5, and other boxes."""
    centres = compute_box_centre(np.reshape([hit.box for hit in detections], (-1, 4)))
    marked = sum(
        (abs(centres - compute_box_centre(b)) < np.array(b[2:]) / 5).all(1).any() for b in boards
    )
    matches = match_boxes([("dartboard", board) for board in boards], detections, 0.5)
    return [marked, len(matches) - matches.count(None), matches.count(None)]


def format_row(name: str, counts: np.ndarray) -> str:
    boards, cells = counts[0], []
    for marked, true, false in counts[1:].reshape(-1, 3):
        rates = (
            f"{true / boards:.2f} / {compute_f1_score(true, false, boards):.2f}"
            if boards
            else "- / -"
        )
        cells.append(f"{marked} / {false} / {rates}")
    return f"| {name} | {boards} | {' | '.join(cells)} |"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--rendered", type=int, nargs="?", const=7, metavar="SEED")
    arguments = parser.parse_args()
    cases = (
        load_real_cases(arguments.data)
        if arguments.rendered is None
        else render_cases(arguments.data, arguments.rendered)
    )
    detectors = [depthsign.Detector("dartboard", checks=checks) for checks in CHECKS]
    rows: dict[str, np.ndarray] = {}
    for name, photo, boards in cases:
        outcomes = [count_outcomes(boards, detector.detect(photo)) for detector in detectors]
        rows[name] = rows.get(name, 0) + np.array([len(boards), *np.ravel(outcomes)])
    print("Each cell: boards marked / false boxes / recall / F1.\n")
    print(f"| photos | boards | {' | '.join(CHECKS.values())} |\n|---|---|---|---|---|")
    for name, counts in (*rows.items(), ("all", sum(rows.values()))):
        print(format_row(name, counts))
    for column, check in ((4, "lines"), (7, "lines and circles")):
        lost = [f"{c[1] - c[column]} in {name}" for name, c in rows.items() if c[1] > c[column]]
        print(f"\nMarked boards that {check} discard: {', '.join(lost) or 'none'}.")


if __name__ == "__main__":
    main()
