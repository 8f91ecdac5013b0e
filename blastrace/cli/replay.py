import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blastrace.cli import _options
from blastrace.cli._logs import BadLines, refuse_overwriting, strict_option
from blastrace.cli._output import progress, say, warn
from blastrace.formats import no_calls
from blastrace.routines.errors import LogError, SettingError

if TYPE_CHECKING:
    from blastrace.replay.mpi import Ranks
    from blastrace.replay.output import ReplaySummary
    from blastrace.replay.results import CallResult


@click.command("replay")
@click.argument("log")
@click.option("--verify", is_flag=True, help="Judge each result, and a capture's recorded one, against the reference.")
@_options.backends_for_log
@_options.device
@click.option("--calls", metavar="LIST", callback=_options.call_numbers, help="Only these, from 1, as in 5,10-20.")
@_options.routines
@click.option("--unique", is_flag=True, help="Drop calls that repeat an earlier one.")
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each N times; the result must not change."
)
@click.option("--max-gflop", type=click.FloatRange(0), metavar="X", help="Skip calls that are larger.")
@_options.timeout
@click.option("--layer", default="0", metavar="L", help="Log the replay to standard error, as BLASTRACE_LAYER would.")
@click.option(
    "--mpi", type=click.Choice(["split", "each"]), help="Divide the calls among ranks, or verify all on each."
)
@click.option("--timeline", type=click.Path(dir_okay=False, path_type=Path), help="Write JSON that Perfetto opens.")
@_options.as_json
@strict_option
def command(log: str, mpi: str | None, timeline: Path | None, as_json: bool, strict: bool, **options: Any) -> int:
    """Run the calls of a log or capture again, and time them."""
    from blastrace.replay.mpi import Ranks
    from blastrace.replay.output import ReplaySummary

    refuse_overwriting("--timeline", timeline, [log])
    if timeline and not os.access(timeline.parent, os.W_OK):
        raise SettingError(f"--timeline {timeline}: cannot write in {timeline.parent}")
    gc.set_threshold(200_000)  # a window holds nearly that many objects, which would be scanned again and again
    options["verify"] |= mpi == "each"
    ranks = Ranks(mpi) if mpi else None
    bad, summary = BadLines(), ReplaySummary()
    run = partial(_replay, log, ranks, bad, summary, **options)
    results = ranks.gathered(run) if ranks else run()
    refused = 0
    if ranks is None or ranks.leads:
        _show(results, summary, options["verify"], as_json, timeline)
        refused = bad.report(strict)
    else:
        for result in results:
            summary.add(result)
    counts = summary.totals.counts
    if counts["skipped"] == counts.total():
        chosen = options["calls"] or options["routines"]
        cause = "every call was skipped" if counts else "no call matches the options" if chosen else no_calls(log)
        raise LogError(f"nothing could be replayed: {cause}")
    return refused or int(counts["failed"] > 0)


def _show(
    results: Iterable["CallResult"], summary: "ReplaySummary", verified: bool, as_json: bool, timeline_path: Path | None
) -> None:
    from blastrace.replay import output

    with ExitStack() as stack:
        listed = stack.enter_context(closing(output.JsonList("results"))) if as_json else None
        timeline = stack.enter_context(closing(output.Timeline())) if timeline_path else None
        for position, result in enumerate(results):
            summary.add(result)
            if timeline:
                timeline.add(result)
            if listed:
                listed.append(result.as_json())
                continue
            if position == 0:
                has_logged_times = result.logged_seconds is not None
                say(output.header(result, has_logged_times))
            say(output.row(result, verified, has_logged_times))
        if listed:
            listed.write(summary.as_json(), sys.stdout)
        elif text := summary.as_text(verified):
            say(text)
        if timeline and timeline_path:
            timeline.save(timeline_path)


def _replay(
    log: str, ranks: "Ranks | None", bad: BadLines, summary: "ReplaySummary", **options: Any
) -> Iterator["CallResult"]:
    from blastrace.backends.dispatch import DEFAULT, Dispatcher
    from blastrace.backends.registry import Setup
    from blastrace.layers.session import Session
    from blastrace.layers.settings import Layer, read_settings
    from blastrace.replay.calls import open_calls, selected
    from blastrace.replay.replayer import Options, Replayer

    settings = read_settings({}, layers=options["layer"])
    if Layer.CAPTURE in settings.layers:
        raise SettingError("--layer: a replay is logged to standard error, so it cannot be captured")
    wanted = (options["calls"], options["routines"], options["unique"])
    warns = warn if ranks is None or ranks.leads else lambda text: None
    total = None
    if sys.stderr.isatty() and Path(log).is_file() and not ranks:
        with open_calls(log, lambda text: None) as calls:
            total = sum(1 for _ in selected(calls, *wanted))
    with ExitStack() as stack:
        calls = stack.enter_context(open_calls(log, warns, partial(bad.add, log), summary.add_unseen))
        calls = selected(calls, *wanted)
        if (first := next(calls, None)) is None:  # a log with nothing in it needs no backend
            return
        dispatchers = []
        for name in options["backends"] or [DEFAULT]:
            setup = Setup(name, options["device"], internal=Layer.INTERNAL in settings.layers)
            dispatchers.append(stack.enter_context(Dispatcher(setup, options["timeout"], partial(warn, label="note"))))
        session = stack.enter_context(closing(Session(settings))) if settings.layers else None
        advance = stack.enter_context(progress("replaying", total))
        share = ranks.share(chain([first], calls)) if ranks else chain([first], calls)
        replayer = Replayer(
            dispatchers, Options(options["verify"], options["repeat"], options["max_gflop"]), warns, session
        )
        for done, result in enumerate(replayer.results(share), 1):
            advance(done)
            yield result
