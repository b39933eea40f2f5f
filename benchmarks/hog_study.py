"""The plain HOG template at three cell sizes, with and without mirrored positives.

    python benchmarks/hog_study.py [--data DIR] [--pictures docs]

A tenth of the real crops and scenes is held out for the classifier's rates. AP and the counts are
those of a template trained on all of them, on the real CMU+MIT photos. It takes a few minutes.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from harness.photo_timing import PROJECT_DIRECTORY, create_parser

from depthsign import Detector
from depthsign.detect.drawing import encode_image
from depthsign.detect.files import write_atomically
from depthsign.detect.hog.model import unpack_hog_model
from depthsign.detect.hog.scanner import LOG_ODDS_PER_MARGIN
from depthsign.training.evaluation import evaluate
from depthsign.training.evaluation.plots import plot_curves
from depthsign.training.hog.dataset import HogDataset
from depthsign.training.hog.pipeline import train_hog
from depthsign.training.hog.template_training import (
    TemplateConfig,
    compute_original_windows,
    sample_random_windows,
)
from depthsign.training.hog.visualization import draw_templates
from depthsign.training.labels import read_labels
from depthsign.training.photos.examples import load_photo_examples

REPORTED_AP = {(6, False): 0.829, (4, False): 0.889, (3, False): 0.904, (4, True): 0.918}
MIN_IOU = 0.3
MARGIN = 0.3
HELD_OUT_WINDOWS = 20_000


def split_items(items, run_length):
    """Split 9:1, in runs, because consecutive crops often come from one photo."""
    parts = [], []
    for index, item in enumerate(items):
        parts[index // run_length % 10 == 9].append(item)
    return parts


def measure_rates(model, examples):
    """Return the fractions of crops, and of random scene windows, with a positive margin."""
    templates, rng = unpack_hog_model(model).templates, np.random.default_rng(0)
    grid = templates.weights.shape[2:0:-1]
    config = TemplateConfig(grid, templates.cell_px, negatives=HELD_OUT_WINDOWS)
    dataset = HogDataset(examples, config.size, rng)
    window_sets = (
        compute_original_windows(dataset, config, False, rng),
        sample_random_windows(dataset, config, rng, 1),
    )
    return [
        np.mean([templates.filters.correlate(window) > 0 for window in windows])
        for windows in window_sets
    ]


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--pictures", type=Path, default=PROJECT_DIRECTORY / "docs")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    faces = arguments.data / "faces"
    examples = load_photo_examples(None, faces / "positives", [faces / "negatives"], "face")
    training, held_out = (
        replace(examples, positives=positives, scenes=scenes)
        for positives, scenes in zip(
            split_items(examples.positives, 50), split_items(examples.scenes, 1), strict=True
        )
    )
    labels = read_labels(faces / "test.csv")
    labelled = {row.source.name for row in labels}
    negatives = [path for path in sorted((faces / "test").iterdir()) if path.name not in labelled]
    threshold = 1 / (1 + np.exp(-LOG_ODDS_PER_MARGIN * MARGIN))

    print("| cell | mirrored | AP | reported | true rate | false rate | found | missed | false |")
    print("|---" * 9 + "|")
    curves = {}
    for cell_size in (6, 4, 3):
        for flip in (False, True):
            settings = {"cell_size": cell_size, "flip": flip, "threads": arguments.threads}
            model = train_hog(training, plain=True, **settings)
            true_rate, false_rate = measure_rates(model, held_out)
            model = train_hog(examples, plain=True, **settings)
            detector = Detector(model, arguments.threads, min_score=threshold)
            result = evaluate(detector, labels, negatives, min_iou=MIN_IOU)
            metrics = result.box_figures()
            curves[f"cell {cell_size}" + ", mirrored" * flip] = result.compute_curves()["face"]
            print(
                f"| {cell_size} | {'yes' if flip else 'no'} | {metrics['ap']:.3f} "
                f"| {REPORTED_AP.get((cell_size, flip), '')} | {true_rate:.1%} | {false_rate:.3%} "
                f"| {metrics['found']} | {metrics['missed']} | {metrics['false']} |",
                flush=True,
            )
    images = {
        "hog-curves.png": plot_curves(curves, threshold=threshold),
        "hog-template.png": encode_image(draw_templates(model)),
    }
    for name, encoded in images.items():
        with write_atomically(arguments.pictures / name) as file:
            file.write(encoded)


if __name__ == "__main__":
    main()
