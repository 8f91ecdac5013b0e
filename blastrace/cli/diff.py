import json
from typing import TYPE_CHECKING, Any

import click

from blastrace.cli import _options
from blastrace.cli._output import printable, warn

if TYPE_CHECKING:
    from blastrace.compare.diff import Difference

_COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "value": "magenta"}


@click.command("diff")
@click.argument("a")
@click.argument("b")
@_options.comparison
@_options.as_json
def command(a: str, b: str, as_json: bool, **options: Any) -> int:
    """Compare the calls of two logs, and the values of two captures."""
    from blastrace.compare.diff import criteria, diff

    if a == b == "-":
        raise click.UsageError("only one of the logs can be standard input")
    return show(diff(a, b, criteria(**options), warn), as_json)


def show(difference: "Difference", as_json: bool) -> int:
    if as_json:
        click.echo(json.dumps(difference.as_json(), indent=1))
    else:
        for kind, line in difference.lines():
            click.secho(printable(line), fg=_COLOURS.get(kind))
    return int(not difference.equal)
