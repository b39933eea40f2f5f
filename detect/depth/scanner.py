"""Runs the templates of depth models on a frame."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from depthsign.detect.boxes import compute_coverage
from depthsign.detect.depth.scan import Array, Forest, PaddedDepth
from depthsign.detect.depth.template import Geometry, Template, load_templates
from depthsign.detect.depth.verifier import OUTPUT_COUNT
from depthsign.detect.detection import Detection, convert_to_score
from depthsign.detect.frame import Frame
from depthsign.detect.model import Model
from depthsign.detect.suppression import suppress_overlaps
from depthsign.detect.tuning import DEFAULT_MIN_SCORE, DEFAULT_NEAR_M, Tuning

SAME_PERSON_DEPTH_M = 0.4
MIN_VISIBLE_FRACTION = 0.7
"""Of a box. The outside of the image reads as empty space, which can complete a false pose."""
MIN_LOG_ODDS = -8.0
"""Weaker windows are never reported. This is a score of 0.1."""
_MIN_LEADER_LOG_ODDS = -5.0
"""A cluster is rejected if the verifier gives its best anchor less than this."""


class DepthScanner:
    """Scans for all templates together, so that they share the frame's anchors."""

    def __init__(self, models: list[Model]) -> None:
        self._templates_by_model = [load_templates(model) for model in models]
        # Compile now the kernels that would otherwise first run at the first gesture.
        suppress_overlaps([], [])
        padded = PaddedDepth.from_frame(Frame([[0]], 500))
        for templates in self._templates_by_model:
            for template in filter(lambda template: template.verifier, templates):
                _run_template_verifier(template, padded, np.zeros((1, 4), np.int32))

    def scan(self, frame: Frame, tuning: Tuning) -> list[Detection]:
        """Find candidate gestures. Thread-safe.

        Args:
            frame: The frame.
            tuning: Supplies the depth range. The caller applies thresholds and `only` afterwards,
                so that they cannot turn an O into an X.

        Returns:
            The candidates after non-maximum suppression.
        """
        padded = PaddedDepth.from_frame(frame)
        find_anchors = cache(padded.find_anchors)
        candidates = []
        for templates in self._templates_by_model:
            detections: list[Detection] = []
            for template in templates:
                geometry = template.geometry
                near_m = geometry.near_m if tuning.near == DEFAULT_NEAR_M else tuning.near
                anchors = find_anchors(near_m, tuning.far, geometry.anchor_step_m)
                anchors, outputs = verify_candidates(template, padded, anchors)
                detections += _build_detections(geometry, frame, anchors, outputs, tuning)
            candidates += _suppress_competing_shapes(detections)
        return candidates


def find_candidates(
    geometry: Geometry, trees: Forest, padded: PaddedDepth, anchors: Array
) -> tuple[Array, Array]:
    """Run one template's trees.

    Args:
        geometry: The template's geometry.
        trees: Its trees.
        padded: The frame.
        anchors: Rows from `PaddedDepth.find_anchors`.

    Returns:
        The anchors that pass the trees, and their scores.
    """
    far_mm = int(1000 * geometry.width_m * padded.focal / geometry.min_width_px)
    return padded.scan_anchors(anchors, geometry.offsets, trees, far_mm)


def verify_candidates(
    template: Template, padded: PaddedDepth, anchors: Array
) -> tuple[Array, Array]:
    """Run one template's trees, then its verifier on the best anchors of each cluster.

    Args:
        template: The template.
        padded: The frame.
        anchors: Rows from `PaddedDepth.find_anchors`.

    Returns:
        The remaining anchors, and their (anchors, `OUTPUT_COUNT`) outputs. Without a verifier,
        these are the trees' score and no box correction.
    """
    geometry = template.geometry
    anchors, scores = find_candidates(geometry, template.trees, padded, anchors)
    selected, leaders = padded.select_candidates(anchors, scores, 0.6 * geometry.width_m)
    outputs = np.zeros((len(anchors), OUTPUT_COUNT), np.float32)
    outputs[:, 0] = scores
    if template.verifier and len(selected):
        # Most clusters are rejected on their best anchor alone.
        is_leader = selected == leaders
        rows = selected[is_leader]
        outputs[rows] = _run_template_verifier(template, padded, anchors[rows])
        is_kept = outputs[leaders, 0] > _MIN_LEADER_LOG_ODDS
        if len(rows := selected[is_kept & ~is_leader]):
            outputs[rows] = _run_template_verifier(template, padded, anchors[rows])
        selected = selected[is_kept]
    return anchors[selected], outputs[selected]


def _run_template_verifier(template: Template, padded: PaddedDepth, anchors: Array) -> Array:
    assert template.verifier is not None
    grid = template.geometry.grid
    windows = padded.sample_windows(anchors, template.geometry.offsets[:-1])
    return template.verifier.compute_outputs(windows.reshape(-1, grid, grid))


def _build_detections(
    geometry: Geometry, frame: Frame, anchors: Array, outputs: Array, tuning: Tuning
) -> Iterator[Detection]:
    is_kept = outputs[:, 0] > MIN_LOG_ODDS
    # A body check may raise a candidate from the default threshold to a higher one.
    min_score = min(tuning.lowest_threshold, DEFAULT_MIN_SCORE)
    # Most frames return here. The rest holds the GIL, which would delay other threads.
    if not is_kept.any() or convert_to_score(float(outputs[:, 0].max())) < min_score:
        return
    anchors, outputs = anchors[is_kept], outputs[is_kept]
    log_odds, corrections = outputs[:, 0], outputs[:, 1:].clip(-1, 1)
    px_per_m = frame.focal * 1000 / anchors[:, 2:3]
    centres = anchors[:, :2] - 0.5 + px_per_m * (corrections[:, :2] + geometry.offset_m)
    sizes = px_per_m * np.exp(corrections[:, 2:]) * geometry.width_m / (1, geometry.aspect)
    rows = np.hstack([centres - sizes / 2, sizes, anchors[:, 2:3] / 1000])
    # Two narrow boxes on one pose may not overlap, so suppression limits their aspect ratio to 2.
    padded_sizes = np.maximum(sizes, sizes.max(axis=1, keepdims=True) / 2)
    padded_boxes = np.hstack([centres - padded_sizes / 2, padded_sizes])
    image_box = (0, 0, *frame.depth.shape[::-1])
    for cluster in suppress_overlaps(padded_boxes, log_odds):
        if (score := convert_to_score(float(log_odds[cluster[0]]))) < min_score:
            return
        weights = np.exp(log_odds[cluster] - log_odds[cluster[0]])
        x, y, width, height, z_m = (weights @ rows[cluster] / weights.sum()).tolist()
        if compute_coverage((x, y, width, height), image_box) >= MIN_VISIBLE_FRACTION:
            yield Detection(
                geometry.label,
                geometry.shape,
                (x, y, width, height),
                score,
                frame.position(x + width / 2, y + height / 2, z_m),
                geometry.hold_s,
            )


def _suppress_competing_shapes(detections: list[Detection]) -> list[Detection]:
    """Keep the best of the detections that overlap at one depth: two arms make one gesture."""
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        assert detection.position is not None
        if not any(
            other.position
            and abs(other.position[2] - detection.position[2]) < SAME_PERSON_DEPTH_M
            and compute_coverage(other.box, detection.box) > 0.5
            for other in kept
        ):
            kept.append(detection)
    return kept
