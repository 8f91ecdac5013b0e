"""Judges of the QR factorizations, and of the routines that apply their reflectors."""

from collections.abc import Callable

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import SMALL, adjoint, lengths, scaled, shifted, solve, times
from blastrace.verify.lapack.exam import ORTHOGONAL, Exam, Unjudged

PIVOT_SLACK = 1.1  # columns are chosen by lengths that were updated, not computed anew


def _reflect(vectors: Array, tau: Array, c: Array, *, backwards: bool = False) -> Array:
    """Q C, or Q^H C if `backwards`, where Q is the product of the reflectors I - tau v v^H. It takes them in blocks."""
    c = c.astype(vectors.dtype)
    for first in range(0, len(tau), SMALL)[:: 1 if backwards else -1]:
        v, factors = vectors[first:, first : first + SMALL], tau[first : first + SMALL]
        t = solve(np.eye(len(factors)) + factors[:, None] * np.triu(times(adjoint(v), v), 1), np.diag(factors))
        c[first:] -= times(v, times(adjoint(t) if backwards else t, times(adjoint(v), c[first:])))
    return c


def _departures(vectors: Array, tau: Array) -> Array:
    """Of each reflector from being unitary: the norm of H^H H - I."""
    reach = np.where(tau == 0, 0, lengths(vectors) ** 2)
    return np.asarray(abs(abs(tau) ** 2 * reach - 2 * tau.real) * reach)


def _check_factors(exam: Exam, a: Array) -> Array:
    """Each column is held to its own length. Gives R."""
    exam.require_success()
    stored, tau = exam.got("a"), exam.vector("tau")
    vectors, r = np.tril(stored[:, : len(tau)], -1), np.triu(stored)
    np.fill_diagonal(vectors, 1)
    exam.ratio("orthogonality", "a reflector's H^H H - I", _departures(vectors, tau), 2)
    a, exponents = scaled(a, 0)
    error = lengths(_reflect(vectors, tau, shifted(r, -exponents)) - a)
    exam.ratio("residual", "A - Q R", error, lengths(a), floor=exam.floor(exponents))
    return r


def _geqrf(exam: Exam) -> None:
    _check_factors(exam, exam.given("a"))


def _geqp3(exam: Exam) -> None:
    order, fixed = column_order(exam)
    r, exponent = scaled(_check_factors(exam, exam.given("a")[:, order]))
    remaining = np.hypot.accumulate(abs(r[: min(r.shape)])[::-1])[::-1]  # [k, j]: what step k had left of column j
    excess = np.maximum(np.triu(remaining - PIVOT_SLACK * abs(r.diagonal())[:, None]), 0)
    excess[:fixed] = 0
    what = "the length by which a column passed over exceeds the pivot"
    exam.ratio("pivots", what, excess, remaining[0], floor=exam.floor(exponent))


def column_order(exam: Exam) -> tuple[Array, int]:
    """From jpvt, with the count of columns that the program fixed in front."""
    order, fixed = exam.after["jpvt"][0] - 1, np.flatnonzero(exam.before["jpvt"][0])
    exam.require(np.array_equal(np.sort(order), np.arange(len(order))), "pivots", "jpvt is not a permutation")
    is_kept = np.array_equal(np.sort(order[: len(fixed)]), fixed)
    exam.require(is_kept, "pivots", "the columns that jpvt fixed do not come first")
    return order, len(fixed)


def _given_reflectors(exam: Exam) -> tuple[Array, Array]:
    exam.require_success()
    vectors, tau = exam.given("a"), exam.given("tau").ravel()
    if not (_departures(vectors, tau) <= exam.tolerance(ORTHOGONAL, 2)).all():
        raise Unjudged("the program handed it reflectors that are not unitary")
    return vectors, tau


def _orgqr(exam: Exam) -> None:
    wanted = _reflect(*_given_reflectors(exam), np.eye(exam.v.m, exam.v.n))
    exam.ratio("residual", "the error in a column of Q", lengths(exam.got("a") - wanted), 1)


def _ormqr(exam: Exam) -> None:
    reflectors, is_left = _given_reflectors(exam), exam.v.side == "L"
    c, got = (each if is_left else adjoint(each) for each in (exam.given("c"), exam.got("c")))
    c, exponents = scaled(c, 0)
    error = lengths(shifted(got, -exponents) - _reflect(*reflectors, c, backwards=is_left != (exam.v.trans == "N")))
    what = f"the error in a {'column' if is_left else 'row'} of C"
    exam.ratio("residual", what, error, lengths(c), floor=exam.floor(exponents))


JUDGES: dict[str, Callable[[Exam], None]] = {
    "geqrf": _geqrf,
    "geqp3": _geqp3,
    **dict.fromkeys(("orgqr", "ungqr"), _orgqr),
    **dict.fromkeys(("ormqr", "unmqr"), _ormqr),
}
