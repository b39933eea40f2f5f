"""The progress of a long job, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from depthsign.terminal.formatting import print_notice

_LOG_INTERVAL_S = 5.0


@contextmanager
def show_progress() -> Iterator[Callable[[str, float], None]]:
    """Show a progress bar on a terminal, or print a line every few seconds to a log.

    Yields:
        A function of the current step's description and the completed fraction.
    """
    console = Console(stderr=True)
    start_s = logged_s = time.monotonic()
    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def report_progress(description: str, fraction: float) -> None:
            nonlocal logged_s, start_s
            now_s = time.monotonic()
            if not fraction:  # a new job, whose rate is unrelated to the last one's
                start_s = now_s
            if fraction >= 0.05:
                remaining_s = (now_s - start_s) * (1 - fraction) / fraction
                description += f" (about {remaining_s:.0f} s left)"
            bar.update(task, completed=fraction, description=description)
            if not console.is_terminal and now_s - logged_s > _LOG_INTERVAL_S:
                logged_s = now_s
                print_notice(f"{fraction:.0%} {description}")

        yield report_progress
