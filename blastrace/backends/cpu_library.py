"""Any BLAS or LAPACK library for the CPU, given by its path."""

import copy
import ctypes
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from blastrace.backends import Traits
from blastrace.backends.cpu_functions import BoundRoutine, Functions
from blastrace.backends.cpu_lapack import LapackJob
from blastrace.backends.linkage import Linkage, address_of, file_holding, file_of
from blastrace.backends.loading import load_library
from blastrace.backends.netlib import problems
from blastrace.backends.registry import Setup
from blastrace.interfaces import cblas, fortran, netlib, probes
from blastrace.interfaces.row_major import has_row_major_form, row_major_call
from blastrace.operands import Array, Memory, gather, scatter
from blastrace.operands.memory import GUARD
from blastrace.operands.stack import Stack, stack_of_one
from blastrace.routines import DESCRIBED, Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import SettingError, UnsupportedError
from blastrace.routines.types import is_integer

_THREAD_SETTERS = (
    *(spelling.format("set_num_threads") for spelling in probes.OPENBLAS_SPELLINGS),
    "MKL_Set_Num_Threads",
    "bli_thread_set_num_threads",
)
_TELLTALES = [each for routine in DESCRIBED for each in routine.precisions if each.netlib or routine.lapack]


class CpuLibrary:
    traits = Traits(stack_alignment=GUARD, on_cpu=True)

    def __init__(self, path: str, threads: int | None = None, blas: str | None = None) -> None:
        """`blas` is the library that a LAPACK is to call, in place of the one that the loader would find."""
        self._path = path
        self._blas = load_library(blas or path)
        self.shared_object = _loaded_over(path, self._blas) if blas else self._blas
        self.functions = Functions(self.shared_object)
        self._interface = ""
        if not any(self.functions.symbol(precision.name) for precision in _TELLTALES):
            raise SettingError(f"{path} is no BLAS library: it has no routine such as dgemm_, cblas_dgemm or dgesv_")
        if threads:
            self._use_threads(threads)
        # A BLAS may be linked to a LAPACK that never calls it.
        own_file, lapack = file_of(self.shared_object), (each for each in _TELLTALES if not each.netlib)
        self._has_lapack = any(self.file_with(precision.name) == own_file for precision in lapack)
        if self._has_lapack and not blas and (found := self.file_with("dgemm")) != own_file:
            blas = found
        self.library = {"library": path, **({"blas": blas} if blas else {}), **self._facts()}

    def file_with(self, name: str) -> str | None:
        symbol = self.functions.symbol(name)
        return symbol and file_holding(self.shared_object[symbol])

    def through(self, interface: str) -> Self:
        other = copy.copy(self)
        other._interface = interface
        return other

    def lacks(self, call: Call) -> str | None:
        if call.routine.lapack and not self._has_lapack:
            return f"{self._path} has no LAPACK routine, such as {call.name}"
        try:
            precision = call.precision if call.routine.lapack else netlib.form_of(call, self._path)[1]
        except UnsupportedError as error:
            return str(error)
        return (
            None if self.functions.symbol(precision.name) else f"{self._path} has no standard routine {precision.name}"
        )

    def load(self, call: Call, memory: Memory) -> "CpuJob | LapackJob":
        return self.load_stack(stack_of_one(call, memory))

    def load_stack(self, stack: Stack) -> "CpuJob | LapackJob":
        if reason := self.lacks(stack.call):
            raise UnsupportedError(reason)
        if stack.call.routine.lapack:
            return LapackJob(stack, self.lapack_function(stack.call))
        job = CpuJob(stack)
        for problem in problems(stack.call, stack.memory, self._path):
            function = self.functions.bound(problem.routine, problem.precision, self._interface)
            if function.is_row_major and not has_row_major_form(problem):
                function = self.functions.bound(problem.routine, problem.precision, "cblas")
            self._check_integers(problem, function)
            job.add(problem, function)
        return job

    def lapack_function(self, call: Call) -> BoundRoutine:
        function = self.functions.bound(call.routine, call.precision)
        self._check_integers(call, function)
        return function

    def _check_integers(self, call: Call, function: BoundRoutine) -> None:
        for name in call.routine.named(Role.SIZE, Role.INDEX, Role.INCREMENT, Role.LEADING):
            if abs(value := call.args[name]) >= 2 ** (function.bits - 1):
                limit = f"the {function.bits}-bit integers of {self._path}"
                raise UnsupportedError(f"{name} = {value} does not fit {limit}")

    def _facts(self) -> dict[str, str]:
        return probes.facts_of(self._blas, os.environ)

    def _use_threads(self, count: int) -> None:
        """Unlike a variable, this may ask for more threads than there are cores."""
        for setter in _THREAD_SETTERS:
            if hasattr(self._blas, setter) and self._facts().get("threads") != str(count):
                self._blas[setter](ctypes.c_int64(count))
        if hasattr(self._blas, "MKL_Set_Dynamic") and self._facts().get("threads") != str(count):
            self._blas.MKL_Set_Dynamic(0)


def _loaded_over(path: str, blas: ctypes.CDLL) -> ctypes.CDLL:
    """Only the BLAS routines are taken from `blas`, which may have a LAPACK of its own."""
    try:
        lapack = load_library(path)
    except SettingError:  # it may leave it to the program to bring a BLAS
        ctypes.CDLL(blas._name, os.RTLD_GLOBAL)
        lapack = load_library(path)
    symbols = (spelling.format(each.name) for _, each in netlib.STANDARD for spelling in fortran.SPELLINGS)
    Linkage(lapack).link({symbol: address_of(blas[symbol]) for symbol in symbols if hasattr(blas, symbol)})
    return lapack


class _Problem(NamedTuple):
    """One member of a batch, for each call of a stack."""

    run: Callable[..., Any]
    arguments: list[tuple[Any, ...]]
    results: Array | None
    first_index: int  # what to add to a result, to make it count from 1
    call: Call
    conjugated: tuple[str, ...]  # the inputs that a row-major call takes conjugated


class CpuJob:
    """The library works on the memory itself."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._count = stack, len(stack.seconds)
        self.problems: list[_Problem] = []
        self._held: list[Array] = []  # what the addresses among the arguments point to

    def add(self, problem: Call, function: BoundRoutine) -> None:
        passed, conjugated = row_major_call(problem) if function.is_row_major else (problem, ())
        columns = [self._passed(passed, name, function) for name in fortran.parameters(problem.routine)]
        results, first_index = None, 0
        if result := problem.routine.result:
            results = self._first_elements(problem, result)
            searches = is_integer(problem.precision.of[result])
            found = all(problem.layout(name).stored for name in problem.routine.operands)
            first_index = 1 if function.is_cblas and searches and found else 0
        arguments = list(zip(*columns, strict=True))
        self.problems.append(_Problem(function.run, arguments, results, first_index, problem, conjugated))

    def _passed(self, problem: Call, name: str, function: BoundRoutine) -> Sequence[Any]:
        """An argument, for each call."""
        value = problem.args[name]
        match problem.routine.roles[name]:
            case Role.FLAG:
                return [cblas.ENUMS[name][value] if function.is_cblas else value.encode()] * self._count
            case Role.SCALAR:
                values = np.array(self._stack.scalars[name], DTYPES[problem.precision.of[name]])
            case Role.OPERAND if name in function.by_value:
                values = self._first_elements(problem, name)
            case Role.OPERAND:
                return _addresses(self._stack.memory[value.buffer], value.offset * problem.element_size(name))
            case _:
                values = np.full(self._count, value, np.int64)  # the low half serves a library that reads only 32 bits
        if name in function.by_value:
            return list(values.tolist())
        self._held.append(values)
        return _addresses(values)

    def _first_elements(self, problem: Call, name: str) -> Array:
        place = problem.args[name]
        rows: Array = self._stack.memory[place.buffer].view(DTYPES[self._stack.call.precision.of[name]])
        return rows[:, place.offset]

    def start(self, row: int) -> None:
        began = time.perf_counter()
        self._run(row)
        self._stack.seconds[row] = time.perf_counter() - began

    def run(self, times: int = 1) -> float:
        began = time.perf_counter()
        for _ in range(times):
            self._run(0)
        return (time.perf_counter() - began) / times

    def _run(self, row: int) -> None:
        for run, arguments, results, first_index, call, conjugated in self.problems:
            if conjugated:
                self._conjugate(call, conjugated, row)
            value = run(*arguments[row])
            if conjugated:
                self._conjugate(call, conjugated, row)
            if results is not None:
                number = complex(value.real, value.imag) if isinstance(value, ctypes.Structure) else value
                results[row] = number + first_index if first_index else number

    def _conjugate(self, call: Call, names: Sequence[str], row: int) -> None:
        memory = {number: rows[row] for number, rows in self._stack.memory.items()}
        conjugates = {name: gather(call, name, memory).conj() for name in names}  # all first, as they may overlap
        for name, elements in conjugates.items():
            scatter(call, name, memory, elements)

    def wait(self) -> None:
        pass

    def fetch(self) -> None:
        pass


def _addresses(rows: Array, offset: int = 0) -> range:
    first, step = rows.ctypes.data + offset, rows.strides[0]
    return range(first, first + len(rows) * step, step)


def open_backend(setup: Setup) -> CpuLibrary:
    return CpuLibrary(setup.name, setup.threads, setup.blas)
