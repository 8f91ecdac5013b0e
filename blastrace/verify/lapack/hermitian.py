"""Judges of the symmetric and Hermitian eigenproblems."""

import math
from collections.abc import Callable

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import adjoint, lengths, norm, scaled, shifted, solve, times
from blastrace.verify.lapack.exam import MRRR, ORTHOGONAL, Exam, Excuse
from blastrace.verify.lapack.factors import Factors
from blastrace.verify.lapack.solves import potrf
from blastrace.verify.lapack.spectra import Hermitian, Tridiagonal, departure, distances

_CLUSTER = 1e-3  # of the norm: inverse iteration orthogonalizes only the vectors of eigenvalues that are closer


def _check_pairs(
    exam: Exam,
    matrix: Hermitian | Tridiagonal,
    w: Array,
    z: Array | None,
    limit: float = ORTHOGONAL,
    of_values: Excuse | None = None,
    of_vectors: Excuse | None = None,
) -> None:
    """A full set of orthonormal vectors proves that no eigenvalue is missing. Otherwise they are counted."""
    w, floor = shifted(w, -matrix.exponent), exam.floor(matrix.exponent)
    exam.require((np.diff(w) >= 0).all(), "order", "the eigenvalues do not ascend")
    if z is not None:
        exam.ratio("orthogonality", "Z^H Z - I", departure(z), 1, limit, excuse=of_vectors)
        error = lengths(matrix.times(z) - z * w)
        exam.ratio("residual", "a column of A Z - Z W", error, matrix.norm, limit, floor, of_values)
    if z is None or len(w) < exam.order or exam.call.args.get("range") == "V":
        margin = exam.tolerance(limit, max(matrix.norm, of_values.scale() if of_values else 0), floor)
        indices = _first_index(exam, matrix, w, margin) + np.arange(len(w))
        error = distances(matrix, w, indices, exam.tolerance(1, matrix.norm, floor))
        exam.ratio("values", "the error in an eigenvalue", error, matrix.norm, limit, floor, of_values)


def _first_index(exam: Exam, matrix: Hermitian | Tridiagonal, w: Array, margin: float) -> int:
    """Which eigenvalue w[0] must be. One within `margin` of an interval's end may be in or out."""
    selection = exam.call.args.get("range", "A")
    if selection != "V":
        first, wanted = (exam.v.il - 1, exam.v.iu - exam.v.il + 1) if selection == "I" else (0, exam.order)
        exam.require(len(w) == wanted, "count", f"it found {len(w)} eigenvalues, and {wanted} were asked for")
        return int(first)
    ends = np.clip(shifted(np.array([exam.v.vl, exam.v.vu]), -matrix.exponent), -1e150, 1e150)
    margin = margin + 1e-150
    (first_least, end_least), (first_most, end_most) = matrix.count_below(np.stack([ends - margin, ends + margin]))
    fewest, most = max(end_least - first_most, 0), end_most - first_least
    there = fewest if len(w) < fewest else most
    exam.require(fewest <= len(w) <= most, "count", f"it found {len(w)} eigenvalues, and {there} lie in (vl, vu]")
    by_values = (matrix.count_below(w - margin) - np.arange(len(w))).max(initial=0)
    return int(np.clip(by_values, max(first_least, end_least - len(w)), min(first_most, end_most - len(w))))


def _vectors(exam: Exam, name: str) -> Array | None:
    return exam.got(name) if exam.v.jobz == "V" else None


def _syev(exam: Exam) -> None:
    exam.require_convergence()
    _check_pairs(exam, Hermitian(exam.given("a")), exam.vector("w"), _vectors(exam, "a"))


def _stevd(exam: Exam) -> None:
    exam.require_convergence()
    _check_pairs(exam, _given_tridiagonal(exam), exam.vector("d"), _vectors(exam, "z"))


def _given_tridiagonal(exam: Exam) -> Tridiagonal:
    return Tridiagonal(exam.given("d").ravel(), exam.given("e").ravel())


def _check_selected(exam: Exam, matrix: Hermitian | Tridiagonal, *excuses: Excuse) -> None:
    exam.require_convergence()
    found, w, z = exam.integer("m"), exam.vector("w"), _vectors(exam, "z")
    exam.require(0 <= found <= len(w), "count", f"it found {found} eigenvalues, and at most {len(w)} were asked for")
    _check_pairs(exam, matrix, w[:found], z if z is None else z[:, :found], ORTHOGONAL if z is None else MRRR, *excuses)


def _stemr(exam: Exam) -> None:
    _check_selected(exam, _given_tridiagonal(exam))


def _syevr(exam: Exam) -> None:
    matrix, reason = Hermitian(exam.given("a")), "the abstol that it was given"
    asked = shifted(max(exam.v.abstol, 0), -matrix.exponent) / exam.tolerance(ORTHOGONAL / 2, 1)
    of_vectors = Excuse(reason, lambda: asked / _CLUSTER / matrix.norm)
    _check_selected(exam, matrix, Excuse(reason, lambda: matrix.norm + asked), of_vectors)


def _sygvd(exam: Exam) -> None:
    """B's factor is judged first, and then turns the problem into a standard one: C Y = Y W."""
    if not potrf(exam, "b", max(exam.info - exam.order, 0) if exam.info <= 2 * exam.order else 0):
        return
    exam.require_convergence()
    lower = exam.got("b") if exam.v.uplo == "L" else adjoint(exam.got("b"))
    # No method minds the scaling that gives B a diagonal of about 1, so B's condition is measured after it.
    exponents = np.frexp(lengths(lower.T))[1][:, None]
    lower, sign = shifted(lower, -exponents), -1 if exam.v.itype == 1 else 1
    a, exponent = scaled(exam.given("a"))
    a = shifted(a, sign * (exponents + exponents.T - 2 * (middle := int(np.median(exponents)))))
    inverse_norm = Factors.of(lower).inverse_norm
    condition = norm(lower) * inverse_norm
    if exam.v.itype == 1:
        c, reach = solve(lower, adjoint(solve(lower, a))), inverse_norm**2
    else:
        c, reach = times(adjoint(lower), times(a, lower)), norm(lower) ** 2
    matrix = Hermitian((c + adjoint(c)) / 2)
    of_a = shifted(norm(a) * reach, -matrix.exponent)
    matrix.exponent += exponent + 2 * sign * middle

    def may_overflow() -> bool:
        return bool(np.log2(4 * exam.order * of_a) + matrix.exponent > math.log2(exam.huge))

    w, y = exam.got("w", may_overflow).ravel(), _vectors(exam, "a")
    if y is not None:
        y = solve(lower, shifted(y, -exponents)) if exam.v.itype == 3 else times(adjoint(lower), shifted(y, exponents))
    reason = "the condition of B"
    of_values, of_vectors = Excuse(reason, lambda: of_a + condition * matrix.norm), Excuse(reason, lambda: condition)
    _check_pairs(exam, matrix, w, y, ORTHOGONAL, of_values, of_vectors)


JUDGES: dict[str, Callable[[Exam], None]] = {
    **dict.fromkeys(("syev", "heev", "syevd", "heevd"), _syev),
    **dict.fromkeys(("syevr", "heevr"), _syevr),
    **dict.fromkeys(("sygvd", "hegvd"), _sygvd),
    "stemr": _stemr,
    "stevd": _stevd,
}
