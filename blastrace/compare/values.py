"""Compares the data of two captures, call by call."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import xxhash

from blastrace.compare.changes import Change
from blastrace.compare.matching import Criteria
from blastrace.formats import Record, UnknownCall
from blastrace.operands import Array, Snapshot
from blastrace.operands.elements import in_use, stored_element_name
from blastrace.routines import Call, validate
from blastrace.routines.errors import Error
from blastrace.verify import judge
from blastrace.verify.stored import widened
from blastrace.verify.verdict import leaves_output_alone


@dataclass
class FreeResult:
    """The first LAPACK call whose two results are far apart, though neither is wrong."""

    index: int
    routine: str
    later_calls: int = 0  # whose inputs differ, perhaps for that reason alone

    def __str__(self) -> str:
        text = f"Call {self.index}, {self.routine}, gave two results that differ, and neither was found wrong."
        if self.later_calls:
            text += (
                f" The inputs of {self.later_calls} later calls differ too, which may follow from that or from another"
                " change. Each of those was only judged on its own inputs."
            )
        return text


class Values:
    def __init__(self, criteria: Criteria) -> None:
        self._criteria = criteria
        # Pairs of data that came out of right calls. Cancellation may set them far apart, which is no change.
        self._explained: set[tuple[int, ...]] = set()
        self.lacking = 0  # calls for which a capture has no data
        self.free: FreeResult | None = None
        self._unrecorded = ""  # the latest call whose outputs no capture holds, since only its name is known

    def first_change(self, pairs: Iterable[tuple[int, Record | UnknownCall, Record | UnknownCall]]) -> Change | None:
        """Takes each call's number with its two records. What follows a difference differs too, so is not listed."""
        for number, a, b in pairs:
            if isinstance(a, UnknownCall) or isinstance(b, UnknownCall):
                self.lacking += 1
            elif a.call.routine.opaque:
                self.lacking += 1
                self._unrecorded = f"call {number}, {a.name}"
            elif _comparable(a.call, b.call) and (text := self._difference(number, a, b)):
                return Change("value", a.name, text, [number], 1)
        return None

    def _difference(self, number: int, a: Record, b: Record) -> str | None:
        inputs, outputs = [a.inputs(), b.inputs()], [a.outputs(), b.outputs()]
        if (a.outcome is None) != (b.outcome is None):
            return f"it never returned in the {'first' if a.outcome is None else 'second'} capture"
        if inputs[0] is None or inputs[1] is None or outputs[0] is None or outputs[1] is None:
            self.lacking += a.outcome == "ok"
            return None
        read = [name for name in a.call.routine.operands if a.call.reads(name) and b.call.reads(name)]
        new = [name for name in read if _digests(name, inputs[0], inputs[1]) not in self._explained]
        if apart := self._apart(a.call, new, inputs[0], inputs[1], written=False):
            if not self.free:
                caveat = f" (those of {self._unrecorded}, are not recorded)" if self._unrecorded else ""
                return f"its inputs differ, before any output does{caveat}: {apart}"
            self.free.later_calls += 1
        names, afterwards = a.call.routine.outputs, a.call.afterwards
        if any(outputs[0][name].tobytes() != outputs[1][name].tobytes() for name in names):
            wrong = (judge(a.call, inputs[0], outputs[0]), judge(b.call, inputs[1], outputs[1]))
            are_apart = partial(self._apart, afterwards, names, outputs[0], outputs[1], written=True)
            excused = (all(wrong) or self._criteria.rtol) and not are_apart()
            if a.call.routine.lapack and not (any(wrong) or self.free) and are_apart():
                self.free = FreeResult(number, a.name)
            if any(wrong) and not excused:
                verdicts = [
                    f"the {which} is wrong{' at' if fault.element else ':'} {fault}"
                    for which, fault in zip(("first", "second"), wrong, strict=True)
                    if fault
                ]
                inputs_are = "may differ, but" if apart else "agree, but"
                return f"its inputs {inputs_are} its outputs differ by more than rounding allows: {'; '.join(verdicts)}"
        self._explained.update(_digests(name, outputs[0], outputs[1]) for name in names)
        return None

    def _apart(self, call: Call, names: Iterable[str], a: Snapshot, b: Snapshot, *, written: bool) -> str | None:
        """The worst element that differs by more than the tolerance times the operand's largest."""
        for name in names:
            x, y = (in_use(call, name, widened(call, name, side[name]), written=written) for side in (a, b))
            distance = _distance(x, y)
            scale = max(
                np.abs(side, where=np.isfinite(side), out=np.zeros(side.shape)).max(initial=0) for side in (x, y)
            )
            if distance.max(initial=0) > self._criteria.tolerance(call.precision.of[name]) * scale:
                index = int(distance.argmax())
                return f"{stored_element_name(call, name, index)} {x.flat[index]:.17g} -> {y.flat[index]:.17g}"
        return None


def _digests(name: str, *snapshots: Snapshot) -> tuple[int, ...]:
    return tuple(xxhash.xxh3_128_intdigest(snapshot[name].view("u1").data) for snapshot in snapshots)


def _distance(x: Array, y: Array) -> Array:
    with np.errstate(invalid="ignore"):
        same = (x == y) | (np.isnan(x) & np.isnan(y))
        return np.where(same, 0, np.nan_to_num(abs(x - y), nan=np.inf, posinf=np.inf))


def _comparable(a: Call, b: Call) -> bool:
    """Ignored fields may leave paired calls with different shapes."""
    try:
        validate(a)
        validate(b)
    except Error:
        return False
    shapes = [[(call.batch_count, call.layout(name).stored) for name in call.routine.operands] for call in (a, b)]
    return shapes[0] == shapes[1] and not (leaves_output_alone(a) and leaves_output_alone(b))
