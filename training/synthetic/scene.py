"""Renders a room and posed bodies to a depth frame, and projects gesture boxes into it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from depthsign.detect.detection import Box
from depthsign.detect.frame import Frame
from depthsign.training.synthetic.ground_truth import get_box_joints
from depthsign.training.synthetic.human import skeleton
from depthsign.training.synthetic.human.body import Body
from depthsign.training.synthetic.human.mesh import Array, load_mesh
from depthsign.training.synthetic.human.pose import Pose
from depthsign.training.synthetic.raster import draw_triangles
from depthsign.training.synthetic.room import Room, Solid, create_solid
from depthsign.training.synthetic.sensor import Sensor, simulate_sensor

_BODY_TO_LEVEL = np.diag([1.0, -1.0, -1.0])
_PAIRED_KEYPOINT_BONES = (
    *(skeleton.UPPER_ARM, skeleton.FOREARM, skeleton.HAND, skeleton.INDEX_BASE + 3),
    *range(skeleton.THIGH, skeleton.THIGH + 3),
)


class PosedBody:
    """A body with a pose and a position, in level coordinates.

    Args:
        body: The body model.
        pose: Its pose.
        origin: (3,) the point between the shoulders when upright, in metres.
        yaw: Radians; 0 faces the camera.
    """

    def __init__(self, body: Body, pose: Pose, origin: Array, yaw: float) -> None:
        self.body, self.pose, self.origin, self.yaw = body, pose, origin, yaw
        trunk_rotations = pose.trunk_rotations
        if trunk_rotations is None:
            trunk_rotations = skeleton.compute_trunk_rotations(pose.trunk)
        rotations, starts, ends = skeleton.solve_skeleton(
            body.heads, body.tails, pose.arms, trunk_rotations
        )
        to_level = skeleton.build_rotation(0.0, yaw, 0.0) @ _BODY_TO_LEVEL
        self.rotations = to_level @ rotations
        self.starts, self.ends = starts @ to_level.T + origin, ends @ to_level.T + origin

    @cached_property
    def vertices(self) -> Array:
        """(count, 3) the skinned mesh vertices, in metres."""
        translations = self.starts - np.einsum("bij,bj->bi", self.rotations, self.body.heads)
        return skeleton.skin_vertices(
            self.body.vertices, load_mesh().bones, load_mesh().weights, self.rotations, translations
        )

    @cached_property
    def keypoints(self) -> Array:
        """(17, 3) metres, in the order of `KEYPOINT_NAMES`."""
        sides, starts = np.array(skeleton.SIDES), self.starts
        shoulders, elbows, wrists, knuckles, hips, knees, ankles = (
            starts[sides + bone] for bone in _PAIRED_KEYPOINT_BONES
        )
        head = 0.65 * starts[skeleton.HEAD] + 0.35 * self.ends[skeleton.HEAD]
        palms = 0.25 * wrists + 0.75 * knuckles
        centre_line = [head, shoulders.mean(axis=0), hips.mean(axis=0)]
        return np.vstack([*centre_line, shoulders, elbows, wrists, palms, hips, knees, ankles])

    def place_on_floor(self, floor_position: Array) -> PosedBody:
        """Translate the body so that it stands on the floor.

        Args:
            floor_position: (3,) the point on the floor below the new `origin`, in metres.

        Returns:
            A new body whose lowest joint is just above the floor.
        """
        lowest_y = max(self.starts[:, 1].max(), self.ends[:, 1].max()) + 0.02
        origin = floor_position - np.array([0, lowest_y - self.origin[1], 0])
        return PosedBody(self.body, self.pose, origin, self.yaw)

    def build_solids(self) -> list[Solid]:
        """Build the meshes to render.

        Returns:
            The body, then any object that it holds or wears.
        """
        solids = [Solid(self.vertices, load_mesh().triangles)]
        if self.pose.prop:
            palms = self.starts[np.array(skeleton.SIDES) + skeleton.INDEX_BASE].mean(axis=0)
            solids.append(create_solid(*self.pose.prop, palms, self.rotations[skeleton.CHEST]))
        for kind, half_sizes, bone, offset in self.body.accessories:
            rotation = self.rotations[bone]
            solids.append(
                create_solid(kind, half_sizes, self.starts[bone] + rotation @ offset, rotation)
            )
        return solids


class Viewport(NamedTuple):
    """The region of the image to render, in whole pixels."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Scene:
    """A camera in a room."""

    sensor: Sensor
    camera_rotation: Array
    """(3, 3) the rotation from level coordinates to the camera's frame."""
    room: Room
    crop: Viewport | None = None

    @property
    def viewport(self) -> Viewport:
        """`crop`, or the whole image."""
        return self.crop or Viewport(0, 0, self.sensor.width, self.sensor.height)

    @property
    def centre(self) -> tuple[float, float]:
        """The optical centre in the viewport's pixels."""
        return (
            self.sensor.width / 2 - self.viewport.left,
            self.sensor.height / 2 - self.viewport.top,
        )

    def render(
        self, rng: Generator, posed_bodies: list[PosedBody], time: float = 0.0, number: int = 0
    ) -> Frame:
        """Render one frame with sensor noise.

        Args:
            rng: The random generator.
            posed_bodies: The people in the scene.
            time: The frame's time in seconds.
            number: The frame's number.

        Returns:
            The frame, of the viewport's size.
        """
        depth = simulate_sensor(rng, self.sensor, self.render_inverse_depth(posed_bodies))
        return Frame(depth, self.sensor.focal, time, number=number, centre=self.centre)

    def render_inverse_depth(self, posed_bodies: list[PosedBody]) -> Array:
        """Render without sensor noise.

        Args:
            posed_bodies: The people in the scene.

        Returns:
            (height, width) float32 in 1 / metres; 0 is empty.
        """
        inverse_depth = self._background.copy()
        for posed_body in posed_bodies:
            self._draw_solids(inverse_depth, posed_body.build_solids())
        return inverse_depth

    def project_points(self, points: Array) -> Array:
        """Project points into the viewport.

        Args:
            points: (..., 3) metres in the camera's frame.

        Returns:
            (..., 2) x and y in pixels.
        """
        return points[..., :2] / points[..., 2:] * self.sensor.focal + self.centre

    def compute_gesture_box(self, posed_body: PosedBody, shape: str) -> Box:
        """Compute the ground-truth box of a gesture.

        Args:
            posed_body: The person.
            shape: "cross", "hands" or "arms".

        Returns:
            x, y, width and height in pixels.
        """
        joints, margin_m = get_box_joints(shape, posed_body.starts, posed_body.ends)
        joints = joints @ self.camera_rotation.T
        pixels, margin_px = (
            self.project_points(joints),
            margin_m * self.sensor.focal / joints[:, 2:],
        )
        (left, top), (right, bottom) = (
            (pixels - margin_px).min(axis=0),
            (pixels + margin_px).max(axis=0),
        )
        return float(left), float(top), float(right - left), float(bottom - top)

    @cached_property
    def _background(self) -> Array:
        x = (np.arange(self.viewport.width) + 0.5 - self.centre[0]) / self.sensor.focal
        y = (np.arange(self.viewport.height) + 0.5 - self.centre[1]) / self.sensor.focal
        inverse_depth = np.zeros((len(y), len(x)), np.float32)
        for plane in self.room.planes:
            a, b, c = self.camera_rotation @ plane
            row_term, column_term = (a * x + c).astype(np.float32), (b * y).astype(np.float32)
            np.maximum(inverse_depth, row_term + column_term[:, None], out=inverse_depth)
        self._draw_solids(inverse_depth, self.room.solids)
        return np.minimum(inverse_depth, 6, out=inverse_depth)

    def _draw_solids(self, inverse_depth: Array, solids: list[Solid]) -> None:
        for vertices, triangles in solids:
            camera_vertices = vertices @ self.camera_rotation.T
            draw_triangles(
                inverse_depth, camera_vertices, triangles, self.sensor.focal, *self.centre
            )
