"""Runs one call on a backend and says how it went."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from statistics import median
from typing import Literal, NamedTuple

from blastrace.backends import Backend, Traits, through
from blastrace.backends.guard_pages import Edge
from blastrace.operands import Memory, Snapshot, snapshot
from blastrace.operands.deferred import once
from blastrace.operands.memory import copy_of, laid_out, stray_write
from blastrace.operands.seeding import harmless_stand_ins, seeded
from blastrace.routines import Call
from blastrace.routines.errors import DeviceError, ResourceError, UnsupportedError
from blastrace.verify import Verdict, assess
from blastrace.verify.probes import has_long_sums, probes

Status = Literal["passed", "failed", "skipped"]
AtWork = Callable[[], AbstractContextManager[object]]  # surrounds what the backend does, which is watched for a hang


class Case(NamedTuple):
    """A call to run, with its data and the checks to make."""

    call: Call  # valid and complete, but for the places of its operands
    inputs: Snapshot | None = None  # seeded if None
    verify: bool = True
    repeat: int = 1
    keep_outputs: bool = False
    # Our own kernels heed none of the rest.
    interface: str = ""  # through which it came; on the CPU by default Fortran's, where there is one
    alignments: Mapping[str, int] = {}  # each operand's address, modulo 256
    guards: tuple[Edge, ...] = ()  # if it passes, it runs again with each of these edges against a guard page


class Outcome(NamedTuple):
    status: Status
    reason: str = ""
    seconds: float | None = None
    outputs: Snapshot | None = None
    guard: Edge | None = None  # it failed only with this edge of its operands against a guard page
    cause: str | None = None  # of a wrong result: a short name, such as "tf32"
    weak: bool = False  # it passed, but on data that would hide a lost term or lost precision
    probe: Case | None = None  # it passed on seeded data, and failed as this case
    condition: float | None = None  # an estimate, for one of LAPACK's solves


def run_case(backend: Backend, case: Case, at_work: AtWork = nullcontext) -> Outcome:
    backend, case = through(backend, case.interface), as_run(case, backend.traits)
    if reason := unknown_precision(case.call):
        return Outcome("skipped", reason)
    try:
        alignments = case.alignments if backend.traits.on_cpu or backend.traits.heeds_placement else {}
        call, memory = laid_out(case.call, inputs_of(case, backend.traits), alignments)
        if case.verify or case.repeat > 1 or case.keep_outputs:
            outcome = _inspected(backend, case._replace(call=call), memory, at_work)
            del memory
            return _probed(backend, case, outcome, at_work) if needs_probes(case, outcome) else outcome
        with at_work():
            return Outcome("passed", seconds=backend.load(call, memory).run())
    except (UnsupportedError, ResourceError) as error:
        return Outcome("skipped", str(error))
    except MemoryError:
        return Outcome("skipped", "it does not fit in this machine's memory")
    except DeviceError as error:
        return Outcome("failed", str(error))


def as_run(case: Case, traits: Traits) -> Case:
    """Most libraries know no terms, and run the bare product at full precision."""
    call = traits.as_run(case.call)
    if case.inputs and call.routine is not case.call.routine:
        case = case._replace(inputs={name: data for name, data in case.inputs.items() if name in call.routine.operands})
    return case._replace(call=call)


def unknown_precision(call: Call) -> str | None:
    """Of a call that has lost the terms which made its types valid."""
    is_known = call.precision in call.routine.precisions
    return None if is_known else f"only cuBLASLt has a {call.name} for {', '.join(call.precision.types)}"


def inputs_of(case: Case, traits: Traits) -> Snapshot:
    if not case.inputs:
        return seeded(case.call, lenient=traits.multiplies_unread)
    stand_ins = harmless_stand_ins(case.call, case.inputs) if traits.multiplies_unread else {}
    return dict([*stand_ins.items(), *case.inputs.items()]) if stand_ins else case.inputs


def needs_probes(case: Case, outcome: Outcome) -> bool:
    """Seeded data may hide a fault in a long sum; in a lone one it may do so by chance."""
    is_open = outcome.status == "passed" and case.verify and not case.inputs
    return is_open and (outcome.weak or bool(case.call.routine.result)) and has_long_sums(case.call)


def judged(call: Call, before: Memory, after: Memory) -> Outcome:
    """Of the memory that a run left. The outputs in `after` are spoiled."""
    verdict = assess(call, snapshot(call, before), snapshot(call.afterwards, after, call.routine.outputs))
    return outcome_of(verdict, stray_write(call, before, after))


def outcome_of(verdict: Verdict, *other_faults: str | None) -> Outcome:
    if faults := [str(fault) for fault in (verdict.mismatch, *other_faults) if fault]:
        cause = verdict.mismatch.cause if verdict.mismatch else None
        return Outcome("failed", "; ".join(faults), cause=cause, condition=verdict.condition)
    if verdict.unjudged:
        return Outcome("skipped", f"not judged: {verdict.unjudged}", condition=verdict.condition)
    return Outcome("passed", verdict.why_weak, weak=verdict.weak, condition=verdict.condition)


def _probed(backend: Backend, case: Case, outcome: Outcome, at_work: AtWork) -> Outcome:
    """The last probe is the one that leaves no term a place to hide."""
    for call, make_inputs in probes(case.call, lenient=backend.traits.multiplies_unread):
        found = run_case(backend, case._replace(call=call, inputs=once(make_inputs()), repeat=1), at_work)
        if found.status == "failed":
            probe = case._replace(call=call, inputs=make_inputs(), repeat=1)
            return found._replace(reason=f"on chosen data, {found.reason}", seconds=outcome.seconds, probe=probe)
        outcome = outcome._replace(weak=found.weak or found.status == "skipped")
    return outcome


def _inspected(backend: Backend, case: Case, memory: Memory, at_work: AtWork) -> Outcome:
    """Each run starts from the same memory, and must give the same bits."""
    call = case.call
    times: list[float] = []
    first: Snapshot = {}
    outcome = Outcome("passed")
    for run in range(1, case.repeat + 1):
        work = copy_of(memory)
        with at_work():
            job = backend.load(call, work)
            times.append(job.run())
            job.fetch()
            del job
        outputs: Snapshot = {}
        if case.keep_outputs or case.repeat > 1:
            outputs = {
                name: elements.copy()
                for name, elements in snapshot(call.afterwards, work, call.routine.outputs).items()
            }
        changed = [name for name in first if first[name].tobytes() != outputs[name].tobytes()]
        if case.verify and (changed or run == 1):
            outcome = judged(call, memory, work)
        elif case.verify and (stray := stray_write(call, memory, work)):
            outcome = Outcome("failed", stray)
        if changed:
            reasons = [f"{', '.join(changed)} changed between run 1 and run {run}", outcome.reason]
            outcome = Outcome("failed", "; ".join(filter(None, reasons)), cause=outcome.cause)
        first = first or outputs
        if outcome.status == "failed":
            break
    return outcome._replace(seconds=median(times), outputs=outputs if case.keep_outputs else None)
