"""Judges LAPACK's results by what they must satisfy, so that signs, pivots and bases may differ between libraries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Snapshot
from blastrace.routines import Call
from blastrace.verify.lapack import bands, general, hermitian, least_squares, qr, singular, solves
from blastrace.verify.lapack.exam import Exam, Unjudged, Wrong

JUDGES: dict[str, Callable[[Exam], None]] = {
    name: judge
    for family in (solves, bands, qr, least_squares, hermitian, general, singular)
    for name, judge in family.JUDGES.items()
}


class Ruling(NamedTuple):
    fault: Wrong | None = None
    unjudged: str = ""  # why nothing can be said
    weak: str = ""  # why a pass means little
    condition: float | None = None


def ruling(call: Call, before: Snapshot, after: Snapshot) -> Ruling:
    exam = Exam(call, before, after)
    with np.errstate(all="ignore"):
        try:
            exam.admit()
            if not exam.is_empty:
                JUDGES[call.routine.base](exam)
        except Wrong as fault:
            return Ruling(fault.with_traceback(None), condition=exam.condition())
        except Unjudged as reason:
            return Ruling(unjudged=str(reason), condition=exam.condition())
        return Ruling(weak=exam.weak, condition=exam.condition())
