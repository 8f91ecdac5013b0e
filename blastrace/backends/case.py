"""Runs one call on a backend and says how it went."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from statistics import median
from typing import Literal, NamedTuple

from blastrace.backends import Backend, Traits, through
from blastrace.backends.guard_pages import Edge
from blastrace.operands import Memory, Snapshot, snapshot
from blastrace.operands.memory import copy_of, laid_out, stray_write
from blastrace.operands.seeding import seeded
from blastrace.routines import Call
from blastrace.routines.errors import DeviceError, ResourceError, UnsupportedError
from blastrace.verify import judge

Status = Literal["passed", "failed", "skipped"]
AtWork = Callable[[], AbstractContextManager[object]]  # surrounds what the backend does, which is watched for a hang


class Case(NamedTuple):
    """A call to run, with its data and the checks to make."""

    call: Call  # valid and complete, but for the places of its operands
    inputs: Snapshot | None = None  # seeded if None
    verify: bool = True
    repeat: int = 1
    keep_outputs: bool = False
    # Only a library on the CPU heeds the rest.
    interface: str = ""  # one of INTERFACES; by default Fortran's, where there is one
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


def run_case(backend: Backend, case: Case, at_work: AtWork = nullcontext) -> Outcome:
    backend = through(backend, case.interface)
    try:
        alignments = case.alignments if backend.traits.on_cpu else {}
        call, memory = laid_out(case.call, inputs_of(case, backend.traits), alignments)
        if case.verify or case.repeat > 1 or case.keep_outputs:
            return _inspected(backend, case._replace(call=call), memory, at_work)
        with at_work():
            return Outcome("passed", seconds=backend.load(call, memory).run())
    except (UnsupportedError, ResourceError) as error:
        return Outcome("skipped", str(error))
    except MemoryError:
        return Outcome("skipped", "it does not fit in this machine's memory")
    except DeviceError as error:
        return Outcome("failed", str(error))


def inputs_of(case: Case, traits: Traits) -> Snapshot:
    return case.inputs or seeded(case.call, lenient=traits.multiplies_unread)


def faults(call: Call, before: Memory, after: Memory) -> list[str]:
    """What is wrong with the memory that a run left. The outputs in `after` are spoiled."""
    mismatch = judge(call, snapshot(call, before), snapshot(call, after, call.routine.outputs))
    return [str(fault) for fault in (mismatch, stray_write(call, before, after)) if fault]


def _inspected(backend: Backend, case: Case, memory: Memory, at_work: AtWork) -> Outcome:
    """Each run starts from the same memory, and must give the same bits."""
    call = case.call
    times: list[float] = []
    first: Snapshot = {}
    for run in range(1, case.repeat + 1):
        work = copy_of(memory)
        with at_work():
            job = backend.load(call, work)
            times.append(job.run())
            job.fetch()
            del job
        outputs = {name: elements.copy() for name, elements in snapshot(call, work, call.routine.outputs).items()}
        changed = [name for name in first if first[name].tobytes() != outputs[name].tobytes()]
        found = [f"{', '.join(changed)} changed between run 1 and run {run}"] if changed else []
        if case.verify and (changed or run == 1):
            found += faults(call, memory, work)
        elif case.verify and (stray := stray_write(call, memory, work)):
            found.append(stray)
        if found:
            return Outcome("failed", "; ".join(found), median(times), outputs if case.keep_outputs else None)
        first = first or outputs
    return Outcome("passed", "", median(times), first if case.keep_outputs else None)
