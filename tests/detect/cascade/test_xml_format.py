"""Reading and writing OpenCV's cascade files."""

from dataclasses import asdict

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from depthsign import Detector, InputError
from depthsign.commands.export import export
from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.cascade.xml_format import write_cascade_xml
from depthsign.detect.model import load_model
from support.random_cascades import generate_cascade

UPRIGHT = "<rects><_>0 0 8 6 -1.</_><_>4 0 4 6 2.</_></rects>"
TILTED = "<rects><_>3 0 4 2 -1.</_><_>3 0 2 2 2.</_></rects><tilted>1</tilted>"
NEW = f"""<?xml version="1.0"?>
<!-- A stump and a tree. -->
<opencv_storage><cascade type_id="opencv-cascade-classifier">
<featureType>HAAR</featureType><height>6</height><width>8</width>
<stages><_><stageThreshold>-.5</stageThreshold><weakClassifiers>
  <_><internalNodes>0 -1 0 0.25</internalNodes><leafValues>-1. 1.</leafValues></_>
  <_><internalNodes>1 0 1 0.5
      -1 -2 0 0.75</internalNodes><leafValues>2. 3. 4.</leafValues></_>
</weakClassifiers></_></stages>
<features><_>{UPRIGHT}</_><_>{TILTED}</_></features>
</cascade></opencv_storage>"""
OLD = f"""<opencv_storage><name type_id="opencv-haar-classifier"><size>8 6</size>
<stages><_><trees>
  <_><_><feature>{UPRIGHT}</feature><threshold>0.25</threshold>
        <left_val>-1.</left_val><right_val>1.</right_val></_></_>
  <_><_><feature>{TILTED}</feature><threshold>0.5</threshold>
        <left_node>1</left_node><right_val>2.</right_val></_>
     <_><feature>{UPRIGHT}</feature><threshold>0.75</threshold>
        <left_val>3.</left_val><right_val>4.</right_val></_></_>
</trees><stage_threshold>-.5</stage_threshold><parent>-1</parent><next>-1</next></_></stages>
</name></opencv_storage>"""


def is_same_cascade(first, second):
    return all(np.array_equal(array, getattr(second, key)) for key, array in asdict(first).items())


@pytest.mark.parametrize(
    "data",
    [
        NEW.encode(),
        OLD.encode(),
        NEW.replace("\n", "\r\n").encode("utf-8-sig"),
        NEW.encode("utf-16"),
        b"\n" + NEW.encode(),
        NEW.replace("A stump", "--- café --\n<!ENTITY <b> ---").encode("latin-1"),
        OLD.replace("8 6", "8<!-- a--b -->6")
        .replace("<trees>", "<!----><trees><!---x--->")
        .encode(),
    ],
    ids=["new", "old", "notepad", "powershell", "pasted", "header comment", "inline comments"],
)
def test_both_layouts_give_stumps_trees_and_tilted_features(data, tmp_path):
    (tmp_path / "haarcascade_toy.XML").write_bytes(data)
    model = load_model(tmp_path / "haarcascade_toy.XML")
    cascade = Cascade.from_model(model)
    assert model.meta["templates"] == [{"label": "toy", "shape": "toy", "aspect": 8 / 6}]
    assert cascade.rects[1].tolist() == [[3, 0, 4, 2], [3, 0, 2, 2], [0, 0, 0, 0]]
    assert cascade.tilted.tolist() == [False, True, False]
    assert cascade.thresholds.tolist() == [0.25, 0.5, 0.75]
    assert cascade.children.tolist() == [[0, 0], [1, 0], [0, 0]]
    assert cascade.leaves.tolist() == [[-1, 1], [0, 2], [3, 4]]
    assert (cascade.stage_sizes.tolist(), cascade.stage_thresholds.tolist()) == ([3], [-0.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NEW.replace("HAAR", "LBP"), "got LBP"),
        (NEW.replace("HAAR", "HOG"), "got HOG"),
        (OLD.replace("<next>-1", "<next>2"), "stages that form a tree"),
        ("<!DOCTYPE html><html>haarcascade_eye.xml</html>", "web page"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><opencv_storage/>', "entities"),
        ("<annotation><object/></annotation>", "got <annotation>"),
        ("<opencv_storage><camera_matrix/></opencv_storage>", "<stages> is missing"),
        ("", "no element"),
        (NEW[:400], "line"),
        (NEW.replace("A stump", "A\n\nstump").replace("</height>", "</h>"), "line 6,"),
        ("<!--" * 500_000, "no element"),
        (NEW.replace("4 0 4 6", "5 0 4 6"), "outside the window"),
        (NEW.replace("3 0 4 2", "1 0 4 2"), "outside the window"),
        (NEW.replace("<width>8", "<width>800"), "pixels a side"),
        (NEW.replace("0 -1 0 0.25", "0 -1 7 0.25"), "missing leaf or feature"),
        (NEW.replace("-1 -2 0 0.75", "1 -2 0 0.75"), "child indices"),
        (NEW.replace("0.25", "nan"), "out of range"),
    ],
    ids=lambda text: text[-20:],
)
def test_an_invalid_file_is_rejected_with_its_cause(text, cause, tmp_path):
    (tmp_path / "bad.xml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.xml: invalid cascade \(.*{cause}"):
        load_model(tmp_path / "bad.xml")


def test_a_file_with_any_digit_changed_is_rejected_or_runs(tmp_path):
    photo, rejected_count = np.random.default_rng(0).integers(256, size=(12, 20), dtype=np.uint8), 0
    for text in (NEW, OLD):
        for index in (index for index, character in enumerate(text) if character.isdigit()):
            for number in ("-3", "9", "1e99", ""):
                (tmp_path / "odd.xml").write_text(text[:index] + number + text[index + 1 :])
                try:
                    assert all(h.score <= 1 for h in Detector(tmp_path / "odd.xml").detect(photo))
                except InputError:
                    rejected_count += 1
    assert rejected_count > 200


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_a_cascade_round_trips_exactly(seed, tmp_path_factory):
    cascade, path = generate_cascade(np.random.default_rng(seed)), tmp_path_factory.mktemp("x")
    write_cascade_xml(cascade, path / "out.xml")
    assert is_same_cascade(cascade, Cascade.from_model(load_model(path / "out.xml")))


def test_export_writes_a_cascade_and_overwrites_only_on_request(tmp_path):
    def run_export(*arguments):
        return CliRunner().invoke(export, list(map(str, arguments)), catch_exceptions=False)

    output_path = tmp_path / "board.xml"
    output_path.write_text("mine")
    for arguments, cause in [
        (("dartboard", output_path), "--overwrite"),
        (("face", output_path, "--overwrite"), "--method cascade"),
        (("dartboard", tmp_path / "board.npz"), r"must end in \.xml"),
        (("dartboard", tmp_path / "no" / "board.xml"), "cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            run_export(*arguments)
    assert output_path.read_text() == "mine"
    with pytest.raises(InputError, match="also an input"):
        run_export(output_path, output_path, "--overwrite")
    assert "--checks none" in run_export("dartboard", output_path, "--overwrite").stderr
    assert is_same_cascade(
        Cascade.from_model(load_model("dartboard")), Cascade.from_model(load_model(output_path))
    )
