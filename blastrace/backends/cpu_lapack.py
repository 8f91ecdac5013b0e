"""Calls a LAPACK routine of a CPU library, with workspace that it asks for afresh."""

import ctypes
import math
import time
from types import SimpleNamespace
from typing import Any

import numpy as np

from blastrace.backends.cpu_functions import BoundRoutine
from blastrace.operands import Array, Memory, gather, scatter
from blastrace.operands.stack import Stack
from blastrace.routines import Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import is_integer, real_of

_QUERY = -1
_SPARE = 64  # elements beyond what a workspace needs
_VECTORS = 8  # of the largest size: enough where no query tells, or an empty problem's tells too little


class LapackJob:
    """The library works on the memory itself, but for integers, whose width is its own."""

    def __init__(self, stack: Stack, function: BoundRoutine) -> None:
        self._stack, self._function = stack, function
        self._integer = np.dtype(f"i{function.bits // 8}")

    def start(self, row: int) -> None:
        self._stack.seconds[row] = self._run(row)

    def run(self, times: int = 1) -> float:
        """A routine that overwrites its input would meet another problem each time, so each starts afresh."""
        saved = {number: rows.copy() for number, rows in self._stack.memory.items()} if times > 1 else {}
        seconds = 0.0
        for _ in range(times):
            for number, rows in saved.items():
                self._stack.memory[number][:] = rows
            seconds += self._run(0)
        return seconds / times

    def wait(self) -> None:
        pass

    def fetch(self) -> None:
        pass

    def _run(self, row: int) -> float:
        call = self._stack.call.changed(**{name: values[row] for name, values in self._stack.scalars.items()})
        memory = {number: rows[row] for number, rows in self._stack.memory.items()}
        workspace = self._workspace(call, memory)
        arguments = self._arguments(call, memory)
        began = time.perf_counter()
        self._call(arguments, workspace)
        seconds = time.perf_counter() - began
        _keep_integers(call, memory, arguments)
        _clear_unfound(call, memory)
        return seconds

    def _call(self, arguments: dict[str, Any], workspace: dict[str, Array]) -> None:
        *parameters, info = arguments.values()
        passed = (*parameters, *workspace.values(), info)
        self._function.run(*(each.ctypes.data if isinstance(each, np.ndarray) else each for each in passed))

    def _arguments(self, call: Call, memory: Memory) -> dict[str, Any]:
        return {name: self._argument(call, name, memory) for name in (*call.routine.params, str(call.routine.result))}

    def _argument(self, call: Call, name: str, memory: Memory) -> Any:
        value = call.args[name]
        match call.routine.roles.get(name, Role.OPERAND):
            case Role.FLAG:
                return value.encode()
            case Role.SCALAR:
                return np.array([value], DTYPES[call.precision.of[name]])
            case Role.OPERAND if call.routine.operands[name].structure == "predicate":
                return _has_negative_real_part(call)
            case Role.OPERAND if is_integer(call.precision.of[name]):
                integers = np.zeros(call.extent(name) + _SPARE, self._integer)
                if call.reads(name):
                    integers[: call.layout(name).stored] = gather(call, name, memory)[0]
                return integers
            case Role.OPERAND:
                return memory[value.buffer][value.offset * call.element_size(name) :]
        return np.array([passed_integer(call, name)], self._integer)

    def _workspace(self, call: Call, memory: Memory) -> dict[str, Array]:
        workspace, type_name = call.routine.workspace, call.precision.types[0]
        lengths = workspace.lengths(type_name)
        arrays = [name for name in workspace.passed(type_name) if name not in lengths]
        dtypes = {name: DTYPES[workspace.type_of(name, type_name)] for name in arrays}
        found = {name: np.zeros(_SPARE, dtypes.get(name, self._integer)) for name in workspace.passed(type_name)}
        if lengths:
            for name in lengths:
                found[name][0] = _QUERY
            self._call(self._arguments(call, memory), found)
        for name in arrays:
            # An fp32 routine gives the length as an fp32 number, which may have been rounded down.
            needed = math.ceil(found[name][0].real.item() * (1 + 2**-22))
            needed = max(needed, least_workspace(call, name))
            found[name] = np.zeros(needed + _SPARE, dtypes[name])
            if f"l{name}" in lengths:
                found[f"l{name}"][0] = needed
        return found


def passed_integer(call: Call, name: str) -> int:
    """Where it counts the room for results, other data may need more, and we have given it."""
    value = int(call.args[name])
    return max(value, _largest_size(call)) if name == call.routine.workspace.also_asks else value


def least_workspace(call: Call, array: str) -> int:
    """Whatever a query says."""
    more = call.routine.workspace.more_real(SimpleNamespace(**call.args)) if array == "rwork" else 0
    return max(more, _VECTORS * (_largest_size(call) + 1))


def _largest_size(call: Call) -> int:
    return int(max(call.args[name] for name in call.routine.named(Role.SIZE)))


def _has_negative_real_part(call: Call) -> Any:
    """It stands in for the program's own choice of eigenvalues, which no log can hold."""
    part = np.ctypeslib.as_ctypes_type(DTYPES[real_of(call.precision.types[0])])
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(part))(lambda value: value[0] < 0)


def _keep_integers(call: Call, memory: Memory, arguments: dict[str, Any]) -> None:
    afterwards = call.afterwards
    for name in call.routine.outputs:
        if is_integer(call.precision.of[name]):
            scatter(afterwards, name, memory, arguments[name][None, : afterwards.layout(name).stored])


def _clear_unfound(call: Call, memory: Memory) -> None:
    """As the recorder does, put zeros after the eigenvalues and vectors that were found."""
    for name, operand in call.routine.operands.items():
        if operand.counted_by:
            failed = gather(call, str(call.routine.result), memory).item() != 0
            count = 0 if failed else max(gather(call, operand.counted_by, memory).item(), 0)
            elements = gather(call, name, memory).copy()
            elements[:, count * (call.layout(name).rows if operand.is_matrix else 1) :] = 0
            scatter(call, name, memory, elements)
