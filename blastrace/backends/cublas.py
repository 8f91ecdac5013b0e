"""NVIDIA's cuBLAS, and cuBLASLt for fused products."""

import copy
import ctypes
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blastrace.backends import Traits
from blastrace.backends.cuda import Cuda
from blastrace.backends.limits import COMPILER_SECONDS
from blastrace.backends.netlib import copy_to_outputs
from blastrace.backends.registry import Setup, is_path
from blastrace.interfaces import cublas_steps
from blastrace.interfaces.cublas_functions import STATUSES, TF32_VARIABLE, status_text
from blastrace.interfaces.cublas_steps import Argument, Constant, Handle, Integer, Pointers, Step, Steps
from blastrace.operands import Memory
from blastrace.operands.memory import GUARD
from blastrace.routines import Call, Role
from blastrace.routines.errors import DeviceError, ResourceError, SettingError, UnsupportedError

_VERSIONS = (13, 12, 11)
_REFUSALS = ("INVALID_VALUE", "ARCH_MISMATCH", "NOT_SUPPORTED")


class CuBLAS:
    traits = Traits(start_seconds=COMPILER_SECONDS, heeds_placement=True, as_run=cublas_steps.as_run)

    def __init__(self, device: str | None = None, path: str | None = None) -> None:
        os.environ.pop(TF32_VARIABLE, None)  # a call's terms already say what that did
        self.cuda = Cuda(device)
        self._shared_object, path = _loaded(path)
        self._interface = ""
        self.handles: dict[str, ctypes.c_void_p] = {}
        self.workspace = self.cuda.allocate(cublas_steps.WORKSPACE_BYTES, self)
        self.library = {"library": path, "library_version": self._version(), "device": self.cuda.name}
        self.library["generation"] = str(self.cuda.generation)

    def through(self, interface: str) -> "CuBLAS":
        other = copy.copy(self)
        other._interface = interface
        return other

    def lacks(self, call: Call) -> str | None:
        return cublas_steps.lacks(call)

    def load(self, call: Call, memory: Memory) -> "_Job":
        increments = [name for name in call.routine.named(Role.INCREMENT) if call.args[name] == 0]
        if any(call.routine.owner_of(name) in call.routine.outputs for name in increments):
            raise UnsupportedError("cuBLAS writes a vector's elements all at once, so an increment of 0 is undefined")
        steps = cublas_steps.steps_for(call, self._interface)
        if cublas_steps.overwrites_c(call, self._interface):
            copy_to_outputs(call, memory)
        return _Job(self, call, steps, memory)

    def function(self, symbol: str) -> Any:
        try:
            return self._shared_object[symbol]
        except AttributeError:
            raise UnsupportedError(f"this cuBLAS has no {symbol}") from None

    def _version(self) -> str:
        parts = [ctypes.c_int() for _ in range(3)]
        for index, part in enumerate(parts):
            self.function("cublasGetProperty")(index, ctypes.byref(part))
        return ".".join(str(part.value) for part in parts)


class _Job:
    def __init__(self, backend: CuBLAS, call: Call, steps: Steps, memory: Memory) -> None:
        self._backend, self._cuda, self._call, self._memory = backend, backend.cuda, call, memory
        self._addresses: dict[int, int] = {}
        for number, data in memory.items():
            self._addresses[number] = self._cuda.allocate(data.size + GUARD, self) + data.ctypes.data % GUARD
            self._cuda.write(self._addresses[number], data)
        self._handles = backend.handles
        if not any(isinstance(each, Handle) and each.name in self._handles for each in steps.handle.arguments):
            self._bound(steps.handle)()
        self._handles = dict(self._handles)  # the descriptors are this job's own
        for step in steps.before:
            self._bound(step)()
        self._work = [self._bound(step) for step in steps.work]
        for step in steps.after:
            weakref.finalize(self, self._bound(step))
        self._cuda.wait()

    def run(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            for step in self._work:
                step()
        self._cuda.wait()
        return (time.perf_counter() - start) / times

    def fetch(self) -> None:
        for number, data in self._memory.items():
            self._cuda.read(self._addresses[number], data)

    def _bound(self, step: Step) -> Callable[[], None]:
        return partial(_invoke, step.symbol, self._backend.function(step.symbol), *map(self._passed, step.arguments))

    def _passed(self, argument: Argument) -> Any:
        match argument:
            case Integer(value):
                return ctypes.c_int64(value)
            case Constant(values, format):
                return np.array(values, format).ctypes
            case Handle(name, is_made=True):
                return ctypes.byref(self._handles.setdefault(name, ctypes.c_void_p()))
            case Handle(name):
                return self._handles[name]
            case Pointers():
                return self._pointers(argument)
        return ctypes.c_uint64(self._backend.workspace)

    def _pointers(self, pointers: Pointers) -> Any:
        size = self._call.element_size(pointers.operand)
        addresses = np.array([self._addresses[buffer] + offset * size for buffer, offset in pointers.places], np.uint64)
        if pointers.array_on == "host":
            return addresses.ctypes
        if not pointers.array_on:
            return ctypes.c_uint64(addresses.item())
        array = self._cuda.allocate(addresses.nbytes + 1, self)
        self._cuda.write(array, addresses)
        return ctypes.c_uint64(array)


def _invoke(symbol: str, function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        name = STATUSES.get(status)
        kind = UnsupportedError if name in _REFUSALS else ResourceError if name == "ALLOC_FAILED" else DeviceError
        raise kind(status_text(symbol, status))


def _loaded(path: str | None) -> tuple[ctypes.CDLL, str]:
    """With its path. cuBLASLt comes along, so that one's path stands for the cuBLAS beside it."""
    beside = path and str(Path(path).absolute().with_name(Path(path).name.replace("cublasLt", "cublas")))
    problem = "none was found beside PyTorch or CuPy, under CUDA_HOME or in the loader's path"
    for candidate in [beside] if beside else _usual_places():
        try:
            return ctypes.CDLL(candidate), candidate
        except OSError as error:
            problem = str(error) if beside else problem
    raise SettingError(f"--backend cublas needs cuBLAS (`pip install nvidia-cublas`): {problem}")


def _usual_places() -> Iterator[str]:
    """PyTorch, CuPy and JAX all have it from NVIDIA's wheel, or from conda."""
    folders = [Path(sys.prefix, "lib")]
    for each in sys.path:
        with suppress(OSError):
            folders += sorted(Path(each).glob("nvidia/*/lib"))
    for version in _VERSIONS:
        yield from (str(file) for folder in folders if (file := folder / f"libcublas.so.{version}").exists())
    for version in _VERSIONS:
        yield f"libcublas.so.{version}"
        yield f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/lib64/libcublas.so.{version}"


def open_backend(setup: Setup) -> CuBLAS:
    return CuBLAS(setup.device, setup.name if is_path(setup.name) else None)
