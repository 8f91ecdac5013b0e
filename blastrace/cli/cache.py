import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say


@click.group()
def command() -> None:
    """Build compiled kernels ahead of their first use, or drop them."""


@command.command()
@_options.routines
@_options.device
def fill(routines: frozenset[str] | None, device: str | None) -> None:
    """Compile the kernels of every routine and precision."""
    from blastrace.blas.handle import new_queue
    from blastrace.kernels.runtime.engine import Engine
    from blastrace.tune.warming import calls_for_every_kernel, run_once

    engine = Engine(new_queue(device))
    calls = calls_for_every_kernel(engine.device, routines)
    with progress("compiling", len(calls)) as advance:
        for done, call in enumerate(calls, 1):
            run_once(engine, call)
            advance(done)
    say(f"ran {len(calls)} calls to compile their kernels for {engine.device.name}")


@command.command()
def clear() -> None:
    """Drop blastrace's compiled kernels, and no other program's."""
    from blastrace.kernels.runtime import cache

    say(f"dropped {cache.clear()} compiled programs")
