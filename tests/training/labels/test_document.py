"""An edit changes only the edited cells."""

import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import InputError
from depthsign.training.labels import Label, LabelDocument, read_labels

NOTES = ["", "plain", " padded ", '"quoted"', '"a,b;c\td"', '"two\nlines"', '"say ""hi"""', "é"]


@st.composite
def generate_files(draw):
    """Generate (lines, data_line_indices, separator); each line is a list of raw cells."""
    separator = draw(st.sampled_from(",;\t|"))
    names = ["source", "Label", "first", "last", "x", "y", "w", "h", "note", "note", ""]
    order = draw(st.permutations(range(len(names))))
    fillers = st.lists(st.sampled_from([[""], ["# remark, kept"], [""] * len(names)]), max_size=2)
    lines = [*draw(st.sampled_from([[], [["My title"], [""]]])), [names[i] for i in order]]
    data_line_indices = []
    for number in range(draw(st.integers(1, 5))):
        cells = [f"clips\\{number}.mcap", draw(st.sampled_from(["X", '"O"', " wave "]))]
        cells += [f"{number}.0", "0" + str(number + 9), "1", " 2", "30px", '"40"']
        cells += [draw(st.sampled_from(NOTES)) for _ in range(3)]
        lines += draw(fillers)
        data_line_indices.append(len(lines))
        lines.append([cells[i] for i in order])
    return lines + draw(fillers), data_line_indices, separator


@given(
    file=generate_files(),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    prefix=st.sampled_from(["", "\ufeff"]),
    data=st.data(),
)
def test_edit_keeps_every_other_byte(file, newline, prefix, data, tmp_path_factory):
    lines, data_line_indices, separator = file
    path = tmp_path_factory.getbasetemp() / "edited.csv"
    headings = next(line for line in lines if "source" in line)

    def encode_lines():
        return (prefix + "".join(separator.join(line) + newline for line in lines)).encode()

    path.write_bytes(encode_lines())
    document = LabelDocument(path)
    index = data.draw(st.integers(0, len(data_line_indices) - 1))
    old, cells = document.labels[index], lines[data_line_indices[index]]

    new = replace(old, label="renamed", last=500, box=(1, 2, 33, 40), extra_columns=())
    document.apply_edit(replace={index: new})
    for heading, value in {"Label": "renamed", "last": "500", "w": "33"}.items():
        cells[headings.index(heading)] = value
    assert path.read_bytes() == encode_lines()
    assert document.labels[index] == replace(new, extra_columns=old.extra_columns)

    removed = document.labels[index]
    document.apply_edit(remove=[index])
    del lines[data_line_indices[index]]
    assert path.read_bytes() == encode_lines()

    document.apply_edit(append=[removed])
    assert path.read_bytes().startswith(encode_lines())
    assert read_labels(path, check_sources=False)[-1] == removed


def test_new_column_extends_only_the_header_and_the_edited_row(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_bytes(b"source;label;first;;note\r\na;X;1;keep;n\r\nb;X;2")
    document = LabelDocument(path)
    new = replace(document.labels[1], first=0, box=(1.5, 2, 3, 4))
    document.apply_edit(replace={1: new}, append=[Label(tmp_path / "c", "O", pass_="2")])
    rows = list(csv.DictReader(io.StringIO(path.read_text()), delimiter=";"))
    assert path.read_bytes().split(b"\r\n")[1] == b"a;X;1;keep;n"
    assert [rows[1][key] for key in ("first", "last", "x")] == ["0", "2", "1,5"]
    assert [(row.first, row.last, row.pass_) for row in document.labels] == [
        (1, 1, "1"),
        (0, 2, "1"),
        (None, None, "2"),
    ]


def test_corner_columns_are_edited_as_corners(tmp_path):
    path = tmp_path / "labels.csv"
    header = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
    path.write_text(header + "a.jpg,160,120,board,20,30,60,66\n")
    document = LabelDocument(path)
    document.apply_edit(replace={0: replace(document.labels[0], box=(25, 30, 40, 36))})
    assert path.read_text() == header + "a.jpg,160,120,board,25,30,65,66\n"


def test_append_creates_the_file_and_keeps_concurrent_edits(tmp_path):
    path = tmp_path / "labels.csv"
    document = LabelDocument(path)
    assert document.labels == [] and not path.exists()
    document.apply_edit(append=[Label(tmp_path / "a", "X")])
    path.write_text(path.read_text() + "b,O\n")
    document.apply_edit(append=[Label(tmp_path / "c", "X")])
    assert path.read_text() == "source,label,first,last,x,y,w,h\na,X,,,,,,\nb,O\nc,X,,,,,,\n"


def test_stale_or_invalid_edit_writes_nothing(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("source,label\na,X\n")
    document = LabelDocument(path)
    path.write_text("source,label\nb,O\na,X\n")
    with pytest.raises(InputError, match="changed on disk"):
        document.apply_edit(remove=[0])
    with pytest.raises(InputError, match="before first"):
        document.apply_edit(append=[Label(tmp_path / "a", "X", first=5, last=2)])
    assert path.read_text() == "source,label\nb,O\na,X\n"
    assert [row.label for row in document.labels] == ["O", "X"]
