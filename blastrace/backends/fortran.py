"""Any BLAS library with the Fortran interface and gfortran's calling convention."""

import ctypes
import time
from pathlib import Path
from typing import Any

import numpy as np

from blastrace.backends.netlib import C_TYPES, c_scalar, problems
from blastrace.interfaces import netlib
from blastrace.operands import Array, Memory
from blastrace.routines import Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import SettingError, UnsupportedError

# The spellings of a symbol, each with the width of its integers. NumPy's and SciPy's wheels use the prefix.
_SPELLINGS = {"{}_": 32, "{}_64_": 64, "scipy_{}_": 32, "scipy_{}_64_": 64}


class Fortran:
    def __init__(self, path: str) -> None:
        try:
            self._shared_object = ctypes.CDLL(str(Path(path).absolute()) if Path(path).exists() else path)
        except OSError as error:
            raise SettingError(f"--backend must be opencl, clblast or the path of a BLAS library: {error}") from None
        self.library = {"library": path}

    def load(self, call: Call, memory: Memory) -> "_Job":
        steps = [self._step(problem, memory, call) for problem in problems(call, memory, self.library["library"])]
        return _Job(steps)

    def _step(self, call: Call, memory: Memory, original: Call) -> tuple[Any, list[Any], Array | None]:
        function, bits = self._function(call)
        arguments = [self._argument(call, name, memory, bits) for name in netlib.params(call.routine)]
        arguments += [ctypes.c_size_t(1)] * len(call.routine.named(Role.FLAG))  # Fortran's hidden string lengths
        function.restype, result = None, None
        if "result" in call.routine.operands:
            function.restype = C_TYPES.get(
                call.precision.of["result"], ctypes.c_int32 if bits == 32 else ctypes.c_int64
            )
            dtype, place = DTYPES[original.precision.of["result"]], call.args["result"]
            result = np.ndarray(1, dtype, memory[place.buffer], place.offset * dtype.itemsize)
        return function, arguments, result

    def _function(self, call: Call) -> tuple[Any, int]:
        # Under any other name, a library may have something private with other arguments.
        standard = call.routine.precision(call.precision.types)
        for spelling, bits in _SPELLINGS.items() if standard and standard.netlib else ():
            if function := getattr(self._shared_object, spelling.format(call.name), None):
                return function, bits
        raise UnsupportedError(f"{self.library['library']} has no standard routine {call.name}")

    def _argument(self, call: Call, name: str, memory: Memory, bits: int) -> Any:
        value = call.args[name]
        match call.routine.roles[name]:
            case Role.FLAG:
                return value.encode()
            case Role.SCALAR:
                return ctypes.byref(c_scalar(call.precision.of[name], value))
            case Role.OPERAND:
                return ctypes.c_void_p(memory[value.buffer].ctypes.data + value.offset * call.element_size(name))
        if abs(value) >= 2 ** (bits - 1):
            raise UnsupportedError(
                f"{name} = {value} does not fit the {bits}-bit integers of {self.library['library']}"
            )
        return ctypes.byref(ctypes.c_int64(value))  # its low half serves a library that reads only 32 bits


class _Job:
    def __init__(self, steps: list[tuple[Any, list[Any], Array | None]]) -> None:
        self._steps = steps

    def run(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            for function, arguments, result in self._steps:
                value = function(*arguments)
                if result is not None:
                    result[0] = complex(value.real, value.imag) if np.iscomplexobj(result) else value
        return (time.perf_counter() - start) / times

    def fetch(self) -> None:
        """The library works on the memory itself."""
