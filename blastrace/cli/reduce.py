from pathlib import Path
from typing import Any

import click

from blastrace.cli import _options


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
@_options.max_seconds
def command(capture: str, **options: Any) -> None:
    """Shrink the fault in a capture to a small reproducer."""
    from blastrace.cli._reducing import listening
    from blastrace.replay.reduce import Options, reduce_capture

    with listening(options["max_seconds"]) as listener:
        reduce_capture(capture, Options(**options), listener)
