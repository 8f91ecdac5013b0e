"""Values that carry what their rounding error depends on."""

from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array

_FP64 = np.finfo(np.float64)
_LARGE_SIDE, _LONGEST_QUICK_SUM = 512, 2**13  # such a sum in fp32 is right to 0.05%


class Bounded(NamedTuple):
    """A batch of matrices. Computed with roundoff u, it errs by at most u * length * magnitude."""

    value: Array
    magnitude: Array  # the same formula on absolute values
    length: int = 0  # the most roundings that any term goes through

    @classmethod
    def of(cls, value: Array | complex, length: int = 0) -> "Bounded":
        return cls(np.asarray(value), np.abs(value), length)

    def plus(self, other: "Bounded") -> "Bounded":
        length = max(self.length, other.length) + 1
        if other.is_constant(0):
            return self._replace(length=length)
        return Bounded(self.value + other.value, self.magnitude + other.magnitude, length)

    def times(self, other: "Bounded") -> "Bounded":
        length = self.length + other.length + 1
        if self.is_constant(1):
            return other._replace(length=length)
        return Bounded(self.value * other.value, self.magnitude * other.magnitude, length)

    def is_constant(self, number: int) -> bool:
        return self.value.size == 1 and self.value.item() == self.magnitude.item() == number


def product(a: Bounded, b: Bounded) -> Bounded:
    """Of matrices. It lies by column, as operands do."""
    magnitude = _quick_magnitude(a.magnitude, b.magnitude)
    if magnitude is None:
        magnitude = np.matmul(b.magnitude.mT, a.magnitude.mT).mT
    return Bounded(checked_product(a.value, b.value, magnitude), magnitude, a.length + b.length + a.value.shape[-1])


def _quick_magnitude(a: Array, b: Array) -> Array | None:
    """A magnitude needs few digits, so a large one is worked out in fp32. None unless that is fast and right."""
    if min(*a.shape[-2:], b.shape[-1]) < _LARGE_SIDE or a.shape[-1] > _LONGEST_QUICK_SUM:
        return None
    narrow_a, narrow_b = a.astype(np.float32), b.astype(np.float32)
    quick: Array = np.matmul(narrow_b.mT, narrow_a.mT).mT
    # Within this range, what the factors or their products lose to underflow cannot count.
    if not (quick.min() > 2.0**-40 and max(narrow_a.max(), narrow_b.max()) < 2.0**40):
        return None
    magnitude = quick.astype(np.float64)
    sums = np.einsum("...ij,...j->...i", a, b.sum(axis=-1))
    return magnitude if np.allclose(magnitude.sum(axis=-1), sums, rtol=1e-5, atol=0) else None


def checked_product(a: Array, b: Array, magnitude: Array | None = None) -> Array:
    """NumPy's BLAS may be the very library under test, so its product is checked on a vector, without BLAS."""

    def times(matrices: Array, vectors: Array) -> Array:
        applied: Array = np.einsum("...ij,...j->...i", matrices, vectors)
        return applied

    if b.shape[-1] > 1:
        value: Array = np.matmul(b.mT, a.mT).mT
        weights = np.linspace(1, 2, b.shape[-1])
        gap = abs(times(value, weights) - times(a, times(b, weights)))
        terms = times(abs(a), times(abs(b), weights)) if magnitude is None else times(magnitude, weights)
        allowed = 4 * (sum(b.shape[-2:]) + 2) * (_FP64.eps * terms + _FP64.tiny)
        if ((gap <= allowed) | ~np.isfinite(allowed)).all():
            return value
    return np.asarray(np.einsum("...ij,...jk->...ik", a, b))
