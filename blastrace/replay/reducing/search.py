"""Finds the fewest and smallest calls of a capture that still fail."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from blastrace.backends.case import Case
from blastrace.backends.dispatch import Dispatcher
from blastrace.backends.worker import Worker
from blastrace.formats import Record
from blastrace.operands import Snapshot
from blastrace.operands.seeding import seeded
from blastrace.replay.obstacles import obstacle
from blastrace.replay.recorded_outputs import recorded_verdict
from blastrace.replay.reducing.shrink import shrunk


class Reduction(NamedTuple):
    worker: Worker
    records: list[Record]  # as they were in the capture; the last one fails
    cases: list[Case]
    reason: str
    recorded: Snapshot | None = None  # the wrong output, if only the recorded run fails


def reduced(
    records: Sequence[Record], dispatcher: Dispatcher, repeat: int, tried: Callable[[], None]
) -> Reduction | None:
    """`repeat` runs of each call are tried only if single ones find nothing."""

    def worker_for(record: Record) -> Worker:
        return dispatcher.worker_for(record.call, record.machine)

    for runs in dict.fromkeys((1, repeat)):
        dispatcher.stop()
        for position, record in enumerate(records):
            worker = worker_for(record)
            outcome = worker.run(_case(worker, record, runs))
            tried()
            if outcome.status == "failed":
                earlier = [each for each in records[:position] if worker_for(each) is worker]
                return _Reducer(worker, tried).reduce(earlier, record, runs, outcome.reason)
    for record in records:
        inputs = record.inputs()
        if inputs and (outputs := record.outputs()):
            case = Case(record.call, inputs)
            if (verdict := recorded_verdict(case, outputs)).status == "failed":
                return Reduction(worker_for(record), [record], [case], verdict.reason, outputs)
    return None


class _Reducer:
    """A fault may depend on what the library has seen, so each experiment starts a new process."""

    def __init__(self, worker: Worker, tried: Callable[[], None]) -> None:
        self._worker, self._tried = worker, tried
        self._case = partial(_case, worker)

    def reduce(self, earlier: list[Record], last: Record, runs: int, reason: str) -> Reduction:
        earlier = self._fewest(earlier, self._case(last, runs))
        whole = [*map(self._case, earlier), self._case(last, runs)]
        # A lone call is first shrunk in one process, which is far quicker, and the result checked in a new one.
        for fresh in (True,) if earlier else (False, True):
            cases = list(whole)
            for position in reversed(range(len(cases))):
                cases[position] = shrunk(cases[position], partial(self._fails_with, cases, position, fresh))
            if confirmed := self._failure(cases):
                return Reduction(self._worker, [*earlier, last], cases, confirmed)
        return Reduction(self._worker, [*earlier, last], whole, reason)

    def _failure(self, cases: Iterable[Case], *, fresh: bool = True) -> str | None:
        """Why the last of them fails, if it does."""
        if fresh:
            self._worker.stop()
        self._tried()
        for case in cases:
            if obstacle(case.call):
                return None
            outcome = self._worker.run(case)
        return outcome.reason if outcome.status == "failed" else None

    def _fewest(self, earlier: list[Record], last: Case) -> list[Record]:
        """Drops ever smaller runs of the earlier calls."""
        piece = len(earlier)
        while piece and earlier:
            start = 0
            while start < len(earlier):
                kept = earlier[:start] + earlier[start + piece :]
                if self._failure(chain(map(self._case, kept), [last])):
                    earlier = kept
                else:
                    start += piece
            piece = min(piece, len(earlier) + 1) // 2
        return earlier

    def _fails_with(self, cases: list[Case], position: int, fresh: bool, candidate: Case) -> bool:
        return bool(self._failure([*cases[:position], candidate, *cases[position + 1 :]], fresh=fresh))


def _case(worker: Worker, record: Record, repeat: int = 1) -> Case:
    return Case(
        record.call, record.inputs() or seeded(record.call, lenient=worker.traits.multiplies_unread), repeat=repeat
    )
