"""Trace lines: ours, and rocBLAS's of every version, also as a spreadsheet saves them."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

from blastrace.formats import values
from blastrace.formats.bench_options import MATH_MODES
from blastrace.formats.entries import Auxiliary, Entry, MathMode, Record, UnknownCall
from blastrace.formats.quirks import quirks
from blastrace.formats.readers import spreadsheet
from blastrace.formats.readers.format import Boundary, Context, Format, cut_off
from blastrace.formats.readers.names import AUXILIARY, FOREIGN, LoggedName, resolve
from blastrace.formats.spelling import INNER
from blastrace.interfaces import netlib
from blastrace.routines import ROUTINES, Call, Mode, Ref, Role, Terms, logged_names
from blastrace.routines.aliasing import aliaser

_ATOMICS = {"atomics_allowed": True, "atomics_not_allowed": False}
_ATOMICS_FIELD = re.compile(r"atomics_(?:not_)?allowed(?!\W{1,4}atomics_)(?:\W{1,4}inner\b)?", re.IGNORECASE)
_ENDINGS = ("_allowed", f"_allowed,{INNER}")
_FIELD = re.compile(r"\([^()]*\)|[^,]+")
_TITLE = "blastrace and rocBLAS trace logs"
_HINTS = ("rocblas_", "blastrace_", "scal_batched", "nrm2_")
_MARKER = re.compile(
    r"""(?:rocblas_|blastrace_|\b(?=[sdcz]{1,2}scal_batched|nrm2_\w{0,16}ex))\w{1,60}+
        (?:"?\ *[,;\t](?:rocblas_gemm\w*backend|(?=\S|$|\ +"?(?:[-\d]|[a-z]\b|atomics))))
        |^(?:rocblas_|blastrace_)\w{1,60}+\s*$""",
    re.IGNORECASE | re.VERBOSE,
)
_new = tuple.__new__  # a NamedTuple's own constructor costs as much as the rest of a line
_CALL, _LINE, _NOTES = map(Record._fields.index, ("call", "line", "notes"))


class _ShapeReader:
    """Reads the lines of one shape, which differ only in scalars and operands. The rest is worked out once."""

    def __init__(self, order: "_FieldOrder", fields: Sequence[str]) -> None:
        name, places = order.name, order.places
        routine = name.routine
        fixed = {
            param: values.parsed(param, values.parser_of(routine, param), fields[place])
            for param, place in places.items()
            if param in routine.shape_params
        }
        mode = Mode(bool(order.atomics), name.ilp64, inner=order.inner)
        self.call = values.make_call(routine, name.precision, fixed, mode)
        defaulted = frozenset({"atomics"} if order.atomics is None else ())
        model = Record(self.call, source="trace", defaulted=defaulted, shape=self.call.shape, native=name.native)
        self.record_fields: list[Any] = list(model)
        of = self.call.precision.of
        self.halves = any(of[param] == "f16_r" for param in routine.scalars)
        scalars = [param for param in routine.scalars if param in places]
        self.parsers = [(param, places[param], values.scalar(of[param])) for param in scalars]
        operands = [(param, places[param]) for param in routine.operands if param in places]
        self.addresses = [] if name.native else operands
        if name.native:
            parse = values.operand(routine, fixed.get("batch_count"))
            self.parsers += [(param, place, parse) for param, place in operands]

    @cached_property
    def refs_at(self) -> Callable[[Sequence[int | None]], dict[str, Ref]]:
        return aliaser(self.call, [param for param, _ in self.addresses])

    def record(self, fields: Sequence[str], line: int) -> Record:
        routine, precision, fixed, mode = self.call
        args = {**fixed}
        addresses = []
        try:
            for param, index, parse in self.parsers:
                args[param] = parse(fields[index])
            for param, index in self.addresses:  # noqa: B007 (the error names it)
                addresses.append(values.address(fields[index]))
        except ValueError as error:
            raise ValueError(f"{param} = {fields[index][:40]!r} {error}") from None
        if any(addresses):
            args.update(self.refs_at(addresses))
        call = _new(Call, (routine, precision, args, mode))
        notes = values.scalar_notes(call) if self.halves else ()
        record = self.record_fields.copy()
        record[_CALL], record[_LINE], record[_NOTES] = call, line, notes
        return _new(Record, record)


class _FieldOrder:
    """One order in which a routine's fields have been logged."""

    def __init__(self, name: LoggedName, params: Sequence[str], atomics: bool | None, inner: bool) -> None:
        routine = name.routine
        self.name, self.atomics, self.inner = name, atomics, inner
        self.places = netlib.with_outputs(routine, {param: i for i, param in enumerate(params, 1) if param != "-"})
        self.shape_of = itemgetter(0, *(self.places[param] for param in routine.shape_params if param in self.places))
        self.superseded = quirks(routine).traced_twice and tuple(params) != routine.params


_readers: dict[tuple[_FieldOrder, Any], _ShapeReader] = {}
_MOST_SHAPES = 20_000


def _orders(name: LoggedName, modern: bool) -> Iterator[tuple[LoggedName, Sequence[str]]]:
    yield name, name.routine.params
    if name.native:
        return
    odd = quirks(name.routine)
    for order in map(str.split, odd.traces):
        yield name, [param for param in name.routine.params if f"~{param}" not in order] if "~" in order[0] else order
    if name.routine.named(Role.OPTION) and not modern:
        yield name, (*name.routine.params, "-", "-")  # a workspace, up to ROCm 2.6
    for other in odd.misnames:
        yield name.batched_as(ROUTINES[other]), ROUTINES[other].params


@lru_cache(1024)
def _fitting_orders(text: str, count: int, atomics: bool | None, inner: bool) -> list[_FieldOrder]:
    """Those that fit a line with this name and this many fields."""
    name = resolve(text)
    if name is None:
        return []
    if name.native and atomics is None:
        raise ValueError(f"{text} is cut off: it does not end in the atomics mode")
    orders = _orders(name, atomics is not None)
    fitting = [_FieldOrder(each, order, atomics, inner) for each, order in orders if len(order) == count]
    if not fitting:
        raise cut_off(text, count, len(name.routine.params))
    return fitting


def read_fields(fields: Sequence[str], line: int = 0) -> Entry | None:
    if inner := fields[-1] == INNER:
        fields = fields[:-1]
    atomics = _ATOMICS.get(fields[-1])
    if atomics is not None and "=" in fields[-2]:
        return _with_terms([*fields, INNER] if inner else fields, line)
    failure = None
    for order in _fitting_orders(fields[0], len(fields) - (1 if atomics is None else 2), atomics, inner):
        try:
            key = (order, order.shape_of(fields))
            reader = _readers.get(key)
            if reader is None:
                if len(_readers) >= _MOST_SHAPES:
                    _readers.clear()
                reader = _readers[key] = _ShapeReader(order, fields)
            return Auxiliary(fields[0], line) if order.superseded else reader.record(fields, line)
        except ValueError as error:
            failure = failure or error
    if failure:
        raise ValueError(f"{fields[0]}: {failure}")
    if fields[0] == "rocblas_set_math_mode" and len(fields) == 3 and fields[1] in MATH_MODES:  # not refused
        return MathMode(MATH_MODES[fields[1]], line)
    if AUXILIARY.match(fields[0]):
        on_our_handle = fields[0].startswith("blastrace_") and atomics is not None
        return Auxiliary(fields[0], line, ",".join(fields) if on_our_handle else "")
    if FOREIGN.search(fields[0]) or atomics is not None:
        return UnknownCall(fields[0].removeprefix("rocblas_"), line=line, source="trace")
    stem = fields[0].partition("_")[2]
    if len(fields) == 1 and any(name.startswith(stem) for name in logged_names()):
        raise ValueError(f"{fields[0]} is cut off")
    return None


def _with_terms(fields: Sequence[str], line: int) -> Entry | None:
    """They stand before the atomics mode, so that a line which has lost some is seen to be cut."""
    entry = read_fields([fields[0], *(field for field in fields[1:] if "=" not in field)], line)
    if not isinstance(entry, Record):
        return entry
    words = dict(field.split("=", 1) for field in fields if "=" in field)
    if unknown := words.keys() - set(Terms._fields):
        raise ValueError(f"{fields[0]}: {min(unknown)[:40]!r} is not a term of a call")
    return entry._replace(call=entry.call.on_terms(Terms.of(words)))


def read_clean(text: str, line: int) -> Entry | None:
    """A line that is a whole record just as it was logged; None for any other."""
    if not (text.endswith(_ENDINGS) and text.startswith(("blastrace_", "rocblas_"))):
        return None
    try:
        return read_fields(_FIELD.findall(text) if "(" in text else text.split(","), line)
    except ValueError:
        return None


def _fields(text: str) -> list[str]:
    """The cells of a line, whatever a spreadsheet has done to it, and without what follows the record."""
    end = _ATOMICS_FIELD.search(text)
    text = text[: end.end()] if end else re.split(r"`|\\n| {3}", text, maxsplit=1)[0]
    fields: list[str] = []
    for cell in spreadsheet.cells(text.lower()):
        if fields and fields[-1].startswith("(") and not fields[-1].endswith(")") and len(fields[-1]) < 60:
            fields[-1] = f"{fields[-1].replace(',', '.')},{cell}"  # the second half of a complex number
        else:
            fields.append(cell)
    if "atomics_not_allowed".startswith(fields[-1]) and fields[-1] not in _ATOMICS and not AUXILIARY.match(fields[0]):
        raise ValueError(f"{fields[0]} is cut off")
    return fields


def _read(text: str, context: Context) -> Entry | None:
    fields = _fields(text)
    entry = read_fields(fields)
    if isinstance(entry, Record) and entry.defaulted and context.boundary in (Boundary.FENCE, Boundary.ABRUPT):
        # Without the atomics field, only an older log's other lines or its numbered flags show that it is whole.
        before = context.previous
        numbered = entry.call.routine.named(Role.FLAG) and fields[1].isdecimal()
        modern = not before.defaulted if before and before.source == "trace" else context.boundary is Boundary.ABRUPT
        if modern and not numbered:
            raise ValueError(f"{fields[0]} is cut off: it does not end in the atomics mode")
    return entry


def _join(text: str, line: str) -> str | None:
    return text + line if re.fullmatch(r"[\w,.+\-()|?%=:]+[\s`]*", line) else None


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, finished=_ATOMICS_FIELD.search, join=_join)
