"""Rewrites the calls of any log in one of our formats, and keeps account of what had to be assumed or left out."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import repeat
from typing import Literal

from blastrace.formats.entries import Entry, OtherCall, Record, UnknownCall, Unseen, others_title
from blastrace.formats.json_call import call_to_json
from blastrace.formats.quirks import quirks
from blastrace.formats.spelling import Style
from blastrace.formats.write import lines
from blastrace.routines import Call, Role
from blastrace.routines.defaults import completed, placed
from blastrace.routines.errors import LogError

Target = Literal["trace", "bench", "profile", "json"]

_MOST_REPEATS = 10**7
_MOST_WARNINGS = 20


class Conversion:
    def __init__(self, target: Target, style: Style, unique: bool) -> None:
        self._target, self._style, self._unique = target, style, unique
        self.calls = 0
        self._left_out: Counter[str] = Counter()
        self._unseen: list[Unseen] = []
        self._notes: dict[str, None] = {}
        self._assumed: dict[str, None] = {}

    def lines(self, entries: Iterable[Entry]) -> Iterator[str]:
        records = self._records(entries)
        if self._target == "profile":
            for record in _merged(records, lines.profile_key):
                yield lines.profile_line(record.call, record.count, self._style)
        elif self._target == "json":
            records = _merged(records, lambda call: call.shape_and_scalars) if self._unique else records
            yield from map(_json_line, records)
        else:
            yield from self._call_lines(records)
        yield from map(lines.unseen_event if self._target == "json" else lines.unseen_comment, self._unseen)

    def _records(self, entries: Iterable[Entry]) -> Iterator[Record]:
        for entry in entries:
            if isinstance(entry, Record) and (reason := self._lacks_form(entry.call)):
                self._left_out[reason] += entry.count
            elif isinstance(entry, Record):
                self.calls += entry.count
                self._notes.update(dict.fromkeys(entry.notes))
                self._note_lost_terms(entry.call)
                yield entry
            elif isinstance(entry, UnknownCall):
                self.calls += entry.count
                self._left_out[f"{entry.name}: {entry.reason}"] += entry.count
            elif isinstance(entry, OtherCall):
                self._left_out[others_title([entry.name])] += entry.count
            elif isinstance(entry, Unseen):
                self._unseen.append(entry)

    def _note_lost_terms(self, call: Call) -> None:
        if call.mode.terms and self._target != "json" and (self._target == "bench" or self._style == "rocblas"):
            for term in (*call.mode.terms.lowered, *call.mode.terms.fused):
                self._notes[f"left out, since these lines have no place for it: {term}"] = None

    def _lacks_form(self, call: Call) -> str | None:
        if call.routine.lapack and self._style == "rocblas" and self._target != "json":
            return "LAPACK or FFT"
        return (
            "LAPACK routines that are known only by name" if call.routine.opaque and self._target == "bench" else None
        )

    def _call_lines(self, records: Iterable[Record]) -> Iterator[str]:
        seen: set[Hashable] = set()
        for record in records:
            if self._unique:
                if (key := record.call.shape_and_scalars) in seen:
                    continue
                seen.add(key)
            elif record.count > _MOST_REPEATS:
                rule = f"the limit for writing a line for each is {_MOST_REPEATS:,}; use --unique"
                raise LogError(f"line {record.line} stands for {record.count:,} calls, and {rule}")
            call = record.call._replace(mode=record.call.mode._replace(device_pointers=False))
            line = self._trace_line(call) if self._target == "trace" else self._bench_line(call, record.count)
            if line is None:
                continue
            if not self._unique:
                yield from repeat(line, record.count)
            elif line not in seen:  # distinct calls can give one line, by stand-ins or by rounding
                seen.add(line)
                yield line

    def _trace_line(self, call: Call) -> str:
        if any(call.args[name] is None for name in call.routine.named(Role.OPERAND)):
            self._notes["the log does not say where operands lie, so each has a buffer of its own"] = None
            call = placed(call)
        if self._style == "rocblas":  # it can spell an unknown scalar, as an address, but no other unknown value
            unknown = [name for name in call.routine.scalars if call.args[name] is None]
            call = self._completed(call.changed(**dict.fromkeys(unknown, 0))).changed(**dict.fromkeys(unknown))
        return lines.trace_line(call, self._style)

    def _bench_line(self, call: Call, count: int) -> str | None:
        call = self._completed(call)
        if self._style == "rocblas" and (reason := _refusal(call)):
            self._left_out[f"{call.name}: rocblas-bench refuses {reason}"] += count
            return None
        return lines.bench_line(call, self._style)

    def _completed(self, call: Call) -> Call:
        call, assumed = completed(call)
        for name, value in assumed.items():
            role = call.routine.roles[name]
            shown = f"{value.real:g}" if role is Role.SCALAR else value
            self._assumed[f"the least {name}" if role in (Role.LEADING, Role.STRIDE) else f"{name} = {shown}"] = None
        return call

    def warnings(self) -> list[str]:
        assumed = [f"assumed where the log does not say: {', '.join(self._assumed)}"] if self._assumed else []
        left_out = [f"left out {count:,} calls ({why})" for why, count in self._left_out.most_common(_MOST_WARNINGS)]
        return [*map(str, self._unseen), *assumed, *left_out, *list(self._notes)[:_MOST_WARNINGS]]


def _refusal(call: Call) -> str | None:
    """What rocblas-bench would not take on its command line."""
    routine, args = call.routine, call.args
    if quirks(routine).absent:
        return "the routine"
    if call.precision not in routine.precisions:
        return "the types " + "/".join(call.precision.types)
    if any(args[name] < 0 for name in routine.named(Role.SIZE)):
        return "a negative size"
    if any(args[name] not in routine.parameters[name].letters for name in routine.named(Role.FLAG)):
        return "an invalid flag"
    return None


def _merged(records: Iterable[Record], key_of: Callable[[Call], Hashable]) -> Iterator[Record]:
    """The first record of each key, with the count of them all."""
    firsts: dict[Hashable, Record] = {}
    counts: Counter[Hashable] = Counter()
    for record in records:
        key = key_of(record.call)
        firsts.setdefault(key, record)
        counts[key] += record.count
    return (record._replace(count=counts[key], seconds=None) for key, record in firsts.items())


def _json_line(record: Record) -> str:
    extras = {"seconds": record.seconds, "vague": sorted(record.vague)}
    known = {key: value for key, value in extras.items() if value}
    return json.dumps({**call_to_json(record.call), "count": record.count, **known})
