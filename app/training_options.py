"""The options of `depthsign train` for `--method hog` and `--method cascade`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_FLAG = {"is_flag": True, "default": None}
_COUNT = {"type": int, "metavar": "N"}
_PIXELS = {"type": int, "metavar": "PIXELS"}
_FRACTION = {"type": float, "metavar": "FRACTION"}
_IMAGE = {"type": click.Path(dir_okay=False, path_type=Path), "metavar": "FILE.png"}

_OPTIONS: dict[str, tuple[dict[str, Any], str]] = {
    "--window": (
        _PIXELS,
        "hog, cascade: the side of a square with the window's area (24; 36 if plain).",
    ),
    "--plain": (_FLAG, "hog: one upright template and no verifier, as in the textbook."),
    "--cell-size": (_PIXELS, "hog: the side of a cell (4)."),
    "--svm-lambda": ({"type": float, "metavar": "L"}, "hog: the SVM's regularisation (0.0001)."),
    "--mining-rounds": (_COUNT, "hog: rounds of hard negatives for the SVM (1; 3 if plain)."),
    "--effort": ({"type": float, "metavar": "E"}, "hog: scales the examples and the time (1)."),
    "--picture": (_IMAGE, "hog: save an image of the learned templates."),
    "--stages": (_COUNT, "cascade: the maximum number of stages (20)."),
    "--hit-rate": (_FRACTION, "cascade: positives that each stage must pass (0.995)."),
    "--false-alarm-rate": (_FRACTION, "cascade: negatives that each stage may pass (0.5)."),
    "--samples": (_COUNT, "cascade: positives, and negatives, for each stage (2000)."),
    "--tree-depth": (_COUNT, "cascade: 1 for stumps, up to 4 (1)."),
    "--features": (_COUNT, "cascade: Haar features that each stage chooses from (10000)."),
    "--tilted": (_FLAG, "cascade: also use features rotated by 45 degrees."),
}


def add_photo_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options to a command.

    Args:
        command: The command's function.

    Returns:
        The function, which receives None for an option that is not given.
    """
    for flag, (attributes, text) in reversed(_OPTIONS.items()):
        command = click.option(flag, **attributes, help=text)(command)
    return command
