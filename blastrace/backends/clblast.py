"""CLBlast, on the device that our kernels would use."""

import copy
import ctypes
from pathlib import Path

import numpy as np
import pyopencl as cl

from blastrace.backends import Traits
from blastrace.backends.limits import COMPILER_SECONDS
from blastrace.backends.netlib import problems
from blastrace.backends.opencl import DeviceJob
from blastrace.backends.registry import Setup, is_path
from blastrace.blas.handle import new_queue
from blastrace.blas.invocation import library_of
from blastrace.interfaces import clblast, netlib
from blastrace.kernels.runtime.engine import Engine
from blastrace.operands import Memory, scatter
from blastrace.operands.memory import GUARD
from blastrace.routines import Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import DeviceError, SettingError, UnsupportedError
from blastrace.routines.types import is_integer


class CLBlast:
    traits = Traits(start_seconds=COMPILER_SECONDS, heeds_placement=True, as_run=clblast.as_run)

    def __init__(self, engine: Engine, path: str | None = None) -> None:
        try:
            self._shared_object = ctypes.CDLL(path or clblast.FILE)
        except OSError as error:
            raise SettingError(f"--backend clblast needs CLBlast (Debian's libclblast1): {error}") from None
        self._engine, self._interface = engine, ""
        self.library = {**library_of(engine), "library": path or "CLBlast"}

    def through(self, interface: str) -> "CLBlast":
        other = copy.copy(self)
        other._interface = interface
        return other

    def lacks(self, call: Call) -> str | None:
        try:
            plain = call._replace(precision=netlib.form_of(call, "CLBlast")[1])
        except UnsupportedError as error:
            return str(error)
        is_stub = call.routine.elementwise and not call.routine.named(Role.INCREMENT)  # rotg and rotmg
        if is_stub or not hasattr(self._shared_object, clblast.symbol(plain)):
            return f"CLBlast has no {plain.name}"
        return None

    def load(self, call: Call, memory: Memory) -> DeviceJob:
        increments = [call.args[name] for name in call.routine.named(Role.INCREMENT)]
        if call.empty or call.args.get("k") == 0 or min(increments, default=1) <= 0:
            raise UnsupportedError("CLBlast takes no empty matrices, and only positive increments")
        if reason := self.lacks(call):
            raise UnsupportedError(reason)
        calls = [call] if clblast.takes_whole(call) else problems(call, memory, "CLBlast")
        job = _Job(self._engine, call, memory, self._interface)
        queue = self._engine.queue.int_ptr
        argument_lists = [clblast.arguments(each, job.places(each, member), queue) for member, each in enumerate(calls)]
        symbol = clblast.symbol(calls[0])
        function = self._shared_object[symbol]

        def enqueue() -> list[cl.Event]:
            for arguments in argument_lists:
                status = function(*arguments)
                if status in clblast.REFUSALS:
                    raise UnsupportedError(f"CLBlast {clblast.REFUSALS[status]} {call.name} (status {status})")
                if status:
                    raise DeviceError(f"{symbol} returned status {status}")
            return []

        job.enqueue = enqueue
        return job


class _Job(DeviceJob):
    """CLBlast may write a complex number for a real result, so each result gets room of its own."""

    def __init__(self, engine: Engine, call: Call, memory: Memory, interface: str) -> None:
        result = call.routine.result
        self._returns_index = result is not None and is_integer(call.precision.of[result])
        self._dropped = {
            number: GUARD - clblast.room_before(call, interface, data.ctypes.data % GUARD)
            for number, data in memory.items()
        }
        super().__init__(engine, call, {number: data[self._dropped[number] :] for number, data in memory.items()})
        self._call, self._whole_memory = call, memory
        self._results = [engine.allocate(16, "a result") for _ in range(call.batch_count if result else 0)]

    def places(self, problem: Call, member: int) -> dict[str, tuple[int, int]]:
        places = {}
        for name in problem.routine.named(Role.OPERAND):
            buffer, offset = problem.args[name]
            places[name] = (self.buffers[buffer].int_ptr, offset - self._dropped[buffer] // problem.element_size(name))
        if problem.routine.result:
            places[problem.routine.result] = (self._results[member].int_ptr, 0)
        return places

    def fetch(self) -> None:
        super().fetch()
        if result := self._call.routine.result:
            dtype = np.dtype(np.uint32) if self._returns_index else DTYPES[self._call.precision.of[result]]
            values = np.empty((len(self._results), 1), dtype)
            for value, buffer in zip(values, self._results, strict=True):
                cl.enqueue_copy(self._engine.queue, value, buffer)
            scatter(self._call, result, self._whole_memory, values + 1 if self._returns_index else values)  # from 0


def open_backend(setup: Setup) -> CLBlast:
    return CLBlast(Engine(new_queue(setup.device)), str(Path(setup.name).absolute()) if is_path(setup.name) else None)
