"""`depthsign train`: a model from labels, for depth recordings or for photos."""

from pathlib import Path
from typing import Any

import click

from depthsign import options
from depthsign.detect.errors import InputError
from depthsign.training_options import add_photo_options


@click.command()
@click.argument("paths", metavar="[LABELS]", nargs=-1)
@click.option(
    "--negatives",
    multiple=True,
    metavar="PATH...",
    help="Recordings, photos or directories without the gesture or object.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="MODEL",
    help="The model file to write, such as wave.npz.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "keypoints", "depth", "hog", "cascade"], case_sensitive=False),
    default="auto",
    help="For recordings: keypoints (body poses and movements) or depth (hand shapes and "
    "objects). For photos: hog or cascade. auto, the default, chooses.",
)
@click.option("--positives", metavar="PATH", help="Photos: crops of the object, or one image.")
@click.option("--label", metavar="NAME", help="Photos: the label to learn, or to give --positives.")
@click.option(
    "--aspect",
    type=float,
    metavar="R",
    help="The box's width over its height, instead of the learned ratio.",
)
@options.learning
@add_photo_options
@options.reading
@options.config
def train(paths: tuple[str, ...], negatives: tuple[str, ...], output: Path, **values: Any) -> None:
    """Train a model on labelled recordings or photos.

    LABELS is a label file, or a directory with one subdirectory of recordings for each label.
    In a recording, a row needs only a span of frames. Negatives come from `none` rows and
    --negatives, and are optional. `depthsign teach` records and labels for you.
    """
    from depthsign.commands.info import describe_model
    from depthsign.terminal.formatting import print_notice
    from depthsign.terminal.progress import show_progress
    from depthsign.training import trainer

    labels, negatives = _split_arguments(paths, negatives)
    given = {name: value for name, value in values.items() if value is not None}
    with show_progress() as progress:
        model = trainer.train(
            labels, output, negatives=negatives, progress=progress, notify=print_notice, **given
        )
    click.echo(describe_model(model, str(output)))
    print_notice(f"wrote {output}; use it with --model {output}")


def _split_arguments(
    paths: tuple[str, ...], negatives: tuple[str, ...]
) -> tuple[str | None, tuple[str, ...]]:
    """Separate the labels from the further paths that a shell expands after --negatives."""
    from depthsign.training.labels import is_label_source

    labels = [path for path in paths if is_label_source(path)] if negatives else list(paths)
    if len(labels) > 1:
        raise InputError(
            f"got {len(labels)} label arguments ({labels[0]}, {labels[1]}); give one, and put "
            "--negatives before other paths"
        )
    return next(iter(labels), None), negatives + tuple(path for path in paths if path not in labels)
