"""`depthsign node`: one process of the live path."""

from typing import Any

import click

from depthsign import options


def _run_if_supervised(context: click.Context, _: click.Parameter, supervised: bool) -> None:
    if supervised:
        from depthsign.stream.nodes.supervisor_client import run_supervised

        run_supervised(str(context.info_name))


_supervised_option = click.option(
    "--supervised",
    is_flag=True,
    hidden=True,
    is_eager=True,
    expose_value=False,
    callback=_run_if_supervised,
)


@click.group()
def node() -> None:
    """Run one process alone, for several machines.

    With no endpoints given, the three connect over sockets private to this user.
    """


@node.command()
@click.argument("source", default="kinect")
@options.node_to
@options.keys
@options.reading
@options.playing
@options.config
@_supervised_option
def capture(source: str, **values: Any) -> None:
    """Send the frames of a camera or a recording."""
    from depthsign.workflows.nodes import run_capture

    run_capture(source, values)


@node.command()
@options.node_from
@options.node_to
@options.keys
@options.detector
@options.config
@_supervised_option
def detector(**values: Any) -> None:
    """Scan the newest frame from a capture node, and send the detections."""
    from depthsign.workflows.nodes import run_detector

    run_detector(values)


@node.command()
@options.node_from
@options.keys
@options.aggregator
@options.config
@_supervised_option
def aggregator(**values: Any) -> None:
    """Print the events in a detector node's detections."""
    from depthsign.workflows.nodes import run_aggregator

    run_aggregator(values)
