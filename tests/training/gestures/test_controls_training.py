"""The data and the network from which `controls` is rebuilt."""

from importlib.util import find_spec

import numpy as np
import pytest

from depthsign.detect.gestures.coordinates import HANDS, REST_POSE
from depthsign.detect.gestures.movement_network import INPUT_COUNT, WINDOW_LENGTH
from depthsign.training.gestures.controls.generated_movements import generate_sequence
from depthsign.training.gestures.controls.tracked_renders import track_generated_movements
from depthsign.training.gestures.hand_path import HandPath, apply_hand_path
from depthsign.training.gestures.mocap_keypoints import face_camera


def test_generated_labels_match_the_direction_of_the_hand():
    rng, labels = np.random.default_rng(0), set()
    for _ in range(60):
        coordinates = np.tile(REST_POSE, (200, 1, 1))
        for label, earliest_s, _, end_s in generate_sequence(rng, coordinates):
            if end_s > 9.9 or not label.startswith(("swipe", "circle")):
                continue
            hand = coordinates[round(20 * earliest_s) - 3 : round(20 * end_s) - 5, HANDS[0]]
            left, up, _ = np.diff(hand, axis=0).T
            if label.startswith("swipe"):
                assert (left[:4].sum() > 0) == (label == "swipe_left")
            else:  # a clockwise path, as the person sees it, turns from leftwards to upwards
                turn = (left[:-1] * up[1:] - up[:-1] * left[1:]).sum()
                assert (turn > 0) == (label == "circle_cw")
            labels.add(label)
    assert len(labels) == 4


@pytest.mark.skipif(not find_spec("anny"), reason="needs the body mesh")
def test_a_rendered_and_tracked_hand_follows_its_generated_path():
    rng, coordinates = np.random.default_rng(0), np.tile(REST_POSE, (41, 1, 1))
    path = HandPath(np.arange(41) / 20, REST_POSE[HANDS[0]])
    path.move_to((0.5, 0.1, 0.3), 0.8)
    path.move_to((0.0, 0.1, 0.45), 0.8)
    apply_hand_path(rng, coordinates, 0, path)
    tracked = track_generated_movements(rng, coordinates)
    errors_m = np.linalg.norm((face_camera(tracked) - coordinates)[:, HANDS], axis=2)
    assert np.quantile(errors_m, 0.9) < 0.15


def test_strided_network_equals_the_dilated_one_that_is_trained():
    torch = pytest.importorskip("torch")
    from depthsign.training.gestures.controls.network import MovementNetwork

    network, inputs = MovementNetwork(), torch.randn(2, WINDOW_LENGTH + 5, INPUT_COUNT)
    expected = network.compute_sequence_logits(inputs)[:, -1]
    assert torch.allclose(network(inputs[:, -WINDOW_LENGTH:]), expected, atol=1e-5)
