"""Which of a log's calls are compared."""

from typing import NamedTuple

from blastrace.formats import Novelty, Record, UnknownCall


class Coverage(NamedTuple):
    routines: frozenset[str] | None = None  # logged names
    newest: Novelty = Novelty.NEW  # calls that are newer are left out
    outermost: bool = False  # whether an inner call is left out even if the call that made it is too


class Selection:
    """Inner calls differ between right libraries, so they count only in place of the LAPACK call that made them."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._took_lapack = False  # the last outermost call of LAPACK's
        self.uncovered = self.inner = 0  # the calls that were left out as too new, and as inner

    def takes(self, entry: Record | UnknownCall) -> bool:
        routines, newest, outermost = self._coverage
        is_lapack = type(entry) is Record and entry.call.routine.lapack
        is_inner = type(entry) is Record and entry.call.mode.inner
        is_wanted = routines is None or entry.name in routines
        is_covered = (Novelty.NEW if is_lapack else entry.novelty) <= newest
        if is_lapack and not is_inner:
            self._took_lapack = is_wanted and is_covered
        if not is_wanted:
            return False
        if is_inner and (outermost or self._took_lapack):
            self.inner += entry.count
            return False
        if not is_covered and not is_inner:
            self.uncovered += entry.count
        return is_covered
