"""The speed and accuracy of `face` against dlib's frontal detector, upsampled twice.

    python benchmarks/faces.py [--data DIR] [--peers PYTHON]

PYTHON has dlib and OpenCV. All photos are real. Accuracy is measured on faces/test as it is,
rolled, and blurred and compressed.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import photo_timing as timing

from depthsign import Detection, Detector
from depthsign.detect.boxes import compute_box_centre
from depthsign.stream.readers.photos import find_photos
from depthsign.training.figures import compute_box_metrics
from depthsign.training.labels import read_labels
from depthsign.training.matching import match_boxes
from depthsign.training.photos.augmentation import compress_image

MIN_IOU = 0.3
TUNING = {"min_score": 0.01}


def detect_with_dlib(peers: str, photos: list[Path]) -> tuple[list, float]:
    output = subprocess.check_output([peers, timing.HARNESS_DIRECTORY / "dlib_faces.py", *photos])
    detections, seconds = json.loads(output)
    return [[Detection("face", "face", *hit) for hit in hits] for hits in detections], seconds


def roll_photo(roll_deg: float, image: np.ndarray, boxes: np.ndarray) -> tuple:
    """Rotate a photo onto a canvas that holds all of it. Boxes move but keep their size."""
    size = np.array(image.shape[::-1])
    warp = cv2.getRotationMatrix2D(size / 2, roll_deg, 1)
    canvas_size = (abs(warp[:, :2]) @ size).astype(int)
    warp[:, 2] += (canvas_size - size) / 2
    centres = compute_box_centre(boxes) @ warp[:, :2].T + warp[:, 2]
    moved_boxes = np.hstack([centres - boxes[:, 2:] / 2, boxes[:, 2:]])
    return cv2.warpAffine(image, warp, canvas_size), moved_boxes


def degrade_photo(sigma_px: float, image: np.ndarray, boxes: np.ndarray) -> tuple:
    return compress_image(cv2.GaussianBlur(image, (0, 0), sigma_px), 30), boxes


TRANSFORMS: dict[str, Callable] = {
    "rolled 15° anticlockwise": partial(roll_photo, 15),
    "rolled 15° clockwise": partial(roll_photo, -15),
    "Gaussian blur of 1 pixel, JPEG quality 30": partial(degrade_photo, 1.0),
    "Gaussian blur of 1.5 pixels, JPEG quality 30": partial(degrade_photo, 1.5),
}


def print_accuracy(name: str, detections: list, boxes: list, threshold: float = 0.5) -> None:
    scores, is_true = [], []
    for hits, faces in zip(detections, boxes, strict=True):
        matches = match_boxes([("face", tuple(box)) for box in faces], hits, MIN_IOU)
        scores += [hit.score for hit in hits]
        is_true += [index is not None for index in matches]
    metrics = compute_box_metrics(scores, is_true, sum(map(len, boxes)), threshold)
    print(f"| {name} | {metrics['ap']:.3f} | {metrics['found']} | {metrics['false']} |", flush=True)


def main() -> None:
    arguments = timing.create_parser(__doc__, needs_peers=True).parse_args()
    test_photos = find_photos([arguments.data / "faces/test"])
    timing.print_header("dlib")
    with tempfile.TemporaryDirectory() as directory:
        photo_sets = timing.write_sized_photos(arguments.data, Path(directory))
        for name, photos in (photo_sets | {"faces/test": test_photos}).items():
            dlib_detections, peer_s = detect_with_dlib(arguments.peers, photos)
            detections, our_s = timing.time_detector("face", photos, TUNING)
            timing.print_row("face", name, len(photos), peer_s, our_s)

    labels = read_labels(arguments.data / "faces/test.csv")
    boxes = [
        np.reshape([row.box for row in labels if row.source.name == path.name], (-1, 4))
        for path in test_photos
    ]
    print(f"\n| detector and photos | AP | found, of {len(labels)} | false |\n" + "|---" * 4 + "|")
    print_accuracy("dlib", dlib_detections, boxes, threshold=0)
    print_accuracy("`face`", detections, boxes)
    detector = Detector("face", **TUNING)
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in test_photos]
    for name, transform in TRANSFORMS.items():
        new_images, new_boxes = zip(*map(transform, images, boxes, strict=True), strict=True)
        print_accuracy(f"`face`, {name}", list(map(detector.detect, new_images)), new_boxes)


if __name__ == "__main__":
    main()
