"""HOG + SVM detection: an image pyramid, the templates, the verifiers, then box merging."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.detection import Detection
from depthsign.detect.errors import InputError
from depthsign.detect.hog.box_merging import MAX_COVERAGE, merge_windows
from depthsign.detect.hog.model import MAX_ZOOM, unpack_hog_model
from depthsign.detect.hog.pyramid import Poses, Pyramid, convert_poses_to_boxes, scale_poses
from depthsign.detect.hog.templates import Proposals
from depthsign.detect.hog.verifier import Verifier
from depthsign.detect.model import Model
from depthsign.detect.photo import GrayImage, clip_detections, convert_to_grayscale
from depthsign.detect.suppression import suppress_overlaps
from depthsign.detect.tuning import Tuning

type Floats = NDArray[np.float64]

DEFAULT_LEVEL_PIXELS = 6_000_000
"""By default the minimum object size grows with the photo, so that no level exceeds this."""
MAX_LEVEL_PIXELS = 128_000_000
MAX_PYRAMID_PIXELS = 1_000_000_000
LOG_ODDS_PER_MARGIN = 3.0
"""A plain template's score is the logistic function of its margin times this."""
MIN_LOG_ODDS = -6.5
"""A window that scores less in any verification pass is rejected."""
LOG_ODDS_SCALE = 0.72
"""Maps MIN_LOG_ODDS to a score of 0.01."""
PREFILTER_WEIGHT, PREFILTER_OFFSET = 0.35, 4.0
"""The prefilter's errors differ from the verifier's, so its log odds minus the offset count too."""
FAST_MIN_LOG_ODDS = -4.0
"""The fast convolutional verifier passes windows that score more than this."""
FAST_WEIGHT = 0.2
"""The fast verifier's weight in the mean with the accurate one."""
HARD_NEGATIVE_OFFSET = 1.0
"""Added to that mean, because training on hard negatives alone lowers the log odds."""
MAX_WINDOWS_PER_OBJECT = 3
"""The accurate verifier scores only this many of each group of overlapping windows."""


class HogScanner:
    """The scanner for models of kind "hog". It is stateless and thread-safe."""

    def __init__(self, model: Model) -> None:
        self._hog = unpack_hog_model(model)

    def scan(self, image: object, tuning: Tuning) -> list[Detection]:
        """Detect the model's object.

        Args:
            image: A grey, BGR or BGRA uint8 photo.
            tuning: The thresholds and search settings.

        Returns:
            The detections, with boxes in pixels, clipped to the image.
        """
        hog, pixels = self._hog, convert_to_grayscale(image)
        if not tuning.is_selected(hog.label, hog.label):
            return []
        if not (zooms := self._compute_zooms(pixels, tuning)):
            return []
        threshold = tuning.get_threshold(hog.label, hog.label)
        if hog.verifier or hog.convolutional_verifiers:
            boxes, log_odds = self._detect_verified(pixels, zooms)
        else:
            boxes, log_odds = self._detect_plain(pixels, zooms)
        scores = _convert_to_scores(log_odds)
        is_kept = (scores >= threshold) & (boxes[:, 2:].min(axis=1) + 0.5 >= (tuning.min_size or 0))
        return clip_detections(hog.label, hog.label, boxes[is_kept], scores[is_kept], pixels)

    def _compute_zooms(self, pixels: GrayImage, tuning: Tuning) -> list[float]:
        hog, scale_factor = self._hog, tuning.scale_factor or self._hog.scale_factor
        if tuning.min_size is None:
            first_zoom = min(hog.first_zoom, math.sqrt(DEFAULT_LEVEL_PIXELS / pixels.size))
        else:
            shorter_side_px = hog.templates.size[0] * hog.box_scale / max(hog.aspect, 1)
            first_zoom = min(shorter_side_px / max(tuning.min_size, 1), MAX_ZOOM)
        zooms = hog.templates.compute_zooms(pixels.shape, first_zoom, scale_factor)
        areas = np.square(zooms) * pixels.size
        if areas.max(initial=0) > MAX_LEVEL_PIXELS or areas.sum() > MAX_PYRAMID_PIXELS:
            raise InputError(
                f"--min-size {tuning.min_size or 'unset'} and --scale-factor {scale_factor:g} need "
                f"a pyramid of {areas.sum() / 1e6:,.0f} megapixels for this photo; raise either"
            )
        return zooms

    def _detect_plain(self, pixels: GrayImage, zooms: list[float]) -> tuple[Floats, Floats]:
        poses, margins, _ = self._hog.templates.propose_windows(Pyramid(pixels, zooms))
        boxes, margins = self._convert_to_boxes(poses), margins.astype(float)
        groups = suppress_overlaps(boxes, margins, max_coverage=MAX_COVERAGE)
        min_margin, count = self._hog.templates.min_margin, min(self._hog.vote_count, len(zooms))
        totals = np.array([(margins[group[:count]] - min_margin).sum() for group in groups])
        means = min_margin + totals / count
        return boxes[[group[0] for group in groups]], LOG_ODDS_PER_MARGIN * means

    def _detect_verified(self, pixels: GrayImage, zooms: list[float]) -> tuple[Floats, Floats]:
        hog = self._hog
        verifier = hog.verifier or hog.convolutional_verifiers[-1]
        # The verifier's patch has a higher resolution than the window, and may need its own level.
        zoom = min(zooms[0] * verifier.size[0] / verifier.patch_scale / hog.templates.size[0], 1.0)
        extra_zooms = [zoom] if zoom > zooms[0] else []
        pyramid = Pyramid(pixels, extra_zooms + zooms)
        proposals = hog.templates.propose_windows(pyramid, first_level=len(extra_zooms))
        if hog.verifier:
            poses, log_odds = _verify_twice(hog.verifier, pyramid, proposals)
        else:
            poses, log_odds = self._verify_in_cascade(pyramid, proposals)
        boxes, log_odds = merge_windows(self._convert_to_boxes(poses), log_odds, pixels.size)
        return boxes, LOG_ODDS_SCALE * log_odds

    def _verify_in_cascade(self, pyramid: Pyramid, proposals: Proposals) -> tuple[Poses, Floats]:
        """Score each proposal with the fast network, and the best with the accurate one too."""
        fast, accurate = self._hog.convolutional_verifiers
        fast_log_odds, poses = fast.refine_poses(pyramid, proposals.poses)
        prior = _compute_prior(proposals)
        indices = np.flatnonzero(fast_log_odds + prior > FAST_MIN_LOG_ODDS)
        boxes, ranks = self._convert_to_boxes(poses[indices]), (fast_log_odds + prior)[indices]
        groups = suppress_overlaps(boxes, ranks, max_iou=0.5, max_coverage=1)
        indices = indices[[index for group in groups for index in group[:MAX_WINDOWS_PER_OBJECT]]]
        verified, poses = accurate.refine_poses(pyramid, poses[indices])
        verified += FAST_WEIGHT * (fast_log_odds[indices] - verified)
        log_odds = verified + HARD_NEGATIVE_OFFSET + prior[indices] - abs(poses[:, 3])
        is_kept = log_odds > MIN_LOG_ODDS
        return poses[is_kept], np.asarray(log_odds[is_kept], float)

    def _convert_to_boxes(self, poses: Poses) -> Floats:
        return convert_poses_to_boxes(scale_poses(poses, self._hog.box_scale), self._hog.aspect)


def _verify_twice(
    verifier: Verifier, pyramid: Pyramid, proposals: Proposals
) -> tuple[Poses, Floats]:
    """Score each proposal, then score it again at its corrected pose."""
    poses, prior = proposals.poses, _compute_prior(proposals)
    for _ in range(2):
        verified, poses = verifier.refine_poses(pyramid, poses)
        log_odds = verified + prior - abs(poses[:, 3])  # Most objects are upright.
        is_kept = log_odds > MIN_LOG_ODDS
        log_odds, poses, prior = log_odds[is_kept], poses[is_kept], prior[is_kept]
    return poses, np.asarray(log_odds, float)


def _compute_prior(proposals: Proposals) -> Floats:
    return PREFILTER_WEIGHT * (proposals.prefilter_log_odds.astype(float) - PREFILTER_OFFSET)


def _convert_to_scores(log_odds: Any) -> Any:
    return (1 + np.tanh(log_odds / 2)) / 2
