"""The Fortran interface: Netlib's arguments, all by reference, and then a hidden length for each flag."""

from blastrace.interfaces import netlib
from blastrace.routines import Precision, Role, Routine

# How libraries decorate a name, and whether integers then have 64 bits. NumPy's and SciPy's wheels use the prefix.
SPELLINGS = {"{}_": False, "{}_64_": True, "scipy_{}_": False, "scipy_{}_64_": True}
# MKL has these too, in either case. Elsewhere such a name may be anyone's function.
MKL_SPELLINGS = {"{}": False, "{}_64": True}
MKL_SPELLINGS |= {"mkl_lapack__{}_": False, "mkl_lapack__{}_64_": True}  # which its LAPACKE calls
# LAPACK's C interface, which is seen through the Fortran functions that it calls.
LAPACKE_SPELLINGS = [
    f"{prefix}LAPACKE_{{}}{work}{width}"
    for prefix in ("", "scipy_")
    for work in ("", "_work")
    for width in ("", "_64", "64_")
]


def parameters(routine: Routine) -> dict[str, Role]:
    return {name: routine.roles[name] for name in netlib.params(routine)}


def trailing(routine: Routine, precision: Precision) -> dict[str, Role]:
    """What LAPACK takes after the parameters: its workspace, and `info`."""
    if not (routine.lapack and routine.result):
        return {}
    return dict.fromkeys(routine.workspace.passed(precision.types[0]), Role.OPTION) | {routine.result: Role.OPERAND}


def query_places(routine: Routine, precision: Precision) -> tuple[int, ...]:
    """Of the arguments that make a call a workspace query if they are -1, or in a few routines -2."""
    if routine.opaque:
        return routine.opaque.lengths
    asking = (*routine.workspace.lengths(precision.types[0]), routine.workspace.also_asks)
    return tuple(place for place, name in enumerate([*routine.params, *trailing(routine, precision)]) if name in asking)
