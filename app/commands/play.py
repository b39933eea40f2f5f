"""`depthsign play`: tic-tac-toe in front of the camera."""

from typing import Any

import click

from depthsign import options


@click.command()
@click.argument("source", default="kinect")
@click.option(
    "--opponent",
    type=click.Choice(["human", "beatable", "perfect"], case_sensitive=False),
    default="human",
    help="A second player (the default), or the computer.",
)
@options.add_live_options
def play(source: str, opponent: str, **values: Any) -> None:
    """Play tic-tac-toe with X and O gestures, in the browser.

    The image is mirrored, unless you pass --no-mirror. The opening gesture positions the board,
    unless you pass --area.
    """
    from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA
    from depthsign.game import Game
    from depthsign.web.live_pages.play import PlayOutput
    from depthsign.workflows.live import run_live

    # A config file that `--view` saved may hold the default area and mirror = false.
    game = Game(opponent, None if values["area"] == FULL_IMAGE_AREA else values["area"])
    mirror_origin = click.get_current_context().get_parameter_source("mirror")
    mirror = values["mirror"] if mirror_origin is click.core.ParameterSource.COMMANDLINE else True
    run_live(
        [source],
        values | {"mirror": mirror},
        lambda supervisor: [PlayOutput(supervisor, game, values["port"])],
    )
