"""Values that carry what their rounding error depends on, so that a formula is written once."""

from dataclasses import dataclass, replace

import numpy as np

from blastrace.operands.elements import Array

_FP64 = np.finfo(np.float64)


@dataclass(frozen=True)
class Bounded:
    """A scalar or a batch of matrices. Computed with roundoff u, it errs by at most u * length * magnitude."""

    value: Array
    magnitude: Array  # the same formula on absolute values
    length: int = 0  # the most roundings that any term goes through

    @classmethod
    def of(cls, value: Array | complex, length: int = 0) -> "Bounded":
        return cls(np.asarray(value), np.abs(value), length)

    def __add__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value + other.value, self.magnitude + other.magnitude, max(self.length, other.length) + 1)

    def __sub__(self, other: "Bounded") -> "Bounded":
        return self + replace(other, value=-other.value)

    def __mul__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value * other.value, self.magnitude * other.magnitude, self.length + other.length + 1)

    def __matmul__(self, other: "Bounded") -> "Bounded":
        length = self.length + other.length + self.value.shape[-1]
        return Bounded(_product(self, other), self.magnitude @ other.magnitude, length)

    def __getitem__(self, key: object) -> "Bounded":
        return Bounded(self.value[key], self.magnitude[key], self.length)  # type: ignore[call-overload]

    def conj(self) -> "Bounded":
        return replace(self, value=self.value.conj())

    @property
    def T(self) -> "Bounded":
        return replace(self, value=self.value.mT, magnitude=self.magnitude.mT)

    @property
    def H(self) -> "Bounded":
        return self.T.conj()

    def op(self, flag: str) -> "Bounded":
        return self if flag == "N" else self.T if flag == "T" else self.H

    def dense(self) -> Array:
        return self.value


def _product(a: Bounded, b: Bounded) -> Array:
    """NumPy's BLAS may be the very library under test, so its product is checked on a vector, without BLAS."""

    def times(matrices: Array, vectors: Array) -> Array:
        applied: Array = np.einsum("...ij,...j->...i", matrices, vectors)
        return applied

    product: Array = np.matmul(a.value, b.value)
    weights = np.linspace(1, 2, product.shape[-1])
    gap = abs(times(product, weights) - times(a.value, times(b.value, weights)))
    roundings = 4 * (sum(b.value.shape[-2:]) + 2)
    allowed = roundings * (_FP64.eps * times(a.magnitude, times(b.magnitude, weights)) + _FP64.tiny)
    if not ((gap <= allowed) | ~np.isfinite(allowed)).all():
        product = np.einsum("...ij,...jk->...ik", a.value, b.value)
    return product


@dataclass(frozen=True, kw_only=True)
class Band(Bounded):
    """Band matrices as lists of elements, since in full they may not fit in memory. They only multiply vectors."""

    shape: tuple[int, int]
    rows: Array
    cols: Array

    def __matmul__(self, other: Bounded) -> Bounded:
        terms = int(np.bincount(self.rows, minlength=1).max())
        return Bounded(
            self._times(self.value, other.value), self._times(self.magnitude, other.magnitude), terms + other.length
        )

    def _times(self, entries: Array, vectors: Array) -> Array:
        products = entries * vectors[:, self.cols, 0]
        sums = np.zeros((len(products), self.shape[0]), products.dtype)
        np.add.at(sums.T, self.rows, products.T)
        return sums[..., None]

    @property
    def T(self) -> "Band":
        return replace(self, shape=self.shape[::-1], rows=self.cols, cols=self.rows)

    def dense(self) -> Array:
        matrices = np.zeros((len(self.value), *self.shape), self.value.dtype)
        matrices[:, self.rows, self.cols] = self.value
        return matrices
