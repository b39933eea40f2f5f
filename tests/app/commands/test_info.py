import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from depthsign.detect.depth.template import load_templates
from depthsign.detect.model import combine_models, load_model
from depthsign.training.depth.visualization import compute_nearness_weights
from support.recording_formats import make_ramp_frames, save_in_format

CLIP = make_ramp_frames()


@pytest.mark.parametrize(
    ("format_name", "options", "expected"),
    [
        ("ros1 32FC1 lz4", "", [(1000, "REP 118"), (60, "depth/camera_info"), (25, "stamps")]),
        ("npz", "--focal 70", [(1, "inferred"), (70, "--focal"), (25, "`fps`")]),
        ("tum", "--camera kinect", [(0.2, "TUM"), (57.58, "--camera"), (25, "depth.txt")]),
        ("pgm", "--depth-scale 2", [(2, "--depth-scale"), (None, "no focal"), (30, "assumed")]),
    ],
)
def test_recording_parameters_are_shown_with_their_origins(
    format_name, options, expected, tmp_path, run_cli
):
    path, _ = save_in_format(format_name, tmp_path, CLIP)
    facts = json.loads(run_cli("info", path, "--json", *options.split()).stdout)
    text = run_cli("info", path, *options.split()).stdout
    assert (facts["frames"], facts["size"]) == (12, [64, 48])
    for key, (value, origin) in zip(("depth_scale", "focal", "fps"), expected, strict=True):
        assert facts[key]["value"] == pytest.approx(value)
        assert origin in facts[key]["origin"] and origin in text


@pytest.mark.parametrize("name", ["xo", "face"])
def test_picture_is_saved(name, tmp_path, run_cli):
    assert "label" in run_cli("info", name, "--picture", "a.png").stdout
    assert cv2.imread(tmp_path / "a.png").std() > 20


def test_combined_model_shows_every_part(tmp_path, run_cli):
    model = load_model("xo")
    combine_models([model, model]).save(tmp_path / "a.npz")
    facts = json.loads(run_cli("info", "a.npz", "--json", "--picture", "a.png").stdout)
    assert (facts["kind"], len(facts["templates"])) == ("combined", 6)
    assert np.array_equal(*np.vsplit(cv2.imread(tmp_path / "a.png"), 2))


def test_picture_weights_credit_the_probe_that_must_be_nearer():
    template = load_templates(load_model("xo"))[0]
    stump = template.trees._replace(
        probe_pairs=np.array([[[3, 40]]]), leaf_values=np.array([[-1.0, 2.0]])
    )
    expected = np.zeros((32, 32))
    expected[0, 3], expected[1, 8] = -3, 3
    assert (compute_nearness_weights(replace(template, trees=stump)) == expected).all()
