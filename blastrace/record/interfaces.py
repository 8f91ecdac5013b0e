"""The Fortran and CBLAS interfaces of Netlib's routines, derived from the descriptions."""

from functools import cache

from blastrace.routines import ROUTINES, Precision, Role, Routine
from blastrace.routines.types import is_complex

# The recorder knows a routine by its place in this list.
NETLIB: list[tuple[Routine, Precision]] = [
    (routine, precision) for routine in ROUTINES.values() for precision in routine.precisions if precision.netlib
]

# How libraries decorate a name, and whether integers then have 64 bits. NumPy's and SciPy's wheels use the prefix.
FORTRAN_SPELLINGS = {"{}_": False, "{}_64_": True, "scipy_{}_": False, "scipy_{}_64_": True}
CBLAS_SPELLINGS = {
    "cblas_{}": False,
    "cblas_{}_64": True,
    "cblas_{}64_": True,
    "scipy_cblas_{}": False,
    "scipy_cblas_{}64_": True,
}

CBLAS_LETTERS = {
    "layout": {101: "R", 102: "C"},
    "transa": {111: "N", 112: "T", 113: "C"},
    "transb": {111: "N", 112: "T", 113: "C"},
    "uplo": {121: "U", 122: "L"},
    "diag": {131: "N", 132: "U"},
    "side": {141: "L", 142: "R"},
}


def has_complex_result(precision: Precision) -> bool:
    """CBLAS then adds _sub to the name, and takes the result's address last."""
    return is_complex(precision.of.get("result", ""))


@cache
def parameters(routine: Routine, cblas: bool) -> dict[str, Role]:
    """In order, without the result."""
    layout = {"layout": Role.FLAG} if cblas and routine.level > 1 else {}
    return layout | {name: routine.roles[name] for name in routine.netlib_params}
