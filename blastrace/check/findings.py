"""Tells a library's crash from the program's, and writes a finding as a capture of one call."""

import signal
from pathlib import Path

from blastrace.check.judge import Finding, Judge
from blastrace.formats import Unseen
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.layers.inspection import capture_call
from blastrace.layers.machine import this_machine
from blastrace.record.program import Recording

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)


def crash_in(recording: Recording, judge: Judge) -> Finding | None:
    """The call inside which the program crashed, if the library was at work on one. A shell gives the same status."""
    ending = next((number for number in _CRASHES if recording.status == 128 + number), None)
    if not ending or not recording.unreturned or not all(each.in_library for each in recording.unreturned):
        return None
    call, origin, _ = recording.unreturned[-1]  # of several, the one that had just begun
    reason = f"the program died in it of {ending.name}, {signal.strsignal(ending)}"
    if others := len(recording.unreturned) - 1:
        reason += f"; {others} other thread(s) were inside calls too"
    return Finding("crashed", call, origin, reason, judge.inputs.get(origin.number))


def write_capture(path: Path, finding: Finding, unseen: list[Unseen]) -> None:
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), this_machine())
        writer.start()
        capture_call(writer, finding.call, finding.origin, finding.inputs)
        if finding.outputs is not None:
            writer.write_return(finding.origin.number or 0, finding.outputs, "ok", None)
        for each in unseen:
            writer.write_unseen(each)
