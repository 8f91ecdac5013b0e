"""cuBLAS as a backend. Its arguments come in the same order as ours."""

import ctypes
import time
import weakref
from ctypes.util import find_library
from typing import Any

from blastrace.interfaces.c_types import C_TYPES, c_scalar
from blastrace.operands import Memory
from blastrace.routines import Call, Role
from blastrace.routines.errors import DeviceError, SettingError, UnsupportedError

_FLAGS = {"transa": "NTC", "transb": "NTC", "uplo": "LU", "diag": "NU", "side": "LR"}
_DATA_TYPES = {"f32_r": 0, "f64_r": 1, "f16_r": 2, "f32_c": 4, "f64_c": 5, "bf16_r": 14}
_COMPUTE_TYPES = {"f32_r": 68, "f32_c": 68, "f64_r": 70, "f64_c": 70}  # none of them allows TF32
_NOT_IN_CUBLAS = ("d", "d_type", "ldd", "stride_d", "solution_index", "flags")
_DEFAULT_ALGORITHM, _BY_ADDRESS = -1, 4


def _checked(status: int) -> None:
    if status:
        raise DeviceError(f"CUDA or cuBLAS returned status {status}")


class CuBLAS:
    def __init__(self) -> None:
        paths = find_library("cudart"), find_library("cublas")
        if not all(paths):
            raise SettingError("on a GPU the benchmark needs NVIDIA's libcudart and libcublas")
        self.cuda, self.cublas = map(ctypes.CDLL, paths)
        self.handle, version = ctypes.c_void_p(), ctypes.c_int()
        _checked(self.cublas.cublasCreate_v2(ctypes.byref(self.handle)))
        _checked(self.cublas.cublasGetVersion_v2(self.handle, ctypes.byref(version)))
        self.library = {
            "library": f"cuBLAS {version.value // 10000}.{version.value // 100 % 100}.{version.value % 100}"
        }

    def load(self, call: Call, memory: Memory) -> "_Job":
        symbol = "cublas" + "".join(map(str.capitalize, call.name.split("_")))
        function = getattr(self.cublas, symbol + "_v2", None) or getattr(self.cublas, symbol, None)
        scalars_fit = all(call.precision.of[name] in C_TYPES for name in call.routine.scalars)
        mixed_vectors = call.routine.type_params and call.routine.elementwise
        if not function or not scalars_fit or mixed_vectors or call.routine.batching == "batched":
            raise UnsupportedError(f"{call.name} is not bound to cuBLAS")
        return _Job(self, function, call, memory)


class _Job:
    def __init__(self, backend: CuBLAS, function: Any, call: Call, memory: Memory) -> None:
        self._cuda, self._function, self._memory = backend.cuda, function, memory
        self._addresses = {number: self._upload(data) for number, data in memory.items()}
        names = dict.fromkeys((*call.routine.params, *call.routine.operands))
        self._arguments = [
            backend.handle,
            *(self._argument(call, name) for name in names if name not in _NOT_IN_CUBLAS),
        ]
        # A result stays on the device, as ours does, so that the call need not wait for it.
        _checked(backend.cublas.cublasSetPointerMode_v2(backend.handle, int("result" in names)))

    def run(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            status = self._function(*self._arguments)
        _checked(status or self._cuda.cudaDeviceSynchronize())
        return (time.perf_counter() - start) / times

    def fetch(self) -> None:
        for number, data in self._memory.items():
            self._copy(data.ctypes.data, self._addresses[number], data.size)

    def _upload(self, data: Any) -> int:
        address = ctypes.c_void_p()
        _checked(self._cuda.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(data.size)))
        weakref.finalize(self, self._cuda.cudaFree, address)
        self._copy(address.value, data.ctypes.data, data.size)
        return address.value

    def _copy(self, target: int, source: int, size: int) -> None:
        pointers = ctypes.c_void_p(target), ctypes.c_void_p(source)
        _checked(self._cuda.cudaMemcpy(*pointers, ctypes.c_size_t(size), _BY_ADDRESS))

    def _argument(self, call: Call, name: str) -> Any:
        value = call.args[name]
        match call.routine.roles.get(name, Role.OPERAND):
            case Role.FLAG:
                return _FLAGS[name].index(value)
            case Role.SCALAR:
                return ctypes.byref(c_scalar(call.precision.of[name], value))
            case Role.OPERAND:
                return ctypes.c_void_p(self._addresses[value.buffer] + value.offset * call.element_size(name))
            case Role.TYPE:
                return (_COMPUTE_TYPES if name == "compute_type" else _DATA_TYPES)[value]
            case Role.OPTION:
                return _DEFAULT_ALGORITHM
            case Role.STRIDE:
                return ctypes.c_int64(value)
        return value
