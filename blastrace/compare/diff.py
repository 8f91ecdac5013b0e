"""Compares two logs of any formats."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from blastrace.compare.budget import beyond_budget, net_change
from blastrace.compare.changes import Change, changes_between
from blastrace.compare.coverage import Coverage
from blastrace.compare.divergence import Divergence
from blastrace.compare.hints import hint
from blastrace.compare.holdings import CaptureData
from blastrace.compare.matching import Criteria
from blastrace.compare.table import Table, field_names, uncompared_terms
from blastrace.compare.times import compared_times
from blastrace.compare.values import FreeResult, Values
from blastrace.formats import Log, Novelty, open_log
from blastrace.replay.slowdowns import Slowdowns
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
    divergence: Divergence | None = None
    times: Slowdowns | None = None  # if they were asked for
    has_times: bool = False
    budget: float | None = None
    hint: str = ""  # options with which it would pass

    @property
    def equal(self) -> bool:
        return not self.changes

    def as_json(self) -> dict[str, Any]:
        changes, free = [asdict(change) for change in self.changes], self.free and asdict(self.free)
        fields = {name: value for name, value in self._asdict().items() if name not in ("has_times", "budget")}
        parts = {
            "divergence": self.divergence and self.divergence.as_json(),
            "times": self.times and self.times.as_json(),
        }
        return {"equal": self.equal, **fields, "changes": changes, "free": free, **parts}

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
        yield from (("", line) for line in (self.divergence.lines() if self.divergence else ()))
        yield from self.lines_on_calls()

    def lines_on_calls(self) -> Iterator[tuple[str, str]]:
        for change in self.changes[:_SHOWN]:
            yield change.kind, str(change)
        if more := self.unlisted + sum(change.count for change in self.changes[_SHOWN:]):
            yield "", f"... and {more} more calls differ"
        if self.equal and self.budget is not None:
            yield (
                "",
                f"Each routine's calls and flops are within the budget of {self.budget:g}. Nothing else is compared.",
            )
        elif self.equal:
            yield "", f"No difference in {self.calls[0]} calls{', beyond the tolerance' * bool(self.divergence)}."
        else:
            yield "", f"Net change, from {self.calls[0]} calls to {self.calls[1]}:{'' if self.net else ' none'}"
            for name, row in self.net.items():
                yield "", f"  {name:<28} {row['calls']:>+9} calls {row['flops']:>+12.4g} flops"
        yield from (("", remark) for remark in (*self.caveats(), self.hint) if remark)


def criteria(
    rtol: float | None = None,
    ignore: str | Iterable[str] = (),
    routines: str | None = None,
    unordered: bool = False,
    budget: float | None = None,
) -> Criteria:
    """From the options as users give them."""
    fields = frozenset(",".join([ignore] if isinstance(ignore, str) else ignore).lower().replace(",", " ").split())
    known = {name for routine in DESCRIBED for name in (*field_names(routine), *routine.scalars)}
    if unknown := fields - known - {"scalars"}:
        raise SettingError(f"cannot ignore {min(unknown)!r}; the fields are scalars, {', '.join(sorted(known))}")
    for name, share in {"rtol": rtol, "budget": budget}.items():
        if share is not None and not share >= 0:
            raise SettingError(f"{name} is {share}, but it must be 0 or more")
    coverage = Coverage(None if routines is None else names_matching(routines, "routines"))
    return Criteria(rtol, fields, unordered, coverage, budget)


def diff(
    a_path: str | Path, b_path: str | Path, criteria: Criteria, warn: Warn, *, strict: bool = False, times: bool = False
) -> Difference:
    """If `strict`, every line of both must be understood, and a failure comes with any options that would pass."""
    with ExitStack() as stack:
        a_log, b_log = (stack.enter_context(open_log(path, text=True)) for path in (a_path, b_path))
        a, b = _tables(a_log, b_log, b_path, criteria, strict)
        for warning in (*a.warnings, *b.warnings):
            warn(warning)
        if terms := uncompared_terms(a, b):
            warn(f"not compared, since only one log says such things: {', '.join(terms)}")
        uncovered, inner = a.selection.uncovered + b.selection.uncovered, a.selection.inner + b.selection.inner
        found = Difference([], 0, net_change(a, b), (sum(a.counts), sum(b.counts)), _unseen(a, b), uncovered, inner)
        if a.timings and b.timings:
            found = found._replace(has_times=True, times=compared_times(a, b, criteria) if times else None)
        if criteria.budget is not None:
            return found._replace(changes=beyond_budget(a, b, criteria.budget), budget=criteria.budget)
        changes = changes_between(a, b, criteria)
        found = found._replace(changes=changes.listed, unlisted=changes.unlisted)
        if a_log.bulk and b_log.bulk and len(b) and not changes.in_order:
            warn("values are not compared, since the order of the calls does not count")
        elif a_log.bulk and b_log.bulk:
            data = CaptureData(a.holdings, a.scalars, a_log.bulk), CaptureData(b.holdings, b.scalars, b_log.bulk)
            found = _with_values(found, Values((a, b), data, changes.pairs, changes.equal, criteria), warn)
    only_calls_differ = changes.listed and len(changes.listed) == len(found.changes)
    return found._replace(hint=hint(a, b, criteria)) if strict and only_calls_differ else found


def _tables(a_log: Log, b_log: Log, b_path: str | Path, criteria: Criteria, strict: bool) -> tuple[Table, Table]:
    versions, coverage = (a_log.capture_version, b_log.capture_version), criteria.coverage
    if 1 in versions:
        coverage = coverage._replace(newest=min(coverage.newest, Novelty.LOOKED_UP))
    options = coverage, strict, all(versions) and criteria.budget is None
    if not (Path(b_path).is_file() and Path(b_path).stat().st_size > _LARGE_FILE):
        return Table(a_log, *options), Table(b_log, *options)
    # Reading takes most of the time, so a large second log is read on another core.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        second = pool.submit(_table_of, b_path, *options)
        return Table(a_log, *options), second.result()


def _with_values(found: Difference, values: Values, warn: Warn) -> Difference:
    if values.lacking:
        warn(f"the values of {values.lacking} calls are not compared, since a capture lacks their operands")
    return found._replace(changes=[*values.changes, *found.changes], free=values.free, divergence=values.divergence)


def _unseen(a: Table, b: Table) -> list[dict[str, str]]:
    logs = dict.fromkeys(a.unseen, "first") | {note: "both" if note in a.unseen else "second" for note in b.unseen}
    return [{"kind": kind, "text": text, "log": log} for (kind, text), log in logs.items()]


def _table_of(path: str | Path, coverage: Coverage, strict: bool, keep: bool) -> Table:
    with open_log(path, text=True) as log:
        return Table(log, coverage, strict, keep)
