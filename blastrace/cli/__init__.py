"""The `blastrace` command. Each subcommand is a module here that defines `command`, and is imported on use."""

import os
import signal
import sys
import traceback
from importlib import import_module
from typing import NoReturn

import click

from blastrace.cli._output import warn
from blastrace.layers.diagnostics import show_python_warnings
from blastrace.routines.errors import Error, NoDeviceError

COMMANDS = (
    "check",
    "run",
    "replay",
    "reduce",
    "diff",
    "golden",
    "stats",
    "convert",
    "bench",
    "selftest",
    "tune",
    "cache",
    "info",
)
BAD_INPUT, NO_DEVICE, OUR_BUG = 2, 3, 4


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="blastrace", message="%(package)s %(version)s")
def group() -> None:
    """Log, replay and diff BLAS calls.

    \b
    Exit status: 0 fine, 1 a finding, 2 bad usage or input, 3 no usable device, 4 a bug in blastrace.
    """


def _fill_closed_streams() -> None:
    """Or a file of ours would get the number of one. A program that we start still finds it closed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "w" if number else "r"))


def main() -> NoReturn:
    """Runs a command, which returns its exit status or nothing, and turns errors into statuses."""
    _fill_closed_streams()
    show_python_warnings()
    try:
        with group.make_context("blastrace", sys.argv[1:]) as context:
            status = group.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        status = stop.exit_code
    except click.ClickException as error:
        error.show()
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        status = 128 + signal.SIGPIPE
    except (Error, OSError) as error:
        warn(str(error), label="error")
        status = NO_DEVICE if isinstance(error, NoDeviceError) else BAD_INPUT
    except Exception:
        traceback.print_exc()
        warn("this is a bug in blastrace; please report it with the output of `blastrace info`", label="error")
        status = OUR_BUG
    sys.exit(status or 0)
