"""Compares only how much each routine does, which rounding and threads hardly change."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from blastrace.compare.changes import Change
from blastrace.compare.table import Table
from blastrace.operands import Array


class Spending(NamedTuple):
    calls: int = 0
    flops: float = 0


def spending(table: Table) -> dict[str, Spending]:
    """By routine."""
    spent: dict[str, Spending] = defaultdict(Spending)
    totals = np.bincount(table.fields_index, np.array(table.counts, np.float64), len(table.fields))
    for fields, total in zip(table.fields, totals.tolist(), strict=True):
        call, so_far = fields.call(), spent[fields.name]
        spent[fields.name] = Spending(so_far.calls + int(total), so_far.flops + (total * call.flops if call else 0))
    return {name: each for name, each in spent.items() if each.calls}


def net_change(a: Table, b: Table) -> dict[str, dict[str, float]]:
    """By routine, how many more calls and flops the second log has, where that is not zero."""
    net = {name: {"calls": new.calls - old.calls, "flops": new.flops - old.flops} for name, old, new in _paired(a, b)}
    return {name: row for name, row in net.items() if any(row.values())}


def least_budget(a: Table, b: Table) -> float:
    """With which the two agree."""
    return max((_drift(old, new) for _, old, new in _paired(a, b)), default=0)


def beyond_budget(a: Table, b: Table, budget: float) -> list[Change]:
    changes = []
    for name, old, new in _paired(a, b):
        if _drift(old, new) > budget:
            table, other = (b, a) if new >= old else (a, b)
            rows = _likeliest_rows(table, other, name)
            text = f"{old.calls:,} -> {new.calls:,} calls and {old.flops:.4g} -> {new.flops:.4g} flops in all"
            text += f", beyond the budget of {budget:g}"
            site, *other_sites = table.sites_of(rows) or [""]
            changes.append(Change("budget", name, text, [int(table.numbers[rows[0]])], 1, site or None, other_sites))
    return changes


def _paired(a: Table, b: Table) -> list[tuple[str, Spending, Spending]]:
    old, new = spending(a), spending(b)
    return [(name, old.get(name, Spending()), new.get(name, Spending())) for name in sorted({*old, *new})]


def _drift(old: Spending, new: Spending) -> float:
    """As a share of the old."""
    return max(abs(y - x) / x if x else np.inf if y else 0 for x, y in zip(old, new, strict=True))


def _likeliest_rows(table: Table, other: Table, name: str) -> Array:
    """The calls of the shape of this routine that the table has most in excess, by flops and then by calls."""
    counts = [
        np.bincount(each.fields_index, np.array(each.counts, np.float64), len(each.fields)) for each in (table, other)
    ]
    theirs = dict(zip(other.fields, counts[1].tolist(), strict=True))

    def excess(index: int) -> tuple[float, float]:
        fields = table.fields[index]
        calls, call = counts[0][index] - theirs.get(fields, 0), fields.call()
        return calls * (call.flops if call else 0), calls

    indexes = [index for index, fields in enumerate(table.fields) if fields.name == name and counts[0][index]]
    return np.flatnonzero(table.fields_index == max(indexes, key=excess))
