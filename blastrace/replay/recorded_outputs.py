"""Was the original run wrong?"""

from collections.abc import Sequence

from blastrace.backends.case import Case, Outcome, outcome_of
from blastrace.operands import Snapshot
from blastrace.operands.stack import joined
from blastrace.verify import assess, doubtful

_PASSED = Outcome("passed")


def recorded_verdict(case: Case, outputs: Snapshot) -> Outcome:
    return outcome_of(assess(case.call, case.inputs or {}, outputs))


def recorded_verdicts(cases: Sequence[Case], outputs: Sequence[Snapshot]) -> list[Outcome]:
    """Of calls of one kind."""
    if len(cases) == 1:
        return [recorded_verdict(cases[0], outputs[0])]
    inputs = joined([case.inputs or {} for case in cases])
    written = joined(outputs, cases[0].call.routine.outputs)
    suspects = doubtful([case.call for case in cases], inputs, written).tolist()
    return [
        recorded_verdict(case, its_outputs) if is_suspect else _PASSED
        for case, its_outputs, is_suspect in zip(cases, outputs, suspects, strict=True)
    ]
