"""Option groups that commands share, so that each option is defined once.

@click.command()
@options.reading
@options.detector
@options.config
def example(**values):
    frames = read(path, **options.reading.select_values(values))
    detector = Detector(**options.detector.select_values(values))
"""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import click

from depthsign.config import read_config
from depthsign.detect.aggregation.grid import Area, validate_area

type OptionSpec = tuple[tuple[str, ...], dict[str, Any]]
"""The positional and keyword arguments of `click.option`."""

_SHARED_FLAGS = {"--source"}


class OptionGroup:
    """A command decorator whose options are the keyword arguments of one function or class."""

    def __init__(self, *specs: OptionSpec) -> None:
        self.specs = specs
        options = [click.Option(names, **attributes) for names, attributes in specs]
        self.names = [str(option.name) for option in options]
        _SHARED_FLAGS.update(flag for option in options for flag in option.opts)

    def __call__[Command: Callable[..., Any]](self, command: Command) -> Command:
        for names, attributes in reversed(self.specs):
            command = click.option(*names, **attributes)(command)
        return command

    def select_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Select this group's options from a command's parameters.

        Args:
            values: The parsed parameters by name.

        Returns:
            Only the options that were given, so that the callee's defaults apply to the others.
        """
        given = {name: values[name] for name in self.names if values.get(name) not in (None, ())}
        for shape, score in given.pop("scores", ()):
            if shape:
                given.setdefault("shape_scores", {})[shape] = score
            else:
                given["min_score"] = score
        return given


def _define_option(*names: str, **attributes: Any) -> OptionSpec:
    return names, attributes


def _parse_number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number such as 0.5.")


def _parse_positive(text: str) -> float:
    if (value := _parse_number(text)) <= 0:
        raise ValueError(f"{text} is not greater than 0.")
    return value


def _parse_numbers(text: str, example: str) -> tuple[float, ...]:
    count = example.count(",") + 1
    if len(parts := text.split(",")) != count:
        raise ValueError(f"{text!r} is not {count} comma-separated numbers such as {example}.")
    return tuple(map(_parse_number, parts))


def _parse_score(text: str) -> tuple[str, float]:
    shape, _, score = text.rpartition("=")
    return shape.strip(), _parse_number(score)


def _parse_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _parse_area(text: str) -> Area:
    x, y, width, height = _parse_numbers(text, "0.2,0.1,0.6,0.8")
    return validate_area((x, y, width, height))


def _parse_zone(text: str) -> tuple[float, ...]:
    return _parse_numbers(text, "1,-0.5,2.5,0.5")


def _parse_mount(text: str) -> Literal["auto"] | tuple[float, ...]:
    return "auto" if text.strip().lower() == "auto" else _parse_numbers(text, "2.2,20")


_COUNT = {"type": click.IntRange(min=0), "metavar": "N"}
_THREAD_COUNT = {"type": click.IntRange(1, 256), "metavar": "N"}
_PATH = click.Path(path_type=Path)

# fmt: off
reading = OptionGroup(
    _define_option("--focal", type=_parse_positive, metavar="PIXELS",
                   help="Focal length, if the source has none."),
    _define_option("--camera", metavar="NAME", help="Use the focal length of this camera type."),
    _define_option("--fps", type=_parse_positive, metavar="N",
                   help="Frame rate, if the source has no timestamps."),
    _define_option("--depth-scale", type=_parse_positive, metavar="MM_PER_UNIT",
                   help="Size of one stored unit."),
    _define_option("--kinect-raw/--no-kinect-raw", default=None,
                   help="Read a Kinect's 11-bit values, and convert them."),
    _define_option("--topic", metavar="NAME", help="The depth topic, in a bag that has several."),
    _define_option("--rotate", type=click.Choice([0, 90, 180, 270]),
                   help="Rotate the image clockwise."),
    _define_option("--mirror/--no-mirror", default=None, help="Swap left and right."),
)
"""For `read`."""

playing = OptionGroup(
    _define_option("--loop/--no-loop", default=None, help="Repeat a recording indefinitely."),
    _define_option("--unpaced/--paced", default=None,
                   help="Play a recording as fast as it is scanned, and skip no frame."),
    _define_option("--wait/--no-wait", default=None,
                   help="Wait for a camera that is not connected yet."),
)
"""With `reading`, for a source that is played live."""

tracker = OptionGroup(
    _define_option("--near", type=_parse_number, metavar="M",
                   help="Ignore anything nearer than this (0.5)."),
    _define_option("--far", type=_parse_positive, metavar="M",
                   help="Ignore anything further than this (4; for `track`, 5)."),
    _define_option("--mount", type=_parse_mount, metavar="auto|HEIGHT_M,PITCH_DEG",
                   help="The camera's height and downward pitch (auto: estimate the floor)."),
    _define_option("--threads", **_THREAD_COUNT, help="Images to process in parallel."),
)
"""For `track`. All but `threads` are for `Tracker`."""

detector = OptionGroup(
    _define_option("--model", "models", multiple=True, metavar="NAME|FILE",
                   help="xo (the default), controls, face, dartboard or a file. Repeatable."),
    _define_option("--min-score", "scores", multiple=True, type=_parse_score, metavar="S|SHAPE=S",
                   help="Score threshold, 0 to 1 (0.5), for all shapes or for one. Repeatable."),
    _define_option("--only", type=_parse_names, metavar="SHAPE,...",
                   help="Detect only these shapes or labels."),
    *tracker.specs,
    _define_option("--follow", type=click.Choice(["all", "nearest"], case_sensitive=False),
                   help="Report everyone (the default), or only the nearest person."),
    _define_option("--zone", type=_parse_zone, metavar="X0,Y0,X1,Y1",
                   help="Ignore people outside this floor rectangle: metres, x forward, y left."),
)
"""For `Detector`."""

photo = OptionGroup(
    _define_option("--scale-factor", type=_parse_positive, metavar="F",
                   help="Photos: ratio between successive window sizes."),
    _define_option("--min-neighbors", **_COUNT, help="Cascades: raw detections that a box needs."),
    _define_option("--min-size", type=click.IntRange(min=1), metavar="PIXELS",
                   help="Photos: the minimum object size."),
    _define_option("--checks", type=click.Choice(["none", "lines", "all"], case_sensitive=False),
                   help="Cascades: the Hough checks on each box."),
    _define_option("--min-lines", **_COUNT, help="Hough: lines that must intersect in a box."),
    _define_option("--line-votes", type=_parse_positive, metavar="V",
                   help="Hough: votes that a line needs."),
)
"""Also for `Detector`, in commands that take photos."""

aggregator = OptionGroup(
    _define_option("--hold", type=_parse_number, metavar="S",
                   help="Seconds a gesture is held before it starts (set by the model)."),
    _define_option("--release", type=_parse_number, metavar="S",
                   help="Seconds it is missing before it ends (0.3)."),
    _define_option("--area", type=_parse_area, metavar="X,Y,W,H",
                   help="Bounds of the 3x3 grid, as fractions of the image."),
)
"""For `Aggregator`."""

learning = OptionGroup(
    _define_option("--flip/--no-flip", default=True, help="Also train on mirror images (yes)."),
    _define_option("--seed", **_COUNT, default=0, help="The same seed gives the same model (0)."),
    _define_option("--threads", **_THREAD_COUNT, default=os.cpu_count() or 1,
                   help="Cores to train on (all)."),
)
"""For every trainer."""

storage = OptionGroup(
    _define_option("--overwrite/--no-overwrite", default=None,
                   help="Replace an existing recording."),
    _define_option("--segment", "segment_s", type=_parse_positive, metavar="S",
                   help="In a directory: seconds per file (300)."),
    _define_option("--max-gb", type=_parse_positive, metavar="GB",
                   help="Stop recording at this size."),
    _define_option("--min-free-gb", type=_parse_number, metavar="GB",
                   help="Stop recording at this much free disk space (1 for a directory)."),
    _define_option("--delete-oldest/--no-delete-oldest", default=None,
                   help="In a directory: at a limit, delete the oldest segments and continue."),
)
"""For `StorageOptions`."""

view = OptionGroup(
    _define_option("--view/--no-view", default=None, help="Show the depth image in a browser."),
)

port = OptionGroup(
    _define_option("--port", type=click.IntRange(0, 65535), metavar="N", help="The page's port."),
)

keys = OptionGroup(
    _define_option("--keys", type=_PATH, metavar="DIR",
                   help="CURVE keys from `depthsign keys`, for endpoints beyond loopback."),
)

outputs = OptionGroup(
    _define_option("--osc", multiple=True, metavar="HOST:PORT",
                   help="Send events as OSC. Repeatable."),
    _define_option("--tuio", multiple=True, metavar="HOST:PORT",
                   help="Send the pointers of --model controls as TUIO cursors. Repeatable."),
    _define_option("--websocket", type=click.IntRange(1, 65535), metavar="PORT",
                   help="Serve events as JSON at ws://127.0.0.1:PORT."),
    _define_option("--allow-origin", multiple=True, metavar="URL",
                   help="Let pages from this origin connect to --websocket. Repeatable."),
    _define_option("--publish", metavar="ENDPOINT",
                   help="Publish events and health over ZeroMQ, such as tcp://127.0.0.1:5556."),
    _define_option("--record", type=_PATH,
                   help="Record every frame to this .mcap file or directory."),
)

duration = OptionGroup(
    _define_option("--seconds", type=_parse_positive, metavar="S", help="Stop after this long."),
)

node_from = OptionGroup(
    _define_option("--from", "from_", metavar="ENDPOINT",
                   help="Connect to this endpoint, such as tcp://pi:5600."),
)

node_to = OptionGroup(
    _define_option("--to", metavar="ENDPOINT",
                   help="Listen on this endpoint, such as tcp://*:5600."),
)
# fmt: on

supervisor = OptionGroup(
    *detector.specs, *aggregator.specs, *reading.specs, *playing.specs, *keys.specs
)
"""For `Supervisor`."""

live = OptionGroup(*supervisor.specs, *outputs.specs, *port.specs, *storage.specs)
"""Every option of a live run, except --view and --config."""


def select_source_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Select the keyword arguments of `iterate_live_frames`.

    Args:
        values: The parsed parameters by name.

    Returns:
        The reading, playback and key options that were given.
    """
    return (
        reading.select_values(values) | playing.select_values(values) | keys.select_values(values)
    )


def _apply_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["config"] = path
        context.default_map = read_config(path, context, _SHARED_FLAGS)


def get_config_path() -> Path | None:
    """Return the running command's --config, or None if it was not given."""
    return click.get_current_context().meta.get("config")


config = click.option(
    "--config",
    type=_PATH,
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_apply_config,
    help="Read options from a TOML file. The command line takes precedence.",
)


def add_live_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Decorate a command with `live` and `config`.

    Args:
        command: The command's function.

    Returns:
        The same function.
    """
    return live(config(command))


def select_live_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Select the options of a live run.

    Args:
        values: The parsed parameters by name.

    Returns:
        The options of `live` and `view` that were given.
    """
    return live.select_values(values) | view.select_values(values)


def read_live_config(path: Path) -> dict[str, Any]:
    """Read a config file as `depthsign run --config` does.

    Args:
        path: The TOML file.

    Returns:
        The result of `select_live_options`, and `sources` if the file names any.

    Raises:
        InputError: The file is unreadable or invalid.
    """

    @click.command()
    @click.argument("sources", nargs=-1)
    @view
    @add_live_options
    def parse_options(sources: tuple[str, ...], **values: Any) -> dict[str, Any]:
        return select_live_options(values) | ({"sources": sources} if sources else {})

    with parse_options.make_context("run", [f"--config={path}"]) as context:
        return parse_options.invoke(context)
