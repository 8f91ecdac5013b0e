"""Names the differences between paired calls, and folds those that repeat."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from blastrace.compare.matching import Criteria, Pairs, Side, scalars_agree
from blastrace.compare.table import UNKNOWN, Form, Table, fields_of
from blastrace.formats.spelling import real_speller
from blastrace.routines import Role
from blastrace.routines.types import real_of

MOST_CHANGES = 1000
_NUMBERS_KEPT = 5

Kind = Literal["changed", "removed", "added", "value"]


@dataclass
class Change:
    """A difference, and its repeats."""

    kind: Kind
    routine: str
    text: str
    calls: list[int]  # the first few, as the first log numbers them; for an added call, as the second does
    count: int


class Changes:
    """Lists the first MOST_CHANGES kinds of difference, and counts the calls that show others."""

    def __init__(self, a: Side, b: Side, pairs: Pairs, criteria: Criteria) -> None:
        self._a, self._b, self._ignore = a, b, criteria.ignore
        self._fields_changed = cache(self._compare_forms)
        both = np.flatnonzero((pairs.a >= 0) & (pairs.b >= 0))
        agree = np.ones((len(pairs.a), a.scalars.shape[1]), bool)
        agree[both] = scalars_agree(a, b, pairs.a[both], pairs.b[both])
        same_form = np.zeros(len(pairs.a), bool)
        numbers = {form: number for number, form in enumerate(b.table.forms)}
        twins = np.array([numbers.get(form, -1) for form in a.table.forms], np.int64)
        same_form[both] = twins[a.table.form[pairs.a[both]]] == b.table.form[pairs.b[both]]
        self.equal = same_form & agree.all(axis=1)  # for each pair
        self.unlisted = 0
        self._folded: dict[Hashable, Change] = {}
        for index in np.flatnonzero(~self.equal).tolist():
            i, j, count = int(pairs.a[index]), int(pairs.b[index]), pairs.counts[index]
            if len(self._folded) == MOST_CHANGES and (i < 0 or j < 0 or a.shape[i] != b.shape[j]):
                self.unlisted += count
            else:
                self.equal[index] = not self._add(i, j, count, tuple(agree[index].tolist()))
        self.listed = list(self._folded.values())

    def _add(self, i: int, j: int, count: int, agree: tuple[bool, ...]) -> bool:
        side, row = (self._a, i) if i >= 0 else (self._b, j)
        form = side.table.forms[side.table.form[row]]
        if i < 0 or j < 0:
            key: Hashable = (i < 0, form)
        else:
            fields = self._fields_changed(self._a.table.form[i], self._b.table.form[j])
            if not fields and all(agree):
                return False
            key = (form.name, fields, agree)
        if key not in self._folded:
            if len(self._folded) == MOST_CHANGES:
                self.unlisted += count
                return True
            kind: Kind = "added" if i < 0 else "removed" if j < 0 else "changed"
            text = ", ".join([*fields, *self._scalar_changes(form, i, j, agree)]) if kind == "changed" else _sizes(form)
            self._folded[key] = Change(kind, form.name, text, [], 0)
        change = self._folded[key]
        change.count += count
        if len(change.calls) < _NUMBERS_KEPT:
            change.calls.append(int(side.table.numbers[row]))
        return True

    def _compare_forms(self, a_number: int, b_number: int) -> tuple[str, ...]:
        a, b = self._a.table.forms[a_number], self._b.table.forms[b_number]
        theirs = dict(zip(fields_of(b.routine), b.values, strict=True))
        values: list[tuple[str, Any, Any]] = [("routine", a.name, b.name)]
        values += [(name, value, theirs.get(name)) for name, value in zip(fields_of(a.routine), a.values, strict=True)]
        held = [(name, old, new) for name, old, new in values if None not in (old, new) and name not in self._ignore]
        return tuple(f"{name} {old} -> {new}" for name, old, new in held if old != new)

    def _scalar_changes(self, form: Form, i: int, j: int, agree: tuple[bool, ...]) -> list[str]:
        other = self._b.table.forms[self._b.table.form[j]]
        return [
            f"{name} {_spelled(form, name, self._a.table.scalars[i, column])} -> "
            f"{_spelled(other, name, self._b.table.scalars[j, column])}"
            for column, name in enumerate(form.routine.scalars if form.routine else ())
            if not agree[column]
        ]


def _spelled(form: Form, name: str, value: Any) -> str:
    assert form.precision
    spell, number = real_speller(real_of(form.precision.of[name]), "native"), complex(value)
    imaginary = f"{'+' * (not number.imag < 0)}{spell(number.imag)}j" if number.imag else ""
    return "?" if number == UNKNOWN else spell(number.real) + imaginary


def _sizes(form: Form) -> str:
    call = form.call()
    if call is None:
        return ""
    names = call.routine.named(Role.FLAG, Role.SIZE, Role.BATCH_COUNT, Role.TYPE)
    return " ".join(f"{name}={call.args[name]}" for name in names if call.args[name] is not None)


def net_change(a: Table, b: Table) -> dict[str, dict[str, float]]:
    """By routine, how many more calls and flops the second log has, where that is not zero."""
    times: Counter[Form] = Counter()
    for table, sign in ((a, -1), (b, 1)):
        totals = np.bincount(table.form, np.array(table.counts, np.float64), len(table.forms))
        for form, total in zip(table.forms, totals.tolist(), strict=True):
            times[form] += sign * int(total)
    net: dict[str, dict[str, float]] = {}
    for form, count in times.items():
        if count:
            call, row = form.call(), net.setdefault(form.name, {"calls": 0, "flops": 0.0})
            row["calls"] += count
            row["flops"] += count * call.flops if call else 0
    return {name: row for name, row in sorted(net.items()) if any(row.values())}
