"""Formulas that are worked out only where they are asked: a block at a time, or term by term for a few elements."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.bounded import Bounded, product

BLOCK_ELEMENTS = 2**22
MOST_TERMS = 2**22  # of a sum that is ever taken apart


class Block(NamedTuple):
    members: slice = slice(None)
    rows: slice = slice(None)
    cols: slice = slice(None)


class Places(NamedTuple):
    """The indices of some elements. The three arrays broadcast together."""

    members: Array
    rows: Array
    cols: Array

    def picked(self, key: Array) -> "Places":
        return Places(*(indices[key] for indices in self))


class Sum(NamedTuple):
    """A share of some elements' values: `scale` times the sum of a row of `terms`, or times that sum's root."""

    scale: Array
    terms: Array  # real, unless there is only one in a row
    is_root: bool = False

    @property
    def is_long(self) -> bool:
        return bool(self.terms.shape[1] > 1)

    @property
    def value(self) -> Array:
        return self.finished(self.terms.sum(axis=1, keepdims=True))[:, 0]

    @property
    def slope(self) -> Array:
        """At most this much of an error in the total reaches the value."""
        return np.nan_to_num(abs(self.value) / self.terms.sum(axis=1)) if self.is_root else abs(self.scale)

    def finished(self, totals: Array) -> Array:
        """What it would be with each column of these totals."""
        values: Array = self.scale[:, None] * (np.sqrt(abs(totals)) if self.is_root else totals)
        return values


class Expression:
    """A batch of matrices. An axis of length 1 stretches to any length."""

    shape: tuple[int, int, int]

    def block(self, block: Block) -> Bounded:
        raise NotImplementedError

    def at(self, places: Places) -> Array:
        return np.asarray(sum(each.value for each in self.sums(places)))

    def sums(self, places: Places) -> list[Sum]:
        """They add up to its elements at these places, which are given as lists."""
        values = self.at(places)
        return [Sum(np.ones(len(values)), values[:, None])]

    def products(self) -> Iterator["Product"]:
        return iter(())

    def source(self) -> tuple[str, bool] | None:
        """The input of which it is a view or a multiple, and whether that is transposed."""
        return None

    def known(self) -> "Known":
        """Worked out whole."""
        return Known(self.block(Block()))

    @property
    def value(self) -> Array:
        return self.block(Block()).value

    def __add__(self, other: "Expression") -> "Expression":
        return _Plus(self, other)

    def __sub__(self, other: "Expression") -> "Expression":
        return _Plus(self, _Negative(other))

    def __mul__(self, other: "Expression") -> "Expression":
        return _Times(self, other)

    def __matmul__(self, other: "Expression") -> "Product":
        return Product(self, other)

    def narrowed(self, block: Block) -> Block:
        return Block(*(part if length != 1 else slice(None) for part, length in zip(block, self.shape, strict=True)))

    def clipped(self, places: Places) -> Places:
        return Places(*(each if length != 1 else 0 * each for each, length in zip(places, self.shape, strict=True)))

    @property
    def band(self) -> range | None:
        """The diagonals outside which it is zero, if it is stored as a band."""
        return None


class Known(Expression):
    """Values that are at hand."""

    def __init__(self, bounded: Bounded) -> None:
        self._bounded, self.shape = bounded, bounded.value.shape

    @classmethod
    def of(cls, value: Array | complex, length: int = 0) -> "Known":
        return cls(Bounded.of(np.array(value, ndmin=3), length))

    def block(self, block: Block) -> Bounded:
        key = self.narrowed(block)
        return Bounded(self._bounded.value[key], self._bounded.magnitude[key], self._bounded.length)

    def at(self, places: Places) -> Array:
        return self._bounded.value[self.clipped(places)]

    def __getitem__(self, key: tuple[slice, ...]) -> "Known":
        return Known(self.block(Block(*key)))

    def conj(self) -> "Known":
        return Known(self._bounded._replace(value=self._bounded.value.conj()))

    @property
    def T(self) -> "Known":
        return Known(self._bounded._replace(value=self._bounded.value.mT, magnitude=self._bounded.magnitude.mT))


@dataclass
class _Single(Expression):
    inner: Expression

    def __post_init__(self) -> None:
        self.shape = self.inner.shape

    def products(self) -> Iterator["Product"]:
        return self.inner.products()


class _Negative(_Single):
    def block(self, block: Block) -> Bounded:
        bounded = self.inner.block(block)
        return bounded._replace(value=-bounded.value)

    def sums(self, places: Places) -> list[Sum]:
        return [each._replace(scale=-each.scale) for each in self.inner.sums(places)]


class RealDiagonal(_Single):
    """Of square matrices, less the imaginary parts of their diagonal."""

    def block(self, block: Block) -> Bounded:
        bounded, indices = self.inner.block(block), np.arange(self.shape[1])
        on_diagonal = indices[block.rows, None] == indices[block.cols]
        return bounded._replace(value=np.where(on_diagonal, bounded.value.real, bounded.value))

    def sums(self, places: Places) -> list[Sum]:
        sums = [
            each if each.is_long else Sum(each.value, np.ones((len(each.scale), 1))) for each in self.inner.sums(places)
        ]
        return [each._replace(scale=np.where(places.rows == places.cols, each.scale.real, each.scale)) for each in sums]


@dataclass
class Activated(_Single):
    """Through a function whose slope is never much above 1, so that it does not magnify an error."""

    function: Callable[[Array], Array]

    def block(self, block: Block) -> Bounded:
        bounded = self.inner.block(block)
        return Bounded(self.function(bounded.value), bounded.magnitude, bounded.length + 1)

    def sums(self, places: Places) -> list[Sum]:
        sums = self.inner.sums(places)
        before = np.asarray(sum(each.value for each in sums))
        return [*sums, Sum(np.ones(len(before)), (self.function(before) - before)[:, None])]


@dataclass
class _Pair(Expression):
    left: Expression
    right: Expression

    def __post_init__(self) -> None:
        members, rows, cols = (b if a == 1 else a for a, b in zip(self.left.shape, self.right.shape, strict=True))
        self.shape = members, rows, cols

    def products(self) -> Iterator["Product"]:
        yield from self.left.products()
        yield from self.right.products()


class _Plus(_Pair):
    def block(self, block: Block) -> Bounded:
        left, right = self.left.block(block), self.right.block(block)
        if any(self.left.products()) and any(self.right.products()):  # their terms may take turns in one sum
            return left.plus(right)._replace(length=left.length + right.length)
        return left.plus(right)

    def sums(self, places: Places) -> list[Sum]:
        return self.left.sums(places) + self.right.sums(places)


class _Times(_Pair):
    """Element by element."""

    def block(self, block: Block) -> Bounded:
        return self.left.block(block).times(self.right.block(block))

    def at(self, places: Places) -> Array:
        return np.asarray(self.left.at(places) * self.right.at(places))

    def source(self) -> tuple[str, bool] | None:
        return self.right.source()

    def sums(self, places: Places) -> list[Sum]:
        factor = self.left.at(places)
        return [each._replace(scale=factor * each.scale) for each in self.right.sums(places)]


@dataclass
class Product(Expression):
    left: Expression
    right: Expression

    def __post_init__(self) -> None:
        self.shape = max(self.left.shape[0], self.right.shape[0]), self.left.shape[1], self.right.shape[2]
        self.term_count = len(self.left.band) if self.left.band else self.left.shape[2]

    def products(self) -> Iterator["Product"]:
        yield self

    def summed_axes(self) -> list[tuple[str, int]]:
        """The inputs among its factors, each with the axis along which its terms lie: 0 for rows, 1 for columns."""
        sources = ((self.left.source(), 1), (self.right.source(), 0))
        return [(source[0], 1 - axis if source[1] else axis) for source, axis in sources if source]

    def block(self, block: Block) -> Bounded:
        block = self.narrowed(block)
        members, rows, cols = (range(length)[part] for part, length in zip(block, self.shape, strict=True))
        step = max(BLOCK_ELEMENTS // (len(members) * max(len(rows), len(cols))), 1)
        total = None
        for start in range(0, self.term_count, step):
            inner = slice(start, min(start + step, self.term_count))
            if self.left.band:
                terms = np.multiply(*self._factors(Places(*np.ix_(members, rows, cols)), inner))
                part = Bounded(terms.sum(axis=-1), abs(terms).sum(axis=-1), terms.shape[-1])
            else:
                left, right = self.left.block(block._replace(cols=inner)), self.right.block(block._replace(rows=inner))
                part = product(left, right)
                if self.term_count > MOST_TERMS:  # zeros add exactly, which elsewhere the terms themselves show
                    counts = np.count_nonzero(left.magnitude, axis=2), np.count_nonzero(right.magnitude, axis=1)
                    part = part._replace(length=min(int(each.max()) for each in counts))
            total = total.plus(part)._replace(length=total.length + part.length) if total else part
        return total or Bounded.of(np.zeros((1, 1, 1)))

    def sums(self, places: Places) -> list[Sum]:
        """A library may add up each of a complex product's four real ones apart."""
        left, right = self._factors(places, slice(None))
        ones = np.ones(len(left))
        return [Sum(ones * unit * other_unit, a * b) for unit, a in _parts(left) for other_unit, b in _parts(right)]

    def _factors(self, places: Places, terms: slice) -> tuple[Array, Array]:
        """With a last axis for these terms."""
        members, rows, cols = (indices[..., None] for indices in places)
        inner = np.arange(*terms.indices(self.term_count))
        if not self.left.band:
            return self.left.at(Places(members, rows, inner)), self.right.at(Places(members, inner, cols))
        inner = rows + self.left.band.start + inner
        inside = (inner >= 0) & (inner < self.left.shape[2])
        inner = np.where(inside, inner, 0)
        left, right = self.left.at(Places(members, rows, inner)), self.right.at(Places(members, inner, cols))
        return np.where(inside, left, 0), np.where(inside, right, 0)


class Root(_Pair):
    """`left` times the square root of `right`, which is one real product."""

    def block(self, block: Block) -> Bounded:
        squares = self.right.block(block)
        return Bounded.of(self.left.block(block).value * np.sqrt(squares.value), squares.length)

    def sums(self, places: Places) -> list[Sum]:
        return [Sum(self.left.at(places), each.terms, is_root=True) for each in self.right.sums(places)]


def _parts(values: Array) -> list[tuple[complex, Array]]:
    return [(1, values.real), (1j, values.imag)] if np.iscomplexobj(values) else [(1, values)]


def blocks_of(shape: tuple[int, int, int]) -> Iterator[Block]:
    """They are nearly square, so that a product's factors are fetched few times."""
    members, rows, cols = shape
    if 0 in shape:
        return
    height = _even_step(rows, max(int(BLOCK_ELEMENTS**0.5), BLOCK_ELEMENTS // cols))
    width = _even_step(cols, BLOCK_ELEMENTS // height)
    depth = BLOCK_ELEMENTS // (height * width)
    for member in range(0, members, depth):
        for row in range(0, rows, height):
            for col in range(0, cols, width):
                yield Block(slice(member, member + depth), slice(row, row + height), slice(col, col + width))


def _even_step(length: int, most: int) -> int:
    pieces = -(-length // most)
    return -(-length // pieces)
