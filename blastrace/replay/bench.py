"""Times one call and reports it as rocblas-bench does."""

from blastrace.backends import Backend, through
from blastrace.backends.case import AtWork, Case, inputs_of
from blastrace.backends.worker import Worker
from blastrace.formats import Bench
from blastrace.operands.memory import laid_out
from blastrace.routines import Call, Role

_TITLES = {"transa": "transA", "transb": "transB", "m": "M", "n": "N", "k": "K", "kl": "KL", "ku": "KU"}
_TYPE_COLUMNS = ("a_type", "b_type", "c_type", "d_type", "compute_type")


def timed(worker: Worker, case: Case, cold_runs: int, hot_runs: int) -> float | None:
    """The mean seconds of a hot run. Raises BackendLost if the library crashes or hangs."""
    cold_runs = max(cold_runs, 1)  # kernels are built in the first
    limit = worker.time_limit(case.call, cold_runs + max(hot_runs, 0))
    return worker.ask(_timed, case, cold_runs, hot_runs, worker.arena.backend_at_work, limit=lambda _: limit)


def _timed(backend: Backend, case: Case, cold_runs: int, hot_runs: int, at_work: AtWork) -> float | None:
    """The worker's side."""
    call, memory = laid_out(case.call, inputs_of(case, backend.traits), case.alignments)
    with at_work():
        job = through(backend, case.interface).load(call, memory)
        job.run(cold_runs)
        return job.run(hot_runs) if hot_runs > 0 else None


def csv_lines(bench: Bench, seconds: float | None) -> list[str]:
    """The header, and the row unless there was no hot run."""
    call = bench.call
    given = {"function": call.routine.name} if bench.log_function_name else {}
    if bench.log_datatype:
        types = call.precision.types
        given |= dict.fromkeys(_TYPE_COLUMNS, types[0]) | dict(zip(_TYPE_COLUMNS, types, strict=False))
        given["compute_type"] = types[-1]
    given |= {_TITLES.get(name, name): _text(call.args[name]) for name in _columns(call)}
    measured = {"cold_iters": bench.cold_iters, "hot_iters": bench.iters}
    rates = {"rocblas-Gflops": call.flops, "rocblas-GB/s": 0 if call.routine.compute_bound else call.traffic}
    figures = {title: amount / 1e9 / (seconds or 1) for title, amount in rates.items() if amount}
    figures["us"] = (seconds or 0) * 1e6
    row = ", ".join([",".join(given.values()), *map(str, measured.values()), *(f"{x:g}" for x in figures.values())])
    return [",".join([*given, *measured, *figures]), *([] if seconds is None else [row.removeprefix(", ")])]


def _columns(call: Call) -> list[str]:
    """The arguments in the function's order, but for where rocblas-bench moves one."""
    routine = call.routine
    names = [name for name, role in routine.roles.items() if role not in (Role.OPERAND, Role.TYPE, Role.OPTION)]

    def move(moved: list[str], after: str) -> None:
        rest = [name for name in names if name not in moved]
        names[:] = [*rest[: rest.index(after) + 1], *moved, *rest[rest.index(after) + 1 :]]

    def group(*wanted: str) -> list[str]:
        return [name for name in wanted if name in names]

    if "transb" in names and "beta" in names:
        move(["beta"], group("lda", "stride_a")[-1])
    if "lda" in names and routine.operands["a"].writes and "alpha" in names:
        move(group("lda", "stride_a"), "alpha")
    return names


def _text(value: object) -> str:
    if isinstance(value, complex):
        return f"({value.real:g}: {value.imag:g})"
    return f"{value:g}" if isinstance(value, float) else str(value)
