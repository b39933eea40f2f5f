"""`depthsign teach`: record a pose or a movement, train on it, and try it."""

from contextlib import closing
from functools import partial
from typing import Any

import click

from depthsign import options
from depthsign.detect.errors import InputError

_DEFAULT_TAKE_COUNT = 5


@click.command()
@click.argument("name")
@click.argument("source", required=False)
@click.option(
    "--takes",
    "take_count",
    type=click.IntRange(0, 30),
    metavar="N",
    help=f"How many takes to ask for ({_DEFAULT_TAKE_COUNT}). 0 trains on the existing ones.",
)
@click.option(
    "--false-alarm",
    "false_alarms",
    multiple=True,
    metavar="PATH",
    help="A recording without the gesture, to train on; no takes are then asked for. Repeatable.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "keypoints", "depth"], case_sensitive=False),
    default="auto",
    help="keypoints for body poses and movements; depth for hand shapes and objects. "
    "auto, the default, chooses.",
)
@click.option(
    "--try/--no-try", "should_run", default=True, help="Run the new model afterwards, or not."
)
@options.learning
@options.reading
@options.playing
@options.view
@options.port
@options.keys
@options.config
def teach(
    name: str,
    source: str | None,
    take_count: int | None,
    false_alarms: tuple[str, ...],
    method: str,
    should_run: bool,
    **values: Any,
) -> None:
    """Learn a new pose or movement in two minutes.

    Prompts you to make the gesture at a few positions, then to do other things. Writes the model
    to NAME.npz, and the recording and labels to NAME.takes. Teaching again adds to them.
    SOURCE is as for `run`.
    """
    from depthsign.commands.info import describe_model
    from depthsign.stream.frame_iterator import iterate_live_frames
    from depthsign.stream.readers import read
    from depthsign.stream.signals import handle_stop_signals
    from depthsign.terminal.countdown import Countdown
    from depthsign.terminal.formatting import print_notice
    from depthsign.terminal.progress import show_progress
    from depthsign.training.settings import TrainingSettings
    from depthsign.workflows.live import run_live
    from depthsign.workflows.teaching import TeachingSession

    settings = TrainingSettings(**options.learning.select_values(values))
    session = TeachingSession(name, method, settings)
    if take_count is None:
        take_count = 0 if false_alarms else _DEFAULT_TAKE_COUNT
    if not take_count and not session.list_takes():
        raise InputError(f"{session.directory}: no takes yet; first run `depthsign teach {name}`")
    for path in false_alarms:
        session.add_false_alarm(read(path, **options.reading.select_values(values)))
    open_frames = partial(
        iterate_live_frames, source or "kinect", **options.select_source_options(values)
    )
    if values["view"]:
        from depthsign.web.live_pages.teach import TeachPage
        from depthsign.web.live_pages.teaching_worker import TeachingWorker

        if take_count:
            with closing(open_frames()) as frames:
                next(frames, None)  # reports a bad source here, not on the page
        worker = TeachingWorker(
            session, open_frames, partial(describe_model, name=str(session.model_path))
        )
        page = TeachPage(worker, take_count or _DEFAULT_TAKE_COUNT, values["port"])
        with closing(page):
            page.server.serve_until_stopped("Record, train and try the gesture there.")
        return
    if take_count:
        with (
            closing(open_frames()) as frames,
            closing(Countdown()) as countdown,
            handle_stop_signals() as is_interrupted,
        ):
            session.record(
                frames,
                take_count,
                lambda prompt, remaining_s: countdown.show_prompt(prompt.text, remaining_s),
                is_interrupted,
            )
        if is_interrupted():
            print_notice(f"stopped; `depthsign teach {name}` adds to {session.directory}")
            return

    with show_progress() as progress:
        model = session.train(progress, print_notice)
    model_path = str(session.model_path)
    click.echo(describe_model(model, model_path), err=True)
    print_notice(f"wrote {model_path}")
    if should_run and (take_count or source):
        print_notice(f"try it now; Ctrl-C ends. Later: depthsign run --model {model_path}")
        run_live([source or "kinect"], values | {"models": (model_path,), "threads": None})
