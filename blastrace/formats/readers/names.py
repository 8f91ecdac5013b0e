"""Function names as our logs and rocBLAS's give them, misprints included."""

import re
from typing import NamedTuple

from blastrace.routines import Precision, Routine, logged_names

_MISPRINTS = [
    (re.compile(r"^((?:strided_)?batched)_(.trsm)$"), r"\2_\1"),
    (re.compile(r"^([cz]dot)(?:_u|_(?=batched|strided))"), r"\1u_"),
    (re.compile(r"^([cz]dot)$"), r"\1u"),
    (re.compile(r"_outofplace"), ""),
]
AUXILIARY = re.compile(r"(?:rocblas|blastrace)_(?:internal|(?:create|destroy|set|get|query|start|stop)_)")
FOREIGN = re.compile(
    r"geam_ex|_ex3|_ext2|_grouped_|(?:herk|syrk|rot\w{0,16})_ex|trtri|trsm\w{0,16}_ex"
)  # rocBLAS's, which we lack


class LoggedName(NamedTuple):
    routine: Routine
    precision: Precision
    native: bool
    ilp64: bool

    def batched_as(self, other: Routine) -> "LoggedName":
        """The same precision of another batched form."""
        return self._replace(routine=other, precision=other.precision(self.precision.types) or self.precision)


def resolve(text: str) -> LoggedName | None:
    """From a name in lower case, with or without its prefix."""
    stem = re.sub(r"^(?:rocblas|blastrace)_|_64$", "", text)
    for pattern, repair in _MISPRINTS:
        stem = pattern.sub(repair, stem)
    found, native = logged_names().get(stem), text.startswith("blastrace_")
    if found is None or (found[0].lapack and not native):
        return None
    return LoggedName(*found, native, text.endswith("_64"))
