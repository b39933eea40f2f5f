"""The labeller's server side, without a browser."""

import json
from collections import Counter
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import Frame, InputError
from depthsign.detect.model import load_model
from depthsign.training.labels import read_labels
from depthsign.web.labelling.frame_cache import FrameCache
from depthsign.web.labelling.label_file import Edit, EditRejectedError, LabelFile, Row
from depthsign.web.labelling.sources import find_label_sources
from support.live_runs import XO, wait_until

BOX = (1, 2, 30, 40)


def build_edit(label_file, source, remove=(), add=(), pass_="1"):
    """Build an edit as the page does, from the rows that it has."""
    rows = label_file.get_rows(source, pass_)
    return Edit(list(remove), list(add), [rows.count(row) for row in (*remove, *add)])


def edit_rows(label_file, source, remove=(), add=(), pass_="1"):
    label_file.apply_edit(source, pass_, build_edit(label_file, source, remove, add, pass_))


def test_an_edit_changes_only_its_own_cells(tmp_path):
    path, source = tmp_path / "labels.csv", tmp_path / "a.mcap"
    original = (
        "Hall takes\r\nSource;Label;first;last;x;y;w;h;note;\r\n# checked\r\n"
        "a.mcap;X;5;9;1,2345;2;30;40;blurred;?\r\n\r\ngone.mcap;O;1;2;;;;;keep;\r\n"
    )
    path.write_bytes(original.encode())
    label_file = LabelFile(path)
    [row] = label_file.get_rows(source, "1")
    edit_rows(label_file, source, [row], [msgspec.structs.replace(row, last=7)])
    assert path.read_bytes().decode() == original.replace("5;9", "5;7")


def test_rows_that_another_program_added_are_kept(tmp_path):
    path, source = tmp_path / "labels.csv", tmp_path / "a.mcap"
    first_writer, second_writer = LabelFile(path), LabelFile(path)
    edit_rows(first_writer, source, add=[Row("X")])
    edit_rows(second_writer, source, add=[Row("X")], pass_="2")
    assert [row.pass_ for row in read_labels(path, check_sources=False)] == ["1", "2"]


def test_a_row_that_another_program_changed_is_not_doubled(tmp_path):
    path, source = tmp_path / "labels.csv", tmp_path / "a.mcap"
    path.write_text("source,label\na.mcap,X\n")
    label_file = LabelFile(path)
    edit = build_edit(label_file, source, [Row("X")], [Row("O")])
    path.write_text("source,label\na.mcap,T\n")
    with pytest.raises(EditRejectedError, match="changed in labels"):
        label_file.apply_edit(source, "1", edit)
    assert path.read_text() == "source,label\na.mcap,T\n"


def test_an_unreadable_file_is_not_overwritten_and_the_edit_may_be_retried(tmp_path):
    path = tmp_path / "labels.csv"
    label_file = LabelFile(path)
    path.write_text("source,label,first,last\na.mcap,X,9,five\n")
    with pytest.raises(InputError, match="line 2") as raised:
        edit_rows(label_file, tmp_path / "a.mcap", add=[Row("X")])
    assert raised.type is InputError
    assert "five" in path.read_text()


def test_an_edit_that_cannot_be_written_may_be_retried(tmp_path):
    label_file = LabelFile(tmp_path / "labels.csv")
    tmp_path.rmdir()
    with pytest.raises(InputError, match="cannot write") as raised:
        edit_rows(label_file, Path("a.mcap"), add=[Row("X")])
    assert raised.type is InputError


@pytest.mark.parametrize(
    "row", [Row(" "), Row("X", box=(0, 0, 1, 1)), Row("X", first=3, last=2), Row("X", last=2)]
)
def test_an_invalid_row_is_rejected(tmp_path, row):
    with pytest.raises(EditRejectedError):
        edit_rows(LabelFile(tmp_path / "labels.csv"), Path("a.mcap"), add=[row])
    assert not list(tmp_path.iterdir())


NAMES = st.sampled_from(["X", "é,;\"'", "=1+1", "<b>", "a b", "a\nb"])
ROWS = st.builds(
    Row, NAMES, first=st.integers(0, 1), last=st.just(5), box=st.sampled_from([None, BOX])
)


@given(st.lists(st.tuples(st.integers(0, 2), st.lists(ROWS, max_size=3)), max_size=5))
def test_edits_act_on_a_multiset_even_if_repeated_after_a_restart(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("edits") / "labels.csv"
    source, expected = path.with_name("a.mcap"), []
    for remove_count, add in steps:
        edit = build_edit(LabelFile(path), source, expected[:remove_count], add)
        for _ in range(2):
            LabelFile(path).apply_edit(source, "1", edit)
        expected = expected[remove_count:] + add
    assert Counter(LabelFile(path).get_rows(source, "1")) == Counter(expected)


def test_distinct_files_that_differ_only_in_case_keep_their_own_rows(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "A.png").touch()
    (tmp_path / "labels.csv").write_text("source,label\na.png,X\nA.png,O\n")
    rows = LabelFile(tmp_path / "labels.csv").get_rows(tmp_path / "a.png", "1")
    is_case_sensitive = len(list(tmp_path.glob("*.png"))) == 2
    assert [row.label for row in rows] == (["X"] if is_case_sensitive else ["X", "O"])


def write_images(directory, dtype=np.uint8):
    directory.mkdir()
    for name in ("1.png", "2.png"):
        cv2.imwrite(str(directory / name), np.full((80, 100), 200, dtype))
    return directory


def list_sources(*paths):
    sources, annotations = find_label_sources(paths, notify=pytest.fail)
    return [(source.path.name, source.is_photo) for source in sources], annotations


def test_directories_of_photos_and_of_depth_images_are_distinguished(tmp_path):
    photos, take = write_images(tmp_path / "photos"), write_images(tmp_path / "take", np.uint16)
    expected = [("1.png", True), ("2.png", True), ("take", False)]
    assert list_sources(photos, take, photos / "1.png") == (expected, [])


def test_an_earlier_model_among_the_takes_is_not_a_recording(tmp_path):
    (tmp_path / "take-1.mcap").write_bytes(XO.read_bytes())
    load_model("xo").save(tmp_path / "model-1.npz")
    assert list_sources(tmp_path) == ([("take-1.mcap", False)], [])


VOC = """<annotation><filename>1.png</filename><object><name>cat</name>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox></object></annotation>"""
COCO = {
    "images": [{"id": 1, "file_name": "1.png"}, {"id": 2, "file_name": "missing.png"}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [{"image_id": id, "category_id": 1, "bbox": [10, 20, 30, 40]} for id in (1, 2)],
}
ANNOTATIONS = {
    "1.xml": VOC,
    "1.txt": "0 0.25 0.5 0.3 0.5\n",
    "coco.json": json.dumps(COCO),
    "imglab.xml": "<dataset><images><image file='1.png'>"
    "<box left='10' top='20' width='30' height='40'/></image></images></dataset>",
    "positives.txt": "1.png 1 10 20 30 40\n",
    "train.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n1.png,100,80,cat,10,20,40,60\n",
}


@pytest.mark.parametrize("is_directory", [False, True])
@pytest.mark.parametrize("name", ANNOTATIONS)
def test_annotations_are_copied_once_and_never_changed(tmp_path, name, is_directory):
    photos = write_images(tmp_path / "photos")
    (photos / name).write_text(ANNOTATIONS[name])
    sources, annotations = list_sources(photos if is_directory else photos / name)
    assert sources == [("1.png", True), ("2.png", True)][: 1 + is_directory]

    label_file = LabelFile(tmp_path / "labels.csv")
    assert label_file.import_labels(annotations)
    [row] = label_file.get_rows(photos / "1.png", "1")
    assert row.box == pytest.approx((10, 20, 30, 40), abs=1)
    edit_rows(label_file, photos / "1.png", [row], [Row("dog", box=BOX)])
    assert not label_file.import_labels(annotations)
    assert [row.label for row in label_file.get_rows(photos / "1.png", "1")] == ["dog"]
    assert (photos / name).read_text() == ANNOTATIONS[name]


def test_the_frames_before_a_read_error_are_available_in_any_order():
    def generate_frames():
        for number in range(5):
            yield Frame(np.full((4, 4), 1000 + number, np.uint16), 100, number, number=number)
        raise InputError("damaged after frame 4")

    cache = FrameCache(generate_frames())
    wait_until(lambda: cache.is_complete)
    assert [cache.get_frame(index).depth[0, 0] for index in (4, 0, 2)] == [1004, 1000, 1002]
    assert cache.read_error == "damaged after frame 4"
    with pytest.raises(InputError, match="got 5"):
        cache.get_frame(5)
    cache.close()
