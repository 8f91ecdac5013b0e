"""An OpenCL BLAS whose every call can be logged, replayed and diffed.

PYTEST_DONT_REWRITE: without this word, pytest warns every program that imports blastrace before it starts pytest.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blastrace import blas
    from blastrace.blas.arrays import dot, matmul, norm, solve_triangular
    from blastrace.blas.handle import Handle
    from blastrace.layers.scopes import tracing
    from blastrace.routines.errors import DeviceError, Error, ResourceError

__all__ = [
    "DeviceError",
    "Error",
    "Handle",
    "ResourceError",
    "blas",
    "dot",
    "matmul",
    "norm",
    "solve_triangular",
    "tracing",
]

# Exports are lazy, so that reading a log or loading the pytest plugin imports neither pyopencl nor NumPy.
_HOMES = {"Handle": "blas.handle", "tracing": "layers.scopes"}
_HOMES |= dict.fromkeys(("DeviceError", "Error", "ResourceError"), "routines.errors")


def __getattr__(name: str) -> Any:
    if name == "blas":
        return import_module("blastrace.blas")
    if name in __all__:
        return getattr(import_module(f"blastrace.{_HOMES.get(name, 'blas.arrays')}"), name)
    raise AttributeError(f"module 'blastrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
