"""The binary records in which the recorder keeps a program's calls. The recorder's C is generated from these."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from blastrace.formats.entries import Operands
from blastrace.interfaces.passed import WORD, PassedShape

LONGEST_INLINE = 256  # bytes of an operand; more go to a DATA record, which equal operands share


class CallHead(ctypes.Structure):
    """The words of the arguments follow it."""

    _fields_ = (
        ("number", ctypes.c_uint64),
        ("process", ctypes.c_uint32),
        ("thread", ctypes.c_uint32),
        ("site", ctypes.c_uint32),
        ("entry", ctypes.c_uint16),  # it means something only during the run; in a capture, the site names it
        ("inner", ctypes.c_uint16),
    )


class OperandsHead(ctypes.Structure):
    """A word follows for each operand: 0 if absent, the position of its DATA, or ~length and then its bytes."""

    _fields_ = (
        ("number", ctypes.c_uint64),
        ("nanoseconds", ctypes.c_uint64),
        ("alignments", ctypes.c_uint64),  # the low byte of each operand's address
    )


def struct_of(structure: Any) -> struct.Struct:
    """For a structure of integers, which `struct` reads several times faster than ctypes does."""
    return struct.Struct("@" + "".join(field_type._type_ for _, field_type in structure._fields_))


CALL_HEAD, OPERANDS_HEAD = struct_of(CallHead), struct_of(OperandsHead)
_TAG = struct.Struct("<q")

Slots = Mapping[int, Any]  # by the operand's place among the entry point's: its bytes, or the position of its DATA


def slots_in(payload: Any, start: int) -> Slots:
    slots, index = {}, 0
    while start < len(payload):
        (tag,) = _TAG.unpack_from(payload, start)
        start += WORD
        if tag < 0:
            slots[index] = payload[start : start + ~tag]
            start += ~tag + -~tag % WORD
        elif tag:
            slots[index] = tag
        index += 1
    return slots


def places_in(payload: bytes, position: int) -> tuple[list[int], int]:
    """Of each slot, as a Locator gives them for a payload at this position; and a bit for each slot that is filled."""
    words, index = memoryview(payload).cast("q"), OPERANDS_HEAD.size // WORD
    places, present = list[int](), 0
    while index < len(words):
        tag, index = words[index], index + 1
        if tag:
            present |= 1 << len(places)
        if tag < 0:
            places.append(~(position + index * WORD))
            index += (~tag + WORD - 1) // WORD
        else:
            places.append(tag)
    return places, present


@lru_cache(4096)
def alignments_in(low_bytes: int, shape: PassedShape) -> Mapping[str, int]:
    result = shape.call.routine.result
    return {name: low_bytes >> 8 * slot & 255 for name, slot in shape.slots.items() if name != result}


def operands_in(
    slots: Slots, shape: PassedShape, *, outputs: bool, data_at: Callable[[int, int], Any] | None = None
) -> Operands:
    """With the values of the column-major Fortran call. `data_at` takes a position and a size."""
    import numpy as np  # only here, since it takes longer to import than a small log takes to read

    loaded = {}
    for name, slot, dtype, (members, stored) in _arrays(shape, outputs):
        if slot in slots:
            data = slots[slot]
            if data_at and isinstance(data, int):
                data = data_at(data, members * stored * dtype.itemsize)
            elements = np.frombuffer(data, dtype).reshape(members, stored)
            if name in shape.conjugated:
                elements = elements.conj()
            elif name == shape.call.routine.result and shape.index_shift:
                elements = elements + shape.index_shift
            loaded[name] = elements
    return loaded


@lru_cache(4096)
def _arrays(shape: PassedShape, outputs: bool) -> list[tuple[str, int, Any, tuple[int, int]]]:
    """The name, slot, dtype and dimensions of each operand."""
    from blastrace.routines.dtypes import DTYPES

    call = shape.call.afterwards if outputs else shape.call
    return [
        (name, shape.slots[name], DTYPES[call.precision.of[name]], (call.batch_count, call.layout(name).stored))
        for name in (call.routine.outputs if outputs else call.routine.operands)
    ]
