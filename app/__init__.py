"""Real-time gesture recognition for depth cameras.

    import depthsign

    for event in depthsign.watch("kinect"):
        print(event.event, event.label, event.position)

Or in one process, frame by frame:

    detector, aggregator = depthsign.Detector("xo"), depthsign.Aggregator()
    for frame in depthsign.read("clip.mcap"):
        for event in aggregator.update(detector.detect(frame), frame):
            print(event.event, event.label, event.position)
    aggregator.close()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from depthsign.detect.aggregation.aggregator import Aggregator
    from depthsign.detect.body.tracker import Tracker
    from depthsign.detect.detection import Detection, Event
    from depthsign.detect.detector import Detector
    from depthsign.detect.drawing import draw
    from depthsign.detect.errors import InputError
    from depthsign.detect.frame import Frame
    from depthsign.detect.person import Person
    from depthsign.stream.readers import read
    from depthsign.training.trainer import train
    from depthsign.workflows.watch import watch

__all__ = [
    "Aggregator",
    "Detection",
    "Detector",
    "Event",
    "Frame",
    "InputError",
    "Person",
    "Tracker",
    "draw",
    "read",
    "train",
    "watch",
]

# Imported on first access, so that `depthsign --help` does not import numpy.
_MODULE_BY_NAME = {
    "Aggregator": "detect.aggregation.aggregator",
    "Detection": "detect.detection",
    "Detector": "detect.detector",
    "Event": "detect.detection",
    "Frame": "detect.frame",
    "InputError": "detect.errors",
    "Person": "detect.person",
    "Tracker": "detect.body.tracker",
    "draw": "detect.drawing",
    "read": "stream.readers",
    "train": "training.trainer",
    "watch": "workflows.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'depthsign' has no attribute '{name}'")
    globals()[name] = value = getattr(import_module(f"depthsign.{_MODULE_BY_NAME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
