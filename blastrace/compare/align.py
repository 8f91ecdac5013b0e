"""Aligns two sequences in time that grows with their length, however many differences there are.

Two sequences are walked together while they agree. After a difference, the walk resumes at the nearest place where
a run of several items agrees again, and the gap is aligned likewise with shorter runs and coarser keys.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blastrace.operands import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Span(NamedTuple):
    a_start: int
    a_stop: int
    b_start: int
    b_stop: int


class Level:
    """Items agree if their keys are equal, and the walk resumes where `run` of them do."""

    def __init__(self, a_keys: Array, b_keys: Array, run: int) -> None:
        self._keys, self._run = (a_keys, b_keys), run

    @cached_property
    def keys(self) -> list[memoryview]:
        """A memoryview is indexed several times faster than an array."""
        return [keys.data for keys in self._keys]

    @cached_property
    def runs(self) -> list[memoryview]:
        """A hash of the run that starts at each item."""
        padded = (np.append(keys, [-1] * self._run) for keys in self._keys)
        return [hashed([keys[i : i - self._run] for i in range(self._run)]).data for keys in padded]


def hashed(columns: Sequence[Array]) -> Array:
    """One number for each row of these 64-bit columns."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        total = (total ^ column.view(np.uint64)) * _MIXER + np.uint64(1)
        total ^= total >> np.uint64(29)
    return total.view(np.int64)


def aligned(span: Span, levels: Sequence[Level]) -> Iterator[Span]:
    """The stretches that agree, in order."""
    i, a_stop, j, b_stop = span
    if not levels or i == a_stop or j == b_stop:
        return
    a, b = levels[0].keys
    while i < a_stop and j < b_stop:
        a_start, b_start = i, j
        while i < a_stop and j < b_stop and a[i] == b[j]:
            i, j = i + 1, j + 1
        if i > a_start:
            yield Span(a_start, i, b_start, j)
        gap = _gap(levels[0], Span(i, a_stop, j, b_stop))
        i, j = gap.a_stop, gap.b_stop
        tail = 0  # a shorter run may agree just before the end
        while tail < min(i - gap.a_start, j - gap.b_start) and a[i - tail - 1] == b[j - tail - 1]:
            tail += 1
        yield from aligned(Span(gap.a_start, i - tail, gap.b_start, j - tail), levels[1:])
        if tail:
            yield Span(i - tail, i, j - tail, j)


def _gap(level: Level, rest: Span) -> Span:
    """What lies before the nearest run on which both agree; all the rest if there is none."""
    i, a_stop, j, b_stop = rest
    a, b = level.runs
    a_seen: dict[int, int] = {}
    b_seen: dict[int, int] = {}
    for reach in range(max(a_stop - i, b_stop - j) if i < a_stop and j < b_stop else 0):
        x, y = i + reach, j + reach
        found = []
        if x < a_stop:
            a_seen.setdefault(a[x], x)
            if a[x] in b_seen:
                found.append((x, b_seen[a[x]]))
        if y < b_stop:
            b_seen.setdefault(b[y], y)
            if b[y] in a_seen:
                found.append((a_seen[b[y]], y))
            if x < a_stop and a[x] == b[y]:
                found.append((x, y))
        if found:
            # In a loop several places fit. The best leaves as much of one sequence as of the other.
            x, y = min(found, key=lambda at: (abs((a_stop - at[0]) - (b_stop - at[1])), -at[0] - at[1]))
            return Span(i, x, j, y)
    return rest
