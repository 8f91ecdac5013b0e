"""Tells one fault from another, so that a reduction stays on the one that it began with."""

import re
from typing import Literal, NamedTuple

from blastrace.backends.case import Case, Outcome
from blastrace.backends.guard_pages import Edge
from blastrace.formats import Record
from blastrace.replay.recorded_outputs import recorded_verdict

HASTY_SECONDS = 2  # for a hang that has been seen under the full limit, and is looked for again
Kind = Literal["wrong", "stray", "unstable", "crash", "guard", "hang", "unreturned", "error"]

_TITLES: dict[Kind, str] = {
    "wrong": "a wrong result",
    "stray": "a write outside the output",
    "unstable": "a result that changes from run to run",
    "crash": "a crash",
    "guard": "a touch of memory outside an operand",
    "hang": "a hang",
    "unreturned": "a call that never returned",
    "error": "an error",
}
# The first of these that a reason holds gives its kind, and the group its detail.
_SIGNS: dict[Kind, str] = {
    "guard": r"on a guard page, as it reached (.*)",
    "crash": r"(?:crashed: |died in it of )(SIG\w+|)",
    "hang": r"did not return in()",
    "unstable": r"changed between run()",
    "wrong": r": got ()",
    "stray": r"wrote outside its output()",
    "error": r"()",
}


class Fault(NamedTuple):
    kind: Kind
    reason: str
    detail: str = ""  # the signal, or the edge and operand of a guard page, or what kind of number is wrong
    cause: str | None = None
    edge: Edge | None = None  # of the operands, if it showed with that against guard pages
    condition: float | None = None  # an estimate, for one of LAPACK's solves

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.detail, self.cause and f"cause: {self.cause}"]))
        return _TITLES[self.kind] + (f" ({details})" if details else "")

    @property
    def ends_process(self) -> bool:
        return self.kind in ("crash", "guard", "hang", "unreturned")

    def may_be(self, other: "Fault") -> bool:
        """Whether a replay of the recorded call shows this fault. Its unused memory differs, and it knows more."""
        if self.kind == "unreturned":
            return other.ends_process
        if self.kind == "crash" and other.kind == "guard":  # that is what a crash at the end of a mapping was
            return self.detail in ("SIGSEGV", "SIGBUS")
        if self.kind == other.kind == "wrong":
            return None in (self.cause, other.cause) or self.cause == other.cause
        return self.is_same(other)

    def is_same(self, other: "Fault") -> bool:
        if {self.kind, other.kind} == {"wrong", "unstable"}:  # a race may spoil the first run, or a later one
            return True
        return (self.kind, self.detail, self.cause) == (other.kind, other.detail, other.cause)


def fault_from(reason: str, cause: str | None = None, edge: Edge | None = None) -> Fault:
    kind, detail = next((kind, found[1]) for kind, sign in _SIGNS.items() if (found := re.search(sign, reason)))
    if cause and kind in ("stray", "error"):  # LAPACK's results are judged whole, and no element is named
        kind = "wrong"
    if kind == "wrong" and re.search(r": got \S*(nan|inf)", reason):
        detail = "not finite"
    return Fault(kind, reason, detail, cause if kind == "wrong" else None, edge)


def fault_in(outcome: Outcome) -> Fault | None:
    if outcome.status != "failed":
        return None
    return fault_from(outcome.reason, outcome.cause, outcome.guard)._replace(condition=outcome.condition)


def recorded_fault(record: Record) -> Fault | None:
    if record.outcome is None and not record.interruption:
        return Fault("unreturned", "it never returned in the recorded run: the program ended inside it")
    if not record.call.unmodelled and (inputs := record.inputs()) and (outputs := record.outputs()):
        return fault_in(recorded_verdict(Case(record.call, inputs), outputs))
    return None
