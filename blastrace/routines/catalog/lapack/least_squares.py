"""Descriptions of the QR and least-squares routines."""

from typing import Any

from blastrace.routines.catalog.lapack.shorthand import (
    FEWER,
    M_BY_N,
    MORE,
    PIVOTS,
    WORK,
    WORK_AND_INTEGERS,
    WORK_AND_REAL,
    describe_lapack,
    elimination,
    integers,
    reals,
)
from blastrace.routines.operand import cells, matrix, reflectors
from blastrace.routines.parameters import SIZE, flag
from blastrace.routines.routine import Routine
from blastrace.routines.sizes import Choice

_ADJOINT = {"trans": flag("NT", if_complex="NC")}


def _fit(name: str, summary: str, *described: Any, letters: str = "s d c z", **traits: Any) -> Routine:
    return describe_lapack("Least squares", name, letters, summary, *described, **traits)


def _reflection(v: Any) -> float:
    return 2 * elimination(v)


def _fit_flops(v: Any) -> float:
    return float(_reflection(v) + 4 * v.m * v.n * v.nrhs)


def _with_reflectors(prefix: str, letters: str) -> list[Routine]:
    order = Choice("side", "L", "m", "n")
    # fmt: off
    return [
        _fit(f"{prefix}gqr", "A = the first n columns of Q, from its k reflectors", "m n k a lda tau",
             {"a": reflectors("m", "k").becoming(M_BY_N), "tau": cells("k")},
             lambda v: 4 * v.m * v.n * v.k - 2 * (v.m + v.n) * v.k**2 + 4 * v.k**3 / 3, WORK,
             {"n": SIZE._replace(highest="m"), "k": SIZE._replace(highest="n")}, letters=letters),
        _fit(f"{prefix}mqr", "C = op(Q) C, or C op(Q) on side R", "side trans m n k a lda tau c ldc",
             {"a": reflectors(order, "k"), "tau": cells("k"), "c": M_BY_N.updated()},
             lambda v: 4 * v.m * v.n * v.k - 2 * (v.n if v.side == "L" else v.m) * v.k**2, WORK,
             {"k": SIZE._replace(highest=order), **_ADJOINT}, letters=letters),
    ]
    # fmt: on


_FACTORED = {"a": M_BY_N.updated(), "tau": cells(FEWER).written()}
_SOLUTIONS = matrix(MORE, "nrhs")
_OF_ANY_RANK = {"a": M_BY_N.spent(), "b": matrix("m", "nrhs").becoming(_SOLUTIONS), "rank": integers().written()}
_LEAST_NORM = "B = the X of least norm that minimizes |A X - B|"

# fmt: off
LEAST_SQUARES = [
    _fit("geqrf", "A = Q R", "m n a lda tau", _FACTORED, _reflection, WORK),
    _fit("geqp3", "A P = Q R", "m n a lda jpvt tau", {**_FACTORED, "jpvt": PIVOTS.updated()}, _reflection,
         WORK_AND_REAL),
    *_with_reflectors("or", "s d"),
    *_with_reflectors("un", "c z"),
    _fit("gels", "B = the X of least norm that minimizes |op(A) X - B|, for A of full rank",
         "trans m n nrhs a lda b ldb",
         {"a": M_BY_N.updated(), "b": matrix(Choice("trans", "N", "m", "n"), "nrhs").becoming(_SOLUTIONS)},
         _fit_flops, WORK, _ADJOINT),
    _fit("gelsd", f"{_LEAST_NORM}, by divide and conquer", "m n nrhs a lda b ldb s rcond rank",
         {**_OF_ANY_RANK, "s": reals(FEWER).written()}, lambda v: 2 * _fit_flops(v), WORK_AND_INTEGERS),
    _fit("gelss", f"{_LEAST_NORM}, by the SVD", "m n nrhs a lda b ldb s rcond rank",
         {**_OF_ANY_RANK, "s": reals(FEWER).written()}, lambda v: 2 * _fit_flops(v) + 8 * min(v.m, v.n) ** 3,
         WORK_AND_REAL),
    _fit("gelsy", f"{_LEAST_NORM}, by QR with pivots", "m n nrhs a lda b ldb jpvt rcond rank",
         {**_OF_ANY_RANK, "jpvt": PIVOTS.updated()}, _fit_flops, WORK_AND_REAL),
]
# fmt: on
