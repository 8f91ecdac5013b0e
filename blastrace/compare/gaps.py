"""Measures how far apart the data of paired calls lies, for many calls at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from blastrace.compare.align import hashed
from blastrace.compare.holdings import Calls, CaptureData
from blastrace.compare.matching import Criteria
from blastrace.operands import Array
from blastrace.operands.elements import in_use, stored_element_name
from blastrace.routines import Call, Role
from blastrace.verify import Verdict
from blastrace.verify.stored import widened
from blastrace.verify.verdict import leaves_output_alone

SAME = -1.0  # in place of a gap, where no bit differs
_BLOCK_CALLS, _STACK_BYTES = 2**14, 2**23
_RIGHT = (Verdict(), Verdict())


class Gap(NamedTuple):
    """Of a pair that differs in some bit. A gap is the largest difference in an operand, over its largest element."""

    position: int  # among the pairs
    of_inputs: float  # scalars included
    of_outputs: float
    inputs_apart: dict[str, int]  # those beyond the tolerance, each with a digest of its two versions
    outputs: list[int]  # such digests
    outputs_apart: bool
    verdicts: tuple[Verdict, Verdict] = _RIGHT


class Uncompared(NamedTuple):
    """Pairs of one kind."""

    positions: list[int]
    lack_data: bool  # or else they are not the same work
    unreturned: str = ""  # "first" or "second", if only in that capture


class Gauge:
    def __init__(self, a: CaptureData, b: CaptureData, a_rows: Array, b_rows: Array, criteria: Criteria) -> None:
        self._sides, self._rows, self._criteria = (a, b), (a_rows, b_rows), criteria
        self.judges = True  # whether the outputs that differ are still to be judged

    def blocks(self) -> Iterator[tuple[list[Gap], list[Uncompared]]]:
        """In order."""
        for start in range(0, len(self._rows[0]), _BLOCK_CALLS):
            positions = np.arange(start, min(start + _BLOCK_CALLS, len(self._rows[0])))
            keys = hashed([side.keys(rows[positions]) for side, rows in zip(self._sides, self._rows, strict=True)])
            gaps, uncompared = list[Gap](), list[Uncompared]()
            for group in grouped(positions, keys):
                call = self._comparable(group, uncompared)
                for stack in stacks(group, call) if call else ():
                    gaps += self._measured(stack)
            yield sorted(gaps, key=lambda gap: gap.position), uncompared

    def worst_element(self, position: int, *, written: bool, name: str | None = None) -> str:
        """Such as "x[1] 4 -> 5"."""
        a, b = self._loaded(np.array([position]))
        call = a.first.afterwards if written else a.first
        found = []
        for each in [name] if name else _compared_names(a, b, written=written):
            x, y = (_values(side, each, written=written)[0] for side in (a, b))
            if (gap := _gaps(x[None], y[None]).item()) > SAME:
                index = int(np.where(_bits_differ(x, y), _distances(x, y), SAME).argmax())
                found.append((gap, f"{stored_element_name(call, each, index)} {x[index]:.17g} -> {y[index]:.17g}"))
        for each in () if written or found else call.routine.scalars:
            if repr(old := a.first.args[each]) != repr(new := b.first.args[each]):
                return f"{each} {old:.17g} -> {new:.17g}"
        return max(found)[1]

    def _comparable(self, group: Array, uncompared: list[Uncompared]) -> Call | None:
        rows = [int(each[group[0]]) for each in self._rows]
        a, b = (side.call(row) for side, row in zip(self._sides, rows, strict=True))
        ends = [side.outcome(row) for side, row in zip(self._sides, rows, strict=True)]
        if not (a and b) or a.routine.opaque:
            uncompared.append(Uncompared(group.tolist(), lack_data=ends[0] == "ok"))
        elif not _is_same_work(a, b):
            uncompared.append(Uncompared(group.tolist(), lack_data=False))
        elif leaves_output_alone(a) and leaves_output_alone(b):
            pass
        elif ends.count(None) == 1:
            uncompared.append(Uncompared(group.tolist(), False, ("first", "second")[ends.index(None)]))
        elif all(map(CaptureData.is_complete, self._sides, rows, (a, b))):
            return a
        else:
            uncompared.append(Uncompared(group.tolist(), lack_data=ends[0] == "ok"))
        return None

    def _loaded(self, positions: Array) -> list[Calls]:
        return [side.load(rows[positions]) for side, rows in zip(self._sides, self._rows, strict=True)]

    def _measured(self, positions: Array) -> list[Gap]:
        a, b = self._loaded(positions)
        inputs, outputs = (self._by_operand(a, b, written=written) for written in (False, True))
        width = len(a.first.routine.scalars)
        of_scalars = [_gaps(a.scalars[:, [column]], b.scalars[:, [column]]) for column in range(width)]
        of_inputs = np.maximum.reduce([np.full(len(positions), SAME), *inputs.values(), *of_scalars])
        of_outputs = np.maximum.reduce([np.full(len(positions), SAME), *outputs.values()])
        gaps = {
            index: Gap(int(positions[index]), float(of_inputs[index]), float(of_outputs[index]), {}, [], False)
            for index in np.flatnonzero(np.maximum(of_inputs, of_outputs) > SAME).tolist()
        }
        for name, each in inputs.items():
            for index, digest in _digests(a.inputs[name], b.inputs[name], each > self._tolerance(a.first, name)):
                gaps[index].inputs_apart[name] = digest
        for name, each in outputs.items():
            for index, digest in _digests(a.outputs[name], b.outputs[name], each > SAME):
                gaps[index].outputs.append(digest)
            for index in np.flatnonzero(each > self._tolerance(a.first, name)).tolist():
                gaps[index] = gaps[index]._replace(outputs_apart=True)
        if self.judges and len(differing := np.flatnonzero(of_outputs > SAME)):
            first, second = (
                dict((side if len(differing) == len(positions) else side.part(differing)).verdicts()) for side in (a, b)
            )
            for place in first.keys() | second.keys():
                verdicts = first.get(place, _RIGHT[0]), second.get(place, _RIGHT[1])
                gaps[differing[place]] = gaps[differing[place]]._replace(verdicts=verdicts)
        return list(gaps.values())

    @staticmethod
    def _by_operand(a: Calls, b: Calls, *, written: bool) -> dict[str, Array]:
        """The gap of each call, for the operands in which any differs."""
        found = {}
        for name in _compared_names(a, b, written=written):
            x, y = ((side.outputs if written else side.inputs)[name] for side in (a, b))
            if x.dtype != y.dtype or not np.array_equal(x.view(np.uint8), y.view(np.uint8)):
                found[name] = _gaps(_values(a, name, written=written), _values(b, name, written=written))
        return found

    def _tolerance(self, call: Call, name: str) -> float:
        return self._criteria.tolerance(call.precision.of[name])


def grouped(positions: Array, keys: Array) -> list[Array]:
    order = np.argsort(keys, kind="stable")
    return np.split(positions[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def stacks(group: Array, call: Call) -> Iterator[Array]:
    """As many at a time as take little memory."""
    step = _STACK_BYTES // (call.traffic + 1) + 1
    return (group[start : start + step] for start in range(0, len(group), step))


def _is_same_work(a: Call, b: Call) -> bool:
    """Paired calls may have different shapes."""

    def essence(call: Call) -> object:
        stored = [(name, call.layout(name).stored) for name in call.routine.operands]
        flags = [call.args[name] for name in call.routine.named(Role.FLAG)]
        return call.routine.name, call.routine.steps, call.batch_count, stored, flags

    return essence(a) == essence(b)


def _compared_names(a: Calls, b: Calls, *, written: bool) -> list[str]:
    if written:
        return list(a.first.routine.outputs)
    return [name for name in a.first.routine.operands if a.first.reads(name) and b.first.reads(name)]


def _values(calls: Calls, name: str, *, written: bool) -> Array:
    """A row for each call, with zeros for the elements that mean nothing."""
    call, snapshot = (calls.first.afterwards, calls.outputs) if written else (calls.first, calls.inputs)
    with np.errstate(invalid="ignore"):
        return in_use(call, name, widened(call, name, snapshot[name]), written=written).reshape(len(calls.scalars), -1)


def _bits_differ(x: Array, y: Array) -> Array:
    def differ(first: Array, second: Array) -> Array:
        return np.asarray(first.view(np.int64) != second.view(np.int64))

    return differ(x.real, y.real) | differ(x.imag, y.imag) if np.iscomplexobj(x) or np.iscomplexobj(y) else differ(x, y)


def _distances(x: Array, y: Array) -> Array:
    with np.errstate(all="ignore"):
        same = (x == y) | (np.isnan(x) & np.isnan(y))
        return np.where(same, 0, np.nan_to_num(abs(x - y), nan=np.inf, posinf=np.inf))


def _gaps(x: Array, y: Array) -> Array:
    """Of each row."""
    scale = np.maximum(*(np.where(np.isfinite(side), abs(side), 0).max(axis=1, initial=0) for side in (x, y)))
    distance = _distances(x, y).max(axis=1, initial=0)
    with np.errstate(all="ignore"):
        return np.where(_bits_differ(x, y).any(axis=1), np.where(distance > 0, distance / scale, 0), SAME)


def _digests(x: Array, y: Array, chosen: Array) -> Iterator[tuple[int, int]]:
    """Of the chosen calls' data in both captures, by position."""
    both = np.hstack([side.reshape(len(chosen), -1)[chosen].view(np.uint8) for side in (x, y)])
    return zip(np.flatnonzero(chosen).tolist(), map(xxhash.xxh3_64_intdigest, both), strict=True)
