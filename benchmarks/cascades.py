"""The cascade scan against OpenCV's `detectMultiScale`, on real photos.

    python benchmarks/cascades.py [--data DIR] [--peers PYTHON] [--agreement]

PYTHON has opencv-contrib-python-headless. `--agreement` compares the boxes of five cascades on
all of faces/test instead, which takes OpenCV about two minutes.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import photo_timing as timing
from harness.opencv_cascade import detect_with_opencv, find_cascade_directory

from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.xml_format import write_cascade_xml
from depthsign.detect.model import load_model
from depthsign.stream.readers.photos import find_photos
from depthsign.training.build_dartboard import SEARCH

CASCADE_KINDS = {
    "frontalface_default": "stumps",
    "frontalface_alt2": "trees",
    "frontalcatface_extended": "stumps, tilted",
    "eye_tree_eyeglasses": "trees, tilted",
}


def count_boxes(detections: list, opencv_boxes: list) -> tuple[int, int, int]:
    """Count our boxes, OpenCV's, and those that are identical."""
    ours = Counter((index, *hit.box) for index, hits in enumerate(detections) for hit in hits)
    theirs = Counter((index, *box) for index, boxes in enumerate(opencv_boxes) for box in boxes)
    return ours.total(), theirs.total(), (ours & theirs).total()


def run_fastest(run: Callable[..., tuple[list, float]], *arguments: object) -> tuple[list, float]:
    """Return the fastest of three runs. Ours lasts under a second, so one stall would dominate."""
    return min((run(*arguments) for _ in range(3)), key=lambda result: result[1])


def compare_speed(data_directory: Path, peers: str, dartboard_xml: Path) -> None:
    photos_by_size = timing.write_sized_photos(data_directory, dartboard_xml.parent)
    scenes = timing.list_held_out_scenes(data_directory)
    timing.print_header("OpenCV")
    for name in list(CASCADE_KINDS)[:2]:
        xml = find_cascade_directory(peers) / f"haarcascade_{name}.xml"
        for size, photos in photos_by_size.items():
            boxes, peer_s = run_fastest(detect_with_opencv, peers, xml, photos)
            detections, our_s = run_fastest(timing.time_detector, xml, photos, {})
            if len(set(count_boxes(detections, boxes))) > 1:
                raise SystemExit(f"{name} at {size}: the boxes differ from OpenCV's")
            timing.print_row(name, size, len(photos), peer_s, our_s)
        peer_s = timing.time_children(partial(detect_with_opencv, peers, xml, scenes))
        our_s = timing.time_command("detect", "--model", xml, *scenes)
        timing.print_row(name, "100 scenes, command with start-up", len(scenes), peer_s, our_s)
    for size, photos in photos_by_size.items():
        peer_s = run_fastest(
            detect_with_opencv, peers, dartboard_xml, photos, 1.1, SEARCH["min_neighbors"]
        )[1]
        for name, checks in (("dartboard", "none"), ("dartboard; ours with both checks", "all")):
            our_s = run_fastest(timing.time_detector, "dartboard", photos, {"checks": checks})[1]
            timing.print_row(name, size, len(photos), peer_s, our_s)


def compare_boxes(data_directory: Path, peers: str, dartboard_xml: Path) -> None:
    photos, directory = find_photos([data_directory / "faces/test"]), find_cascade_directory(peers)
    print("| cascade | kind | our boxes | OpenCV's | identical | speed ratio |")
    print("|---" * 6 + "|")
    jobs = [(*item, directory / f"haarcascade_{item[0]}.xml", 3) for item in CASCADE_KINDS.items()]
    jobs.append(("dartboard", "exported; trees, tilted", dartboard_xml, SEARCH["min_neighbors"]))
    for name, kind, xml, min_neighbors in jobs:
        model = name if xml == dartboard_xml else xml
        detections, our_s = timing.time_detector(model, photos, {"checks": "none"})
        boxes, peer_s = detect_with_opencv(peers, xml, photos, min_neighbors=min_neighbors)
        counts = " | ".join(map(str, count_boxes(detections, boxes)))
        print(f"| {name} | {kind} | {counts} | {peer_s / our_s:.1f}x |", flush=True)


def main() -> None:
    parser = timing.create_parser(__doc__, needs_peers=True)
    parser.add_argument("--agreement", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        dartboard_xml = Path(directory) / "dartboard.xml"
        write_cascade_xml(Cascade.from_model(load_model("dartboard")), dartboard_xml)
        compare = compare_boxes if arguments.agreement else compare_speed
        compare(arguments.data, arguments.peers, dartboard_xml)


if __name__ == "__main__":
    main()
