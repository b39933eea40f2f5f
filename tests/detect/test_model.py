"""Loading models: invalid lists, old and combined files, and damage of every kind."""

import contextlib
import copy
import functools
import zipfile
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthsign import Detector, InputError, read
from depthsign.detect.model import Model, combine_models, load_model
from support.paths import FIXTURES, ROOT
from support.recording_formats import generate_corruptions, make_ramp_frames

MODEL_NAMES = ["xo", "face", "dartboard"]
RELEASED_MODEL = ROOT / "tests/data/release-0.1/cross.npz"
PHOTO = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8).repeat(4, 0).repeat(4, 1)
INVALID_VALUES = [None, "text", [], {}, [1], True, -1, 0, 0.5, 1e-30, 1e30, 10**30, float("nan")]
ARRAY_FAULTS = {
    "empty": lambda array: array[:0],
    "short": lambda array: array[:-1],
    "narrow": lambda array: array[..., :-1],
    "flat": lambda array: array.ravel(),
    "transposed": lambda array: array.T,
    "scalar": lambda array: np.array(1),
    "text": lambda array: np.full(array.shape, "a"),
    "zero": np.zeros_like,
    "negative": lambda array: np.full(array.shape, -7).astype(array.dtype),
    "large": lambda array: np.full(array.shape, 30_000).astype(array.dtype),
    "nan": lambda array: np.full(array.shape, np.nan, np.float32),
}
load_built_in = functools.cache(load_model)


def test_a_damaged_file_is_rejected_or_intact(tmp_path):
    path, arrays = tmp_path / "model.npz", {"a": np.arange(300), "b": np.eye(9)}
    model = Model("depth", {"templates": [{"label": "X", "shape": "cross", "aspect": 1}]}, arrays)
    model.save(path)
    rejected_count = 0
    for _, data in generate_corruptions(path.read_bytes(), 600):
        path.write_bytes(data)
        try:
            loaded = load_model(path)
        except InputError as error:
            rejected_count += str(path) in str(error)
        else:
            assert (loaded.kind, loaded.meta) == (model.kind, model.meta)
            # A flip in the zip's directory can hide an array, which its scanner then misses.
            assert all(np.array_equal(array, arrays[key]) for key, array in loaded.arrays.items())
    assert rejected_count > 400


def test_a_model_is_never_unpickled_nor_trusted_about_its_size(tmp_path):
    np.savez(tmp_path / "pickled.npz", meta=np.array([{"format": 1}], object))
    with (
        zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive,
        archive.open("meta.npy", "w") as file,
    ):
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
        np.lib.format.write_array_header_1_0(file, header)
    for name in ("pickled.npz", "huge.npz"):
        with pytest.raises(InputError, match=name):
            load_model(tmp_path / name)


def assert_rejected_or_valid(model):
    with contextlib.suppress(InputError):
        detector = Detector(model, min_score=0.01)
        for detection in detector.detect(make_ramp_frames(1)[0] if detector.reads_depth else PHOTO):
            assert 0 <= detection.score <= 1 and np.isfinite(detection.box).all()


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_a_model_with_a_missing_array_is_rejected(name):
    model = load_built_in(name)
    for missing_key in model.arrays:
        with pytest.raises(InputError):
            arrays = {key: array for key, array in model.arrays.items() if key != missing_key}
            Detector(Model(model.kind, model.meta, arrays))


@pytest.mark.parametrize("name", MODEL_NAMES)
@settings(max_examples=100)
@given(data=st.data(), fault=st.sampled_from(sorted(ARRAY_FAULTS)))
def test_an_invalid_array_never_reaches_a_kernel_unchecked(name, data, fault):
    model = load_built_in(name)
    key = data.draw(st.sampled_from(sorted(model.arrays)))
    corrupted = ARRAY_FAULTS[fault](np.atleast_1d(model.arrays[key]))
    assert_rejected_or_valid(Model(model.kind, model.meta, model.arrays | {key: corrupted}))


def list_setting_paths(value, path=()):
    """Yield the path of each setting in the metadata, except for descriptive ones."""
    children = enumerate(value) if isinstance(value, list) else value.items()
    for key, item in children:
        if key not in ("training", "figures", "label", "shape"):
            if "templates" not in (key, *path[-1:]):  # load_model checks that list
                yield (*path, key)
            if isinstance(item, dict | list):
                yield from list_setting_paths(item, (*path, key))


@pytest.mark.parametrize("name", MODEL_NAMES)
@settings(max_examples=100)
@given(data=st.data(), value=st.sampled_from(INVALID_VALUES))
def test_an_invalid_setting_is_rejected_or_harmless(name, data, value):
    model = load_built_in(name)
    meta = copy.deepcopy(model.meta)
    *path, key = data.draw(st.sampled_from(list(list_setting_paths(meta))))
    functools.reduce(lambda part, step: part[step], path, meta)[key] = value
    assert_rejected_or_valid(Model(model.kind, meta, model.arrays))


@pytest.mark.parametrize(
    ("models", "cause"), [([], "at least one model"), (["xo", "face"], "not both, got xo, face")]
)
def test_an_invalid_list_of_models_is_rejected(models, cause):
    with pytest.raises(InputError, match=cause):
        Detector(models)


def test_names_match_in_any_letter_case():
    tuning = Detector("XO", only="x,Hands", shape_scores={"CROSS": 0.7}).tuning
    assert (tuning.only, tuning.shape_scores) == (("X", "hands"), {"cross": 0.7})


def test_a_verifier_stored_by_release_0_1_gives_the_same_detection():
    frame = next(islice(read(FIXTURES / "xo.mcap"), 35, None))
    [detection] = Detector(RELEASED_MODEL).detect(frame)
    assert (*detection.box, detection.score) == pytest.approx(
        (129.4534, 94.4842, 63.3284, 47.4015, 0.92363), abs=1e-4
    )


def test_a_combined_model_detects_what_its_parts_do(tmp_path):
    parts = [load_model(RELEASED_MODEL), load_model(RELEASED_MODEL)]
    parts[1].meta["templates"][0].update(label="wide", shape="wide", aspect=2.0)
    combine_models(parts).save(tmp_path / "combined.npz")
    frame = next(islice(read(FIXTURES / "xo.mcap"), 35, None))
    detections = Detector(tmp_path / "combined.npz").detect(frame)
    assert [detection.label for detection in detections] == ["X", "wide"]
    assert detections == Detector(parts).detect(frame)
