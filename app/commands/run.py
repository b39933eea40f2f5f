"""`depthsign run`: live recognition."""

from typing import Any

import click

from depthsign import options


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@options.view
@options.add_live_options
def run(sources: tuple[str, ...], **values: Any) -> None:
    """Print gestures from cameras or recordings as they happen.

    SOURCE is kinect (the default), kinect:N, realsense, a recording, or the endpoint of a
    `depthsign node capture`.
    """
    from depthsign.workflows.live import run_live

    run_live(sources, values)
