"""Replays steps, and gives a verdict on each."""

import platform
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from blastrace.backends.case import Case, Outcome, Status
from blastrace.backends.worker import Worker
from blastrace.formats import Record, UnknownCall, bench_line
from blastrace.layers.inspection import this_machine
from blastrace.layers.session import Session
from blastrace.operands import Snapshot
from blastrace.replay.steps import Warn, obstacle, refusal
from blastrace.routines import Call, Role
from blastrace.routines.defaults import placed
from blastrace.verify import judge


class Options(NamedTuple):
    verify: bool = False
    repeat: int = 1
    max_gflop: float | None = None


class CallResult(NamedTuple):
    number: int
    routine: str
    summary: str  # such as "sgemm NT m=3 n=2 k=1"
    status: Status
    reason: str = ""
    seconds: float | None = None
    flops: float = 0
    recorded: Status | None = None  # the verdict on the capture's own output
    here: Status | None = None
    context: tuple[str, ...] = ()  # for a failure: the whole call, where it was made, and on what
    runner: str = ""  # the host and device


def summary_of(call: Call) -> str:
    flags = "".join(str(call.args[name]) for name in call.routine.named(Role.FLAG))
    sizes = [f"{name}={call.args[name]}" for name in call.routine.named(Role.SIZE, Role.BATCH_COUNT)]
    types = "/".join(dict.fromkeys(call.precision.types)) if call.routine.type_params else ""
    return " ".join(filter(None, [call.name, types, flags, *sizes]))


def replay(
    steps: Iterable[Record | UnknownCall], worker: Worker, options: Options, warn: Warn, session: Session | None = None
) -> Iterator[CallResult]:
    """`session` logs the calls that run."""
    said: set[str] = set()
    runner = f"{platform.node()}, {worker.library.get('device', worker.library['library'])}"
    for step in steps:
        if isinstance(step, UnknownCall):
            yield CallResult(step.number, step.name, step.name, "skipped", step.reason, runner=runner)
            continue
        call = step.call
        if why := refusal(step) or obstacle(call, options.max_gflop, verify=options.verify):
            yield CallResult(step.number, call.routine.name, summary_of(call), "skipped", why, runner=runner)
            continue
        for note in step.notes:
            if note not in said:
                said.add(note)
                warn(note)
        inputs = step.inputs()
        recorded = recorded_verdict(step, inputs) if options.verify else None
        here = _logged_run(worker, Case(call, inputs, options.verify, options.repeat), session)
        status, reason = _both(recorded, here)
        context = _context(step, worker.library) if status == "failed" else ()
        verdicts = (recorded and recorded.status, here.status)
        yield CallResult(
            step.number,
            call.routine.name,
            summary_of(call),
            status,
            reason,
            here.seconds,
            call.flops,
            *verdicts,
            context,
            runner,
        )


def recorded_verdict(step: Record, inputs: Snapshot | None) -> Outcome | None:
    """Was the original run wrong? None if the step has no recorded output."""
    if inputs is None or (after := step.outputs()) is None:
        return None
    mismatch = judge(step.call, inputs, after)
    return Outcome("failed", str(mismatch)) if mismatch else Outcome("passed")


def _logged_run(worker: Worker, case: Case, session: Session | None) -> Outcome:
    if session is None:
        return worker.run(case)
    call = placed(case.call)
    session.logger(call)(call.args)
    outcome = worker.run(case)
    if session.events:
        session.events.write(call, {"device_seconds": outcome.seconds, "outcome": outcome.reason or "ok"})
    return outcome


def _both(recorded: Outcome | None, here: Outcome) -> tuple[Status, str]:
    if recorded is None or (recorded.status == "passed" and here.status != "failed"):
        return here.status, here.reason
    verdicts = {"passed": "right", "failed": "wrong: ", "skipped": "not computed: "}
    return "failed", (
        f"the recorded output is {verdicts[recorded.status]}{recorded.reason}\n"
        f"the output here is {verdicts[here.status]}{here.reason}"
    )


def _context(step: Record, library: Mapping[str, str]) -> tuple[str, ...]:
    lines = [str(bench_line(step.call, "native"))]
    if step.source == "capture":
        lines += [f"called at {step.site}"] if step.site else []
        lines += differences(step.machine, {**this_machine(), **library})
    return tuple(lines)


def differences(recorded: Mapping[str, str], here: Mapping[str, str]) -> list[str]:
    lines = [
        f"{key}: recorded with {recorded.get(key, 'none')}, here {here.get(key, 'none')}"
        for key in {**recorded, **here}
        if recorded.get(key) != here.get(key)
    ]
    return lines or [f"recorded on this machine ({here['host']}), with the same device and versions"]
