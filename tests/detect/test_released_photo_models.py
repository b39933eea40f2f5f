"""Photo models that release 0.1 trained on generated images give that release's detections."""

import json

import numpy as np
import pytest

from depthsign import Detector
from depthsign.stream.readers.photos import read_photo
from support.paths import ROOT

DIRECTORY = ROOT / "tests/data/release-0.1"


@pytest.mark.parametrize("name", ["hog", "plain-hog", "cascade"])
def test_a_released_model_gives_the_same_detections(name):
    expected = json.loads((DIRECTORY / "photo-detections.json").read_text())[name]
    image = read_photo(DIRECTORY / "badges.png")
    detections = Detector(DIRECTORY / f"{name}.npz", min_score=0.1).detect(image)
    assert len(expected) >= 2 and {hit.label for hit in detections} == {"badge"}
    actual = np.array([[*hit.box, hit.score] for hit in detections])
    assert actual == pytest.approx(np.array(expected), abs=0.01)
