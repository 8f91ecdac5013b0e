"""The one product that carries all of level 3."""

from blastrace.kernels.gemm import cpu, gpu
from blastrace.kernels.runtime.plan import Plan, Scalar, View


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View | None = None) -> None:
    """d = alpha a b + beta c, where d is c by default.

    a and b may have any strides and structure, and k may be 0. Only d's stored triangle is read and written, and a
    Hermitian d gets a real diagonal, except where the call changes nothing else. d must not overlap a or b.
    """
    d = d or c
    if abs(d.layout.row_stride) > abs(d.layout.col_stride):  # both kernels are fastest down the columns of d
        a, b, c, d = b.transposed(), a.transposed(), c.transposed(), d.transposed()
    kernel = gpu if plan.device.is_gpu else cpu
    kernel.gemm(plan, alpha, a, b, beta, c, d)
