import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from blastrace.cli import _options
from blastrace.cli._output import say, warn
from blastrace.cli.diff import show
from blastrace.routines.errors import Error, LogError


@click.command("golden")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("program", nargs=-1, required=True, metavar="-- PROGRAM [ARGS]...")
@click.option("--update", is_flag=True, help="Write the golden, unless it passes and covers every call.")
@_options.comparison
@_options.as_json
def command(file: Path, program: tuple[str, ...], update: bool, as_json: bool, **options: Any) -> int:
    """Run a program and hold its calls against a golden file. One that ends in .btrace pins values too."""
    from blastrace.compare import diff, golden
    from blastrace.layers.settings import NO_OPERANDS, read_settings
    from blastrace.record.blind_spots import why_nothing_was_logged
    from blastrace.record.program import given_environment, run_program

    criteria = diff.criteria(**options)
    remedy = shlex.join(["blastrace", "golden", str(file), "--update", "--", *program])
    if not update and not file.exists():
        raise LogError(f"there is no golden {file}. To make it: {remedy}")
    with tempfile.TemporaryDirectory(prefix="blastrace-") as folder:
        obtained = Path(folder, "obtained")
        layers = "capture" if golden.needs_capture(file, updating=update) else "trace"
        settings = read_settings(
            {}, layers=layers, trace_path=obtained, capture_path=obtained, routines=options["routines"]
        )
        settings = replace(settings, outermost=not golden.is_old(file))
        if not golden.pins_values(file):
            settings = replace(settings, capture_limit=NO_OPERANDS)
        recording = run_program(program, settings, given_environment())
        if status := recording.status:
            raise Error(f"{program[0]} failed with status {status}, so {file} was neither checked nor updated")
        if not golden.has_calls(obtained):
            why = why_nothing_was_logged(recording.unseen, filtered=bool(settings.routines))
            raise LogError(f"{file} was neither checked nor updated; {why}")
        if update:
            say(f"{file} was written." if golden.update(file, obtained, criteria) else f"{file} is up to date.")
            for unseen in golden.unseen_in(obtained):
                say(str(unseen))
            return 0
        differs = show(golden.check(file, obtained, criteria, warn), as_json)
    if differs:
        warn(f"if this change is meant, run: {remedy}", label="note")
    return differs
