"""The layers that look at operands: capture and the numerics check."""

import itertools
import os
import threading
from collections.abc import Callable
from functools import partial

from blastrace.formats import Unseen
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.formats.entries import Operands
from blastrace.layers.capturing import capture_call
from blastrace.layers.diagnostics import report
from blastrace.layers.machine import this_machine
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.layers.settings import Layer, Numerics, Settings
from blastrace.layers.sinks import open_capture, warn_of_limit, warn_of_stop
from blastrace.routines import Call
from blastrace.routines.errors import NumericsError
from blastrace.verify.numerics import Scan, scan_inputs, scan_outputs

NONFINITE_CALLS_KEPT = 10


class Inspector:
    """The operands that it is shown may be incomplete, and are None for an invalid call."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._subnormals = settings.checks_subnormals
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._writer: CaptureWriter | None = None
        self._kept = 0
        if Layer.CAPTURE in settings.layers:
            self._fd, self.path = open_capture(dict(settings.destinations)[Layer.CAPTURE])
            self._writer = CaptureWriter(FileRecords(self._fd, settings.capture_limit), this_machine())
            self._capture(CaptureWriter.start)

    @property
    def keeps_operands(self) -> bool:
        return self._writer is not None and self._kept < NONFINITE_CALLS_KEPT and not self._writer.over_limit

    def need(self, name: str) -> Need:
        return Need.OPERANDS if self._settings.checks_numerics or self.keeps_operands else Need.ENDING

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End:
        if origin.number is None:
            origin = origin._replace(number=next(self._numbers))
        held = None  # while it is undecided whether the call will be kept
        if not self._settings.only_nonfinite:
            self._capture_call(call, origin, before)
        elif before is not None and self._writer:
            held = {name: elements.copy() for name, elements in before.items()}
        scans = []
        if before is not None and self._settings.checks_numerics:
            scans = list(scan_inputs(call, before, subnormals=self._subnormals))
        end = partial(self._end, call, origin, held, any(scan.nonfinite for scan in scans))
        try:
            self._report(call, origin, scans, "was handed", "input")
        except NumericsError as error:
            end(Ending(str(error)))
            raise
        return end

    def _end(self, call: Call, origin: Origin, held: Operands | None, handed_nonfinite: bool, ending: Ending) -> None:
        if ending.outcome is None:
            return
        outcome, number, scans = ending.outcome, origin.number or 0, []
        if ending.outputs is not None and (self._settings.checks_numerics or held is not None):
            scans = list(scan_outputs(call, ending.outputs, subnormals=self._subnormals))
        keep = held is not None and self._kept < NONFINITE_CALLS_KEPT and any(scan.nonfinite for scan in scans)
        if keep:
            self._kept += 1
            self._capture_call(call, origin, held)
        if keep or not self._settings.only_nonfinite:
            self._capture(lambda writer: writer.write_return(number, ending.outputs, outcome, ending.seconds))
        self._report(call, origin, scans, "passed on" if handed_nonfinite else "made", "output")

    def log_unseen(self, unseen: Unseen) -> None:
        self._capture(lambda writer: writer.write_unseen(unseen))

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer = None
                os.close(self._fd)

    def _capture_call(self, call: Call, origin: Origin, before: Operands | None) -> None:
        self._capture(lambda writer: capture_call(writer, call, origin, before))

    def _capture(self, write: Callable[[CaptureWriter], None]) -> None:
        with self._lock:
            if self._writer is None:
                return
            was_over_limit = self._writer.over_limit
            try:
                write(self._writer)
            except OSError as error:
                self._writer = None
                os.close(self._fd)
                warn_of_stop(self.path, error)
                return
            if self._writer.over_limit and not was_over_limit:
                warn_of_limit(self.path, self._settings.capture_limit)

    def _report(self, call: Call, origin: Origin, scans: list[Scan], verb: str, direction: str) -> None:
        bits = self._settings.numerics
        named = f"call {origin.number}, {call.name}" + (f" at {origin.site}" if origin.site else "")
        findings = []
        for scan in scans:
            found = "; ".join(
                f"{kind} in {odd.elements} element(s), first {odd.first}" for kind, odd in scan.found.items()
            )
            if found:
                findings.append(f"{named}, {verb} abnormal values in {direction} {scan.name}: {found}")
            if Numerics.EVERY in bits or (found and Numerics.ABNORMAL in bits):
                report("numerics", findings[-1] if found else f"{named}: {direction} {scan.name} is normal")
        if findings and Numerics.RAISE in bits:
            raise NumericsError(findings[0])
