"""Compares two logs of any formats."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from blastrace.compare.changes import Change, Changes, net_change
from blastrace.compare.matching import Criteria, paired_in_any_order, paired_in_order, sides
from blastrace.compare.table import Table, fields_of
from blastrace.compare.values import Values
from blastrace.formats import Entry, Record
from blastrace.formats.capture import CapturedCall, is_capture
from blastrace.formats.capture_operands import Capture, open_capture
from blastrace.formats.reading import entries, opened
from blastrace.routines import ROUTINES
from blastrace.routines.errors import LogError, SettingError
from blastrace.routines.filters import names_matching

Warn = Callable[[str], None]
_SHOWN = 50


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
        a, b = (_Log(stack, path, criteria, None if strict else warn) for path in (a_path, b_path))
        a_side, b_side = sides(a.table, b.table, criteria)
        ordered = a.table.ordered and b.table.ordered and not criteria.unordered
        pairs = paired_in_order(a_side, b_side) if ordered else paired_in_any_order(a_side, b_side)
        changes = Changes(a_side, b_side, pairs, criteria)
        listed = changes.listed
        if a.capture and b.capture and not ordered:
            warn("values are not compared, since the order of the calls does not count")
        elif a.capture and b.capture:
            values = Values(a.capture, b.capture, criteria)
            numbers = zip(
                a.table.numbers[pairs.a[changes.equal]].tolist(),
                b.table.numbers[pairs.b[changes.equal]].tolist(),
                strict=True,
            )
            if change := values.first_change((i, a.calls[i - 1], b.calls[j - 1]) for i, j in numbers):
                listed = [change, *listed]
            if values.lacking:
                warn(f"the values of {values.lacking} calls are not compared, since a capture lacks their operands")
    return Difference(
        listed, changes.unlisted, net_change(a.table, b.table), (sum(a.table.counts), sum(b.table.counts))
    )


class _Log:
    def __init__(self, stack: ExitStack, path: str | Path, criteria: Criteria, warn: Warn | None) -> None:
        stream = stack.enter_context(opened(path))
        self.capture: Capture | None = None
        self.calls: list[CapturedCall] = []
        found: Iterable[Entry]
        if is_capture(stream):
            self.capture = stack.enter_context(open_capture(stream, str(path)))
            self.calls = list(self.capture)
            if self.capture.cut and warn is None:
                raise LogError(self.capture.cut)
            if self.capture.cut and warn:
                warn(self.capture.cut)
            found = (Record(entry.call, native=True) for entry in self.calls)
        else:
            found = entries(stream, path, text=True)
        self.table = Table(found, path, criteria.routines, warn)
