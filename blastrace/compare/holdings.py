"""What a capture holds of each row of its table, kept so that the data of many calls can be read together."""

from array import array
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from blastrace.compare.align import hashed
from blastrace.formats import Record, UnknownCall, call_from_json, call_to_json
from blastrace.formats.capture.bulk import BulkReader, Form, Locator
from blastrace.operands import Array, Snapshot
from blastrace.routines import Call, validate
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import Error
from blastrace.verify import Verdict, assess
from blastrace.verify.verdict import doubtful_among

_NOTHING = (Form(), ())


class Kind(NamedTuple):
    """What rows have in common. It is plain data, which one process can send to another."""

    call: dict[str, Any] | None  # one of them, as JSON; None if there is no such routine here
    inputs: Form = Form()
    outputs: Form = Form()
    outcome: str | None = "ok"


class Holdings:
    def __init__(self) -> None:
        self.kinds: list[Kind] = []
        self.kind_of_row, self.places = array("q"), array("q")
        self.starts = array("q")  # among the places: of each row's inputs, and then of its outputs
        self._indexes: dict[Hashable, int] = {}

    def add(self, entry: Record | UnknownCall, fields_index: int) -> None:
        forms, precision = [], entry.call.precision if type(entry) is Record else None
        for loader in (entry.load_inputs, entry.load_outputs) if type(entry) is Record else (None, None):
            form, places = cast(Locator, loader).located() if loader else _NOTHING
            forms.append(form)
            self.starts.append(len(self.places))
            self.places.extend(places)
        key = (fields_index, precision, *forms, entry.outcome)
        index = self._indexes.get(key)
        if index is None:
            index = self._indexes[key] = len(self.kinds)
            call = call_to_json(entry.call) if type(entry) is Record else None
            self.kinds.append(Kind(call, forms[0], forms[1], entry.outcome))
        self.kind_of_row.append(index)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_indexes": {}}


class Calls(NamedTuple):
    """Of one kind, with their data. Each snapshot has the members of one call after those of another."""

    first: Call
    scalars: Array  # a row for each call
    inputs: Snapshot
    outputs: Snapshot

    def part(self, chosen: Array) -> "Calls":
        """Those at these positions."""
        count = self.first.batch_count
        members = (chosen[:, None] * count + np.arange(count)).ravel()
        inputs, outputs = ({name: data[members] for name, data in side.items()} for side in (self.inputs, self.outputs))
        return Calls(_with_scalars(self.first, self.scalars[chosen[0]]), self.scalars[chosen], inputs, outputs)

    def verdicts(self) -> Iterator[tuple[int, Verdict]]:
        """By position, of those that are not plainly right."""
        if self.first.unmodelled:
            yield from enumerate([Verdict(unjudged=self.first.unmodelled)] * len(self.scalars))
            return
        scalars = {
            name: column if isinstance(self.first.args[name], complex) else column.real
            for name, column in zip(self.first.routine.scalars, self.scalars.T, strict=False)
        }
        count = len(self.scalars)
        doubts = doubtful_among(self.first, count, scalars, self.inputs, self.outputs) if count > 1 else [True]
        for position in np.flatnonzero(doubts).tolist():
            one = self.part(np.array([position])) if count > 1 else self
            yield position, assess(one.first, one.inputs, one.outputs)


class CaptureData:
    """`scalars` are the table's."""

    def __init__(self, holdings: Holdings, scalars: Array, reader: BulkReader) -> None:
        self._kinds, self._scalars, self._reader = holdings.kinds, scalars, reader
        self._kind_of_row, self._places = np.asarray(holdings.kind_of_row), np.asarray(holdings.places)
        self._starts = np.asarray(holdings.starts).reshape(-1, 2)
        self._call = cache(self._valid_call)

    def keys(self, rows: Array) -> Array:
        """Equal for rows that can be loaded and judged together."""
        scalars = self._scalars[rows]
        special = np.where((scalars == 0) | (scalars == 1) | ~np.isfinite(scalars), scalars, 2)
        return hashed([self._kind_of_row[rows], *special.view(np.float64).T])

    def outcome(self, row: int) -> str | None:
        return self._kinds[int(self._kind_of_row[row])].outcome

    def call(self, row: int) -> Call | None:
        """None if it is invalid, or of an unknown routine."""
        call = self._call(int(self._kind_of_row[row]))
        return call and _with_scalars(call, self._scalars[row])

    def is_complete(self, row: int, call: Call) -> bool:
        """Whether the capture has all that it reads and writes."""
        kind, routine = self._kinds[self._kind_of_row[row]], call.routine
        has_inputs = kind.inputs.names and set(filter(call.reads, routine.operands)) <= set(kind.inputs.names)
        return bool(has_inputs) and set(routine.outputs) <= set(kind.outputs.names)

    def load(self, rows: Array) -> Calls:
        """They must have one key, and be complete."""
        call, kind = self.call(rows[0]), self._kinds[self._kind_of_row[rows[0]]]
        assert call
        inputs = self._snapshot(call, kind.inputs, self._starts[rows, 0])
        return Calls(
            call, self._scalars[rows], inputs, self._snapshot(call.afterwards, kind.outputs, self._starts[rows, 1])
        )

    def _snapshot(self, call: Call, form: Form, starts: Array) -> Snapshot:
        snapshot = {}
        for name, slot in zip(form.names, form.slots, strict=True):
            if name in call.routine.operands:
                dtype, stored = DTYPES[call.precision.of[name]], call.layout(name).stored
                data = self._reader.rows(self._places[starts + slot], call.batch_count * stored * dtype.itemsize)
                elements = data.view(dtype).reshape(len(starts) * call.batch_count, stored)
                if name == call.routine.result and form.index_shift:
                    elements += form.index_shift
                snapshot[name] = elements.conj() if name in form.conjugated else elements
        return snapshot

    def _valid_call(self, index: int) -> Call | None:
        described = self._kinds[index].call
        if described is None:
            return None
        try:
            validate(call := call_from_json(described))
        except Error:
            return None
        return call


def _with_scalars(call: Call, values: Array) -> Call:
    """Each keeps its type: complex, float or int."""
    scalars = {}
    for name, value in zip(call.routine.scalars, values.tolist(), strict=False):
        kind = type(call.args[name])
        scalars[name] = value if kind is complex else kind(value.real)
    return call.changed(**scalars)
