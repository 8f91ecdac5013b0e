"""How the matrix-matrix routines run: each is a few views and a product or two."""

from blastrace.kernels.gemm import gemm
from blastrace.kernels.mappings.elementwise import copy_matrix  # the module also maps geam and dgmm
from blastrace.kernels.mappings.registry import maps
from blastrace.kernels.mappings.trsm import solve
from blastrace.kernels.runtime.plan import ONE, ZERO, Plan, Scalar, View, pieces

_GPU_GROUP = 64


@maps("gemm", "gemm_ex", "gemmt")
def general(
    plan: Plan, transa: str, transb: str, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View | None = None
) -> None:
    gemm(plan, alpha, a.op(transa), b.op(transb), beta, c, d)


@maps("symm", "hemm")
def symm(plan: Plan, side: str, alpha: Scalar, a: View, b: View, beta: Scalar, c: View) -> None:
    gemm(plan, alpha, *_in_order(side, a, b), beta, c)


@maps("syrk", "herk", "syrkx", "herkx")
def rank_k(plan: Plan, transa: str, alpha: Scalar, a: View, beta: Scalar, c: View, b: View | None = None) -> None:
    flip = "C" if c.layout.structure == "hermitian" else "T"
    left, right = (a, (b or a).op(flip)) if transa == "N" else (a.op(flip), b or a)
    gemm(plan, alpha, left, right, beta, c)


@maps("syr2k", "her2k")
def rank_2k(plan: Plan, transa: str, alpha: Scalar, a: View, b: View, beta: Scalar, c: View) -> None:
    rank_k(plan, transa, alpha, a, beta, c, b)
    rank_k(plan, transa, alpha.conjugate() if c.layout.structure == "hermitian" else alpha, b, ONE, c, a)


@maps("trmm")
def trmm(plan: Plan, side: str, transa: str, alpha: Scalar, a: View, b: View, c: View) -> None:
    if (b.buffer, b.layout.start) == (c.buffer, c.layout.start):
        b = plan.scratch(b.type, b.rows, b.cols)
        copy_matrix(plan, ONE, c, b)
    left, right = _in_order(side, a.op(transa), b)
    gemm(plan, alpha, left, right, ZERO, c)
    group = min(_GPU_GROUP, plan.device.max_work_group) if plan.device.is_gpu else 1
    plan.must_loop(pieces(c.rows, group) * (a.rows + 3))
    program = plan.program("trmm.cl", source=a, target=c, GROUP=group)
    plan.launch(program, "redo_nans", (c.cols * plan.batch_count,), (group,), alpha, left, right, c)


@maps("trsm")
def trsm(plan: Plan, side: str, transa: str, alpha: Scalar, a: View, b: View) -> None:
    if side == "L":
        solve(plan, alpha, a.op(transa), b)
    else:
        solve(plan, alpha, a.op(transa).transposed(), b.transposed())


def _in_order(side: str, a: View, b: View) -> tuple[View, View]:
    return (a, b) if side == "L" else (b, a)
