"""Netlib's LAPACK, made to call any backend for its BLAS."""

import ctypes
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from blastrace.backends import Backend, Traits
from blastrace.backends.callbacks import Callback, Serve
from blastrace.backends.cpu_lapack import LapackJob
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.backends.linkage import Linkage, address_of
from blastrace.interfaces import netlib
from blastrace.interfaces.elf import Elf
from blastrace.operands import Memory, Snapshot, gather, scatter, snapshot
from blastrace.operands.memory import GUARD, laid_out
from blastrace.operands.stack import Stack, stack_of_one
from blastrace.routines import ROUTINES, Call, logged_names
from blastrace.routines.defaults import tightened
from blastrace.routines.errors import UnsupportedError

VARIABLE = "BLASTRACE_REFERENCE_LAPACK"
_REMEDY = (
    "install Debian's liblapack3, Fedora's lapack or conda-forge's liblapack=*=*netlib, or give its path in " + VARIABLE
)
_INNER_SECONDS = 0.001  # for a BLAS call that goes through Python
_BLOCK_SIZE = 1  # the question to ilaenv
_Ilaenv = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(ctypes.c_int32), *[ctypes.c_void_p] * 8)


class ReferenceLapack:
    """A BLAS call that the backend cannot run goes to the BLAS that the reference LAPACK is linked to."""

    def __init__(self, blas: Backend) -> None:
        self.blas, self.library = blas, blas.library
        on_cpu = blas.traits.on_cpu
        self.traits = Traits(
            blas.traits.start_seconds, stack_alignment=GUARD, on_cpu=on_cpu, inner_seconds=_INNER_SECONDS
        )
        self._error: Exception | None = None
        self._serve: Serve = self.run_inner
        self.missing: str | None = None
        try:
            path, self._linkage = _found()
        except UnsupportedError as error:
            self.missing = str(error)
            return
        self._lapack = CpuLibrary(path)
        self.library = {**blas.library, "library": path, "blas": blas.library["library"]}
        bits = self._lapack.functions.bound(*logged_names()["dgetrf"]).bits
        self._callbacks = {}
        self._links: dict[str, int] = {}
        for routine, precision in netlib.STANDARD:
            if (symbol := f"{precision.name}_") in self._linkage.slots:
                self._callbacks[symbol] = Callback(routine, precision, bits, self._called)
                direct = blas.functions.as_gfortran(routine, precision, bits) if isinstance(blas, CpuLibrary) else None
                self._links[symbol] = direct or self._callbacks[symbol].address

    def through(self, interface: str) -> Self:
        return self

    def lacks(self, call: Call) -> str | None:
        gemm = ROUTINES["gemm"]
        product = Call(gemm, cast(Any, gemm.precision(call.precision.types[:1])), dict.fromkeys(gemm.params))
        if self.missing:
            return f"{self.blas.library['library']} has no {call.name}, and {self.missing}"
        return self.blas.lacks(product) or self._lapack.lacks(call)

    def load(self, call: Call, memory: Memory) -> LapackJob:
        return self.load_stack(stack_of_one(call, memory))

    def load_stack(self, stack: Stack) -> LapackJob:
        if reason := self.lacks(stack.call):
            raise UnsupportedError(reason)
        function = self._lapack.lapack_function(stack.call)
        return LapackJob(stack, function._replace(run=partial(self._run, function.run)))

    @contextmanager
    def served_by(self, serve: Serve) -> Iterator[None]:
        """Every BLAS call goes to `serve`."""
        usual = self._serve, self._links
        self._serve = serve
        self._links = self._links | {symbol: callback.address for symbol, callback in self._callbacks.items()}
        try:
            yield
        finally:
            self._serve, self._links = usual

    @contextmanager
    def in_blocks_of(self, size: int | None) -> Iterator[None]:
        """None leaves each routine its own block size."""
        usual, ilaenv = self._links, _Ilaenv(("ilaenv_", self._lapack.shared_object))
        chosen = _Ilaenv(lambda question, *rest: size if question[0] == _BLOCK_SIZE else ilaenv(question, *rest))
        self._links = usual | ({"ilaenv_": address_of(chosen)} if size else {})
        try:
            yield
        finally:
            self._links = usual

    def run_inner(self, call: Call, memory: Memory) -> None:
        try:
            if self.blas.traits.on_cpu:
                self.blas.load(call, memory).run()
            else:
                _run_on_copy(self.blas, call, memory)
        except UnsupportedError:
            self._lapack.load(call, memory).run()

    def _run(self, function: Any, *arguments: Any) -> None:
        self._error = None
        with self._linkage.linked(self._links):
            function(*arguments)
        if self._error:
            raise self._error

    def _called(self, call: Call, memory: Memory) -> None:
        """An exception cannot pass through Fortran, so it waits until the routine has run its course."""
        if call.empty:
            return
        if not self._error:
            try:
                self._serve(call, memory)
                return
            except Exception as error:
                self._error = error
        self._lapack.load(call, memory).run()


def inputs_in(call: Call, memory: Memory) -> Snapshot:
    return snapshot(call, memory, filter(call.reads, call.routine.operands))


def _run_on_copy(backend: Backend, call: Call, memory: Memory) -> None:
    """A device's job writes whole buffers back, and LAPACK's operands lie between each other's columns."""
    copied, copy = laid_out(tightened(call), inputs_in(call, memory))
    job = backend.load(copied, copy)
    job.run()
    job.fetch()
    for name in call.routine.outputs:
        scatter(call, name, memory, gather(copied, name, copy))


def _found() -> tuple[str, Linkage]:
    if named := os.environ.get(VARIABLE):
        if linkage := _if_reference(Path(named).absolute()):
            return os.path.realpath(named), linkage
        raise UnsupportedError(f"{VARIABLE}={named} is no LAPACK that calls an outside BLAS: {_REMEDY}")
    for path in _usual_places():
        if linkage := _if_reference(path):
            return os.path.realpath(path), linkage
    raise UnsupportedError(f"no reference LAPACK is installed: {_REMEDY}")


def _usual_places() -> Iterator[Path]:
    """Debian keeps it in a folder of its own. Elsewhere it has the plain name, unless an optimised one has taken it."""
    debian = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "lapack")
    prefixes = filter(None, [os.environ.get("CONDA_PREFIX"), sys.base_prefix, "/usr/local", "/usr"])
    folders = [debian, *(Path(prefix, name) for prefix in prefixes for name in ("lib64", "lib", "lib64/lapack"))]
    return (folder / "liblapack.so.3" for folder in folders)


def _if_reference(path: Path) -> Linkage | None:
    """If it asks an outside BLAS for a pivot. OpenBLAS's liblapack imports that BLAS too, but has its own dgetrf."""
    with suppress(OSError, AttributeError):
        if "idamax_" in Elf(str(path)).imports():
            shared_object = ctypes.CDLL(str(path), os.RTLD_DEEPBIND)  # MKL puts its own LAPACK in everyone's way
            linkage, asked = Linkage(shared_object), []
            idamax = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: asked.append(True) or 1)  # type: ignore[func-returns-value]
            two, matrix = ctypes.byref(ctypes.c_int64(2)), (ctypes.c_double * 4)(2, 1, 1, 2)
            with linkage.linked({"idamax_": address_of(idamax)}):
                shared_object.dgetrf_(two, two, matrix, two, (ctypes.c_int64 * 2)(), (ctypes.c_int64 * 1)())
            return linkage if asked else None
    return None
