"""A log as a compact table, so that millions of calls can be compared at once."""

import math
from array import array
from collections.abc import Iterable
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blastrace.formats import BadLine, Entry, Record, Text, UnknownCall, no_calls
from blastrace.routines import Call, Precision, Ref, Role, Routine, logged_names, refs_of
from blastrace.routines.aliasing import aliased
from blastrace.routines.errors import LogError

MOST_SCALARS = 2
UNKNOWN = complex(math.inf, -1234.5)  # stands for a scalar that the log does not hold
_MOST_WARNINGS = 5
_SHORT_CUTS = 100_000
_BUFFER = itemgetter(0)
_CONFLICT_MARKERS = ("<<<<<<< ", ">>>>>>> ")


class Form(NamedTuple):
    """All that counts of a call, but for its scalars. It is plain data, which one process can send to another."""

    name: str
    types: tuple[str, ...]  # empty if there is no such routine here
    values: tuple[Any, ...]  # of `fields_of(routine)`; None where the log does not hold one

    @property
    def routine(self) -> Routine | None:
        return logged_names()[self.name][0] if self.types else None

    @property
    def precision(self) -> Precision | None:
        return self.routine.precision(self.types) if self.routine else None

    @property
    def multiplies_nothing(self) -> bool:
        if 0 not in self.values or not (call := self.call()) or not call.routine.compute_bound:
            return False
        return any(call.args[name] == 0 for name in call.routine.named(Role.SIZE))

    def call(self) -> Call | None:
        if self.routine is None or self.precision is None:
            return None
        args = dict.fromkeys(self.routine.params) | dict(zip(fields_of(self.routine), self.values, strict=True))
        return Call(self.routine, self.precision, args)


@cache
def fields_of(routine: Routine | None) -> tuple[str, ...]:
    if routine is None:
        return ()
    return (*routine.shape_params, "aliasing")


class Table:
    """Row i is a record: `forms[form[i]]`, with `scalars[i]`, made `counts[i]` times."""

    def __init__(self, entries: Iterable[Entry], path: str | Path, names: frozenset[str] | None, strict: bool) -> None:
        """Keeps the calls with these names. If `strict`, any line that is not understood is an error."""
        self.path, self._strict = path, strict
        self.rounded = False  # whether it is another library's, whose scalars may have only six digits
        self.ordered = True
        self.vague: set[tuple[str, str]] = set()  # the routines and scalars of which only a class is known
        self._forms: dict[Form, int] = {}
        self._known: dict[tuple[str, str | None], int] = {}  # a short cut to forms, by the reader's key
        self._scalars: list[complex | None] = []
        form, numbers, self.counts = array("q"), array("q"), []
        bad: list[BadLine] = []
        number = auxiliaries = 0
        for entry in entries:
            if isinstance(entry, (Record, UnknownCall)):
                number += 1
                if names is None or (entry.call.name if isinstance(entry, Record) else entry.name) in names:
                    form.append(self._add(entry))
                    numbers.append(number)
                    self.counts.append(entry.count)
            elif isinstance(entry, BadLine):
                bad.append(entry)
            elif isinstance(entry, Text):
                self._refuse_text(entry)
            else:
                auxiliaries += 1
        # Other libraries' logs come cut and pasted, but ours are whole unless something is wrong.
        if bad and (strict or not self.rounded):
            raise LogError(f"{path}, line {bad[0].line}: {bad[0].reason}")
        self.warnings = [f"{path}, line {line} is left out: {reason}" for line, reason in bad[:_MOST_WARNINGS]]
        self.warnings += [f"so are {len(bad) - _MOST_WARNINGS} more lines"] * (len(bad) > _MOST_WARNINGS)
        if not (number or auxiliaries or strict):
            raise LogError(no_calls(str(path)))
        self.forms = list(self._forms)
        self.form, self.numbers = np.array(form, np.int64), np.array(numbers, np.int64)
        known = [UNKNOWN if value is None else value for value in self._scalars]
        self.scalars = np.array(known, np.complex128).reshape(-1, MOST_SCALARS)
        self.ordered &= set(self.counts) <= {1}
        del self._forms, self._known, self._scalars

    def __len__(self) -> int:
        return len(self.counts)

    def _add(self, entry: Record | UnknownCall) -> int:
        """Keeps the row's scalars, and returns the number of its form."""
        if not isinstance(entry, Record):
            self._scalars += (0, 0)
            return self._forms.setdefault(Form(entry.name, (), ()), len(self._forms))
        call = entry.call
        routine, _, args, _ = call
        self._scalars += (*map(args.get, routine.scalars), 0, 0)[:MOST_SCALARS]
        if not entry.native:
            self.rounded = True
            self.ordered &= entry.source != "profile"
        if entry.vague:
            self.vague.update((call.name, name) for name in entry.vague)
        aliasing = _aliasing(call)
        found = self._known.get((entry.shape, aliasing))
        if found is None:
            found = self._forms.setdefault(_form_of(call, aliasing), len(self._forms))
            if entry.shape and len(self._known) < _SHORT_CUTS:
                self._known[entry.shape, aliasing] = found
        return found

    def _refuse_text(self, entry: Text) -> None:
        if entry.text.startswith(_CONFLICT_MARKERS):
            raise LogError(f"{self.path}, line {entry.line}: a merge conflict is not resolved")
        if self._strict:
            raise LogError(f"{self.path}, line {entry.line}: {entry.text[:60]!r} is not a call")


def _aliasing(call: Call) -> str | None:
    """Which operands overlap, such as "d=c" or "y=x+1". Lying apart in one buffer does not count."""
    routine, _, args, _ = call
    places = [*filter(None, map(args.get, routine.operands))]
    if routine.batching == "batched":
        places = [refs_of(place)[0] for place in places]
    if len({*map(_BUFFER, places)}) == len(places):
        return "none" if len(places) > 1 else None
    return _overlaps(_form_of(call, None), tuple(filter(args.get, routine.operands)), tuple(places))


@lru_cache(10_000)
def _overlaps(form: Form, names: tuple[str, ...], places: tuple[Ref, ...]) -> str:
    call = form.call()
    assert call
    addresses = {
        name: (ref.buffer << 80) + ref.offset * call.element_size(name) for name, ref in zip(names, places, strict=True)
    }
    placed, overlaps = aliased(call, addresses).args, []
    leaders: dict[int, str] = {}
    for name in names:
        leader = leaders.setdefault(placed[name].buffer, name)
        if leader != name:
            distance = placed[name].offset - placed[leader].offset
            overlaps.append(f"{name}={leader}" + (f"{distance:+}" if distance else ""))
    return " ".join(overlaps) or "none"


def _form_of(call: Call, aliasing: str | None) -> Form:
    return Form(call.name, call.precision.types, (*map(call.args.get, fields_of(call.routine)[:-1]), aliasing))
