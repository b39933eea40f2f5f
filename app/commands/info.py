"""`depthsign info`: the contents of a model, or the parameters used to read a recording."""

import json
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from depthsign import options
from depthsign.detect.errors import InputError
from depthsign.terminal.formatting import replace_control_characters

if TYPE_CHECKING:
    from depthsign.detect.model import Model

_KIND_DESCRIPTIONS = {
    "depth": "boosted trees, for depth frames",
    "hog": "HOG and a linear SVM, for photos",
    "cascade": "a Haar cascade, for photos",
    "keypoints": "poses and movements of body keypoints, for depth frames",
    "combined": "boosted trees and body keypoints, for depth frames",
}
_TRAINING_PACKAGES = {"depth": "depth", "hog": "hog", "keypoints": "gestures"}
"""By model kind: the package whose `visualization` module draws it."""


@click.command()
@click.argument("name", metavar="MODEL|RECORDING", default="xo")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--picture",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Save an image of what the model looks for.",
)
@options.reading
@options.config
def info(name: str, as_json: bool, picture: Path | None, **values: Any) -> None:
    """Describe a model or a recording.

    For a model (xo, the default; controls, face, dartboard or a file): its labels, sizes, training
    data and figures. For a recording: its depth scale, focal length and frame rate, and the origin
    of each.
    """
    if _is_recording(name):
        from depthsign.stream.readers import inspect_recording

        if picture:
            raise InputError(f"{name}: --picture is for models; use `detect --draw` on a recording")
        facts = inspect_recording(name, **options.reading.select_values(values))
        click.echo(json.dumps(facts) if as_json else _join_lines(_format_recording(facts)))
        return
    from depthsign.detect.detector import Detector
    from depthsign.detect.model import combine_models

    # A detector validates the arrays, so a damaged model is rejected. It splits a combined one.
    model = combine_models(Detector(name).models)
    if picture:
        click.echo(f"Saved {_save_model_image(model, picture)}", err=True)
    click.echo(json.dumps(_collect_facts(model, name)) if as_json else describe_model(model, name))


def describe_model(model: Model, name: str) -> str:
    """Return the text that `info` prints for `model`, headed by `name`."""
    return _join_lines(_format_model(_collect_facts(model, name)))


def _is_recording(name: str) -> bool:
    from depthsign.detect.model import BUILT_IN_DIRECTORY
    from depthsign.stream.readers.discovery import is_recording_path

    return not (BUILT_IN_DIRECTORY / f"{name}.npz").is_file() and is_recording_path(Path(name))


def _save_model_image(model: Model, path: Path) -> Path:
    import numpy as np

    from depthsign.detect.drawing import create_canvas, encode_image
    from depthsign.detect.files import write_image
    from depthsign.detect.model import split_model

    if model.kind == "cascade":
        raise InputError(f"{model.name}: --picture cannot draw a cascade; use `detect --draw`")
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--picture must name a .png or .jpg file, got {path}")
    images = []
    for part in split_model(model):
        module = import_module(f"depthsign.training.{_TRAINING_PACKAGES[part.kind]}.visualization")
        images.append(create_canvas(module.draw_templates(part)))
    width = max(image.shape[1] for image in images)
    sheet = np.vstack([np.pad(i, ((0, 0), (0, width - i.shape[1]), (0, 0))) for i in images])
    return write_image(path, encode_image(sheet, path.suffix.lower()))


def _format_recording(facts: dict[str, Any]) -> Iterator[str]:
    yield f"{facts['recording']}: {facts['format']}"
    yield ""
    orientation = [f"rotated {facts['rotation']}°"] * bool(facts["rotation"])
    orientation += ["mirrored"] * facts["mirrored"]
    size = "{}x{}".format(*facts["size"])
    rows = [["frames", f"{facts['frames']} in {facts['duration_s']:.2f} s", ""]]
    rows.append(["size", size, ", ".join(orientation)])
    if depth_range_m := facts["depth_range_m"]:
        rows.append(["depth", "{:.2f} to {:.2f} m".format(*depth_range_m), "in the first frame"])
    for key, heading, unit in (
        ("depth_scale", "depth scale", "mm per unit"),
        ("focal", "focal length", "pixels"),
        ("fps", "frame rate", "fps"),
    ):
        value, origin = facts[key]["value"], facts[key]["origin"]
        rows.append([heading, f"{_format_value(value)} {unit}" if value else "none", origin])
    yield from _align_columns(rows)


def _collect_facts(model: Model, name: str) -> dict[str, Any]:
    facts = {"model": name, "kind": model.kind, "templates": model.meta["templates"]}
    return facts | {section: model.meta.get(section) or {} for section in ("training", "figures")}


def _format_model(facts: dict[str, Any]) -> Iterator[str]:
    yield f"{facts['model']}: {_KIND_DESCRIPTIONS[facts['kind']]}"
    yield ""
    rows = [_format_template(template) for template in facts["templates"]]
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    yield from _align_columns([headings, *([row.get(key, "") for key in headings] for row in rows)])
    for section in ("training", "figures"):
        if entries := facts[section]:
            yield ""
            yield section.capitalize()
            pairs = entries.items() if isinstance(entries, dict) else [("", entries)]
            yield from _align_columns(
                [[key.replace("_", " "), _format_value(value)] for key, value in pairs]
            )


def _format_template(template: dict[str, Any]) -> dict[str, str]:
    row = {"label": template["label"], "shape": template["shape"]}
    if "type" in template:
        row["type"] = str(template["type"])
    aspect, width_m = template.get("aspect"), template.get("width_m")
    if aspect is not None:
        row["width/height"] = _format_value(aspect)
    if isinstance(aspect, float | int) and aspect > 0 and isinstance(width_m, float | int):
        row["size"] = f"{width_m:.2f} x {width_m / aspect:.2f} m"
    if "hold_s" in template:
        row["hold"] = f"{_format_value(template['hold_s'])} s"
    return row


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {_format_value(item)}" for key, item in value.items())
    return f"{float(f'{value:.4g}'):g}" if isinstance(value, float) else str(value)


def _align_columns(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(map(str.ljust, row, widths, strict=True))).rstrip()


def _join_lines(lines: Iterator[str]) -> str:
    return "\n".join(map(replace_control_characters, lines))
