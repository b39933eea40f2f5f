"""The conversion of a photo to grayscale."""

import numpy as np
import pytest

from depthsign import InputError
from depthsign.detect.photo import convert_to_grayscale


def test_every_layout_of_a_photo_gives_the_same_grey():
    plane = np.random.default_rng(0).integers(256, size=(6, 8), dtype=np.uint8)
    read_only = np.frombuffer(plane.tobytes(), np.uint8).reshape(6, 8)
    stacks = [np.dstack([plane] * channels) for channels in (1, 3, 4)]
    for image in (read_only, np.asfortranarray(plane), stacks[1][..., ::-1], *stacks):
        pixels = convert_to_grayscale(image)
        assert np.array_equal(pixels, plane) and pixels.flags.carray


@pytest.mark.parametrize(
    "image", [None, "a.jpg", np.zeros((4, 4)), np.zeros((0, 4), "u1"), np.zeros((3, 9, 9), "u1")]
)
def test_an_invalid_image_is_rejected(image):
    with pytest.raises(InputError, match="photo"):
        convert_to_grayscale(image)
