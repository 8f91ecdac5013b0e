"""Descriptions of the routines that factor a square matrix, and solve with it or invert it."""

from typing import Any

from blastrace.routines.catalog.lapack.shorthand import (
    BESIDE_DIAGONAL,
    CHOLESKY,
    FEWER,
    M_BY_N,
    PIVOTS,
    SQUARE,
    TRIANGLE,
    WORK,
    describe_lapack,
    elimination,
    integers,
)
from blastrace.routines.layout import Structure
from blastrace.routines.operand import band, cells, matrix, square
from blastrace.routines.routine import Routine
from blastrace.routines.sizes import Sum

_RIGHT_SIDES = matrix("n", "nrhs").updated()


def _substitution(v: Any) -> float:
    return float(2 * v.n**2 * v.nrhs)


def _solve(name: str, summary: str, *described: Any, letters: str = "s d c z", **traits: Any) -> Routine:
    return describe_lapack("Solves", name, letters, summary, *described, **traits)


def _indefinite(prefix: str, letters: str, structure: Structure) -> list[Routine]:
    factors = "L D L^H" if structure == "hermitian" else "L D L^T"
    factored = {"a": square(structure).becoming(TRIANGLE), "ipiv": PIVOTS.written()}
    params = "uplo n nrhs a lda ipiv b ldb"
    # fmt: off
    return [
        _solve(f"{prefix}sv", f"B = the solution of A X = B, through A = {factors}", params,
               {**factored, "b": _RIGHT_SIDES}, lambda v: v.n**3 / 3 + _substitution(v), WORK, letters=letters),
        _solve(f"{prefix}trf", f"A = {factors}, with Bunch and Kaufman's pivots", "uplo n a lda ipiv", factored,
               lambda v: v.n**3 / 3, WORK, letters=letters),
        _solve(f"{prefix}trs", f"B = the solution of A X = B, from the factors {factors}", params,
               {"a": TRIANGLE, "ipiv": PIVOTS, "b": _RIGHT_SIDES}, _substitution, letters=letters),
    ]
    # fmt: on


# Pivoting fills in kl more diagonals, for which the array has rows to spare.
_BAND = band("n", "n", "kl", "ku", headroom="kl").becoming(band("n", "n", "kl", Sum("kl", "ku")))

# fmt: off
SOLVES = [
    _solve("gesv", "B = the solution of A X = B, through P A = L U", "n nrhs a lda ipiv b ldb",
           {"a": SQUARE.updated(), "ipiv": PIVOTS.written(), "b": _RIGHT_SIDES},
           lambda v: 2 * v.n**3 / 3 + _substitution(v)),
    _solve("getrf", "P A = L U", "m n a lda ipiv",
           {"a": M_BY_N.updated(), "ipiv": integers(FEWER).written()}, elimination),
    _solve("getrs", "B = the solution of op(A) X = B, from the factors L U", "trans n nrhs a lda ipiv b ldb",
           {"a": SQUARE, "ipiv": PIVOTS, "b": _RIGHT_SIDES}, _substitution),
    _solve("getri", "A = the inverse, from the factors L U", "n a lda ipiv",
           {"a": SQUARE.updated(), "ipiv": PIVOTS}, lambda v: 4 * v.n**3 / 3, WORK),
    _solve("posv", "B = the solution of A X = B, through A = L L^H", "uplo n nrhs a lda b ldb",
           {"a": CHOLESKY, "b": _RIGHT_SIDES}, lambda v: v.n**3 / 3 + _substitution(v)),
    _solve("potrf", "A = L L^H", "uplo n a lda", {"a": CHOLESKY}, lambda v: v.n**3 / 3),
    _solve("potrs", "B = the solution of A X = B, from the factor L", "uplo n nrhs a lda b ldb",
           {"a": TRIANGLE, "b": _RIGHT_SIDES}, _substitution),
    _solve("potri", "A = the inverse, from the factor L", "uplo n a lda",
           {"a": TRIANGLE.becoming(square("hermitian"))}, lambda v: 2 * v.n**3 / 3),
    *_indefinite("sy", "s d c z", "symmetric"),
    *_indefinite("he", "c z", "hermitian"),
    _solve("trtrs", "B = the solution of op(A) X = B", "uplo trans diag n nrhs a lda b ldb",
           {"a": TRIANGLE, "b": _RIGHT_SIDES}, lambda v: _substitution(v) / 2),
    _solve("trtri", "A = its inverse", "uplo diag n a lda", {"a": TRIANGLE.updated()}, lambda v: v.n**3 / 3),
    _solve("gbsv", "B = the solution of A X = B, through P A = L U", "n kl ku nrhs ab ldab ipiv b ldb",
           {"ab": _BAND, "ipiv": PIVOTS.written(), "b": _RIGHT_SIDES},
           lambda v: 2 * v.n * (v.kl * (v.kl + v.ku) + v.nrhs * (2 * v.kl + v.ku + 1))),
    _solve("gtsv", "B = the solution of A X = B, where A has these three diagonals", "n nrhs dl d du b ldb",
           {"dl": cells(BESIDE_DIAGONAL).spent(), "d": cells("n").spent(), "du": cells(BESIDE_DIAGONAL).spent(),
            "b": _RIGHT_SIDES},
           lambda v: v.n * (4 + 7 * v.nrhs)),
]
# fmt: on
