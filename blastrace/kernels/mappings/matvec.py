"""The matrix-vector product, on cl/matvec.cl and cl/symv_gpu.cl. A CPU has its own for a structured matrix."""

from typing import NamedTuple

from blastrace.kernels.mappings import matvec_cpu
from blastrace.kernels.mappings.grain import Grain, slice_length
from blastrace.kernels.runtime.plan import ZERO, Argument, Plan, Scalar, View, pieces

_WARP = 32
_FULL_GROUP = 256  # with fewer items, each would have too large a part of a square


class _Teams(NamedTuple):
    """The macros of cl/teams.cl and cl/matvec.cl."""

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
        program = self.grain.program(plan, "teams.cl", "matvec.cl", source=a, target=y, **sizes)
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
    structure = a.layout.structure
    a = a.conjugate() if trans == "C" else a
    # The kernels know nothing of structure: add_slices brings in the diagonal, and a band's mirror is a second sweep.
    stored = a if structure == "general" else _without_diagonal(a)
    if not plan.device.is_gpu and (structure != "general" or not a.layout.full):
        matvec_cpu.product(plan, alpha, stored, x, beta, y, transposed=trans != "N")
        return
    mirrors, is_band = structure in ("symmetric", "hermitian"), a.layout.below + a.layout.above < a.rows - 1
    if mirrors and not is_band and Grain.of(plan).group == _FULL_GROUP:
        _mirror_squares(plan, alpha, a, x, beta, y)
        return
    sweeps = [_sweep(plan, stored, transposed=trans != "N")]
    if mirrors:
        mirror = stored.conjugate() if structure == "hermitian" else stored
        sweeps.append(_sweep(plan, mirror, transposed=True))

    def run(sweep: _Sweep, beta: Scalar, target: View) -> None:
        args = (alpha, sweep.a, x, beta, target, sweep.depth)
        sweep.teams.launch(plan, sweep.kernel, (sweep.groups, sweep.slices), a, target, *args)

    if structure == "general" and sweeps[0].slices == 1:
        run(sweeps[0], beta, y)
        return
    slices = plan.scratch(plan.compute, y.rows, sum(sweep.slices for sweep in sweeps), name="slices")
    first = 0
    for sweep in sweeps:
        run(sweep, ZERO, slices.part(range(y.rows), range(first, first + sweep.slices)))
        first += sweep.slices
    plan.must_loop(slices.cols)
    teams = _Teams.of(plan)
    span = teams.team if plan.device.is_gpu else 1024
    teams.launch(plan, "add_slices", (pieces(y.rows, span),), a, y, alpha, a, x, beta, y, slices, span)


def _mirror_squares(plan: Plan, alpha: Scalar, a: View, x: View, beta: Scalar, y: View) -> None:
    grain = Grain.of(plan)
    side = _WARP * grain.lanes
    sizes = {"TEAM": _WARP, "COLUMNS": side * _WARP // grain.group}
    program = grain.program(plan, "teams.cl", "mailbox.cl", "symv_gpu.cl", source=a, target=y, **sizes)
    squares = pieces(a.rows, side)
    plan.must_loop(squares)
    offsets = range(squares // 2 + 2)  # the last is for the groups that collect
    # In a single launch those groups wait for the others, so they must be too few to fill the device.
    if plan.device.nvidia_capability and squares * plan.batch_count < plan.device.compute_units:
        mailboxes, launches = plan.zeros(squares * side, squares), [offsets]
    else:
        mailboxes, launches = plan.scratch(plan.compute, squares * side, squares), [offsets[:-1], offsets[-1:]]
    for taken in launches:
        args = (alpha, _without_diagonal(a), x, beta, y, mailboxes, taken.start)
        plan.launch(program, "mirror_squares", (squares, len(taken), plan.batch_count), (grain.group, 1, 1), *args)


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
