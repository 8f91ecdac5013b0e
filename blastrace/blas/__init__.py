"""The BLAS routines. Each takes a Handle first; matrices are column-major, and precision comes from the dtype."""

from blastrace.blas.functions import function_for as _function_for
from blastrace.routines import ROUTINES as _ROUTINES

__all__ = list(_ROUTINES)
globals().update({name: _function_for(routine) for name, routine in _ROUTINES.items()})
