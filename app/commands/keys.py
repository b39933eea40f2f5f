"""`depthsign keys`: CURVE keys."""

from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def keys(directory: Path) -> None:
    """Create the CURVE keys that connections between machines need."""
    from depthsign.stream.transport.keys import write_keys

    write_keys(directory)
    click.echo(
        f"Wrote keys to {directory}. Copy it to each machine, and add --keys there.", err=True
    )
