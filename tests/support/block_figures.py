"""Depth frames of a figure made of blocks: cheap training data that needs no body mesh."""

import numpy as np

import depthsign
from depthsign.stream.mcap_writer import McapWriter

FOCAL = 200
ARMS_BOX = (40, 44, 80, 8)


def draw_figure(arms=False, leg_shift_px=0, shift_px=0):
    """A figure at 2 m, so that a pixel is a centimetre."""
    depth = np.full((160, 200), 3500, np.uint16)
    depth[20:40, 72:88] = depth[40:100, 62:98] = depth[100:160, 64:78] = 2000
    depth[100:160, 82 + leg_shift_px : 96 + leg_shift_px] = 2000 - 20 * leg_shift_px
    if arms:
        depth[44:52, 40:120] = 1900
    return np.roll(depth, shift_px, axis=1)


def draw_close_ring(distance_mm):
    """A ring 0.1 m across, with a smaller object at 0.55 m in its hole; and its box."""
    rows, columns = np.mgrid[:240, :240]
    radii_px, ring_px = np.hypot(rows - 120, columns - 120), 50 * FOCAL / distance_mm
    depth = np.where(radii_px < 12, 550, 0)
    depth[(radii_px > 0.4 * ring_px) & (radii_px < ring_px)] = distance_mm
    box = (120 - ring_px, 120 - ring_px, 2 * ring_px, 2 * ring_px)
    return depthsign.Frame(depth.astype(np.uint16), FOCAL), box


def create_frames(depths):
    return [depthsign.Frame(d, FOCAL, n / 10, number=n) for n, d in enumerate(depths)]


def draw_three_takes():
    """The arms are out in frames 10 to 19, 40 to 49 and 70 to 79."""
    return [draw_figure(10 <= n % 30 < 20, shift_px=n // 30 * 20) for n in range(90)]


def write_recording(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with McapWriter(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path
