"""A CPU's library, with a batch looped over in C. A loop in Python would cost more than a small member does."""

import ctypes
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from blastrace.backends import Job
from blastrace.backends.cpu_library import CpuJob, CpuLibrary
from blastrace.backends.linkage import address_of
from blastrace.operands import Memory
from blastrace.routines import Call

WIDTH = 16  # arguments, as in batch_loop.c


class LoopedInC(CpuLibrary):
    def load(self, call: Call, memory: Memory) -> Job:
        job = super().load(call, memory)
        if call.batch_count < 2 or call.routine.result:
            return job
        symbol = self.functions.symbol(job.problems[0].call.precision.name)
        return BatchJob(job, address_of(self.shared_object[symbol]))


class BatchJob:
    """Fortran takes every argument by address, and then the length of each flag."""

    def __init__(self, job: CpuJob, function: int) -> None:
        self._job, self._function = job, function  # the job holds what the addresses point to
        self._table = np.ones((len(job.problems), WIDTH), np.uintp)
        for row, problem in zip(self._table, job.problems, strict=True):
            (arguments,) = problem.arguments
            row[: len(arguments)] = [ctypes.cast(each, ctypes.c_void_p).value for each in arguments]

    def run(self, times: int = 1) -> float:
        loop, began = batch_loop(), time.perf_counter()
        for _ in range(times):
            loop(self._function, self._table.ctypes.data, len(self._table))
        return (time.perf_counter() - began) / times

    def wait(self) -> None:
        pass

    def fetch(self) -> None:
        pass


@cache
def batch_loop() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("batch_loop.c"), f"{folder}/batch_loop.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
        function = ctypes.CDLL(built).batch_loop
    function.argtypes, function.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t], None
    return function
