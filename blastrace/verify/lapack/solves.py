"""Judges of the routines that factor a dense matrix, and solve with it or invert it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from blastrace.operands.elements import Array, coordinates
from blastrace.verify.lapack.algebra import Numbers, largest, noise, scaled, shifted, times
from blastrace.verify.lapack.exam import ELIMINATION, ORTHOGONAL, Exam, Excuse, Unjudged, Wrong
from blastrace.verify.lapack.factors import Factors, are_lu_pivots, cholesky, largest_multiplier, ldl, lu
from blastrace.verify.lapack.spectra import Hermitian

GROWTH = "the growth of its factors"
Factorize = Callable[[Exam], Factors | None]  # judges the factors, and gives them unless `info` says there are none


def _getrf(exam: Exam) -> Factors | None:
    stored, pivots = exam.got("a"), exam.after["ipiv"][0]
    exam.require(are_lu_pivots(pivots, len(stored)), "pivots", "ipiv names a row that is not there to be chosen")
    factors = lu(stored, pivots)
    check_zero_pivot(exam, stored.diagonal() == 0)
    _check_product(exam, "P A - L U", exam.given("a"), factors, seen_subnormals(exam, stored.diagonal()))
    check_multipliers(exam, shifted(factors.parts[0], factors.exponents[0]))
    return None if exam.info else factors


def potrf(exam: Exam, name: str = "a", failed_at: int | None = None) -> Factors | None:
    a, failed_at = exam.given(name), exam.info if failed_at is None else failed_at
    if failed_at:
        _check_indefinite(exam, a, failed_at)
        return None
    triangle = exam.got(name)
    diagonal = triangle.diagonal()
    is_positive = (diagonal.real > 0).all() and not diagonal.imag.any()
    exam.require(is_positive, "structure", "info is 0, but the factor's diagonal is not real and positive")
    factors = cholesky(triangle, exam.v.uplo)
    _check_product(exam, f"{name.upper()} - L L^H", a, factors)
    return factors


def _sytrf(exam: Exam) -> Factors | None:
    triangle, pivots = exam.got("a", lambda: has_subnormals(exam, "a")), exam.after["ipiv"][0]
    factors = ldl(triangle, pivots, exam.v.uplo, hermitian=_is_hermitian(exam))
    if factors is None:
        raise Wrong("pivots", "ipiv does not describe blocks of one and two rows, with interchanges among later ones")
    with _unless_singular(exam):  # Netlib's blocked code leaves a zero column unwritten, and so do its heirs
        check_zero_pivot(exam, (triangle.diagonal() == 0) & (pivots > 0))
        _check_product(exam, "P A P^T - L D L^T", exam.given("a"), factors)
    return None if exam.info else factors


@contextmanager
def _unless_singular(exam: Exam) -> Iterator[None]:
    """Wrong factors only weaken the pass where info rightly says that they are of no use."""
    try:
        yield
    except Wrong:
        if not exam.info or exam.tolerance(ELIMINATION, Factors.of(exam.given("a")).condition()) < 1:
            raise
        exam.weaken("its factors are not right, but the matrix is singular, as info says")


def _given_lu(exam: Exam) -> Factors:
    pivots = exam.before["ipiv"][0]
    if not ((pivots >= 1) & (pivots <= exam.v.n)).all():
        raise Unjudged("the program handed it pivots that are not valid")
    return lu(exam.given("a"), pivots)


def _given_cholesky(exam: Exam) -> Factors:
    triangle = exam.given("a")
    if triangle.diagonal().imag.any():
        raise Unjudged("the program handed it a Cholesky factor whose diagonal is not real")
    return cholesky(triangle, exam.v.uplo)


def _given_ldl(exam: Exam) -> Factors:
    factors = ldl(exam.given("a"), exam.before["ipiv"][0], exam.v.uplo, hermitian=_is_hermitian(exam))
    if factors is None:
        raise Unjudged("the program handed it pivots that are not valid")
    return factors


def _is_hermitian(exam: Exam) -> bool:
    return exam.call.routine.base.startswith("he")


def _factorizes(factorize: Factorize) -> Callable[[Exam], None]:
    def judge(exam: Exam) -> None:
        factorize(exam)

    return judge


def _drives(factorize: Factorize) -> Callable[[Exam], None]:
    def judge(exam: Exam) -> None:
        if is_put_off(exam, "a"):
            return
        exam.condition = lambda: Factors.of(exam.given("a")).condition()
        factors = None
        with _unless_singular(exam):
            factors = factorize(exam)
        if factors:
            _check_solution(exam, factors, exam.given("a"))

    return judge


def _substitutes(given: Callable[[Exam], Factors]) -> Callable[[Exam], None]:
    def judge(exam: Exam) -> None:
        exam.require_success()
        _check_solution(exam, given(exam).op(exam.call.args.get("trans", "N")))

    return judge


def _inverts(given: Callable[[Exam], Factors]) -> Callable[[Exam], None]:
    def judge(exam: Exam) -> None:
        factors = given(exam)
        if not _is_singular(exam, factors):
            _check_inverse(exam, factors)

    return judge


def _trtrs(exam: Exam) -> None:
    factors = Factors.of(exam.given("a")).op(exam.v.trans)
    if (exam.v.nrhs or exam.info) and not _is_singular(exam, factors):
        _check_solution(exam, factors)


def _trtri(exam: Exam) -> None:
    _inverts(lambda exam: Factors.of(exam.given("a")))(exam)
    if exam.v.diag == "U":
        diagonal = np.equal(*coordinates(exam.call.layout("a")))
        old, new = (side["a"][0, diagonal] for side in (exam.before, exam.after))
        exam.require(np.array_equal(old, new, equal_nan=True), "structure", "it changed the unit diagonal's storage")


def is_put_off(exam: Exam, name: str) -> bool:
    """With no right-hand side, a library may leave the matrix as it is."""
    return exam.v.nrhs == 0 == exam.info and exam.before[name].tobytes() == exam.after[name].tobytes()


def _is_singular(exam: Exam, factors: Factors) -> bool:
    """Of a routine that first looks along the diagonal of the triangle that it is given."""
    exam.condition = factors.condition
    check_zero_pivot(exam, exam.given("a").diagonal() == 0)
    return exam.info != 0


def check_zero_pivot(exam: Exam, is_zero: Array) -> None:
    if exam.info:
        is_so = exam.info <= len(is_zero) and is_zero[exam.info - 1]
        exam.require(is_so, "info", f"info is {exam.info}, but that pivot is not zero")
    else:
        exam.require(not is_zero.any(), "info", f"info is 0, but pivot {is_zero.argmax() + 1} is zero")


def check_multipliers(exam: Exam, multipliers: Array) -> None:
    """Growth excuses an error only if the pivots were chosen to prevent it."""
    worst = largest_multiplier(multipliers)
    exam.require(worst <= 1 + 8 * exam.eps, "pivots", f"a pivot is {worst:.3g} times smaller than an element below it")


def has_subnormals(exam: Exam, name: str) -> bool:
    """Netlib's sytrf and gbsv multiply by a pivot's reciprocal even if that overflows. Its getrf does not."""
    sizes = abs(exam.after[name])
    return bool(((sizes > 0) & (sizes < exam.tiny)).any())


def seen_subnormals(exam: Exam, pivots: Array) -> Array:
    """Which of these pivots are subnormal, and were not taken for zero."""
    return np.asarray((abs(pivots) < exam.tiny) & (exam.info == 0))


def _check_indefinite(exam: Exam, a: Array, order: int) -> None:
    """The leading minor of this order must be the first that is not positive definite, give or take rounding."""
    exam.require(order <= len(a), "info", f"info is {exam.info}, which names no row")
    diagonal = a.diagonal().real[:order]
    roots = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    unit = a[:order, :order] / roots / roots[:, None]
    unit[~(abs(unit) < 2)] = -2  # as indefinite as it was, and in range

    def has_eigenvalue_below(size: int, sign: int) -> bool:
        minor = Hermitian(unit[:size, :size])
        margin = exam.tolerance(ORTHOGONAL, minor.norm, exam.tiny / roots.min() ** 2)
        return bool(minor.count_below(np.array([sign * margin])).item())

    claim = f"info is {exam.info}, but the leading minor of order"
    is_late = (diagonal[:-1] <= 0).any() or (order > 1 and has_eigenvalue_below(order - 1, -1))
    exam.require(not is_late, "info", f"{claim} {order - 1} is not positive definite either")
    exam.require(diagonal[-1] <= 0 or has_eigenvalue_below(order, 1), "info", f"{claim} {order} is positive definite")


def _floor(exam: Exam, factors: Factors) -> Numbers:
    """What underflow, in any of the factors or in their product, may take from an element of that."""
    sizes = factors.sizes
    others = [math.prod(sizes[:index] + sizes[index + 1 :]) for index in range(len(sizes))]
    in_parts = sum(exam.floor(exponent) * size for exponent, size in zip(factors.exponents, others, strict=True))
    return in_parts + exam.floor(factors.exponent)


def _check_product(exam: Exam, what: str, a: Array, factors: Factors, gradual: Array | None = None) -> None:
    """Each element is held to its own terms. In the columns marked `gradual`, the library cannot plead flushing."""
    a = shifted(a[factors.rows][:, factors.cols], -factors.exponent)
    error, floor = abs(factors.product - a), _floor(exam, factors)
    if gradual is not None and gradual.any():
        floor = floor * np.where(np.append(gradual, np.zeros(a.shape[1] - len(gradual))), exam.eps, 1)
    exam.ratio("residual", what, error, factors.absolute.product, ELIMINATION, floor)
    if largest(error) > math.sqrt(exam.eps * exam.order) * largest(a):
        exam.weaken(f"{what} is large, which {GROWTH} may explain")


def may_overflow(exam: Exam, factors: Factors, largest_in_b: float) -> bool:
    """In the solution, in its products with the matrix, or in the reciprocal of a pivot."""
    inverse = np.log2(factors.inverse_norm) - factors.exponent
    matrix = np.log2(math.prod(factors.sizes)) + factors.exponent
    reach = inverse + max(np.log2(largest_in_b) + max(matrix, 0), 0) + np.log2(4 * exam.order)
    return not reach < np.log2(exam.huge)


def _check_solution(exam: Exam, factors: Factors, a: Array | None = None) -> None:
    """Against `a` itself where the call was given that."""
    exam.condition = factors.condition
    b = exam.given("b")[factors.rows]
    x, exponents = scaled(exam.got("b", lambda: may_overflow(exam, factors, largest(b)))[factors.cols], 0)
    b = shifted(b, -exponents - factors.exponent)
    if a is not None:
        a = shifted(a[factors.rows][:, factors.cols], -factors.exponent)
    error = abs((factors.times(x) if a is None else times(a, x)) - b)
    terms = factors.absolute.times(abs(x))
    floor = _floor(exam, factors) * abs(x).sum(axis=0) + exam.floor(exponents) * math.prod(factors.sizes)
    floor = floor + exam.floor(exponents + factors.exponent) * max(factors.sizes[0], 1)
    exam.ratio("residual", "B - A X", error, terms, ELIMINATION, floor)

    # The factors' terms mostly cancel, so a large system is also held to the matrix's own: |A| |X|, by column.
    # A lower bound usually does, and spares forming A.
    worst, scale = error.max(axis=0), abs(factors.times(x * np.sign(noise(len(x), 1)))).max(axis=0)
    if (worst > exam.tolerance(ELIMINATION, scale)).any():
        scale = times(abs(factors.product), abs(x)).max(axis=0)
    growth = Excuse(GROWTH, lambda: scale + terms.max(axis=0) / math.sqrt(exam.order))
    exam.ratio("residual", "B - A X", worst, scale, ELIMINATION, floor, growth)
    note_if_unsolved(exam, error, b)


def _check_inverse(exam: Exam, factors: Factors) -> None:
    """A method keeps X A - I small, or A X - I, but not both."""
    x, exponent = scaled(exam.got("a", lambda: may_overflow(exam, factors, 1))[factors.cols][:, factors.rows])
    identity = shifted(np.eye(len(x)), -exponent - factors.exponent)
    floor = _floor(exam, factors) * largest(x) + exam.floor(exponent) * math.prod(factors.sizes)

    def check_side(what: str, factors: Factors, x: Array) -> None:
        error, scale = abs(times(factors.product, x) - identity), largest(times(abs(factors.product), abs(x)))
        growth = Excuse(GROWTH, lambda: scale + largest(factors.absolute.times(abs(x))) / math.sqrt(exam.order))
        exam.ratio("residual", what, largest(error), scale, ELIMINATION, floor, growth)
        note_if_unsolved(exam, error, identity)

    try:
        check_side("X A - I", factors.op("T"), x.T)
    except Wrong:
        check_side("A X - I", factors, x)


def note_if_unsolved(exam: Exam, residual: Array, b: Array) -> None:
    if (residual.max(axis=0) > abs(b).max(axis=0) / 16).any():
        exam.weaken("the matrix is so near to singular that even a right solution leaves a large residual")


JUDGES: dict[str, Callable[[Exam], None]] = {
    "getrf": _factorizes(_getrf),
    "gesv": _drives(_getrf),
    "getrs": _substitutes(_given_lu),
    "getri": _inverts(_given_lu),
    "potrf": _factorizes(potrf),
    "posv": _drives(potrf),
    "potrs": _substitutes(_given_cholesky),
    "potri": _inverts(_given_cholesky),
    **dict.fromkeys(("sytrf", "hetrf"), _factorizes(_sytrf)),
    **dict.fromkeys(("sysv", "hesv"), _drives(_sytrf)),
    **dict.fromkeys(("sytrs", "hetrs"), _substitutes(_given_ldl)),
    "trtrs": _trtrs,
    "trtri": _trtri,
}
