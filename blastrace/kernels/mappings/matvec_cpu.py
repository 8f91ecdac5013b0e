"""A CPU's products and solves with a banded, symmetric or triangular matrix, on the kernels of cl/matvec_cpu.cl."""

from blastrace.kernels.mappings.grain import Grain
from blastrace.kernels.runtime.plan import Plan, Program, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex

_LEAST_SHARE = 2**16  # elements; fewer take less time than waking a thread
_RUN = 64  # columns; short runs share a triangle out evenly
_SHORT_COLUMN = 288  # bytes
_SPAN = 2048
_OVERLAPS_IN_A_RUN = 32  # at the least, so that workers repeat no more than a sixteenth of their columns


def product(plan: Plan, alpha: Scalar, a: View, x: View, beta: Scalar, y: View, *, transposed: bool) -> None:
    """y = alpha A x + beta y, or the same with A^T. If A has a structure it comes without its diagonal."""
    layout, lanes = a.layout, Grain.of(plan).lanes
    mirrors = layout.structure in ("symmetric", "hermitian")
    reach = _reach_of(a)
    is_foreseen = reach >= a.rows - 1 or reach * TYPES[plan.compute].size <= _SHORT_COLUMN
    program = _program(plan, a, is_foreseen, combines=mirrors or not transposed, dots=mirrors or transposed)
    elements = a.cols * (min(reach, a.rows) + lanes)
    workers = max(min(plan.device.compute_units // plan.batch_count, elements // _LEAST_SHARE, a.cols // _RUN), 1)
    is_narrow = 8 * reach < a.cols  # then one long run each keeps the windows short
    depth = _RUN * pieces(a.cols, workers * _RUN) if is_narrow else _RUN
    workers = min(workers, pieces(a.cols, depth))
    # Workers that repeat a few of each other's columns need no second launch. But a triangle's y is its x.
    overlaps = is_narrow and _OVERLAPS_IN_A_RUN * reach <= depth and layout.structure != "triangular"
    overlap, writes_y = (reach if overlaps else 0), overlaps or workers == 1
    own_columns = depth + 2 * overlap if workers * depth >= a.cols else a.cols
    height = min(own_columns + reach, max(a.rows, a.cols))
    inputs, sums = (
        plan.scratch(plan.compute, (pieces(height, lanes) + 1) * lanes, workers, name=name)
        for name in ("inputs", "sums")
    )
    args = (alpha, a, x, beta, y, inputs, sums, depth, overlap, int(writes_y))
    plan.launch(program, "fill_windows", (workers, plan.batch_count), (1, 1), *args)
    if not writes_y:
        groups = (pieces(y.rows, _SPAN), plan.batch_count)
        plan.launch(program, "add_windows", groups, (1, 1), alpha, a, sums, beta, y, depth)


def substitute(plan: Plan, a: View, x: View, *, transposed: bool) -> None:
    lanes = Grain.of(plan).lanes
    window = plan.scratch(plan.compute, pieces(x.rows, lanes) * lanes, name="inputs")
    program = _program(plan, a, _reach_of(a) >= a.rows - 1, combines=not transposed, dots=transposed)
    plan.launch(program, "substitute", (1, plan.batch_count), (1, 1), a, x, window)


def _reach_of(a: View) -> int:
    """How many diagonals it has beside the main one."""
    return max(a.layout.below, 0) + max(a.layout.above, 0)


def _program(plan: Plan, a: View, is_foreseen: bool, *, combines: bool, dots: bool) -> Program:
    """`is_foreseen` says that a processor fetches ahead by itself: down long columns, or across very short ones."""
    is_light = not (is_complex(plan.compute) or (combines and dots))  # then eight columns fit in the registers
    columns, lead = (8, 0) if is_foreseen and is_light else (4, 8192)
    macros = {"COMBINES": int(combines), "DOTS": int(dots), "COLUMNS": columns, "LEAD_BYTES": lead, "SPAN": _SPAN}
    return Grain.of(plan).program(plan, "stripe_cpu.cl", "matvec_cpu.cl", source=a, target=a, **macros)
