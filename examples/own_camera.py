"""Use any depth camera: all that depthsign needs is an array, a focal length and a time.

python examples/own_camera.py

This runs in one process. For the live path and its outputs, pass the frames to `depthsign.watch`.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import depthsign

FOCAL_PIXELS = 575.8  # `fx` in your camera's calibration, at the size that you capture


def read_camera() -> Iterator[tuple[float, np.ndarray]]:
    """Replace this with your driver's loop, and time.monotonic().

    Like many drivers, it gives float metres, with NaN where it has no reading.
    """
    for frame in depthsign.read(Path(__file__).parents[1] / "app/data/demo.mcap"):
        yield frame.time, np.where(frame.depth > 0, frame.depth / 1000, np.nan)


detector, aggregator = depthsign.Detector("xo"), depthsign.Aggregator()

for seconds, depth_m in read_camera():
    # A Frame takes millimetres. It copies them, so the driver may reuse its buffer at once.
    # Hold and release are timed by `time`, so a slow or uneven frame rate is fine.
    frame = depthsign.Frame(depth_m * 1000, focal=FOCAL_PIXELS, time=seconds)
    for event in aggregator.update(detector.detect(frame), frame):
        if event.event != "update":
            print(event.event, event.label)

for event in aggregator.close():
    print(event.event, event.label)
