"""Runs OpenCV's cascades in the peers' environment, for the benchmarks and tests.

    python opencv_cascade.py CASCADE.xml SCALE_FACTOR MIN_NEIGHBORS MIN_SIZE PHOTO...

prints each photo's boxes and the CPU seconds of `detectMultiScale`, as JSON. With no arguments it
prints the directory of OpenCV's own cascades.
"""

import json
import subprocess
import sys
import time
from pathlib import Path


def find_cascade_directory(python: str) -> Path:
    """Return the directory of the cascades that come with the OpenCV of that interpreter."""
    return Path(_run_peer(python))


def detect_with_opencv(
    python: str,
    cascade: Path,
    photos: list[Path],
    scale_factor: float = 1.1,
    min_neighbors: int = 3,
    min_size: int = 0,
) -> tuple[list[list[list[int]]], float]:
    """Return the sorted boxes of each photo, and the total CPU seconds on one thread."""
    return _run_peer(python, cascade, scale_factor, min_neighbors, min_size, *photos)


def _run_peer(python: str, *arguments: object):
    return json.loads(subprocess.check_output([python, __file__, *map(str, arguments)]))


def _handle_request(arguments: list[str]) -> object:
    import cv2

    if not arguments:
        return cv2.data.haarcascades
    cv2.setNumThreads(1)
    classifier, boxes, seconds = cv2.CascadeClassifier(arguments[0]), [], 0.0
    settings = float(arguments[1]), int(arguments[2]), 0, (int(arguments[3]),) * 2
    for path in arguments[4:]:
        image, start = cv2.imread(path), time.process_time()
        detections = classifier.detectMultiScale(image, *settings)
        seconds += time.process_time() - start
        boxes.append(sorted(box.tolist() for box in detections))
    return boxes, seconds


if __name__ == "__main__":
    print(json.dumps(_handle_request(sys.argv[1:])))
