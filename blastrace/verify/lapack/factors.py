"""A matrix as the product of the factors that LAPACK stores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.lapack.algebra import adjoint, largest, one_norm, scaled, solve, times


@dataclass
class Factors:
    """A[rows][:, cols] is 2^exponent times the product of `parts`. The methods work on that product."""

    parts: list[Array]
    exponents: list[int]  # that were taken out of each part
    rows: Array | slice
    cols: Array | slice

    @classmethod
    def of(cls, *parts: Array, rows: Array | slice = slice(None), cols: Array | slice = slice(None)) -> "Factors":
        pairs = [scaled(part) for part in parts]
        return cls([part for part, _ in pairs], [int(exponent) for _, exponent in pairs], rows, cols)

    @property
    def exponent(self) -> int:
        return sum(self.exponents)

    def op(self, trans: str) -> "Factors":
        if trans == "N":
            return self
        parts = [part.T if trans == "T" else adjoint(part) for part in self.parts[::-1]]
        return Factors(parts, self.exponents[::-1], self.cols, self.rows)

    @cached_property
    def absolute(self) -> "Factors":
        return replace(self, parts=[abs(part) for part in self.parts])

    @cached_property
    def product(self) -> Array:
        return reduce(times, self.parts)

    @cached_property
    def sizes(self) -> list[float]:
        """Each part's largest element."""
        return [float(part.max(initial=0)) for part in self.absolute.parts]

    def times(self, x: Array) -> Array:
        return reduce(lambda x, part: times(part, x), self.parts[::-1], x)

    def solve(self, b: Array) -> Array:
        return reduce(lambda b, part: solve(part, b), self.parts, b)

    @cached_property
    def inverse_norm(self) -> float:
        return one_norm(self.solve, lambda b: self.op("C").solve(b), len(self.parts[0]))

    def condition(self) -> float:
        """In the 1-norm."""
        if math.isinf(self.inverse_norm):
            return math.inf
        return self.inverse_norm * one_norm(self.times, lambda x: self.op("C").times(x), len(self.parts[0]))


def are_lu_pivots(pivots: Array, rows: int) -> bool:
    return bool(((pivots > np.arange(len(pivots))) & (pivots <= rows)).all())


def lu(stored: Array, pivots: Array) -> Factors:
    """The pivots must lie within the matrix."""
    fewer, order = min(stored.shape), list(range(len(stored)))
    for row, pivot in enumerate(pivots.tolist()):
        order[row], order[pivot - 1] = order[pivot - 1], order[row]
    lower, upper = np.triu(stored[:, :fewer].T).T, np.tril(stored[:fewer].T).T  # as they lie, by column
    np.fill_diagonal(lower, 1)
    return Factors.of(lower, upper, rows=np.array(order))


def cholesky(triangle: Array, uplo: str) -> Factors:
    lower = triangle if uplo == "L" else adjoint(triangle)
    return Factors.of(lower, adjoint(lower))


def ldl(triangle: Array, pivots: Array, uplo: str, *, hermitian: bool) -> Factors | None:
    """Bunch and Kaufman's, where a pair of negative pivots marks a block of two in D. None if they are not valid."""
    n = len(triangle)
    order = np.arange(n)
    if uplo == "U":  # the same form, read from the other end
        triangle, order, pivots = triangle[::-1, ::-1], order[::-1], np.sign(pivots[::-1]) * (n + 1 - abs(pivots[::-1]))
    lower, steps = triangle.copy(), pivots.tolist()
    blocks = np.diag(triangle.diagonal().real if hermitian else triangle.diagonal()).astype(triangle.dtype)
    k = 0
    while k < n:
        last, other = k + (steps[k] < 0), abs(steps[k]) - 1
        if not last <= other < n or steps[last] != steps[k]:
            return None
        if other != last:
            lower[[last, other], :k], order[[last, other]] = lower[[other, last], :k], order[[other, last]]
        if last > k:
            blocks[last, k], lower[last, k] = lower[last, k], 0
            blocks[k, last] = blocks[last, k].conj() if hermitian else blocks[last, k]
        k = last + 1
    np.fill_diagonal(lower, 1)
    return Factors.of(lower, blocks, adjoint(lower) if hermitian else lower.T, rows=order, cols=order)


def largest_multiplier(multipliers: Array) -> float:
    """Partial pivoting keeps this at most 1. LAPACK compares complex pivots by |re| + |im|, which costs sqrt(2)."""
    return largest(multipliers) / (math.sqrt(2) if np.iscomplexobj(multipliers) else 1)
