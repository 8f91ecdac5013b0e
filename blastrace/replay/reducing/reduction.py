"""A fault with the calls that show it, and the words for how far it has been reduced."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from blastrace.backends.case import Case
from blastrace.backends.registry import device_library
from blastrace.formats import Record
from blastrace.operands import Snapshot
from blastrace.replay.context import summary_of
from blastrace.replay.reducing.fault import Fault
from blastrace.routines import Role

Stage = Literal["under way", "done", "out of time", "interrupted", "not run"]

_STOPS = {
    "under way": "The search had not ended",
    "out of time": "The time ran out",
    "interrupted": "It was interrupted",
    "not run": "It could not be run again",
}


class RecordedFault(NamedTuple):
    record: Record
    fault: Fault


class Inquiry(NamedTuple):
    """What is known of a LAPACK call that fails, before it or a BLAS call inside it is shrunk."""

    record: Record
    condition: float | None
    blame: str = ""


class Reduction(NamedTuple):
    records: list[Record]  # as they were in the capture; the last one fails
    cases: list[Case]  # one without inputs has made-up data
    fault: Fault
    outputs: Snapshot | None  # of the last call, if it returned them
    library: Mapping[str, str]  # on which it was seen
    backend: str  # that runs it here
    time_limit: float  # the seconds after which the last call counts as hung
    on_cpu: bool
    is_seen_here: bool = True  # or else only in the recorded run
    processes: int = 1  # that it may take to see it again
    is_flaky: bool = False
    instead_of: RecordedFault | None = None  # if it is not the recorded one
    stage: Stage = "under way"
    inquiry: Inquiry | None = None

    @property
    def can_be_called_from_c(self) -> bool:
        """Our own kernels cannot."""
        return self.on_cpu or device_library(self.library.get("library", "")) is not None

    @property
    def is_smaller(self) -> bool:
        return any(
            case.call.args[name] < record.call.args[name]
            for record, case in zip(self.records, self.cases, strict=True)
            for name in case.call.routine.named(Role.SIZE, Role.BATCH_COUNT)
        )

    def explanation(self) -> str:
        sentences = [self._seen_here() if self.is_seen_here else self._only_recorded()]
        if self.instead_of:
            record, fault = self.instead_of
            sentences.append(
                f"This is another fault than the recorded one, {fault} in call {record.number}, {record.name}, which "
                "did not show here."
            )
        if condition := self.inquiry.condition if self.inquiry else self.fault.condition:
            sentences.append(
                f"The program's matrix has a condition number of about {condition:.2g}, which the verdict allows for."
            )
        if self.is_flaky:
            sentences.append("It fails only some of the time, so the reproducers repeat it.")
        if self.cases[-1].inputs is None:
            sentences.append("Its data is made up, since the real data is large or was not recorded.")
        return " ".join(sentences)

    def _seen_here(self) -> str:
        *earlier, last = self.records
        after = f" after call {', '.join(str(record.number) for record in earlier)}" if earlier else ""
        calls = "; then ".join(summary_of(case.call) for case in self.cases)
        stop = _STOPS.get(self.stage)
        if self.is_smaller:
            size = f"Reduced to: {calls}." + (f" {stop}, so a smaller call may fail too." if stop else "")
        else:
            size = f"{f'{stop} before a' if stop else 'No'} smaller call showed the fault, so it stays as {calls}."
        name, blame = (self.inquiry.record.name, self.inquiry.blame) if self.inquiry else (last.name, "")
        return f"Call {last.number}, {name}, fails{after}." + (f"\n{blame}\n" if blame else " ") + size

    def _only_recorded(self) -> str:
        last = self.records[-1]
        call = f"call {last.number}, {last.name},"
        what = (
            f"{call} never returned when recorded"
            if self.fault.ends_process
            else f"the recorded output of {call} is wrong"
        )
        if stop := _STOPS.get(self.stage):
            return f"{stop}, and no call has failed here, but {what}. It is cut out unshrunk."
        return (
            f"No call fails here, but {what}. It is cut out unshrunk, since only the run that recorded it could tell "
            "whether a smaller call fails."
        )
