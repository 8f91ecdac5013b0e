"""`blastrace run`: logs an unmodified program."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from blastrace.cli._output import warn

_MOST_UNRETURNED = 8


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="[--] PROGRAM [ARGUMENT]...", nargs=-1, required=True)
@click.option("--layer", metavar="L", help="As BLASTRACE_LAYER: a mask, or names such as trace,bench.")
@click.option("-o", "--output", metavar="CAPTURE", help="Capture the calls and their operands in this file.")
@click.option("--backend", type=click.Choice(["opencl"]), help="Run the calls on our kernels, not the program's BLAS.")
@click.option("--outermost", is_flag=True, help="Leave out the calls that LAPACK makes to carry out another.")
def command(
    program: tuple[str, ...], layer: str | None, output: str | None, backend: str | None, outermost: bool
) -> int:
    """Log the BLAS and LAPACK calls of PROGRAM: NumPy, SciPy, C or Fortran.

    The BLASTRACE_ variables say what is logged and where. With no layer, a short profile is printed at the end.
    The exit status is the program's, or 128 + N if signal N ended it.
    """
    from blastrace.layers.settings import VARIABLES, Layer, read_settings
    from blastrace.record.blind_spots import why_nothing_was_logged
    from blastrace.record.program import given_environment, run_program
    from blastrace.report import Summary, brief

    settings = read_settings(os.environ, layers=layer)
    if output is not None:
        settings = read_settings(os.environ, layers=int(settings.layers | Layer.CAPTURE), capture_path=output)
    settings = replace(settings, outermost=outermost)
    # We write the logs that the variables ask for, so a program on our own API must not write them too.
    env = {name: value for name, value in given_environment().items() if name not in VARIABLES.values()}
    summary = Summary()
    recording = run_program(program, settings, env, offloads=bool(backend), summarize=summary.add)
    if recording.calls and not settings.layers:
        summary.durations = [recording.seconds]
        print(f"blastrace: {brief(summary)}", file=sys.stderr)
    if not recording.calls:
        warn(why_nothing_was_logged(recording.unseen, filtered=bool(settings.routines)), label="note")
    for unseen in recording.unseen if recording.calls or settings.routines else recording.unseen[1:]:
        warn(unseen.text, label="not seen")
    for call in recording.unreturned[:_MOST_UNRETURNED]:
        warn(f"the program ended inside {call}", label="note")
    if len(recording.unreturned) > _MOST_UNRETURNED:
        warn(f"{len(recording.unreturned) - _MOST_UNRETURNED:,} more calls were under way", label="note")
    if recording.capture and settings.only_nonfinite:
        _name_first_call(recording.capture)
    if recording.error:
        warn(recording.error, label="error")
    return recording.status


def _name_first_call(capture: Path) -> None:
    """Of a capture that keeps only the calls that returned NaN or infinity."""
    from blastrace.formats import Record, open_log

    if not capture.is_file():
        return
    with open_log(capture) as log:
        first = next((entry for entry in log if isinstance(entry, Record)), None)
    if first:
        named = f"call {first.number}, {first.call.name} at {first.site}"
        warn(f"{named}, is the first to return NaN or infinity; {capture} has its operands", label="numerics")
