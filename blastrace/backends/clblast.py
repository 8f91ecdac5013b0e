"""CLBlast, through its C interface, whose arguments follow Netlib's."""

import ctypes
import re
from typing import Any

import numpy as np
import pyopencl as cl

from blastrace.backends.netlib import c_scalar, problems
from blastrace.backends.opencl import DeviceJob
from blastrace.blas.invocation import library_of
from blastrace.interfaces import cblas, netlib
from blastrace.kernels.runtime.engine import Engine
from blastrace.operands import Memory, scatter
from blastrace.routines import Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import DeviceError, SettingError, UnsupportedError
from blastrace.routines.types import is_integer

_LACKS = {-1024: "has not implemented", -2044: "has no fp64 for", -1023: "refuses", -1017: "refuses"}


class CLBlast:
    def __init__(self, engine: Engine) -> None:
        try:
            self._shared_object = ctypes.CDLL("libclblast.so.1")
        except OSError as error:
            raise SettingError(f"--backend clblast needs CLBlast (Debian's libclblast1): {error}") from None
        self._engine = engine
        self._queue = ctypes.c_void_p(engine.queue.int_ptr)
        self.library = {**library_of(engine), "library": "CLBlast"}

    def load(self, call: Call, memory: Memory) -> DeviceJob:
        increments = [call.args[name] for name in call.routine.named(Role.INCREMENT)]
        if call.empty or call.args.get("k") == 0 or min(increments, default=1) <= 0:
            raise UnsupportedError("CLBlast takes no empty matrices, and only positive increments")
        # It has one strided batched routine; other batches are loops.
        whole = call.routine.batching == "strided_batched" and hasattr(self._shared_object, _symbol(call))
        calls = [call] if whole and call.precision.types[0] != "f16_r" else list(problems(call, memory, "CLBlast"))
        function = getattr(self._shared_object, _symbol(calls[0]), None)
        if function is None or (call.routine.elementwise and not increments):  # its rotg and rotmg are stubs
            raise UnsupportedError(f"CLBlast has no {calls[0].name}")
        job = _Job(self._engine, call, memory)
        argument_lists = [self._arguments(each, job, member) for member, each in enumerate(calls)]

        def enqueue() -> list[cl.Event]:
            for arguments in argument_lists:
                if (status := function(*arguments)) in _LACKS:
                    raise UnsupportedError(f"CLBlast {_LACKS[status]} {call.name} (status {status})")
                if status:
                    raise DeviceError(f"{_symbol(calls[0])} returned status {status}")
            return []

        job.enqueue = enqueue
        return job

    def _arguments(self, call: Call, job: "_Job", member: int) -> list[Any]:
        arguments: list[Any] = [cblas.ENUMS["layout"]["C"]] if call.routine.has_matrix else []
        for name in netlib.params(call.routine):
            value = call.args[name]
            match call.routine.roles[name]:
                case Role.FLAG:
                    arguments.append(cblas.ENUMS[name][value])
                case Role.SCALAR:
                    arguments.append(c_scalar(call.precision.of[name], value))
                case Role.OPERAND:
                    arguments += _pointer(job.buffers[value.buffer], value.offset)
                case _:
                    arguments.append(ctypes.c_size_t(value))
        if job.results:
            arguments[1:1] = _pointer(job.results[member], 0)
        return [*arguments, ctypes.byref(self._queue), None]


class _Job(DeviceJob):
    """CLBlast may write a complex number for a real result, so each result gets room of its own."""

    def __init__(self, engine: Engine, call: Call, memory: Memory) -> None:
        super().__init__(engine, call, memory)
        self._call = call
        count = call.batch_count if "result" in call.routine.operands else 0
        self.results = [engine.allocate(16, "a result") for _ in range(count)]

    def fetch(self) -> None:
        super().fetch()
        if self.results:
            type_name = self._call.precision.of["result"]
            index = is_integer(type_name)  # it has 32 bits, and counts from 0
            values = np.empty((len(self.results), 1), np.uint32 if index else DTYPES[type_name])
            for value, buffer in zip(values, self.results, strict=True):
                cl.enqueue_copy(self._engine.queue, value, buffer)
            scatter(self._call, "result", self._memory, values + index)


def _pointer(buffer: cl.Buffer, offset: int) -> list[Any]:
    return [ctypes.c_void_p(buffer.int_ptr), ctypes.c_size_t(offset)]


def _symbol(call: Call) -> str:
    """Such as CLBlastScnrm2, CLBlastiSamax or CLBlastDgemmStridedBatched."""
    return "CLBlast" + re.sub(r"(?:^(i?)|_)(\w)", lambda match: (match[1] or "") + match[2].upper(), call.name)
