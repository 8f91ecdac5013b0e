"""Compares two logs of any formats."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from blastrace.compare.changes import Change, Changes, net_change
from blastrace.compare.coverage import Coverage
from blastrace.compare.matching import Criteria, paired_in_any_order, paired_in_order, sides
from blastrace.compare.table import Table, field_names, uncompared_terms
from blastrace.compare.values import FreeResult, Values
from blastrace.formats import Novelty, open_log
from blastrace.routines import DESCRIBED
from blastrace.routines.errors import SettingError
from blastrace.routines.filters import names_matching

Warn = Callable[[str], None]
_SHOWN = 50
_LARGE_FILE = 2**22


class Difference(NamedTuple):
    changes: list[Change]
    unlisted: int  # calls that differ in further ways
    net: dict[str, dict[str, float]]
    calls: tuple[int, int]
    unseen: list[dict[str, str]]  # the kind and text of what the recordings missed, and which log says so
    uncovered: int  # calls that were left out, since the other log is older than the means to see them
    inner: int  # calls that were left out, since LAPACK made them
    free: FreeResult | None = None

    @property
    def equal(self) -> bool:
        return not self.changes

    def as_json(self) -> dict[str, Any]:
        changes, free = [asdict(change) for change in self.changes], self.free and asdict(self.free)
        return {"equal": self.equal, **self._asdict(), "changes": changes, "free": free}

    def caveats(self) -> Iterator[str]:
        """What could not be compared."""
        for note in self.unseen:
            where = "both logs" if note["log"] == "both" else f"the {note['log']} log"
            yield f"Unseen in {where} ({note['kind']}): {note['text']}"
        if self.uncovered:
            cause = "since the release that wrote the other log did not see such calls"
            remedy = "For a golden, --update (in pytest, --golden-update) covers them"
            yield f"{self.uncovered} calls were left out, {cause}. {remedy}."
        if self.inner:
            yield f"{self.inner} calls that LAPACK made were left out, since they differ between right libraries."
        if self.free:
            yield str(self.free)

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each line of the report, with the kind of change that it tells of."""
        for change in self.changes[:_SHOWN]:
            yield change.kind, str(change)
        if more := self.unlisted + sum(change.count for change in self.changes[_SHOWN:]):
            yield "", f"... and {more} more calls differ"
        if self.equal:
            yield "", f"No difference in {self.calls[0]} calls."
        else:
            yield "", f"Net change, from {self.calls[0]} calls to {self.calls[1]}:{'' if self.net else ' none'}"
            for name, row in self.net.items():
                yield "", f"  {name:<28} {row['calls']:>+9} calls {row['flops']:>+12.4g} flops"
        yield from (("", caveat) for caveat in self.caveats())


def criteria(
    rtol: float | None = None, ignore: str | Iterable[str] = (), routines: str | None = None, unordered: bool = False
) -> Criteria:
    """From the options as users give them."""
    fields = frozenset(",".join([ignore] if isinstance(ignore, str) else ignore).lower().replace(",", " ").split())
    known = {name for routine in DESCRIBED for name in (*field_names(routine), *routine.scalars)}
    if unknown := fields - known:
        raise SettingError(f"cannot ignore {min(unknown)!r}; the fields are {', '.join(sorted(known))}")
    if rtol is not None and not rtol >= 0:
        raise SettingError(f"rtol is {rtol}, but it must be 0 or more")
    return Criteria(
        rtol, fields, unordered, Coverage(None if routines is None else names_matching(routines, "routines"))
    )


def diff(a_path: str | Path, b_path: str | Path, criteria: Criteria, warn: Warn, *, strict: bool = False) -> Difference:
    """If `strict`, every line of both must be understood."""
    with ExitStack() as stack:
        a_log, b_log = (stack.enter_context(open_log(path, text=True)) for path in (a_path, b_path))
        versions, coverage = (a_log.capture_version, b_log.capture_version), criteria.coverage
        if 1 in versions:
            coverage = coverage._replace(newest=min(coverage.newest, Novelty.LOOKED_UP))
        # Reading takes most of the time, so a large second log is read on another core.
        early = None
        if not b_log.capture_version and Path(b_path).is_file() and Path(b_path).stat().st_size > _LARGE_FILE:
            pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
            early = pool.submit(_text_table, b_path, coverage, strict)
        a = Table(a_log, coverage, strict, keep=all(versions))
        b = early.result() if early else Table(b_log, coverage, strict, keep=all(versions))
        for warning in (*a.warnings, *b.warnings):
            warn(warning)
        if terms := uncompared_terms(a, b):
            warn(f"not compared, since only one log says such things: {', '.join(terms)}")
        a_side, b_side = sides(a, b, criteria)
        ordered = a.ordered and b.ordered and not criteria.unordered
        pairs = paired_in_order(a_side, b_side) if ordered else paired_in_any_order(a_side, b_side)
        changes = Changes(a_side, b_side, pairs, criteria)
        listed, values = changes.listed, Values(criteria)
        if b.records and not ordered:
            warn("values are not compared, since the order of the calls does not count")
        elif b.records:
            rows = zip(pairs.a[changes.equal].tolist(), pairs.b[changes.equal].tolist(), strict=True)
            if change := values.first_change((int(a.numbers[i]), a.records[i], b.records[j]) for i, j in rows):
                listed = [change, *listed]
            if values.lacking:
                warn(f"the values of {values.lacking} calls are not compared, since a capture lacks their operands")
    calls = (sum(a.counts), sum(b.counts))
    uncovered, inner = a.selection.uncovered + b.selection.uncovered, a.selection.inner + b.selection.inner
    return Difference(listed, changes.unlisted, net_change(a, b), calls, _unseen(a, b), uncovered, inner, values.free)


def _unseen(a: Table, b: Table) -> list[dict[str, str]]:
    logs = dict.fromkeys(a.unseen, "first") | {note: "both" if note in a.unseen else "second" for note in b.unseen}
    return [{"kind": kind, "text": text, "log": log} for (kind, text), log in logs.items()]


def _text_table(path: str | Path, coverage: Coverage, strict: bool) -> Table:
    with open_log(path, text=True) as log:
        return Table(log, coverage, strict, keep=False)
