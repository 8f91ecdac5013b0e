"""Runs the kernels of cl/elementwise.cl, and with them axpby, geam and dgmm."""

from blastrace.kernels.mappings.grain import Grain
from blastrace.kernels.mappings.registry import maps
from blastrace.kernels.runtime.plan import ZERO, Argument, Plan, Scalar, View, pieces
from blastrace.routines.layout import dense

_CPU_SPAN = 16384
_GPU_GROUP = 128
_TURNS_FOR_ONE_ELEMENT = 16
# The vectors that a GPU item takes. Few suit memory best, but these kernels have more set-up to spread.
_WIDES, _WIDES_BY_KERNEL = 2, {"add_scaled": 8, "rank_update": 8}


def each_element(plan: Plan, kernel: str, *args: Argument, writes: list[View]) -> None:
    """Runs a kernel over the stored elements of its outputs, which have one shape."""
    grain, target = Grain.of(plan), writes[0]
    grain = grain._replace(group=min(grain.group, _GPU_GROUP))
    span = _WIDES_BY_KERNEL.get(kernel, _WIDES) * grain.group * grain.lanes if plan.device.is_gpu else _CPU_SPAN
    if any(view.layout.row_stride == 0 and view.rows > 1 for view in writes):
        # With an increment of 0, each step sees what the one before it wrote.
        grain, span = Grain(width=grain.width // grain.lanes, lanes=1, group=1), 2**62
        plan.must_loop(_TURNS_FOR_ONE_ELEMENT * target.rows)
    source = next(arg for arg in args if isinstance(arg, View))
    program = grain.program(plan, "elementwise.cl", source=source, target=target, SPAN=span)
    plan.launch(program, kernel, (pieces(target.rows, span), target.cols, plan.batch_count), (grain.group, 1, 1), *args)


def copy_matrix(plan: Plan, alpha: Scalar, source: View, target: View) -> None:
    """target = alpha source, on the elements that target stores. A zero alpha leaves source unread."""
    _add_scaled(plan, alpha, source, ZERO, source, target)


@maps("axpby")
def axpby(plan: Plan, alpha: Scalar, x: View, beta: Scalar, y: View) -> None:
    _add_scaled(plan, alpha, x, beta, y, y)


@maps("geam")
def geam(plan: Plan, transa: str, transb: str, alpha: Scalar, a: View, beta: Scalar, b: View, c: View) -> None:
    _add_scaled(plan, alpha, a.op(transa), beta, b.op(transb), c)


@maps("dgmm")
def dgmm(plan: Plan, side: str, a: View, x: View, c: View) -> None:
    strides = (x.layout.row_stride, 0) if side == "L" else (0, x.layout.row_stride)
    repeated = x._replace(layout=dense(c.rows, c.cols, *strides, x.layout.start))
    each_element(plan, "multiply_elements", a, repeated, c, writes=[c])


def _add_scaled(plan: Plan, alpha: Scalar, a: View, beta: Scalar, b: View, c: View) -> None:
    # The kernel walks down columns, so they should be long and contiguous.
    if c.cols > 1 and (c.rows == 1 or abs(c.layout.col_stride) < abs(c.layout.row_stride)):
        a, b, c = a.transposed(), b.transposed(), c.transposed()
    each_element(plan, "add_scaled", alpha, a, beta, b, c, writes=[c])
