"""Finds out whether a LAPACK call fails because a BLAS call does.

Most libraries hide the calls that their LAPACK makes. So the call runs again on the reference LAPACK over the suspect's
BLAS, where each inner call can be judged.
"""

import time
from typing import NamedTuple

from blastrace.backends.arena import Arena
from blastrace.backends.case import Case, Outcome, run_case
from blastrace.backends.limits import time_limit
from blastrace.backends.reference_lapack import ReferenceLapack
from blastrace.backends.registry import Setup
from blastrace.backends.worker import BackendLost, Worker, outcome_after
from blastrace.operands import Memory, gather, scatter
from blastrace.operands.elements import has_non_finite
from blastrace.operands.memory import GUARD
from blastrace.replay.context import summary_of
from blastrace.replay.reducing.fault import HASTY_SECONDS, Fault, fault_from, fault_in
from blastrace.routines import Call
from blastrace.routines.defaults import tightened

# The suspect's own LAPACK cuts a matrix into other blocks than the reference does, and so meets other kernels.
_BLOCK_SIZES = (None, 8, 3)
_OUT_OF_TIME = Outcome("skipped", "the time for it ran out")
_GAVE_UP = -1  # in place of the number of the inner call that is running
_VERBS = {"wrong": "is wrong", "crash": "crashes", "hang": "hangs"}
_OVER = "the reference LAPACK over this BLAS"


class Culprit(NamedTuple):
    case: Case
    fault: Fault

    def __str__(self) -> str:
        return f"{summary_of(self.case.call)}, {self.fault.reason}"


class Blame(NamedTuple):
    text: str
    culprit: Culprit | None = None  # the BLAS call that explains the failure


class _Rerun(NamedTuple):
    outcome: Outcome  # of the LAPACK call
    right: int  # inner calls
    unjudged: int
    culprits: list[Culprit]  # of each routine, the first call that failed


def blas_under(suspect: Worker) -> Setup:
    """The BLAS that a worker's LAPACK calls."""
    setup = suspect.setup
    name = setup.name if setup.under_lapack else suspect.library.get("blas", setup.name)
    return setup._replace(name=name, blas=None, under_lapack=False)


def blame(suspect: Worker, case: Case, fault: Fault, seconds: float) -> Blame:
    """Of a case that has shown this fault on `suspect`. It gives up after about `seconds`."""
    name, deadline = case.call.name, time.monotonic() + seconds
    case = case._replace(repeat=1, keep_outputs=False, guards=())
    limit = suspect.time_limit(case.call)
    if fault.kind == "hang" and suspect.traits.on_cpu:
        limit = min(limit, time_limit(case.call, HASTY_SECONDS))
    reruns: list[_Rerun] = []
    with suspect.like(blas_under(suspect)._replace(under_lapack=True)) as worker:
        if reason := worker.ask(_why_not, case.call):
            return Blame(f"Whether a BLAS call inside {name} is to blame is not known: {reason}.")
        for size in _BLOCK_SIZES:
            rerun = _rerun(worker, case, size, deadline, limit)
            if rerun.culprits and (again := fault_in(rerun.outcome)) and again.ends_process == fault.ends_process:
                return _blamed(name, fault, rerun.culprits)
            if rerun.culprits or rerun.outcome.status != "skipped" or not reruns:
                reruns.append(rerun)
            if rerun.outcome.status != "passed":
                break
    return Blame(_without_culprit(name, reruns))


def _blamed(name: str, fault: Fault, culprits: list[Culprit]) -> Blame:
    """Libraries build the routines for structured matrices on the general ones, so the root is likelier among those."""
    culprit, *others = sorted(culprits, key=lambda each: "uplo" in each.case.call.args)
    outer, inner = (_VERBS.get(each.kind, "fails") for each in (fault, culprit.fault))
    inner = "is" if outer == inner == _VERBS["wrong"] else inner
    too = f", as do calls of {', '.join(each.case.call.name for each in others)}" if others else ""
    evidence = f"That call fails when {name} runs on {_OVER}{too}, and {name} {outer} there too."
    return Blame(f"{name} {outer} because this {culprit.case.call.name} {inner}: {culprit}.\n{evidence}", culprit)


def _without_culprit(name: str, reruns: list[_Rerun]) -> str:
    outcome = reruns[-1].outcome
    if culprit := next((culprit for each in reruns for culprit in each.culprits), None):
        return f"On {_OVER}, {name} was not seen to fail in this way, but this call inside it may be why: {culprit}."
    right, unjudged = sum(each.right for each in reruns), sum(each.unjudged for each in reruns)
    inner = f"{right:,} BLAS call(s) inside it were right"
    inner += f", and {unjudged:,} were handed a NaN or an infinity and not judged" if unjudged else ""
    if outcome.status == "skipped":
        return f"On {_OVER}, {name} gets no verdict: {outcome.reason}. {inner}."
    if outcome.status == "failed":
        where = "So the fault seems to be in LAPACK itself, in code that the two have in common"
        return f"On {_OVER}, {name} fails too: {outcome.reason}. {inner}.\n{where}."
    where = "So the fault seems to be in this library's LAPACK itself, or in a kernel that only it calls"
    return f"On {_OVER}, {name} does not fail, and {inner}.\n{where}."


def _rerun(worker: Worker, case: Case, block_size: int | None, deadline: float, limit: float) -> _Rerun:
    """`limit` is how long it may go without an inner call, or stay inside one."""

    def watched(stop_at: int) -> _Rerun:
        return worker.ask(_watched, case, worker.arena, block_size, deadline, stop_at, limit=lambda _: limit)

    try:
        return watched(0)
    except BackendLost as loss:
        outcome, (right, unjudged, running) = outcome_after(loss, case), worker.arena.progress[1:4]
    if running in (0, _GAVE_UP):
        return _Rerun(_OUT_OF_TIME if running else outcome, right, unjudged, [])
    try:  # the inner call's data died with the process, so a run that stops short of it fetches that
        fetched = [each for each in watched(running).culprits if each.fault.ends_process]
    except BackendLost:
        fetched = []
    culprits = [each._replace(fault=fault_from(outcome.reason)) for each in fetched]
    lost = Outcome("skipped", f"{outcome.reason} in its BLAS call {running:,}, which could not be reached again")
    return _Rerun(outcome if culprits else lost, right, unjudged, culprits)


def _why_not(lapack: ReferenceLapack, call: Call) -> str | None:
    return lapack.missing or lapack.lacks(call)


def _watched(
    lapack: ReferenceLapack, case: Case, arena: Arena, block_size: int | None, deadline: float, stop_at: int
) -> _Rerun:
    """The worker's side. It gives up at the inner call with the number `stop_at`, and returns that as a culprit."""
    watch = _Watch(lapack, arena, deadline, stop_at)
    try:
        with lapack.served_by(watch.serve), lapack.in_blocks_of(block_size):
            outcome = run_case(lapack, case, arena.backend_at_work)
    except _GivenUp:
        outcome = _OUT_OF_TIME
    return _Rerun(outcome, watch.right, watch.unjudged, list(watch.culprits.values()))


class _GivenUp(Exception):
    pass


class _Watch:
    """Runs and judges inner calls. Its counts lie in the arena too, so they outlive a crash."""

    def __init__(self, lapack: ReferenceLapack, arena: Arena, deadline: float, stop_at: int) -> None:
        self._lapack, self._progress, self._deadline, self._stop_at = lapack, arena.progress, deadline, stop_at
        self._calls = self.right = self.unjudged = 0
        self.culprits: dict[str, Culprit] = {}
        self._publish(running=0)

    def serve(self, call: Call, memory: Memory) -> None:
        self._calls += 1
        self._progress[0] += 1
        case = _case_of(call, memory)
        if self._calls == self._stop_at:
            self.culprits[call.name] = Culprit(case, Fault("unreturned", ""))
        is_late = time.monotonic() > self._deadline
        # Once a call has failed, it is worth running on unjudged, to see whether the whole fails too.
        if self._calls == self._stop_at or (is_late and not self.culprits):
            self._publish(running=_GAVE_UP)
            raise _GivenUp
        self._publish(running=self._calls)
        if is_late or call.name in self.culprits or has_non_finite(call, case.inputs or {}):
            self.unjudged += 1
            self._lapack.run_inner(call, memory)
        else:
            self._judge(case, call, memory)
        self._publish(running=0)

    def _judge(self, case: Case, call: Call, memory: Memory) -> None:
        outcome = run_case(self._lapack.blas, case._replace(keep_outputs=True))
        if fault := fault_in(outcome):
            self.culprits[call.name] = Culprit(case, fault)
        self.right += outcome.status == "passed"
        if outcome.outputs is None:
            self._lapack.run_inner(call, memory)
        for name, elements in (outcome.outputs or {}).items():
            scatter(call, name, memory, elements)

    def _publish(self, running: int) -> None:
        self._progress[1], self._progress[2], self._progress[3] = self.right, self.unjudged, running


def _case_of(call: Call, memory: Memory) -> Case:
    operands = call.routine.operands
    inputs = {name: gather(call, name, memory).copy() for name in operands if operands[name].reads}
    alignments = {name: memory[call.args[name].buffer].ctypes.data % GUARD for name in inputs}
    return Case(tightened(call), inputs, interface="fortran", alignments=alignments)
