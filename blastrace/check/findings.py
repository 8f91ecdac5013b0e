"""Tells a library's crash from the program's, and hands a finding on as a capture would."""

import signal

from blastrace.check.judge import Finding, Judge
from blastrace.formats import Record
from blastrace.layers.machine import this_machine
from blastrace.record.program import Recording
from blastrace.replay.reducing.fault import fault_from
from blastrace.replay.reducing.reduction import RecordedFault

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)


def crash_in(recording: Recording, judge: Judge) -> Finding | None:
    """The call inside which the program crashed, if the library was at work on one. A shell gives the same status."""
    ending = next((number for number in _CRASHES if recording.status == 128 + number), None)
    if not ending or not recording.unreturned or not all(each.in_library for each in recording.unreturned):
        return None
    call, origin, _ = recording.unreturned[-1]  # of several, the one that had just begun
    reason = f"the program died in it of {ending.name}, {signal.strsignal(ending)}"
    if others := len({each.origin.thread for each in recording.unreturned}) - 1:
        reason += f"; {others} other thread(s) were inside calls too"
    return Finding("crashed", call, origin, reason, judge.inputs.get(origin.number))


def as_recorded(finding: Finding) -> RecordedFault:
    origin, inputs, outputs = finding.origin, finding.inputs, finding.outputs
    record = Record(
        finding.call,
        source="capture",
        number=origin.number or 0,
        site=origin.site,
        outcome="ok" if finding.kind == "wrong" else None,
        machine={**this_machine(), **origin.library},
        novelty=origin.novelty,
        interface=origin.interface,
        alignments=origin.alignments,
        load_inputs=lambda _: inputs or {},
        load_outputs=lambda _: outputs or {},
    )
    return RecordedFault(record, fault_from(finding.reason, finding.cause))
