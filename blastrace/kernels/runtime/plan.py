"""A plan: the kernel launches that carry out one call. Making one touches no device."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from blastrace.kernels.runtime.device import Device
from blastrace.routines.errors import UnsupportedError
from blastrace.routines.layout import Layout, Structure, dense
from blastrace.routines.types import TYPES, Number

_LAYOUT = struct.Struct("8q5i4x")  # Layout in common.cl
_STRUCTURES = get_args(Structure)
_FIXED_TURNS = 1000  # of a kernel's loops that are the same for every call


class Scratch(NamedTuple):
    """A buffer that the engine lends to a plan. Its contents are arbitrary, but for those of ZEROS."""

    number: int


ZEROS = Scratch(-1)


class View(NamedTuple):
    """A strided batch of matrices in a buffer. A kernel receives it as a pointer and a Layout."""

    buffer: int | Scratch
    type: str
    layout: Layout  # its start counts from the buffer's beginning
    batch_stride: int = 0
    conjugated: bool = False

    @property
    def rows(self) -> int:
        return self.layout.rows

    @property
    def cols(self) -> int:
        return self.layout.cols

    def transposed(self) -> "View":
        return self._replace(layout=self.layout.transposed())

    def reversed(self) -> "View":
        return self._replace(layout=self.layout.reversed())

    def conjugate(self) -> "View":
        return self._replace(conjugated=not self.conjugated)

    def op(self, flag: str) -> "View":
        """As a transpose flag takes it."""
        return self if flag == "N" else self.transposed() if flag == "T" else self.transposed().conjugate()

    def part(self, rows: range, cols: range) -> "View":
        return self._replace(layout=self.layout.block(rows.start, cols.start, len(rows), len(cols)))

    def relaid(self, **changes: Any) -> "View":
        """With these fields of its layout changed."""
        return self._replace(layout=self.layout._replace(**changes))

    def packed(self) -> bytes:
        """Its Layout as the kernel's struct."""
        m = self.layout
        longs = (m.rows, m.cols, m.start, m.row_stride, m.col_stride, m.below, m.above, self.batch_stride)
        ints = (m.row_growth, m.col_growth, _STRUCTURES.index(m.structure), m.unit_diagonal, self.conjugated)
        return _LAYOUT.pack(*longs, *ints)


class Scalar(NamedTuple):
    """A scalar argument by name, or a constant. A kernel receives it as a value and a Cell.

    Plans never see the value, which may lie on the device: kernels themselves must honour alpha = 0 and beta = 0.
    """

    source: str | Number
    conjugated: bool = False
    is_real: bool = False  # by its type, as in csscal

    def conjugate(self) -> "Scalar":
        return self._replace(conjugated=not self.conjugated)


ZERO, ONE, MINUS_ONE = Scalar(0), Scalar(1), Scalar(-1)


class Program(NamedTuple):
    """Files in cl/, built after common.cl with these macros."""

    files: tuple[str, ...]
    defines: tuple[tuple[str, str | int], ...]


Argument = View | Scalar | int  # an int arrives as a long


class Launch(NamedTuple):
    program: Program
    kernel: str
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    args: tuple[Argument, ...]

    @property
    def global_size(self) -> tuple[int, ...]:
        return tuple(count * size for count, size in zip(self.groups, self.group_size, strict=True))


class Plan:
    """Collects launches. Each one starts when the one before it has finished."""

    def __init__(self, device: Device, compute: str, batch_count: int) -> None:
        self.device = device
        self.compute = compute  # the type T, which scalars arrive in
        self.batch_count = batch_count
        self.launches: list[Launch] = []
        self.scratch_bytes: dict[int, int] = {}  # by number
        self.tuned: dict[str, Mapping[str, int]] = {}  # the parameters that came from the tuning file, by problem
        self._named_scratch: dict[str, int] = {}

    def program(self, *files: str, source: View, target: View, **defines: str | int) -> Program:
        """The files, built to read In elements like `source`'s and to write Out elements like `target`'s."""
        types = {"COMPUTE": self.compute.upper(), "IN": source.type.upper(), "OUT": target.type.upper()}
        return Program(files, tuple((types | defines).items()))

    def launch(
        self, program: Program, kernel: str, groups: tuple[int, ...], group_size: tuple[int, ...], *args: Argument
    ) -> None:
        """Runs `groups` work-groups. The size of a group is always explicit, since PoCL compiles anew for each."""
        if all(groups):
            self.launches.append(Launch(program, kernel, groups, group_size, args))

    def can_loop(self, turns: int) -> bool:
        """Whether a work-item may take so many turns, in all its loops together, were none unrolled."""
        return not self.device.loop_limit or turns + _FIXED_TURNS <= self.device.loop_limit

    def must_loop(self, turns: int) -> None:
        if not self.can_loop(turns):
            raise UnsupportedError(
                f"{self.device.name} ends a work-item's loops after {self.device.loop_limit:,} turns, and this call "
                f"may need {turns + _FIXED_TURNS:,}. Split the call, or use another device"
            )

    def scratch(
        self, type_name: str, rows: int, cols: int = 1, *, members: int | None = None, name: str | None = None
    ) -> View:
        """A column-major temporary, by default one for each member of the batch. Those of one name share memory."""
        number = len(self.scratch_bytes)
        if name:
            number = self._named_scratch.setdefault(name, number)
        return self._borrow(Scratch(number), type_name, rows, cols, members or self.batch_count)

    def zeros(self, rows: int, cols: int) -> View:
        """A temporary of T for each member, which starts as zeros. Each launch must leave it so."""
        return self._borrow(ZEROS, self.compute, rows, cols, self.batch_count)

    def _borrow(self, buffer: Scratch, type_name: str, rows: int, cols: int, members: int) -> View:
        size = rows * cols * members * TYPES[type_name].size
        self.scratch_bytes[buffer.number] = max(size, self.scratch_bytes.get(buffer.number, 0))
        return View(buffer, type_name, dense(rows, cols, 1, rows), rows * cols)


def pieces(total: int, size: int) -> int:
    """How many pieces of this size cover the total."""
    return -(-total // size)
