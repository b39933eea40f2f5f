"""Maps the names in a label file to the labels of a model."""

from collections.abc import Sequence
from dataclasses import replace

from depthsign.detect.detector import Detector
from depthsign.detect.errors import InputError
from depthsign.training.labels import NEGATIVE_LABEL, UNNAMED_LABEL, Label

_STATE_LABELS = ("person", "pointer")
"""These labels of `controls` are active during other gestures."""


def map_labels(
    labels: Sequence[Label], detector: Detector
) -> tuple[list[Label], list[str], list[str]]:
    """Rename rows to the model's labels. A name that it does not detect becomes `none`.

    Args:
        labels: The rows. A name may be a label or a shape, in any letter case.
        detector: The detector, whose `only` setting applies.

    Returns:
        The renamed rows, the model's labels that are scored, and notes for the report.

    Raises:
        InputError: The model detects none of the names.
    """
    selected = [pair for pair in detector.shapes if detector.tuning.is_selected(*pair)]
    model_labels = list(dict(selected))
    mapping = {shape.casefold(): label for label, shape in selected}
    mapping |= {label.casefold(): label for label in (*model_labels, NEGATIVE_LABEL)}
    names = {row.label for row in labels} - {NEGATIVE_LABEL}
    unknown = sorted(name for name in names if name.casefold() not in mapping)
    # Neither an OpenCV cascade nor every annotation format names its object.
    is_unnamed = names == {UNNAMED_LABEL} or detector.models[0].name.lower().endswith(".xml")
    notes = []
    if len(names) == len(unknown) == len(model_labels) == 1 and is_unnamed:
        mapping[unknown[0].casefold()] = model_labels[0]
    elif names and len(unknown) == len(names):
        raise InputError(
            f"the labels are {', '.join(unknown)}, but the model detects "
            f"{', '.join(model_labels)}; choose another with --model"
        )
    elif unknown:
        notes.append(f"The model does not detect {', '.join(unknown)}; those rows count as none.")

    # A shape that `only` excludes is not a miss, nor a false positive if another shape detects it.
    excluded = {shape.casefold() for _, shape in set(detector.shapes) - set(selected)}
    rows = [replace(row, label=mapping.get(row.label.casefold(), NEGATIVE_LABEL)) for row in labels]
    rows = [r for r in rows if r.label == NEGATIVE_LABEL or r.shape.casefold() not in excluded]

    unscored = set(_STATE_LABELS).intersection(model_labels) - {row.label for row in rows}
    if unscored and any(model.name == "controls" for model in detector.models):
        notes.append(f"Not scored, as no row has the label: {', '.join(sorted(unscored))}.")
        model_labels = [label for label in model_labels if label not in unscored]
    return rows, model_labels, notes
