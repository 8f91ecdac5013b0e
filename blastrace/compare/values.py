"""Follows the data of two captures along their calls."""

from dataclasses import dataclass

import numpy as np

from blastrace.compare.changes import Change
from blastrace.compare.divergence import Divergence, Moment
from blastrace.compare.gaps import SAME, Gap, Gauge, Uncompared, grouped, stacks
from blastrace.compare.holdings import CaptureData
from blastrace.compare.matching import Criteria, Pairs
from blastrace.compare.table import Table
from blastrace.operands import Array
from blastrace.routines.types import TYPES
from blastrace.verify import Verdict

_FEW_ROUNDINGS = 32
_MOST_POINTS = 2000  # of the growth
_WHICH = ("first", "second")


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
    """`equal` says of each pair whether its calls agree. Only such a pair's values can make the captures differ."""

    def __init__(
        self,
        tables: tuple[Table, Table],
        data: tuple[CaptureData, CaptureData],
        pairs: Pairs,
        equal: Array,
        criteria: Criteria,
    ) -> None:
        self._tables, self._data, self._criteria = tables, data, criteria
        both = (pairs.a >= 0) & (pairs.b >= 0)
        self._rows, self._equal = (pairs.a[both], pairs.b[both]), equal[both].tolist()
        self._gauge = Gauge(*data, *self._rows, criteria)
        self._compared = np.ones(len(self._equal), bool)
        # Pairs of data that came out of right calls. Cancellation may set them far apart, which is no change.
        self._explained: set[int] = set()
        self._gaps = np.zeros(len(self._equal))
        self._found: dict[int, Change] = {}  # by position
        self._has_wrong_change = False
        self.lacking = 0  # calls for which a capture has no data
        self.free: FreeResult | None = None
        self.divergence: Divergence | None = None
        for gaps, uncompared in self._gauge.blocks():
            for each in uncompared:
                self._leave_out(each)
            for gap in gaps:
                self._follow(gap)
                self._hold_to_criteria(gap)
        if self.divergence:
            self.divergence.growth = self._growth()
            self._judge_the_rest(self.divergence)

    @property
    def changes(self) -> list[Change]:
        """The first, and a wrong result after it. What else follows a difference differs too, so is not listed."""
        return [self._found[position] for position in sorted(self._found)]

    def _leave_out(self, uncompared: Uncompared) -> None:
        self._compared[uncompared.positions] = False
        equal = [position for position in uncompared.positions if self._equal[position]]
        self.lacking += len(equal) * uncompared.lack_data
        if uncompared.unreturned and equal:
            self._add(equal[0], f"it never returned in the {uncompared.unreturned} capture")

    def _follow(self, gap: Gap) -> None:
        size = self._gaps[gap.position] = max(gap.of_inputs, gap.of_outputs)
        if self.divergence is None:
            self.divergence = self._parting(gap)
        if size > self.divergence.largest.gap:
            self.divergence.note_largest(self._moment(gap.position, size), gap.of_inputs, self._roundoff(gap.position))
        if not self.divergence.wrong and (gap.verdicts[0].mismatch or gap.verdicts[1].mismatch):
            self.divergence.wrong, self.divergence.fault = self._moment(gap.position, size), _faults(*gap.verdicts)

    def _parting(self, gap: Gap) -> Divergence:
        position, in_output = gap.position, gap.of_inputs == SAME
        first = self._moment(position, gap.of_outputs if in_output else gap.of_inputs)
        element = self._gauge.worst_element(position, written=in_output)
        if not in_output:
            is_small = gap.of_inputs <= _FEW_ROUNDINGS * self._roundoff(position)
            return Divergence(first, "input", element, is_small, after=self._last_uncompared(position))
        unjudged = gap.verdicts[0].unjudged or gap.verdicts[1].unjudged
        is_right = not (unjudged or any(each.mismatch for each in gap.verdicts))
        return Divergence(first, "output", element, is_right, unjudged)

    def _hold_to_criteria(self, gap: Gap) -> None:
        position, counts = gap.position, self._equal[gap.position] and not self._found
        apart = [name for name, digest in gap.inputs_apart.items() if digest not in self._explained] if counts else []
        if apart and self.free:
            self.free.later_calls += 1
        elif apart:
            element = self._gauge.worst_element(position, written=False, name=apart[0])
            self._add(position, f"its inputs differ, {self._origin_of_inputs(position)}: {element}")
        wrong = [bool(each.mismatch) for each in gap.verdicts]
        is_excused = (all(wrong) or self._criteria.rtol) and not gap.outputs_apart
        if any(wrong) and not is_excused and not self._has_wrong_change:
            inputs_are = "may differ, but" if gap.inputs_apart else "agree, but"
            text = f"its inputs {inputs_are} its outputs differ by more than rounding allows: {_faults(*gap.verdicts)}"
            if position not in self._found:
                self._add(position, text)
            self._has_wrong_change, self._gauge.judges = True, False
        if counts:
            self._explained.update(gap.outputs)
            if gap.outputs_apart and not (any(wrong) or self.free) and self._is_lapack(position):
                self.free = FreeResult(*self._moment(position)[:2])

    def _origin_of_inputs(self, position: int) -> str:
        divergence = self.divergence
        assert divergence
        start = f"call {divergence.first.number}"
        if divergence.first.number == self._moment(position).number:
            doubt = f" (those of {divergence.after}, are not compared)" if divergence.after else ""
            return f"before any output does{doubt}"
        if divergence.jump:
            return f"by far more than the gap that began at {start}"
        return f"now that the {'rounding' if divergence.cause == 'rounding' else 'difference'} from {start} has grown"

    def _judge_the_rest(self, divergence: Divergence) -> None:
        """The calls that have no partner, as after a solver's runs have taken different courses."""
        for which, (table, data, paired) in enumerate(zip(self._tables, self._data, self._rows, strict=True)):
            rows = np.setdiff1d(np.arange(len(table)), paired[self._compared])
            for group in grouped(rows, data.keys(rows)):
                call = data.call(group[0])
                if divergence.wrong or not call or call.routine.opaque or not data.is_complete(group[0], call):
                    continue
                verdicts = (
                    (stack[place], each) for stack in stacks(group, call) for place, each in data.load(stack).verdicts()
                )
                for row, verdict in (found for found in verdicts if found[1].mismatch):
                    divergence.wrong = _moment_in(table, row)
                    divergence.fault = _faults(*[Verdict()] * which, verdict) + f", as the {_WHICH[which]} numbers it"
                    return

    def _growth(self) -> list[tuple[int, float]]:
        numbers = self._tables[0].numbers[self._rows[0]]
        stretches = np.array_split(np.arange(len(numbers)), min(len(numbers), _MOST_POINTS))
        worst = [stretch[self._gaps[stretch].argmax()] for stretch in stretches]
        return list(zip(numbers[worst].tolist(), self._gaps[worst].tolist(), strict=True))

    def _add(self, position: int, text: str) -> None:
        number, name, site, _ = self._moment(position)
        self._found[position] = Change("value", name, text, [number], 1, site)

    def _moment(self, position: int, gap: float = 0) -> Moment:
        return _moment_in(self._tables[0], self._rows[0][position])._replace(gap=float(gap))

    def _last_uncompared(self, position: int) -> Moment | None:
        """In either capture."""
        for table, paired in zip(self._tables, self._rows, strict=True):
            rows = np.setdiff1d(np.arange(paired[position]), paired[self._compared])
            if len(rows):
                return _moment_in(table, rows[-1])
        return None

    def _is_lapack(self, position: int) -> bool:
        routine = self._tables[0].fields_at(self._rows[0][position]).routine
        return bool(routine and routine.lapack)

    def _roundoff(self, position: int) -> float:
        return TYPES[self._tables[0].fields_at(self._rows[0][position]).types[0]].roundoff


def _moment_in(table: Table, row: int) -> Moment:
    return Moment(int(table.numbers[row]), table.fields_at(row).name, table.site_at(row))


def _faults(*verdicts: Verdict) -> str:
    faults = ((which, each.mismatch) for which, each in zip(_WHICH, verdicts, strict=False))
    return "; ".join(
        f"the {which} is wrong{' at' if fault.element else ':'} {fault}" for which, fault in faults if fault
    )
