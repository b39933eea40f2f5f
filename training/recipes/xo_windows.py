"""The rendered frames that `xo` is trained on, and the windows that its verifiers read."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.depth.scan import (
    Array,
    Forest,
    PaddedDepth,
    accumulate_scores,
    compute_forest_scores,
)
from depthsign.detect.depth.scanner import verify_candidates
from depthsign.detect.depth.template import Geometry, Template, convert_to_fixed_point
from depthsign.detect.frame import Frame
from depthsign.training.depth.examples import Augmentation, Example, sample_affine_warp
from depthsign.training.depth.template_training import DEPTH_RANGE_M
from depthsign.training.recipes.rendered_frames import (
    render_crowd_frame,
    render_gesture_examples,
    render_negative_frame,
)
from depthsign.training.synthetic.ground_truth import LABELS
from depthsign.training.synthetic.mocap import MocapClip, load_mocap_clips
from depthsign.training.synthetic.negative_poses import NEAR_MISSES

CHUNK_SIZE = 250
WINDOW_AUGMENTATION = Augmentation(roll_deg=7, zoom=(0.93, 1.1), stretch=0.05)
_HOLDING_ACTIVITIES = ("hold", "hold a phone", "clasp", "guard", "talk", "rub hands")
_REJECTION_QUANTILE = 0.004
"""Of the positive windows, at each tree. A gesture needs only one of its many windows."""
_MAX_ANCHOR_ERROR = 0.27
"""A positive's anchor is within this many box widths of the ideal one."""


class WindowDataset(NamedTuple):
    """One verifier's training data."""

    positives: Array
    """(count, probes) uint8."""
    corrections: Array
    """(count, 3): each positive's box shift right and down in metres, and its log scale."""
    negatives: Array


class FrameRenderer(NamedTuple):
    """Renders seeded chunks of frames, with the same result in any process."""

    seed: int
    mocap_path: Path

    def render_chunk(self, purpose: str, kind: str, index: int) -> list[Any]:
        """Render `CHUNK_SIZE` scenes.

        Args:
            purpose: Separates the random streams of different training steps.
            kind: A shape; or for negatives "activity", "mocap", "holding", "crowd" or
                "nearly SHAPE".
            index: The chunk's index.

        Returns:
            Two `Example`s for each scene of a shape, or one `Frame` for each negative scene.
        """
        rng = np.random.default_rng([self.seed, *f"{purpose} {kind}".encode(), index])
        scenes = range(CHUNK_SIZE)
        if kind in LABELS:
            return [example for _ in scenes for example in render_gesture_examples(rng, kind)]
        if kind.startswith("nearly "):
            activities = NEAR_MISSES[kind.removeprefix("nearly ")]
            return [render_negative_frame(rng, str(rng.choice(activities))) for _ in scenes]
        if kind == "holding":
            return [
                render_negative_frame(rng, str(rng.choice(_HOLDING_ACTIVITIES)), is_holding=True)
                for _ in scenes
            ]
        clips = [] if kind == "activity" else _load_training_clips(self.mocap_path)
        if kind == "crowd":
            return [render_crowd_frame(rng, clips) for _ in scenes]
        return [render_negative_frame(rng, clips=clips) for _ in scenes]

    def collect_windows(
        self, templates: list[Template], kind: str, index: int
    ) -> list[WindowDataset]:
        """Render a chunk, and sample the windows that pass each template's trees.

        Args:
            templates: Templates without verifiers.
            kind: As for `render_chunk`.
            index: The chunk's index.

        Returns:
            One dataset for each template.
        """
        rng = np.random.default_rng([self.seed, *kind.encode(), index])
        columns: list[tuple[list[Array], ...]] = [([], [], []) for _ in templates]
        # The first chunks are those of the trees' last round.
        for scene in self.render_chunk("trees" if kind in LABELS else "round 2", kind, index):
            padded = PaddedDepth.from_frame(scene if isinstance(scene, Frame) else scene.frame)
            find_anchors = cache(padded.find_anchors)
            for template, (positives, corrections, negatives) in zip(
                templates, columns, strict=True
            ):
                geometry = template.geometry
                is_positive = geometry.shape == kind
                if not is_positive and geometry.label == LABELS.get(kind):
                    continue
                anchors = find_anchors(*DEPTH_RANGE_M, geometry.anchor_step_m)
                anchors = verify_candidates(template, padded, anchors)[0]
                if is_positive:
                    anchors = anchors[_is_on_gesture(geometry, scene, anchors)]
                for anchor in anchors:
                    warp = sample_affine_warp(rng, WINDOW_AUGMENTATION)
                    offsets = convert_to_fixed_point(geometry.probes_m @ warp.T)
                    window = padded.sample_windows(anchor[None], offsets)
                    (positives if is_positive else negatives).append(window)
                    if is_positive:
                        corrections.append(_compute_correction(geometry, scene, anchor, warp))
        probe_count = len(templates[0].geometry.offsets)
        return [
            WindowDataset(
                np.array(positives, np.uint8).reshape(-1, probe_count),
                np.array(corrections, np.float32).reshape(-1, 3),
                np.array(negatives, np.uint8).reshape(-1, probe_count),
            )
            for positives, corrections, negatives in columns
        ]


def tighten_trees(
    template: Template, dataset: WindowDataset, minimum_score: float
) -> tuple[Template, WindowDataset]:
    """Raise the rejection thresholds, which boosting leaves low enough for the hardest views.

    Args:
        template: A shape's first stage.
        dataset: The windows that pass it.
        minimum_score: The threshold after the last tree.

    Returns:
        The faster template, and the dataset without the negatives that are now far from passing.
    """
    trees = template.trees
    unlimited = trees._replace(rejection_thresholds=trees.rejection_thresholds - np.inf)
    positives, negatives = dataset.positives, dataset.negatives
    positives = positives[compute_forest_scores(positives, unlimited) > minimum_score + 1]
    scores, thresholds = np.zeros(len(positives), np.float32), trees.rejection_thresholds.copy()
    for index in range(len(thresholds)):
        accumulate_scores(positives, scores, Forest(*(a[index : index + 1] for a in unlimited)))
        quantile = min(float(np.quantile(scores, _REJECTION_QUANTILE)), minimum_score)
        thresholds[index] = max(thresholds[index], quantile)
    negatives = negatives[compute_forest_scores(negatives, unlimited) > minimum_score - 1]
    trees = trees._replace(rejection_thresholds=thresholds)
    return replace(template, trees=trees), dataset._replace(negatives=negatives)


@cache
def _load_training_clips(path: Path) -> list[MocapClip]:
    return [clip for clip in load_mocap_clips(path) if not clip.is_held_out]


def _is_on_gesture(geometry: Geometry, example: Example, anchors: Array) -> Array:
    errors_m = np.hypot(*(anchors[:, :2] - 0.5 - example.anchor).T) / example.pixels_per_metre
    is_at_depth = abs(anchors[:, 2] / 1000 - example.anchor_m) < 0.2
    return is_at_depth & (errors_m < _MAX_ANCHOR_ERROR * geometry.width_m)


def _compute_correction(geometry: Geometry, example: Example, anchor: Array, warp: Array) -> Array:
    """Compute the shift and log scale from the anchor's mean box to the true one, after `warp`."""
    metres_per_px = anchor[2] / 1000 / example.frame.focal
    offset_px = compute_box_centre(example.box) - anchor[:2] + 0.5
    centre_m = np.linalg.solve(warp, offset_px * metres_per_px)
    area_m2 = example.box[2] * example.box[3] * metres_per_px**2 / np.linalg.det(warp)
    log_scale = np.log(np.sqrt(area_m2 * geometry.aspect) / geometry.width_m)
    return np.array([*(centre_m - geometry.offset_m), log_scale])
