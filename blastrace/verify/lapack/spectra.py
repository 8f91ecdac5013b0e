"""Where a matrix's eigenvalues and singular values really lie."""

import math
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import FP64, adjoint, largest, lengths, noise, norm, scaled, times
from blastrace.verify.lapack.exam import ORTHOGONAL, SPARE_ORDER, Unjudged

_MOST_COLUMNS = 1500  # whose inner products are all formed
_HALVINGS = 14  # of the range of a distance's logarithm, which leaves it known to a percent or so
_NEGLIGIBLE = 1e-150  # beside a scaled matrix


class Tridiagonal:
    """A real symmetric matrix, scaled by 2^-exponent."""

    def __init__(self, diagonal: Array, beside: Array) -> None:
        both, self.exponent = scaled(np.concatenate([diagonal, beside]))
        self._diagonal, self._beside = both[: len(diagonal)], both[len(diagonal) :]
        self.norm = largest(self._diagonal) + 2 * largest(self._beside)

    def times(self, x: Array) -> Array:
        product = self._diagonal[:, None] * x
        product[1:] += self._beside[:, None] * x[:-1]
        product[:-1] += self._beside[:, None] * x[1:]
        return product

    def count_below(self, shifts: Array) -> Array:
        """Of eigenvalues, by Sturm's sequence. A zero pivot makes the next one infinite, which does no harm."""
        if not self._beside.any():
            return np.searchsorted(np.sort(self._diagonal), shifts)
        counts, pivots = np.zeros(shifts.shape, int), np.ones(shifts.shape)
        for diagonal, square in zip(self._diagonal.tolist(), [0, *(self._beside**2 + FP64.tiny)], strict=True):
            pivots = diagonal - shifts - square / pivots
            counts += np.signbit(pivots)
        return counts


class Hermitian:
    """The same for a dense matrix."""

    def __init__(self, a: Array) -> None:
        self._a, self.exponent = scaled(a)
        self.norm = norm(self._a)

    def times(self, x: Array) -> Array:
        return times(self._a, x)

    def count_below(self, shifts: Array) -> Array:
        return self._similar.count_below(np.ldexp(shifts, -self._similar.exponent))

    @cached_property
    def _similar(self) -> Tridiagonal:
        with suppress(np.linalg.LinAlgError):
            w, z = np.linalg.eigh(self._a)
            if _is_certain(self.times(z) - z * w, self.norm, z):
                return Tridiagonal(w, np.zeros(len(w) - 1))
        return _reflected(self._a)


def _reflected(a: Array) -> Tridiagonal:
    """Householder's reduction, with no library's help."""
    diagonal, beside = [a[0, 0].real], []
    while len(a) > 1:
        v, a = scaled(a[1:, :1].copy())[0], a[1:]
        beside.append(lengths(a[:, :1])[0])
        a = a[:, 1:]
        if v.any():
            v[0] += np.exp(1j * np.angle(v[0])) * lengths(v) if np.iscomplexobj(v) else np.copysign(lengths(v), v[0])
            v /= lengths(v)
            p = 2 * times(a, v)
            p -= v * times(adjoint(v), p)
            a = a - v * adjoint(p) - p * adjoint(v)
        diagonal.append(a[0, 0].real)
    return Tridiagonal(np.array(diagonal), np.array(beside))


def distances(matrix: Tridiagonal | Hermitian, values: Array, indices: Array, least: float) -> Array:
    """From each value to the eigenvalue that has its index, in ascending order. 0 stands for less than `least`."""
    values = np.clip(values, -1 / _NEGLIGIBLE, 1 / _NEGLIGIBLE)

    def is_within(radii: Array) -> Array:
        below, above = matrix.count_below(np.stack([values - radii, values + radii]))
        return np.asarray((below <= indices) & (indices < above))

    low = np.full(len(values), max(least, _NEGLIGIBLE))
    is_near, high = is_within(low), low + abs(values) + 4 * matrix.norm
    for _ in range(0 if is_near.all() else _HALVINGS):
        middle = np.sqrt(low) * np.sqrt(high)
        within = is_within(middle)
        low, high = np.where(within, low, middle), np.where(within, middle, high)
    return np.where(is_near, 0, low)


class SVD(NamedTuple):
    u: Array
    s: Array
    v: Array


def svd(a: Array) -> SVD:
    """Of a scaled matrix. It is NumPy's, once its residuals have proved it."""
    for is_turned in (False, True):
        with suppress(np.linalg.LinAlgError):
            u, s, vt = np.linalg.svd(adjoint(a) if is_turned else a, full_matrices=False)
            u, v = (adjoint(vt), u) if is_turned else (u, adjoint(vt))
            is_sorted = (np.diff(s, append=0) <= 0).all()
            if is_sorted and _is_certain(times(u * s, adjoint(v)) - a, norm(a), u, v):
                return SVD(u, s, v)
    raise Unjudged("the judge needs an SVD, and that of its own NumPy is wrong")


def departure(z: Array) -> Array:
    """Of the columns from being orthonormal: |Z^H Z - I|, or where that costs too much, its action on two vectors."""
    count = z.shape[1]
    if count <= _MOST_COLUMNS:
        return np.asarray(abs(times(adjoint(z), z) - np.eye(count)))
    x = np.sign(noise(count, 2))
    return np.asarray(abs(times(adjoint(z), times(z, x)) - x).max(axis=1))


def _is_certain(residual: Array, scale: float, *bases: Array) -> bool:
    """Held to half the limit, so that our error and a right library's do not add up to more than it."""
    allowed = ORTHOGONAL / 2 * (max(residual.shape) + SPARE_ORDER) * FP64.eps
    errors = [largest(lengths(residual)) / (scale or math.ulp(0)), *(largest(departure(basis)) for basis in bases)]
    return all(error <= allowed for error in errors)
