"""The vocabulary in which operands are described. It is plain data, so that C can be generated from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from blastrace.routines.layout import Layout, Structure, dense


class Choice(NamedTuple):
    """The size named `then` if the flag has this letter, else the size named `otherwise`."""

    flag: str
    letter: str
    then: str
    otherwise: str


Size = int | str | Choice
Storage = Literal["cells", "vector", "dense", "band", "packed"]


def size_name(size: Size, args: Mapping[str, Any]) -> int | str:
    if isinstance(size, Choice):
        return size.then if args[size.flag] == size.letter else size.otherwise
    return size


def size_of(size: Size, args: Mapping[str, Any]) -> int:
    name = size_name(size, args)
    return name if isinstance(name, int) else max(int(args[name]), 0)


@dataclass(frozen=True)
class Operand:
    """An array argument: its shape as stored, and what the routine does with it.

    A structured matrix stores the triangle that `uplo` names, and a triangular one obeys `diag`.
    """

    storage: Storage
    rows: Size
    cols: Size = 1
    structure: Structure = "general"
    diagonals: tuple[str, ...] = ()  # of a band: (below, above), or one count for the stored triangle
    transposed_by: str | None = None  # the flag that says how the routine takes this matrix
    forward_only: bool = False  # a vector that counts as empty unless its increment is positive
    reads: bool = True
    writes: bool = False
    factor: str | None = None  # the scalar that, when zero, keeps this operand from being read
    may_be: tuple[str, ...] = ()  # inputs that this output may overwrite in place
    step: str | None = None  # the name of its increment or leading dimension
    returned: bool = False  # the routine's value, and not one of its parameters
    type: str | None = None  # its own, whatever the routine's precision
    after: "Operand | None" = None  # what it holds once the routine has run, where that has another shape

    @property
    def is_matrix(self) -> bool:
        return self.storage not in ("cells", "vector")

    def stepped(self, step: str) -> "Operand":
        return replace(self, step=step, after=self.after and self.after.stepped(step))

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
        if self.storage == "band":
            return sum(size_of(count, args) for count in self.diagonals) + 1
        return size_of(self.rows, args)

    def layout(self, args: Mapping[str, Any]) -> Layout:
        rows, cols = size_of(self.rows, args), size_of(self.cols, args)
        step = args[self.step] if self.step else 1
        if not self.is_matrix:
            rows = 0 if self.forward_only and step <= 0 else rows
            return dense(rows, 1, step, 0, start=max((1 - rows) * step, 0))._replace(structure=self.structure)
        layout = dense(rows, cols, 1, step)
        widths = [size_of(count, args) for count in self.diagonals]
        below, above = (widths[0], widths[-1]) if widths else (layout.below, layout.above)
        if self.structure != "general":
            upper = args["uplo"] == "U"
            below, above = (0, above) if upper else (below, 0)
            unit = self.structure == "triangular" and args["diag"] == "U"
            layout = layout._replace(structure=self.structure, unit_diagonal=unit)
            if self.storage == "packed":
                layout = layout._replace(col_stride=1 if upper else rows - 1, col_growth=1 if upper else -1)
        if self.storage == "band":
            layout = layout._replace(start=above, col_stride=step - 1)
        return layout._replace(below=min(below, layout.below), above=min(above, layout.above))


def cells(count: Size = 1, structure: Structure = "general") -> Operand:
    """Adjacent numbers."""
    return Operand("cells", count, structure=structure)


def vector(length: Size = "n", *, forward_only: bool = False) -> Operand:
    return Operand("vector", length, forward_only=forward_only)


def matrix(rows: str, cols: str, *, op: str | None = None) -> Operand:
    """A general matrix. With `op`, it is rows x cols after the transpose that this flag asks for."""
    if op is None:
        return Operand("dense", rows, cols)
    return Operand("dense", Choice(op, "N", rows, cols), Choice(op, "N", cols, rows), transposed_by=op)


def band(rows: str, cols: str, below: str, above: str) -> Operand:
    return Operand("band", rows, cols, diagonals=(below, above))


def square(structure: Structure, storage: Storage = "dense", order: Size = "n") -> Operand:
    """A structured matrix. In band storage it has `k` diagonals beside the main one."""
    return Operand(storage, order, order, structure, diagonals=("k",) if storage == "band" else ())
