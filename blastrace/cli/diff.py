import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blastrace.cli import _options
from blastrace.cli._logs import refuse_overwriting
from blastrace.cli._output import printable, say, warn
from blastrace.routines.errors import LogError

if TYPE_CHECKING:
    from blastrace.compare.diff import Difference

_COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "value": "magenta", "budget": "yellow"}


@click.command("diff")
@click.argument("a")
@click.argument("b")
@_options.comparison
@click.option("--time", "times", is_flag=True, help="Compare each shape's times too.")
@click.option(
    "--slower-than",
    type=click.FloatRange(1),
    metavar="RATIO",
    help="With --time, exit with 1 if a shape got this much slower, beyond noise.",
)
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts.")
@_options.as_json
def command(
    a: str, b: str, times: bool, slower_than: float | None, html: Path | None, as_json: bool, **options: Any
) -> int:
    """Compare the calls of two logs, the values of two captures, and their times."""
    from blastrace.compare.diff import criteria, diff

    if a == b == "-":
        raise click.UsageError("only one of the logs can be standard input")
    refuse_overwriting("--html", html, (a, b))
    times |= slower_than is not None
    difference = diff(a, b, criteria(**options), warn, times=times or bool(html))
    if times and not (difference.times and difference.times.shapes):
        raise LogError("no shape has a time in both logs. Events and captures have times, as from `run --layer events`")
    if html:
        from blastrace.report.diff_page import page

        html.write_text(page(difference, click.format_filename(a), click.format_filename(b)), encoding="utf-8")
    status = show(difference, as_json)
    slower = difference.times.slower_than(slower_than) if difference.times and slower_than else []
    if not as_json:
        for line in _time_lines(difference, slower_than, len(slower)):
            say(line)
        if difference.has_times and not difference.times:
            warn("times are compared only with --time", label="note")
    return status or int(bool(slower))


def _time_lines(difference: "Difference", slower_than: float | None, slower: int) -> Iterator[str]:
    if difference.times:
        yield from ("", *difference.times.lines(["first", "second"]))
    if slower_than:
        yield f"{slower or 'No'} shape(s) got {slower_than:g} times slower or more, beyond noise."


def show(difference: "Difference", as_json: bool) -> int:
    if as_json:
        click.echo(json.dumps(difference.as_json(), indent=1))
    else:
        for kind, line in difference.lines():
            click.secho(printable(line), fg=_COLOURS.get(kind))
    return int(not difference.equal)
