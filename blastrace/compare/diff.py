"""Compares two logs of any formats."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from blastrace.compare.changes import Change, Changes, net_change
from blastrace.compare.matching import Criteria, paired_in_any_order, paired_in_order, sides
from blastrace.compare.table import Table, fields_of
from blastrace.compare.values import Values
from blastrace.formats import BadLine, Record, UnknownCall, open_log
from blastrace.routines import ROUTINES
from blastrace.routines.errors import LogError, SettingError
from blastrace.routines.filters import names_matching

Warn = Callable[[str], None]
_SHOWN = 50
_LARGE_FILE = 2**22


class Difference(NamedTuple):
    changes: list[Change]
    unlisted: int  # calls that differ in further ways
    net: dict[str, dict[str, float]]
    calls: tuple[int, int]

    @property
    def equal(self) -> bool:
        return not self.changes

    def as_json(self) -> dict[str, Any]:
        return {"equal": self.equal, **self._asdict(), "changes": [asdict(change) for change in self.changes]}

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each line of the report, with the kind of change that it tells of."""
        if self.equal:
            yield "", f"No difference in {self.calls[0]} calls."
            return
        for change in self.changes[:_SHOWN]:
            verb = {"added": "added ", "removed": "removed "}.get(change.kind, "")
            later = ", ".join([*map(str, change.calls[1:]), *["..."] * (change.count > len(change.calls) > 1)])
            repeats = f" ({change.count} times{f', also call {later}' if later else ''})" if change.count > 1 else ""
            yield change.kind, f"call {change.calls[0]}, {change.routine}: {verb}{change.text}".rstrip() + repeats
        if more := self.unlisted + sum(change.count for change in self.changes[_SHOWN:]):
            yield "", f"... and {more} more calls differ"
        yield "", f"Net change, from {self.calls[0]} calls to {self.calls[1]}:{'' if self.net else ' none'}"
        for name, row in self.net.items():
            yield "", f"  {name:<28} {row['calls']:>+9} calls {row['flops']:>+12.4g} flops"


def criteria(
    rtol: float | None = None, ignore: str | Iterable[str] = (), routines: str | None = None, unordered: bool = False
) -> Criteria:
    """From the options as users give them."""
    fields = frozenset(",".join([ignore] if isinstance(ignore, str) else ignore).lower().replace(",", " ").split())
    known = {name for routine in ROUTINES.values() for name in (*fields_of(routine), *routine.scalars)}
    if unknown := fields - known:
        raise SettingError(f"cannot ignore {min(unknown)!r}; the fields are {', '.join(sorted(known))}")
    if rtol is not None and not rtol >= 0:
        raise SettingError(f"rtol is {rtol}, but it must be 0 or more")
    return Criteria(rtol, fields, None if routines is None else names_matching(routines, "routines"), unordered)


def diff(a_path: str | Path, b_path: str | Path, criteria: Criteria, warn: Warn, *, strict: bool = False) -> Difference:
    """If `strict`, every line of both must be understood."""
    with ExitStack() as stack:
        # Reading takes most of the time, so a large second log is read on another core.
        early = None
        if Path(b_path).is_file() and Path(b_path).stat().st_size > _LARGE_FILE:
            pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
            early = pool.submit(_text_table, b_path, criteria, strict)
        a = _read(stack, a_path, criteria, strict)
        b = _Log(table) if early and (table := early.result()) is not None else _read(stack, b_path, criteria, strict)
        for warning in (*a.table.warnings, *b.table.warnings):
            warn(warning)
        a_side, b_side = sides(a.table, b.table, criteria)
        ordered = a.table.ordered and b.table.ordered and not criteria.unordered
        pairs = paired_in_order(a_side, b_side) if ordered else paired_in_any_order(a_side, b_side)
        changes = Changes(a_side, b_side, pairs, criteria)
        listed = changes.listed
        if a.captured and b.captured and not ordered:
            warn("values are not compared, since the order of the calls does not count")
        elif a.captured and b.captured:
            values = Values(criteria)
            numbers = zip(
                a.table.numbers[pairs.a[changes.equal]].tolist(),
                b.table.numbers[pairs.b[changes.equal]].tolist(),
                strict=True,
            )
            if change := values.first_change((i, a.captured[i - 1], b.captured[j - 1]) for i, j in numbers):
                listed = [change, *listed]
            if values.lacking:
                warn(f"the values of {values.lacking} calls are not compared, since a capture lacks their operands")
    return Difference(
        listed, changes.unlisted, net_change(a.table, b.table), (sum(a.table.counts), sum(b.table.counts))
    )


class _Log(NamedTuple):
    table: Table
    captured: Sequence[Record | UnknownCall] | None = None


def _read(stack: ExitStack, path: str | Path, criteria: Criteria, strict: bool) -> _Log:
    log = stack.enter_context(open_log(path, text=True))
    if not log.capture_version:
        return _Log(Table(log, path, criteria.routines, strict))
    entries = list(log)
    cut = [entry.reason for entry in entries if isinstance(entry, BadLine)]
    if cut and strict:
        raise LogError(cut[0])
    calls = [entry for entry in entries if isinstance(entry, Record | UnknownCall)]
    # A capture with no call in it is still a log.
    table = Table(calls, path, criteria.routines, strict=True)
    table.warnings += cut
    return _Log(table, calls)


def _text_table(path: str | Path, criteria: Criteria, strict: bool) -> Table | None:
    with open_log(path, text=True) as log:
        return None if log.capture_version else Table(log, path, criteria.routines, strict)
