"""Arm activities that are not gestures, with an emphasis on hard negatives."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from depthsign.training.synthetic.gestures import LOCATIONS, STYLES, sample_gesture
from depthsign.training.synthetic.ground_truth import classify_pose
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import (
    Pose,
    normalize_vectors,
    sample_arm,
    sample_hanging_arm,
)

Vector = tuple[float, float, float]
IN, UP, DOWN = (-1, 0, 0), (0, 1, 0), (0, -1, 0)
FORWARD, BACK = (0, 0, 1), (0, 0, -1)


@dataclass(frozen=True)
class WristRegion:
    """A box from which an adult's wrist position is sampled, in metres in the chest's frame."""

    centre: Vector
    half_sizes: Vector
    hand_direction: Vector | None = None
    palm_normal: Vector | None = None
    grip: str | None = None
    elbow: Vector | None = None
    amplitude: Vector = (0, 0, 0)
    """The wrist's displacement between the activity's two poses."""
    is_at_hip: bool = False
    """Whether `centre` is relative to `Body.find_hip_wrist`, which depends on the body's width."""


_ANYWHERE = WristRegion((0.2, -0.02, 0.2), (0.45, 0.52, 0.3), amplitude=(0.05, 0.05, 0.05))
_TALKING = WristRegion((0.14, -0.2, 0.28), (0.14, 0.16, 0.12), amplitude=(0.06, 0.05, 0.03))
_WAVE = WristRegion(
    (0.25, 0.3, 0.1), (0.12, 0.2, 0.12), None, FORWARD, "flat", amplitude=(0.2, -0.08, 0)
)
_ACROSS = WristRegion((-0.08, -0.1, 0.14), (0.1, 0.16, 0.12), elbow=(0.2, -0.5, 0.4))
_AT_FACE = WristRegion(
    (0.06, 0.04, 0.14), (0.06, 0.08, 0.05), (-0.2, 1, 0), BACK, elbow=(0.2, -0.6, 0.4)
)
_ON_HEAD = WristRegion(
    (0.13, 0.27, 0.02), (0.04, 0.06, 0.08), (-1, 0.25, 0), DOWN, elbow=(1, 0.1, 0.2)
)
_FOLDED = WristRegion(
    (-0.07, -0.26, 0.14), (0.06, 0.05, 0.05), (-1, 0, -0.5), BACK, elbow=(0.4, -0.7, 0.3)
)
_HOLDING = WristRegion((0.12, -0.12, 0.27), (0.07, 0.22, 0.1), (-0.15, 0.4, 1), IN, "relaxed")
_OVERHEAD = WristRegion((0.03, 0.43, 0.05), (0.12, 0.08, 0.1), (-1, 0.4, 0), elbow=(1, 0.2, 0.2))

# Both arms use one region. In `_ASYMMETRIC`, None is an arm that hangs or gesticulates.
_SYMMETRIC = {
    "clap": WristRegion(
        (0.035, -0.08, 0.28), (0.01, 0.2, 0.12), (-0.15, 0.7, 0.7), IN, "flat", None, (0.14, 0, 0)
    ),
    "pray": WristRegion((0.03, -0.08, 0.18), (0.012, 0.16, 0.1), (-0.1, 1, 0.25), IN, "flat"),
    "clasp": WristRegion((0.045, -0.12, 0.2), (0.018, 0.24, 0.14), (-0.6, 0.5, 0.5), IN, "fist"),
    "rub hands": WristRegion(
        (0.05, -0.18, 0.25), (0.02, 0.16, 0.1), (-0.6, 0.3, 0.7), IN, amplitude=(0, 0.02, 0.02)
    ),
    "hands in the lap": WristRegion((0.03, -0.44, 0.14), (0.06, 0.05, 0.08), palm_normal=BACK),
    "fists together": WristRegion(
        (0.1, -0.1, 0.24), (0.03, 0.16, 0.1), IN, DOWN, "fist", (1, -0.2, 0)
    ),
    "fingertips together": WristRegion(
        (0.17, -0.1, 0.22), (0.04, 0.16, 0.1), (-1, 0.2, 0), grip="flat"
    ),
    "guard": WristRegion(
        (0.1, 0.03, 0.24),
        (0.07, 0.12, 0.08),
        grip="fist",
        elbow=(0.15, -0.7, 0.4),
        amplitude=(0, 0.02, 0.12),
    ),
    "push": WristRegion(
        (0.14, -0.02, 0.3), (0.1, 0.16, 0.08), (0, 1, 0.2), FORWARD, "flat", None, (0, 0, 0.16)
    ),
    "fold": _FOLDED,
    "roll": WristRegion(
        (-0.02, -0.1, 0.27), (0.06, 0.12, 0.04), IN, elbow=(1, -0.1, 0.5), amplitude=(0, 0.04, 0)
    ),
    "hands on hips": WristRegion(
        (0, 0, 0), (0.015, 0.04, 0.04), (-0.6, -0.6, 0.4), elbow=(1, -0.1, -0.3), is_at_hip=True
    ),
    "hands on the head": _ON_HEAD,
    "hands behind the neck": WristRegion(
        (0.1, 0.16, -0.1), (0.03, 0.05, 0.0), IN, elbow=(1, 0.3, 0.2)
    ),
    "hands on the face": _AT_FACE,
    "binoculars": WristRegion((0.08, 0.1, 0.2), (0.03, 0.05, 0.06), (-0.2, 1, 0.2), IN, "cupped"),
    "cheer": WristRegion(
        (0.3, 0.42, 0.05), (0.15, 0.13, 0.12), elbow=(1, 0, 0.1), amplitude=(0.04, -0.1, 0)
    ),
    "two-arm wave": replace(_WAVE, centre=(0.3, 0.42, 0.05), elbow=(1, -0.1, 0)),
    "arms out": WristRegion((0.6, 0.0, 0.05), (0.12, 0.25, 0.15), amplitude=(0, 0.12, 0)),
    "type": WristRegion((0.11, -0.3, 0.32), (0.06, 0.06, 0.08), (-0.2, 0, 1), DOWN, "relaxed"),
    "talk": _TALKING,
    "hold": _HOLDING,
    "hold a phone": WristRegion(
        (0.08, -0.14, 0.25), (0.03, 0.2, 0.08), (-0.5, 0.5, 0.6), IN, "cupped"
    ),
    "carry overhead": WristRegion((0.2, 0.45, 0.08), (0.06, 0.08, 0.1), UP, IN, elbow=(1, 0, 0.3)),
}
_ASYMMETRIC = {
    "stand": (None, None),
    "wave": (_WAVE, None),
    "point": (replace(_ANYWHERE, grip="pointing"), None),
    "one arm across": (_ACROSS, None),
    "one arm overhead": (_OVERHEAD, None),
    "scratch the head": (_ON_HEAD, None),
    "think": (_AT_FACE, _FOLDED),
    "look at a watch": (replace(_ACROSS, centre=(0.02, -0.15, 0.27)), _TALKING),
    "stretch a shoulder": (WristRegion((-0.25, 0, 0.22), (0.05, 0.06, 0.04)), _AT_FACE),
    "anything": (_ANYWHERE, _ANYWHERE),
    "anything in front": (_TALKING, _ACROSS),
}
_PARTIAL_GESTURES = tuple(f"{defect} {shape}" for defect in ("half", "opened") for shape in STYLES)
KINDS = (*_SYMMETRIC, *_ASYMMETRIC, *_PARTIAL_GESTURES)
_HARD_NEGATIVES = (
    "clap",
    "pray",
    "clasp",
    "fold",
    "anything",
    "one arm across",
    "hold",
    *_PARTIAL_GESTURES,
)
NEAR_MISSES = {
    "cross": (
        *("clasp", "rub hands", "pray", "fold", "roll", "hands in the lap", "fists together"),
        *("one arm across", "think", "look at a watch", "stretch a shoulder", "anything"),
        *("anything in front", "hold a phone", "half cross", "opened cross"),
    ),
    "arms": (
        *("carry overhead", "carry overhead", "carry overhead", "hands on the head", "cheer"),
        *("two-arm wave", "one arm overhead", "half arms", "opened arms"),
    ),
}
"""The activity kinds that are most similar to each shape."""


def sample_activity(
    rng: Generator, body: Body, trunk: Array, kind: str | None = None
) -> tuple[str, Pose, Pose]:
    """Sample an activity that neither shows nor approximates a gesture.

    Args:
        rng: The random generator.
        body: The body model.
        trunk: (10,) trunk angles in radians; see `skeleton`.
        kind: One of `KINDS`; if None, random, with hard negatives twice as frequent.

    Returns:
        The kind, and the two poses between which the activity alternates.
    """
    while True:
        selected_kind = (
            kind or (*KINDS, *_HARD_NEGATIVES)[rng.integers(len(KINDS) + len(_HARD_NEGATIVES))]
        )
        for _ in range(6):
            poses = _sample_end_poses(rng, body, trunk, selected_kind)
            if poses and not any(classify_pose(body, pose) for pose in poses):
                swap = rng.random() < 0.5
                first, second = (pose.swap_arms() if swap else pose for pose in poses)
                return selected_kind, first, second


def _sample_end_poses(
    rng: Generator, body: Body, trunk: Array, kind: str
) -> tuple[Pose, Pose] | None:
    if kind in _PARTIAL_GESTURES:
        pose = _sample_partial_gesture(rng, body, trunk, *kind.split())
        return (pose, pose) if pose else None
    if kind in _SYMMETRIC:
        regions: tuple[WristRegion | None, ...] = (_SYMMETRIC[kind],) * 2
        offsets = rng.uniform(-1, 1, 3) + rng.normal(0, 0.12, (2, 3))
        lateral_m = rng.normal(0, 0.05) * np.array([1, -1]) * (not kind.endswith(("head", "hips")))
    else:
        regions = _ASYMMETRIC[kind]
        if regions[1] is None and rng.random() < 0.4:
            regions = (regions[0], _TALKING)
        offsets, lateral_m = rng.uniform(-1, 1, (2, 3)), np.zeros(2)
    arms, displaced_arms = np.empty((2, 2, skeleton.ARM_PARAMETER_COUNT))
    for side, region in enumerate(regions):
        if region is None:
            arms[side] = displaced_arms[side] = sample_hanging_arm(rng, body)
            continue
        wrist = body.scale * (region.centre + offsets[side] * region.half_sizes) + (
            lateral_m[side],
            0,
            0,
        )
        if region.is_at_hip:
            wrist += body.find_hip_wrist()
        if kind in ("fold", "roll"):
            wrist += (0, side * rng.uniform(-0.03, 0.07), side * 0.04)
        elbow = region.elbow and region.elbow + rng.normal(0, 0.12, 3)
        arms[side] = displaced_arms[side] = sample_arm(
            rng,
            body,
            wrist,
            elbow,
            hand_direction=region.hand_direction,
            palm_normal=region.palm_normal,
            grip=region.grip,
        )
        displaced_arms[side, skeleton.WRIST] += (
            body.scale * rng.uniform(0.5, 1.3) * np.array(region.amplitude)
        )
    prop = _sample_prop(rng, kind, (arms[0] + arms[1])[skeleton.WRIST][0] / 2)
    return Pose(arms, trunk, prop), Pose(displaced_arms, trunk, prop)


def _sample_prop(rng: Generator, kind: str, half_width_m: float) -> tuple[str, Array] | None:
    if kind == "hold a phone":
        return "box", np.array([rng.uniform(0.035, 0.1), rng.uniform(0.04, 0.09), 0.01])
    if kind not in ("hold", "carry overhead"):
        return None
    half_m = max(half_width_m - 0.035, 0.035)
    return [
        ("ball", np.full(3, half_m)),
        ("box", np.array([half_m, *rng.uniform(0.02, 0.16, 2)])),
        ("box", np.array([rng.uniform(0.3, 0.7), 0.015, 0.015])),
    ][rng.integers(3)]


def _sample_partial_gesture(
    rng: Generator, body: Body, trunk: Array, defect: str, shape: str
) -> Pose | None:
    """Sample a gesture with one arm replaced, or with the hands moved apart."""
    style, location = str(rng.choice(STYLES[shape])), str(rng.choice(list(LOCATIONS)))
    pose = sample_gesture(rng, body, trunk, shape, style, location)
    if pose is None:
        return None
    arms = pose.arms.copy()
    if defect == "half":
        arms[1] = sample_activity(rng, body, trunk, str(rng.choice(["stand", "talk", "anything"])))[
            1
        ].arms[0]
        return Pose(arms, trunk)
    minimum_m, maximum_m = {"cross": (0.07, 0.26), "hands": (0.04, 0.13), "arms": (0.1, 0.25)}[
        shape
    ]
    arms[:, skeleton.WRIST.start] += rng.uniform(minimum_m, maximum_m) * body.scale
    if shape != "hands":
        arms[:, skeleton.HAND_DIRECTION] = normalize_vectors(
            arms[:, skeleton.HAND_DIRECTION] + (rng.uniform(0.2, 0.9), 0.3, 0)
        )
    return Pose(arms, trunk)
