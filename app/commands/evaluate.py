"""`depthsign evaluate`: metrics and plots for a model, or for the body tracker."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from depthsign import options
from depthsign.detect.errors import InputError

if TYPE_CHECKING:
    from depthsign.training.evaluation.result import Evaluation

CURVES_NAME, ERROR_SHEET_NAME = "curves.png", "mistakes.png"


@click.command()
@click.argument("labels_path", metavar="LABELS", type=click.Path(path_type=Path))
@click.argument("more_negatives", metavar="", nargs=-1)
@click.option(
    "--negatives",
    multiple=True,
    metavar="PATH...",
    help="Recordings, photos or directories that contain nothing to detect.",
)
@click.option(
    "--iou",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="I",
    help="Minimum overlap of a correct box (0.3 on depth, 0.5 on photos).",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.15,
    metavar="M",
    help="Maximum error of a correct keypoint, in metres (0.15).",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="evaluation",
    metavar="DIR",
    help="Directory for the plots and the error sheet (evaluation).",
)
@click.option("--pictures/--no-pictures", default=True, help="Save those images (yes).")
@options.detector
@options.photo
@options.aggregator
@options.reading
@options.config
def evaluate(
    labels_path: Path,
    more_negatives: tuple[str, ...],
    negatives: tuple[str, ...],
    iou: float | None,
    tolerance: float,
    as_json: bool,
    output: Path,
    pictures: bool,
    **values: Any,
) -> None:
    """Measure a model against labels, or the tracker against reference keypoints.

    LABELS is a label file, a directory of annotations or of one subdirectory for each label, or a
    file of `depthsign track` lines. Frames that it does not cover are not scored.
    """
    if more_negatives and not negatives:
        raise InputError(
            f"{more_negatives[0]}: unexpected second LABELS argument; put --negatives before it"
        )

    from depthsign.terminal.progress import show_progress
    from depthsign.terminal.report import print_evaluation
    from depthsign.training import evaluation
    from depthsign.training.evaluation.keypoint_reference import is_keypoint_reference
    from depthsign.training.evaluation.keypoints import evaluate_keypoints
    from depthsign.workflows.offline import announce_compilation, create_detector

    negatives += more_negatives
    read_options = options.reading.select_values(values)
    if is_keypoint_reference(labels_path):
        announce_compilation()
        tracker_options = options.tracker.select_values(values)
        tracker_options.pop("threads", None)
        with show_progress() as progress:
            keypoints = evaluate_keypoints(
                labels_path,
                negatives,
                tolerance_m=tolerance,
                tracker_options=tracker_options,
                read_options=read_options,
                progress=progress,
            )
        print_evaluation(keypoints, as_json)
        return

    detector = create_detector(values)
    with show_progress() as progress:
        result = evaluation.evaluate(
            detector,
            labels_path,
            negatives,
            read_options=read_options,
            aggregator_options=options.aggregator.select_values(values),
            min_iou=iou,
            progress=progress,
        )
    print_evaluation(result, as_json)
    if pictures:
        _save_images(result, output, detector.tuning.min_score, read_options)


def _save_images(
    result: Evaluation, directory: Path, threshold: float, read_options: dict[str, Any]
) -> None:
    from depthsign.detect import files
    from depthsign.detect.drawing import encode_image
    from depthsign.training.evaluation.error_report import draw_error_sheet, select_worst_errors
    from depthsign.training.evaluation.plots import plot_curves

    files.make_directory(directory)
    images = {}
    curves, gesture_count = result.compute_curves(), int(result.event_figures()["gestures"] or 0)
    if curves or gesture_count:
        images[CURVES_NAME] = plot_curves(
            curves,
            threshold=threshold,
            event_sweep=result.sweep_thresholds(),
            gesture_count=gesture_count,
        )
    if errors := select_worst_errors(result):
        sheet = draw_error_sheet(errors, result.reads_depth, read_options)
        images[ERROR_SHEET_NAME] = encode_image(sheet)
    for name in (CURVES_NAME, ERROR_SHEET_NAME):
        if name in images:
            click.echo(f"Saved {files.write_image(directory / name, images[name])}", err=True)
        else:  # an image from an earlier run would be mistaken for a result of this one
            stale_path = files.find_unused_path(directory / name, files.is_own_image)
            files.delete_file(stale_path, files.is_own_image)
