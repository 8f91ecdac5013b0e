"""Runs the trials, in a worker for each core."""

import os
import queue
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from blastrace.backends.case import Case, Outcome
from blastrace.backends.registry import Setup
from blastrace.backends.worker import Worker
from blastrace.routines import Precision, Routine
from blastrace.selftest.trials import Trial, trials

_MOST_LANES = 4
_EXAMPLES = 3  # of a kind of failure
# A crash costs a new process, and a hang a long wait.
_MOST_CRASHES = 3  # of one precision
_MANY_CRASHES = 30  # in all; from then on, one is enough for a precision
_MOST_HANGS = 12  # in all


class Failure(NamedTuple):
    trial: Trial
    outcome: Outcome
    repeats: bool = True  # False if it passed in another process


class Finding(NamedTuple):
    """The failures of one kind."""

    failures: Sequence[Failure]
    examples: Sequence[Failure]


@dataclass
class Tally:
    """Of one routine in one precision."""

    routine: Routine
    precision: Precision
    counts: Counter[str] = field(default_factory=Counter)  # by status, and "weak" and "untried" among those
    findings: list[Finding] = field(default_factory=list)
    refusal: str = ""  # why the backend last skipped a call


class _Lane:
    """Runs one trial at a time. A library gets its thread count as it loads, so each count has a worker."""

    def __init__(self, setup: Setup, timeout: float | None) -> None:
        self._setup, self._timeout = setup, timeout
        self._workers: dict[int | None, Worker] = {}

    def worker(self, threads: int | None = None) -> Worker:
        if threads not in self._workers:
            self._workers[threads] = Worker(self._setup._replace(threads=threads), timeout=self._timeout)
        return self._workers[threads]

    def stop(self) -> None:
        for worker in self._workers.values():
            worker.stop()


class Runner:
    def __init__(self, setup: Setup, *, timeout: float | None = None, quick: bool = False) -> None:
        self._quick = quick
        self._lanes = [_Lane(setup, timeout) for _ in range(min(len(os.sched_getaffinity(0)), _MOST_LANES))]
        self._idle: queue.LifoQueue[_Lane] = queue.LifoQueue()
        for lane in reversed(self._lanes):
            self._idle.put(lane)
        first = self._lanes[0].worker()
        self.library, self._on_cpu = first.library, first.traits.on_cpu
        self._pool = ThreadPoolExecutor(len(self._lanes))
        self._ending = threading.Event()
        self._losses: Counter[str] = Counter()
        self._given_up: set[Hashable] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._pool.shutdown(cancel_futures=True)
        for lane in self._lanes:
            lane.stop()

    def has_lapack(self, routine: Routine, precision: Precision) -> bool:
        """Whether the library itself has this routine of LAPACK's."""
        first = next(trials(routine, precision, on_cpu=True)).case.call
        return self._on_cpu and not self._lanes[0].worker().lacks(first)

    def tallies(self, subjects: Sequence[tuple[Routine, Precision]]) -> Iterator[Tally]:
        """In order."""
        return self._pool.map(self._tallied, [Tally(*subject) for subject in subjects])

    def _tallied(self, tally: Tally) -> Tally:
        lane = self._idle.get()
        try:
            kinds = self._failures_by_kind(lane, tally)
            tally.findings = [self._finding(lane, loss, failures) for (loss, *_), failures in kinds.items()]
        finally:
            self._idle.put(lane)
        return tally

    def _failures_by_kind(self, lane: _Lane, tally: Tally) -> dict[tuple[str | None, ...], list[Failure]]:
        """Runs and counts the trials. A kind begins with the way in which the worker was lost, if it was."""
        kinds: dict[tuple[str | None, ...], list[Failure]] = defaultdict(list)
        subject, crashes = (tally.routine.base, tally.precision.types), 0  # its batched forms share its fate
        for trial in trials(tally.routine, tally.precision, on_cpu=self._on_cpu, quick=self._quick):
            if self._ending.is_set():
                return {}
            if subject in self._given_up or self._losses["hang"] >= _MOST_HANGS:
                tally.counts.update(("skipped", "untried"))
                continue
            if "threads" not in self.library:
                trial = trial._replace(threads=None)
            outcome, loss = self._run(lane.worker(trial.threads), trial.case)
            tally.counts[outcome.status] += 1
            tally.counts["weak"] += outcome.weak
            if outcome.status == "skipped":
                tally.refusal = outcome.reason
            elif outcome.status == "failed":
                kinds[loss, outcome.guard, outcome.cause].append(Failure(trial, outcome))
            crashes += loss == "crash"
            if crashes >= _MOST_CRASHES or self._is_costly(loss):
                self._given_up.add(subject)
        return kinds

    def _run(self, worker: Worker, case: Case) -> tuple[Outcome, str | None]:
        """With "crash" or "hang" if that ended the worker's process."""
        if lacking := worker.lacks(case.call):
            return Outcome("skipped", lacking), None
        earlier = worker.losses.copy()
        outcome = worker.run(case)
        new = worker.losses - earlier
        self._losses.update(new)
        return outcome, next(iter(new), None)

    def _is_costly(self, loss: str | None) -> bool:
        return loss == "hang" or (loss == "crash" and self._losses["crash"] > _MANY_CRASHES)

    def _finding(self, lane: _Lane, loss: str | None, failures: Sequence[Failure]) -> Finding:
        smallest = sorted(failures, key=lambda failure: failure.trial.case.call.traffic)[: 1 if loss else _EXAMPLES]
        return Finding(failures, [each if self._is_costly(loss) else self._confirmed(lane, each) for each in smallest])

    def _confirmed(self, lane: _Lane, failure: Failure) -> Failure:
        """Runs it in a process that the other calls have not touched, and in the default way if that fails too."""
        case = failure.trial.case
        default = Trial(Case(case.call, guards=case.guards))
        for trial in [default] if default == failure.trial else [default, failure.trial]:
            outcome, _ = self._run(lane.worker(trial.threads).twin, trial.case)
            if outcome.status == "failed":
                return Failure(trial, outcome)
        return failure._replace(repeats=False)
