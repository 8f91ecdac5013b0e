"""The Fortran interface: Netlib's arguments, all by reference, and then a hidden length for each flag."""

from blastrace.interfaces import netlib
from blastrace.routines import Role, Routine

# How libraries decorate a name, and whether integers then have 64 bits. NumPy's and SciPy's wheels use the prefix.
SPELLINGS = {"{}_": False, "{}_64_": True, "scipy_{}_": False, "scipy_{}_64_": True}
# MKL has these too, in either case. Elsewhere such a name may be anyone's function.
MKL_SPELLINGS = {"{}": False, "{}_64": True}


def parameters(routine: Routine) -> dict[str, Role]:
    return {name: routine.roles[name] for name in netlib.params(routine)}
