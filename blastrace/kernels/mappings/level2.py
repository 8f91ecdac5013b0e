"""How the matrix-vector routines run."""

from blastrace.kernels.mappings.elementwise import each_element
from blastrace.kernels.mappings.matvec import product
from blastrace.kernels.mappings.registry import maps
from blastrace.kernels.mappings.trsv import solve
from blastrace.kernels.runtime.plan import ONE, ZERO, Plan, Scalar, View


@maps("gemv", "gbmv", "symv", "sbmv", "spmv", "hemv", "hbmv", "hpmv")
def gemv(plan: Plan, alpha: Scalar, a: View, x: View, beta: Scalar, y: View, transa: str = "N") -> None:
    product(plan, alpha, a, transa, x, beta, y)


@maps("trmv", "tbmv", "tpmv")
def trmv(plan: Plan, transa: str, a: View, x: View) -> None:
    product(plan, ONE, a, transa, x, ZERO, x)


@maps("trsv", "tbsv", "tpsv")
def trsv(plan: Plan, transa: str, a: View, x: View) -> None:
    solve(plan, a, transa, x)


@maps("ger", "geru")
def ger(plan: Plan, alpha: Scalar, x: View, y: View, a: View) -> None:
    each_element(plan, "rank_update", alpha, x, y, 1, a, writes=[a])


@maps("gerc")
def gerc(plan: Plan, alpha: Scalar, x: View, y: View, a: View) -> None:
    ger(plan, alpha, x, y.conjugate(), a)


@maps("syr", "spr")
def syr(plan: Plan, alpha: Scalar, x: View, a: View) -> None:
    ger(plan, alpha, x, x, a)


@maps("her", "hpr")
def her(plan: Plan, alpha: Scalar, x: View, a: View) -> None:
    ger(plan, alpha, x, x.conjugate(), a)


@maps("syr2", "spr2")
def syr2(plan: Plan, alpha: Scalar, x: View, y: View, a: View) -> None:
    each_element(plan, "rank_update", alpha, x, y, 2, a, writes=[a])


@maps("her2", "hpr2")
def her2(plan: Plan, alpha: Scalar, x: View, y: View, a: View) -> None:
    syr2(plan, alpha, x, y.conjugate(), a)
