"""How the vector routines run."""

from blastrace.kernels.mappings.elementwise import copy_matrix, each_element
from blastrace.kernels.mappings.grain import Grain, slice_length
from blastrace.kernels.mappings.registry import maps
from blastrace.kernels.runtime.plan import ONE, ZERO, Plan, Scalar, View, pieces

# The file that defines each reduction, and its number in that file's enum.
_PRODUCTS, _MAGNITUDES, _SQUARES = ("sums.cl", 0), ("sums.cl", 1), ("sums.cl", 2)
_LARGEST, _SMALLEST = ("search.cl", 0), ("search.cl", 1)
_SUMMARY_WORDS = 4  # the most that a Summary takes
_GPU_LOAD_BYTES = 32  # with one operand, an item needs this much in flight to keep memory busy
_LONGEST_SPAN = 2**22  # so that a running fp32 sum of equal terms does not stall


@maps("axpy", "axpy_ex")
def axpy(plan: Plan, alpha: Scalar, x: View, y: View) -> None:
    each_element(plan, "axpy", alpha, x, y, writes=[y])


@maps("scal", "scal_ex")
def scal(plan: Plan, alpha: Scalar, x: View) -> None:
    each_element(plan, "scal", alpha, alpha.is_real, x, writes=[x])


@maps("copy")
def copy(plan: Plan, x: View, y: View) -> None:
    copy_matrix(plan, ONE, x, y)


@maps("swap")
def swap(plan: Plan, x: View, y: View) -> None:
    each_element(plan, "swap", x, y, writes=[x, y])


@maps("rot")
def rot(plan: Plan, x: View, y: View, c: Scalar, s: Scalar) -> None:
    each_element(plan, "rot", x, y, c, s, s.is_real, writes=[x, y])


@maps("rotm")
def rotm(plan: Plan, x: View, y: View, param: View) -> None:
    each_element(plan, "rotm", x, y, param, writes=[x, y])


@maps("rotg")
def rotg(plan: Plan, a: View, b: View, c: View, s: View) -> None:
    plan.launch(plan.program("rotations.cl", source=a, target=c), "rotg", (plan.batch_count,), (1,), a, b, c, s)


@maps("rotmg")
def rotmg(plan: Plan, d1: View, d2: View, x1: View, y1: View, param: View) -> None:
    program = plan.program("rotations.cl", source=d1, target=param)
    plan.launch(program, "rotmg", (plan.batch_count,), (1,), d1, d2, x1, y1, param)


@maps("dot", "dot_ex", "dsdot", "sdsdot")
def dot(plan: Plan, x: View, y: View, result: View, alpha: Scalar = ZERO) -> None:
    _reduce(plan, _PRODUCTS, x, y, result, addend=alpha)


@maps("dotc", "dotc_ex")
def dotc(plan: Plan, x: View, y: View, result: View) -> None:
    _reduce(plan, _PRODUCTS, x.conjugate(), y, result)


@maps("asum")
def asum(plan: Plan, x: View, result: View) -> None:
    _reduce(plan, _MAGNITUDES, x, x, result)


@maps("nrm2", "nrm2_ex")
def nrm2(plan: Plan, x: View, result: View) -> None:
    _reduce(plan, _SQUARES, x, x, result)


@maps("iamax")
def iamax(plan: Plan, x: View, result: View) -> None:
    _reduce(plan, _LARGEST, x, x, result)


@maps("iamin")
def iamin(plan: Plan, x: View, result: View) -> None:
    _reduce(plan, _SMALLEST, x, x, result)


def _reduce(plan: Plan, reduction: tuple[str, int], x: View, y: View, result: View, addend: Scalar = ZERO) -> None:
    file, kind = reduction
    grain = Grain.of(plan, _GPU_LOAD_BYTES)
    program = grain.program(plan, file, "reduce.cl", source=x, target=result)
    span = min(slice_length(plan, x.rows, 1, shortest=8192 if plan.device.is_gpu else 32768), _LONGEST_SPAN)
    groups = max(pieces(x.rows, span), 1)
    args = (x, y, addend, plan.scratch("i64_r", _SUMMARY_WORDS, groups), result)
    plan.launch(program, "reduce", (groups, plan.batch_count), (grain.group, 1), kind, span, *args)
    if groups > 1:
        plan.launch(program, "reduce", (1, plan.batch_count), (grain.group, 1), kind, 0, *args)
