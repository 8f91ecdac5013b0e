import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blastrace.cli import _options
from blastrace.cli._logs import BadLines, strict_option
from blastrace.cli._output import progress, say, warn
from blastrace.formats import no_calls
from blastrace.routines.errors import LogError, SettingError

if TYPE_CHECKING:
    from blastrace.replay.mpi import Ranks
    from blastrace.replay.replayer import CallResult


@click.command("replay")
@click.argument("log")
@click.option("--verify", is_flag=True, help="Judge each result, and a capture's recorded one, against the reference.")
@_options.backend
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
    from blastrace.replay import results as show
    from blastrace.replay.mpi import Ranks

    if timeline and timeline.exists() and Path(log).exists() and timeline.samefile(log):
        raise SettingError(f"--timeline {timeline} would overwrite the log")
    if timeline and not os.access(timeline.parent, os.W_OK):
        raise SettingError(f"--timeline {timeline}: cannot write in {timeline.parent}")
    options["verify"] |= mpi == "each"
    ranks = Ranks(mpi) if mpi else None
    speaks = ranks is None or ranks.leads
    results: list[CallResult] = []
    bad = BadLines()
    run = partial(_replay, log, ranks, bad, **options)
    for result in ranks.gathered(run) if ranks else run():
        if speaks and not as_json:
            say(("" if results else show.HEADER + "\n") + show.as_text(result, options["verify"]))
        results.append(result)
    if speaks and (results or as_json):
        say(json.dumps(show.as_json(results), indent=1) if as_json else show.closing_line(results))
    if speaks and timeline:
        timeline.write_text(json.dumps(show.as_timeline(results)))
    refused = bad.report(strict) if speaks else 0
    if all(result.status == "skipped" for result in results):
        chosen = options["calls"] or options["routines"]
        cause = "every call was skipped" if results else "no call matches the options" if chosen else no_calls(log)
        raise LogError(f"nothing could be replayed: {cause}")
    return refused or int(any(result.status == "failed" for result in results))


def _replay(log: str, ranks: "Ranks | None", bad: BadLines, **options: Any) -> Iterator["CallResult"]:
    from blastrace.backends.worker import Worker
    from blastrace.layers.session import Session
    from blastrace.layers.settings import Layer, read_settings
    from blastrace.replay.replayer import Options, replay
    from blastrace.replay.steps import open_steps, selected

    settings = read_settings({}, layers=options["layer"])
    if Layer.CAPTURE in settings.layers:
        raise SettingError("--layer: a replay is logged to standard error, so it cannot be captured")
    choice = (options["calls"], options["routines"], options["unique"])
    warns = warn if ranks is None or ranks.leads else lambda text: None
    total = None
    if sys.stderr.isatty() and Path(log).is_file() and not ranks:
        with open_steps(log, lambda text: None) as steps:
            total = sum(1 for _ in selected(steps, *choice))
    with ExitStack() as stack:
        steps = selected(stack.enter_context(open_steps(log, warns, partial(bad.add, log))), *choice)
        if (first := next(steps, None)) is None:  # a log with nothing in it needs no device
            return
        internal = Layer.INTERNAL in settings.layers
        worker = stack.enter_context(
            Worker(options["backend"], options["device"], timeout=options["timeout"], internal=internal)
        )
        session = stack.enter_context(closing(Session(settings))) if settings.layers else None
        advance = stack.enter_context(progress("replaying", total))
        share = ranks.share(chain([first], steps)) if ranks else chain([first], steps)
        how = Options(options["verify"], options["repeat"], options["max_gflop"])
        for done, result in enumerate(replay(share, worker, how, warns, session), 1):
            advance(done)
            yield result
