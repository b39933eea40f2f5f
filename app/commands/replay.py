"""`depthsign replay`: the events in recordings, at full speed."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import click

from depthsign import options
from depthsign.terminal.formatting import print_line


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.detector
@options.aggregator
@options.reading
@options.config
def replay(paths: tuple[str, ...], **values: Any) -> None:
    """Print the events in recordings, at full speed.

    PATH is a recording or a directory of them. Every frame is scanned, in order, and each recording
    is independent of the others.
    """
    from depthsign.detect.aggregation.aggregator import Aggregator
    from depthsign.detect.batch import BatchRunner
    from depthsign.detect.detection import Event
    from depthsign.detect.errors import InputError
    from depthsign.stream.nodes.event_registry import EventRegistry
    from depthsign.workflows.offline import RecordingSet, create_detector, run_batch

    aggregator_options = options.aggregator.select_values(values)
    Aggregator(**aggregator_options)  # validates once, not for each recording
    detector = create_detector(values)
    if not detector.reads_depth:
        raise InputError(f"'{detector.models[0].name}' is a photo model; use `depthsign detect`")
    batch = BatchRunner(detector.threads)
    recordings = RecordingSet(paths, values, detector.threads)

    def generate_events(source: str) -> Iterator[tuple[object, Event]]:
        """Yield each event with its aggregator, which identifies the recording."""
        aggregator, frames = Aggregator(**aggregator_options), recordings.read_frames(source)
        try:
            for frame, detections in detector.copy().detect_all(frames, batch.map_frames):
                yield from zip(repeat(aggregator), aggregator.update(detections, frame))
        except Exception:
            yield from zip(repeat(aggregator), aggregator.close())
            raise
        yield from zip(repeat(aggregator), aggregator.close())

    registry, current_sequence = EventRegistry(), None

    def print_event(result: tuple[object, Event]) -> None:
        nonlocal current_sequence
        sequence, event = result
        if sequence is not current_sequence:
            registry.begin_sequence()
            current_sequence = sequence
        print_line(registry.register_event(event).to_dict())

    run_batch(batch, generate_events, recordings.sources, print_event, "No gesture found.")
