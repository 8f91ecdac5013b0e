"""An operand in a formula: the whole matrices that its stored elements stand for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blastrace.operands.elements import Array, column_starts, in_use
from blastrace.routines import Call, Layout
from blastrace.routines.types import is_complex
from blastrace.verify.bounded import Bounded
from blastrace.verify.expressions import Block, Expression, Places


def widened(call: Call, name: str, elements: Array) -> Array:
    return elements.astype(np.complex128 if is_complex(call.precision.of[name]) else np.float64)


def is_plain(layout: Layout) -> bool:
    """Whether the stored elements are the whole matrix, just as it is."""
    return layout.empty or (layout.full and layout.structure == "general")


@dataclass
class Stored(Expression):
    """A vector is one column. Elements are widened to fp64 only as they are fetched."""

    name: str
    layout: Layout
    elements: Array  # a row for each member
    is_band: bool = False
    is_output: bool = False  # as the call left it, so that the imaginary parts of a Hermitian diagonal count
    transposed: bool = False
    changes: tuple[Callable[[Array], Array], ...] = ()  # made in turn to the values that are fetched
    # What a faulty library may do.
    conjugates: bool = True
    other_triangle: float | None = None  # what it finds there, if it takes that one for the stored one

    def __post_init__(self) -> None:
        rows, cols = self.layout.rows, self.layout.cols
        self.shape = (len(self.elements), cols, rows) if self.transposed else (len(self.elements), rows, cols)

    @classmethod
    def of(cls, call: Call, name: str, elements: Array, *, is_output: bool = False) -> "Stored":
        operand, layout = call.routine.operands[name], call.layout(name)
        if layout.structure == "givens":
            elements, layout = in_use(call, name, elements), layout._replace(structure="general")
        if not operand.is_matrix:
            layout = layout._replace(cols=1)
        return cls(name, layout, elements, operand.storage == "band", is_output)

    def mapped(self, change: Callable[[Array], Array]) -> "Stored":
        return replace(self, changes=(*self.changes, change))

    def source(self) -> tuple[str, bool] | None:
        return None if self.is_output else (self.name, self.transposed)

    def conj(self) -> "Stored":
        return self.mapped(np.conj) if self.conjugates and np.iscomplexobj(self.elements) else self

    @property
    def T(self) -> "Stored":
        return replace(self, transposed=not self.transposed)

    @property
    def H(self) -> "Stored":
        return self.T.conj()

    def op(self, flag: str) -> "Stored":
        return self if flag == "N" else self.T if flag == "T" else self.H

    @property
    def band(self) -> range | None:
        if not self.is_band:
            return None
        layout = self.layout.transposed() if self.transposed else self.layout
        below, above = (max(layout.below, layout.above),) * 2 if self._is_mirrored else (layout.below, layout.above)
        return range(-below, above + 1)

    def block(self, block: Block) -> Bounded:
        return Bounded.of(self.values(block))

    def values(self, block: Block) -> Array:
        block = self.narrowed(block)
        if not is_plain(self.layout):
            return self.at(self._grid(block)).mT
        matrices = self.elements.reshape(len(self.elements), self.layout.cols, self.layout.rows)
        return self._changed(self._widened((matrices if self.transposed else matrices.mT)[block]))

    def holds(self, block: Block) -> Array | None:
        """Which elements of the block are stored; None if all are."""
        if self.layout.full:
            return None
        _, rows, cols = self._grid(block)
        return ~self._outside(rows, cols).mT

    def at(self, places: Places) -> Array:
        members, rows, cols = self.clipped(places)
        if self.transposed:
            rows, cols = cols, rows
        if is_plain(self.layout):
            return self._changed(self._widened(self.elements[members, cols * self.layout.rows + rows]))
        outside = beyond = self._outside(rows, cols)
        if self._is_mirrored:
            rows, cols = np.where(beyond, cols, rows), np.where(beyond, rows, cols)
            outside = self._outside(rows, cols)
        values = self._widened(self.elements[members, np.where(outside, 0, self._column_starts[cols] + rows)])
        if self.layout.structure == "hermitian":
            if self.conjugates:
                np.conj(values, out=values, where=beyond)
            if not self.is_output:
                np.copyto(values.imag, 0, where=rows == cols)
        if self.layout.unit_diagonal:
            np.copyto(values, 1, where=rows == cols)
        if self.other_triangle is not None:
            np.copyto(values, self.other_triangle, where=rows != cols)
            outside = outside if self._is_mirrored else self._outside(cols, rows)
        np.copyto(values, 0, where=outside)
        return self._changed(values)

    @property
    def _is_mirrored(self) -> bool:
        return self.layout.structure in ("symmetric", "hermitian")

    @cached_property
    def _column_starts(self) -> Array:
        return column_starts(self.layout)

    def _grid(self, block: Block) -> Places:
        """By member, column and row, as the elements lie."""
        members, rows, cols = (np.arange(*part.indices(size)) for part, size in zip(block, self.shape, strict=True))
        return Places(members[:, None, None], rows[None, None, :], cols[None, :, None])

    def _outside(self, rows: Array, cols: Array) -> Array:
        outside: Array = (rows > cols + self.layout.below) | (rows < cols - self.layout.above)
        return outside

    def _widened(self, elements: Array) -> Array:
        return elements.astype(np.complex128 if elements.dtype.kind == "c" else np.float64, copy=False)

    def _changed(self, values: Array) -> Array:
        for change in self.changes:
            values = change(values)
        return values
