"""`depthsign.watch`: the live path from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from depthsign.detect.aggregation.grid import Area
from depthsign.detect.files import PathLike
from depthsign.detect.model import ModelSource
from depthsign.detect.tuning import Follow, Mount, Zone
from depthsign.options import read_live_config
from depthsign.stream.event_stream import EventStream
from depthsign.stream.supervisor import LiveSource
from depthsign.workflows.live import create_supervisor

_OPTION_NAMES = {"model": "models", "segment": "segment_s"}
"""Keywords that have another name among the parsed options."""


def watch(
    *sources: LiveSource,
    config: PathLike | None = None,
    model: ModelSource | Sequence[ModelSource] | None = None,
    min_score: float | None = None,
    shape_scores: Mapping[str, float] | None = None,
    only: str | Sequence[str] | None = None,
    near: float | None = None,
    far: float | None = None,
    mount: Mount | None = None,
    follow: Follow | None = None,
    zone: Zone | None = None,
    threads: int | None = None,
    hold: float | None = None,
    release: float | None = None,
    area: Area | None = None,
    rotate: int | None = None,
    mirror: bool | None = None,
    focal: float | None = None,
    camera: str | None = None,
    fps: float | None = None,
    depth_scale: float | None = None,
    topic: str | None = None,
    kinect_raw: bool | None = None,
    loop: bool | None = None,
    unpaced: bool | None = None,
    wait: bool | None = None,
    osc: str | Sequence[str] | None = None,
    tuio: str | Sequence[str] | None = None,
    websocket: int | None = None,
    allow_origin: str | Sequence[str] | None = None,
    publish: str | None = None,
    keys: PathLike | None = None,
    view: bool | None = None,
    port: int | None = None,
    record: PathLike | None = None,
    overwrite: bool | None = None,
    segment: float | None = None,
    max_gb: float | None = None,
    min_free_gb: float | None = None,
    delete_oldest: bool | None = None,
) -> EventStream:
    """Recognize gestures live, with detection in separate processes.

        for event in depthsign.watch("kinect", model="controls", osc="127.0.0.1:9000"):
            print(event.event, event.label)

    Args:
        sources: Camera names, recordings, or iterables of `Frame`s from any other camera. The
            default is the config's `source`, or else the first Kinect.
        config: A TOML file of options. Keywords take precedence over it.
        model: A built-in name ("xo" by default), a file, or a list of them.
        shape_scores: Thresholds that replace `min_score` for a shape or a label.

    The other keywords are the options of `depthsign run` (docs/commands.md), in the same units.
    None selects the config's value or the default.

    Returns:
        The events, for `for`, `async for`, `with` or `async with`.

    Raises:
        InputError: An option is invalid. A bad source raises it from the iteration instead.
    """
    keywords = {_OPTION_NAMES.get(k, k): v for k, v in locals().items() if v is not None}
    del keywords["sources"]
    config_path = None if config is None else Path(keywords.pop("config"))
    live_options = (read_live_config(config_path) if config_path else {}) | keywords
    config_sources = live_options.pop("sources", ())
    return EventStream(create_supervisor(sources or config_sources, live_options, config_path))
