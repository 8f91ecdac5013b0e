"""Names the differences between paired calls, and folds those that repeat."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from blastrace.compare.matching import Criteria, Side, paired_in_any_order, paired_in_order, scalars_agree_by_row, sides
from blastrace.compare.table import Fields, Table
from blastrace.formats.spelling import real_speller, scalar_speller
from blastrace.routines import Role
from blastrace.routines.types import real_of

MOST_CHANGES = 1000
_NUMBERS_KEPT = 5
_FARTHEST_TWIN = 1000

Kind = Literal["changed", "removed", "added", "value", "budget"]


@dataclass
class Change:
    """A difference, and its repeats."""

    kind: Kind
    routine: str
    text: str
    calls: list[int]  # the first few, as the first log numbers them; for an added call, as the second does
    count: int
    site: str | None = None  # of the first, in the second log if that has it
    other_sites: list[str] = field(default_factory=list)  # of equal calls, any of which may be the new one

    def __str__(self) -> str:
        verb = f"{self.kind} " if self.kind in ("added", "removed") else ""
        line = f"call {self.calls[0]}, {self.routine}: {verb}{self.text}".rstrip()
        line += f", at {' or '.join([self.site, *self.other_sites])}" if self.site else ""
        later = ", ".join(map(str, self.calls[1:]))
        also = f", also call {later}{', ...' if self.count > len(self.calls) else ''}" if later else ""
        return f"{line} ({self.count} times{also})" if self.count > 1 else line


class Changes:
    """Lists the first MOST_CHANGES kinds of difference, and counts the calls that show others."""

    def __init__(self, a: Side, b: Side, criteria: Criteria) -> None:
        self._a, self._b, self._ignore = a, b, criteria.ignore
        self.in_order = a.table.ordered and b.table.ordered and not criteria.unordered
        self.pairs = pairs = paired_in_order(a, b) if self.in_order else paired_in_any_order(a, b)
        self._fields_changed = cache(self._compare_fields)
        both = np.flatnonzero((pairs.a >= 0) & (pairs.b >= 0))
        agree = np.ones((len(pairs.a), a.scalars.shape[1]), bool)
        agree[both] = scalars_agree_by_row(a, b, pairs.a[both], pairs.b[both])
        same_fields = np.zeros(len(pairs.a), bool)
        b_indexes = {fields: index for index, fields in enumerate(b.table.fields)}
        index_in_b = np.array([b_indexes.get(fields, -1) for fields in a.table.fields], np.int64)[a.table.fields_index]
        same_fields[both] = index_in_b[pairs.a[both]] == b.table.fields_index[pairs.b[both]]
        self.equal = same_fields & agree.all(axis=1)  # for each pair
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
        """Returns whether the rows differ after all. One of them is -1 if the other has no partner."""
        a, b = self._a.table, self._b.table
        table, row = (a, i) if i >= 0 else (b, j)
        fields = table.fields_at(row)
        kind: Kind = "added" if i < 0 else "removed" if j < 0 else "changed"
        changed = self._fields_changed(a.fields_index[i], b.fields_index[j]) if kind == "changed" else ()
        if kind == "changed" and not changed and all(agree):
            return False
        key = (fields.name, changed, agree) if kind == "changed" else (kind, fields)
        if key not in self._folded:
            if len(self._folded) == MOST_CHANGES:
                self.unlisted += count
                return True
            text = ", ".join([*changed, *self._scalar_changes(i, j, agree)]) if kind == "changed" else _sizes(fields)
            site = (b.site_at(j) if j >= 0 else None) or table.site_at(row)
            others = [each for each in self._sites_of_twins(j) if each != site] if kind == "added" else []
            self._folded[key] = Change(kind, fields.name, text, [], 0, site, others)
        change = self._folded[key]
        change.count += count
        if len(change.calls) < _NUMBERS_KEPT:
            change.calls.append(int(table.numbers[row]))
        return True

    def _sites_of_twins(self, row: int) -> list[str]:
        """Of the equal calls that adjoin this one in the second log, or if order does not count, of them all."""
        side = self._b
        if side.table.site_at(row) is None:
            return []
        start = max(row - _FARTHEST_TWIN, 0)
        near = slice(start, row + _FARTHEST_TWIN)
        is_twin = (side.shape[near] == side.shape[row]) & (side.scalars[near] == side.scalars[row]).all(axis=1)
        if self.in_order:
            stretch = np.cumsum(~is_twin)
            is_twin &= stretch == stretch[row - start]
        return side.table.sites_of(start + np.flatnonzero(is_twin))

    def _compare_fields(self, a_index: int, b_index: int) -> tuple[str, ...]:
        a, b = self._a.table.fields[a_index], self._b.table.fields[b_index]
        old, new = {"routine": a.name, **a.by_name()}, {"routine": b.name, **b.by_name()}
        held = [name for name in old if None not in (old[name], new.get(name)) and name not in self._ignore]
        return tuple(f"{name} {old[name]} -> {new[name]}" for name in held if old[name] != new[name])

    def _scalar_changes(self, i: int, j: int, agree: tuple[bool, ...]) -> list[str]:
        routine = self._a.table.fields_at(i).routine
        return [
            f"{name} {_spelled(self._a.table, i, column)} -> {_spelled(self._b.table, j, column)}"
            for column, name in enumerate(routine.scalars if routine else ())
            if not agree[column]
        ]


def changes_between(a: Table, b: Table, criteria: Criteria) -> Changes:
    return Changes(*sides(a, b, criteria), criteria)


def _spelled(table: Table, row: int, column: int) -> str:
    call, value = table.fields_at(row).call(), complex(table.scalars[row, column])
    assert call
    type_name = call.precision.of[call.routine.scalars[column]]
    if value.imag:
        return scalar_speller(type_name, "native")(value)
    return real_speller(real_of(type_name), "native")(value.real)


def _sizes(fields: Fields) -> str:
    call = fields.call()
    if call is None:
        return ""
    names = call.routine.named(Role.FLAG, Role.SIZE, Role.BATCH_COUNT, Role.TYPE)
    return " ".join(f"{name}={call.args[name]}" for name in names if call.args[name] is not None)
