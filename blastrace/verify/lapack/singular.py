"""Judges of the singular value decompositions."""

from collections.abc import Callable

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import adjoint, lengths, norm, scaled, shifted, times
from blastrace.verify.lapack.exam import ORTHOGONAL, Exam
from blastrace.verify.lapack.spectra import departure, svd


def singular_values(exam: Exam, exponent: int, true: Array | None = None) -> Array:
    """The output s, scaled. It is checked for its order, and against the true values if these are given."""
    s = shifted(exam.vector("s"), -exponent)
    exam.require((np.diff(s, append=0) <= 0).all(), "order", "the singular values do not descend, or one is negative")
    if true is not None:
        exam.ratio("values", "the error in a singular value", abs(s - true), true[0], floor=exam.floor(exponent))
    return np.asarray(s)


def _check(exam: Exam, holds_u: str | None, holds_vt: str | None) -> None:
    """These name the outputs that hold the vectors, if any do."""
    exam.require_convergence()
    a, exponent = scaled(exam.given("a"))
    s, floor = singular_values(exam, exponent, None if holds_u or holds_vt else svd(a).s), exam.floor(exponent)
    bases = {}
    for side, name, turn in (("U", holds_u, np.asarray), ("V", holds_vt, adjoint)):
        if name:
            basis = turn(exam.got(name))
            exam.ratio("orthogonality", f"{side}^H {side} - I", departure(basis), 1)
            bases[side] = basis[:, : len(s)]
    if len(bases) == 2:
        error = lengths(times(bases["U"] * s, adjoint(bases["V"])) - a)
        exam.ratio("residual", "a column of A - U S V^H", error, norm(a), floor=floor)
    elif bases:
        ((side, basis),) = bases.items()
        _check_one_side(exam, side, a if holds_u else adjoint(a), basis, s, floor)


def _check_one_side(exam: Exam, side: str, a: Array, u: Array, s: Array, floor: float) -> None:
    """U must span A's columns, and the rows of U^H A must be orthogonal, with the lengths s."""
    rows, size = times(adjoint(u), a), norm(a)
    exam.ratio("residual", f"the part of A that {side} leaves out", lengths(times(u, rows) - a), size, floor=floor)
    error = abs(times(rows, adjoint(rows)) - np.diag(s**2)) / (s + s[:, None] + exam.tolerance(ORTHOGONAL, size, floor))
    exam.ratio("residual", f"the error in the other side's vectors, as {side} implies them,", error, size, floor=floor)


def _gesvd(exam: Exam) -> None:
    _check(exam, {"N": None, "O": "a"}.get(exam.v.jobu, "u"), {"N": None, "O": "a"}.get(exam.v.jobvt, "vt"))


def _gesdd(exam: Exam) -> None:
    overwriting = ("a", "vt") if exam.v.m >= exam.v.n else ("u", "a")
    _check(exam, *{"N": (None, None), "O": overwriting}.get(exam.v.jobz, ("u", "vt")))


JUDGES: dict[str, Callable[[Exam], None]] = {"gesvd": _gesvd, "gesdd": _gesdd}
