"""`depthsign.draw`."""

import cv2
import numpy as np

import depthsign
from depthsign.detect.drawing import RED, WHITE
from depthsign.detect.person import KEYPOINT_NAMES, Person

FRAME = depthsign.Frame(np.full((240, 320), 3000, np.uint16), 200, centre=(150, 100))


def test_visible_keypoints_are_projected_through_the_frames_intrinsics():
    keypoints = dict.fromkeys(KEYPOINT_NAMES, (0.0, 1.0, 2.0, 0.1))
    keypoints |= {"left_hand": (0.5, -0.2, 2.0, 0.9), "right_hand": (-0.5, 0.1, 1.0, 0.9)}
    image = depthsign.draw(FRAME, [Person(1, 0.9, (5, 5, 20, 20), (0, 0, 2), None, keypoints)])
    assert (tuple(image[80, 200]), tuple(image[120, 50])) == (RED, WHITE)
    assert (image[200, 150] == depthsign.draw(FRAME)[200, 150]).all()


def test_a_notebook_displays_the_annotated_image():
    image = depthsign.draw(FRAME, [depthsign.Detection("X", "cross", (50, 60, 80, 60), 0.9)])
    assert (image[60, 50:130] != depthsign.draw(FRAME)[60, 50:130]).any(axis=1).all()
    decoded = cv2.imdecode(np.frombuffer(image._repr_png_(), np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(decoded, image)
