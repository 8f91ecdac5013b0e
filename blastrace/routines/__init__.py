"""Each routine described once, as data, and the call that everything else passes around."""

from blastrace.routines.call import Call, Mode, Ref, refs_of
from blastrace.routines.catalog import CATALOG, DESCRIBED, ROUTINES, logged_names, routine_named
from blastrace.routines.layout import Layout
from blastrace.routines.parameters import Role
from blastrace.routines.precision import Precision
from blastrace.routines.routine import Routine
from blastrace.routines.terms import Terms
from blastrace.routines.validate import validate

__all__ = [
    "CATALOG",
    "DESCRIBED",
    "ROUTINES",
    "Call",
    "Layout",
    "Mode",
    "Precision",
    "Ref",
    "Role",
    "Routine",
    "Terms",
    "logged_names",
    "refs_of",
    "routine_named",
    "validate",
]
