"""Turns Ctrl-C and termination signals into a stop request, so that events end and files close."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REPEAT_DELAY_S = 1.0
"""A signal within this time of the first is not a repeat: launchers forward signals twice."""


@contextmanager
def handle_stop_signals(
    stop: Callable[[], object] = lambda: None, *, force_exit_on_repeat: bool = False
) -> Iterator[Callable[[], bool]]:
    """Handle SIGINT, SIGTERM, SIGHUP and Windows' SIGBREAK within the block.

    Args:
        stop: Called on each signal, in the main thread.
        force_exit_on_repeat: Exit at once with status 1 on a repeated signal. After a first signal
            the handlers then outlast the block, so that a duplicate cannot interrupt the exit.

    Yields:
        A function that returns whether a signal has arrived.
    """
    first_signal_s: float | None = None

    def handle_signal(*_: object) -> None:
        nonlocal first_signal_s
        if first_signal_s is None:
            first_signal_s = time.monotonic()
        elif force_exit_on_repeat and time.monotonic() - first_signal_s > REPEAT_DELAY_S:
            os._exit(1)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    for name in ("SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            numbers.append(number)
    previous_handlers = {number: signal.signal(number, handle_signal) for number in numbers}
    try:
        yield lambda: first_signal_s is not None
    finally:
        if first_signal_s is None or not force_exit_on_repeat:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
