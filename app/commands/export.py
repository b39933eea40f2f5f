"""`depthsign export`: a cascade as the XML that OpenCV loads."""

from pathlib import Path

import click

from depthsign.detect.errors import InputError
from depthsign.detect.files import check_output_path


@click.command()
@click.argument("model")
@click.argument("output_path", metavar="OUT.xml", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace OUT.xml if it exists.")
def export(model: str, output_path: Path, overwrite: bool) -> None:
    """Write a cascade model as XML for OpenCV's CascadeClassifier."""
    from depthsign.detect.cascade.classifier import Cascade
    from depthsign.detect.cascade.scanner import SearchSettings
    from depthsign.detect.cascade.xml_format import write_cascade_xml
    from depthsign.detect.model import load_model

    if output_path.suffix.lower() != ".xml":
        raise InputError(f"{output_path}: OUT must end in .xml, which OpenCV requires")
    if output_path.exists() and not overwrite:
        raise InputError(f"{output_path}: already exists; choose another path, or add --overwrite")
    check_output_path(output_path, [model])
    loaded_model = load_model(model)
    if loaded_model.kind != "cascade":
        raise InputError(
            f"{model}: MODEL must be a cascade, got a {loaded_model.kind} model; "
            "train one with `--method cascade`"
        )
    settings = SearchSettings.from_model(loaded_model)
    write_cascade_xml(Cascade.from_model(loaded_model), output_path)
    call = f"detectMultiScale(image, {settings.scale_factor:g}, {settings.min_neighbors})"
    result = "the same boxes" if settings.checks == "none" else "the boxes of `--checks none`"
    click.echo(f"Wrote {output_path}. In OpenCV, {call} gives {result}.", err=True)
