"""The BLAS that NumPy brought along, whether in its wheel, from conda or from the system."""

import ctypes
import os
from importlib import import_module

from blastrace.backends.cpu_functions import Functions
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.backends.registry import Setup
from blastrace.routines.errors import SettingError

_LINKED_TO_BLAS = ("numpy._core._multiarray_umath", "numpy.linalg._umath_linalg")


class _DlInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base_and_symbol", ctypes.c_void_p * 3))


def numpys_library() -> str:
    """The file that holds NumPy's dgemm. A look-up in a module searches the libraries that it is linked to."""
    for module in _LINKED_TO_BLAS:
        linked = ctypes.CDLL(import_module(module).__file__)
        if symbol := Functions(linked).symbol("dgemm"):
            info = _DlInfo()
            ctypes.CDLL(None).dladdr(linked[symbol], ctypes.byref(info))
            return os.path.realpath(os.fsdecode(info.file))
    raise SettingError("--backend host: this NumPy was built without a BLAS library; give the path of one")


def open_backend(setup: Setup) -> CpuLibrary:
    return CpuLibrary(numpys_library(), setup.threads)
