import numpy as np
import pytest

from depthsign.detect.body import window
from depthsign.detect.runtime import Network
from depthsign.training.body import examples, shards
from depthsign.training.body.real_frames import load_annotated_frames
from depthsign.training.synthetic.human.body import sample_body
from depthsign.training.synthetic.human.pose import normalize_vectors
from depthsign.training.synthetic.mocap import load_mocap_clips, sample_mocap_actor

torch = pytest.importorskip("torch")

from depthsign.training.body.fitting import Schedule, fit_network  # noqa: E402
from depthsign.training.body.losses import BodyLoss, FinderLoss  # noqa: E402
from depthsign.training.body.networks import BodyNetwork, FinderNetwork  # noqa: E402
from depthsign.training.onnx_export import export_onnx  # noqa: E402


@pytest.fixture(scope="module")
def shard_path(shared, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(shards, "FRAMES_PER_SHARD", 16)
        return shards.render_shard(tmp_path_factory.mktemp("shards"), shared, 0, 0)


def test_augmented_keypoints_stay_on_the_body(shard_path):
    torch.manual_seed(0)
    batch = [torch.from_numpy(np.load(shard_path)[field]) for field in shards.BODY_FIELDS]
    codes, points, targets = (t.numpy() for t in BodyLoss(BodyNetwork()).augment_windows(*batch))
    rows, keypoints = np.nonzero(targets[:, 4:] == 1)
    x, y, z = points[rows, keypoints].T
    columns = (x / window.CELL_M + window.NECK_COLUMN).astype(int).clip(0, window.WIDTH - 1)
    cell_rows = (y / window.CELL_M + window.NECK_ROW).astype(int).clip(0, window.HEIGHT - 1)
    values = codes[rows, 0, cell_rows, columns]
    is_measured = values != window.MISSING_CODE
    assert is_measured.sum() > 100
    assert (abs(values * window.CODE_M - z)[is_measured] < 0.25).mean() > 0.9


def test_real_people_are_not_negatives_of_the_gestures(shared):
    frame = load_annotated_frames(shared, (1,))[0]
    assert np.isnan(examples._label_real_person(frame).people[0].gestures).all()


def test_interrupted_training_resumes_to_the_same_weights(shard_path, tmp_path):
    def start_training(name):
        torch.manual_seed(0)
        module = FinderLoss(FinderNetwork())
        arguments = shards.FINDER_FIELDS, [lambda: shard_path], Schedule(4, 2, 1e-3)
        return module, fit_network(module, *arguments, tmp_path / name, 0)

    uninterrupted, rounds = start_training("a.pt")
    initial = uninterrupted.network.maps.weight.detach().clone()
    assert len(list(rounds)) == 4
    next(start_training("b.pt")[1])
    resumed, rounds = start_training("b.pt")
    assert len(list(rounds)) == 3
    assert not torch.allclose(resumed.network.maps.weight, initial, atol=1e-4)
    torch.testing.assert_close(
        resumed.state_dict(), uninterrupted.state_dict(), atol=1e-5, rtol=1e-4
    )


def test_the_exported_network_matches_pytorch_at_another_size():
    torch.manual_seed(0)
    network = FinderNetwork()
    network(torch.rand(2, 1, 32, 32) * 4)  # gives batch normalization some statistics
    onnx_bytes = export_onnx(network, torch.ones(1, 1, 80, 112), (2, 3))
    depth_m = torch.rand(1, 1, 48, 64) * 4
    (maps,) = Network(onnx_bytes).compute_outputs(depth_m.numpy())
    assert maps == pytest.approx(network(depth_m).detach().numpy(), abs=1e-4)
    assert b"networks.py" not in onnx_bytes


def test_a_retargeted_body_walks_forwards_with_the_captured_legs(shared):
    clip = next(c for c in load_mocap_clips(shared / "mocap/cmu.npz") if c.description == "walk")
    rng = np.random.default_rng(0)
    actor = sample_mocap_actor(rng, sample_body(rng), clip, np.array([0, 1.0, 4]), 0.0)
    start, later = actor.compute_posed_body(0).keypoints, actor.compute_posed_body(1).keypoints
    assert start[3, 0] > start[4, 0] and later[2, 2] < start[2, 2] - 0.8
    captured = clip.interpolate_points(1)
    thigh_slopes = normalize_vectors(captured[[10, 18]] - captured[[9, 17]])[:, 1]
    assert normalize_vectors(later[11:13] - later[13:15])[:, 1] == pytest.approx(thigh_slopes)
