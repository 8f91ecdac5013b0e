"""The vocabulary in which operands are described. It is plain data, so that C can be generated from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from blastrace.routines.layout import Layout, Structure, dense
from blastrace.routines.sizes import Choice, Size, size_of

Storage = Literal["cells", "vector", "dense", "band", "packed"]


@dataclass(frozen=True)
class Operand:
    """An array argument: its shape as stored, and what the routine does with it.

    A structured matrix stores the triangle that `uplo` names, and a triangular one obeys any `diag`.
    """

    storage: Storage
    rows: Size
    cols: Size = 1
    structure: Structure = "general"
    diagonals: tuple[Size, ...] = ()  # that it stores: (below, above), or one count for the stored triangle
    headroom: Size = 0  # unused rows above a band
    transposed_by: str | None = None  # the flag that says how the routine takes this matrix
    forward_only: bool = False  # a vector that counts as empty unless its increment is positive
    reads: bool = True
    writes: bool = False
    factor: str | None = None  # the scalar that, when zero, keeps this operand from being read
    may_be: tuple[str, ...] = ()  # inputs that this output may overwrite in place
    step: str | None = None  # the name of its increment or leading dimension
    returned: bool = False  # the routine's value, and not one of its parameters
    type: str | None = None  # its own, whatever the routine's precision
    is_real: bool = False  # also in a complex routine
    after: "Operand | None" = None  # what it holds once the routine has run, where that has another shape
    room: "Operand | None" = None  # what the routine may scribble on, where that is more than either
    counted_by: str | None = None  # the output that says how many of its numbers or columns were found

    @property
    def is_matrix(self) -> bool:
        return self.storage not in ("cells", "vector")

    @property
    def has_uplo(self) -> bool:
        return self.structure in ("symmetric", "hermitian", "triangular")

    @property
    def areas(self) -> tuple["Operand", ...]:
        """The shapes that its array must have room for."""
        return (self, *filter(None, (self.after, self.room)))

    def stepped(self, step: str) -> "Operand":
        return replace(self, step=step, after=self.after and self.after.stepped(step))

    def real(self) -> "Operand":
        return replace(self, is_real=True)

    def as_result(self) -> "Operand":
        return replace(self, returned=True)

    def spent(self) -> "Operand":
        """The routine leaves nothing in it that we keep or judge."""
        return self.becoming(cells(0))

    def within(self, room: "Operand") -> "Operand":
        return replace(self, room=room.updated())

    def counted(self, count: str) -> "Operand":
        return replace(self, counted_by=count)

    def holding(self, type_name: str) -> "Operand":
        return replace(self, type=type_name)

    def becoming(self, after: "Operand") -> "Operand":
        return replace(self, writes=True, after=after.updated())

    def times(self, scalar: str) -> "Operand":
        return replace(self, factor=scalar)

    def updated(self) -> "Operand":
        return replace(self, writes=True)

    def written(self, *may_be: str) -> "Operand":
        return replace(self, reads=False, writes=True, may_be=may_be)

    def least_leading(self, args: Mapping[str, Any]) -> int:
        """The smallest leading dimension that holds this matrix."""
        rows = size_of(self.rows, args)
        if self.storage == "band":
            rows = sum(size_of(count, args) for count in (*self.diagonals, self.headroom)) + 1
        return max(rows, self.after.least_leading(args)) if self.after else rows

    def layout(self, args: Mapping[str, Any]) -> Layout:
        rows, cols = size_of(self.rows, args), size_of(self.cols, args)
        step = args[self.step] if self.step else 1
        if not self.is_matrix:
            rows = 0 if self.forward_only and step <= 0 else rows
            return dense(rows, 1, step, 0, start=max((1 - rows) * step, 0))._replace(structure=self.structure)
        layout = dense(rows, cols, 1, step)
        widths = [size_of(count, args) for count in self.diagonals]
        below, above = (widths[0], widths[-1]) if widths else (layout.below, layout.above)
        if self.structure == "reflectors":
            layout = layout._replace(structure=self.structure, unit_diagonal=True)
        elif self.has_uplo:
            upper = args["uplo"] == "U"
            below, above = (0, above) if upper else (below, 0)
            unit = self.structure == "triangular" and args.get("diag") == "U"
            layout = layout._replace(structure=self.structure, unit_diagonal=unit)
            if self.storage == "packed":
                layout = layout._replace(col_stride=1 if upper else rows - 1, col_growth=1 if upper else -1)
        if self.storage == "band":
            layout = layout._replace(start=above + size_of(self.headroom, args), col_stride=step - 1)
        return layout._replace(below=min(below, layout.below), above=min(above, layout.above))


def cells(count: Size = 1, structure: Structure = "general") -> Operand:
    """Adjacent numbers."""
    return Operand("cells", count, structure=structure)


def vector(length: Size = "n", *, forward_only: bool = False) -> Operand:
    return Operand("vector", length, forward_only=forward_only)


def matrix(rows: Size, cols: Size, *, op: str | None = None) -> Operand:
    """A general matrix. With `op`, it is rows x cols after the transpose that this flag asks for."""
    if op is None:
        return Operand("dense", rows, cols)
    return Operand("dense", Choice(op, "N", rows, cols), Choice(op, "N", cols, rows), transposed_by=op)


def band(rows: Size, cols: Size, below: Size, above: Size, *, headroom: Size = 0) -> Operand:
    return Operand("band", rows, cols, diagonals=(below, above), headroom=headroom)


def reflectors(rows: Size, count: Size) -> Operand:
    """Householder vectors, each from the diagonal down. Their first element is 1, whatever is stored there."""
    return Operand("dense", rows, count, "reflectors", diagonals=(rows, 0))


def square(structure: Structure, storage: Storage = "dense", order: Size = "n") -> Operand:
    """A structured matrix. In band storage it has `k` diagonals beside the main one."""
    return Operand(storage, order, order, structure, diagonals=("k",) if storage == "band" else ())
