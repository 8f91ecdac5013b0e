"""Triangular solves: halve the system, join the halves with GEMM, and substitute in the blocks that remain."""

from blastrace.kernels.gemm import gemm
from blastrace.kernels.gemm.cpu import width_of
from blastrace.kernels.runtime.plan import MINUS_ONE, ONE, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex

_STRIP = 8  # rows
_CPU_SPAN = 128  # columns of b, enough to pay for copying the triangle
_GPU_SPAN = 32
_GPU_CREWS = ((8, 4), (8, 2), (4, 2), (4, 1), (2, 2), (1, 4))  # teams, and strips for each; the most rows first


def solve(plan: Plan, alpha: Scalar, a: View, b: View, *, scale: bool = True) -> None:
    """b = the solution of a x = alpha b. Without `scale`, b has been multiplied by alpha already."""
    block = _rows_of(_crews(plan)[0]) if plan.device.is_gpu else _cpu_block(plan)
    if a.rows <= block:
        (_substitute_on_gpu if plan.device.is_gpu else _substitute_on_cpu)(plan, alpha, a, b, scale)
        return
    half = pieces(a.rows, 2 * block) * block
    top, bottom = range(half), range(half, a.rows)
    first, second = (bottom, top) if a.layout.above > 0 else (top, bottom)
    solved, rest = b.part(first, range(b.cols)), b.part(second, range(b.cols))
    solve(plan, alpha, a.part(first, first), solved, scale=scale)
    gemm(plan, MINUS_ONE, a.part(second, first), solved, alpha if scale else ONE, rest)
    solve(plan, alpha, a.part(second, second), rest, scale=False)


def _cpu_block(plan: Plan) -> int:
    """A triangle of 64 takes 36 squares of 8 x 8 in local memory."""
    return 64 if 36 * 64 * TYPES[plan.compute].size < plan.device.local_memory else 32


def _substitute_on_cpu(plan: Plan, alpha: Scalar, a: View, b: View, scale: bool) -> None:
    macros = {"WIDTH": width_of(plan.device.vector_bytes, plan.compute), "BLOCK": _cpu_block(plan), "SPAN": _CPU_SPAN}
    program = plan.program("wide.cl", "trsm_cpu.cl", source=a, target=b, GROUP=1, **macros)
    plan.launch(program, "substitute", (pieces(b.cols, _CPU_SPAN), plan.batch_count), (1, 1), alpha, int(scale), a, b)


def _rows_of(crew: tuple[int, int]) -> int:
    teams, strips = crew
    return teams * strips * _STRIP


def _crews(plan: Plan) -> list[tuple[int, int]]:
    """Those whose items, and whose two panels and solved strip, the device has room for."""

    def fits(crew: tuple[int, int]) -> bool:
        local_bytes = _STRIP * (2 * _rows_of(crew) + 8 + _GPU_SPAN) * TYPES[plan.compute].size
        return crew[0] * _GPU_SPAN <= plan.device.max_work_group and local_bytes < plan.device.local_memory

    return list(filter(fits, _GPU_CREWS)) or [_GPU_CREWS[-1]]


def _substitute_on_gpu(plan: Plan, alpha: Scalar, a: View, b: View, scale: bool) -> None:
    if a.layout.above > 0:
        a, b = a.reversed(), b.reversed()
    # A small triangle, as in a large batch, would leave most of the largest crew idle.
    crews = _crews(plan)
    teams, strips = next((crew for crew in crews if a.rows <= _rows_of(crew) <= 32), crews[0])
    group = teams * _GPU_SPAN
    macros = {"WIDTH": 2 if is_complex(plan.compute) else 1, "GROUP": group, "TEAMS": teams, "STRIPS": strips}
    program = plan.program("wide.cl", "trsm_gpu.cl", source=a, target=b, **macros)
    groups = (pieces(b.cols, _GPU_SPAN), plan.batch_count)
    plan.launch(program, "substitute", groups, (group, 1), alpha, int(scale), a, b)
