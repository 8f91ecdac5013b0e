"""The matrix-vector product and the triangular solve, on cl/matvec.cl. A CPU has its own for a structured matrix."""

from typing import NamedTuple

from blastrace.kernels.mappings import matvec_cpu
from blastrace.kernels.mappings.grain import Grain, slice_length
from blastrace.kernels.runtime.plan import MINUS_ONE, ONE, ZERO, Argument, Plan, Scalar, View, pieces

_SOLVE_BLOCK, _CPU_SOLVE_BLOCK = 128, 1024
_TURNS_FOR_ONE_UNKNOWN = 8


class _Teams(NamedTuple):
    """The macros of cl/matvec.cl."""

    grain: Grain
    team: int
    columns: int
    strip: int

    @classmethod
    def of(cls, plan: Plan, *, long_dots: bool = False) -> "_Teams":
        grain = Grain.of(plan)
        if not plan.device.is_gpu:
            return cls(grain, team=1, columns=8, strip=1024)
        # Measured on Hopper.
        team, columns = (64, 8 if plan.compute == "f32_r" else 4) if long_dots else (32, 8)
        return cls(grain, min(team, grain.group), columns, strip=1)

    def launch(self, plan: Plan, kernel: str, groups: tuple[int, ...], a: View, y: View, *args: Argument) -> None:
        sizes = {"TEAM": self.team, "COLUMNS": self.columns, "STRIP": self.strip}
        program = self.grain.program(plan, "matvec.cl", source=a, target=y, **sizes)
        group_size = (self.grain.group,) + (1,) * len(groups)
        plan.launch(program, kernel, (*groups, plan.batch_count), group_size, *args)


class _Sweep(NamedTuple):
    """One pass over the stored elements of a matrix."""

    teams: _Teams
    kernel: str
    a: View
    groups: int
    depth: int
    slices: int


def product(plan: Plan, alpha: Scalar, a: View, trans: str, x: View, beta: Scalar, y: View) -> None:
    """y = alpha op(A) x + beta y, for any structure and storage. If A is triangular, y may be x."""
    teams, structure = _Teams.of(plan), a.layout.structure
    a = a.conjugate() if trans == "C" else a
    # The kernels know nothing of structure: add_slices brings in the diagonal, and a mirror image is a second sweep.
    stored = a if structure == "general" else _without_diagonal(a)
    if not plan.device.is_gpu and (structure != "general" or not a.layout.full):
        matvec_cpu.product(plan, alpha, stored, x, beta, y, transposed=trans != "N")
        return
    sweeps = [_sweep(plan, stored, transposed=trans != "N")]
    if structure in ("symmetric", "hermitian"):
        mirror = stored.conjugate() if structure == "hermitian" else stored
        sweeps.append(_sweep(plan, mirror, transposed=True))

    def run(sweep: _Sweep, beta: Scalar, target: View) -> None:
        args = (alpha, sweep.a, x, beta, target, sweep.depth)
        sweep.teams.launch(plan, sweep.kernel, (sweep.groups, sweep.slices), a, target, *args)

    if structure == "general" and sweeps[0].slices == 1:
        run(sweeps[0], beta, y)
        return
    slices = plan.scratch(plan.compute, y.rows, sum(sweep.slices for sweep in sweeps), name="slices")
    plan.must_loop(slices.cols)
    first = 0
    for sweep in sweeps:
        run(sweep, ZERO, slices.part(range(y.rows), range(first, first + sweep.slices)))
        first += sweep.slices
    span = teams.grain.group if plan.device.is_gpu else 1024
    teams.launch(plan, "add_slices", (pieces(y.rows, span),), a, y, alpha, a, x, beta, y, slices, span)


def solve(plan: Plan, a: View, trans: str, x: View) -> None:
    """x = the solution of op(A) x = x. Diagonal blocks are solved by substitution, and products do the rest."""
    n, triangle = a.rows, a.op(trans)
    reach = a.layout.below + a.layout.above
    if not plan.device.is_gpu and reach <= _CPU_SOLVE_BLOCK:
        matvec_cpu.substitute(plan, a.conjugate() if trans == "C" else a, x, transposed=trans != "N")
        return
    if reach <= _SOLVE_BLOCK and plan.can_loop(_TURNS_FOR_ONE_UNKNOWN * n):
        _Teams.of(plan).launch(plan, "substitute", (1,), a, x, triangle, x)
        return
    half = _SOLVE_BLOCK * pieces(n, 2 * _SOLVE_BLOCK)
    first, second = (range(half), range(half, n)) if triangle.layout.below else (range(half, n), range(half))
    # Of a band, only the corner beside the diagonal joins the two halves.
    known, unknown = (range(max(part.start, half - reach), min(part.stop, half + reach)) for part in (first, second))
    corner = _clipped(a, unknown, known) if trans == "N" else _clipped(a, known, unknown)
    solve(plan, _clipped(a, first, first), trans, _clipped(x, first))
    if reach:
        product(plan, MINUS_ONE, corner, trans, _clipped(x, known), ONE, _clipped(x, unknown))
    solve(plan, _clipped(a, second, second), trans, _clipped(x, second))


def _sweep(plan: Plan, a: View, *, transposed: bool) -> _Sweep:
    teams = _Teams.of(plan, long_dots=transposed and min(a.rows, a.layout.below + a.layout.above) >= 2048)
    grain = teams.grain
    height, width = teams.team * teams.strip * grain.lanes, grain.group // teams.team * teams.columns
    if transposed:
        kernel, groups, terms, shortest = "dot_columns", pieces(a.cols, width), a.rows, max(height, 1024)
    else:
        kernel, groups, terms, shortest = "combine_columns", pieces(a.rows, height), a.cols, 256
    depth = slice_length(plan, terms, groups, shortest)
    return _Sweep(teams, kernel, a, groups, depth, pieces(terms, depth))


def _without_diagonal(a: View) -> View:
    return a.relaid(above=-1) if a.layout.below else a.relaid(below=-1)


def _clipped(view: View, rows: range, cols: range = range(1)) -> View:
    """A part whose diagonals are counted no further than it goes."""
    part = view.part(rows, cols)
    return part.relaid(below=min(part.layout.below, len(rows) - 1), above=min(part.layout.above, len(cols) - 1))
