"""Triangular solves: halve the system, join the halves with GEMM, and substitute in the small blocks that remain."""

from blastrace.kernels.gemm import gemm
from blastrace.kernels.gemm.cpu import width_of
from blastrace.kernels.runtime.plan import MINUS_ONE, ONE, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex

_GPU_GROUP = 64
_CPU_SPAN = 128  # columns of b, enough to pay for copying the triangle


def solve(plan: Plan, alpha: Scalar, a: View, b: View, *, scale: bool = True) -> None:
    """b = the solution of a x = alpha b. Without `scale`, b has been multiplied by alpha already."""
    # A triangle of 64 takes 36 squares of 8 x 8 in local memory.
    block = 64 if 36 * 64 * TYPES[plan.compute].size < plan.device.local_memory else 32
    if a.rows <= block:
        _substitute(plan, alpha, a, b, scale, block)
        return
    half = pieces(a.rows, 2 * block) * block
    top, bottom = range(half), range(half, a.rows)
    first, second = (bottom, top) if a.layout.above > 0 else (top, bottom)
    solved, rest = b.part(first, range(b.cols)), b.part(second, range(b.cols))
    solve(plan, alpha, a.part(first, first), solved, scale=scale)
    gemm(plan, MINUS_ONE, a.part(second, first), solved, alpha if scale else ONE, rest)
    solve(plan, alpha, a.part(second, second), rest, scale=False)


def _substitute(plan: Plan, alpha: Scalar, a: View, b: View, scale: bool, block: int) -> None:
    if plan.device.is_gpu:
        width = 2 if is_complex(plan.compute) else 1
        group = span = min(_GPU_GROUP, plan.device.max_work_group)
    else:
        width, group, span = width_of(plan.device.vector_bytes, plan.compute), 1, _CPU_SPAN
    program = plan.program("wide.cl", "trsm.cl", source=a, target=b, WIDTH=width, BLOCK=block, GROUP=group, SPAN=span)
    plan.launch(program, "substitute", (pieces(b.cols, span), plan.batch_count), (group, 1), alpha, int(scale), a, b)
