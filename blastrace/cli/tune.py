"""`blastrace tune`: finds faster kernel parameters for this device, and saves them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from blastrace.cli._logs import BadLines
from blastrace.cli._output import progress, say, warn
from blastrace.formats import Entry, Record, Unseen
from blastrace.routines.errors import LogError

if TYPE_CHECKING:
    from blastrace.backends.worker import Worker


@click.command()
@click.argument("log", required=False)
@click.option("--budget", type=click.FloatRange(0, min_open=True), default=120, show_default=True, metavar="SECONDS",
              help="Start no new candidate after this long.")  # fmt: skip
@click.option("--device", help="An index or part of a name, as `blastrace info` lists them.")
def command(log: str | None, budget: float, device: str | None) -> int:
    """Tune the kernels for the matrix products that matter most in LOG, or for common ones.

    Each candidate's result is verified. Later runs on this device and driver use the winners.
    """
    from blastrace.backends.registry import Setup
    from blastrace.backends.worker import Worker

    with Worker(Setup("opencl", device)) as worker:
        return _tune(worker, log, budget)


def _tune(worker: "Worker", log: str | None, budget: float) -> int:
    from blastrace.kernels.gemm import tuning
    from blastrace.tune.search import default_records, device_of, products_of, spelled, tune

    device, bad = worker.ask(device_of), BadLines()
    entries = default_records(device) if log is None else bad.read(log, operands=False)
    products = products_of(device, _records(entries))
    bad.report(strict=False)
    if not products:
        raise LogError(f"{log} holds no matrix product that {device.name} can run, so there is nothing to tune")

    results = []
    with progress("Tuning", budget) as spent:
        for result in tune(worker, products, budget, spent):
            results.append(result)
            for fault in result.faults:
                warn(f"{result.problem}: rejected {fault}")
            found = f"{result.gflops:,.1f} GFLOP/s, {result.gain:.2f}x, with {spelled(result.parameters or {})}"
            say(f"{result.problem}: {result.tried} tried; {found if result.parameters else 'none worked'}")
    covered = sum(weight for _, weight in products[: len(results)]) / sum(weight for _, weight in products)
    say(f"Tuned {len(results)} of {len(products)} shapes, {covered:.0%} of the work, into {tuning.path_for(device)}")
    return 0 if all(result.parameters for result in results) else 1


def _records(entries: Iterable[Entry]) -> Iterator[Record]:
    """Says what the recording missed, since the shares of the work leave that out."""
    said = set()
    for entry in entries:
        if isinstance(entry, Record):
            yield entry
        elif isinstance(entry, Unseen) and str(entry) not in said:
            said.add(str(entry))
            say(str(entry))
