"""`blastrace stats`: where the calls, flops and time go."""

import json
from pathlib import Path

import click

from blastrace.cli._logs import BadLines, strict_option
from blastrace.cli._output import say, warn
from blastrace.formats import no_calls
from blastrace.report import Summary, text
from blastrace.routines.errors import LogError


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many shapes to list.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every shape.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts.")
@strict_option
def command(logs: tuple[str, ...], top: int, as_json: bool, html: Path | None, strict: bool) -> int:
    """Say where the calls, flops, bytes and time go, in one log or in many together."""
    if html and html.exists() and any(Path(log).exists() and html.samefile(log) for log in logs):
        raise LogError(f"--html {html} would overwrite the log")
    bad, summary = BadLines(), Summary()
    for log in logs:
        summary.add(bad.read(log, operands=False), click.format_filename(log))
    if html:
        from blastrace.report.page import page

        html.write_text(page(summary, bad.messages()), encoding="utf-8")
    if as_json:
        print(json.dumps({**text.as_json(summary), "bad_line_count": bad.count, "bad_lines": bad.kept}, indent=2))
    else:
        say(text.full(summary, top))
    if empty := [log.name for log in summary.logs if not log.calls]:
        warn(no_calls(", ".join(empty)))
    return bad.report(strict)
