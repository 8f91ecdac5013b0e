"""Writes the schema and the tables in C."""

import ctypes
import json
import re
from collections.abc import Iterator, Sequence
from ctypes import Structure, c_bool, c_char_p, c_double, c_uint8, c_uint16
from enum import Enum
from types import ModuleType
from typing import Any

from blastrace.formats.capture import framing, native
from blastrace.interfaces import cblas, clblast, cublas_functions, device, fortran, passed, probes
from blastrace.layers.link import RUN_VARIABLE
from blastrace.layers.sites import LIBRARY_MARKS
from blastrace.record import device_schema, device_table, schema, size_table, tables
from blastrace.record.blind_spots import HIDDEN_BY_LAPACKE, TRIPWIRES

_C_TYPES: dict[Any, str] = {c_bool: "bool", c_char_p: "const char *", c_double: "double"}
_C_TYPES |= {getattr(ctypes, f"c_{u}int{bits}"): f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)}


class StemRow(Structure):
    _fields_ = (("name", c_char_p), ("entry", c_uint16))


class SpellingRow(Structure):
    _fields_ = (
        ("prefix", c_char_p),
        ("suffix", c_char_p),
        *[(name, c_bool) for name in ("cblas", "wide", "only_mkl", "lapacke")],
    )


class TripwireRow(Structure):
    _fields_ = (("pattern", c_char_p), ("number", c_uint8))


class ProbeRow(Structure):
    _fields_ = (
        ("routine", c_char_p),
        ("answer", c_uint8),
        ("sign", c_double),
        ("arguments", ctypes.c_uint64 * len(probes.RESULT_FIRST.arguments)),
    )


class QueryRow(Structure):
    _fields_ = (("fact", c_char_p), ("function", c_char_p), ("answer", c_uint8), ("argument_from", c_char_p))


_CONSTANTS = {
    "NONE": tables.NONE,
    "HIDDEN_BY_LAPACKE": HIDDEN_BY_LAPACKE,
    "MOST_OPERANDS": tables.MOST_OPERANDS,
    "INVALID_ENUM": passed.INVALID_ENUM,
    "LONGEST_INLINE": native.LONGEST_INLINE,
    "RECORD_HEAD_SIZE": framing.HEAD_SIZE,
    "TEXT_BYTES": probes.TEXT_BYTES,
    "MKL_PROCESSOR_OFFSET": probes.MKL_PROCESSOR_OFFSET,
    "MOST_DEVICE_WORDS": device_table.most_words(),
    "SCALAR_BYTES": device_schema.SCALAR_BYTES,
    "ON_HOST": device.ON_HOST,
    "END_OF_TEMPLATE": json.dumps(clblast.END_OF_TEMPLATE),
    "TF32_VARIABLE": json.dumps(cublas_functions.TF32_VARIABLE),
    "RUN_VARIABLE": json.dumps(RUN_VARIABLE),
}


def files() -> dict[str, str]:
    """By name. Every enum and structure of the modules is written, under its name in C's style."""
    modules = (native, schema, size_table, tables, device_schema, device_table)
    kinds = [kind for module in modules for kind in vars(module).values() if _is_own(kind, module)]
    kinds += [framing.Kind, probes.Answer, device.Runtime, StemRow, SpellingRow, TripwireRow, ProbeRow, QueryRow]
    header = [f"#define {name} {value}" for name, value in _CONSTANTS.items()]
    header += [_enum(kind) for kind in kinds if issubclass(kind, Enum)]
    header += [line for kind in kinds if issubclass(kind, Structure) for line in _structure(kind)]
    source = ['#include "recorder.h"']
    for name, rows in _tables().items():
        row_type = _c_type(type(rows[0])) if isinstance(rows[0], Structure) else "const char *"
        header.append(f"extern {row_type} const {name}[{len(rows)}];")
        source.append(f"{row_type} const {name}[] = {_initializer(rows)};")
    return {"schema.h": "\n".join(header) + "\n", "tables.c": "\n".join(source) + "\n"}


def _is_own(kind: object, module: ModuleType) -> bool:
    return isinstance(kind, type) and kind.__module__ == module.__name__


def _tables() -> dict[str, Sequence[Any]]:
    stems = sorted((entry.stem.encode(), number) for number, entry in enumerate(schema.ENTRIES))
    spellings = [
        SpellingRow(*spelling.encode().split(b"{}"), known is cblas.SPELLINGS, wide, known is fortran.MKL_SPELLINGS)
        for known in (cblas.SPELLINGS, fortran.SPELLINGS, fortran.MKL_SPELLINGS)
        for spelling, wide in known.items()
    ]
    spellings += [SpellingRow(*each.encode().split(b"{}"), lapacke=True) for each in fortran.LAPACKE_SPELLINGS]
    sizes = size_table.SizeTable()
    return {
        "TYPES": tables.types(),
        "ENTRIES": tables.entries(sizes),
        "SIZES": sizes.rows(),
        "FORTRAN_STEMS": [StemRow(*stem) for stem in stems if not schema.ENTRIES[stem[1]].is_cblas],
        "CBLAS_STEMS": [StemRow(*stem) for stem in stems if schema.ENTRIES[stem[1]].is_cblas],
        "SPELLINGS": spellings,
        "TRIPWIRES": _tripwires(on_device=False),
        "DEVICE_TRIPWIRES": _tripwires(on_device=True),
        "DEVICE_FUNCTIONS": device_table.function_rows(),
        "DEVICE_QUERIES": device_table.query_rows(),
        "GETTERS": [name.encode() for name in device_table.GETTERS],
        **{f"PROBE_{name}": [_probe(getattr(probes, name))] for name in ("WIDE", "RESULT_FIRST", "DOUBLE_RESULTS")},
        "QUERIES": [
            QueryRow(query.fact.encode(), query.function.encode(), query.answer, query.argument_from.encode())
            for query in probes.QUERIES
        ],
        "VARIABLES": [name.encode() for name in probes.VARIABLES],
        "LIBRARY_MARKS": [mark.encode() for mark in LIBRARY_MARKS],
    }


def _tripwires(*, on_device: bool) -> list[TripwireRow]:
    wires = [(number, wire) for number, wire in enumerate(TRIPWIRES) if wire.on_device == on_device]
    return [TripwireRow(pattern.encode(), number) for number, wire in wires for pattern in wire.patterns]


def _probe(probe: probes.Probe) -> ProbeRow:
    arguments = tuple(int.from_bytes(argument, "little") for argument in probe.arguments)
    return ProbeRow(probe.routine.encode(), probe.answer, probe.sign, arguments)


def _c_name(kind: type) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", kind.__name__.removesuffix("Row")).lower()


def _c_type(kind: Any) -> str:
    return _C_TYPES.get(kind) or f"struct {_c_name(kind)}"


def _enum(kind: type[Enum]) -> str:
    members = ", ".join(f"{_c_name(kind).upper()}_{member.name} = {member.value}" for member in kind)
    return f"enum {_c_name(kind)} {{ {members} }};"


def _structure(kind: Any) -> Iterator[str]:
    name = _c_type(kind)
    yield f"{name} {{"
    for field, field_type in kind._fields_:
        if issubclass(field_type, ctypes.Array):
            yield f"    {_c_type(field_type._type_)} {field}[{field_type._length_}];"
        else:
            yield f"    {_c_type(field_type)} {field};"
    yield "};"
    yield f'_Static_assert(sizeof({name}) == {ctypes.sizeof(kind)}, "{name}");'
    for field, _ in kind._fields_:
        yield f'_Static_assert(offsetof({name}, {field}) == {getattr(kind, field).offset}, "{name}: {field}");'


def _initializer(value: Any) -> str:
    if isinstance(value, Structure | ctypes.Array) and not any(bytes(value)):
        return "{}"
    if isinstance(value, Structure):
        value = [getattr(value, field[0]) for field in value._fields_]
    if isinstance(value, bytes):
        return json.dumps(value.decode())
    if isinstance(value, list | ctypes.Array):
        return "{" + ", ".join(map(_initializer, value)) + "}"
    return repr(value) if isinstance(value, float) or (value or 0) < 0 else f"{int(value or 0)}u"
