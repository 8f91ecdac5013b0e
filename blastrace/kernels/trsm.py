"""Triangular solves: halve the system, join the halves with GEMM, and substitute in the small blocks that remain."""

from blastrace.kernels import tuning
from blastrace.kernels.gemm import gemm
from blastrace.kernels.gemm_cpu import width_of
from blastrace.kernels.plan import MINUS_ONE, ONE, Plan, Scalar, View, pieces
from blastrace.routines.types import is_complex

_BLOCK = 64
_GPU_GROUP = 32


def solve(plan: Plan, alpha: Scalar, a: View, b: View, *, scale: bool = True) -> None:
    """b = the solution of a x = alpha b. Without `scale`, b has been multiplied by alpha already."""
    order = a.rows
    if order <= _BLOCK:
        _substitute(plan, alpha, a, b, scale)
        return
    half = pieces(order, 2 * _BLOCK) * _BLOCK
    (first, first_size), (second, second_size) = sorted([(0, half), (half, order - half)], reverse=_is_upper(a))
    solved, rest = b.block(first, 0, first_size, b.cols), b.block(second, 0, second_size, b.cols)
    solve(plan, alpha, a.block(first, first, first_size, first_size), solved, scale=scale)
    gemm(plan, MINUS_ONE, a.block(second, first, second_size, first_size), solved, alpha if scale else ONE, rest)
    solve(plan, alpha, a.block(second, second, second_size, second_size), rest, scale=False)


def _is_upper(a: View) -> bool:
    return a.layout.above > 0


def _substitute(plan: Plan, alpha: Scalar, a: View, b: View, scale: bool) -> None:
    parts = 2 if is_complex(plan.compute) else 1
    if plan.device.is_gpu:
        width, group = parts, _GPU_GROUP
    else:
        width, group = width_of(tuning.shipped("gemm_cpu", plan.device, a.type)["vector_bytes"], plan.compute), 1
    program = plan.program("simd.cl", "trsm.cl", source=a, target=b, WIDTH=width, BLOCK=_BLOCK)
    groups = (pieces(b.cols, group * width // parts), plan.batch_count)
    plan.launch(program, "substitute", groups, (group, 1), alpha, int(scale), a, b)
