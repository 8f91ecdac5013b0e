"""The matrix-vector product and the triangular solve, on the kernels of cl/matvec.cl."""

from typing import NamedTuple

from blastrace.kernels.mappings.grain import Grain, slice_length
from blastrace.kernels.runtime.plan import MINUS_ONE, ONE, ZERO, Argument, Plan, Scalar, View, pieces

_SOLVE_BLOCK = 128


class _Tiling(NamedTuple):
    """The macros of cl/matvec.cl."""

    grain: Grain
    team: int
    columns: int
    strip: int

    @classmethod
    def of(cls, plan: Plan, *, long_dots: bool = False) -> "_Tiling":
        grain = Grain.of(plan)
        if not plan.device.is_gpu:
            return cls(grain, team=1, columns=8, strip=1024)
        # Measured on Hopper.
        team, columns = (64, 8 if plan.compute == "f32_r" else 4) if long_dots else (32, 8)
        return cls(grain, min(team, grain.group), columns, strip=1)

    def launch(self, plan: Plan, kernel: str, groups: tuple[int, ...], a: View, y: View, *args: Argument) -> None:
        sizes = {"TEAM": self.team, "COLUMNS": self.columns, "STRIP": self.strip}
        program = self.grain.program(plan, "matvec.cl", source=a, target=y, **sizes)
        plan.launch(program, kernel, (*groups, plan.batch_count), (self.grain.group, *[1] * len(groups)), *args)


class _Sweep(NamedTuple):
    """One pass over the stored elements of a matrix."""

    tiling: _Tiling
    kernel: str
    a: View
    groups: int
    depth: int
    slices: int


def product(plan: Plan, alpha: Scalar, a: View, trans: str, x: View, beta: Scalar, y: View) -> None:
    """y = alpha op(A) x + beta y, for any structure and storage. If A is triangular, y may be x."""
    tiling, structure = _Tiling.of(plan), a.layout.structure
    a = a.conjugate() if trans == "C" else a
    # The kernels know nothing of structure: add_slices brings in the diagonal, and a mirror image is a second sweep.
    stored = a if structure == "general" else _without_diagonal(a)
    sweeps = [_sweep(plan, stored, transposed=trans != "N")]
    if structure in ("symmetric", "hermitian"):
        mirror = stored.conjugate() if structure == "hermitian" else stored
        sweeps.append(_sweep(plan, mirror, transposed=True))

    def run(sweep: _Sweep, beta: Scalar, target: View) -> None:
        args = (alpha, sweep.a, x, beta, target, sweep.depth)
        sweep.tiling.launch(plan, sweep.kernel, (sweep.groups, sweep.slices), a, target, *args)

    if structure == "general" and sweeps[0].slices == 1:
        run(sweeps[0], beta, y)
        return
    slices = plan.scratch(plan.compute, y.rows, sum(sweep.slices for sweep in sweeps), name="slices")
    first = 0
    for sweep in sweeps:
        run(sweep, ZERO, slices.block(0, first, y.rows, sweep.slices))
        first += sweep.slices
    span = tiling.grain.group if plan.device.is_gpu else 1024
    tiling.launch(plan, "add_slices", (pieces(y.rows, span),), a, y, alpha, a, x, beta, y, slices, span)


def solve(plan: Plan, a: View, trans: str, x: View) -> None:
    """x = the solution of op(A) x = x. Diagonal blocks are solved by substitution, and products do the rest."""
    n, triangle = a.rows, a.op(trans)
    reach = a.layout.below + a.layout.above
    if reach <= _SOLVE_BLOCK:
        _Tiling.of(plan).launch(plan, "substitute", (1,), a, x, triangle, x)
        return
    half = _SOLVE_BLOCK * pieces(n, 2 * _SOLVE_BLOCK)
    first, second = (range(half), range(half, n)) if triangle.layout.below else (range(half, n), range(half))
    # Of a band, only the corner beside the diagonal joins the two halves.
    known, unknown = (range(max(part.start, half - reach), min(part.stop, half + reach)) for part in (first, second))
    corner = _part(a, unknown, known) if trans == "N" else _part(a, known, unknown)
    solve(plan, _part(a, first, first), trans, _part(x, first))
    product(plan, MINUS_ONE, corner, trans, _part(x, known), ONE, _part(x, unknown))
    solve(plan, _part(a, second, second), trans, _part(x, second))


def _sweep(plan: Plan, a: View, *, transposed: bool) -> _Sweep:
    tiling = _Tiling.of(plan, long_dots=transposed and min(a.rows, a.layout.below + a.layout.above) >= 2048)
    grain = tiling.grain
    height, width = tiling.team * tiling.strip * grain.lanes, grain.group // tiling.team * tiling.columns
    if transposed:
        kernel, groups, terms, shortest = "dot_columns", pieces(a.cols, width), a.rows, max(height, 1024)
    else:
        kernel, groups, terms, shortest = "combine_columns", pieces(a.rows, height), a.cols, 256
    depth = slice_length(plan, terms, groups, shortest)
    return _Sweep(tiling, kernel, a, groups, depth, pieces(terms, depth))


def _without_diagonal(a: View) -> View:
    return a._replace(layout=a.layout._replace(above=-1) if a.layout.below else a.layout._replace(below=-1))


def _part(view: View, rows: range, cols: range = range(1)) -> View:
    """A block whose diagonals are counted no further than it goes."""
    block = view.layout.block(rows.start, cols.start, len(rows), len(cols))
    return view._replace(
        layout=block._replace(below=min(block.below, len(rows) - 1), above=min(block.above, len(cols) - 1))
    )
