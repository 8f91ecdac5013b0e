"""Each device function's description in the form that the recorder reads, and the way back from what it sends."""

import platform
import struct
from collections.abc import Iterator
from ctypes import Structure, c_bool, c_char_p, c_int16, c_uint8, c_uint16
from functools import cache
from typing import Any, NamedTuple

from blastrace.interfaces.device import ArgumentKind, DeviceFunction, Query
from blastrace.interfaces.passed import WORD
from blastrace.record.device_schema import SCALAR_BYTES
from blastrace.record.schema import DEVICE_FUNCTIONS, ENTRIES
from blastrace.record.tables import NONE
from blastrace.routines.types import TYPES, is_complex, real_of

QUERIES = list(dict.fromkeys(query for function in DEVICE_FUNCTIONS for query in function.queries))
GETTERS = list(dict.fromkeys(query.getter for query in QUERIES))
_MOST_POINTED = 5
_NO_ATTRIBUTE = -1


class DeviceQueryRow(Structure):
    _fields_ = (("attribute", c_int16), ("getter", c_uint8), ("word", c_uint8), ("size", c_uint8))


class PointedRow(Structure):
    """An argument that points to a scalar, or to an item for each member of the batch."""

    _fields_ = (("word", c_uint8), ("size", c_uint8), ("for_each_member", c_bool), ("is_scalar", c_bool))


class DeviceFunctionRow(Structure):
    _fields_ = (
        ("symbol", c_char_p),
        ("number", c_uint16),  # after those of the entry points on the host
        *[(name, c_uint8) for name in ("runtime", "word_count", "float_count", "first_query", "query_count")],
        *[(name, c_uint8) for name in ("stream", "pointer_mode", "event", "batch_count")],  # the positions of words
        ("pointed_count", c_uint8),
        ("pointed", PointedRow * _MOST_POINTED),
    )


class _Registers(NamedTuple):
    words: list[str]  # the arguments, and then the answers
    floats: list[str]  # a complex scalar may come twice


@cache
def _registers(function: DeviceFunction) -> _Registers:
    registers = _Registers([], [])
    for name, kind in function.arguments.items():
        type_name = function.precision.of[name] if kind is ArgumentKind.SCALAR else None
        if type_name in (None, "f16_r"):  # a half is an integer to C
            registers.words.append(name)
        else:
            shares_one = type_name == "f32_c" and platform.machine() == "x86_64"
            registers.floats.extend([name] * (2 if is_complex(str(type_name)) and not shares_one else 1))
    registers.words.extend(query.name for query in function.queries)
    return registers


def _pointed(function: DeviceFunction) -> Iterator[tuple[str, PointedRow]]:
    for name, kind in function.arguments.items():
        if kind is ArgumentKind.SCALAR_ADDRESS:
            size, for_each, is_scalar = SCALAR_BYTES, False, True
        elif kind is ArgumentKind.SCALARS:
            size, for_each, is_scalar = TYPES[function.precision.of[name]].size, True, True
        elif kind is ArgumentKind.OFFSETS:
            size, for_each, is_scalar = WORD, True, False
        else:
            continue
        yield name, PointedRow(_registers(function).words.index(name), size, for_each, is_scalar)


def function_rows() -> list[DeviceFunctionRow]:
    """Sorted by symbol."""
    rows = [_row(number, function) for number, function in enumerate(DEVICE_FUNCTIONS, len(ENTRIES))]
    return sorted(rows, key=lambda row: row.symbol)


def _row(number: int, function: DeviceFunction) -> DeviceFunctionRow:
    words, floats = _registers(function)
    pointed = tuple(row for _, row in _pointed(function))

    def word(*names: str) -> int:
        return next((words.index(name) for name in names if name in words), NONE)

    return DeviceFunctionRow(
        symbol=function.symbol.encode(),
        number=number,
        runtime=function.runtime,
        word_count=len(words) - len(function.queries),
        float_count=len(floats),
        first_query=QUERIES.index(function.queries[0]) if function.queries else 0,
        query_count=len(function.queries),
        stream=word("stream", "queue"),
        pointer_mode=word("pointer_mode"),
        event=word("event"),
        batch_count=word("batch_count"),
        pointed_count=len(pointed),
        pointed=pointed,
    )


def query_rows() -> list[DeviceQueryRow]:
    def row(query: Query) -> DeviceQueryRow:
        asker = next(function for function in DEVICE_FUNCTIONS if query in function.queries)
        attribute = _NO_ATTRIBUTE if query.attribute is None else query.attribute
        word = _registers(asker).words.index(query.argument)
        return DeviceQueryRow(attribute, GETTERS.index(query.getter), word, struct.calcsize(query.format))

    return [*map(row, QUERIES)]


def most_words() -> int:
    return max(len(_registers(function).words) for function in DEVICE_FUNCTIONS)


def values_in(function: DeviceFunction, data: bytes, *, has_scalars: bool) -> dict[str, Any]:
    """From the bytes after a DeviceHead, as `DeviceFunction.requests` takes them."""
    words, floats = _registers(function)
    layout = _word_layout(function)
    values = dict(zip(words, layout.unpack_from(data), strict=True))
    position = layout.size
    for name in floats:
        type_name = function.precision.of[name]
        size = TYPES[real_of(type_name) if floats.count(name) == 2 else type_name].size
        values[name] = values.get(name, b"") + data[position : position + size]
        position += WORD
    pointed = list(_pointed(function))
    each_member = sum(row.size for _, row in pointed if row.for_each_member)
    members = (len(data) - position) // each_member if each_member else 0
    for name, row in pointed if has_scalars else ():
        size = row.size * (members if row.for_each_member else 1)
        values["*" + name], position = data[position : position + size], position + size
    return values


@cache
def _word_layout(function: DeviceFunction) -> struct.Struct:
    by_kind = {ArgumentKind.INT: "i", ArgumentKind.LONG: "q", ArgumentKind.SCALAR: "8s"}
    formats = {name: by_kind.get(kind, "Q") for name, kind in function.arguments.items()}
    formats |= {query.name: query.format for query in function.queries}
    padded = (f"{formats[name]}{WORD - struct.calcsize(formats[name])}x" for name in _registers(function).words)
    return struct.Struct("<" + "".join(padded))
