import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import InputError
from depthsign.training.labels import Label, check_box_bounds, read_labels, write_labels

HEADINGS = "source,label,first,last,x,y,w,h\n"
CLEAN = HEADINGS + "clips/é a.mcap,X,19,1046,1127.5,-9,46,32\nclips/é a.mcap,none,0,9,,,,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("1127.5", "1127,5")


@pytest.fixture
def parse_labels(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/é a.mcap").touch()

    def parse_labels(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels.csv")

    return parse_labels


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "\ufeffsep=;\r\n" + SEMICOLONS.replace("\n", "\r\n") + ";;;;;;;\r\n\r\n",
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "My labels, take 2\n\n" + CLEAN.replace("\n", ",,\n"),
        CLEAN.upper().replace("É", "E\u0301").replace("/", "\\"),
        CLEAN.replace(",", " , ").replace("19", "19.0").replace("w , h", "Width (px),Height"),
        CLEAN.replace("1127.5", '"1,127.5"').replace(",,,,", ",NA,NA,NA,NA"),
        CLEAN.replace("1046", '"1,046"'),
        SEMICOLONS.replace("1046", "1.046"),
        SEMICOLONS.replace("1127,5", "1.127,5").replace("1046", "1\u202f046"),
        CLEAN.replace(",,,,", "") + HEADINGS + "# a remark, with a comma\n",
        CLEAN.replace("first,last", "Start Frame,end_frame").replace("source,label", "File,Class"),
        CLEAN.replace("x,y,w,h", "x0,y0,x1,y1").replace("46,32", "1173.5,23"),
    ],
)
def test_spreadsheet_variant_equals_the_clean_file(text, parse_labels):
    labels = parse_labels(text)
    assert all(label.source.is_file() for label in labels)
    assert [(x.label, x.first, x.last, x.box) for x in labels] == [
        ("X", 19, 1046, (1127.5, -9, 46, 32)),
        ("none", 0, 9, None),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("clips/b.mcap,X,1,2,,,,", "does not exist"),
        (",X,1,2,,,,", "source is empty"),
        ("clips,,1,2,,,,", "label is empty"),
        ("clips,X,5,2,,,,", "before first"),
        ("clips,X,,2,,,,", "without first"),
        ("clips,X,1.5,2,,,,", "whole frames"),
        ("clips,X,-1,2,,,,", "from 0"),
        ("clips,X,one,2,,,,", "first is 'one'"),
        ("clips,X,1,2,1,2,3,", "all four"),
        ("clips,X,1,2,1,2,0,4", "above 0"),
        ("clips,X,1,2,1,2,inf,4", "plain number"),
        ("clips,X,1,2,0.5,0.5,0.1,0.1", "fractions"),
        ('clips,X,1,2,"1,234","2,5",3,4', "may mean 1234"),
        ("clips,X,1,2,1,5,2,3,4", "more cells"),
        ('clips,"X,1,2,,,,\nclips,X,3,4,,,,', "quote left open"),
    ],
)
def test_invalid_row_error_names_file_line_and_cause(row, cause, parse_labels):
    with pytest.raises(InputError, match=rf"labels\.csv, line 5: .*{cause}"):
        parse_labels(f"{CLEAN}\n{row}\n")


def test_invalid_file_error_names_the_cause(parse_labels):
    for text, encoding, cause in [
        (CLEAN, "cp1252", "CSV UTF-8"),
        (CLEAN, "utf-16", "CSV UTF-8"),
        ("", "utf-8", "no header row"),
        ('source,label,first\nclips,X,"1,234"\n', "utf-8", "may mean 1234"),
        ("source,label,x,y\n", "utf-8", "only x, y"),
        ("source,label,Label\n", "utf-8", "two columns"),
    ]:
        with pytest.raises(InputError, match=cause):
            parse_labels(text, encoding)


def test_labels_that_differ_in_case_are_unified(parse_labels):
    labels = parse_labels("source,label,first\nclips,wave,1\nclips,Wave,2\nclips,Wave,3\n")
    assert [(x.label, x.last) for x in labels] == [("Wave", 1), ("Wave", 2), ("Wave", 3)]


TEXT = st.text("=+-@'\",;\t\n#aé1 ", min_size=1).map(str.strip).filter(bool)


@given(name=TEXT, shape=TEXT, note=TEXT, first=st.integers(0, 10**6), x=st.integers(-999, 10**6))
def test_text_round_trips_and_is_never_a_formula(name, shape, note, first, x, tmp_path_factory):
    directory = tmp_path_factory.getbasetemp()
    labels = [
        Label(directory / f"{name}.mcap", name, shape, first, first + 1, (x / 100, 0, 20, 30.25)),
        Label(
            directory / "a.jpg",
            "none",
            pass_="second",
            object=shape,
            extra_columns=(("=Notes", note),),
        ),
    ]
    write_labels(directory / "text.csv", labels)
    assert read_labels(directory / "text.csv", check_sources=False) == labels
    with (directory / "text.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row[:2] + row[8:]]
    assert not any(cell.startswith(("=", "+", "-", "@", "\t")) for cell in cells)


def test_source_that_starts_like_a_comment_round_trips(tmp_path):
    labels = [Label(tmp_path / "# 1.mcap", "X")]
    write_labels(tmp_path / "labels.csv", labels)
    assert read_labels(tmp_path / "labels.csv", check_sources=False) == labels


def test_sources_are_written_relative_to_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    write_labels("out/l.csv", [Label(Path("a.mcap"), "X"), Label(tmp_path / "out/b.mcap", "X")])
    assert Path("out/l.csv").read_text() == HEADINGS + "../a.mcap,X,,,,,,\nb.mcap,X,,,,,,\n"


@pytest.mark.parametrize(
    ("headings", "cells", "unread"),
    [
        ("start (s),end (s)", "1,2", "start \\(s\\)"),
        ("onsetTime", "00:01.5", "onsetTime"),
        ("first,duration", "1,20", "duration"),
        ("first,last,start,end", ",,10,20", "start"),
        ("first,last,bbox", '1,2,"[1, 2, 30, 40]"', "bbox"),
        ("x_center,y_center,radius", "50,60,9", "x_center"),
    ],
)
def test_unknown_span_or_box_column_is_rejected(headings, cells, unread, parse_labels):
    with pytest.raises(InputError, match=f"line 2: column '{unread}'"):
        parse_labels(f"source,label,{headings}\nclips,X,{cells}\n")


def test_unrelated_columns_are_accepted(parse_labels):
    (label,) = parse_labels("source,label,time,take,top\nclips,X,2026-01-02 10:00,3,red\n")
    assert (label.first, label.box, len(label.extra_columns)) == (None, None, 3)


def test_file_from_version_0_1_reads_whole(tmp_path):
    (tmp_path / "labels.csv").write_bytes(
        b"\xef\xbb\xbfsource,label,first,last,x,y,w,h,shape,pass,object,start,Notes,class,time\n"
        b"\xc3\xa9 a.mcap,X,19,46,127.26,-9,46,32.5,cross,2,p1,12:30,"
        b'"\'=1+1, ""ok""\nmore",7b,\n'
        b"#b.mcap,none,,,,,,,,1,,,,,2026-01-02 10:00\n"
        b"c.jpg,'-face,,,1,2,3,4,,1,,5,,,\n"
    )
    notes = (("start", "12:30"), ("Notes", '=1+1, "ok"\nmore'), ("class", "7b"))
    box = (127.26, -9, 46, 32.5)
    assert read_labels(tmp_path / "labels.csv", check_sources=False) == [
        Label(tmp_path / "é a.mcap", "X", "cross", 19, 46, box, "2", "p1", extra_columns=notes),
        Label(tmp_path / "#b.mcap", "none", extra_columns=(("time", "2026-01-02 10:00"),)),
        Label(tmp_path / "c.jpg", "-face", box=(1, 2, 3, 4), extra_columns=(("start", "5"),)),
    ]


def test_box_bounds_require_the_centre_or_any_overlap():
    overlapping = Label(Path("a.jpg"), "X", box=(95, 0, 20, 20), line_number=3)
    check_box_bounds(overlapping, 106, 50)
    check_box_bounds(overlapping, 96, 50, require_centre=False)
    for width, require_centre in [(105, True), (95, False)]:
        with pytest.raises(InputError, match=f"line 3 .* outside a.jpg, which is {width}x50"):
            check_box_bounds(overlapping, width, 50, require_centre=require_centre)
