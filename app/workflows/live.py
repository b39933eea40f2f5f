"""Builds a supervisor and its outputs from options, and runs it on the console."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from depthsign import options
from depthsign.stream.nodes.pipeline import ChildStartError
from depthsign.stream.output import Output
from depthsign.stream.signals import handle_stop_signals
from depthsign.stream.supervisor import LiveSource, Supervisor
from depthsign.terminal.console import ConsoleOutput

type OutputFactory = Callable[[Supervisor], Iterable[Output]]

_OUTPUT_GROUPS = (options.outputs, options.storage, options.view, options.port)


def run_live(
    sources: Sequence[str],
    values: Mapping[str, Any],
    create_extra_outputs: OutputFactory = lambda _: (),
) -> None:
    """Print events until the sources end or a signal arrives.

    Args:
        sources: Camera names or recordings; the first Kinect if empty.
        values: The running command's parsed parameters.
        create_extra_outputs: Creates outputs besides those that the options select.
    """
    live_options = options.select_live_options(values)
    config_path = options.get_config_path()
    run_on_console(create_supervisor(sources, live_options, config_path, create_extra_outputs))


def create_supervisor(
    sources: Sequence[LiveSource],
    live_options: Mapping[str, Any],
    config_path: Path | None,
    create_extra_outputs: OutputFactory = lambda _: (),
) -> Supervisor:
    """Create a supervisor, and open its outputs.

    Args:
        sources: The sources; the first Kinect if empty.
        live_options: As returned by `options.select_live_options`.
        config_path: The file that the page's "Save settings" edits.
        create_extra_outputs: Creates outputs besides those that `live_options` select.

    Returns:
        The supervisor, ready to run.
    """
    output_names = {name for group in _OUTPUT_GROUPS for name in group.names}
    keywords = {name: value for name, value in live_options.items() if name not in output_names}
    supervisor = Supervisor(sources or ["kinect"], **keywords)
    try:
        supervisor.outputs.extend(_create_outputs(supervisor, live_options, config_path))
        supervisor.outputs.extend(create_extra_outputs(supervisor))
    except BaseException:
        supervisor.outputs.close()
        raise
    return supervisor


def run_on_console(supervisor: Supervisor) -> None:
    """Run `supervisor`, with events on standard output, until it ends or a signal arrives."""
    console = ConsoleOutput(supervisor.stop)
    supervisor.outputs.append(console)
    with handle_stop_signals(supervisor.stop) as is_interrupted:
        try:
            supervisor.run()
        except ChildStartError as error:
            console.on_notice(str(error))
            raise SystemExit(1) from error
        finally:
            console.flush_and_close(is_interrupted)


def _create_outputs(
    supervisor: Supervisor, values: Mapping[str, Any], config_path: Path | None
) -> Iterator[Output]:
    """Each output is imported on demand, which keeps start-up short."""
    labels = list(dict.fromkeys(label for label, _ in supervisor.shapes))
    if path := values.get("record"):
        from depthsign.stream.recording.recorder import RecorderOutput, StorageOptions

        storage = StorageOptions(**options.storage.select_values(values))
        yield RecorderOutput(Path(path), storage, supervisor.sources, supervisor.post_notice)
    for target in _wrap_in_list(values.get("osc", ())):
        from depthsign.stream.outputs.osc import OscOutput

        yield OscOutput(target, supervisor.sources, labels, supervisor.post_notice)
    for target in _wrap_in_list(values.get("tuio", ())):
        from depthsign.stream.outputs.tuio import TuioOutput

        yield TuioOutput(target, supervisor.post_notice)
        if "pointer" not in labels:
            supervisor.post_notice(
                f"--tuio {target}: there are no cursors without --model controls"
            )
    if port := values.get("websocket"):
        from depthsign.stream.outputs.websocket import WebSocketOutput

        origins = _wrap_in_list(values.get("allow_origin", ()))
        yield WebSocketOutput(port, origins, supervisor.post_notice)
    if endpoint := values.get("publish"):
        from depthsign.stream.outputs.publish import PublishOutput

        yield PublishOutput(endpoint, Path(values["keys"]) if values.get("keys") else None)
    if values.get("view"):
        from depthsign.web.live_pages.view import ViewOutput

        yield ViewOutput(supervisor, values.get("port"), config_path)


def _wrap_in_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]
