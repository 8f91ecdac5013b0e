"""The C interface: a layout first where there is a matrix, enums for flags, and real scalars by value."""

from blastrace.interfaces import fortran
from blastrace.routines import Precision, Role, Routine
from blastrace.routines.types import is_complex

# How libraries decorate a name, and whether integers then have 64 bits.
SPELLINGS = {
    "cblas_{}": False,
    "cblas_{}_64": True,
    "cblas_{}64_": True,
    "scipy_cblas_{}": False,
    "scipy_cblas_{}64_": True,
}

# CLBlast and rocBLAS number their flags in the same way.
ENUMS = {
    "layout": {"R": 101, "C": 102},
    "transa": {"N": 111, "T": 112, "C": 113},
    "transb": {"N": 111, "T": 112, "C": 113},
    "uplo": {"U": 121, "L": 122},
    "diag": {"N": 131, "U": 132},
    "side": {"L": 141, "R": 142},
}
CONJUGATE_ONLY = "R"  # OpenBLAS's CblasConjNoTrans, the enum after CblasConjTrans


def parameters(routine: Routine) -> dict[str, Role]:
    layout = {"layout": Role.FLAG} if routine.has_matrix else {}
    return layout | fortran.parameters(routine)


def has_complex_result(routine: Routine, precision: Precision) -> bool:
    """The name then ends in _sub, and the result's address comes last."""
    return routine.result is not None and is_complex(precision.of[routine.result])


def takes_value(routine: Routine, precision: Precision, name: str) -> bool:
    """Whether a scalar or an operand is passed by value, as one real number that is only read is."""
    operand = routine.operands.get(name)
    is_number = operand is None or (operand.storage == "cells" and operand.rows == 1 and not operand.writes)
    return is_number and not is_complex(precision.of[name])
