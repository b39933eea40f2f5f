"""Sets each depth template's threshold on held-out data, and reports its figures."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from depthsign.detect.depth.scan import Array
from depthsign.detect.depth.template import Template
from depthsign.detect.parallel import map_in_order
from depthsign.training.depth.examples import Example
from depthsign.training.depth.pose_dataset import PoseDataset
from depthsign.training.depth.template_training import (
    NegativeBatch,
    NegativeFrame,
    calibrate_template,
    compute_maximum_score,
    compute_positive_quantiles,
)

_SUFFICIENT_NEGATIVE_FRAMES = 1000
_MIN_FPS = 15


def score_negatives(
    templates: Sequence[Template], batches: Iterable[NegativeBatch], threads: int
) -> list[Array]:
    """Compute each template's best score in each frame.

    Args:
        templates: The templates.
        batches: The frames.
        threads: The number of threads.

    Returns:
        A (frames, templates) array for each run of consecutive frame numbers within a batch. The
        score is minus infinity where the frame excludes the template's label.
    """

    def score_frame(negative: NegativeFrame) -> list[float]:
        return [
            -np.inf
            if template.geometry.label in negative.excluded_labels
            else compute_maximum_score(template, negative.frame)
            for template in templates
        ]

    def score_batch(batch: NegativeBatch) -> list[Array]:
        rows = np.array([[negative.frame.number, *score_frame(negative)] for negative in batch])
        if not len(rows):
            return []
        return np.split(rows[:, 1:], np.flatnonzero(np.diff(rows[:, 0]) != 1) + 1)

    return list(chain.from_iterable(map_in_order(score_batch, batches, threads)))


def compute_sustained_score(runs: Iterable[Array], hold_s: float) -> float:
    """Find the highest score that lasts long enough to start an event.

    Args:
        runs: The scores of each run of consecutive frames.
        hold_s: The template's hold.

    Returns:
        The score, or minus infinity if no run is as long as the hold.
    """
    frame_count = max(int(hold_s * _MIN_FPS), 1)
    windows = (sliding_window_view(run, frame_count) for run in runs if len(run) >= frame_count)
    return max((float(window.min(axis=1).max()) for window in windows), default=-np.inf)


def calibrate_pose(
    dataset: PoseDataset, template: Template, user_runs: list[Array], bundled_scores: Array
) -> tuple[Template, dict[str, str]]:
    """Choose a template's threshold.

    Args:
        dataset: The pose's examples.
        template: Its trained template.
        user_runs: Its scores on each run of the user's held-out negative frames.
        bundled_scores: Its scores on the held-out bundled negatives.

    Returns:
        The calibrated template, and its figures as text by name.
    """
    user_scores = np.concatenate([np.empty(0), *user_runs])
    low, quartile, median = compute_positive_quantiles(dataset.state, (0.04, 0.25, 0.5))
    bundled_high, bundled_extreme = np.quantile(bundled_scores, (0.99, 0.997), method="higher")
    # Other people score lower than the teacher, but only many of the user's negatives can show
    # that a lower threshold is safe. Bundled negatives may contain the pose, so they are capped.
    if len(user_scores) >= _SUFFICIENT_NEGATIVE_FRAMES:
        low = min(low, bundled_extreme)
    sustained = compute_sustained_score(user_runs, template.geometry.hold_s) + 0.1
    negative_bound = min(max(bundled_high, sustained), quartile)
    threshold = float(max(template.trees.rejection_thresholds[-1], low, negative_bound))
    calibrated = calibrate_template(template, threshold, max((median - threshold) / 6, 0.25))

    detected = [detect_examples(calibrated, examples) for examples in dataset.held_out]
    found_count = sum(np.mean(frames) >= 0.5 for frames in detected)
    widths_m, heights_m, right_m, down_m = dataset.sizes_m.T
    figures = {
        "width/height": _format_spread(widths_m / heights_m),
        "width": _format_spread(widths_m, " m"),
        "height": _format_spread(heights_m, " m"),
        "anchor": f"{_format_spread(-right_m, ' m')} right of the box's centre, "
        f"{_format_spread(-down_m, ' m')} below",
        "held-out takes": f"{found_count} of {len(detected)} found, "
        f"in {np.concatenate(detected).mean():.0%} of their frames",
    }
    if len(user_scores):
        false_count = (user_scores >= threshold).sum()
        figures["held-out negatives"] = f"false in {false_count} of {len(user_scores)} frames"
    return calibrated, figures


def detect_examples(template: Template, examples: Iterable[Example]) -> list[bool]:
    """Run a calibrated template at its default threshold.

    Args:
        template: The template.
        examples: Examples of any pose.

    Returns:
        Whether the template fires in each example's frame.
    """
    return [compute_maximum_score(template, example.frame) >= 0 for example in examples]


def _format_spread(values: Array, unit: str = "") -> str:
    return f"{np.median(values) + 0:.2f} ± {values.std():.2f}{unit}"  # + 0 turns -0.0 into 0.0
