"""`depthsign demo`: a live run on a bundled recording."""

from pathlib import Path
from typing import Any

import click

from depthsign import options

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


@click.command()
@options.view
@options.add_live_options
def demo(**values: Any) -> None:
    """Recognise gestures in a bundled recording. Needs no camera.

    The recording shows an X and an O, or with --model controls, swipes and a pointer.
    """
    from depthsign.workflows.live import run_live

    file_name, action = "demo.mcap", "signs an X and an O"
    if "controls" in map(str.lower, values["models"]):
        file_name, action = "demo-controls.mcap", "swipes and points"

    def print_introduction(_: object) -> tuple[()]:
        # Called once the options have been validated, so that an error is the only line.
        click.echo(
            f"Playing a rendered recording of a figure who {action}. "
            "With a camera, use `depthsign run`.",
            err=True,
        )
        return ()

    if values["view"] and values["loop"] is None:
        values["loop"] = True  # otherwise the page would close seconds after it opens
    run_live([str(DATA_DIRECTORY / file_name)], values, print_introduction)
