"""A log as a compact table, so that millions of calls can be compared at once."""

import math
from array import array
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blastrace.formats import BadLine, Entry, Record, Text, UnknownCall, no_calls
from blastrace.routines import Call, Precision, Role, Routine, refs_of
from blastrace.routines.aliasing import aliased
from blastrace.routines.errors import LogError

MOST_SCALARS = 2
UNKNOWN = complex(math.inf, -1234.5)  # stands for a scalar that the log does not hold
_CONFLICT_MARKERS = ("<<<<<<< ", ">>>>>>> ")


class Form(NamedTuple):
    """All that counts of a call, but for its scalars."""

    name: str
    routine: Routine | None
    precision: Precision | None
    values: tuple[Any, ...]  # of `fields_of(routine)`; None where the log does not hold one

    @property
    def multiplies_nothing(self) -> bool:
        if 0 not in self.values or not (call := self.call()) or call.routine.level < 3:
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
    return (*(name for name, role in routine.roles.items() if role not in (Role.SCALAR, Role.OPERAND)), "aliasing")


class Table:
    """Row i is a record: `forms[form[i]]`, with `scalars[i]`, made `counts[i]` times."""

    def __init__(
        self,
        entries: Iterable[Entry],
        path: str | Path,
        names: frozenset[str] | None,
        warn: Callable[[str], None] | None,
    ) -> None:
        """Keeps the calls with these names. Without `warn`, any line that is not understood is an error."""
        self.path = path
        self.rounded = False  # whether it is another library's, whose scalars may have only six digits
        self.ordered = True
        self.vague: set[tuple[str, str]] = set()  # the routines and scalars of which only a class is known
        self._forms: dict[Form, int] = {}
        self._known: dict[tuple[str, str | None], int] = {}
        form, numbers, self.counts = array("q"), array("q"), []
        scalars: list[complex] = []
        bad: list[BadLine] = []
        number = recognised = 0
        for entry in entries:
            recognised += type(entry) not in (Text, BadLine)
            if type(entry) is Record or type(entry) is UnknownCall:
                number += 1
                if names is None or (entry.call.name if isinstance(entry, Record) else entry.name) in names:
                    form.append(self._add(entry, scalars))
                    numbers.append(number)
                    self.counts.append(entry.count)
            elif type(entry) is BadLine:
                bad.append(entry)
            elif type(entry) is Text:
                self._refuse_text(entry, strict=warn is None)
        self._report(bad, warn)
        if not recognised and warn:
            raise LogError(no_calls(str(path)))
        self.forms = list(self._forms)
        self.form, self.numbers = np.array(form, np.int64), np.array(numbers, np.int64)
        self.scalars = np.array(scalars, np.complex128).reshape(-1, MOST_SCALARS)
        self.ordered &= all(count == 1 for count in self.counts)
        del self._forms, self._known

    def __len__(self) -> int:
        return len(self.counts)

    def _add(self, entry: Record | UnknownCall, scalars: list[complex]) -> int:
        if isinstance(entry, UnknownCall):
            scalars += (0, 0)
            return self._forms.setdefault(Form(entry.name, None, None, ()), len(self._forms))
        call = entry.call
        routine, args = call.routine, call.args
        values = [UNKNOWN if args[name] is None else args[name] for name in routine.scalars]
        scalars += (*values, 0, 0)[:MOST_SCALARS]
        self.rounded |= not entry.native
        if entry.source == "profile":
            self.ordered = False
        if entry.vague:
            self.vague.update((call.name, name) for name in entry.vague)
        aliasing = _aliasing(call)
        found = self._known.get((entry.shape, aliasing)) if entry.shape else None
        if found is None:
            form = Form(call.name, routine, call.precision, (*map(args.get, fields_of(routine)[:-1]), aliasing))
            found = self._forms.setdefault(form, len(self._forms))
            if len(self._known) < 100_000:
                self._known[entry.shape, aliasing] = found
        return found

    def _refuse_text(self, entry: Text, *, strict: bool) -> None:
        if entry.text.startswith(_CONFLICT_MARKERS):
            raise LogError(f"{self.path}, line {entry.line}: a merge conflict is not resolved")
        if strict:
            raise LogError(f"{self.path}, line {entry.line}: {entry.text[:60]!r} is not a call")

    def _report(self, bad: list[BadLine], warn: Callable[[str], None] | None) -> None:
        """Other libraries' logs come cut and pasted, but ours are whole unless something is wrong."""
        for line, reason in bad:
            if warn is None or not self.rounded:
                raise LogError(f"{self.path}, line {line}: {reason}")
            warn(f"{self.path}, line {line} is left out: {reason}")


def _aliasing(call: Call) -> str | None:
    """Which operands overlap, such as "d=c" or "y=x+1". Lying apart in one buffer does not count."""
    firsts = {}
    for name in call.routine.operands:
        if refs := refs_of(call.args.get(name)):
            firsts[name] = refs[0]
    if len({ref[0] for ref in firsts.values()}) == len(firsts):
        return "none" if len(firsts) > 1 else None
    addresses = {name: (ref.buffer << 80) + ref.offset * call.element_size(name) for name, ref in firsts.items()}
    placed, overlaps = aliased(call, addresses).args, []
    leaders: dict[int, str] = {}
    for name in firsts:
        leader = leaders.setdefault(placed[name].buffer, name)
        if leader != name:
            distance = placed[name].offset - placed[leader].offset
            overlaps.append(f"{name}={leader}" + (f"{distance:+}" if distance else ""))
    return " ".join(overlaps) or "none"
