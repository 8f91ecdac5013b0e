"""Options that several commands share."""

import re
from collections.abc import Callable

import click

from blastrace.routines.filters import names_matching

_BACKENDS = "opencl (ours), clblast, cublas, host (NumPy's), {}or the path of a BLAS or LAPACK library."
_FOR_CAPTURES = _BACKENDS.format("recorded (the capture's own), ") + " By default opencl where it can, else host."
backend = click.option("--backend", default="opencl", metavar="NAME", help=_BACKENDS.format(""))
backend_for_log = click.option("--backend", metavar="NAME", help=_FOR_CAPTURES)
backends_for_log = click.option(
    "--backend", "backends", multiple=True, metavar="NAME", help=f"{_FOR_CAPTURES} Give several to compare them."
)
device = click.option("--device", metavar="NAME", help="An index or part of a name, as `blastrace info` lists them.")
timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="When a call counts as hung. By default it grows with the call's work.",
)
max_seconds = click.option(
    "--max-seconds",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to look for a smaller call. The best so far is always on disk.",
)
routines = click.option(
    "--routines",
    metavar="PATTERNS",
    callback=lambda _context, _option, text: None if text is None else names_matching(text, "--routines"),
    help="Only these, as in gemm*,strsm.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def unless_default(backend: str) -> str:
    """The --backend that was given, or else an empty name."""
    source = click.get_current_context().get_parameter_source("backend")
    return "" if source is click.core.ParameterSource.DEFAULT else backend


def call_numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[range]:
    spans = []
    for part in [] if text is None else text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:(-)\s*([0-9]{0,18}))?\s*", part)
        first, last = (int(match[1]), int(match[3] or 2**63) if match[2] else int(match[1])) if match else (0, 0)
        if not 1 <= first <= last:
            raise click.BadParameter(f"{part!r} is not a number from 1 or a rising range; write it as in 5,10-20")
        spans.append(range(first, last + 1))
    return spans


def comparison(command: Callable[..., int]) -> Callable[..., int]:
    """The options that `compare.diff.criteria` takes."""
    options = [
        click.option("--rtol", type=float, metavar="X", help="The relative tolerance. By default it suits each type."),
        click.option(
            "--ignore", multiple=True, metavar="FIELD", help="An argument's name, aliasing or scalars. May be repeated."
        ),
        click.option("--routines", metavar="PATTERNS", help="Only these, as in gemm*,strsm."),
        click.option("--unordered", is_flag=True, help="Let the order of calls differ, as it does with threads."),
        click.option(
            "--budget",
            type=float,
            metavar="SHARE",
            help="Compare only each routine's calls and flops, within this share, such as 0.1.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
