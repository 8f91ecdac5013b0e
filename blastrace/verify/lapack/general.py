"""Judges of the eigenproblems of a general matrix. An eigenvalue is right if a matrix near A has it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import adjoint, lengths, noise, norm, scaled, shifted, solve, times
from blastrace.verify.lapack.exam import Exam, Excuse, Unjudged
from blastrace.verify.lapack.spectra import departure

_FLOPS_FOR_DOUBTS, _FEWEST_DOUBTS = 10**10, 4  # spent on eigenvalues that NumPy's do not vouch for
_MOST_SWEEPS = 30


class _Problem:
    """A and the eigenvalues that were found, both scaled."""

    def __init__(self, exam: Exam, *, balances: bool) -> None:
        self.exam, (self.a, self.exponent) = exam, scaled(exam.given("a"))
        self.norm, self.floor, self.is_real = norm(self.a), exam.floor(self.exponent), np.isrealobj(self.a)
        self.excuse = Excuse("balancing", lambda: self._balanced_scale) if balances else None
        w = exam.vector("wr") + 1j * exam.vector("wi") if self.is_real else exam.vector("w")
        self.w = shifted(w, -self.exponent)
        self.pairs = np.flatnonzero((w.imag > 0) & self.is_real)  # where each conjugate pair begins
        if self.is_real:
            are_paired = np.array_equal(self.pairs + 1, np.flatnonzero(w.imag < 0))
            are_paired = are_paired and np.array_equal(w[self.pairs].conj(), w[self.pairs + 1])
            exam.require(are_paired, "order", "the complex eigenvalues do not come in conjugate pairs, upper one first")

    def ratio(self, cause: str, what: str, error: Array | float) -> None:
        self.exam.ratio(cause, what, error, self.norm, floor=self.floor, excuse=self.excuse)

    def check_vectors(self, name: str, a: Array, w: Array) -> None:
        stored = self.exam.got(name)
        v = stored.astype(complex)
        v[:, self.pairs] += 1j * stored[:, self.pairs + 1]
        v[:, self.pairs + 1] = v[:, self.pairs].conj()
        self.exam.ratio("norm", f"the error in the length of a vector in {name.upper()}", abs(lengths(v) - 1), 1)
        shortfall = abs(v).max(axis=0) - abs(np.where(v.imag == 0, v, 0)).max(axis=0)
        self.exam.ratio("norm", f"the lead of an element of {name.upper()} over its vector's real one", shortfall, 1)
        self.ratio("residual", f"the residual of a vector in {name.upper()}", lengths(times(a, v) - v * w))

    def check_values(self) -> None:
        """Each needs a vector with a small residual. NumPy's usually serve; the rest come from inverse iteration."""
        a, w, order = self.a, self.w, len(self.a)
        errors = np.full(order, np.inf)
        with suppress(np.linalg.LinAlgError):
            values, v = np.linalg.eig(a)
            errors = np.fmin.reduce(abs(w[:, None] - values) + lengths(times(a, v) - v * values) / lengths(v), axis=1)
        doubted = [k for k in np.argsort(-errors) if not errors[k] <= self.exam.tolerance(1, self.norm, self.floor)]
        affordable = max(_FLOPS_FOR_DOUBTS // (8 * order**3), _FEWEST_DOUBTS)
        errors[doubted[affordable:]] = 0
        for k in doubted[:affordable]:
            errors[k] = np.fmin(errors[k], _least_singular_value(a - w[k] * np.eye(order)))
        self.ratio("values", "the distance from A to a matrix that has this eigenvalue", errors)
        if len(doubted) > affordable:
            self.exam.weaken("its eigenvalues are so sensitive that only some could be checked")

    def check_all_there(self) -> None:
        """The sums of the eigenvalues and of their squares are traces, however sensitive each one is."""
        a, w, whole = self.a, self.w, np.hypot.reduce(lengths(self.a))
        errors = [abs(w.sum() - a.trace()), abs((w * w).sum() - (a * a.T).sum()) / (2 * self.norm or 1)]
        for what, error in zip(("the eigenvalues", "their squares"), errors, strict=True):
            self.exam.ratio("count", f"the error in the sum of {what}", error, whole, floor=self.floor)

    @cached_property
    def _balanced_scale(self) -> float:
        """geev works on D^-1 A D, which has rows and columns of equal length. Undoing that magnifies its errors."""
        sizes, scales = abs(self.a), np.ones(len(self.a))
        core = np.arange(len(sizes))
        beside = (sizes > 0) & ~np.eye(len(sizes), dtype=bool)
        while not (is_tied := beside.any(axis=0) & beside.any(axis=1)).all():  # the others need no balancing
            core, beside = core[is_tied], beside[is_tied][:, is_tied]
        for _ in range(_MOST_SWEEPS):
            before = scales.copy()
            for k in core:
                factor = 2.0 ** np.round(np.log2(np.hypot.reduce(sizes[k, core]) / np.hypot.reduce(sizes[core, k])) / 2)
                sizes[k], scales[k] = sizes[k] / factor, scales[k] * factor
                sizes[:, k] *= factor
            if np.array_equal(before, scales):
                break
        return float(scales.max() / scales.min() * norm(sizes))


def _least_singular_value(a: Array) -> float:
    """From above, by a step of inverse iteration. It is 0 for a matrix that is too singular to solve with."""
    x = noise(len(a), 1)
    for matrix in (adjoint(a), a):
        x = solve(matrix, x / lengths(x))
    return float(np.nan_to_num(lengths(times(a, x / lengths(x)))[0]))


def _geev(exam: Exam) -> None:
    exam.require_convergence()
    problem = _Problem(exam, balances=True)
    if exam.v.jobvr == "V":
        problem.check_vectors("vr", problem.a, problem.w)
    if exam.v.jobvl == "V":
        problem.check_vectors("vl", adjoint(problem.a), problem.w.conj())
    if exam.v.jobvl == exam.v.jobvr == "N":
        problem.check_values()
    problem.check_all_there()


def _gees(exam: Exam) -> None:
    if exam.v.sort == "S" and exam.info - exam.order in (1, 2):
        raise Unjudged("it could not bring the eigenvalues into the order that the program chose")
    exam.require_convergence()
    problem = _Problem(exam, balances=False)
    t, leading = shifted(exam.got("a"), -problem.exponent), exam.integer("sdim")
    _check_schur_form(exam, problem, t)
    is_possible = 0 <= leading <= (exam.order if exam.v.sort == "S" else 0) and leading - 1 not in problem.pairs
    exam.require(is_possible, "count", f"sdim is {leading}, which cannot be the count of chosen eigenvalues")
    if exam.v.jobvs == "V":
        vs = exam.got("vs")
        exam.ratio("orthogonality", "VS^H VS - I", departure(vs), 1)
        problem.ratio("residual", "a column of A VS - VS T", lengths(times(problem.a, vs) - times(vs, t)))
    else:
        problem.check_values()
        problem.check_all_there()
        sizes = [np.hypot.reduce(lengths(each)) for each in (problem.a, t)]
        exam.ratio("residual", "the error in T's norm", abs(sizes[1] - sizes[0]), sizes[0], floor=problem.floor)
    if exam.v.sort == "S":
        exam.weaken("which eigenvalues the program chose to come first is not known")


def _check_schur_form(exam: Exam, problem: _Problem, t: Array) -> None:
    """T is triangular, but for a block [[a, b], [c, a]] with b c < 0 for each conjugate pair."""
    first, second = problem.pairs, problem.pairs + 1
    below = np.tril(t, -1)
    below[second, first] = 0
    exam.require(not below.any(), "structure", "T is not triangular, even but for the blocks of conjugate pairs")
    b, c = t[first, second].real, t[second, first].real
    is_standard = (t[first, first] == t[second, second]) & (np.sign(b) * np.sign(c) < 0)
    exam.require(is_standard.all(), "structure", "a conjugate pair's block of T is not in standard form")
    on_diagonal, parts = t.diagonal().astype(complex), 1j * np.sqrt(abs(b)) * np.sqrt(abs(c))
    on_diagonal[first] += parts
    on_diagonal[second] -= parts
    problem.ratio("values", "the gap between an eigenvalue and T's", abs(on_diagonal - problem.w))


JUDGES: dict[str, Callable[[Exam], None]] = {"geev": _geev, "gees": _gees}
