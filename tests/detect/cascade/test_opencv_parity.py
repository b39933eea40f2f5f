"""Our boxes against those of OpenCV's contrib wheel, which runs in $DEPTHSIGN_PEER_PYTHON."""

import os

import cv2
import numpy as np
import pytest

from depthsign import Detector
from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.xml_format import write_cascade_xml
from depthsign.detect.model import load_model
from depthsign.stream.readers.photos import find_photos, read_photo
from support.paths import ROOT
from support.random_cascades import generate_cascade

PEER = os.environ.get("DEPTHSIGN_PEER_PYTHON")
pytestmark = pytest.mark.skipif(not PEER, reason="needs $DEPTHSIGN_PEER_PYTHON")


@pytest.fixture
def opencv(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/harness")
    import opencv_cascade

    return opencv_cascade


@pytest.fixture(scope="module")
def photos(shared):
    """A few small photos; `benchmarks/cascades.py --agreement` compares all."""
    paths = find_photos([shared / "faces/test"])
    return [path for path in paths if np.prod(read_photo(path).shape[:2]) < 100_000][::4]


def detect_boxes(model, photos, **tuning):
    detector = Detector(model, checks="none", **tuning)
    return [sorted(list(hit.box) for hit in detector.detect(read_photo(path))) for path in photos]


@pytest.mark.parametrize(
    ("name", "tuning"),
    [
        ("frontalface_default", {}),
        ("frontalface_alt2", {}),
        ("frontalcatface_extended", {"min_neighbors": 1}),
        ("eye_tree_eyeglasses", {}),
        ("frontalface_default", {"scale_factor": 1.25, "min_neighbors": 0, "min_size": 40}),
        ("license_plate_rus_16stages", {"min_neighbors": 0}),
    ],
)
def test_opencvs_cascades_give_opencvs_boxes(name, tuning, opencv, photos):
    xml = opencv.find_cascade_directory(PEER) / f"haarcascade_{name}.xml"
    expected, _ = opencv.detect_with_opencv(PEER, xml, photos, **tuning)
    assert any(expected) and detect_boxes(xml, photos, **tuning) == expected


def test_opencv_gives_our_boxes_with_the_exported_dartboard(opencv, photos, tmp_path):
    write_cascade_xml(Cascade.from_model(load_model("dartboard")), tmp_path / "board.xml")
    expected, _ = opencv.detect_with_opencv(PEER, tmp_path / "board.xml", photos, min_neighbors=1)
    assert any(expected) and detect_boxes("dartboard", photos, min_neighbors=1) == expected


@pytest.mark.parametrize("depth", [1, 4])
def test_opencv_runs_exported_trees_of_any_form_on_photos_of_any_shape(depth, opencv, tmp_path):
    rng, photos = np.random.default_rng(depth), []
    for shape in [(5, 5), (12, 12), (13, 200), (90, 14), (61, 75)]:
        photos.append(tmp_path / f"{len(photos)}.png")
        cv2.imwrite(str(photos[-1]), rng.integers(256, size=shape, dtype=np.uint8))
    write_cascade_xml(generate_cascade(rng, depth), xml := tmp_path / "random.xml")
    expected, _ = opencv.detect_with_opencv(PEER, xml, photos, min_neighbors=0)
    assert any(expected) and detect_boxes(xml, photos, min_neighbors=0) == expected
