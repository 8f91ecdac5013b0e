import shlex
from collections import Counter
from itertools import groupby

import click

from blastrace.cli import _options
from blastrace.cli._output import progress, say
from blastrace.formats import bench_line, trace_line
from blastrace.routines import ROUTINES, Call
from blastrace.routines.defaults import placed
from blastrace.routines.errors import UnsupportedError


@click.command("selftest")
@_options.routines
@_options.backend
@_options.device
@_options.timeout
def command(routines: frozenset[str] | None, backend: str, device: str | None, timeout: float | None) -> int:
    """Sweep a device or another BLAS against the reference."""
    from blastrace.backends import described
    from blastrace.backends.case import Case
    from blastrace.backends.registry import Setup
    from blastrace.backends.worker import Worker
    from blastrace.verify.sweep import sweep

    calls = [
        call
        for routine in ROUTINES.values()
        for precision in routine.precisions
        if routines is None or precision.name in routines
        for call in sweep(routine, precision)
    ]
    total: Counter[str] = Counter()
    flags = [*(["--backend", backend] if backend != "opencl" else []), *(["--device", device] if device else [])]
    with Worker(Setup(backend, device), timeout=timeout) as worker, progress("testing", len(calls)) as advance:
        say(described(worker.library) + f"\n{'routine':<28} {'passed':>7} {'skipped':>7} {'failed':>7}")
        for name, group in groupby(calls, lambda call: call.routine.name):
            counts: Counter[str] = Counter()
            failures = []
            for call in group:
                outcome = worker.run(Case(call))
                counts[outcome.status] += 1
                failures += [_failure(call, outcome.reason, flags)] if outcome.status == "failed" else []
                advance(total.total() + counts.total())
            row = f"{name:<28} {counts['passed']:>7} {counts['skipped']:>7} {counts['failed']:>7}"
            say("\n".join([row, *failures]))
            total += counts
    say(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    if total["skipped"] == len(calls):
        raise UnsupportedError(f"nothing could be tested: {outcome.reason}")
    return int(total["failed"] > 0)


def _failure(call: Call, reason: str, flags: list[str]) -> str:
    lines = [reason, f"{bench_line(call, 'native')} {shlex.join(['-v', '1', *flags])}"]
    if any(call.args.get(name) for name in call.routine.operands):
        lines.append(f"with the operands placed as in this trace line: {trace_line(placed(call), 'native')}")
    return "\n".join(f"    {line}" for line in lines)
