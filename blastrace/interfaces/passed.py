"""Makes a call of the arguments that a program passed to an entry point.

They come as words of 8 bytes: the flags and integers, then the scalars in their own types, then the addresses.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

from blastrace.interfaces import cblas, netlib, row_major
from blastrace.interfaces.entry_points import EntryPoint
from blastrace.routines import Call, Mode, Ref, Role, validate
from blastrace.routines.aliasing import aliaser
from blastrace.routines.defaults import completed
from blastrace.routines.errors import ArgumentError
from blastrace.routines.types import is_complex

WORD = 8
INVALID_ENUM = 256  # the word of a flag is its letter, or this more than an enum that stands for none
_SCALAR_FORMATS = {"f16_r": "e6x", "f32_r": "f4x", "f64_r": "d", "f32_c": "2f", "f64_c": "2d"}
_ELSEWHERE = 2**64  # a conjugated operand is logged as a copy, which overlaps nothing of the program's


@cache
def word_positions(entry: EntryPoint) -> dict[str, int]:
    """The first word of each argument. Under "" is the number of words."""
    widths = dict.fromkeys(entry.shape_params, 1)
    widths |= {name: 2 if entry.precision.of[name] == "f64_c" else 1 for name in entry.routine.scalars}
    widths |= dict.fromkeys([name for name in entry.operands if name != entry.routine.result], 1)
    return {name: sum(list(widths.values())[:index]) for index, name in enumerate([*widths, ""])}


class PassedShape:
    """From the passed arguments to the column-major call, for one shape. `call` lacks its scalars and operands."""

    def __init__(self, entry: EntryPoint, shape_words: bytes, inner: bool) -> None:
        self.entry, routine = entry, entry.routine
        args: dict[str, Any] = dict.fromkeys(routine.params)
        args.update(zip(routine.type_params, entry.precision.types, strict=False))
        args.update(dict.fromkeys(routine.named(Role.OPTION), 0))
        for name, word in zip(entry.shape_params, memoryview(shape_words).cast("q"), strict=True):
            args[name] = _flag(word) if entry.parameters[name] is Role.FLAG else word
        self._layout = args.pop("layout", "C")
        self._exchanged: Mapping[str, str] = {}
        self.conjugated: tuple[str, ...] = ()
        if self._layout == "R":
            self._exchanged = row_major.exchanges(routine)
            self.conjugated = row_major.conjugated(routine, entry.precision, args)
            args = row_major.column_major(routine, args)
        args.update((name, args[source]) for name, source in netlib.aliases(routine).items())
        self.call = Call(routine, entry.precision, args, Mode(inner=inner))

    def call_with(self, words: bytes) -> Call:
        """From all of a call's words."""
        routine, precision, fixed, mode = self.call
        values = self._varying.unpack_from(words)
        args = {**fixed, **self._refs_at([values[index] + shift for index, shift in self._addresses])}
        for name, index, has_two_parts in self._scalars:
            args[name] = complex(values[index], values[index + 1]) if has_two_parts else values[index]
        return Call(routine, precision, args, mode)

    def brief_call(self, words: bytes) -> Call:
        """Without operands, which makes it several times quicker for a shape that comes once."""
        values = self._varying.unpack_from(words)
        scalars = {name: complex(*values[at : at + 2]) if both else values[at] for name, at, both in self._scalars}
        return self.call.changed(**scalars)

    @cached_property
    def key(self) -> str:
        """`call.shape`, worked out once."""
        return self.call.shape

    @cached_property
    def interface(self) -> str:
        return "cblas_row_major" if self._layout == "R" else "cblas" if self.entry.is_cblas else "fortran"

    @cached_property
    def slots(self) -> dict[str, int]:
        """For each operand of `call`, its place among those of the entry point."""
        return {name: self.entry.operands.index(self._as_passed(name)) for name in self.call.routine.operands}

    @cached_property
    def index_shift(self) -> int:
        """What to add to the result. CBLAS counts indexes from 0, but for an empty vector both interfaces give 0."""
        result = self.call.routine.result
        is_index = result is not None and self.call.precision.of[result] == "i64_r"
        return int(is_index and self.entry.is_cblas and not self.call.layout("x").empty)

    @cached_property
    def refusal(self) -> ArgumentError | None:
        if self._layout not in cblas.ENUMS["layout"]:
            return ArgumentError(self.call.name, "layout", self._layout, "it must be CblasRowMajor or CblasColMajor")
        try:
            validate(completed(self.call)[0], netlib=True)  # a rule about scalars is left to the library
        except ArgumentError as error:
            return error.with_traceback(None)
        return None

    @property
    def only_conjugates(self) -> bool:
        """Whether it asks for OpenBLAS's extension, which we do not describe and some libraries refuse."""
        refusal = self.refusal
        return bool(refusal and refusal.argument.startswith("trans") and refusal.value == cblas.CONJUGATE_ONLY)

    @cached_property
    def outcome(self) -> str:
        """Of such a call that has returned."""
        if self.only_conjugates:
            return "not judged: it asks for OpenBLAS's extension, to conjugate without transposing"
        return str(self.refusal or "ok")

    def position(self, name: str) -> int:
        """As xerbla counts."""
        return list(self.entry.parameters).index(self._as_passed(name)) + 1

    def _as_passed(self, name: str) -> str:
        name = netlib.aliases(self.call.routine).get(name, name)
        return self._exchanged.get(name, name)

    @cached_property
    def _varying(self) -> struct.Struct:
        scalars = "".join(_SCALAR_FORMATS[self.call.precision.of[name]] for name in self.call.routine.scalars)
        addresses = len(self.entry.operands) - bool(self.call.routine.result)
        return struct.Struct(f"<{len(self.entry.shape_params) * WORD}x{scalars}{addresses}Q")

    @cached_property
    def _scalars(self) -> list[tuple[str, int, bool]]:
        """The name of each, where its values start among the varying ones, and whether it has two."""
        parts = {name: 1 + is_complex(self.call.precision.of[name]) for name in self.call.routine.scalars}
        return [(name, sum(list(parts.values())[:index]), parts[name] == 2) for index, name in enumerate(parts)]

    @cached_property
    def _addresses(self) -> list[tuple[int, int]]:
        first = sum(1 + has_two_parts for _, _, has_two_parts in self._scalars)
        logged = self.call.routine.named(Role.OPERAND)
        return [(first + self.slots[name], _ELSEWHERE if name in self.conjugated else 0) for name in logged]

    @cached_property
    def _refs_at(self) -> Callable[[Sequence[int]], dict[str, Ref]]:
        return aliaser(self.call, self.call.routine.named(Role.OPERAND))


_passed_shape = lru_cache(4096)(PassedShape)


def passed_shape_of(entry: EntryPoint, words: bytes, inner: bool = False) -> PassedShape:
    return _passed_shape(entry, words[: len(entry.shape_params) * WORD], inner)


def _flag(word: int) -> str:
    return chr(word) if word in range(INVALID_ENUM) else str(word - INVALID_ENUM)
