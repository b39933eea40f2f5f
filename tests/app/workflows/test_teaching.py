"""The prompts and files of a teaching session."""

import os
from pathlib import Path

import numpy as np
import pytest

import depthsign
from depthsign.training.labels import NEGATIVE_LABEL
from depthsign.workflows.prompts import build_prompts, generate_prompt_labels
from depthsign.workflows.teaching import TeachingSession
from support.block_figures import FOCAL, create_frames, draw_figure
from support.live_runs import posix_only


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record_frames(session, frames, take_count=2):
    session.record(frames, take_count, lambda prompt, remaining_s: None, lambda: False)


def test_prompts_label_only_complete_takes_and_the_negatives():
    prompts = build_prompts("T", 3)
    rows = list(generate_prompt_labels(prompts, np.arange(2000) / 10, Path()))
    assert [row.label for row in rows] == ["T"] * 3 + [NEGATIVE_LABEL] * 5
    assert (rows[0].first, rows[1].first) == (70, 180)
    assert list(generate_prompt_labels(prompts, np.arange(200) / 10, Path())) == rows[:1]


@pytest.mark.parametrize("name", ["none", "NONE", "../up", "=1+1", ""])
def test_an_invalid_name_is_refused(name):
    with pytest.raises(depthsign.InputError, match=r"NAME .* is not valid"):
        TeachingSession(name)


def test_a_recording_with_the_models_name_is_refused_before_any_prompt():
    np.savez("wave.npz", depth=[draw_figure()], fps=30, focal=FOCAL)
    with pytest.raises(depthsign.InputError, match=r"wave\.npz: already exists"):
        TeachingSession("wave")


def test_a_file_in_place_of_the_directory_is_refused_before_any_prompt():
    Path("wave.takes").touch()
    with pytest.raises(depthsign.InputError, match=r"wave\.takes: cannot write"):
        TeachingSession("wave")


@posix_only
def test_an_unwritable_working_directory_is_refused_before_any_prompt(tmp_path):
    tmp_path.rmdir()  # unlike a mode, this also stops root
    with pytest.raises(depthsign.InputError, match=r"wave\.npz: cannot write"):
        TeachingSession("wave")


def test_recording_and_deleting_change_no_other_byte_of_the_labels():
    path = Path("wave.takes/labels.csv")
    path.parent.mkdir()
    original = b"# visitors\r\nsource;label;first;last;who\r\ntake-1.mcap;wave;3;9;Ann\r\n"
    path.write_bytes(original)
    path.chmod(0o600)
    session = TeachingSession("wave")
    record_frames(session, create_frames([draw_figure()] * 250))
    assert path.read_bytes().startswith(original)
    takes = session.list_takes()
    assert [row.source.name for row in takes] == ["take-1.mcap", "take-2.mcap", "take-2.mcap"]
    for take in takes[1:]:
        session.delete_take(take)
    assert path.read_bytes() == original
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


def test_completed_takes_survive_a_failing_source_whose_time_starts_late():
    def generate_frames():
        for frame in create_frames([draw_figure()] * 120):
            yield frame.replace(time=frame.time + 64)
        raise depthsign.InputError("unplugged")

    session = TeachingSession("wave")
    with pytest.raises(depthsign.InputError, match="unplugged"):
        record_frames(session, generate_frames())
    [take] = session.list_takes()
    assert take.first == 70
    assert len(list(depthsign.read(take.source))) == 120
