"""What a reader of one text format gives to the scanner, and what readers share."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from blastrace.formats import values
from blastrace.formats.entries import Entry, Record
from blastrace.interfaces import netlib
from blastrace.routines import ROUTINES, Call, Precision, Role, Routine, logged_names
from blastrace.routines.aliasing import aliased
from blastrace.routines.routine import Batching, batched_name
from blastrace.routines.types import is_complex


class Boundary(Enum):
    """What follows a record. At an end, one that might be whole is more likely cut."""

    MORE = auto()
    FILE = auto()  # the end of the file, after a newline
    FENCE = auto()  # the end of a Markdown code block
    ABRUPT = auto()  # the end of the file, with no newline


class Context(NamedTuple):
    boundary: Boundary = Boundary.MORE
    previous: Record | None = None  # given only at an end, and to a record of several lines


class Ambiguous(ValueError):
    """The record is bad, and no shorter reading of its lines is to be trusted either."""


Reading = Entry | list[Entry] | None


class Format(NamedTuple):
    title: str  # empty if it holds no calls
    hints: tuple[str, ...]  # a line is searched only if its lower case holds one of these
    marker: re.Pattern[str]  # matches where a record begins, and covers any text in it that looks like a marker
    # From the marker on. None means that it is no record after all; a ValueError, that it is a bad one.
    read: Callable[[str, Context], Reading]
    # Whether nothing of the record can be on the next line.
    finished: Callable[[str], object]
    # The text with a further line, or None if that cannot belong to it. The longest text that can be read is taken.
    join: Callable[[str, str], str | None] = str.__add__
    # Whether a record is printed in many lines. Blank lines, and those of other ranks, may then come between them.
    many_lines: bool = False


def record(call: Call, source: str, *notes: str, **fields: Any) -> Record:
    return Record(call, source=source, notes=(*notes, *values.scalar_notes(call)), shape=call.shape, **fields)


def call_from_texts(routine: Routine, precision: Precision | None, texts: Mapping[str, str]) -> Call:
    """From the text of each argument that a log gives, an operand's being its address."""
    given = {name: text for name, text in texts.items() if name in routine.roles}
    args: dict[str, Any] = dict.fromkeys(routine.named(Role.OPTION), 0)
    addresses = {}
    for name, text in given.items():
        if name not in routine.operands:
            args[name] = values.parsed(name, values.parser_of(routine, name), text)
        elif address := values.parsed(name, values.address, text):
            addresses[name] = address
    call = values.make_call(routine, precision, args)
    return aliased(call, addresses) if addresses else call


def product(texts: Mapping[str, str], batching: Batching) -> Call:
    """From the texts of gemm_ex's arguments, with no D. It is a plain gemm where the BLAS has one of these types."""
    types = {texts[name] for name in ("a_type", "b_type", "c_type")}
    if len(types) == 1 and types < {"f32_r", "f64_r", "f32_c", "f64_c"}:
        routine = ROUTINES[batched_name("gemm", batching)]
        return call_from_texts(routine, routine.precision(types), texts)
    routine = ROUTINES[batched_name("gemm_ex", batching)]
    integers = all(texts[name].startswith(("i", "u")) for name in ("a_type", "b_type"))
    compute = "i32_r" if integers else "f32_c" if is_complex(texts["a_type"]) else "f32_r"
    return call_from_texts(routine, None, netlib.with_outputs(routine, {"compute_type": compute, **texts}))


def sharing(seconds: float | None, records: Sequence[Record]) -> list[Entry]:
    """The groups of one call, each with its share of the call's time."""
    note = "a call of several groups is read as a call for each, and any time is shared out by flops"
    total = sum(each.call.flops for each in records)
    shares = [each.call.flops / total if total else 1 / len(records) for each in records]
    return [
        each._replace(seconds=seconds and seconds * share, notes=(*each.notes, note) if records[1:] else each.notes)
        for each, share in zip(records, shares, strict=True)
    ]


def find_routine(name: str) -> tuple[Routine, Precision] | None:
    """One of the BLAS, by a logged name such as "sgemm_batched". The 3M method computes an ordinary product."""
    found = logged_names().get(name.replace("gemm3m", "gemm"))
    return None if found and found[0].lapack else found


def cut_off(name: str, found: int, wanted: int) -> ValueError:
    cause = "is cut off: it has" if found < wanted else "has"
    return ValueError(f"{name} {cause} {found} fields, not {wanted}")
