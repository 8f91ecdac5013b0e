"""Solves with a triangle and one vector: substitution where one launch can, and else halves joined by a product."""

from blastrace.kernels.mappings import matvec_cpu
from blastrace.kernels.mappings.grain import Grain
from blastrace.kernels.mappings.matvec import product
from blastrace.kernels.runtime.plan import MINUS_ONE, ONE, Plan, View, pieces
from blastrace.routines.types import TYPES, is_complex

_GPU_REACH, _CPU_REACH = 128, 1024  # the widest band, or largest triangle, that one group takes alone
_TURNS_FOR_ONE_UNKNOWN = 40
_SHARES = 4


def solve(plan: Plan, a: View, trans: str, x: View) -> None:
    """x = the solution of op(A) x = x."""
    n, triangle = a.rows, a.op(trans)
    reach = a.layout.below + a.layout.above
    if not plan.device.is_gpu and reach <= _CPU_REACH:
        matvec_cpu.substitute(plan, a.conjugate() if trans == "C" else a, x, transposed=trans != "N")
        return
    # OpenCL does not promise that one group sees another's writes. NVIDIA does, for volatile ones.
    relayed = plan.device.is_gpu and bool(plan.device.nvidia_capability) and n > _GPU_REACH
    if relayed or (reach <= _GPU_REACH and plan.can_loop(_TURNS_FOR_ONE_UNKNOWN * n)):
        _substitute(plan, triangle, x, relayed)
        return
    half = _GPU_REACH * pieces(n, 2 * _GPU_REACH)
    first, second = (range(half), range(half, n)) if triangle.layout.below else (range(half, n), range(half))
    # Of a band, only the corner beside the diagonal joins the two halves.
    known, unknown = (range(max(part.start, half - reach), min(part.stop, half + reach)) for part in (first, second))
    corner = _clipped(a, unknown, known) if trans == "N" else _clipped(a, known, unknown)
    solve(plan, _clipped(a, first, first), trans, _clipped(x, first))
    if reach:
        product(plan, MINUS_ONE, corner, trans, _clipped(x, known), ONE, _clipped(x, unknown))
    solve(plan, _clipped(a, second, second), trans, _clipped(x, second))


def _substitute(plan: Plan, a: View, x: View, relayed: bool) -> None:
    if a.layout.above > 0:
        a, x = a.reversed(), x.reversed()
    block = max(Grain.of(plan).group // _SHARES, 8)
    while block * (block + 9) * TYPES[plan.compute].size >= plan.device.local_memory:
        block //= 2
    group = block * _SHARES
    macros = {"WIDTH": 2 if is_complex(plan.compute) else 1, "GROUP": group, "RELAYED": int(relayed)}
    program = plan.program("wide.cl", "mailbox.cl", "trsv_gpu.cl", source=a, target=x, **macros)
    mailboxes = plan.scratch(plan.compute, x.rows + 1, name="mailboxes") if relayed else x
    if relayed:
        plan.launch(program, "clear", (pieces(mailboxes.rows, group), plan.batch_count), (group, 1), mailboxes)
    groups = pieces(x.rows, block) if relayed else 1
    plan.launch(program, "substitute", (groups, plan.batch_count), (group, 1), a, x, mailboxes)


def _clipped(view: View, rows: range, cols: range = range(1)) -> View:
    """A part whose diagonals are counted no further than it goes."""
    part = view.part(rows, cols)
    return part.relaid(below=min(part.layout.below, len(rows) - 1), above=min(part.layout.above, len(cols) - 1))
