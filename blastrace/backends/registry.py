"""Opens a backend by name. Its module is imported only then, so that the others work without OpenCL."""

import re
from importlib import import_module
from typing import NamedTuple

from blastrace.backends import Backend
from blastrace.routines.errors import NoDeviceError, SettingError


class Setup(NamedTuple):
    name: str  # in the registry, or the path of a library
    device: str | None = None
    internal: bool = False  # whether to write the internal layer's lines to standard error
    threads: int | None = None
    blas: str | None = None  # the path of the BLAS that a LAPACK is to call
    under_lapack: bool = False  # whether the reference LAPACK runs over it


class _Entry(NamedTuple):
    module: str  # it defines `open_backend(setup)`
    needs_opencl: bool = False


_NAMED = {
    "opencl": _Entry("opencl", needs_opencl=True),
    "clblast": _Entry("clblast", needs_opencl=True),
    "cublas": _Entry("cublas"),
    "host": _Entry("host"),
}
_ON_A_DEVICE = re.compile(r"(?:lib)?(clblast|cublas)", re.IGNORECASE)
_BY_PATH = _Entry("cpu_library")
RECORDED = "recorded"  # stands for one of the others, which a capture names


def open_backend(setup: Setup) -> Backend:
    if setup.name == RECORDED:
        raise SettingError("--backend recorded needs a capture, so only replay and reduce take it")
    entry = _NAMED.get(device_library(setup.name) or setup.name, _BY_PATH)
    if entry.needs_opencl:
        require_pyopencl()
    backend: Backend = import_module(f"{__package__}.{entry.module}").open_backend(setup)
    if setup.under_lapack:
        backend = import_module(f"{__package__}.reference_lapack").ReferenceLapack(backend)
    return backend


def device_library(name: str) -> str | None:
    """The backend, clblast or cublas, if this is the name or the path of one of them."""
    found = _ON_A_DEVICE.match(name.rpartition("/")[2])
    return found[1].lower() if found else None


def is_path(name: str) -> bool:
    return name not in (*_NAMED, RECORDED)


def require_pyopencl() -> None:
    try:
        import_module("pyopencl")
    except Exception as error:  # a broken installation may raise anything
        raise NoDeviceError(f"no OpenCL device is usable, since pyopencl cannot be imported: {error}") from None
