"""Motion capture and generated movements, rendered as depth and then tracked.

Simulated keypoint noise lacks the tracker's systematic errors, such as an arm that is lost during
fast motion. The movement network learns those from these tracks.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from depthsign.detect.files import make_directory, write_atomically
from depthsign.detect.frame import Frame
from depthsign.detect.gestures.coordinates import Array
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.training.gestures.controls.sequences import SequenceSource
from depthsign.training.gestures.mocap_keypoints import convert_to_mocap_clip
from depthsign.training.gestures.segments import TrackSegment, track_frames
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.mocap import MocapClip, sample_mocap_actor
from depthsign.training.synthetic.motion import Clip
from depthsign.training.synthetic.room import Room
from depthsign.training.synthetic.scene import Scene
from depthsign.training.synthetic.sensor import sample_sensor

ROOM = Room([np.array([0, 0, 1 / 4.5]), np.array([0, 1 / 1.2, 0])], [])
SHARD_COUNT, GENERATED_PER_SHARD = 40, 30
_MAXIMUM_UNTRACKED_SAMPLES = 3


class TrackedRenders(NamedTuple):
    """(samples, 17, 3) tracked body coordinates at `SAMPLE_RATE_HZ`."""

    mocap: list[Array]
    generated: list[tuple[Array, Array]]
    """As from `SequenceSource.generate_movements`."""


def build_tracked_renders(
    work_directory: Path, seed: int, clips: Sequence[MocapClip], source: SequenceSource
) -> TrackedRenders:
    """Render and track on every core, except the shards that exist already.

    Args:
        work_directory: Where the shards are stored.
        seed: The build's seed.
        clips: The motion capture; each clip is rendered once.
        source: Generates the movements.

    Returns:
        The tracks of all shards.
    """
    make_directory(work_directory)
    renders = TrackedRenders([], [])
    render = partial(_render_shard, work_directory, seed, clips, source)
    with ProcessPoolExecutor() as pool:
        for path in pool.map(render, range(SHARD_COUNT)):
            with np.load(path) as shard:
                renders.mocap.extend(np.split(shard["mocap"], shard["lengths"].cumsum()[:-1]))
                renders.generated.extend(zip(shard["generated"], shard["targets"], strict=True))
    return renders


def render_motion(rng: Generator, clip: MocapClip, yaw_deviation: float) -> Iterator[Frame]:
    """Render a random body that performs a clip in an empty room, at 320x240 and 15 fps.

    Args:
        rng: The random generator.
        clip: The motion.
        yaw_deviation: The standard deviation of the initial heading, in radians.

    Returns:
        The frames.
    """
    body, floor_position = sample_body(rng), np.array([0, 1.2, rng.uniform(2.2, 3.2)])
    actor = sample_mocap_actor(rng, body, clip, floor_position, rng.normal(0, yaw_deviation))
    actor.travel_scale = 0.3  # keeps most walks in view
    scene = Scene(sample_sensor(rng, "320x240"), np.eye(3), ROOM)
    return Clip(scene, [actor], 15, clip.duration_s, int(rng.integers(1 << 31))).render_frames()


def track_generated_movements(rng: Generator, coordinates: Array) -> Array | None:
    """Render and track a generated sequence.

    Args:
        rng: The random generator.
        coordinates: (samples, 17, 3) body coordinates at `SAMPLE_RATE_HZ`.

    Returns:
        The tracked coordinates of the same samples; None if no track covers them.
    """
    frames = render_motion(rng, convert_to_mocap_clip(coordinates, SAMPLE_RATE_HZ), 0.35)
    for track in map(_resample_track, track_frames(frames)):
        if len(track) >= len(coordinates) - _MAXIMUM_UNTRACKED_SAMPLES:
            return track.take(np.arange(len(coordinates)), axis=0, mode="clip")
    return None


@threadpool_limits.wrap(limits=1)
def _render_shard(
    work_directory: Path, seed: int, clips: Sequence[MocapClip], source: SequenceSource, index: int
) -> Path:
    path = work_directory / f"tracks-{seed}-{index}.npz"
    if path.exists():
        return path
    rng = np.random.default_rng([seed, index])
    mocap = [
        _resample_track(track)
        for clip in clips[index::SHARD_COUNT]
        for track in track_frames(render_motion(rng, clip, 0.5))
    ]
    generated, targets = [], []
    for _ in range(GENERATED_PER_SHARD):
        coordinates, sequence_targets = source.generate_movements(rng)
        if (track := track_generated_movements(rng, coordinates)) is not None:
            generated.append(track)
            targets.append(sequence_targets)
    with write_atomically(path) as file:
        lengths = list(map(len, mocap))
        np.savez(
            file, mocap=np.concatenate(mocap), lengths=lengths, generated=generated, targets=targets
        )
    return path


def _resample_track(track: TrackSegment) -> Array:
    return track.resample_coordinates(SAMPLE_RATE_HZ)[0]
