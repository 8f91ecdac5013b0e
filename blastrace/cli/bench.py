from functools import partial

import click

from blastrace.cli import _options
from blastrace.cli._output import say, warn
from blastrace.formats import parse_bench
from blastrace.routines.errors import SettingError, UnsupportedError


@click.command("bench", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
@_options.backend
@_options.device
@_options.timeout
@click.option(
    "--interface", type=click.Choice(["fortran", "cblas", "cblas_row_major"]), help="How to call a library on the CPU."
)
@click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="The threads of OpenBLAS, MKL or BLIS.")
@click.option(
    "--align",
    type=(str, click.IntRange(0, 255)),
    multiple=True,
    metavar="OPERAND BYTES",
    help="On the CPU, put an operand this far past a multiple of 256 bytes. Repeatable.",
)
@click.pass_context
def command(
    context: click.Context,
    flags: tuple[str, ...],
    backend: str,
    device: str | None,
    timeout: float | None,
    interface: str | None,
    threads: int | None,
    align: tuple[tuple[str, int], ...],
) -> int:
    """Time one call, given by rocblas-bench's flags, and print its CSV.

    \b
    blastrace bench -f gemm -r f32_r -m 1024 -n 1024 -k 1024 --transposeB T
      -i N    timed runs (10)
      -j N    runs before them (2)
      -v 1    judge the result against the reference
    """
    from blastrace.backends import described
    from blastrace.backends.case import Case
    from blastrace.backends.dispatch import dispatcher_for_timing
    from blastrace.backends.guard_pages import EDGES
    from blastrace.backends.registry import Setup
    from blastrace.backends.worker import BackendLost
    from blastrace.replay.bench import csv_lines, timed
    from blastrace.replay.obstacles import obstacle
    from blastrace.routines.defaults import completed

    if not flags or "-h" in flags:
        say(context.get_help())
        return 0 if flags else 2
    bench = parse_bench(flags)
    for message in bench.messages:
        warn(message, label="info")
    call, _ = completed(bench.call)
    if why := obstacle(call, verify=bench.verify):
        raise UnsupportedError(why)
    case = Case(call, interface=interface or "", alignments=dict(align), guards=EDGES)
    if unknown := [name for name in case.alignments if name not in call.routine.operands]:
        raise SettingError(
            f"--align: the operands of {call.name} are {', '.join(call.routine.operands)}, not {unknown[0]}"
        )
    setup = Setup(_options.unless_default(backend), device, threads=threads)
    with dispatcher_for_timing(setup, [call], timeout, partial(warn, label="note")) as dispatcher:
        worker = dispatcher.worker_for(call, {})
        if (interface or threads or align) and not worker.traits.on_cpu:
            raise SettingError("--interface, --threads and --align need a --backend on the CPU")
        if threads and worker.library.get("threads") != str(threads):
            warn(f"--threads has no effect on {worker.title}")
        try:
            seconds = timed(worker, case, bench.cold_iters, bench.iters)
        except BackendLost as loss:
            warn(f"{loss}\non {described(worker.library)}", label="failed")
            return 1
        say("\n".join(csv_lines(bench._replace(call=call), seconds)))
        if bench.verify and (outcome := worker.run(case)).status != "passed":
            warn(f"{outcome.reason}\non {described(worker.library)}", label=outcome.status)
            return 1
    return 0
