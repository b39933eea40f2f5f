"""The rendered negatives that ship with the package, to supplement a user's own.

Only the people are stored, in one sprite sheet that build_stock.py renders. Each use composites a
sprite into a random room and simulates a random sensor, which needs no body mesh.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from depthsign.detect.depth.scan import Array
from depthsign.detect.depth.template import Geometry
from depthsign.detect.frame import Frame
from depthsign.training.depth.template_training import NegativeBatch, NegativeFrame
from depthsign.training.synthetic.ground_truth import LABELS
from depthsign.training.synthetic.human.skeleton import build_rotation
from depthsign.training.synthetic.room import Room, sample_room
from depthsign.training.synthetic.scene import Scene
from depthsign.training.synthetic.sensor import Sensor, sample_sensor, simulate_sensor

SPRITE_SHEET_PATH = Path(__file__).parents[1] / "data/people.png"
ROWS, COLUMNS = 50, 60
PERSON_COUNT = ROWS * COLUMNS
WIDTH, HEIGHT, FOCAL = 168, 192, 192.0
"""Of one sprite, in pixels."""
SHOULDER_POSITION_M = np.array([0, -0.3, 2.4])
"""Each person's position in the camera's frame."""
MIN_DEPTH_M, LEVEL_M = 1.4, 0.01
"""A sprite's pixel is its depth beyond `MIN_DEPTH_M` in steps of `LEVEL_M`; 0 is transparent."""
_MAX_DEPTH_M = 3.2
"""Most sprites are nearer than this."""
_BATCH_SIZE, _PEOPLE_PER_ROOM = 60, 4


def get_gesture_shape(index: int) -> str | None:
    """Look up the built-in gesture in a sprite. A taught pose must not fire on those.

    Args:
        index: The sprite's index.

    Returns:
        The shape's name, or None for an everyday pose.
    """
    return {0: "cross", 1: "hands", 2: "arms"}.get(index % 49)


def sample_sprite_sensor(rng: Generator) -> Sensor:
    """Draw a sensor's noise parameters.

    Args:
        rng: The random generator.

    Returns:
        A sensor with a sprite's size and focal length.
    """
    sensor = sample_sensor(rng, str(rng.choice(["320x240", "512x424"])))
    shadow_px_m = sensor.shadow_px_m * FOCAL / sensor.focal
    return replace(sensor, width=WIDTH, height=HEIGHT, focal=FOCAL, shadow_px_m=shadow_px_m)


def generate_bundled_batches(
    rng: Generator, indices: Sequence[int], geometries: Sequence[Geometry]
) -> Iterator[NegativeBatch]:
    """Composite sprites into new random frames.

    Args:
        rng: The random generator.
        indices: The sprites to use.
        geometries: The templates that will scan the frames. The scan skips a sprite with too few
            pixels for a small template, so half of the frames then get a longer focal length.

    Yields:
        Lazy batches, with one frame for each sprite and some frames of empty rooms.
    """
    min_focal = max(_MAX_DEPTH_M * shape.min_width_px / shape.width_m for shape in geometries)
    for batch in batched(indices, _BATCH_SIZE, strict=False):
        yield _render_negatives(rng.spawn(1)[0], batch, max(min_focal, FOCAL))


def _render_negatives(
    rng: Generator, indices: Sequence[int], long_focal: float
) -> Iterator[NegativeFrame]:
    for count, index in enumerate(indices):
        sensor, shape = sample_sprite_sensor(rng), get_gesture_shape(index)
        if count % _PEOPLE_PER_ROOM == 0:
            room = _render_room(rng, sensor)
        if index % 10 == 0:  # a bare wall has anchors, and so false positives, only at dropouts
            noisy_sensor = replace(sensor, dropout_threshold=1.6)
            yield NegativeFrame(Frame(simulate_sensor(rng, noisy_sensor, room), FOCAL))
        inverse_depth = np.maximum(room, _warp_sprite(rng, index, 0, 0))
        if rng.random() < 0.25 and not get_gesture_shape(index - 1):
            shift_px = rng.choice([-1, 1]) * rng.uniform(25, 70)
            neighbour = _warp_sprite(rng, index - 1, shift_px, rng.uniform(-0.3, 0.4))
            inverse_depth = np.maximum(inverse_depth, neighbour)
        depth = simulate_sensor(rng, sensor, inverse_depth)[:, :: rng.choice([-1, 1])]
        if rng.random() < 0.2:  # cropped by the image border
            left, top, bottom = rng.integers(0, (WIDTH // 2, HEIGHT // 3, HEIGHT // 2))
            depth = depth[top : HEIGHT - bottom, left:][:, :: rng.choice([-1, 1])]
        frame = Frame(depth, (FOCAL if count % 2 else long_focal) * rng.uniform(0.85, 1.1))
        yield NegativeFrame(frame, (LABELS[shape],) if shape else (), unverified=True)


def _warp_sprite(rng: Generator, index: int, shift_px: float, depth_shift_m: float) -> Array:
    """Return the inverse depth (1/m) of a randomly rotated and scaled sprite."""
    centre = WIDTH / 2, HEIGHT / 2
    transform = cv2.getRotationMatrix2D(centre, rng.normal(0, 7), rng.uniform(0.8, 1.1))
    transform[0, 2] += shift_px
    sprite = _load_sprites()[divmod(index, COLUMNS)]
    levels = cv2.warpAffine(sprite, transform, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)
    inverse_depths = 1 / (MIN_DEPTH_M + depth_shift_m + LEVEL_M * np.arange(256, dtype=np.float32))
    inverse_depths[0] = 0
    return inverse_depths.take(levels.astype(np.intp))


@cache
def _load_sprites() -> Array:
    sheet = cv2.imdecode(np.fromfile(SPRITE_SHEET_PATH, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert sheet is not None
    return sheet.reshape(ROWS, HEIGHT, COLUMNS, WIDTH).swapaxes(1, 2)


def _render_room(rng: Generator, sensor: Sensor) -> Array:
    back_position_m = SHOULDER_POSITION_M + np.array([0, 0, 0.15])
    gap_m = rng.uniform(0.05, 0.3) if rng.random() < 0.3 else None
    has_room = rng.random() < 0.75
    room = sample_room(rng, back_position_m, 1.25, gap_m, 3) if has_room else Room([], [])
    rotation = build_rotation(*rng.normal(0, (0.04, 0.04, 0.1)))
    return Scene(sensor, rotation, room).render_inverse_depth([])
