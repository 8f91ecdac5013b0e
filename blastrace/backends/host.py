"""The BLAS and LAPACK that NumPy brought along, whether in its wheel, from conda or from the system."""

import ctypes
from functools import cache
from importlib import import_module

from blastrace.backends.cpu_functions import Functions
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.backends.linkage import file_holding
from blastrace.backends.registry import Setup
from blastrace.routines.errors import SettingError

_ARRAYS, _LINALG = "numpy._core._multiarray_umath", "numpy.linalg._umath_linalg"


def numpys_library() -> str:
    """The file that holds NumPy's dgemm."""
    if found := _file_with("dgemm", _ARRAYS) or _file_with("dgemm", _LINALG):
        return found
    raise SettingError("--backend host: this NumPy was built without a BLAS library; give the path of one")


@cache
def numpys_lapack() -> str | None:
    """Where that is another file than its BLAS."""
    found = _file_with("dgesv", _LINALG)
    return None if found == numpys_library() else found


def _file_with(routine: str, module: str) -> str | None:
    linked = ctypes.CDLL(import_module(module).__file__)
    symbol = Functions(linked).symbol(routine)
    return symbol and file_holding(linked[symbol])


def open_backend(setup: Setup) -> CpuLibrary:
    return CpuLibrary(numpys_library(), setup.threads)
