"""Finds the fewest and smallest calls of a capture that still show its fault."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from blastrace.backends.case import Case, as_run, inputs_of
from blastrace.backends.dispatch import Dispatcher
from blastrace.backends.guard_pages import EDGES
from blastrace.backends.limits import time_limit
from blastrace.backends.worker import Worker
from blastrace.formats import Record
from blastrace.operands import Snapshot
from blastrace.replay.blame import blame, blas_under
from blastrace.replay.obstacles import obstacle
from blastrace.replay.reducing.fault import HASTY_SECONDS, Fault, fault_in
from blastrace.replay.reducing.keeper import Keeper
from blastrace.replay.reducing.reduction import Inquiry, RecordedFault, Reduction
from blastrace.replay.reducing.shrink import is_large, is_quick, scaled_down, shrunk, with_ones
from blastrace.routines.errors import SettingError

_STEADY_TRIALS, _FLAKY_TRIALS, _MOST_TRIES = 3, 6, 5  # each in a new process
_FLAKY_RUNS, _FLAKY_PROCESSES = 50, 20


class Sighting(NamedTuple):
    cases: list[Case]
    fault: Fault
    outputs: Snapshot | None


Accepts = Callable[[Fault], bool]


class Trials:
    """Runs cases on one worker, until the keeper's time is up."""

    def __init__(self, worker: Worker, keeper: Keeper) -> None:
        self.worker, self._keeper = worker, keeper

    def case(self, record: Record) -> Case:
        case = Case(record.call, record.inputs(), True, 1, True, record.interface, record.alignments)
        case = as_run(case, self.worker.traits)
        return _unjudged(case) if obstacle(record.call) else case

    def with_data(self, case: Case) -> Case:
        return case._replace(inputs=inputs_of(case, self.worker.traits))

    def sighting(
        self, earlier: Iterable[Case], last: Case, accepts: Accepts, *, fresh: bool = True, hasty: bool = False
    ) -> Sighting | None:
        """It holds only the last case. A fault may depend on what the library has seen, unless the process is fresh."""
        if fresh:
            self.worker.stop()
        with self._keeper.trial():
            for case in earlier:
                if obstacle(case.call):
                    return None
                self.worker.run(case._replace(keep_outputs=False))
            if obstacle(last.call, verify=last.verify):
                return None
            self.worker.most_seconds = time_limit(last.call, HASTY_SECONDS) if hasty else math.inf
            outcome = self.worker.run(last)
            self.worker.most_seconds = math.inf
        if (fault := fault_in(outcome)) and accepts(fault):
            failed = (outcome.probe or last)._replace(guards=(fault.edge,) if fault.edge else ())
            return Sighting([failed], fault, outcome.outputs)
        return None


def search(
    records: Sequence[Record], recorded: RecordedFault | None, dispatcher: Dispatcher, repeat: int, keeper: Keeper
) -> None:
    """Gives the keeper each better reduction. `repeat` runs of a call are tried only if single ones find nothing."""

    def worker_for(record: Record) -> Worker:
        return dispatcher.worker_for(record.call, record.machine)

    def before(last: Record) -> list[Record]:
        return [each for each in records if each.number < last.number and worker_for(each) is worker_for(last)]

    def reducer(last: Record, instead_of: RecordedFault | None = None) -> _Reducer:
        return _Reducer(Trials(worker_for(last), keeper), keeper, before(last), last, instead_of)

    if recorded:
        trials = Trials(worker_for(recorded.record), keeper)
        if sighting := _again(recorded, before(recorded.record), trials, repeat):
            reducer(recorded.record).reduce(sighting)
            return
    for runs in dict.fromkeys((1, repeat)):
        dispatcher.stop()
        for record in records:
            trials = Trials(worker_for(record), keeper)
            if sighting := trials.sighting([], trials.case(record)._replace(repeat=runs), bool, fresh=False):
                is_same = recorded and record is recorded.record and recorded.fault.may_be(sighting.fault)
                reducer(record, None if is_same else recorded).reduce(sighting)
                return
    for record in {(each.call.shape, each.interface): each for each in reversed(records)}.values():
        trials = Trials(worker_for(record), keeper)
        guarded = trials.case(record)._replace(guards=EDGES)
        if trials.worker.traits.on_cpu and (sighting := trials.sighting([], guarded, bool, fresh=False)):
            reducer(record, recorded).reduce(sighting)
            return
    if recorded and (reason := worker_for(recorded.record).lacks(recorded.record.call)):
        raise SettingError(reason)


def _again(recorded: RecordedFault, earlier: list[Record], trials: Trials, repeat: int) -> Sighting | None:
    """The recorded fault, looked for in the cheapest ways first."""
    record, fault = recorded
    case, on_cpu = trials.case(record), trials.worker.traits.on_cpu
    alone = partial(trials.sighting, [], accepts=fault.may_be, hasty=fault.kind == "hang" and on_cpu)
    candidates = [case]
    if fault.ends_process and is_large(case.call):
        case = _unjudged(case)
        candidates = [case._replace(inputs=None), case] if case.inputs else [case]
        for smaller in scaled_down(case):
            if sighting := alone(smaller, fresh=False):
                return sighting
    if fault.ends_process and on_cpu:
        candidates.append(case._replace(guards=EDGES))
    if not is_large(case.call) and repeat > 1:
        candidates += [case._replace(repeat=repeat)] * (2 * repeat if fault.ends_process and on_cpu else 1)
    sighting = next(filter(None, map(alone, candidates)), None)
    return sighting or (trials.sighting(map(trials.case, earlier), case, fault.may_be) if earlier else None)


def _as_record(inner: Case, outer: Record) -> Record:
    machine = {key: value for key, value in outer.machine.items() if key != "blas"}
    machine |= {"library": outer.machine["blas"]} if "blas" in outer.machine else {}
    return outer._replace(
        call=inner.call,
        machine=machine,
        interface=inner.interface,
        alignments=inner.alignments,
        load_inputs=lambda _: inner.inputs or {},
        load_outputs=None,
    )


def _unjudged(case: Case) -> Case:
    return case._replace(verify=False, keep_outputs=False)


class _Reducer:
    def __init__(
        self,
        trials: Trials,
        keeper: Keeper,
        earlier: list[Record],
        last: Record,
        instead_of: RecordedFault | None,
        inquiry: Inquiry | None = None,
    ) -> None:
        self._trials, self._keeper, self._instead_of = trials, keeper, instead_of
        self._earlier, self._last, self._inquiry = earlier, last, inquiry
        self._tries = 1  # before a candidate counts as passing
        self._is_flaky = False

    def reduce(self, sighting: Sighting) -> None:
        self._fault = sighting.fault
        (last,) = sighting.cases
        last = _unjudged(last) if self._fault.ends_process and is_large(last.call) else self._trials.with_data(last)
        whole = self._with_history(sighting._replace(cases=[last]))
        if last.call.routine.lapack and not self._earlier and self._reduced_inside(last):
            return
        # A lone call is first shrunk in one process, which is far quicker, and the result checked in a new one.
        for fresh in (True,) if self._earlier or self._is_flaky else (False, True):
            self._keep(whole)
            for position in reversed(range(len(whole.cases))):
                self._shrink(position, fresh)
            if self._best is whole or any(self._shown_by(self._best.cases, hasty=False) for _ in range(_MOST_TRIES)):
                return
        self._keep(whole)

    def _reduced_inside(self, case: Case) -> bool:
        """Whether a BLAS call is to blame for this LAPACK call, and has been reduced in its place."""
        suspect, keeper = self._trials.worker, self._keeper
        with keeper.trial():
            text, culprit = blame(suspect, case, self._fault, keeper.seconds_left / 2)
        self._inquiry = Inquiry(self._last, self._fault.condition, text)
        self._keep(self._best)
        if not culprit:
            return False
        with suspect.like(blas_under(suspect)) as worker:
            trials, inner = Trials(worker, keeper), _as_record(culprit.case, self._last)
            if sighting := _again(RecordedFault(inner, culprit.fault), [], trials, _MOST_TRIES):
                _Reducer(trials, keeper, [], inner, self._instead_of, self._inquiry).reduce(sighting)
            else:
                self._inquiry = self._inquiry._replace(blame=f"{text} Yet that call does not fail alone.")
        return sighting is not None

    def _keep(self, sighting: Sighting) -> None:
        self._best, worker, call = sighting, self._trials.worker, sighting.cases[-1].call
        processes = _FLAKY_PROCESSES if is_quick(call) else _STEADY_TRIALS
        may_hide = self._is_flaky or (sighting.fault.kind == "crash" and is_quick(call))
        self._keeper.keep(
            Reduction(
                [*self._earlier, self._last],
                *sighting,
                library=worker.library,
                backend=worker.setup.name,
                time_limit=worker.time_limit(call),
                on_cpu=worker.traits.on_cpu,
                processes=processes if may_hide else 1,
                is_flaky=self._is_flaky,
                instead_of=self._instead_of,
                inquiry=self._inquiry,
            )
        )

    def _sighting(self, earlier: Iterable[Case], last: Case, fresh: bool = True, hasty: bool = True) -> Sighting | None:
        hasty &= self._fault.kind == "hang" and self._trials.worker.traits.on_cpu
        return self._trials.sighting(earlier, last, self._fault.is_same, fresh=fresh, hasty=hasty)

    def _shown_by(self, cases: list[Case], fresh: bool = True, hasty: bool = True) -> bool:
        """If so, they are the best so far."""
        for _ in range(self._tries):
            if sighting := self._sighting(cases[:-1], cases[-1], fresh, hasty):
                self._keep(sighting._replace(cases=cases[:-1] + sighting.cases))
                return True
        return False

    def _with_history(self, sighting: Sighting) -> Sighting:
        """With the earlier calls that it needs, or the repeats."""
        if not self._earlier:
            self._keep(sighting)
        try:
            sighting = self._steadied(sighting)
        finally:
            earlier = [self._trials.with_data(self._trials.case(record)) for record in self._earlier]
            self._keep(sighting := sighting._replace(cases=earlier + sighting.cases))
        return sighting

    def _steadied(self, sighting: Sighting) -> Sighting:
        (last,) = sighting.cases
        is_slow = is_large(last.call) or self._fault.kind == "hang"
        trials = (1 if self._earlier else 0) if is_slow else _STEADY_TRIALS
        is_whole = last.call.shape == self._last.call.shape
        repeated = last._replace(repeat=max(last.repeat, _FLAKY_RUNS)) if is_quick(last.call) else last
        if not is_whole or all(self._sighting([], last) for _ in range(trials)):
            self._earlier, self._is_flaky = [], last.repeat > 1 and self._fault.kind != "unstable"
            return sighting._replace(cases=[repeated]) if self._is_flaky else sighting
        hits = 0 if is_slow else sum(bool(self._sighting([], repeated)) for _ in range(_FLAKY_TRIALS))
        if hits or not self._earlier:
            self._earlier, self._is_flaky = [], True
            self._tries = 1 if hits == _FLAKY_TRIALS else min(math.ceil(1.5 * _FLAKY_TRIALS / (hits or 1)), _MOST_TRIES)
            return sighting._replace(cases=[repeated])
        self._drop_earlier(last)
        return sighting

    def _drop_earlier(self, last: Case) -> None:
        """In ever smaller runs."""
        piece = len(self._earlier) // 2
        while piece:
            start = 0
            while start < len(self._earlier):
                kept = self._earlier[:start] + self._earlier[start + piece :]
                if kept and self._sighting(map(self._trials.case, kept), last):
                    self._earlier = kept
                else:
                    start += piece
            piece = min(piece, len(self._earlier) + 1) // 2

    def _shrink(self, position: int, fresh: bool) -> None:
        def fails(candidate: Case) -> bool:
            cases = self._best.cases
            return self._shown_by([*cases[:position], candidate, *cases[position + 1 :]], fresh)

        if self._fault.ends_process and self._best.cases[position].inputs:
            fails(with_ones(self._best.cases[position]))  # such a fault seldom depends on the data
        case = shrunk(self._best.cases[position], fails)
        if case.inputs is None and not is_large(case.call):
            any(map(fails, (with_ones(case := self._trials.with_data(case)), case)))
