"""A replayed call's result, and the totals of many."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from blastrace.backends.case import Status

SEVERITY = ("failed", "passed", "skipped")  # of several verdicts on a call, the earliest here stands


def condition_text(condition: float) -> str:
    return f"condition about {condition:.2g}" if math.isfinite(condition) else "singular"


class BackendResult(NamedTuple):
    backend: str
    status: Status
    reason: str = ""
    seconds: float | None = None
    cause: str | None = None
    weak: bool = False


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
    context: Sequence[str] = ()  # for a failure: the whole call, where it was made, and on what
    left_out: Sequence[str] = ()  # of the logged call, such as its epilogue: neither run nor judged
    runner: str = ""  # the host and device
    backends: Sequence[BackendResult] = ()  # only where there are several
    cause: str | None = None  # of a wrong result: a short name, such as "tf32"
    weak: bool = False  # it passed, but on data that would hide a fault
    condition: float | None = None  # an estimate, for one of LAPACK's solves
    inner: bool = False  # whether LAPACK made it, so that its time is part of another call's
    lowered: str = ""  # how it was allowed to run below its types' precision, such as "tf32 inputs"
    logged_seconds: float | None = None

    def as_json(self) -> dict[str, Any]:
        fields = self._asdict()
        fields["condition"] = self.condition and min(self.condition, sys.float_info.max)  # JSON has no infinity
        if fields.pop("backends"):
            fields["backends"] = [each._asdict() for each in self.backends]
        return {"index": fields.pop("number"), "call": fields.pop("summary"), **fields}


@dataclass
class StatusCounts:
    counts: Counter[Status] = field(default_factory=Counter)
    seconds: float = 0
    weak: int = 0  # among the passed

    def add(self, result: CallResult | BackendResult, inner: bool) -> None:
        self.counts[result.status] += 1
        self.weak += result.weak
        self.seconds += 0 if inner else result.seconds or 0

    def as_text(self, verified: bool) -> str:
        """A call that was not judged has not passed anything."""
        passed, failed, skipped = (self.counts[status] for status in ("passed", "failed", "skipped"))
        done = f"{passed} {'passed' if verified else 'ran'}" + (f" ({self.weak} weak)" if self.weak else "")
        return f"{done}, {failed} failed, {skipped} skipped, in {self.seconds:.3g} s"

    def as_json(self) -> dict[str, Any]:
        counts = {status: self.counts[status] for status in ("passed", "failed", "skipped")}
        return {"calls": self.counts.total(), **counts, "weak": self.weak, "seconds": self.seconds}
