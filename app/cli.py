"""The `depthsign` command: loads the subcommand, and turns errors into one line and a status."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module

import click

from depthsign import commands
from depthsign.detect.errors import InputError
from depthsign.terminal.formatting import is_broken_pipe, print_notice

_BATCH_COMMANDS = {"detect", "replay", "track"}


class _LazyGroup(click.Group):
    """Imports the command NAME from the module `depthsign.commands.NAME` on demand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"depthsign.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except OSError as error:
            if not is_broken_pipe(error):
                raise
            _discard_stdout()
            return 0
        return result


@click.group(
    cls=_LazyGroup,
    # Makes commands, option names and every click.Choice case-insensitive.
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)
@click.version_option(package_name="depthsign")
def cli() -> None:
    """Gestures from depth cameras, and objects in photos. Start with `depthsign demo`."""


def main() -> None:
    """Exit with 0 on success, 2 for bad input, usage or a failed write, and 1 otherwise."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may be unable to encode a label
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting numba's objects would take a fifth of a short command
    if _BATCH_COMMANDS.intersection(sys.argv[1:2]):
        # Importing numba triggers hundreds of collections. A live run keeps them short instead.
        gc.set_threshold(100_000)
    status = 2
    try:
        status = cli(prog_name="depthsign", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "depthsign"
        print_notice(f"{error.format_message()} See `{command} --help`.")
    except InputError as error:
        print_notice(str(error))
    except OSError as error:
        with suppress(OSError):  # standard error may be on the same full disk
            print_notice(f"{error.filename or 'I/O error'}: {error.strerror or error}")
    except click.Abort:
        status = 1
    try:
        sys.stdout.flush()
    except OSError:
        _discard_stdout()
    sys.exit(status)


def _discard_stdout() -> None:
    """Keep the interpreter's final flush from reporting the same write error again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
