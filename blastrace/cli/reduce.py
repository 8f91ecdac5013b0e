from functools import partial
from pathlib import Path

import click

from blastrace.cli import _options
from blastrace.cli._output import say, warn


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
    from blastrace.replay.reduce import reduce_capture

    tell = partial(warn, label="note")
    say(reduce_capture(capture, output, backend=backend, device=device, repeat=repeat, timeout=timeout, tell=tell))
