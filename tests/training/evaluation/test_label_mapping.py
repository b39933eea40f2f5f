from pathlib import Path

import pytest

from depthsign import Detector, InputError
from depthsign.training.evaluation.label_mapping import map_labels
from depthsign.training.labels import Label


def map_names(detector, *names):
    labels = [Label(Path("a"), *name.split(":")) for name in names]
    rows, scored_labels, notes = map_labels(labels, detector)
    return [row.label for row in rows], scored_labels, len(notes)


def test_shapes_and_other_letter_cases_map_to_labels():
    assert map_names(Detector(), "x", "Hands", "wave") == (["X", "O", "none"], ["X", "O"], 1)


def test_rows_of_an_excluded_shape_are_dropped():
    assert map_names(Detector(only="arms"), "O:arms", "O:hands") == (["O"], ["O"], 0)


def test_only_unnamed_boxes_take_the_label_of_a_single_label_model():
    assert map_names(Detector("dartboard"), "object") == (["dartboard"], ["dartboard"], 0)
    for model, name in [("dartboard", "cat"), ("xo", "object")]:
        with pytest.raises(InputError, match=f"the labels are {name}, but"):
            map_names(Detector(model), name)
