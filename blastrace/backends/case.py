"""Runs one call on a backend and says how it went."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from statistics import median
from typing import Literal, NamedTuple

from blastrace.backends import Backend
from blastrace.operands import Snapshot, snapshot
from blastrace.operands.memory import copy_of, laid_out, stray_write
from blastrace.operands.seeding import seeded
from blastrace.routines import Call
from blastrace.routines.errors import DeviceError, ResourceError, UnsupportedError
from blastrace.verify import judge

Status = Literal["passed", "failed", "skipped"]


class Case(NamedTuple):
    call: Call  # valid and complete, but for the places of its operands
    inputs: Snapshot | None = None  # seeded if None
    verify: bool = True
    repeat: int = 1
    keep_outputs: bool = False


class Outcome(NamedTuple):
    status: Status
    reason: str = ""
    seconds: float | None = None
    outputs: Snapshot | None = None


def run_case(
    backend: Backend, case: Case, running: Callable[[], AbstractContextManager[object]] = nullcontext
) -> Outcome:
    """Each run starts from the same inputs. The backend is at work only within `running`."""
    times: list[float] = []
    first: Snapshot = {}
    try:
        foreign = backend.library["library"] != "blastrace"
        call, memory = laid_out(case.call, case.inputs or seeded(case.call, lenient=foreign))
        inspects = case.verify or case.repeat > 1 or case.keep_outputs
        for run in range(case.repeat):
            work = copy_of(memory) if inspects else memory
            with running():
                job = backend.load(call, work)
                times.append(job.run())
                if not inspects:
                    break
                job.fetch()
                del job
            after = {name: elements.copy() for name, elements in snapshot(call, work, call.routine.outputs).items()}
            changed = [name for name in first if first[name].tobytes() != after[name].tobytes()]
            faults = [f"{', '.join(changed)} changed between run 1 and run {run + 1}" if changed else None]
            if case.verify:
                faults.append(judge(call, snapshot(call, memory), after) if changed or not first else None)  # type: ignore[arg-type]
                faults.append(stray_write(call, memory, work))
            if any(faults):
                reason = "; ".join(str(fault) for fault in faults if fault)
                return Outcome("failed", reason, median(times), after if case.keep_outputs else None)
            first = first or after
    except (UnsupportedError, ResourceError) as error:
        return Outcome("skipped", str(error))
    except MemoryError:
        return Outcome("skipped", "it does not fit in this machine's memory")
    except DeviceError as error:
        return Outcome("failed", str(error))
    return Outcome("passed", "", median(times), first if case.keep_outputs else None)
