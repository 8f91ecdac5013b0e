"""Makes calls of the recorder's records."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

from blastrace.interfaces import cblas as c_interface
from blastrace.interfaces import fortran, netlib, row_major
from blastrace.interfaces.netlib import STANDARD
from blastrace.layers.session import Logger, Session
from blastrace.record.wire import SHAPE
from blastrace.routines import Call, Ref, Role, Routine, validate
from blastrace.routines.aliasing import aliaser
from blastrace.routines.errors import ArgumentError
from blastrace.routines.types import is_complex

_ELSEWHERE = 2**64  # a conjugated operand is logged as a copy, which overlaps nothing of the program's


@cache
def _names(routine: Routine, cblas: bool) -> tuple[list[str], list[str], list[str]]:
    """What a record's flags, integers and addresses are called."""
    roles = (c_interface if cblas else fortran).parameters(routine)
    flags = [name for name, role in roles.items() if role is Role.FLAG]
    integers = [name for name, role in roles.items() if role in (Role.SIZE, Role.LEADING, Role.INCREMENT)]
    return flags, integers, [name for name in routine.operands if name not in netlib.aliases(routine)]


class Shape:
    """What the calls share that differ only in scalars and operands. `call` is the column-major call without those."""

    def __init__(self, packed: bytes) -> None:
        number, self.cblas, self.wide, codes, *numbers = SHAPE.unpack(packed)
        routine, precision = STANDARD[number]
        flags, integers, _ = _names(routine, self.cblas)
        args: dict[str, Any] = dict.fromkeys(routine.params)
        args.update(zip(integers, numbers, strict=False))
        for name, code in zip(flags, codes, strict=False):
            args[name] = c_interface.letter(name, code) if self.cblas else fortran.letter(code)
        self._layout = args.pop("layout", "C")
        self._exchanged: Mapping[str, str] = {}
        self.conjugated: tuple[str, ...] = ()
        if self._layout == "R":
            self._exchanged = row_major.exchanges(routine)
            self.conjugated = row_major.conjugated(routine, precision, args)
            args = row_major.column_major(routine, args)
        args.update((name, args[twin]) for name, twin in netlib.aliases(routine).items())
        self.call = Call(routine, precision, args)
        self.loggers: dict[Session, Logger] = {}

    def _as_passed(self, name: str) -> str:
        """The program's name for a parameter of `call`."""
        name = netlib.aliases(self.call.routine).get(name, name)
        return self._exchanged.get(name, name)

    @cached_property
    def slots(self) -> dict[str, int]:
        """For each operand, which of a record's addresses is its own."""
        routine = self.call.routine
        return {name: _names(routine, self.cblas)[2].index(self._as_passed(name)) for name in routine.operands}

    @cached_property
    def refusal(self) -> ArgumentError | None:
        if self._layout not in ("R", "C"):
            return ArgumentError(self.call.name, "layout", self._layout, "it must be CblasRowMajor or CblasColMajor")
        try:
            validate(self.call, netlib=True)
        except ArgumentError as error:
            return error.with_traceback(None)
        return None

    def position(self, name: str) -> int:
        """As xerbla counts."""
        return (
            list((c_interface if self.cblas else fortran).parameters(self.call.routine)).index(self._as_passed(name))
            + 1
        )

    def call_with(self, scalars: Sequence[float], addresses: Sequence[int]) -> Call:
        call = self.call
        args = {**call.args, **self._refs_at([addresses[slot] + shift for slot, shift in self._places])}
        for name, index, has_two_parts in self._scalars:
            args[name] = complex(scalars[index], scalars[index + 1]) if has_two_parts else scalars[index]
        return Call(call.routine, call.precision, args)

    @cached_property
    def _refs_at(self) -> Callable[[Sequence[int]], dict[str, Ref]]:
        return aliaser(self.call, self.call.routine.named(Role.OPERAND))

    @cached_property
    def _places(self) -> list[tuple[int, int]]:
        logged = self.call.routine.named(Role.OPERAND)
        return [(self.slots[name], _ELSEWHERE * (name in self.conjugated)) for name in logged]

    @cached_property
    def _scalars(self) -> list[tuple[str, int, bool]]:
        types = self.call.precision.of
        return [(name, 2 * index, is_complex(types[name])) for index, name in enumerate(self.call.routine.scalars)]


shape_of = lru_cache(4096)(Shape)
