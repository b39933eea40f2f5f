"""Every annotation format yields the same labels."""

import json

import numpy as np
import pytest
from PIL import Image

from depthsign import Frame, InputError
from depthsign.stream.mcap_writer import McapWriter
from depthsign.training.labels import is_csv_file, is_label_source, read_labels

VOC = """<annotation><filename>stale.jpg</filename>
<size><width>200</width><height>100</height></size>
<object><name>board</name><difficult>0</difficult>
<part><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>21</xmin><ymin>31</ymin><xmax>60</xmax><ymax>80</ymax></bndbox></object>
</annotation>"""
EMPTY_VOC = "<annotation>\n</annotation>"
IMGLAB = """<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images>
<image file='a b.jpg'><box top='30' left='20' width='40' height='50'><label>board</label></box>
</image><image file='c.JPG'/></images></dataset>"""
COCO = json.dumps(
    {
        "images": [
            {"id": 7, "file_name": "a b.jpg", "width": 200, "height": 100},
            {"id": 8, "file_name": "c.jpg"},
        ],
        "annotations": [{"image_id": "7", "category_id": 3, "bbox": [20, 30, 40, 50.0]}],
        "categories": [{"id": 3, "name": "board"}],
    }
)
YOLO = "1 0.2 0.55 0.2 0.5\n"
TENSORFLOW = (
    "filename,width,height,class,xmin,ymin,xmax,ymax\n"
    "a b.jpg,200,100,board,20,30,60,80\nc.jpg,200,100,none,,,,\n"
)

# name: (path to read, image directory, files)
DATA_SETS = {
    "voc-flat": (".", ".", {"a b.xml": VOC, "c.xml": EMPTY_VOC, "other.xml": "<project/>"}),
    "voc-tree": (".", "JPEGImages", {"Annotations/a b.xml": VOC, "Annotations/c.xml": EMPTY_VOC}),
    "voc-split": (
        "xml/val",
        "images/val",
        {"xml/val/a b.xml": VOC, "xml/val/c.xml": EMPTY_VOC},
    ),
    "yolo-flat": (".", ".", {"a b.txt": YOLO, "c.txt": "", "classes.txt": "logo\nboard\n"}),
    "yolo-polygon": (
        ".",
        ".",
        {"a b.txt": "0 0.1 0.3 0.3 0.4 0.2 0.8\n", "c.txt": "\n", "obj.names": "board"},
    ),
    "yolo-pose": (
        "labels/val",
        "images/val",
        {
            "labels/val/a b.txt": "0 0.2 0.55 0.2 0.5 0.9 0.9\n",
            "labels/val/c.txt": "",
            "pose.yaml": "kpt_shape: [1, 2]\nnames: [board]\n",
        },
    ),
    "yolo-tree": (
        "data.yaml",
        "train/images",
        {
            "train/labels/a b.txt": YOLO,
            "train/labels/c.txt": "",
            "data.yaml": "names:\n  0: logo\n  1: board\n",
            "README.txt": "Exported in 2026.",
        },
    ),
    "coco": ("annotations/instances_val7.json", "val7", {"annotations/instances_val7.json": COCO}),
    "coco-directory": (".", "images", {"result.json": COCO, "notes.json": "{}"}),
    "imglab": ("train.xml", ".", {"train.xml": IMGLAB}),
    "opencv": ("a.txt", "images", {"a.txt": "D:\\old\\a b.jpg 1 20 30 40 50\n\nimages/c.jpg 0\n"}),
    "tensorflow": ("train_labels.csv", "train", {"train_labels.csv": TENSORFLOW}),
}


def write_data_set(root, image_directory, files, prefix="", newline="\n"):
    (root / image_directory).mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = 6  # displayed as 200x100
    for name in ("a b.jpg", "c.JPG"):
        Image.new("L", (100, 200)).save(root / image_directory / name, exif=exif)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(prefix + text, "utf-8", newline=newline)


@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("name", DATA_SETS)
def test_format_yields_the_expected_labels(name, prefix, newline, tmp_path):
    path, image_directory, files = DATA_SETS[name]
    write_data_set(tmp_path, image_directory, files, prefix, newline)
    labels = read_labels(tmp_path / path)
    assert [(row.source, row.label, row.box, row.is_ignored) for row in labels] == [
        (
            tmp_path / image_directory / "a b.jpg",
            "object" if name == "opencv" else "board",
            (20, 30, 40, 50),
            False,
        ),
        (tmp_path / image_directory / "c.JPG", "none", None, False),
    ]
    assert is_label_source(tmp_path / path)
    assert is_csv_file(tmp_path / path) == (name == "tensorflow")


@pytest.mark.parametrize(
    "files",
    [
        {"a b.xml": VOC.replace("<difficult>0", "<difficult>1")},
        {"a.xml": IMGLAB.replace("<box ", "<box ignore='1' ")},
        {"a.json": COCO.replace('"bbox"', '"iscrowd": 1, "bbox"')},
    ],
)
def test_difficult_and_crowd_boxes_are_ignored(files, tmp_path):
    write_data_set(tmp_path, ".", files)
    assert read_labels(tmp_path)[0].is_ignored


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a b.xml": VOC, "c.xml": "<annot"}, r"c\.xml: invalid XML"),
        ({"a b.xml": VOC.replace("200", "400")}, "400x100 image, but .* is 200x100"),
        ({"a b.xml": VOC.replace("21", "left")}, "xmin is 'left'"),
        ({"missing.xml": VOC}, r"stale\.jpg does not exist"),
        ({"a b.txt": YOLO, "c.txt": "0 40 55 40 50"}, r"c\.txt, line 1: a coordinate is 40"),
        ({"a b.txt": YOLO, "classes.txt": "logo"}, "class is 1, but only 1"),
        ({"a b.txt": YOLO, "data.yaml": "names: [a"}, "invalid YOLO configuration"),
        ({"missing.txt": YOLO}, "no image named missing"),
        ({"a.json": COCO.replace('"category_id": 3', '"category_id": 4')}, "category_id 4"),
        ({"a.json": COCO[:-20]}, "invalid COCO JSON"),
        ({"train.json": COCO, "test.json": COCO}, "2 label files.*specify one"),
        ({"a.dat": "c.jpg 2 1 2 3 4"}, "line 1: .* is not a path, a box count"),
        ({}, "has no labels"),
    ],
)
def test_invalid_data_set_is_rejected_with_its_cause(files, cause, tmp_path):
    write_data_set(tmp_path, ".", files)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path)


def test_subdirectory_names_label_their_recordings(tmp_path):
    def write_recording(name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with McapWriter(tmp_path / name) as writer:
            writer.write(Frame(np.full((8, 8), 1000, np.uint16), 500, 0.0))

    for name in ("Negatives/a.mcap", "wave/take10.mcap", "wave/take2.mcap"):
        write_recording(name)
    assert [(row.source.name, row.label, row.first) for row in read_labels(tmp_path)] == [
        ("a.mcap", "none", None),
        ("take2.mcap", "wave", None),
        ("take10.mcap", "wave", None),
    ]
    assert not is_label_source(tmp_path)
    write_recording("stray.mcap")
    with pytest.raises(InputError, match=r"stray\.mcap: has no labels"):
        read_labels(tmp_path)
