"""A call's arrays in C: as they lie in memory, exact, and in a file if they are large."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blastrace.backends import netlib as in_memory
from blastrace.backends.case import Case
from blastrace.backends.guard_pages import Edge
from blastrace.interfaces import netlib
from blastrace.operands import Array, Memory
from blastrace.operands.memory import GUARD, bounds_of, compacted, laid_out, skews_for
from blastrace.replay.reducing.c.text import WIDTH, Unwritable, number, parts_of, real_type
from blastrace.routines import Call, Ref, refs_of
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import UnsupportedError
from blastrace.routines.types import is_integer, real_of

_MOST_INLINE, _MOST_SPELLED_OUT, _LONGEST_PERIOD = 400, 24, 128  # numbers
_DTYPES = {"float": DTYPES["f32_r"], "double": DTYPES["f64_r"]}
_LIBRARY = "the standard BLAS"


class DataFile:
    """What reproduce.bin is to hold."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def values(self, c_type: str, numbers: Array, texts: Sequence[str] | None, per_line: int = 0) -> str:
        """The two arguments that give numbers to a helper. They go to the file unless they are spelled out."""
        if texts is None:
            offset = sum(each.nbytes for each in self.arrays)
            self.arrays.append(numbers)
            return f"FROM_FILE({offset}, {numbers.nbytes})"
        if len(line := ", ".join(texts)) < WIDTH // 2 and not 0 < per_line < len(texts):
            return f"VALUES({c_type}, {line})"
        per_line = min(per_line or len(texts), max(WIDTH // (max(map(len, texts)) + 2), 4))
        lines = [", ".join(texts[start : start + per_line]) for start in range(0, len(texts), per_line)]
        return f"VALUES({c_type},\n    " + ",\n    ".join(lines) + ")"

    def table(self, columns: Sequence[Array]) -> str:
        rows = np.column_stack([column.ravel().astype(np.float64, copy=False) for column in columns])
        texts = [number(value) for value in rows.ravel().tolist()] if rows.size <= _MOST_INLINE // 2 else None
        return self.values("double", rows, texts, len(columns))


class CArray(NamedTuple):
    name: str
    c_type: str
    start: int  # the byte of its buffer
    length: int  # in real numbers
    alignment: int
    column: int  # the real numbers in a column, if it holds a matrix


class Operands:
    """The memory of one call, and the unbatched calls that work on it. Without inputs, it is all ones.

    A call that is kept `whole` may have any types, and its arrays hold their values in one that C has.
    """

    def __init__(self, case: Case, *, whole: bool = False, in_place: bool = False) -> None:
        self._memory: Memory | None = None
        self._is_whole = whole
        if whole:
            self._widen(case, in_place)
        elif case.call.routine.lapack:  # integers may change their width, so no operands share a buffer
            apart = case.call.changed(**dict.fromkeys(case.call.routine.operands))
            self.call, self._memory = laid_out(apart, case.inputs) if case.inputs else (compacted(apart)[0], None)
            self.problems = [self.call]
        else:
            self._unbatch(case)
        self._in_arrays = _with_c_types(self.call) if whole else self.call
        self._skews = {} if whole else skews_for(self.call, case.alignments)
        self.arrays: dict[int, CArray] = {}  # by buffer
        self._first: dict[int, tuple[str, Ref]] = {}

    def _widen(self, case: Case, in_place: bool) -> None:
        call, of = case.call, case.call.precision.of
        if len({(ref.buffer, of[name]) for name, ref in _places(call)}) > len({ref.buffer for _, ref in _places(call)}):
            call = call.changed(**dict.fromkeys(call.routine.operands))  # no array can hold two types
        wide = _with_c_types(call)
        if case.inputs:
            inputs = {name: data.astype(DTYPES[wide.precision.of[name]]) for name, data in case.inputs.items()}
            wide, self._memory = laid_out(wide, inputs)
            if in_place:
                in_memory.copy_to_outputs(wide, self._memory)
        else:
            wide, _ = compacted(wide)
        self.call = call._replace(args=wide.args)
        self.problems = [self.call]

    def _unbatch(self, case: Case) -> None:
        try:
            netlib.form_of(case.call, _LIBRARY)
            if case.inputs:
                self.call, self._memory = laid_out(case.call, case.inputs)
                self.problems = in_memory.problems(self.call, self._memory, _LIBRARY)
            else:
                self.call, _ = compacted(case.call)
                self.problems = list(netlib.problems(self.call, _LIBRARY))
        except UnsupportedError as error:
            raise Unwritable(str(error)) from None

    def name_after(self, passed: Sequence[Call]) -> None:
        """Gives each buffer that is passed an array, named for the operands that these calls have in it."""
        held: dict[int, dict[str, Call]] = {}
        for problem in [self._in_arrays] if self._is_whole else passed:
            for name, place in _places(problem):
                is_passed = self._is_whole or name in netlib.params(problem.routine)
                holds_numbers = (
                    not is_integer(problem.precision.of[name]) and problem.layout(name).structure != "predicate"
                )
                if is_passed and holds_numbers:
                    held.setdefault(place.buffer, {})[name] = problem
                    self._first.setdefault(place.buffer, (name, place))
        bounds = bounds_of(self._in_arrays)
        for buffer, operands in held.items():
            first, problem = next(iter(operands.items()))
            type_name, step = problem.precision.of[first], problem.routine.operands[first].step
            c_type, (start, stop, *_) = real_type(type_name), bounds[buffer]
            name = "_".join(operands)
            name += str(buffer) if any(each.name == name for each in self.arrays.values()) else ""
            is_matrix = step and problem.routine.operands[first].is_matrix
            column = problem.args[str(step)] * parts_of(type_name) if is_matrix else 0
            alignment = (self._skews.get(buffer, 0) + start) % GUARD
            length = (stop - start) // _DTYPES[c_type].itemsize
            self.arrays[buffer] = CArray(name, c_type, start, length, alignment, column)

    def first_in(self, buffer: int) -> tuple[str, Ref]:
        """An operand that lies in it."""
        return self._first[buffer]

    def index_of(self, name: str, place: Ref) -> int:
        """In the operand's own elements, from the start of its array."""
        return place.offset - self.arrays[place.buffer].start // self._in_arrays.element_size(name)

    def pointer(self, name: str, place: Ref, suffix: str = "") -> str:
        """`suffix` picks a copy of the array."""
        array = self.arrays[place.buffer]
        offset = (place.offset * self._in_arrays.element_size(name) - array.start) // _DTYPES[array.c_type].itemsize
        return array.name + suffix + (f" + {offset}" if offset else "")

    def declarations(self, file: DataFile, real: str, edge: Edge | None) -> list[str]:
        """`real` is the type for which the program has UNSET."""
        lines = []
        for buffer, array in self.arrays.items():
            size = f"{array.length} * sizeof *{array.name}"
            made = f"guarded({size}, {int(edge == 'end')}" if edge else f"array({size}, {array.alignment}"
            lines.append(f"{array.c_type} *{array.name} = {made}, {self._values(buffer, file, real)});")
        return lines

    def _values(self, buffer: int, file: DataFile, real: str) -> str:
        _, c_type, start, length, _, column = self.arrays[buffer]
        if self._memory is None or not length:
            return f"VALUES({c_type}, 1)"
        dtype = _DTYPES[c_type]
        numbers = self._memory[buffer][start : start + length * dtype.itemsize].view(dtype)
        bits = numbers.view(f"u{dtype.itemsize}")
        numbers = numbers[: _period(bits)]
        if len(numbers) > _MOST_INLINE:
            return file.values(c_type, numbers, None)
        with np.errstate(invalid="ignore"):
            is_unset = np.isnan(numbers) & (bits[: len(numbers)] >> (np.finfo(dtype).nmant - 1) & 1 == 0)
            texts = [number(value, c_type) for value in numbers.tolist()]
        texts = ["UNSET" if unset and c_type == real else text for text, unset in zip(texts, is_unset, strict=True)]
        return file.values(c_type, numbers, texts, column if column > 2 else 0)


def real_type_of(call: Call) -> str:
    """The type of its arrays."""
    name = next(iter(call.routine.operands))
    return real_type((call if call.routine.lapack else _with_c_types(call)).precision.of[name])


def _with_c_types(call: Call) -> Call:
    """A float holds every narrower type exactly, and a double every integer that BLAS computes with."""
    of = call.precision.of
    wide = "f64_r" if is_integer(call.precision.compute) else "f32_r"
    types = {name: each if real_of(each) in ("f32_r", "f64_r") else wide for name, each in of.items()}
    return call._replace(precision=replace(call.precision, of=types))


def _places(call: Call) -> list[tuple[str, Ref]]:
    """Of all but a result."""
    names = [name for name in call.routine.operands if name != call.routine.result]
    return [(name, ref) for name in names for ref in refs_of(call.args.get(name))]


def _period(bits: Array) -> int:
    """The fewest numbers that, repeated, give them all."""
    start = bits[: 4 * _LONGEST_PERIOD]
    longest = min(_LONGEST_PERIOD, len(bits) // 2) if len(bits) > _MOST_SPELLED_OUT else min(len(bits), 1)
    periods = (each for each in range(1, longest + 1) if np.array_equal(start[each:], start[:-each]))
    period = next(periods, len(bits))
    return period if np.array_equal(bits[period:], bits[:-period]) else len(bits)
