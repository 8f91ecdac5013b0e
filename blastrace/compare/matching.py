"""Decides which call of one log stands for which of the other."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blastrace.compare.align import Level, Span, aligned, hashed
from blastrace.compare.coverage import Coverage
from blastrace.compare.table import Fields, Table
from blastrace.operands import Array
from blastrace.routines import Role
from blastrace.routines.types import real_of

# Rounding differences grow along a computation, so these are far above the roundoff of each type.
_TOLERANCES = {"f64_r": 1e-9, "f32_r": 1e-4, "f16_r": 1e-2, "bf16_r": 5e-2}
_SIX_DIGITS = 1e-5
_BITS_IN_KEY = 12
_BLOCK_ROWS = 2**15


class Criteria(NamedTuple):
    rtol: float | None = None
    ignore: frozenset[str] = frozenset()
    unordered: bool = False
    coverage: Coverage = Coverage()
    budget: float | None = None  # if given, only each routine's calls and flops are compared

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
    scalars: Array  # infinite where they do not count, so that those rows are sorted last
    counted: Array  # for each scalar, whether the log holds it and the criteria keep it
    tolerance: Array


def fields_left_out(a: Table, b: Table, criteria: Criteria) -> dict[str, set[str]]:
    """For each routine, those that are ignored, or that either log lacks."""
    left_out: dict[str, set[str]] = defaultdict(lambda: set(criteria.ignore))
    for fields in (*a.fields, *b.fields):
        if None in fields.values:
            left_out[fields.name].update(name for name, value in fields.by_name().items() if value is None)
    return left_out


def sides(a: Table, b: Table, criteria: Criteria) -> tuple[Side, Side]:
    left_out = fields_left_out(a, b, criteria)

    def side(table: Table) -> Side:
        shapes, families = [], []
        for fields in table.fields:
            routine, skipped = fields.routine, left_out[fields.name]
            compared = [repr(value) for name, value in fields.by_name().items() if name not in skipped]
            shapes.append(hash((fields.name, *compared)))
            families.append(hash(routine.base.removesuffix("_ex") if routine else fields.name))
        scalars, counted, tolerance = _scalars(table, a.vague | b.vague, criteria)
        if a.rounded or b.rounded:
            tolerance = np.maximum(tolerance, _SIX_DIGITS)
            # rocBLAS may log alpha, the first scalar, as 0 where nothing is multiplied by it.
            counted[np.array([*map(_multiplies_nothing, table.fields)], bool)[table.fields_index], 0] = False
        shape, family = (np.array(keys, np.int64)[table.fields_index] for keys in (shapes, families))
        scalars[~counted] = np.inf
        return Side(table, shape, family, scalars, counted, tolerance)

    return side(a), side(b)


def _multiplies_nothing(fields: Fields) -> bool:
    routine = fields.routine if 0 in fields.values else None
    return bool(routine and routine.compute_bound and 0 in map(fields.by_name().get, routine.named(Role.SIZE)))


def _scalars(table: Table, vague: set[tuple[str, str]], criteria: Criteria) -> tuple[Array, Array, Array]:
    """Each row's scalars, which of them count, and their tolerances."""
    by_precision = defaultdict(list)
    for index, fields in enumerate(table.fields):
        by_precision[fields.name, fields.types].append(index)
    scalars, counted, tolerance = table.scalars.copy(), table.held.copy(), np.zeros(table.scalars.shape)
    for indexes in by_precision.values():
        if (call := table.fields[indexes[0]].call()) is None:
            continue
        rows = np.flatnonzero(np.isin(table.fields_index, indexes))
        for column, name in enumerate(call.routine.scalars):
            tolerance[rows, column] = criteria.tolerance(call.precision.of[name])
            counted[rows, column] &= criteria.ignore.isdisjoint((name, "scalars"))
            if (call.name, name) in vague:  # reduced to their classes, as a profile has them
                scalars[rows[~np.isin(scalars[rows, column], (0, 1, -1))], column] = 2
    return scalars, counted, tolerance


def scalars_agree(a: Side, b: Side, a_rows: Array | int, b_rows: Array | int) -> Array:
    x, y = a.scalars[a_rows], b.scalars[b_rows]
    with np.errstate(all="ignore"):
        limit = np.maximum(a.tolerance[a_rows], b.tolerance[b_rows]) * np.maximum(abs(x), abs(y))
        near = (abs(x - y) <= limit) & np.isfinite(x) & np.isfinite(y)
    agree: Array = near | (x == y) | (np.isnan(x) & np.isnan(y)) | ~(a.counted[a_rows] & b.counted[b_rows])
    return agree


def scalars_agree_by_row(a: Side, b: Side, a_rows: Array, b_rows: Array) -> Array:
    """A block at a time, so that the work takes little memory."""
    blocks = (np.array_split(rows, len(rows) // _BLOCK_ROWS + 1) for rows in (a_rows, b_rows))
    return np.concatenate([scalars_agree(a, b, *block) for block in zip(*blocks, strict=True)])


def _common_length(a: Side, b: Side, a_rows: Array, b_rows: Array) -> int:
    same = (a.shape[a_rows] == b.shape[b_rows]) & scalars_agree_by_row(a, b, a_rows, b_rows).all(axis=1)
    return int(np.argmin(np.append(same, False)))


def _fine_keys(side: Side) -> Array:
    """The shape with the leading bits of the scalars. It only guides the alignment; tolerances judge it."""
    return hashed([side.shape, *map(_leading_bits, side.scalars.view(np.float64).T)])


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
        same_group = a_keys[i][0] == b_keys[j][0]
        if same_group and (not exact or a_keys[i] == b_keys[j] or scalars_agree(a, b, x, y).all()):
            count = min(left[0][x], left[1][y])
            yield x, y, count
            for rows, row in zip(left, (x, y), strict=True):
                rows[row] -= count
                if rows[row] == 0:
                    del rows[row]
            i = i if x in left[0] else i + 1
            j = j if y in left[1] else j + 1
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
