"""`depthsign label`: mark spans and boxes in the browser."""

import shlex
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import click

from depthsign import options
from depthsign.detect.errors import InputError

DEFAULT_OUTPUT = Path("labels.csv")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The label CSV file (labels.csv). Its existing rows are kept.",
)
@click.option(
    "--label", "names", multiple=True, metavar="NAME", help="A label to offer. Repeatable."
)
@click.option(
    "--pass",
    "pass_",
    type=click.Choice(["1", "2"]),
    help="The labelling pass (1). Pass 2 is blind: it shows no rows of pass 1.",
)
@options.port
@options.detector
@options.reading
@options.config
def label(
    paths: tuple[Path, ...],
    output: Path | None,
    names: tuple[str, ...],
    pass_: str | None,
    **values: Any,
) -> None:
    """Label recordings or photos in the browser.

    PATH is a recording, a photo, an annotation file or a directory. Annotations in other formats
    are copied to the CSV file, and never changed. Every edit is saved at once; stop with Ctrl-C.
    --model proposes boxes: by default xo on recordings, and none on photos.
    """
    from depthsign.terminal.formatting import print_notice
    from depthsign.training.labels import is_csv_file, reject_frame_transforms
    from depthsign.web.labelling.label_file import LabelFile
    from depthsign.web.labelling.labeller import Labeller
    from depthsign.web.labelling.sources import find_label_sources
    from depthsign.workflows.offline import create_detector

    reject_frame_transforms(read_options := options.reading.select_values(values))
    output = output or _choose_output(paths)
    if not is_csv_file(output):
        raise InputError(
            f"-o must be a CSV file, got {output}; to open annotations in another format, pass "
            "them as PATH"
        )
    sources, annotations = find_label_sources(paths, print_notice)
    label_file = LabelFile(output)
    has_only_photos = all(source.is_photo for source in sources)
    get_detector = cache(lambda: create_detector(values))
    if values["models"]:
        get_detector()  # Reports an invalid model on the terminal, not on the page.
    if label_file.import_labels(annotations):
        print_notice(f"copied {len(annotations)} annotations to {output}")
    labeller = Labeller(
        sources,
        label_file,
        names=names,
        pass_=pass_,
        create_detector=get_detector if values["models"] or not has_only_photos else None,
        read_options=read_options,
        port=values["port"],
    )
    with closing(labeller):
        labeller.server.serve_until_stopped(f"Edits are saved to {output} at once.")
    if row_count := len(label_file.document.labels):
        if output.parent.suffix == ".takes":
            arguments = ["teach", output.parent.stem, "--takes", "0"]
        else:
            method = ["--method", "hog"] if has_only_photos else []
            arguments = ["train", str(output), *method, "-o", "model.npz"]
        click.echo(f"{row_count} rows. Next: depthsign {shlex.join(arguments)}", err=True)


def _choose_output(paths: tuple[Path, ...]) -> Path:
    """Prefer the labels.csv that the only PATH is or contains, such as that of `teach`."""
    path = paths[0]
    if len(paths) == 1 and path.name == DEFAULT_OUTPUT.name:
        return path
    has_own_file = len(paths) == 1 and (path / DEFAULT_OUTPUT).is_file()
    if has_own_file and (path.suffix == ".takes" or not DEFAULT_OUTPUT.exists()):
        return path / DEFAULT_OUTPUT
    return DEFAULT_OUTPUT
