from itertools import groupby

import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say
from blastrace.routines import DESCRIBED, ROUTINES
from blastrace.routines.errors import UnsupportedError


@click.command("selftest")
@_options.routines
@_options.backend
@_options.device
@_options.timeout
@click.option("--quick", is_flag=True, help="Try every flag, but few sizes, and each call in one way.")
def command(
    routines: frozenset[str] | None, backend: str, device: str | None, timeout: float | None, quick: bool
) -> int:
    """Sweep a device or another BLAS against the reference."""
    from blastrace.backends import described
    from blastrace.backends.registry import Setup
    from blastrace.selftest.report import HEADING, closing_lines, counts_of, routine_lines
    from blastrace.selftest.running import Runner, Tally

    wanted = [
        (routine, precision)
        for routine in (*ROUTINES.values(), *(each for each in DESCRIBED if each.lapack))
        for precision in routine.precisions
        if routines is None or precision.name in routines
    ]
    given = {"--backend": None if backend == "opencl" else backend, "--device": device, "--timeout": timeout}
    options = [word for option, value in given.items() if value for word in (option, str(value))]
    done: list[Tally] = []
    with Runner(Setup(backend, device), timeout=timeout, quick=quick) as runner:
        subjects = [subject for subject in wanted if not subject[0].lapack or runner.has_lapack(*subject)]
        if not subjects:
            raise UnsupportedError(f"nothing could be tested: {backend} has none of those routines of LAPACK's")
        say(f"{described(runner.library)}\n{HEADING}")
        with progress("testing", len(subjects)) as advance:
            for _, group in groupby(runner.tallies(subjects), lambda tally: tally.routine):
                tallies = list(group)
                say("\n".join(routine_lines(tallies, options, runner.library)))
                done += tallies
                advance(len(done))
    total = counts_of(done)
    say(closing_lines(total))
    if not total["passed"] + total["failed"]:
        raise UnsupportedError(f"nothing could be tested: {done[-1].refusal}")
    return int(total["failed"] > 0)
