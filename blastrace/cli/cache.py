import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say
from blastrace.routines.errors import DeviceError


@click.group()
def command() -> None:
    """Build compiled kernels ahead of their first use, or drop them."""


@command.command()
@_options.routines
@_options.device
def fill(routines: frozenset[str] | None, device: str | None) -> None:
    """Compile the kernels of every routine and precision."""
    from blastrace.backends.case import Case
    from blastrace.backends.registry import Setup
    from blastrace.backends.worker import Worker

    with Worker(Setup("opencl", device)) as worker:
        from blastrace.tune.warming import calls_for_every_kernel  # it needs pyopencl, as the worker has made sure

        calls = worker.ask(calls_for_every_kernel, routines)
        with progress("compiling", len(calls)) as advance:
            for done, call in enumerate(calls, 1):
                outcome = worker.run(Case(call, verify=False))
                if outcome.status == "failed":
                    raise DeviceError(f"{call.name}: {outcome.reason}")
                advance(done)
    say(f"ran {len(calls)} calls to compile their kernels for {worker.title}")


@command.command()
def clear() -> None:
    """Drop blastrace's compiled kernels, and no other program's."""
    from blastrace.kernels.runtime import cache

    say(f"dropped {cache.clear()} compiled programs")
