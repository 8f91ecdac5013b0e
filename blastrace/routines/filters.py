"""Picks routines by patterns such as "gemm*,trsm"."""

from fnmatch import fnmatchcase

from blastrace.routines.catalog import CATALOG
from blastrace.routines.errors import SettingError


def names_matching(patterns: str, source: str) -> frozenset[str]:
    """The logged names, such as "strsm", of the routines or precisions that match. `source` is for the error."""
    names: set[str] = set()
    for pattern in patterns.lower().replace(",", " ").split() or [""]:
        matched = {
            precision.name
            for routine in CATALOG
            for precision in routine.precisions
            if fnmatchcase(routine.name, pattern) or fnmatchcase(precision.name, pattern)
        }
        if not matched:
            raise SettingError(f"{source}={patterns!r}: {pattern!r} matches no routine; try names such as gemm*,strsm")
        names |= matched
    return frozenset(names)
