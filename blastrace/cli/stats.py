"""`blastrace stats`: where the calls, flops and time go."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from blastrace.cli import _options
from blastrace.cli._logs import BadLines, refuse_overwriting, strict_option
from blastrace.cli._output import progress, say, warn
from blastrace.formats import no_calls
from blastrace.report import Summary, text

_LONG_FLOPS = 1e10  # one run of such a call is a steady enough time


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option(
    "--top", type=click.IntRange(1), default=10, show_default=True, help="How many shapes, families and sites to list."
)
@click.option("--by", type=click.Choice(text.GROUPINGS), multiple=True, help="Only this table. May be repeated.")
@_options.as_json
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts.")
@click.option("--measure", is_flag=True, help="Time each shape on a device, in place of any times in the log.")
@_options.backend
@_options.device
@click.option("--max-gflop", type=click.FloatRange(0), metavar="X", help="Do not measure calls that are larger.")
@strict_option
def command(
    logs: tuple[str, ...],
    top: int,
    by: tuple[str, ...],
    as_json: bool,
    html: Path | None,
    measure: bool,
    strict: bool,
    **measuring: Any,
) -> int:
    """Say where the calls, flops, bytes and time go, in one log or in many together."""
    refuse_overwriting("--html", html, logs)
    bad, summary = BadLines(), Summary()
    for log in logs:
        summary.add(bad.read(log, operands=False), click.format_filename(log))
    if measure and summary.shapes:
        _measure(summary, **measuring)
    if html:
        from blastrace.report.stats_page import page

        html.write_text(page(summary, bad.messages()), encoding="utf-8")
    if as_json:
        print(json.dumps({**text.as_json(summary), "bad_line_count": bad.count, "bad_lines": bad.kept}, indent=2))
    else:
        say(text.full(summary, top, by or text.GROUPINGS))
    if "site" in by and not summary.sites():
        warn("no call has a site. Events and captures have sites, as from `run --layer events`")
    if empty := [log.name for log in summary.logs if not log.calls and not summary.others()]:
        warn(no_calls(", ".join(empty)))
    return bad.report(strict)


def _measure(summary: Summary, backend: str, device: str | None, max_gflop: float | None) -> None:
    from blastrace.backends.case import Case, Outcome
    from blastrace.backends.dispatch import dispatcher_for_timing
    from blastrace.backends.registry import Setup
    from blastrace.replay.obstacles import obstacle

    outcomes = []
    setup, calls = Setup(_options.unless_default(backend), device), [shape.call for shape in summary.shapes.values()]
    dispatcher = dispatcher_for_timing(setup, calls, None, partial(warn, label="note"))
    with dispatcher, progress("measuring", len(summary.shapes)) as advance:
        for done, shape in enumerate(summary.shapes.values(), 1):
            why = obstacle(shape.call, max_gflop, verify=False)
            case = Case(shape.call, verify=False, repeat=3 if shape.call.flops < _LONG_FLOPS else 1)
            if why:
                outcomes.append(Outcome("skipped", why))
            else:
                worker = dispatcher.worker_for(shape.call, {})
                outcomes.append(worker.run(case))
                summary.notes.add(f"times were measured on {worker.title}")
            advance(done)
    summary.retime(outcome.seconds for outcome in outcomes)
    misses = [pair for pair in zip(summary.shapes.values(), outcomes, strict=True) if pair[1].seconds is None]
    if misses:
        shape, outcome = misses[0]
        warn(f"{len(misses):,} of {len(outcomes):,} shapes were not measured, such as {shape.label}: {outcome.reason}")
