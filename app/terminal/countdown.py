"""Timed prompts on standard error."""

import math
import sys

from depthsign.terminal.formatting import replace_control_characters


class Countdown:
    """Prints each prompt once. A terminal also counts down, and rings at each new prompt."""

    def __init__(self) -> None:
        self._shown = "", 0

    def show_prompt(self, text: str, remaining_s: float) -> None:
        """Show `text` with `remaining_s` rounded up, if either differs from what is shown."""
        text, seconds = replace_control_characters(text), math.ceil(remaining_s)
        is_new = text != self._shown[0]
        if sys.stderr.isatty() and (text, seconds) != self._shown:
            line = f"\r  \x1b[1m{text}\x1b[0m  {seconds} "
            print("\n\a" * is_new + line, end="", file=sys.stderr, flush=True)
        elif is_new:
            print(f"{text} ({seconds} s)", file=sys.stderr, flush=True)
        self._shown = text, seconds

    def close(self) -> None:
        """End the last prompt's line."""
        if self._shown[0] and sys.stderr.isatty():
            print(file=sys.stderr)
