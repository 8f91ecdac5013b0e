"""Judges of the banded solves. They form no whole matrix unless it is small, or `info` calls it singular."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from blastrace.operands.elements import Array, Snapshot, coordinates
from blastrace.routines import Call
from blastrace.verify.lapack.algebra import Numbers, largest, scaled, shifted
from blastrace.verify.lapack.exam import ELIMINATION, Exam, Excuse, Unjudged
from blastrace.verify.lapack.factors import Factors, are_lu_pivots
from blastrace.verify.lapack.solves import (
    GROWTH,
    check_multipliers,
    check_zero_pivot,
    has_subnormals,
    may_overflow,
    note_if_unsolved,
    seen_subnormals,
)
from blastrace.verify.stored import widened

_WHOLE_FOR_CONDITION, _WHOLE_AT_MOST = 256, 3000  # orders


class _Band:
    """Element (i, j), scaled by 2^-exponent, is `diagonals[above + i - j, j]`, as in LAPACK's storage."""

    def __init__(self, diagonals: Array, above: int) -> None:
        (self.diagonals, self.exponent), self.above, self.order = scaled(diagonals), above, diagonals.shape[1]

    def times(self, x: Array, change: Callable[[Array], Array] = np.asarray) -> Array:
        """With `change` made to the matrix's elements."""
        product = np.zeros((self.order + len(self.diagonals), x.shape[1]), x.dtype)
        for index, diagonal in enumerate(change(self.diagonals)):
            product[index : index + self.order] += diagonal[:, None] * x
        return product[self.above : self.above + self.order]

    @cached_property
    def whole(self) -> Factors:
        if self.order > _WHOLE_AT_MOST:
            raise Unjudged("its band matrix is too large for the judge to tell whether it is singular")
        factors = Factors.of(self.times(np.eye(self.order, dtype=self.diagonals.dtype)))
        factors.exponents[0] += int(self.exponent)
        return factors


def _diagonals(call: Call, snapshot: Snapshot, above: int) -> Array:
    layout = call.layout("ab")
    rows, cols = coordinates(layout)
    elements = widened(call, "ab", snapshot["ab"][0])
    diagonals = np.zeros((above + layout.below + 1, layout.cols), elements.dtype)
    diagonals[above + rows - cols, cols] = elements
    return diagonals


def _gbsv(exam: Exam) -> None:
    above = exam.call.afterwards.layout("ab").above
    a = _Band(_diagonals(exam.call, exam.before, above), above)
    if exam.v.nrhs == 0:
        raise Unjudged("with no right-hand side, it may or may not factor the matrix")
    _estimate_if_small(exam, a)
    exam.require_finite("ab", lambda: has_subnormals(exam, "ab"))
    stored, pivots = _diagonals(exam.call.afterwards, exam.after, above), exam.after["ipiv"][0]
    steps = pivots - 1 - np.arange(a.order)
    is_valid = are_lu_pivots(pivots, a.order) and (steps <= exam.v.kl).all()
    exam.require(is_valid, "pivots", "ipiv names a row that is not there to be chosen")
    check_zero_pivot(exam, stored[above] == 0)
    upper, multipliers = shifted(stored[: above + 1], -a.exponent), stored[above + 1 :]
    check_multipliers(exam, multipliers)
    error = abs(_multiplied_out(upper, multipliers, steps) - a.diagonals).max(axis=0)
    terms = _multiplied_out(abs(upper), abs(multipliers), steps).max(axis=0)
    floor = (exam.floor(a.exponent) + exam.floor() * terms) * np.where(
        seen_subnormals(exam, stored[above]), exam.eps, 1
    )
    own = abs(a.diagonals).max(axis=0)
    exam.ratio("residual", "P A - L U", error, own, ELIMINATION, floor, Excuse(GROWTH, lambda: terms))
    if not exam.info:
        _check_solution(exam, a, terms)


def _multiplied_out(upper: Array, multipliers: Array, steps: Array) -> Array:
    """Undoes the elimination, last step first, in every column at once. Row j changed places with row j + steps[j]."""
    order, above = len(steps), len(upper) - 1
    diagonals = np.vstack([upper, np.zeros_like(multipliers)])
    for back in range(above + 1):
        row, cols, count = above - back, np.arange(back, order), order - back
        diagonals[row + 1 : row + 1 + len(multipliers), back:] += multipliers[:, :count] * diagonals[row, back:]
        other = row + steps[:count]
        diagonals[row, cols], diagonals[other, cols] = diagonals[other, cols], diagonals[row, cols]
    return diagonals


def _gtsv(exam: Exam) -> None:
    below, main, above = (exam.given(name).ravel() for name in ("dl", "d", "du"))
    a = _Band(np.array([np.append(0, above), main, np.append(below, 0)]), 1)
    _estimate_if_small(exam, a)
    if exam.info:
        exam.require(exam.info <= a.order, "info", f"info is {exam.info}, which names no row")
        size = largest(a.diagonals)
        distance = math.ldexp(1 / a.whole.inverse_norm, a.whole.exponent - int(a.exponent))
        what = f"info is {exam.info}, but the distance from A to a singular matrix"
        exam.ratio("info", what, distance, 3 * size, ELIMINATION, exam.floor(a.exponent))
    elif exam.v.nrhs:
        is_full = a.diagonals.any(axis=0).all() and a.times(np.ones((a.order, 1)), abs).all()
        exam.require(is_full or a.exponent > 0, "info", "info is 0, but a row or a column of A is zero")
        _check_solution(exam, a, 2 * abs(a.diagonals).max(axis=0))


def _estimate_if_small(exam: Exam, a: _Band) -> None:
    if a.order <= _WHOLE_FOR_CONDITION:
        exam.condition = a.whole.condition


def _check_solution(exam: Exam, a: _Band, terms: Numbers) -> None:
    """`terms` has each column's largest element of |L| |U|."""
    b = exam.given("b")
    x, exponents = scaled(exam.got("b", lambda: may_overflow(exam, a.whole, largest(b))), 0)
    b = shifted(b, -exponents - a.exponent)
    error, scale = abs(a.times(x) - b), a.times(abs(x), abs).max(axis=0)
    floor = exam.floor(exponents) * largest(terms) + exam.floor(a.exponent) * abs(x).max(axis=0)
    floor += exam.floor(exponents + a.exponent)
    growth = Excuse(GROWTH, lambda: scale + (terms[:, None] * abs(x)).max(axis=0))
    if a.order <= _WHOLE_AT_MOST and a.order > _WHOLE_FOR_CONDITION:
        exam.condition = lambda: a.whole.condition()
    exam.ratio("residual", "B - A X", error.max(axis=0), scale, ELIMINATION, floor, growth)
    note_if_unsolved(exam, error, b)
    if a.order > _WHOLE_FOR_CONDITION:  # a right solution bounds the condition from below
        gains = np.nan_to_num(abs(x).sum(axis=0) / abs(b).sum(axis=0))
        exam.condition = lambda: max(largest(abs(a.diagonals).sum(axis=0)) * largest(gains), 1.0)


JUDGES: dict[str, Callable[[Exam], None]] = {"gbsv": _gbsv, "gtsv": _gtsv}
