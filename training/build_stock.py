"""Renders the sprite sheet of depth/bundled_negatives.py. It needs the body mesh.

python -m depthsign.training.build_stock
"""

import cv2
import numpy as np

from depthsign.detect.depth.scan import Array
from depthsign.detect.files import write_atomically
from depthsign.training.depth import bundled_negatives as sprites
from depthsign.training.recipes.rendered_frames import sample_negative_pose
from depthsign.training.synthetic.gestures import STYLES, sample_gesture
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import sample_trunk
from depthsign.training.synthetic.human.skeleton import build_rotation
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import PosedBody, Scene


def render_person_sprite(index: int) -> Array:
    """Render one person.

    Args:
        index: The sprite's index, which seeds it.

    Returns:
        (height, width) uint8 depth levels; 0 is transparent.
    """
    rng = np.random.default_rng([0x570C, index])
    shape, pose = sprites.get_gesture_shape(index), None
    while pose is None:
        body = sample_body(rng)
        if shape:
            trunk, style = sample_trunk(rng), str(rng.choice(STYLES[shape]))
            pose = sample_gesture(rng, body, trunk, shape, style, "chest")
        else:
            pose = sample_negative_pose(rng, body)
    yaw = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.35)
    rotation = build_rotation(rng.normal(0, 0.2), 0.0, rng.normal(0, 0.15))
    posed_body = PosedBody(body, pose, rotation.T @ sprites.SHOULDER_POSITION_M, yaw)
    scene = Scene(sprites.sample_sprite_sensor(rng), rotation, Room([], []))
    inverse_depth = scene.render_inverse_depth([posed_body])
    levels = (1 / np.maximum(inverse_depth, 1e-3) - sprites.MIN_DEPTH_M) / sprites.LEVEL_M
    return np.where(inverse_depth > 0, np.rint(levels).clip(1, 255), 0).astype(np.uint8)


def main() -> None:
    """Render every sprite, and replace the packaged sheet."""
    people = np.array([render_person_sprite(index) for index in range(sprites.PERSON_COUNT)])
    grid = people.reshape(sprites.ROWS, sprites.COLUMNS, sprites.HEIGHT, sprites.WIDTH)
    sheet = grid.swapaxes(1, 2).reshape(sprites.ROWS * sprites.HEIGHT, -1)
    with write_atomically(sprites.SPRITE_SHEET_PATH) as file:
        file.write(cv2.imencode(".png", sheet, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].data)


if __name__ == "__main__":
    main()
