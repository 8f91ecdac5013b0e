"""A log as a compact table, so that millions of calls can be compared at once."""

from array import array
from collections import defaultdict
from collections.abc import Hashable
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from blastrace.compare.coverage import Coverage, Selection
from blastrace.compare.holdings import Holdings
from blastrace.formats import BadLine, Echo, Log, OtherCall, Record, Text, UnknownCall, Unseen, no_calls
from blastrace.operands import Array
from blastrace.replay.slowdowns import Timing
from blastrace.routines import DESCRIBED, Call, Ref, Routine, Terms, logged_names, refs_of
from blastrace.routines.aliasing import aliased
from blastrace.routines.errors import LogError

_ROW_WIDTH = max(len(routine.scalars) for routine in DESCRIBED)
_NO_SCALARS = (0,) * _ROW_WIDTH
_NO_TERMS = (None,) * len(Terms._fields)
_MOST_WARNINGS = _MOST_SITES = 5
_MOST_SHORT_CUTS = 100_000
_BUFFER = itemgetter(0)  # of a Ref
_CONFLICT_MARKERS = ("<<<<<<< ", ">>>>>>> ")


class Fields(NamedTuple):
    """A call's shape, aliasing and terms, field by field. It is plain data, which one process can send to another."""

    name: str
    types: tuple[str, ...] = ()  # empty if there is no such routine here
    values: tuple[Any, ...] = ()  # of `field_names(routine)`; None where the log does not hold one

    @property
    def routine(self) -> Routine | None:
        return logged_names()[self.name][0] if self.types else None

    def by_name(self) -> dict[str, Any]:
        return dict(zip(field_names(self.routine), self.values, strict=True))

    @property
    def terms(self) -> Terms | None:
        values = self.values[-len(_NO_TERMS) :]
        return Terms(*values) if any(values) else None

    def call(self) -> Call | None:
        precision = self.routine.precision(self.types) if self.routine else None
        if self.routine is None or precision is None:
            return None
        return Call(self.routine, precision, dict.fromkeys(self.routine.params) | self.by_name())


@cache
def field_names(routine: Routine | None) -> tuple[str, ...]:
    return (*routine.shape_params, "aliasing", *Terms._fields) if routine else ()


class Table:
    """Row i is call `numbers[i]` of the log, made `counts[i]` times. It has `fields[fields_index[i]]`, and
    `scalars[i]` as far as `held[i]` says that the log holds them."""

    def __init__(self, log: Log, coverage: Coverage, strict: bool, keep: bool) -> None:
        """If `strict`, any line that is not understood is an error. `keep` is for where a capture's data lies."""
        self.rounded = False  # whether it is another library's, whose scalars may have only six digits
        self.ordered = True
        self.vague: set[tuple[str, str]] = set()  # the routines and scalars of which only a class is known
        self.unseen: list[tuple[str, str]] = []
        self.selection = Selection(coverage)
        self.holdings = Holdings()
        self._timings: dict[int, Timing] = defaultdict(Timing)  # by the index of the fields
        sites: dict[str | None, int] = {}
        self._indexes: dict[Fields, int] = {}
        self._short_cuts: dict[Hashable, int] = {}  # to the same indexes, by shape, aliasing and terms
        self._scalars: list[complex | None] = []
        fields_index, numbers, self._site_index, self.counts = array("q"), array("q"), array("i"), []
        bad: list[BadLine] = []
        number, is_log = 0, bool(log.capture_version)
        for entry in log:
            if type(entry) is Record or type(entry) is UnknownCall:
                number += 1
                if not self.selection.takes(entry):
                    continue
                fields_index.append(index := self._index_of(entry))
                self._add_scalars(entry)
                numbers.append(number)
                self.counts.append(entry.count)
                self._site_index.append(sites.setdefault(entry.site if type(entry) is Record else None, len(sites)))
                if entry.seconds is not None:
                    self._timings[index].add(entry.seconds, entry.count)
                if keep:
                    self.holdings.add(entry, index)
            elif isinstance(entry, BadLine):
                bad.append(entry)
            elif isinstance(entry, Text):
                _refuse_text(log, entry, strict)
            else:
                is_log = True
                if isinstance(entry, Unseen):
                    self.unseen.append((entry.kind, entry.text))
                elif isinstance(entry, Echo | OtherCall):
                    self._add_time(entry, coverage)
        self.warnings = self._warnings(log, bad, strict)
        if not (number or is_log or strict):
            raise LogError(no_calls(log.name))
        self.fields, self._sites = list(self._indexes), list(sites)
        self.timings = {self.fields[index]: timing for index, timing in self._timings.items()}
        self.fields_index, self.numbers = np.array(fields_index, np.int64), np.array(numbers, np.int64)
        self.scalars = np.array(self._scalars, np.complex128).reshape(-1, _ROW_WIDTH)  # None becomes NaN
        self.held = np.array([value is not None for value in self._scalars], bool).reshape(self.scalars.shape)
        self.ordered &= set(self.counts) <= {1}
        del self._indexes, self._short_cuts, self._scalars, self._timings

    def __len__(self) -> int:
        return len(self.counts)

    def fields_at(self, row: int) -> Fields:
        fields: Fields = self.fields[self.fields_index[row]]
        return fields

    def site_at(self, row: int) -> str | None:
        return self._sites[self._site_index[row]]

    def sites_of(self, rows: Array) -> list[str]:
        """The first few, each once."""
        return [*filter(None, dict.fromkeys(map(self.site_at, rows.tolist())))][:_MOST_SITES]

    def _add_time(self, entry: Echo | OtherCall, coverage: Coverage) -> None:
        """Of what is no row."""
        timed = entry.record if isinstance(entry, Echo) else entry
        is_inner = isinstance(timed, Record) and timed.call.mode.inner
        if (
            timed.seconds is not None
            and not is_inner
            and (coverage.routines is None or timed.name in coverage.routines)
        ):
            self._timings[self._index_of(timed)].add(timed.seconds, timed.count)

    def _add_scalars(self, entry: Record | UnknownCall) -> None:
        if type(entry) is not Record:
            self._scalars += _NO_SCALARS
            return
        call = entry.call
        self._scalars += (*map(call.args.get, call.routine.scalars), *_NO_SCALARS)[:_ROW_WIDTH]
        if not entry.native:
            self.rounded = True
            self.ordered &= entry.source != "profile"
        if entry.vague:
            self.vague.update((call.name, name) for name in entry.vague)

    def _index_of(self, entry: Record | UnknownCall | OtherCall) -> int:
        """Of its fields."""
        if type(entry) is not Record:
            return self._indexes.setdefault(Fields(entry.name), len(self._indexes))
        call = entry.call
        aliasing = _aliasing(call)
        key = entry.shape, aliasing, call.mode.terms
        index = self._short_cuts.get(key)
        if index is None:
            index = self._indexes.setdefault(_fields_of(call, aliasing), len(self._indexes))
            if entry.shape and len(self._short_cuts) < _MOST_SHORT_CUTS:
                self._short_cuts[key] = index
        return index

    def _warnings(self, log: Log, bad: list[BadLine], strict: bool) -> list[str]:
        # Other libraries' logs come cut and pasted, and a crash may cut a capture. Our text logs should be whole.
        if bad and (strict or not (self.rounded or log.capture_version)):
            raise LogError(bad[0].reason if log.capture_version else f"{log.name}, line {bad[0].line}: {bad[0].reason}")
        if log.capture_version:
            return [cut.reason for cut in bad]
        shown = [f"{log.name}, line {line} is left out: {reason}" for line, reason in bad[:_MOST_WARNINGS]]
        return [*shown, f"so are {len(bad) - len(shown)} more lines"] if len(bad) > len(shown) else shown


def uncompared_terms(a: Table, b: Table) -> list[str]:
    """Those of one log's calls that matter to the result, where the other log states none for that routine."""
    found: list[str] = []
    for one, other in ((a, b), (b, a)):
        silent = {fields.name for fields in other.fields if fields.terms is None}
        stated = (fields.terms for fields in one.fields if fields.name in silent)
        found += (term for terms in stated if terms for term in (*terms.lowered, *terms.fused))
    return list(dict.fromkeys(found))


def _refuse_text(log: Log, entry: Text, strict: bool) -> None:
    if entry.text.startswith(_CONFLICT_MARKERS):
        raise LogError(f"{log.name}, line {entry.line}: a merge conflict is not resolved")
    if strict:
        raise LogError(f"{log.name}, line {entry.line}: {entry.text[:60]!r} is not a call")


def _aliasing(call: Call) -> str | None:
    """Which operands overlap, such as "d=c" or "y=x+1". Lying apart in one buffer does not count."""
    routine, _, args, _ = call
    places = [*filter(None, map(args.get, routine.operands))]
    if routine.batching == "batched":
        places = [refs_of(place)[0] for place in places]
    if len({*map(_BUFFER, places)}) == len(places):
        return "none" if len(places) > 1 else None
    return _overlaps(_fields_of(call, None), tuple(filter(args.get, routine.operands)), tuple(places))


@lru_cache(10_000)
def _overlaps(fields: Fields, names: tuple[str, ...], places: tuple[Ref, ...]) -> str:
    call = fields.call()
    assert call
    addresses = {
        name: (ref.buffer << 80) + ref.offset * call.element_size(name) for name, ref in zip(names, places, strict=True)
    }
    placed, overlaps = aliased(call, addresses).args, []
    leaders: dict[int, str] = {}
    for name in names:
        leader = leaders.setdefault(placed[name].buffer, name)
        if leader != name:
            distance = placed[name].offset - placed[leader].offset
            overlaps.append(f"{name}={leader}" + (f"{distance:+}" if distance else ""))
    return " ".join(overlaps) or "none"


def _fields_of(call: Call, aliasing: str | None) -> Fields:
    shape = map(call.args.get, call.routine.shape_params)
    return Fields(call.name, call.precision.types, (*shape, aliasing, *(call.mode.terms or _NO_TERMS)))
