"""A gesture in a frame, and the augmented positive windows that are sampled from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.depth.scan import ANCHOR_LEVEL, LEVEL_MM, Array, PaddedDepth
from depthsign.detect.depth.template import MAX_SIZE_M, Geometry, convert_to_fixed_point
from depthsign.detect.detection import Box
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame

_MARGIN_FRACTION, _MARGIN_RANGE_M = 0.42, (0.08, 0.3)
"""A window extends beyond its box by this fraction of the longer side, clipped to this range, to
include the body that the pose belongs to."""
_MIN_SIDE_PX = 16
"""A box whose longer side is shorter has too few pixels to detect."""


class BoxedFrame(NamedTuple):
    """A frame and the box of a pose in it."""

    frame: Frame
    box: Box

    def flip_horizontally(self) -> BoxedFrame:
        """Return the mirror image of the frame and the box."""
        x, y, width, height = self.box
        flipped_box = self.frame.depth.shape[1] - x - width, y, width, height
        return BoxedFrame(self.frame.flip_horizontally(), flipped_box)

    def get_slices(self, fraction: float = 1.0) -> tuple[slice, slice]:
        """Return the rows and columns of the central `fraction` of the box."""
        corner, size = np.array(self.box[:2]), np.array(self.box[2:])
        corners = corner + size * [[(1 - fraction) / 2], [(1 + fraction) / 2]]
        (left, top), (right, bottom) = corners.clip(0).astype(int).tolist()
        return slice(top, bottom + 1), slice(left, right + 1)

    def measure_front_mm(self, fraction: float = 1.0) -> float:
        """Return the 10th percentile of depth in the central `fraction` of the box; 0 if empty."""
        depth = self.frame.depth[self.get_slices(fraction)]
        return float(np.quantile(depth[depth > 0], 0.1)) if depth.any() else 0.0


@dataclass(frozen=True)
class Example:
    """A boxed frame with the anchor that its window is positioned relative to."""

    frame: Frame
    box: Box
    anchor: tuple[float, ...]
    """The (x, y) pixel, on a solid surface."""
    anchor_m: float
    """The anchor's approximate depth."""

    def flip_horizontally(self) -> Example:
        """Return the mirror image of the example."""
        anchor = self.frame.depth.shape[1] - self.anchor[0], self.anchor[1]
        return Example(*BoxedFrame(self.frame, self.box).flip_horizontally(), anchor, self.anchor_m)

    @property
    def pixels_per_metre(self) -> float:
        """The image scale at the anchor's depth."""
        return self.frame.focal / self.anchor_m


@dataclass(frozen=True)
class Augmentation:
    """The random variation of each example, which simulates other people and camera mounts."""

    copies: int = 1
    anchor_radius_m: float = 0.022
    """Anchors this close to the example's own are positives too."""
    roll_deg: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    stretch: float = 0.0
    """The standard deviation of the log scale along each image axis."""
    elastic_warp: float = 0.0
    """The relative displacement of parts, as a fraction of the box's size."""
    dilation: float = 0.0
    """The maximum growth of outlines, in probes."""
    tilt_deg: float = 0.0
    gain: float = 0.0
    """The standard deviation of the log scale of relative depth."""
    noise_mm: float = 0.0
    wall_probability: float = 0.0
    """The probability of a wall or furniture close behind the pose."""


class PositiveWindows(NamedTuple):
    """Sampled windows of a pose."""

    windows: Array
    """(n, probes) uint8."""
    group_ids: Array
    """(n,): equal for the consecutive windows of one augmented view."""


def measure_examples(examples: Iterable[Example]) -> Array:
    """Measure the boxes in metres.

    Args:
        examples: Examples of one pose.

    Returns:
        (n, 4): each box's width, height, and centre (x, y) relative to the anchor.
    """
    return np.array(
        [
            np.r_[example.box[2:], compute_box_centre(example.box) - example.anchor]
            / example.pixels_per_metre
            for example in examples
        ]
    )


def fit_geometry(
    label: str, shape: str, sizes_m: Array, aspect: float | None, hold_s: float
) -> Geometry:
    """Fit a template's box and window to the median example.

    Args:
        label: The template's label.
        shape: The template's shape.
        sizes_m: The result of `measure_examples`.
        aspect: Width over height, to override the measured ratio; the box's area is kept.
        hold_s: How long the pose must be held to start an event.

    Returns:
        The geometry.
    """
    aspect = aspect or round(float(np.median(sizes_m[:, 0] / sizes_m[:, 1])), 3)
    width_m = round(float(np.median(np.sqrt(sizes_m[:, 0] * sizes_m[:, 1] * aspect))), 4)
    right_m, down_m = np.median(sizes_m[:, 2:], axis=0).round(4).tolist()
    box_m = np.array([width_m, width_m / aspect])
    margin_m = np.clip(_MARGIN_FRACTION * box_m.max(), *_MARGIN_RANGE_M)
    window_m = tuple(np.minimum(box_m + 2 * margin_m, MAX_SIZE_M).tolist())
    min_width_px = max(round(_MIN_SIDE_PX * min(aspect, 1)), 1)
    offset_m = right_m, down_m
    return Geometry(label, shape, aspect, width_m, offset_m, window_m, hold_s, min_width_px)


def extract_positive_windows(
    rng: Generator, geometry: Geometry, examples: Iterable[Example], augmentation: Augmentation
) -> PositiveWindows:
    """Sample augmented windows at the anchors that the scan itself finds near each example.

    Args:
        rng: The random generator.
        geometry: The template's geometry.
        examples: Examples of the pose.
        augmentation: The variation to apply.

    Returns:
        Up to three windows for each copy of each example.

    Raises:
        InputError: No example has an anchor.
    """
    groups = []
    for example in examples:
        depth = PaddedDepth.from_frame(example.frame)
        anchors = _find_nearby_anchors(depth, example, augmentation.anchor_radius_m)
        for _ in range(augmentation.copies if len(anchors) else 0):
            selected = anchors[rng.permutation(len(anchors))[:3]]
            probes_m = _warp_probes(rng, geometry, augmentation)
            probes_m = probes_m @ sample_affine_warp(rng, augmentation).T
            windows = depth.sample_windows(selected, convert_to_fixed_point(probes_m))
            if augmentation.dilation and rng.random() < 0.6:
                shift_m = rng.uniform(-1, 1, 2) * geometry.window_m * augmentation.dilation
                for sign in (1, -1):
                    offsets = convert_to_fixed_point(probes_m + sign * shift_m / geometry.grid)
                    shifted = depth.sample_windows(selected, offsets)
                    windows[:, :-1] = np.minimum(windows, shifted)[:, :-1]
            groups.append(_augment_depth(rng, windows, geometry, augmentation))
    if not groups:
        raise InputError(
            f"the boxes labelled {geometry.label!r} contain no foreground surface; "
            "check the labels, and hold the pose clear of walls and furniture"
        )
    group_ids = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return PositiveWindows(np.concatenate(groups), group_ids)


def _find_nearby_anchors(depth: PaddedDepth, example: Example, radius_m: float) -> Array:
    # The example's anchor may be a joint below the skin, so search mostly in front of it.
    anchors = depth.find_anchors(example.anchor_m - 0.2, example.anchor_m + 0.05)
    distances_px = np.hypot(*(anchors[:, :2] - 0.5 - example.anchor).T)
    return anchors[distances_px <= radius_m * example.pixels_per_metre]


def sample_affine_warp(rng: Generator, augmentation: Augmentation) -> Array:
    """Draw a rotation and a scale.

    Args:
        rng: The random generator.
        augmentation: Gives `roll_deg`, `zoom` and `stretch`.

    Returns:
        The (2, 2) matrix from offsets in the augmented view to offsets in the example's frame.
    """
    roll = np.radians(augmentation.roll_deg * rng.uniform(-1, 1))
    scales = rng.uniform(*augmentation.zoom) * np.exp(rng.normal(0, augmentation.stretch, 2))
    return np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]]) / scales


def _warp_probes(rng: Generator, geometry: Geometry, augmentation: Augmentation) -> Array:
    """Displace the probes by a random sinusoidal field that is zero at the anchor."""
    if not augmentation.elastic_warp:
        return geometry.probes_m
    size_m = geometry.width_m * max(1, 1 / geometry.aspect)
    waves = np.sin(geometry.probes_m @ rng.normal(0, 4 / size_m, (2, 2)) + rng.uniform(0, 7, 2))
    amplitudes_m = rng.normal(0, augmentation.elastic_warp * size_m, (2, 2))
    return geometry.probes_m + (waves - waves[-1]) @ amplitudes_m


def _augment_depth(
    rng: Generator, windows: Array, geometry: Geometry, augmentation: Augmentation
) -> Array:
    """Apply tilt, gain, noise and a background surface to the windows' values."""
    wall_probability = augmentation.wall_probability
    if not any((augmentation.tilt_deg, augmentation.gain, augmentation.noise_mm, wall_probability)):
        return windows
    slope = np.tan(np.radians(augmentation.tilt_deg * rng.uniform(-1, 1, 2)))
    change_mm = 1000 * geometry.probes_m @ slope
    change_mm += augmentation.noise_mm * rng.random() * rng.standard_normal(len(change_mm))
    gain = np.exp(rng.normal(0, augmentation.gain))
    values = ANCHOR_LEVEL + (windows - np.float32(ANCHOR_LEVEL)) * gain + change_mm / LEVEL_MM
    values[windows == 255] = 255
    if rng.random() < wall_probability:
        body_level = max(np.quantile(values[windows < 255], 0.6), ANCHOR_LEVEL)
        wall = body_level + (rng.uniform(70, 250) + change_mm) / LEVEL_MM
        if rng.random() < 0.5:  # gaps turn the wall into furniture
            wall[np.sin(geometry.probes_m @ rng.normal(0, 9, (2, 2)) + 2).min(axis=1) < 0] = 255
        values = np.minimum(values, wall)
    values[:, -1] = ANCHOR_LEVEL
    return np.rint(values).clip(0, 255).astype(np.uint8)
