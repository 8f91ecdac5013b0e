"""Replays logged calls, and gives a verdict on each."""

import platform
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from blastrace.backends.case import Case, Outcome, Status
from blastrace.backends.dispatch import Dispatcher
from blastrace.backends.guard_pages import EDGES
from blastrace.backends.window import run_window
from blastrace.backends.worker import Worker
from blastrace.formats import Record, UnknownCall, bench_line
from blastrace.layers.observer import Ending, Origin
from blastrace.layers.session import Session
from blastrace.operands import Snapshot
from blastrace.operands.deferred import Deferred
from blastrace.operands.stack import kind_of, positions_by
from blastrace.replay.blame import blame
from blastrace.replay.calls import LoggedCall, Warn, left_out
from blastrace.replay.context import circumstances, summary_of
from blastrace.replay.obstacles import memory_needed, obstacle, refusal
from blastrace.replay.recorded_outputs import recorded_verdicts
from blastrace.replay.reducing.fault import fault_in
from blastrace.replay.results import SEVERITY, BackendResult, CallResult
from blastrace.routines import Call
from blastrace.routines.defaults import placed
from blastrace.routines.errors import LogError
from blastrace.verify.probes import has_long_sums

_WINDOW_CALLS, _WINDOW_BYTES, _SMALL_BYTES = 4096, 2**27, 2**22
_BLAME_SECONDS = 30
_CACHE_LINE = 64  # bytes; calls whose alignments differ by a multiple of it share a stack


class Options(NamedTuple):
    verify: bool = False
    repeat: int = 1
    max_gflop: float | None = None


@dataclass(frozen=True, eq=False)
class _Kind:
    """What is worked out once for all the calls of a kind."""

    summary: str
    obstacle: str | None
    flops: float = 0
    memory: int = 0


@dataclass(slots=True)
class _Ready:
    record: Record
    kind: _Kind
    case: Case
    recorded_outputs: Snapshot | None
    group: Hashable  # equal for calls that can be stacked
    is_guarded: bool  # whether it runs again against guard pages

    def let_go_of_data(self) -> None:
        """Its inputs are then read from the capture again for each run."""
        self.recorded_outputs = None
        if self.case.inputs:
            self.case = self.case._replace(inputs=Deferred(self.case.inputs, lambda: self.record.inputs() or {}))


class _Run(NamedTuple):
    worker: Worker
    outcome: Outcome


class Replayer:
    """Small calls run in windows of many, and their results come in bursts. `session` logs the calls that run."""

    def __init__(
        self, dispatchers: Sequence[Dispatcher], options: Options, warn: Warn, session: Session | None
    ) -> None:
        self._dispatchers, self._options, self._warn, self._session = dispatchers, options, warn, session
        self._kinds: dict[Hashable, _Kind] = {}
        self._guarded: set[tuple[_Kind, str]] = set()  # with the interface
        self._probed: set[tuple[_Kind, Worker]] = set()
        self._blamed: set[tuple[str, Worker]] = set()
        self._said: set[str] = set()
        self._node = platform.node()

    def results(self, calls: Iterable[LoggedCall]) -> Iterator[CallResult]:
        for window in self._windows(calls):
            results = self._replayed([each for each in window if isinstance(each, _Ready)])
            yield from (next(results) if isinstance(each, _Ready) else each for each in window)
            del results
            window.clear()  # or a large call's data would stay while the next is read

    def _windows(self, calls: Iterable[LoggedCall]) -> Iterator[list[_Ready | CallResult]]:
        most_calls = _WINDOW_CALLS if self._options.repeat == 1 and self._session is None else 1
        window: list[_Ready | CallResult] = []
        memory = 0
        try:
            for logged in calls:
                kind = self._kind(logged)
                is_large = kind.memory > _SMALL_BYTES
                if is_large and window:
                    yield window
                    window, memory = [], 0
                window.append(self._prepared(logged, kind))
                memory += kind.memory
                if is_large or len(window) >= most_calls or memory > _WINDOW_BYTES:
                    yield window
                    window, memory = [], 0
        except LogError:
            yield window  # the calls before the damage still count
            raise
        yield window

    def _kind(self, logged: LoggedCall) -> _Kind:
        if isinstance(logged, UnknownCall):
            return _Kind(logged.name, logged.reason)
        if reason := refusal(logged):
            return _Kind(summary_of(logged.call), reason)
        key = kind_of(logged.call)
        kind = self._kinds.get(key)
        if kind is None:
            if len(self._kinds) >= _WINDOW_CALLS:
                self._kinds.clear()
                self._guarded.clear()
                self._probed.clear()
            kind = self._kinds[key] = self._worked_out(logged.call)
        return kind

    def _worked_out(self, call: Call) -> _Kind:
        if reason := obstacle(call, self._options.max_gflop, verify=self._options.verify):
            return _Kind(summary_of(call), reason)
        return _Kind(summary_of(call), None, call.flops, memory_needed(call, self._options.verify))

    def _prepared(self, logged: LoggedCall, kind: _Kind) -> _Ready | CallResult:
        """With its data; or its result, if it is skipped."""
        if isinstance(logged, UnknownCall) or kind.obstacle:
            routine = logged.name if isinstance(logged, UnknownCall) else logged.call.routine.name
            runner = f"{self._node}, {self._dispatchers[0].title}"
            skipped = [
                BackendResult(dispatcher.name, "skipped", str(kind.obstacle)) for dispatcher in self._dispatchers
            ]
            several = skipped if len(skipped) > 1 else []
            result = CallResult(
                logged.number, routine, kind.summary, "skipped", str(kind.obstacle), runner=runner, backends=several
            )
            result = result._replace(logged_seconds=logged.seconds)
            if logged.outcome is None:
                status, reason = _unreturned(logged, Outcome("skipped", result.reason))
                return result._replace(
                    status=status, reason=reason, recorded=None if logged.interruption else status, here="skipped"
                )
            return result
        for note in logged.notes:
            if note not in self._said:
                self._said.add(note)
                self._warn(note)
        inputs = logged.inputs()
        outputs = logged.outputs() if inputs and self._options.verify and not logged.call.unmodelled else None
        verify, repeat = self._options.verify, self._options.repeat
        case = Case(logged.call, inputs, verify, repeat, interface=logged.interface, alignments=logged.alignments)
        alignments = [alignment % _CACHE_LINE for alignment in logged.alignments.values()]
        is_guarded = logged.outcome is None or (verify and (kind, logged.interface) not in self._guarded)
        self._guarded.add((kind, logged.interface))
        return _Ready(logged, kind, case, outputs, (kind, logged.interface, *alignments, *(inputs or ())), is_guarded)

    def _replayed(self, window: list[_Ready]) -> Iterator[CallResult]:
        recorded = _recorded_outcomes(window)
        if len(window) == 1 and window[0].kind.memory > _WINDOW_BYTES:
            window[0].let_go_of_data()
        runs = [self._run(dispatcher, window) for dispatcher in self._dispatchers]
        for position, (ready, *its_runs) in enumerate(zip(window, *runs, strict=True)):
            yield self._result(ready, recorded.get(position), its_runs)

    def _run(self, dispatcher: Dispatcher, window: list[_Ready]) -> list[_Run]:
        workers = [dispatcher.worker_for(ready.record.call, ready.record.machine) for ready in window]
        outcomes: dict[int, Outcome] = {}
        for worker, positions in positions_by(workers).items():
            cases = [window[position].case for position in positions]
            if self._session:
                found = [_logged_run(worker, case, self._session) for case in cases]
            else:
                found = run_window(worker, cases, [window[position].group for position in positions])
            outcomes.update(zip(positions, found, strict=True))
        for position, (ready, worker) in enumerate(zip(window, workers, strict=True)):
            if ready.is_guarded and worker.traits.on_cpu:
                outcomes[position] = worker.twin.guarded(ready.case._replace(guards=EDGES), outcomes[position])
            if ready.case.inputs and outcomes[position].weak:
                outcomes[position] = self._on_chosen_data(worker, ready, outcomes[position])
        return [_Run(worker, outcomes[position]) for position, worker in enumerate(workers)]

    def _on_chosen_data(self, worker: Worker, ready: _Ready, weak: Outcome) -> Outcome:
        """The first weak call of a kind runs again on data that hides nothing. A pass there leaves this one weak."""
        if (ready.kind, worker) in self._probed or not has_long_sums(ready.case.call):
            return weak
        self._probed.add((ready.kind, worker))
        rerun = worker.twin.run(ready.case._replace(inputs=None, repeat=1))
        if rerun.status != "failed":
            return weak
        return rerun._replace(
            reason=f"its own data hides a fault that its shape shows: {rerun.reason}", seconds=weak.seconds
        )

    def _result(self, ready: _Ready, recorded: Outcome | None, runs: list[_Run]) -> CallResult:
        record, here = ready.record, runs[0].outcome
        backends = []
        if len(runs) > 1:
            backends = [
                BackendResult(
                    dispatcher.name,
                    run.outcome.status,
                    run.outcome.reason,
                    run.outcome.seconds,
                    run.outcome.cause,
                    run.outcome.weak,
                )
                for dispatcher, run in zip(self._dispatchers, runs, strict=True)
            ]
            here = _together(backends)
        status, reason = _both(recorded, here)
        if recorded and recorded.status == "passed" and self._dispatchers[0].is_default:
            # The recorded output has been judged whole, and no backend was asked about.
            omissions = ["a run here"] if status == "skipped" else []
            status = "passed" if status == "skipped" else status
        else:
            omissions = left_out(record, runs[0].worker.traits.as_run(record.call))
        if record.outcome is None:
            status, reason = _unreturned(record, here)
            recorded = None if record.interruption else Outcome("failed")
        context = []
        if status == "failed":
            concerned = [run for run in runs if run.outcome.status == "failed"] or runs
            libraries = [run.worker.library for run in concerned]
            context = [str(bench_line(record.call, "native")), *circumstances(record, *libraries)]
            context += [line for run in runs for line in self._blame(ready.case, run).splitlines()]
        return CallResult(
            number=record.number,
            routine=record.call.routine.name,
            summary=ready.kind.summary,
            status=status,
            reason=reason,
            seconds=here.seconds,
            flops=ready.kind.flops,
            recorded=recorded.status if recorded else None,
            here=here.status,
            context=context,
            runner=f"{self._node}, {runs[0].worker.title}",
            backends=backends,
            left_out=omissions,
            logged_seconds=record.seconds,
            lowered=" and ".join(record.call.mode.terms.lowered) if record.call.mode.terms else "",
            inner=record.call.mode.inner,
            cause=(recorded and recorded.cause) or here.cause,
            weak=status == "passed" and (here.weak or bool(recorded and recorded.weak)),
            condition=(recorded and recorded.condition) or runs[0].outcome.condition,
        )

    def _blame(self, case: Case, run: _Run) -> str:
        """For the first failure of each LAPACK routine, since it takes a while."""
        key, fault = (case.call.name, run.worker), fault_in(run.outcome)
        if not (fault and case.call.routine.lapack and case.verify) or key in self._blamed:
            return ""
        self._blamed.add(key)
        return blame(run.worker, case, fault, _BLAME_SECONDS).text


def _recorded_outcomes(window: list[_Ready]) -> dict[int, Outcome]:
    """By position, for the calls whose outputs were captured."""
    recorded: dict[int, Outcome] = {}
    with_outputs = [ready.group if ready.recorded_outputs else None for ready in window]
    for group, positions in positions_by(with_outputs).items():
        if group:
            members = [window[position] for position in positions]
            outputs = [ready.recorded_outputs or {} for ready in members]
            verdicts = recorded_verdicts([ready.case for ready in members], outputs)
            recorded.update(zip(positions, verdicts, strict=True))
    return recorded


def _logged_run(worker: Worker, case: Case, session: Session) -> Outcome:
    call = placed(case.call)
    end = session.begin(call, Origin(), None)
    outcome = worker.run(case)
    if end:
        end(Ending(outcome.reason or "ok", device_seconds=outcome.seconds))
    return outcome


def _together(backends: Sequence[BackendResult]) -> Outcome:
    """A call fails if it does on any backend, and is skipped only if it is on all. Its time is the first one's."""
    status = min((each.status for each in backends), key=SEVERITY.index)
    reasons = [f"on {each.backend}: {each.reason}" for each in backends if each.status == status and each.reason]
    reason = ("\n" if status == "failed" else "; ").join(reasons)
    cause = next((each.cause for each in backends if each.cause), None)
    return Outcome(status, reason, backends[0].seconds, cause=cause, weak=any(each.weak for each in backends))


def _unreturned(logged: LoggedCall, here: Outcome) -> tuple[Status, str]:
    """Of a call whose return the log does not hold. It has not passed, whatever it does here."""
    now = {"passed": "here it returns", "failed": "here it fails: ", "skipped": "here it is skipped: "}[here.status]
    if not logged.interruption:
        return "failed", f"it never returned in the recorded run: the program ended inside it\n{now}{here.reason}"
    reason = f"its recorded end is unknown ({logged.interruption}); {now}{here.reason}"
    return "failed" if here.status == "failed" else "skipped", reason


def _both(recorded: Outcome | None, here: Outcome) -> tuple[Status, str]:
    if recorded is None or (recorded.status == "passed" and here.status != "failed"):
        return here.status, here.reason or (recorded.reason if recorded else "")
    if recorded.status == "skipped" and here.status != "failed":
        return recorded.status, recorded.reason
    verdicts = {"passed": "right", "failed": "wrong: ", "skipped": "not computed: "}
    return "failed", (
        f"the recorded output is {verdicts[recorded.status]}{recorded.reason}\n"
        f"the output here is {verdicts[here.status]}{here.reason}"
    )
