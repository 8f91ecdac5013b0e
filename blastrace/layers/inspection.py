"""The layers that look at operands: capture and the numerics check."""

import itertools
import os
import platform
import threading
from collections.abc import Callable, Mapping
from importlib.metadata import distributions
from typing import NamedTuple

from blastrace.formats.capture.writer import CaptureWriter
from blastrace.layers.diagnostics import report, warn
from blastrace.layers.settings import Layer, Numerics, Settings
from blastrace.layers.sinks import open_capture
from blastrace.operands import Snapshot
from blastrace.routines import Call
from blastrace.routines.errors import NumericsError
from blastrace.verify.numerics import Scan, scan_inputs, scan_outputs

NONFINITE_CALLS_KEPT = 10
_PACKAGES = ("blastrace", "numpy", "pyopencl")  # the last may be missing


class Visit(NamedTuple):
    """A call between `begin` and `end`."""

    call: Call
    number: int
    site: str | None
    library: Mapping[str, str]
    before: Snapshot | None  # held only while it is undecided whether the call will be kept
    handed_nonfinite: bool
    captured: bool


def this_machine() -> dict[str, str]:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: found.version for name in _PACKAGES for found in itertools.islice(distributions(name=name), 1)},
    }


class Inspector:
    """Shown each call before and after it runs. A snapshot may lack operands, and is None for an invalid call."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._subnormals = Numerics.ALLOW_SUBNORMALS not in settings.numerics
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._writer: CaptureWriter | None = None
        self._kept = 0
        self._warned_of_limit = False
        if destination := dict(settings.destinations).get(Layer.CAPTURE):
            self._fd, self.path = open_capture(destination)
            self._writer = CaptureWriter(self._fd, this_machine(), settings.capture_limit)
            self._capture(CaptureWriter.start)

    @property
    def wants_operands(self) -> bool:
        """False once nothing more would be kept or checked, so that callers can spare themselves the copies."""
        if self._settings.checks_numerics or self._writer is None:
            return self._settings.checks_numerics
        return self._kept < NONFINITE_CALLS_KEPT and not self._writer.over_limit

    def begin(self, call: Call, before: Snapshot | None, site: str | None, library: Mapping[str, str]) -> Visit:
        """`library` says what runs the call: the device and its driver, or another BLAS."""
        visit = Visit(call, next(self._numbers), site, library, None, False, not self._settings.only_nonfinite)
        if visit.captured:
            self._capture_call(visit, before)
        elif before is not None and self._writer:
            visit = visit._replace(before={name: elements.copy() for name, elements in before.items()})
        if before is None or not self._settings.checks_numerics:
            return visit
        scans = list(scan_inputs(call, before, subnormals=self._subnormals))
        try:
            self._report(visit, scans, "was handed", "input")
        except NumericsError as error:
            self.end(visit, None, str(error))
            raise
        return visit._replace(handed_nonfinite=any(scan.nonfinite for scan in scans))

    def end(self, visit: Visit, after: Snapshot | None, outcome: str = "ok", seconds: float | None = None) -> None:
        checks = self._settings.checks_numerics
        scans = []
        if after is not None and (checks or visit.before is not None):
            scans = list(scan_outputs(visit.call, after, subnormals=checks and self._subnormals))
        keep = visit.before is not None and self._kept < NONFINITE_CALLS_KEPT and any(s.nonfinite for s in scans)
        if keep:
            self._kept += 1
            self._capture_call(visit, visit.before)
        if keep or visit.captured:
            self._capture(lambda writer: writer.write_return(visit.number, after, outcome, seconds))
        if checks:
            self._report(visit, scans, "passed on" if visit.handed_nonfinite else "made", "output")

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer = None
                os.close(self._fd)

    def _capture_call(self, visit: Visit, before: Snapshot | None) -> None:
        self._capture(lambda writer: writer.write_call(visit.number, visit.call, before, visit.site, visit.library))

    def _capture(self, write: Callable[[CaptureWriter], None]) -> None:
        with self._lock:
            if self._writer is None:
                return
            try:
                write(self._writer)
            except OSError as error:
                self._writer = None
                os.close(self._fd)
                warn(f"the capture {self.path} has stopped, and holds the calls so far: {error.strerror}")
                return
            if self._writer.over_limit and not self._warned_of_limit:
                self._warned_of_limit = True
                limit = f"BLASTRACE_CAPTURE_LIMIT, {self._settings.capture_limit:,} bytes"
                warn(f"the capture {self.path} has reached {limit}; later calls are listed without their operands")

    def _report(self, visit: Visit, scans: list[Scan], verb: str, direction: str) -> None:
        bits = self._settings.numerics
        call = f"call {visit.number}, {visit.call.name}" + (f" at {visit.site}" if visit.site else "")
        findings = []
        for scan in scans:
            found = "; ".join(
                f"{kind} in {odd.elements} element(s), first {odd.first}" for kind, odd in scan.found.items()
            )
            if found:
                findings.append(f"{call}, {verb} abnormal values in {direction} {scan.name}: {found}")
            if Numerics.EVERY in bits or (found and Numerics.ABNORMAL in bits):
                report("numerics", findings[-1] if found else f"{call}: {direction} {scan.name} is normal")
        if findings and Numerics.RAISE in bits:
            raise NumericsError(findings[0])
