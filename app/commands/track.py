"""`depthsign track`: every person's keypoints in each frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from depthsign import options
from depthsign.terminal.formatting import print_line


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Save each frame with its skeletons in this directory.",
)
@options.tracker
@options.reading
@options.config
def track(paths: tuple[str, ...], draw: Path | None, **values: Any) -> None:
    """Print the people in recordings, with 17 keypoints in 3D.

    PATH is a recording or a directory of them. There is a line for each person in each frame, and
    each recording starts afresh.
    """
    from depthsign.detect.batch import BatchRunner
    from depthsign.detect.body.tracker import Tracker
    from depthsign.workflows.offline import (
        DEFAULT_THREAD_COUNT,
        RecordingSet,
        announce_compilation,
        run_batch,
    )

    tracker_options = options.tracker.select_values(values)
    batch = BatchRunner(tracker_options.pop("threads", DEFAULT_THREAD_COUNT))
    recordings = RecordingSet(paths, values, batch.threads)
    announce_compilation()
    Tracker(**tracker_options)  # rejects bad values once, not for each recording
    writer = None
    if draw:
        from depthsign.workflows.image_writer import ImageWriter

        writer = ImageWriter(draw, recordings.sources)

    def generate_lines(source: str) -> Iterator[dict[str, Any]]:
        tracker = Tracker(**tracker_options)
        for index, frame in enumerate(recordings.read_frames(source)):
            if batch.stopped:
                return
            people = tracker.update(frame)
            if writer:
                writer.write_image(source, index, frame, people)
            yield from (person.to_dict(source, index, frame.time) for person in people)

    run_batch(batch, generate_lines, recordings.sources, print_line, "Nobody found.")
