"""Keyframe animation of people, and the labelled clips rendered from it."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.frame import Frame
from depthsign.training.labels import NEGATIVE_LABEL, Label
from depthsign.training.synthetic.ground_truth import LABELS
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array
from depthsign.training.synthetic.human.pose import Pose
from depthsign.training.synthetic.mocap import MocapActor
from depthsign.training.synthetic.scene import PosedBody, Scene


class Hold(NamedTuple):
    """A time span in which an actor holds a gesture."""

    shape: str
    start_s: float
    end_s: float


@dataclass
class Actor:
    """An animated person."""

    body: Body
    origin: Array
    yaw: float
    keyframes: list[tuple[float, Pose]]
    """(time in seconds, pose), in increasing time."""
    phases: Array
    """(7,) the phases of the postural sway and of the walk, in radians."""
    holds: list[Hold] = field(default_factory=list)
    walk_amplitude_m: Array | None = None
    """(3,) the amplitude of a sinusoidal walk; None to stand still."""

    @classmethod
    def from_posed_body(cls, rng: Generator, posed_body: PosedBody, first: Pose) -> Actor:
        """Create an actor with one keyframe.

        Args:
            rng: The random generator.
            posed_body: Supplies the body, position and yaw.
            first: The pose at time 0.

        Returns:
            The actor.
        """
        return cls(
            posed_body.body, posed_body.origin, posed_body.yaw, [(0.0, first)], rng.uniform(0, 7, 7)
        )

    @property
    def end_s(self) -> float:
        """The time of the last keyframe."""
        return self.keyframes[-1][0]

    def append_move(self, pose: Pose, move_s: float, hold_s: float = 0.0, shape: str = "") -> None:
        """Append a transition to a pose, and a hold.

        Args:
            pose: The target pose.
            move_s: The duration of the transition.
            hold_s: The duration of the hold.
            shape: If not empty, the hold is labelled as this shape.
        """
        arrival_s = self.end_s + move_s
        self.keyframes += [(arrival_s, pose), (arrival_s + hold_s + 1e-6, pose)]
        if shape:
            self.holds.append(Hold(shape, arrival_s, arrival_s + hold_s))

    def interpolate_pose(self, time: float) -> Pose:
        """Interpolate the keyframes with smoothstep easing.

        Args:
            time: Seconds; the last pose continues after `end_s`.

        Returns:
            The pose.
        """
        next_index = min(
            bisect(self.keyframes, time, key=lambda key: key[0]), len(self.keyframes) - 1
        )
        (start, first), (end, second) = self.keyframes[next_index - 1], self.keyframes[next_index]
        fraction = min((time - start) / (end - start), 1)
        return first.interpolate_to(second, fraction * fraction * (3 - 2 * fraction))

    def compute_posed_body(self, time: float) -> PosedBody:
        """Pose the actor, with postural sway and walking.

        Args:
            time: Seconds.

        Returns:
            The posed body.
        """
        pose, sway = (
            self.interpolate_pose(time),
            np.sin(self.phases + time * np.linspace(1.3, 4.1, 7)),
        )
        arms, trunk, origin = pose.arms.copy(), pose.trunk.copy(), self.origin
        arms[:, skeleton.WRIST] += 0.005 * sway[:3] * [[1, 1, 1], [-1, 1, 1]]
        trunk[: skeleton.LOOK] += 0.015 * sway[3:6]
        if self.walk_amplitude_m is not None:
            origin = origin + self.walk_amplitude_m * np.sin(self.phases[6] + 0.5 * time)
            trunk[[skeleton.HIP_L, skeleton.HIP_R]] += 0.35 * np.sin(5.5 * time) * np.array([1, -1])
        return PosedBody(self.body, replace(pose, arms=arms, trunk=trunk), origin, self.yaw)


@dataclass
class Clip:
    """Actors in a scene, rendered on demand."""

    scene: Scene
    actors: Sequence[Actor | MocapActor]
    fps: float
    duration_s: float
    seed: int
    """The seed of the sensor noise."""

    def render_frames(self) -> Iterator[Frame]:
        """Render the clip.

        Yields:
            Each frame in order; the same on every call.
        """
        rng = np.random.default_rng(self.seed)
        for number in range(round(self.duration_s * self.fps)):
            time = number / self.fps
            yield self.scene.render(
                rng, [a.compute_posed_body(time) for a in self.actors], time, number
            )

    def build_labels(self, source: Path) -> list[Label]:
        """Build the ground-truth labels.

        Args:
            source: The path that the rows refer to.

        Returns:
            One row for each hold, with the box at its midpoint; a single `none` row if there is no
            hold.
        """
        rows = []
        for actor in self.actors:
            for shape, start_s, end_s in actor.holds:
                box = self.scene.compute_gesture_box(
                    actor.compute_posed_body((start_s + end_s) / 2), shape
                )
                first, last = int(np.ceil(start_s * self.fps)), int(end_s * self.fps)
                rows.append(Label(source, LABELS[shape], shape, first, last, box))
        return rows or [Label(source, NEGATIVE_LABEL)]
