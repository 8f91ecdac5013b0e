"""Finds the fewest and smallest calls of a capture that still fail."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from blastrace.backends.case import Case
from blastrace.backends.worker import Worker
from blastrace.formats import Record
from blastrace.operands import Snapshot
from blastrace.operands.seeding import seeded
from blastrace.replay.replayer import recorded_verdict
from blastrace.replay.shrink import shrunk
from blastrace.replay.steps import obstacle


class Reduction(NamedTuple):
    steps: list[Record]  # as they were in the capture; the last one fails
    cases: list[Case]
    reason: str
    recorded: Snapshot | None = None  # the wrong output, if only the recorded run fails


class Reducer:
    """A fault may depend on what the library has seen, so each experiment starts a new process."""

    def __init__(self, worker: Worker, tried: Callable[[], None] = lambda: None) -> None:
        self._worker, self._tried = worker, tried

    def reduce(self, steps: Sequence[Record], repeat: int) -> Reduction | None:
        """`repeat` runs of each call are tried only if single ones find nothing."""
        for runs in dict.fromkeys((1, repeat)):
            self._worker.stop()
            for position, step in enumerate(steps):
                if reason := self._failure([_case(step, runs)], fresh=False):
                    return self._shrink(self._fewest(list(steps[:position]), _case(step, runs)), step, runs, reason)
        for step in steps:
            verdict = recorded_verdict(step, step.inputs())
            if verdict and verdict.status == "failed":
                return Reduction([step], [_case(step)], verdict.reason, step.outputs())
        return None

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
                if self._failure(chain(map(_case, kept), [last])):
                    earlier = kept
                else:
                    start += piece
            piece = min(piece, len(earlier) + 1) // 2
        return earlier

    def _shrink(self, earlier: list[Record], last: Record, runs: int, reason: str) -> Reduction:
        whole = [*map(_case, earlier), _case(last, runs)]
        # A lone call is first shrunk in one process, which is far quicker, and the result checked in a new one.
        for fresh in (True,) if earlier else (False, True):
            cases = list(whole)
            for position in reversed(range(len(cases))):
                cases[position] = shrunk(cases[position], partial(self._fails_with, cases, position, fresh))
            if confirmed := self._failure(cases):
                return Reduction([*earlier, last], cases, confirmed)
        return Reduction([*earlier, last], whole, reason)

    def _fails_with(self, cases: list[Case], position: int, fresh: bool, candidate: Case) -> bool:
        return bool(self._failure([*cases[:position], candidate, *cases[position + 1 :]], fresh=fresh))


def _case(step: Record, repeat: int = 1) -> Case:
    return Case(step.call, step.inputs() or seeded(step.call), repeat=repeat)
