"""`depthsign record`: records a camera, or converts a recording."""

from pathlib import Path
from typing import Any

import click

from depthsign import options


@click.command()
@click.argument("output_path", metavar="OUT.mcap|DIR", type=click.Path(path_type=Path))
@click.argument("source", default="kinect")
@options.duration
@options.reading
@options.playing
@options.keys
@options.storage
@options.config
def record(output_path: Path, source: str, seconds: float | None, **values: Any) -> None:
    """Record a camera until Ctrl-C, or convert any recording to MCAP.

    Given a directory, it writes timestamped segments.
    """
    from depthsign.workflows.recording import record_source

    frame_count = record_source(output_path, source, seconds, values)
    summary = f"Wrote {frame_count} frames to {output_path}."
    click.echo(summary if frame_count else "No frame arrived.", err=True)
