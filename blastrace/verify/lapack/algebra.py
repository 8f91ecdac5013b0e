"""The judges' own linear algebra. NumPy's libraries may be those under test, so all that they give is checked."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.bounded import checked_product

Numbers = Any  # one, or an array
Exponent = Any  # of 2: one, or one for each column

FP64 = np.finfo(np.float64)
SMALL = 64  # the order up to which a matrix is handled whole
_ORDINARY = 100  # data within 2^100 of 1 needs no scaling
_FEW_TERMS = 2**15  # a product costs less without BLAS than its check would


def times(a: Array, b: Array) -> Array:
    if a.size * b.shape[1] <= _FEW_TERMS:
        return np.asarray(np.einsum("ij,jk->ik", a, b))
    return checked_product(a, b)


def adjoint(a: Array) -> Array:
    return a.conj().T


def largest(a: Array) -> float:
    return float(abs(a).max(initial=0))


def exponent_of(a: Array, axis: int | None = None) -> Exponent:
    """Of the power of two that brings the largest element near 1, or 0 where it is near enough."""
    exponent = np.frexp(np.minimum(abs(a).max(axis, initial=0), FP64.max))[1]
    return exponent * (abs(exponent) > _ORDINARY)


def shifted(a: Numbers, exponent: Exponent) -> Numbers:
    """Times 2^exponent, which itself may be out of range."""
    if not np.count_nonzero(exponent):
        return a
    if np.iscomplexobj(a):
        return np.stack([np.ldexp(a.real, exponent), np.ldexp(a.imag, exponent)], -1).view(complex)[..., 0]
    return np.ldexp(a, exponent)


def scaled(a: Array, axis: int | None = None) -> tuple[Array, Exponent]:
    exponent = exponent_of(a, axis)
    return shifted(a, -exponent), exponent


def lengths(a: Array) -> Array:
    """The 2-norm of each column."""
    a, exponent = scaled(a, 0)
    return np.asarray(shifted(np.sqrt(np.einsum("ij,ij->j", a.conj(), a).real), exponent))


def norm(a: Array) -> float:
    """About the 2-norm of a scaled matrix: Frobenius's if it is small, else by the power method."""
    columns = lengths(a)
    if min(a.shape) <= 16 or not columns.any():
        return float(np.hypot.reduce(columns, initial=0))
    x, other = a[:, [columns.argmax()]], adjoint(a)
    for matrix in (other, a, other):
        x = times(matrix, x / lengths(x))
    return float(lengths(x)[0])


def noise(*shape: int) -> Array:
    """Always the same, so that a verdict repeats."""
    return np.random.default_rng(0).uniform(-1, 1, shape)


def one_norm(apply: Callable[[Array], Array], apply_adjoint: Callable[[Array], Array], order: int) -> float:
    """Of a matrix known by what it does: exact if it is small, else by a step of Hager's method."""
    if order <= SMALL:
        columns = np.eye(order)
    else:
        gains = abs(apply_adjoint(np.sign(apply(1 + noise(order, 1) / 2))))
        if not np.isfinite(gains).all():
            return np.inf
        columns = 1.0 * (np.arange(order) == gains.argmax())[:, None]
    found = float(abs(apply(columns)).sum(axis=0).max())
    return found if np.isfinite(found) else np.inf


def solve(a: Array, b: Array) -> Array:
    """By substitution as far as `a` is block triangular. The solution is not finite if `a` is singular."""
    for half in (len(a) // 2, len(a) // 2 + 1) if len(a) > SMALL else ():
        top, bottom = slice(half), slice(half, None)
        for first, second in ((top, bottom), (bottom, top)):
            if not (a[first, second][0].any() or a[first, second].any()):
                x = np.empty(b.shape, np.result_type(a, b))
                x[first] = solve(a[first, first], b[first])
                x[second] = solve(a[second, second], b[second] - times(a[second, first], x[first]))
                return x
    if not a[0, 1:].any():  # pivoting would spoil a lower triangle, so it is turned into an upper one
        return _solve_whole(a[::-1, ::-1], b[::-1])[::-1]
    return _solve_whole(a, b)


def _solve_whole(a: Array, b: Array) -> Array:
    with suppress(np.linalg.LinAlgError):
        x = np.linalg.solve(a, b)
        allowed = 4 * len(a) * FP64.eps * abs(a).sum(axis=1).max() * abs(x).max(axis=0)
        if (abs(times(a, x) - b) <= allowed).all() and np.isfinite(allowed).all():
            return x
    return _eliminate(a, b)


def _eliminate(a: Array, b: Array) -> Array:
    """Gaussian elimination with no library's help."""
    order, rows = len(a), np.hstack([a, b])
    for k in range(order):
        pivot = k + int(abs(rows[k:, k]).argmax())
        rows[[k, pivot]] = rows[[pivot, k]]
        if rows[k, k] == 0:
            return np.full(b.shape, np.inf)
        rows[k + 1 :, k:] -= rows[k + 1 :, [k]] / rows[k, k] * rows[k, k:]
    x = rows[:, order:]
    for k in reversed(range(order)):
        x[k] /= rows[k, k]
        x[:k] -= rows[:k, [k]] * x[k]
    return x
