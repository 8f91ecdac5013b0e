"""LAPACK. A described routine's parameters are Netlib's, less its workspace, and its result is `info`."""

from blastrace.routines.catalog.lapack.decompositions import DECOMPOSITIONS
from blastrace.routines.catalog.lapack.least_squares import LEAST_SQUARES
from blastrace.routines.catalog.lapack.solves import SOLVES

LAPACK = (*SOLVES, *LEAST_SQUARES, *DECOMPOSITIONS)
