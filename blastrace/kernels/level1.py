"""How the vector routines run."""

from blastrace.kernels.mapping import maps
from blastrace.kernels.plan import Plan, Scalar, View, pieces


@maps("axpy", "axpy_ex")
def axpy(plan: Plan, alpha: Scalar, x: View, y: View) -> None:
    program = plan.program("axpy.cl", source=x, target=y)
    plan.launch(program, "axpy", (pieces(x.rows, 64), plan.batch_count), (64, 1), alpha, x, y)
