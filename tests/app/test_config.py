"""Reading config files as users save them, and editing them without collateral changes."""

import os
import stat
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import InputError, options
from depthsign.config import update_config


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.toml"


def parse_config(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return options.read_live_config(path)


def test_a_config_saved_by_the_first_release_keeps_its_meaning(path):
    content = (
        'source = ["kinect:0", "kinect:1"]\nosc = "127.0.0.1:9000"\nrotate = 90\n'
        'min-score = [0.5, "cross=0.7"]\nnear = 0.8\nfar = 3.0\nmirror = true\n'
        "area = [0.2, 0.1, 0.6, 0.8]\n"
    )
    assert parse_config(path, content) == {
        "sources": ("kinect:0", "kinect:1"),
        "osc": ("127.0.0.1:9000",),
        "rotate": 90,
        "min_score": 0.5,
        "shape_scores": {"cross": 0.7},
        "near": 0.8,
        "far": 3.0,
        "mirror": True,
        "area": (0.2, 0.1, 0.6, 0.8),
    }


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff# Lobby\r\n\r\nFAR = "3"\r\nMin_Score = 0.6\r\nMirror = "Yes"\r\n',
        'far = 3\n"min score" = " 0.6 "\nmirror = "TRUE"\nrecord = ""\nosc = []',
    ],
)
def test_letter_case_spacing_and_empty_values_do_not_matter(path, content):
    assert parse_config(path, content) == {"far": 3, "min_score": 0.6, "mirror": True}


def test_a_leading_tilde_is_the_home_directory(path):
    assert parse_config(path, "record = '~/footage'") == {"record": Path.home() / "footage"}


@pytest.mark.parametrize(
    "content, message",
    [
        ("miror = true", "did you mean 'mirror'"),
        ("[run]\nfar = 2", "no \\[heading\\]"),
        ("far = 2,5", "line 1"),
        ("far = nan", "'far'.*not a number"),
        ("threads = 1.5", "'threads'"),
        ("area = [0, 0, 640, 480]", "fractions"),
        ("min-score = 0.1\nMin_score = 0.2", "twice"),
        (r'record = "C:\temp\new"', "single quotes"),
        ("far = 2".encode("utf-16"), "UTF-8"),
        pytest.param("#" * 2**21, "limit", id="oversized"),
    ],
)
def test_an_invalid_config_is_reported_with_the_cause(path, content, message):
    with pytest.raises(InputError, match=f"my.toml.*{message}"):
        parse_config(path, content)


# The option, its key in the file, the old text, the new value and the expected text.
EDITS = [
    ("far", "Far", "3.50", 2.5, "2.5"),
    ("near", '"near"', "'0.5'", 0.75, "0.75"),
    ("mirror", "mirror", "false", True, "true"),
    ("area", "area", "[ 0.0,0.10, # x y\n 0.5 , 1 ]", (0, 0.1, 0.25, 1),
     "[ 0.0,0.10, # x y\n 0.25 , 1 ]"),
    ("min-score", "min_score", "[0.50, 'arms=0.6',  'Cross = 0.7']", {"cross": 0.8},
     "[0.50, 'arms=0.6',  \"cross=0.8\"]"),
]  # fmt: skip


@given(
    entries=st.permutations(EDITS),
    layouts=st.lists(
        st.tuples(
            st.sampled_from(["", "\n", "# café\n\n", "  ", "\t# far = 9\n"]),
            st.sampled_from(["=", " = ", "   =\t"]),
            st.sampled_from(["", "  ", " # why", "#x"]),
        ),
        min_size=len(EDITS),
        max_size=len(EDITS),
    ),
    edited=st.sampled_from(EDITS),
    prefix=st.sampled_from(["", "\ufeff"]),
    suffix=st.sampled_from(["", "\n", "\n\n# end", "\n[notes]\nfar = 1\n"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_editing_one_key_keeps_every_other_byte(
    tmp_path_factory, entries, layouts, edited, prefix, suffix, newline
):
    def render_config(edited_entry):
        lines = [
            f"{before}{entry[1]}{equals}{entry[4 if entry == edited_entry else 2]}{after}"
            for entry, (before, equals, after) in zip(entries, layouts, strict=True)
        ]
        return (prefix + "\n".join(lines) + suffix).replace("\n", newline).encode()

    path = tmp_path_factory.getbasetemp() / "edited.toml"
    path.write_bytes(render_config(None))
    update_config(path, {edited[0]: edited[3]})
    expected = render_config(edited)
    assert path.read_bytes() == expected

    update_config(path, {"hold": 0.25})
    line = f"hold = 0.25{newline}".encode()
    assert path.read_bytes().replace(line, b"") in (expected, expected + newline.encode())
    assert tomllib.loads(path.read_text("utf-8-sig"))["hold"] == 0.25


@pytest.mark.parametrize(
    "before, after",
    [
        ("", 'min-score = ["cross=0.8"]\n'),
        ("min-score = 0.4 # all\n", 'min-score = [0.4, "cross=0.8"] # all\n'),
        ("min-score = 'cross=0.7'\n", "min-score = 'cross=0.8'\n"),
        ("min-score = [0.4]\n", 'min-score = [0.4, "cross=0.8"]\n'),
        ("min_score = {arms = 0.60, Cross = 0.7}\n", "min_score = {arms = 0.60, Cross = 0.8}\n"),
        ("min_score.cross = 0.7\nfar = 2\n", "min_score.cross = 0.8\nfar = 2\n"),
        ("[min-score]\narms = 0.6 # O\n", "[min-score]\narms = 0.6 # O\ncross = 0.8\n"),
    ],
)
def test_a_threshold_is_merged_into_each_form_of_min_score(path, before, after):
    path.write_text(before)
    update_config(path, {"min_score": {"cross": 0.8}})
    assert path.read_text() == after
    assert 0.8 in options.read_live_config(path)["shape_scores"].values()


def test_none_removes_a_key(path):
    update_config(path, {"far": 2, "hold": 1, "near": None})
    update_config(path, {"hold": None})
    assert path.read_text() == "far = 2\n"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_an_edit_keeps_the_mode_and_the_symlink(path, tmp_path):
    path.write_text("far = 2\n")
    path.chmod(0o600)
    (link := tmp_path / "link.toml").symlink_to(path)
    update_config(link, {"far": 3})
    assert link.is_symlink() and path.read_text() == "far = 3\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_an_invalid_file_is_not_overwritten(path):
    path.write_text("far = 2,5\n")
    with pytest.raises(InputError, match="not valid TOML"):
        update_config(path, {"far": 3})
    assert path.read_text() == "far = 2,5\n"
