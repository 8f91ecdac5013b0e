"""Decides which call of one log stands for which of the other."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from blastrace.compare.align import Level, Span, aligned, hashed
from blastrace.compare.table import UNKNOWN, Form, Table, fields_of
from blastrace.operands import Array
from blastrace.routines.types import real_of

# Rounding differences grow along a computation, so these are far above the roundoff of each type.
_TOLERANCES = {"f64_r": 1e-9, "f32_r": 1e-4, "f16_r": 1e-2, "bf16_r": 5e-2}
_SIX_DIGITS = 1e-5
_BITS_IN_KEY = 12


class Criteria(NamedTuple):
    rtol: float | None = None
    ignore: frozenset[str] = frozenset()
    routines: frozenset[str] | None = None
    unordered: bool = False

    def tolerance(self, type_name: str) -> float:
        return _TOLERANCES.get(real_of(type_name), 0) if self.rtol is None else self.rtol


class Pairs(NamedTuple):
    """Rows of the two tables, with -1 for a call that one lacks, and how often each pair occurs."""

    a: Array
    b: Array
    counts: list[int]


class Side(NamedTuple):
    """A table as far as it counts in one comparison."""

    table: Table
    shape: Array  # equal where all fields agree that both logs always hold
    family: Array  # equal for the same routine, whatever its precision
    scalars: Array
    tolerance: Array


def sides(a: Table, b: Table, criteria: Criteria) -> tuple[Side, Side]:
    forms = (*a.forms, *b.forms)
    unheld: dict[str, set[int]] = defaultdict(set)
    for form in forms:
        if None in form.values:
            unheld[form.name].update(i for i, value in enumerate(form.values) if value is None)
    kept = {
        form.name: [
            i
            for i, name in enumerate(fields_of(form.routine))
            if i not in unheld[form.name] and name not in criteria.ignore
        ]
        for form in {form.name: form for form in forms}.values()
    }

    def side(table: Table) -> Side:
        shapes = [hash((form.name, *[repr(form.values[i]) for i in kept[form.name]])) for form in table.forms]
        families = [hash(form.routine.base.removesuffix("_ex") if form.routine else form.name) for form in table.forms]
        scalars, tolerance = _scalars(table, a.vague | b.vague, criteria)
        if a.rounded or b.rounded:
            tolerance = np.maximum(tolerance, _SIX_DIGITS)
            # rocBLAS may log alpha as 0 where nothing is multiplied by it.
            scalars[np.array([form.multiplies_nothing for form in table.forms], bool)[table.form], 0] = UNKNOWN
        shape, family = (np.array(keys, np.int64)[table.form] for keys in (shapes, families))
        return Side(table, shape, family, scalars, tolerance)

    return side(a), side(b)


def _scalars(table: Table, vague: set[tuple[str, str]], criteria: Criteria) -> tuple[Array, Array]:
    """Each row's scalars, as far as they count, and their tolerances."""
    kinds: dict[Hashable, Form] = {form[:2]: form for form in table.forms}  # by name and types
    numbers = {kind: number for number, kind in enumerate(kinds)}
    kind_of_row = np.array([numbers[form[:2]] for form in table.forms], np.int64)[table.form]
    scalars, tolerance = table.scalars.copy(), np.zeros(table.scalars.shape)
    for number, form in enumerate(kinds.values()):
        rows = np.flatnonzero(kind_of_row == number)
        for column, name in enumerate(form.routine.scalars if form.routine else ()):
            assert form.precision
            tolerance[rows, column] = criteria.tolerance(form.precision.of[name])
            if name in criteria.ignore:
                scalars[rows, column] = UNKNOWN
            elif (form.name, name) in vague:
                scalars[rows[~np.isin(scalars[rows, column], (0, 1, -1, UNKNOWN))], column] = 2
    return scalars, tolerance


def scalars_agree(a: Side, b: Side, a_rows: Array | slice | int, b_rows: Array | slice | int) -> Array:
    x, y = a.scalars[a_rows], b.scalars[b_rows]
    with np.errstate(all="ignore"):
        limit = np.maximum(a.tolerance[a_rows], b.tolerance[b_rows]) * np.maximum(abs(x), abs(y))
        near = (abs(x - y) <= limit) & np.isfinite(x) & np.isfinite(y)
    agree: Array = near | (x == y) | (np.isnan(x) & np.isnan(y)) | (x == UNKNOWN) | (y == UNKNOWN)
    return agree


def _common_length(a: Side, b: Side, a_rows: Array, b_rows: Array) -> int:
    same = (a.shape[a_rows] == b.shape[b_rows]) & scalars_agree(a, b, a_rows, b_rows).all(axis=1)
    return int(np.argmin(np.append(same, False)))


def _fine_keys(side: Side) -> Array:
    """The shape with the leading bits of the scalars. It only guides the alignment; tolerances judge it."""
    return hashed([side.shape, *_leading_bits(side.scalars.view(np.float64)).T])


def _leading_bits(values: Array) -> Array:
    fraction, exponent = np.frexp(values)
    with np.errstate(all="ignore"):
        rounded: Array = np.ldexp(np.round(fraction * 2**_BITS_IN_KEY), exponent - _BITS_IN_KEY)
    return rounded


def paired_in_order(a: Side, b: Side) -> Pairs:
    m, n = len(a.table), len(b.table)
    steps = np.arange(min(m, n))
    head = _common_length(a, b, steps, steps)
    tail = _common_length(a, b, m - 1 - steps[: len(steps) - head], n - 1 - steps[: len(steps) - head])
    fine = (_fine_keys(a), _fine_keys(b))
    shapes = (a.shape, b.shape)
    levels = [Level(*fine, 8), Level(*fine, 3), Level(*shapes, 8), Level(*shapes, 1), Level(a.family, b.family, 1)]
    partner = np.full(m, -1)
    for span in (
        Span(0, head, 0, head),
        *aligned(Span(head, m - tail, head, n - tail), levels),
        Span(m - tail, m, n - tail, n),
    ):
        partner[span.a_start : span.a_stop] = range(span.b_start, span.b_stop)
    added = np.setdiff1d(np.arange(n), partner)
    a_rows, b_rows = np.append(np.arange(m), np.full(len(added), -1)), np.append(partner, added)
    # A removed call comes right after the last call that the second log still has.
    order = np.argsort(np.append(np.maximum.accumulate(partner), added), kind="stable")
    return Pairs(a_rows[order], b_rows[order], [1] * len(order))


def paired_in_any_order(a: Side, b: Side) -> Pairs:
    """Equal calls cancel, then those of one shape pair off, then those of one routine."""
    left = [dict(enumerate(side.table.counts)) for side in (a, b)]
    found = list(_merged(a, b, left, "shape", exact=True))
    found += _merged(a, b, left, "shape", exact=False)
    found += _merged(a, b, left, "family", exact=False)
    found += [(row, -1, count) for row, count in left[0].items()] + [(-1, row, count) for row, count in left[1].items()]
    found.sort(key=lambda pair: max(pair[:2]))
    rows = np.array([pair[:2] for pair in found], np.int64).reshape(-1, 2)
    return Pairs(rows[:, 0], rows[:, 1], [pair[2] for pair in found])


def _merged(a: Side, b: Side, left: list[dict[int, int]], key: str, *, exact: bool) -> Iterator[tuple[int, int, int]]:
    """Walks what is left of both logs in sorted order, and takes out what it pairs."""
    (a_rows, a_keys), (b_rows, b_keys) = (_sorted(side, rows, key) for side, rows in zip((a, b), left, strict=True))
    i = j = 0
    while i < len(a_rows) and j < len(b_rows):
        x, y = a_rows[i], b_rows[j]
        if a_keys[i] == b_keys[j] or (a_keys[i][0] == b_keys[j][0] and (not exact or scalars_agree(a, b, x, y).all())):
            count = min(left[0][x], left[1][y])
            yield x, y, count
            for rows, row in zip(left, (x, y), strict=True):
                rows[row] -= count
                if rows[row] == 0:
                    del rows[row]
            i, j = i + (x not in left[0]), j + (y not in left[1])
        elif a_keys[i] < b_keys[j]:
            i += 1
        else:
            j += 1


def _sorted(side: Side, remaining: dict[int, int], key: str) -> tuple[list[int], list[tuple[float, ...]]]:
    rows = np.fromiter(remaining, np.int64)
    scalars = np.nan_to_num(side.scalars[rows].view(np.float64))
    # Leading bits come first, so that rounding in one scalar does not decide the order before the other has its say.
    columns = [getattr(side, key)[rows], *_leading_bits(scalars).T, *scalars.T]
    order = np.lexsort(columns[::-1])
    return rows[order].tolist(), list(zip(*(column[order].tolist() for column in columns), strict=True))
