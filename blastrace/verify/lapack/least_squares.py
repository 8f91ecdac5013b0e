"""Judges of the least-squares drivers: X must solve, exactly, a problem that is near the given one."""

import math
from collections.abc import Callable

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import FP64, adjoint, largest, lengths, scaled, shifted, times
from blastrace.verify.lapack.exam import ORTHOGONAL, SPARE_ORDER, Exam, Excuse
from blastrace.verify.lapack.qr import PIVOT_SLACK, column_order
from blastrace.verify.lapack.singular import singular_values
from blastrace.verify.lapack.spectra import SVD, svd


class _Fit:
    """The problem, with A scaled."""

    def __init__(self, exam: Exam, a: Array) -> None:
        self.exam, (self.a, self.exponent) = exam, scaled(a)
        self.svd = svd(self.a)
        self.norm, self.floor = float(self.svd.s[0]), exam.floor(self.exponent)
        self.noise = exam.tolerance(ORTHOGONAL, self.norm, self.floor)
        exam.condition = lambda: _condition(self.svd.s)

    def rank(self) -> int:
        rank = self.exam.integer("rank")
        self.exam.require(0 <= rank <= len(self.svd.s), "rank", f"the rank is {rank}, which the matrix cannot have")
        return rank

    def check(self, rank: int, kept: SVD, dropped: float, gap: float, *, has_residuals: bool = True) -> None:
        """A is cut down to the first `rank` terms of `kept`. What that drops has the norm `dropped`."""
        exam, (rows, cols) = self.exam, self.a.shape
        u, s, v = kept.u[:, :rank], kept.s[:rank, None], kept.v[:, :rank]
        b, exponents = scaled(exam.given("b"), 0)
        got = exam.got("b", lambda: self._may_overflow(rank and s[-1, 0]))
        x = shifted(got[:cols], self.exponent - exponents)
        if rank == 0:
            exam.require(not x.any(), "residual", "the rank is 0, but X is not zero")
            return
        exam.condition = lambda: _condition(s[:, 0])
        residual, size = b - times(self.a, x), lengths(x) + lengths(b) / self.norm
        lost = exam.floor(exponents - self.exponent) + exam.floor(exponents) / self.norm  # from X, to underflow
        floor = self.floor + np.where(size > 0, self.norm * lost / size, 0)
        # Karlson and Walden's estimate of the least change to A that makes X right.
        change = lengths(s * times(adjoint(u), residual) / np.maximum(np.hypot(s * size, lengths(residual)), FP64.tiny))
        gap, reason = max(gap, FP64.eps**2 * self.norm), "the small gap at which its rank is cut"
        widening = 1 + dropped / gap
        cut = Excuse(reason, lambda: self.norm * widening)
        exam.ratio("residual", "the backward error of X", change, self.norm, floor=floor, excuse=cut)
        if rank < cols:
            astray = lengths(x - times(v, times(adjoint(v), x)))
            cut = Excuse(reason, lambda: lengths(x) * widening * (self.norm + self.floor / exam.eps) / gap)
            exam.ratio("norm", "the part of X in the null space", astray, lengths(x), floor=lost, excuse=cut)
        elif has_residuals and rows > cols and not is_rescaled(exam, "b"):
            error = abs(lengths(shifted(got[cols:], -exponents)) - lengths(residual))
            what = "the error in the residual's length, which B's last rows give,"
            exam.ratio("residual", what, error, self.norm * size, floor=floor * size)

    def _may_overflow(self, least: float) -> bool:
        if least <= self.noise:
            return True
        reach = np.log2(4 * self.exam.order * largest(self.exam.given("b"))) - np.log2(least) - self.exponent
        return bool(reach > np.log2(self.exam.huge))


def is_rescaled(exam: Exam, name: str) -> bool:
    """Netlib scales an extreme operand, and undoes that only for X."""
    return not exam.tiny / exam.eps <= largest(exam.given(name)) <= exam.eps / exam.tiny


def _condition(s: Array) -> float:
    return float(s[0] / s[-1]) if s[-1] else math.inf


def _gels(exam: Exam) -> None:
    if exam.v.nrhs == 0:
        exam.require_success()
        return
    a = exam.given("a")
    fit = _Fit(exam, a if exam.v.trans == "N" else adjoint(a))
    least = float(fit.svd.s[-1])
    if exam.info:
        what = f"info is {exam.info}, but the least singular value of A"
        exam.ratio("info", what, least, fit.norm, floor=fit.floor)
        return
    is_whole = not a.any() or exam.got("a").diagonal().all()
    exam.require(is_whole, "info", "info is 0, but the triangular factor has a zero on its diagonal")
    fit.check(min(a.shape) if a.any() else 0, fit.svd, 0, least)


def _gelss(exam: Exam, *, is_default: bool = False) -> None:
    """The rank must follow from the singular values that it gives, and those must be right."""
    exam.require_convergence()
    fit, rcond = _Fit(exam, exam.given("a")), exam.v.rcond
    s, rank = singular_values(exam, fit.exponent, fit.svd.s), fit.rank()
    low, high = (exam.eps / 4, 2 * exam.eps) if is_default or rcond < 0 else (rcond, rcond)
    most = np.count_nonzero(s >= min(low, max(rcond, 0) or low) * s[0] * (1 - 8 * exam.eps))
    fewest = np.count_nonzero(s > max(high, rcond) * s[0] * (1 + 8 * exam.eps) + fit.floor)
    wanted = fewest if rank < fewest else most
    exam.require(fewest <= rank <= most, "rank", f"the rank is {rank}, but rcond keeps {wanted} of its singular values")
    last_kept, dropped = np.append(fit.svd.s, 0)[[rank - 1, rank]]
    fit.check(rank, fit.svd, dropped, last_kept - dropped)


def _gelsd(exam: Exam) -> None:
    _gelss(exam, is_default=not 0 < exam.v.rcond < 1)


def _gelsy(exam: Exam) -> None:
    """It keeps as many columns, in jpvt's order, as have a condition below 1 / rcond, and projects A on those."""
    exam.require_success()
    if exam.v.nrhs == 0:
        return
    fit = _Fit(exam, exam.given("a"))
    rank = fit.rank()
    if not fit.a.any():
        fit.check(0, fit.svd, 0, 0)
        return
    order, fixed = column_order(exam)
    chosen = svd(fit.a[:, order[:rank]]) if 0 < rank < len(order) else fit.svd
    # Its estimate of a condition is never too high, but may be too low.
    is_sound = rank < 2 or chosen.s[rank - 1] + fit.noise >= exam.v.rcond * chosen.s[0] / (exam.order + SPARE_ORDER)
    exam.require(is_sound, "rank", f"the rank is {rank}, but those columns are nearer to dependent than rcond allows")
    if rank == len(fit.svd.s):
        fit.check(rank, fit.svd, 0, fit.svd.s[-1], has_residuals=False)
        return
    projected = times(chosen.u[:, :rank], times(adjoint(chosen.u[:, :rank]), fit.a))
    left_over = (fit.a - projected)[:, order[rank:]]
    gap, dropped = chosen.s[rank - 1], float(np.hypot.reduce(lengths(left_over)))
    is_longest = rank < fixed or largest(lengths(left_over)) <= PIVOT_SLACK * lengths(left_over)[0] + fit.noise
    exam.require(is_longest, "pivots", f"pivot {rank + 1} is not the longest of the remaining columns")
    more = svd(fit.a[:, order[: rank + 1]]).s
    is_dependent = more[-1] <= max(exam.v.rcond, 0) * more[0] + fit.noise
    exam.require(is_dependent, "rank", f"the rank is {rank}, but rcond allows one more column")
    fit.check(rank, svd(projected), dropped, gap, has_residuals=False)


JUDGES: dict[str, Callable[[Exam], None]] = {"gels": _gels, "gelss": _gelss, "gelsd": _gelsd, "gelsy": _gelsy}
