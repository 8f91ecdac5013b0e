import itertools
from functools import partial
from pathlib import Path

import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say, warn
from blastrace.formats import Record, Unseen
from blastrace.routines.errors import LogError, SettingError


@click.command("reduce")
@click.argument("capture")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder to write."
)
@_options.backend_for_log
@_options.device
@click.option(
    "--repeat", type=click.IntRange(1), default=5, metavar="N", help="Runs in which to look for a flaky result."
)
@_options.timeout
def command(
    capture: str, output: Path, backend: str | None, device: str | None, repeat: int, timeout: float | None
) -> None:
    """Shrink the first failure of a capture to a small reproducer."""
    from blastrace.backends.dispatch import DEFAULT, Dispatcher
    from blastrace.backends.registry import RECORDED, Setup, is_path
    from blastrace.replay import reproducer
    from blastrace.replay.calls import open_calls
    from blastrace.replay.obstacles import obstacle, refusal
    from blastrace.replay.reduce import reduced

    files = [output / name for name in (reproducer.CAPTURE, reproducer.SCRIPT, reproducer.REPORT)]
    if Path(capture).resolve() == files[0].resolve():
        raise SettingError(f"-o {output} would overwrite the capture; choose another folder")
    if backend and is_path(backend) and Path(backend).is_file():
        backend = str(Path(backend).absolute())  # the script runs from anywhere
    experiments = itertools.count(1)
    unseen: dict[Unseen, None] = {}
    with (
        open_calls(capture, warn, on_unseen=lambda each: unseen.setdefault(each._replace(line=0))) as calls,
        Dispatcher(Setup(backend or DEFAULT, device), timeout, partial(warn, label="note")) as dispatcher,
        progress("reducing") as advance,
    ):
        runnable = [each for each in calls if isinstance(each, Record) and not (refusal(each) or obstacle(each.call))]
        reduction = reduced(runnable, dispatcher, repeat, lambda: advance(next(experiments)))
    for each in unseen:
        say(str(each))
    if reduction is None:
        tried = f"{len(runnable)} calls of {capture}"
        raise LogError(f"nothing to reduce: none of the {tried} fails on {dispatcher.name}, or as recorded")
    name = RECORDED if backend == RECORDED else reduction.worker.setup.name
    reproducer.write_reproducer(output, reduction, name, unseen)
    say(f"{reproducer.explanation(reduction)}\n{reduction.reason}\nWrote {', '.join(map(str, files))}")
