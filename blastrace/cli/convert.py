"""`blastrace convert`: rewrites a log in another format."""

import sys

import click

from blastrace.cli._logs import BadLines, strict_option
from blastrace.cli._output import warn
from blastrace.formats import Style, no_calls
from blastrace.formats.write.conversion import Conversion, Target


@click.command()
@click.argument("log")
@click.option("--to", "target", type=click.Choice(["trace", "bench", "profile", "json"]), required=True)
@click.option("--style", type=click.Choice(["native", "rocblas"]), default="native", show_default=True)
@click.option("--unique", is_flag=True, help="Write each distinct call once.")
@strict_option
def command(log: str, target: Target, style: Style, unique: bool, strict: bool) -> int:
    """Rewrite LOG on standard output.

    With `--to bench --style rocblas --unique`, any log becomes a list of commands for rocblas-bench.
    """
    bad, conversion = BadLines(), Conversion(target, style, unique)
    sys.stdout.writelines(line + "\n" for line in conversion.lines(bad.read(log)))
    for warning in conversion.warnings():
        warn(warning)
    if not conversion.calls:
        warn(no_calls(log))
    return bad.report(strict)
