"""Shared by the commands that process files: threads, signals and unreadable inputs."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import click

from depthsign import options
from depthsign.detect.batch import BatchRunner
from depthsign.detect.detector import Detector
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.stream import readers
from depthsign.stream.nodes.compilation import COMPILING_MESSAGE, register_first_compile_callback
from depthsign.stream.signals import handle_stop_signals
from depthsign.terminal.formatting import print_notice

DEFAULT_THREAD_COUNT = min(os.process_cpu_count() or 1, 4)
"""More than four gain little, and each may hold a 24-megapixel photo."""


def announce_compilation() -> None:
    """Print a notice when a kernel is first compiled, which explains the delay of a first run."""
    register_first_compile_callback(lambda: print_notice(COMPILING_MESSAGE))


def create_detector(values: Mapping[str, Any]) -> Detector:
    """Create the detector that a command's options describe.

    Args:
        values: The parsed parameters by name.

    Returns:
        The detector, by default with one thread for each core.
    """
    announce_compilation()
    arguments: dict[str, Any] = {"threads": DEFAULT_THREAD_COUNT}
    arguments |= options.detector.select_values(values) | options.photo.select_values(values)
    detector = Detector(**arguments)
    if not detector.reads_depth:
        import cv2

        cv2.setNumThreads(1)  # OpenCV's own pool would exceed --threads
    return detector


class RecordingSet:
    """The recordings that a command's paths contain, read with that command's options.

    Args:
        paths: Recordings, or directories of them.
        values: The parsed parameters by name.
        threads: The command's thread count.
    """

    def __init__(self, paths: Sequence[str], values: Mapping[str, Any], threads: int) -> None:
        self.sources = readers.find_recordings(paths, topic=values["topic"])
        # With several recordings, each thread already decodes its own.
        self._threads = threads if len(self.sources) == 1 else 1
        self._read_options = options.reading.select_values(values)

    def read_frames(self, source: str) -> Iterator[Frame]:
        """Return the frames of one of `sources`."""
        return readers.read(source, threads=self._threads, **self._read_options)


def run_batch[Result](
    batch: BatchRunner,
    job: Callable[[str], Iterable[Result]],
    sources: Sequence[str],
    print_result: Callable[[Result], None],
    empty_message: str,
) -> None:
    """Run a job on each source, and print the results in order.

    An unreadable source prints its error, and the others still run. A signal stops the run between
    frames, so that no line is truncated and open events end.

    Args:
        batch: The thread pool.
        job: Yields the results of one source.
        sources: The paths.
        print_result: Called for each result, in the main thread.
        empty_message: Shown on a terminal if there is no result.

    Raises:
        click.exceptions.Exit: With status 2 after an unreadable source, or 1 after a signal.
    """

    def run_job(source: str) -> Iterator[Result | InputError]:
        try:
            yield from job(source)
        except InputError as error:
            yield error

    has_error = has_result = False
    with (
        handle_stop_signals(batch.request_stop, force_exit_on_repeat=True),
        closing(batch.run_jobs(run_job, sources)) as results,
    ):
        for result in results:
            if isinstance(result, InputError):
                has_error = True
                print_notice(str(result))
            else:
                has_result = True
                print_result(result)
    if has_error or batch.stopped:
        raise click.exceptions.Exit(2 if has_error else 1)
    if not has_result and sys.stderr.isatty():
        click.echo(empty_message, err=True)
