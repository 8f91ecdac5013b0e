import click

from blastrace.cli import _options
from blastrace.cli._output import say, warn
from blastrace.formats import parse_bench
from blastrace.routines.errors import UnsupportedError


@click.command("bench", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
@_options.backend
@_options.device
@_options.timeout
@click.pass_context
def command(
    context: click.Context, flags: tuple[str, ...], backend: str, device: str | None, timeout: float | None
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
    from blastrace.backends.registry import Setup
    from blastrace.backends.worker import BackendLost, Worker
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
    with Worker(Setup(backend, device), timeout=timeout) as worker:
        try:
            seconds = timed(worker, call, bench.cold_iters, bench.iters)
        except BackendLost as loss:
            warn(f"{loss}\non {described(worker.library)}", label="failed")
            return 1
        say("\n".join(csv_lines(bench._replace(call=call), seconds)))
        if bench.verify and (outcome := worker.run(Case(call))).status != "passed":
            warn(f"{outcome.reason}\non {described(worker.library)}", label=outcome.status)
            return 1
    return 0
