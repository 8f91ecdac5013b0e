import itertools
from pathlib import Path

import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say, warn
from blastrace.formats import Record
from blastrace.routines.errors import LogError, SettingError


@click.command("reduce")
@click.argument("capture")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder to write."
)
@_options.backend
@_options.device
@click.option(
    "--repeat", type=click.IntRange(1), default=5, metavar="N", help="Runs in which to look for a flaky result."
)
@_options.timeout
def command(capture: str, output: Path, backend: str, device: str | None, repeat: int, timeout: float | None) -> None:
    """Shrink the first failure of a capture to a small reproducer."""
    from blastrace.backends.worker import Worker
    from blastrace.replay import reproducer
    from blastrace.replay.reduce import Reducer
    from blastrace.replay.steps import obstacle, open_steps, refusal

    files = [output / name for name in (reproducer.CAPTURE, reproducer.SCRIPT, reproducer.REPORT)]
    if Path(capture).resolve() == files[0].resolve():
        raise SettingError(f"-o {output} would overwrite the capture; choose another folder")
    backend = str(Path(backend).absolute()) if Path(backend).is_file() else backend  # the script runs from anywhere
    experiments = itertools.count(1)
    with (
        open_steps(capture, warn) as steps,
        Worker(backend, device, timeout=timeout) as worker,
        progress("reducing") as advance,
    ):
        runnable = [step for step in steps if isinstance(step, Record) and not (refusal(step) or obstacle(step.call))]
        reduction = Reducer(worker, lambda: advance(next(experiments))).reduce(runnable, repeat)
    if reduction is None:
        raise LogError(
            f"nothing to reduce: none of the {len(runnable)} calls of {capture} fails on {backend}, or as recorded"
        )
    reproducer.write_reproducer(output, reduction, backend, worker.library)
    say(f"{reproducer.explanation(reduction)}\n{reduction.reason}\nWrote {', '.join(map(str, files))}")
